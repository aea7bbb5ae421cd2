"""One bug and its advisory, through builds, people's edits and trouble in any order.

The whole service runs. It is judged only by what reaches the tracker, the webhook receiver and
the reader of the advisory.
"""

import re
from collections import Counter
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

from crdtrack.advisories.actions.advisories import (
    create_advisory,
    edit_advisory,
    show_readiness_afresh,
)
from crdtrack.advisories.actions.waivers import revoke_waiver, waive
from crdtrack.advisories.views import list_advisories
from crdtrack.backports.actions import decline_backport
from crdtrack.features import open_service
from crdtrack.model.errors import BadInput, Conflict, NotFound
from crdtrack.model.people import SERVICE
from crdtrack.operations.backups import back_up, confirm_restore, restore
from crdtrack.outbox import store as outbox
from crdtrack.scheduler.actions import discard_build
from crdtrack.scheduler.jobs import sync
from crdtrack.triage.actions import approve_plan
from crdtrack.verification.actions import exempt_bug
from tests.stateful.trackers import DUPLICATE, JIRA_FAULTS, InBugzilla, InJira
from tests.stateful.truth import CONTRADICTIONS, GADGET_FAULTS, GREEN, RED, Image, Source, Truth
from tests.support.crds import field, root, v1, v1beta1
from tests.support.jira_world import world_on
from tests.support.registry import FakeRegistry, Reply
from tests.support.tags import untag
from tests.support.world import GADGETS, QE, bad, good, stream, undecodable

RELEASE, NEXT_RELEASE, ADVISORY = "4.2", "4.3", "RHBA-2020:0062"
STREAMS = ("nightly", "ci")
MARKER = r"crdtrack-\w+-\w+"
ANNOUNCING_A_MOVE = ("Verified in", "Failed QA in", "crdtrack takes back")

WIDGET_CRDS = {
    **{name: [bad(revision)] for revision, name in enumerate(RED)},
    **{name: [good(revision)] for revision, name in enumerate(GREEN)},
    "undecodable": [undecodable()],
    "absent": [],
}
GADGET_CRDS = {
    "fine": [good(name=GADGETS)],
    "untyped": [v1beta1(root({"a": field(None), "b": field()}), name=GADGETS)],
    "more untyped": [v1beta1(root({"a": field(None), "b": field(None)}), name=GADGETS)],
    "refused": [v1(name=GADGETS, scope="Galaxy")],
    "absent": [],
}

KINDS = ["nightly", "nightly", "ci"]
WIDGETS = ["good"] * 5 + ["better"] * 2 + [*RED, "absent", "undecodable"]
GADGETS_TO_COME = [None] * 6 + list(GADGET_CRDS)
STATES = ["ON_QA"] * 4 + ["ASSIGNED", "ASSIGNED", "VERIFIED", "CLOSED WONTFIX", DUPLICATE]
FAULTS = [None] * 12 + ["drop_next_put_reply", "kill"] * 2 + ["drop_next_put", "answer_503"]
RACES = [None] * 9 + ["ON_QA", "ASSIGNED", "VERIFIED", DUPLICATE, "retarget", "retarget"]
ZONES = ["Etc/UTC", "Asia/Kolkata", "America/Los_Angeles"]
TROUBLES = ["down", "lists nothing", "withholds images", "withholds images"]
STEPS = {
    "a_build_arrives": (12, KINDS, WIDGETS, GADGETS_TO_COME, FAULTS, RACES),
    "a_build_is_published": (2, KINDS, WIDGETS, [0, 25]),
    "a_flawed_build_arrives": (4, KINDS, [*CONTRADICTIONS, "unreadable"], [True, False]),
    "a_source_has_trouble": (4, KINDS, TROUBLES, [401, 404, 429, 500, 503], [0, 0, 7]),
    "the_trouble_passes": (4,),
    "the_newest_build_goes": (2, KINDS, [True, True, False]),
    "the_clock_jumps_ahead": (1,),
    "a_person_moves_the_bug": (4, STATES, [True, True, False]),
    "a_person_retargets_the_bug": (1,),
    "a_write_arrives_late": (2, [True, False], ["ASSIGNED", "ASSIGNED", "ON_QA", DUPLICATE]),
    "a_person_decides": (3, ["waive", "waive", "revoke", "decline", "exempt", "drop"]),
    "a_restore_loses_a_decision": (1, ["revoke", "exempt", "drop"]),
    "a_plan_is_approved_or_writing_is_switched": (1, ["verify", "notify", "send_back", None]),
}
"""How often each is taken, and the choices for its arguments."""
FAULTS_OF_JIRA = [None] * 8 + ["kill"] * 2 + list(JIRA_FAULTS)
STEPS_ON_JIRA = STEPS | {
    "a_build_arrives": (14, KINDS, WIDGETS, GADGETS_TO_COME, FAULTS_OF_JIRA, RACES),
    "a_write_arrives_late": (
        3,
        *STEPS["a_write_arrives_late"][1:],
        ["drop_next_put", "drop the transition", "drop the transition"],
    ),
    "a_change_goes_unseen": (3, STATES, ["expired token", "it vanishes from search"]),
    "the_bug_is_half_cloned": (2, [0, 1, 2]),
    "jira_is_migrated": (1,),
}


def steps_of(seed, tracker="bugzilla"):
    """Each with its arguments."""
    random = Random(seed)
    steps = STEPS if tracker == "bugzilla" else STEPS_ON_JIRA
    if steps is STEPS_ON_JIRA:
        habits = [0, 45], [1, 2, 5000], ["POST .*/comment", "POST .*/transitions"], [True, False]
        yield "jira_has_habits", *map(random.choice, habits)
    yield (
        "begin",
        random.random() < 0.9,
        random.random() < 0.5,
        random.choice([("bad", "bad"), ("bad", "good"), ("bad", "bad"), ("good", "bad")]),
        random.choice(["fine", "fine", "fine", "untyped", "untyped", "refused"]),
        random.choice([None] * 6 + ["passes", "declined", "declined", "fails"]),
    )
    if random.random() < 0.5:
        yield "a_build_is_published", "nightly", "good", 0
    length = random.choice([1, 2, 2, 3, 3, 3, 4, 6])
    for step in random.choices(list(steps), [each[0] for each in steps.values()], k=length):
        yield step, *map(random.choice, steps[step][1:])
    yield ("all_is_mended",)


def play(seed, tracker="bugzilla"):
    """Returns how often each answer was judged. A failure's notes tell the story."""
    options = {} if tracker == "bugzilla" else {"zone": ZONES[seed % len(ZONES)]}
    with (
        TemporaryDirectory() as folder,
        world_on(tracker, Path(folder), **options) as world,
        FakeRegistry(world.layout) as registry,
    ):
        story = Story(world, registry, (InBugzilla if tracker == "bugzilla" else InJira)(world))
        try:
            for step in steps_of(seed, tracker):
                story.take(*step)
        except Exception as error:
            error.add_note("\n".join([f"Story {seed} on {tracker}:", *story.told]))
            raise
        return story.answers


class Story:
    def __init__(self, world, registry, tracker):
        self.world, self.registry, self.tracker = world, registry, tracker
        self.told, self.images, self.comments, self.waivers = [], [], [], []
        self.answers, self.clones = Counter(), []
        self.raced = self.approved = self.lost = None

    def take(self, step, *arguments):
        self.told.append(f"{step}{arguments}")
        self.world.wait(minutes=10)
        getattr(self, step)(*arguments)

    def jira_has_habits(self, search_lag, page_size, raced_at, hides_addresses):
        habits = {"search_lag": search_lag, "page_size": page_size}
        self.tracker.habits = habits | {"hides_addresses": hides_addresses}
        self.tracker.raced_at = raced_at
        self.tracker.heal()

    def begin(self, write, send_back, baseline, gadget, next_release):
        world, sources = self.world, {kind: Source() for kind in STREAMS}
        self.truth = Truth(sources, next_release in ("declined", "fails"), world.now())
        self.write, self.actions = write, ["verify", "notify"] + ["send_back"] * send_back
        (world.folder / "ci").symlink_to(world.layout)
        nightlies = {"repository": self.registry.repository, "tags": f"{RELEASE}.0-0.nightly-*"}
        world.settings["streams"] = [
            stream("nightly", RELEASE, layout=None, registry=nightlies),
            stream("ci", RELEASE, layout={"path": "ci", "tags": f"{RELEASE}.0-0.ci-*"}),
            *[stream("nightly", NEXT_RELEASE)] * bool(next_release),
        ]
        self.tracker.configure(write=write, actions=self.actions)
        later = good() if next_release == "passes" else bad()
        world.publish(f"{NEXT_RELEASE}.0-0.nightly-{world.now():%Y-%m-%d-%H%M%S}", later)
        for kind, widget in zip(STREAMS, baseline, strict=True):
            self.publish(kind, widget, gadget)
        self.poll(world.now())
        world.sync()
        assert world.sent() == [], "rule 7: a baseline announces nothing"
        self.original = world.person.file("The original")
        self.bug = world.linked_bug(version=f"{RELEASE}.0", target=f"{RELEASE}.0")
        create_advisory(world.service, QE, ADVISORY, RELEASE, [self.bug])
        if next_release == "declined":
            self.decide("decline")
        world.wait(minutes=30)

    def a_build_arrives(self, kind, widget, gadget, fault, race):
        self.publish(kind, widget, gadget)
        self.sync(fault, race)

    def a_build_is_published(self, kind, widget, late):
        self.publish(kind, widget, late=late)

    def a_flawed_build_arrives(self, kind, flaw, after_the_fix):
        if after_the_fix:
            self.publish(kind, "good")
        self.publish(kind, "good", flaw=flaw)
        self.sync()

    def a_source_has_trouble(self, kind, trouble, status, hours):
        """The fix has been read, or it is there to be read, and a broken build may follow."""
        if kind == "nightly" and trouble == "withholds images":
            self.publish(kind, "good")
            self.sync("answer_503")
            self.publish(kind, "bad")
        self.set_trouble(kind, trouble if kind == "nightly" else "down", status)
        self.world.wait(hours=hours)
        self.sync()

    def the_trouble_passes(self):
        self.end_trouble()
        self.sync()

    def the_newest_build_goes(self, kind, discarded):
        source = self.truth.streams[kind]
        if len(source.tagged) > 1:
            image = source.tagged.pop()
            untag(self.world, image.name)
            if discarded:
                with suppress(NotFound):
                    name = f"{RELEASE}.0-0.{kind}"
                    discard_build(self.world.service, SERVICE, name, image.name)
                source.read = [each for each in source.read if each != image]
                source.listed = [each for each in source.listed if each != image]
                self.truth.may_have_erred = True
        self.sync()

    def the_clock_jumps_ahead(self):
        """For one sync. Then the registry is down for three days."""
        world, ahead = self.world, timedelta(days=365)
        self.poll(world.now() + ahead)
        with closing(open_service(world.service.config, lambda: world.now() + ahead)) as service:
            sync(service)
        self.judge_writes(world.now() + ahead)
        self.judge_readiness(afresh=True)
        self.set_trouble("nightly", "down", 503)
        world.wait(days=3)
        self.sync()
        assert world.sent("stream.stale"), "nobody was told of the stale stream"

    def a_person_moves_the_bug(self, state, noticed):
        if self.move(state):
            self.truth.person_sets(state, self.world.now())
        if noticed:
            self.sync()

    def a_person_retargets_the_bug(self):
        if self.retarget():
            self.note_edit("retarget")
        self.sync()

    def a_write_arrives_late(self, retried, state, fault="drop_next_put"):
        world = self.world
        self.publish("nightly", "good")
        self.sync(fault)
        deliver = self.tracker.held_write()
        if retried:
            self.sync()
        world.wait(minutes=1)
        if deliver and self.move(state):
            self.truth.person_sets(state, world.now())
            world.wait(minutes=1)
            deliver()
            self.answers["late write"] += 1
            # It repeats a write, or was overtaken.
            self.comments += [each.comment for each in self.tracker.new_writes(self.bug)]
        self.sync()

    def a_change_goes_unseen(self, state, fault):
        self.publish("nightly", "good")
        self.a_person_moves_the_bug(state, noticed=False)
        self.sync(fault)

    def the_bug_is_half_cloned(self, steps):
        """The copy has the bug's target, and nobody has worked on it."""
        self.clones.append(self.world.jira.half_clone(self.bug, steps))
        self.sync()

    def jira_is_migrated(self):
        self.world.jira.migrate()
        self.sync()

    def a_person_decides(self, decision):
        self.decide(decision)
        self.sync()

    def a_restore_loses_a_decision(self, decision):
        service, file = self.world.service, self.world.folder / "backup"
        self.confirm()
        back_up(service.config, SERVICE, file)
        self.lost = decision, list(self.waivers)
        self.decide(decision)
        restore(service, SERVICE, file, replace=True)
        self.truth.restored = True
        self.publish("nightly", "good")
        self.sync()

    def a_plan_is_approved_or_writing_is_switched(self, action):
        if action is None:
            self.write = not self.write
            self.tracker.configure(write=self.write)
        elif not self.lost:  # Whoever approves knows of the exemption that the restore lost.
            self.approved = action
            with suppress(Conflict):
                approve_plan(self.world.service, QE, f"{action}-{self.bug}")
            self.judge_writes(self.world.now())
            self.approved = None

    def all_is_mended(self):
        """Our mistakes get undone, and a sound fix is verified and can ship."""
        world, truth = self.world, self.truth
        had_trouble = any(source.trouble for source in truth.streams.values())
        was_hindered = had_trouble or truth.exempt or truth.restored or not self.write
        self.end_trouble()
        for clone in self.clones:
            world.person.update(clone, target="4.1.z")
        if truth.exempt:
            exempt_bug(world.service, QE, self.bug, exempt=False)
        if not self.write:
            self.tracker.configure(write=True)
        self.write, truth.exempt = True, False
        if was_hindered or truth.may_have_erred or truth.state == "ON_QA":
            self.sync()
        is_due = truth.state == "ON_QA" and truth.plainly_fixed(world.now())
        if is_due or self.shown() != truth.state:
            self.sync()
        truth.check_settled(self.shown())
        if truth.state == DUPLICATE:
            assert self.tracker.duplicate_of(self.bug) == self.original
        assert truth.state != "ON_QA" or not truth.plainly_fixed(world.now()), "it was not verified"

        if truth.retargeted and self.retarget():
            self.note_edit("retarget")
        if truth.dropped:
            edit_advisory(world.service, QE, ADVISORY, dropped=False)
            truth.dropped = False
        self.a_person_moves_the_bug("ON_QA", noticed=False)
        if not any(image.widget in RED for image in truth.streams["nightly"].read):
            self.publish("nightly", "bad")
        for kind in STREAMS:
            self.publish(kind, "best", "fine")
        is_ready = self.sync() == "ready"
        if not is_ready:  # After a lost write too, only the next sync can tell.
            self.decide("decline")
            is_ready = self.sync() == "ready"
        assert self.shown() == "VERIFIED", "a sound fix was not verified"
        assert all(self.tracker.state(clone) == "NEW" for clone in self.clones), "a clone was moved"
        assert is_ready, show_readiness_afresh(world.service, QE, ADVISORY, None).reasons

    def publish(self, kind, widget, gadget=None, *, flaw=None, late=0):
        """Without `gadget`, that CRD stays as it was."""
        self.world.wait(minutes=2)
        now, source = self.world.now(), self.truth.streams[kind]
        built = now + timedelta(days=23_000 * (flaw == "from the future"), minutes=-late)
        tag = f"{RELEASE}.0-0.{kind}-{built:%Y-%m-%d-%H%M%S}"
        name = {
            "of another release": tag.replace(RELEASE, "4.1", 1),
            "of CI": tag.replace(kind, "okd" if kind == "ci" else "ci"),
            "of another time": tag.replace(f"-{built:%Y}-", "-2019-"),
        }.get(flaw, tag)
        gadget = gadget or source.tagged[-1].gadget
        crds = *WIDGET_CRDS[widget], *GADGET_CRDS[gadget], good(name="others.example.com")
        kubernetes = None if flaw == "unreadable" else "1.16.2"
        self.world.publish(name, *crds, kubernetes=kubernetes, tag=tag)
        self.images.append(Image(tag, kind, built, now, widget, gadget, flaw))
        source.tagged.append(self.images[-1])

    def set_trouble(self, kind, trouble, status=None):
        self.truth.streams[kind].trouble = trouble
        refusal = Reply(status, headers={"Retry-After": "0"})
        if kind == "nightly":
            part, reply = {
                "down": ("/", refusal),
                "lists nothing": ("/tags/", Reply(body=b'{"tags": []}')),
                "withholds images": ("/manifests/", refusal),
                None: ("/", None),
            }[trouble]
            self.registry.intercept = lambda request: reply if part in request.path else None
        else:
            (self.world.folder / kind).unlink(missing_ok=True)
            if not trouble:
                (self.world.folder / kind).symlink_to(self.world.layout)

    def end_trouble(self):
        for kind in STREAMS:
            self.set_trouble(kind, None)
        self.confirm()

    def confirm(self):
        """The admin redoes what the restore lost."""
        if self.lost:
            (decision, waivers), self.lost = self.lost, None
            self.waivers = waivers if decision == "revoke" else self.waivers
            self.decide(decision)
            confirm_restore(self.world.service, SERVICE)
            self.truth.restored = False

    def decide(self, decision):
        service, truth = self.world.service, self.truth
        if decision == "waive" and not self.lost:
            for failure in self.world.failures(crd=GADGETS, state="open"):
                given = waive(service, QE, RELEASE, GADGETS, failure.check, "Accepted.")
                self.waivers.append(given.id)
            truth.waived.update(*(GADGET_FAULTS[s.read[-1].gadget] for s in truth.streams.values()))
        elif decision == "revoke":
            while self.waivers:
                revoke_waiver(service, QE, self.waivers.pop())
            truth.waived = set()
        elif decision == "decline" and truth.next_release_fails:
            with suppress(Conflict, BadInput):
                decline_backport(service, QE, self.bug, NEXT_RELEASE, "Gone there.")
                truth.declined = True
        elif decision == "exempt":
            exempt_bug(service, QE, self.bug)
            truth.exempt = True
        elif decision == "drop":
            with suppress(Conflict):
                edit_advisory(service, QE, ADVISORY, dropped=True)
            truth.dropped = True

    def poll(self, now):
        for source in self.truth.streams.values():
            source.poll(now)

    def sync(self, fault=None, race=None):
        world = self.world
        world.wait(minutes=6)
        self.poll(world.now())
        if race:
            self.tracker.before_next_write(lambda: self.race(race))
        with ExitStack() as stack:
            if fault == "kill":
                stack.enter_context(suppress(SystemExit))
                stack.enter_context(patch.object(outbox, "finish", side_effect=SystemExit))
            elif fault:
                self.tracker.inflict(fault)
            problems = world.sync().problems
            assert not [each for each in problems if "a fault in crdtrack" in each]
        if fault == "expired token":
            assert problems, "rule 2: a bad token passed for a quiet day"
            assert self.judge_readiness(afresh=True) != "ready", "rule 2: its bug cannot be read"
        self.tracker.heal()
        self.judge_writes(world.now())
        return self.judge_readiness(afresh=bool(fault))

    def shown(self):
        return self.tracker.state(self.bug)

    def move(self, state):
        """False if that changes nothing. A closed bug can only go on through ASSIGNED."""
        shown = self.shown()
        if shown == state:
            return False
        if shown.startswith("CLOSED"):
            self.tracker.move(self.bug, "ASSIGNED", None)
            self.truth.person_sets("ASSIGNED", self.world.now())
            self.world.wait(seconds=2)
        self.tracker.move(self.bug, state, self.original)
        return True

    def retarget(self):
        """To the next release if that is broken, or back."""
        if self.truth.next_release_fails:
            target = RELEASE if self.truth.retargeted else NEXT_RELEASE
            self.tracker.retarget(self.bug, f"{target}.0")
        return self.truth.next_release_fails

    def race(self, edit):
        self.world.wait(seconds=2)
        if self.retarget() if edit == "retarget" else self.move(edit):
            self.raced = edit
        self.world.wait(seconds=2)

    def note_edit(self, edit):
        if edit == "retarget":
            self.truth.retargeted, self.truth.may_have_erred = not self.truth.retargeted, True
        elif edit:
            self.truth.person_sets(edit, self.world.now())
        self.raced = None

    def judge_writes(self, now):
        for comment, is_new, has_moved in self.tracker.new_writes(self.bug):
            markers = [re.search(MARKER, each)[0] for each in (comment, *self.comments)]
            assert markers.count(markers[0]) == 1 or not is_new, "rule 6: a comment was repeated"
            self.comments.append(comment)
            self.told.append(f"    {comment.splitlines()[0]} ({is_new=}, {has_moved=})")
            # Jira records no move to the status that a person has just set.
            is_overtaken = (
                self.raced and self.raced == self.shown() and self.raced in comment.upper()
            )
            if has_moved or is_overtaken or not comment.startswith(ANNOUNCING_A_MOVE):
                self.judge(comment, now, is_new)
            else:
                self.judge_announcement(comment, now)
            self.note_edit(self.raced)
        self.note_edit(self.raced)
        self.judge_messages()

    def judge_announcement(self, comment, now):
        """It must be justified like the move itself, but changes nothing until that is made."""
        truth, answers = self.truth, self.answers
        self.truth, self.answers = replace(truth, cited=list(truth.cited)), answers.copy()
        self.judge(comment, now)
        self.truth, self.answers = truth, answers + Counter(["half done"])

    def judge(self, comment, now, is_new=True):
        truth, heading = self.truth, comment.partition("\n")[0]
        if heading.startswith("Please disregard"):
            return
        if heading.startswith("crdtrack takes back"):
            assert truth.may_have_erred, "rule 4: nothing was wrong with it"
            if put_back := re.search(r"Putting it back to (\w+)", comment):
                truth.state, truth.stands = put_back[1].upper(), False
                truth.cited = truth.cited[:-1] if "its verification" in heading else truth.cited
            self.answers["take_back"] += 1
            return
        (image,) = (image for image in self.images if image.name in heading)
        if heading.startswith("Verified in"):
            action = "verify"
            if is_new:
                truth.check_verify(image, comment, now)
        elif heading.startswith("Failed QA in"):
            action = "send_back"
            if is_new:
                truth.check_fault_is_back(image, now)
        elif heading.startswith("The fault is back in"):
            action = "warn"
            truth.check_fault_is_back(image, now)
        else:
            action = "notify"
            truth.check_green(image, comment, now)
            assert (truth.state, self.answers[action]) == ("ASSIGNED", 0), "told once, before QA"
        if not is_new:
            truth.check_resumed(action, now)
        if action == "send_back":
            truth.state, truth.stands = "ASSIGNED", False
        assert action in (*self.actions, "warn"), "rule 5: the config does not allow it"
        assert self.write or self.approved == action, "rule 7: writing is off"
        truth.check_write(approved=self.approved == action)
        self.answers[action] += self.raced in (None, "retarget") or action == "notify"

    def judge_messages(self):
        messages = {message["id"]: message for message in self.world.receiver.messages}.values()
        types = Counter(message["type"] for message in messages)
        assert types["bug.verified"] <= self.answers["verify"], "rule 6: no write for that event"
        assert types["bug.failed_qa"] <= self.answers["send_back"], "rule 6: no write for it"
        builds = [(m["type"], m["data"]["build"]) for m in messages if m["type"][:6] == "build."]
        assert len(set(builds)) == len(builds), "rule 7: two messages of one type for a build"

    def judge_readiness(self, *, afresh):
        """The answer that the last sync stored and announced, or the one that a reader is given."""
        service = self.world.service
        if afresh:
            answer = show_readiness_afresh(service, QE, ADVISORY, None).readiness
        else:
            answer = list_advisories(service, QE).advisories[0].readiness
        self.answers[answer.value] += 1
        if answer == "ready":
            self.truth.check_ready(self.world.now())
        return answer

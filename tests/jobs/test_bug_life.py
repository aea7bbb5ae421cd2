"""Rules 1 to 7, over builds, people's edits and faults in any order.

The whole service runs, and is judged only by what reaches Bugzilla and the webhook receiver.
For a longer run, set LIFE_EXAMPLES, and LIFE_SEED for other stories.
"""

import os
import re
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from crdtrack.actions.plans import approve_plan
from crdtrack.model.errors import Conflict
from crdtrack.store import outbox
from tests.support.rules_oracle import GREEN, RED, Image, Oracle
from tests.support.world import GADGETS, QE, bad, good, running_world, stream, undecodable

CRDS = {
    "bad": [bad()],
    "worse": [bad(1)],
    "good": [good()],
    "better": [good(1)],
    "undecodable": [undecodable()],
    "absent": [],
    "unreadable": [good()],
}
STREAMS = ("nightly", "ci")
BOT = "bot@example.com"
DUPLICATE = "CLOSED DUPLICATE"

STATES = ["ON_QA"] * 4 + ["ASSIGNED", "ASSIGNED", "VERIFIED", "CLOSED WONTFIX", DUPLICATE]
FAULTS = (
    [None] * 8
    + ["drop_next_put_reply", "kill"] * 2
    + ["drop_next_put", "answer_503", "answer_html"]
)
RACES = [None] * 6 + ["ON_QA", "ASSIGNED", "VERIFIED", DUPLICATE]
STEPS = {
    "a_build_arrives": (8, STREAMS, [*GREEN, *GREEN, *RED, "absent"], FAULTS, RACES),
    "a_build_is_published": (3, STREAMS, list(CRDS), [0, 0, 25]),
    "a_person_moves_the_bug": (6, STATES, [True, True, False]),
    "a_stream_goes_away_or_returns": (1, STREAMS),
    "a_plan_is_approved_or_writing_is_switched": (2, ["verify", "notify", "send_back", None]),
    "sync": (2, FAULTS, RACES),
}
"""How often each is taken, and the choices for its arguments."""


class BugLife(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        folder = Path(self.stack.enter_context(TemporaryDirectory()))
        self.world = self.stack.enter_context(running_world(folder))
        self.images, self.comments = [], []
        self.state = "ON_QA"
        """What the bug should be in once all is settled."""
        self.raced = self.approved = None
        self.verdicts = Counter()
        self.bug = None

    # Hypothesis favours simple and similar stories, and each costs too much to play those.
    @initialize(random=st.randoms(use_true_random=True))
    def first(self, random):
        self.random = random
        baseline = random.choice([("bad", "bad"), ("bad", "good"), ("good", "bad")])
        self.take("begin", random.random() < 0.8, random.random() < 0.8, baseline)

    @rule()
    def something_happens(self):
        (step,) = self.random.choices(list(STEPS), [each[0] for each in STEPS.values()])
        self.take(step, *map(self.random.choice, STEPS[step][1:]))

    def take(self, step, *arguments):
        note(f"{step}{arguments}")
        getattr(self, step)(*arguments)

    def begin(self, write, send_back, baseline):
        self.write, self.actions = write, ["verify", "notify"] + ["send_back"] * send_back
        for kind in STREAMS:
            (self.world.folder / kind).symlink_to(self.world.layout)
        sources = {kind: {"path": kind, "tags": f"4.3.0-0.{kind}-*"} for kind in STREAMS}
        self.world.settings["streams"] = [stream(kind, layout=sources[kind]) for kind in STREAMS]
        self.world.configure_bugzilla(write=write, actions=self.actions)
        for kind, holds in zip(STREAMS, baseline, strict=True):
            self.publish(kind, holds)
        self.world.sync()
        assert self.world.sent() == [], "rule 7: a baseline announces nothing"
        self.original = self.world.person.file("The original")
        self.bug = self.world.linked_bug()
        now = self.world.now()
        self.oracle = Oracle(now, list(self.images), dict.fromkeys(STREAMS, now))

    def a_build_is_published(self, kind, holds, late):
        self.publish(kind, holds, late)

    def a_build_arrives(self, kind, holds, fault, race):
        self.publish(kind, holds)
        self.sync(fault, race)

    def a_person_moves_the_bug(self, state, noticed):
        self.world.wait(minutes=10)
        if self.move(state):
            self.note_move(state)
        if noticed:
            self.sync(None, None)

    def a_stream_goes_away_or_returns(self, kind):
        path = self.world.folder / kind
        if path.exists():
            path.unlink()
            self.world.wait(hours=7)
        else:
            path.symlink_to(self.world.layout)

    def a_plan_is_approved_or_writing_is_switched(self, action):
        self.world.wait(minutes=10)
        if action is None:
            self.write = not self.write
            self.world.configure_bugzilla(write=self.write)
            return
        self.approved = action
        with suppress(Conflict):
            approve_plan(self.world.service, QE, f"{action}-{self.bug}")
        self.judge_writes()
        self.approved = None

    def sync(self, fault, race):
        world = self.world
        world.wait(minutes=10)
        for kind in STREAMS:
            if (world.folder / kind).exists():
                self.oracle.polled[kind] = world.now()
                self.oracle.seen += [
                    b for b in self.images if b.stream == kind and b not in self.oracle.seen
                ]
        if race:
            world.proxy.before_next_put(lambda: self.race(race))
        with ExitStack() as stack:
            if fault == "kill":
                stack.enter_context(suppress(SystemExit))
                stack.enter_context(patch.object(outbox, "finish", side_effect=SystemExit))
            elif fault:
                getattr(world.proxy, fault)()
            problems = world.sync().problems
            assert not [each for each in problems if "a fault in crdtrack" in each]
        world.proxy.heal()
        self.judge_writes()

    def teardown(self):
        with self.stack:
            if self.bug:
                self.settle()

    def settle(self):
        self.sync(None, None)
        self.sync(None, None)
        assert self.shown() == self.state, "rule 4: someone's change was lost"
        if self.state == DUPLICATE:
            assert self.world.person.bug(self.bug)["dupe_of"] == self.original
        if self.write and self.oracle.plainly_fixed(self.world.now()):
            assert self.state != "ON_QA", "it should have been verified"

    def publish(self, kind, holds, late=0):
        self.world.wait(minutes=10)
        now = self.world.now()
        built = now - timedelta(minutes=late)
        name = f"4.3.0-0.{kind}-{built:%Y-%m-%d-%H%M%S}"
        kubernetes = None if holds == "unreadable" else "1.16.2"
        self.world.publish(name, good(name=GADGETS), *CRDS[holds], kubernetes=kubernetes)
        self.images.append(Image(name, kind, built, now, holds))

    def shown(self):
        bug = self.world.person.bug(self.bug)
        return f"{bug['status']} {bug['resolution']}".strip()

    def move(self, state):
        """False if that changes nothing. A closed bug can only go on through ASSIGNED."""
        person, shown = self.world.person, self.shown()
        if shown == state:
            return False
        if shown.startswith("CLOSED"):
            person.update(self.bug, status="ASSIGNED")
            self.oracle.person_sets("ASSIGNED", self.world.now())
            self.world.wait(seconds=2)
        if state == DUPLICATE:
            person.mark_duplicate(self.bug, of=self.original)
        else:
            person.update(
                self.bug, **dict(zip(("status", "resolution"), state.split(), strict=False))
            )
        return True

    def note_move(self, state):
        self.state = state
        self.oracle.person_sets(state, self.world.now())

    def race(self, state):
        self.world.wait(seconds=2)
        if self.move(state):
            self.raced = state
        self.world.wait(seconds=2)

    def judge_writes(self):
        ours = [c["text"] for c in self.world.person.all_comments(self.bug) if c["creator"] == BOT]
        for comment in ours[len(self.comments) :]:
            self.judge(comment)
            self.note_race()
        self.note_race()
        self.comments = ours
        markers = [re.search(r"crdtrack-\w+-\w+", comment)[0] for comment in ours]
        assert len(set(markers)) == len(markers), "rule 6: a comment was repeated"
        self.judge_messages()

    def note_race(self):
        if self.raced:
            self.note_move(self.raced)
        self.raced = None

    def judge(self, comment):
        if comment.startswith("Please disregard"):
            return
        now, heading = self.world.now(), comment.partition("\n")[0]
        (build,) = (image for image in self.images if image.name in heading)
        if heading.startswith("Verified in"):
            action = "verify"
            self.oracle.check_verify(self.state, build, comment, now)
            self.state = "VERIFIED"
        elif heading.startswith("Failed QA in"):
            action = "send_back"
            self.oracle.check_send_back(self.state, build)
            self.state = "ASSIGNED"
        else:
            action = "notify"
            self.oracle.check_green(build, comment, now)
            assert (self.state, self.verdicts[action]) == ("ASSIGNED", 0), "told once, before QA"
        assert action in self.actions, "rule 5: the config does not allow it"
        assert self.write or self.approved == action, "rule 7: writing is off"
        self.verdicts[action] += not self.raced or action == "notify"

    def judge_messages(self):
        messages = {message["id"]: message for message in self.world.receiver.messages}.values()
        types = Counter(message["type"] for message in messages)
        assert types["bug.verified"] <= self.verdicts["verify"], "rule 6: no write for that event"
        assert types["bug.failed_qa"] <= self.verdicts["send_back"], "rule 6: no write for it"
        builds = [
            (m["type"], m["data"]["build"]) for m in messages if m["type"].startswith("build")
        ]
        assert len(set(builds)) == len(builds), "rule 7: two messages of one type for a build"


def test_the_rules_hold_in_whatever_order_things_happen():
    run_state_machine_as_test(
        seed(int(os.environ.get("LIFE_SEED", "0")))(BugLife),
        settings=settings(
            max_examples=int(os.environ.get("LIFE_EXAMPLES", "5")),
            stateful_step_count=16,
            # Shrinking replays the whole service hundreds of times, and a story is short anyway.
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )

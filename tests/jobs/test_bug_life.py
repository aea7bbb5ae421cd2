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

from hypothesis import HealthCheck, Phase, seed, settings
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

streams = st.sampled_from(STREAMS)
contents = st.sampled_from(["good", "bad", "good", "bad", *CRDS])
states = st.sampled_from(["ON_QA", "ON_QA", "ASSIGNED", "VERIFIED", "CLOSED WONTFIX", DUPLICATE])
faults = st.sampled_from(
    [None] * 5 + ["drop_next_put", "drop_next_put_reply", "answer_503", "answer_html", "kill"]
)
races = st.one_of(st.none(), st.none(), states)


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

    @initialize(
        write=st.sampled_from([True] * 3 + [False]),
        send_back=st.sampled_from([True, True, False]),
        first=st.sampled_from([("bad", "bad"), ("bad", "good"), ("good", "bad"), ("good", "good")]),
    )
    def begin(self, write, send_back, first):
        self.write, self.actions = write, ["verify", "notify"] + ["send_back"] * send_back
        for kind in STREAMS:
            (self.world.folder / kind).symlink_to(self.world.layout)
        sources = {kind: {"path": kind, "tags": f"4.3.0-0.{kind}-*"} for kind in STREAMS}
        self.world.settings["streams"] = [stream(kind, layout=sources[kind]) for kind in STREAMS]
        self.world.configure_bugzilla(write=write, actions=self.actions)
        for kind, holds in zip(STREAMS, first, strict=True):
            self.publish(kind, holds)
        self.world.sync()
        assert self.world.sent() == [], "rule 7: a baseline announces nothing"
        self.original = self.world.person.file("The original")
        self.bug = self.world.linked_bug()
        now = self.world.now()
        self.oracle = Oracle(now, list(self.images), dict.fromkeys(STREAMS, now))

    @rule(kind=streams, holds=contents, late=st.sampled_from([0, 0, 0, 25]))
    def a_build_is_published(self, kind, holds, late):
        self.publish(kind, holds, late)

    @rule(kind=streams, holds=st.sampled_from(GREEN), fault=faults, race=races)
    def a_fix_arrives(self, kind, holds, fault, race):
        self.publish(kind, holds)
        self.sync(fault, race)

    @rule(kind=streams, holds=st.sampled_from(RED), fault=faults, race=races)
    def the_fault_arrives(self, kind, holds, fault, race):
        self.publish(kind, holds)
        self.sync(fault, race)

    @rule(state=states, noticed=st.booleans())
    def a_person_moves_the_bug(self, state, noticed):
        self.world.wait(minutes=10)
        if self.move(state):
            self.note_move(state)
        if noticed:
            self.sync(None, None)

    @rule(kind=streams)
    def a_stream_goes_away_or_returns(self, kind):
        path = self.world.folder / kind
        if path.exists():
            path.unlink()
            self.world.wait(hours=7)
        else:
            path.symlink_to(self.world.layout)

    @rule(action=st.sampled_from(["verify", "notify", "send_back", None]))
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

    @rule(fault=faults, race=races)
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
            max_examples=int(os.environ.get("LIFE_EXAMPLES", "12")),
            stateful_step_count=16,
            # Shrinking replays the whole service hundreds of times, and a story is short anyway.
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )

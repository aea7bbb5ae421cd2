"""The rules of docs/architecture.md, over plain records. It imports nothing of crdtrack."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

RED, GREEN = ("bad", "worse"), ("good", "better")
STALE_AFTER = timedelta(hours=6)


@dataclass(frozen=True)
class Image:
    name: str
    stream: str
    built: datetime
    published: datetime
    holds: str
    """One of RED or GREEN, or `absent`, `undecodable` or `unreadable`."""


@dataclass
class Oracle:
    """Each `check_` method asserts that a write was justified."""

    on_qa_at: datetime
    seen: list[Image] = field(default_factory=list)
    polled: dict[str, datetime] = field(default_factory=dict)
    cited: list[Image] = field(default_factory=list)
    stands: bool = False
    """Our last change of status was a verification, and nobody has moved the bug back."""
    vetoed: set[str] = field(default_factory=set)
    behind_us: set[Image] = field(default_factory=set)
    """The builds that had been superseded when the bug was last moved back."""

    def builds(self, stream):
        readable = (b for b in self.seen if b.stream == stream and b.holds != "unreadable")
        return sorted(readable, key=lambda build: build.built)

    def is_fresh(self, stream, now):
        return now - self.polled[stream] <= STALE_AFTER

    def newer_than(self, build):
        return [other for other in self.seen if other.built > build.built]

    def person_sets(self, state, now):
        if state == "ON_QA":
            self.on_qa_at = now
        if state in ("ON_QA", "ASSIGNED") and self.stands:
            self.stands = False
            self.vetoed = {build.holds for build in self.cited}
            self.behind_us = {b for stream in self.polled for b in self.builds(stream)[:-1]}

    def check_green(self, green, comment, now):
        reds = [b for b in self.seen if b.holds in RED and b.built < green.built]
        assert green.holds in GREEN, "rule 2: that is no pass"
        assert self.is_fresh(green.stream, now), "rule 2: a stale stream"
        assert any(red.name in comment for red in reds), "rule 1: no earlier red build is cited"
        assert green == self.builds(green.stream)[-1], "rule 1: not the newest"
        for newer in self.newer_than(green):
            assert newer.holds != "unreadable", "rule 1: a newer build waits"
            assert newer.holds not in RED or green.stream == "ci", "rule 1: a newer build is red"
        if green.holds in self.vetoed:
            again = set(self.builds(green.stream)) - self.behind_us
            assert any(build.holds in RED for build in again), "rule 4: nothing has changed"
        if green.stream == "ci":
            assert self.is_fresh("nightly", now), "rule 3: the nightly is stale"
            for head in self.builds("nightly")[-1:]:
                as_it_was = head.holds in {red.holds for red in reds}
                never_had_it = {b.holds for b in self.builds("nightly")} == {"absent"}
                assert head.holds in GREEN or as_it_was or never_had_it, "rule 3: it has moved on"

    def check_verify(self, state, green, comment, now):
        assert state == "ON_QA", "rule 1: not on QA"
        self.check_green(green, comment, now)
        lags = any(head.holds in RED for head in self.builds("nightly")[-1:])
        assert ("lacks the fix" in comment) == (lags and green.stream == "ci"), "rule 3: unsaid"
        self.cited.append(green)
        self.stands = True

    def check_send_back(self, state, red):
        builds = self.builds(red.stream)
        assert state in ("ON_QA", "VERIFIED"), "rule 5: not ours to move"
        assert red == builds[-1], "rule 5: not the newest"
        assert red.holds in RED, "rule 5: it does not fail"
        passed = [i for i, build in enumerate(builds) if build.holds in GREEN]
        assert passed, "rule 5: it never went green"
        before, since = builds[: passed[-1]], builds[passed[-1] + 1 :]
        had_the_fix = any(b.holds in RED for b in before) or set(self.cited) & set(builds)
        assert had_the_fix, "rules 3 and 5: that stream never had the fix"
        assert since[0].published > self.on_qa_at, "rule 5: it was red before the bug reached QA"
        self.stands = False

    def plainly_fixed(self, now):
        """A case in which the rules leave no reason to wait."""
        *earlier, head = self.builds("nightly") or [None]
        return bool(
            head
            and head.holds in GREEN
            and not self.vetoed
            and self.is_fresh("nightly", now)
            and any(build.holds in RED for build in earlier)
            and all(build.holds in GREEN for build in self.newer_than(head))
        )

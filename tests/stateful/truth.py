"""What really holds in a story, and which answers that allows. It imports nothing of crdtrack."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

RED, GREEN = ("bad", "worse"), ("good", "better", "best")
CONTRADICTIONS = ("of another release", "of CI", "of another time", "from the future")
STALE_AFTER = timedelta(hours=6)
GADGET_FAULTS = {
    "fine": set(),
    "untyped": {"explain", "a"},
    "more untyped": {"explain", "a", "b"},
    "refused": {"refused"},
    "absent": {"absent"},
}


@dataclass(frozen=True)
class Image:
    name: str
    stream: str
    built: datetime
    published: datetime
    widget: str
    """The bug's CRD: one of RED or GREEN, or `absent` or `undecodable`."""
    gadget: str
    """Another CRD, which has no bug: a key of GADGET_FAULTS."""
    flaw: str | None
    """One of CONTRADICTIONS, or `unreadable`."""


@dataclass
class Source:
    """One stream's images, and how much of them the polls could see."""

    tagged: list[Image] = field(default_factory=list)
    trouble: str | None = None
    """`down`, `lists nothing` or `withholds images`."""
    listed: list[Image] = field(default_factory=list)
    read: list[Image] = field(default_factory=list)
    polled: datetime | None = None
    poll_failed: bool = False

    def poll(self, now):
        self.poll_failed = self.trouble == "down"
        if not self.poll_failed:
            self.polled = now
            self.listed = [] if self.trouble == "lists nothing" else list(self.tagged)
        if self.trouble is None:
            self.read += [each for each in self.listed if not (each.flaw or each in self.read)]
            self.read.sort(key=lambda image: image.built)

    def doubt(self, now):
        """Why the newest image that was read may not be what the stream ships today."""
        if self.poll_failed or abs(now - self.polled) > STALE_AFTER:
            return "its last poll failed, or was long ago"
        head = self.read[-1]
        if head not in self.listed:
            return "its newest build is not listed"
        for image in self.listed:
            if image.flaw in CONTRADICTIONS:
                if all(image.published > sound.published for sound in self.read):
                    return f"{image.name} is {image.flaw}"
            elif image.built > head.built:
                return f"{image.name} was not read"
        return None


@dataclass
class Truth:
    """Each `check_` method asserts that an answer was justified."""

    streams: dict[str, Source]
    next_release_fails: bool
    on_qa_at: datetime
    state: str = "ON_QA"
    """What the bug should be in: a person's last word, or a justified write since."""
    retargeted: bool = False
    exempt: bool = False
    declined: bool = False
    dropped: bool = False
    restored: bool = False
    """And no admin has confirmed it."""
    waived: set[str] = field(default_factory=set)
    may_have_erred: bool = False
    """The bug was retargeted, or a build discarded, so a verdict may need taking back."""
    cited: list[Image] = field(default_factory=list)
    stands: bool = False
    """Our last change of status was a verification, and nobody has moved the bug back."""
    vetoed: set[str] = field(default_factory=set)
    behind_us: set[Image] = field(default_factory=set)
    """The builds that had been superseded when the bug was last moved back."""

    @property
    def read(self):
        return [image for source in self.streams.values() for image in source.read]

    def person_sets(self, state, now):
        self.state = state
        if state == "ON_QA":
            self.on_qa_at = now
        if state in ("ON_QA", "ASSIGNED") and self.stands:
            self.vetoed = {image.widget for image in self.cited}
            self.behind_us = {each for s in self.streams.values() for each in s.read[:-1]}
        self.stands &= state not in ("ON_QA", "ASSIGNED")

    def check_write(self, *, approved):
        assert not self.exempt, "the bug is exempt"
        assert approved or not self.restored, "no admin has confirmed the restore"

    def check_green(self, green, comment, now):
        source, nightly = self.streams[green.stream], self.streams["nightly"]
        reds = [each for each in self.read if each.widget in RED and each.built < green.built]
        assert not self.retargeted, "rule 1: the bug is for a release that is still broken"
        assert not green.flaw, f"rule 2: that image is {green.flaw}"
        assert green.widget in GREEN, "rule 2: that is no pass"
        assert not source.doubt(now), f"rule 2: {source.doubt(now)}"
        assert any(red.name in comment for red in reds), "rule 1: no earlier red build is cited"
        assert green == source.read[-1], "rule 1: not the newest"
        for newer in (each for each in self.read if each.built > green.built):
            assert newer.widget not in RED or green.stream == "ci", "rule 1: a newer build is red"
        if green.widget in self.vetoed:
            again = set(source.read) - self.behind_us
            assert any(each.widget in RED for each in again), "rule 4: nothing has changed"
        if green.stream == "ci":
            assert not nightly.doubt(now), f"rule 3: {nightly.doubt(now)}"
            head = nightly.read[-1].widget
            assert head in GREEN or head in {red.widget for red in reds}, "rule 3: it has moved on"

    def check_verify(self, green, comment, now):
        assert self.state == "ON_QA", "rule 1: not on QA"
        self.check_green(green, comment, now)
        lags = green.stream == "ci" and self.streams["nightly"].read[-1].widget in RED
        assert ("lacks the fix" in comment) == lags, "rule 3: unsaid"
        self.cited.append(green)
        self.state, self.stands = "VERIFIED", True

    def check_resumed(self, action, now):
        """A move that comes later than its comment must rest on what some stream ships by then."""
        objections = []
        for head in (source.read[-1] for source in self.streams.values()):
            try:
                if action == "send_back":
                    return self.check_fault_is_back(head, now)
                lags = head.stream == "ci" and self.streams["nightly"].read[-1].widget in RED
                words = [each.name for each in self.read] + ["lacks the fix"] * lags
                return self.check_verify(head, " ".join(words), now)
            except AssertionError as objection:
                objections.append(f"{head.stream}: {objection}")
        raise AssertionError("; ".join(objections))

    def check_fault_is_back(self, red, now):
        source = self.streams[red.stream]
        assert self.state in ("ON_QA", "VERIFIED"), "rule 5: not ours to move"
        assert not source.doubt(now), f"rule 5: {source.doubt(now)}"
        assert red == source.read[-1], "rule 5: not the newest"
        assert red.widget in RED, "rule 5: it does not fail"
        passed = [i for i, image in enumerate(source.read) if image.widget in GREEN]
        assert passed, "rule 5: it never went green"
        before, since = source.read[: passed[-1]], source.read[passed[-1] + 1 :]
        had_the_fix = any(b.widget in RED for b in before) or set(self.cited) & set(source.read)
        assert had_the_fix, "rules 3 and 5: that stream never had the fix"
        assert since[0].published > self.on_qa_at, "rule 5: it was red before the bug reached QA"

    def check_ready(self, now):
        nightly = self.streams["nightly"]
        first, *_, head = nightly.read[0], *nightly.read
        old = GADGET_FAULTS[first.gadget] - {"refused"}
        assert not self.dropped, "the advisory was dropped"
        assert not self.restored, "no admin has confirmed the restore"
        assert (self.state, self.retargeted) == ("VERIFIED", False), "its bug is not verified"
        assert not nightly.doubt(now), nightly.doubt(now)
        assert head.widget in GREEN, "the candidate lacks the fix"
        assert GADGET_FAULTS[head.gadget] <= old | self.waived, f"a CRD is {head.gadget}"
        assert self.declined or not self.next_release_fails, "an upgrade brings the fault back"

    def check_settled(self, shown):
        assert shown == self.state, "rule 4: someone's change was lost"
        if self.stands and self.state == "VERIFIED":
            assert not self.retargeted, "rule 4: it stays verified for a broken release"
            assert any(each.widget in GREEN for each in self.read), "rule 4: its evidence is gone"

    def plainly_fixed(self, now):
        """A case in which the rules leave no reason to wait."""
        *earlier, head = self.streams["nightly"].read
        everything = [each for source in self.streams.values() for each in source.tagged]
        return (
            head.widget in GREEN
            and not (self.vetoed or self.retargeted)
            and not any(source.doubt(now) for source in self.streams.values())
            and any(image.widget in RED for image in earlier)
            and all(not each.flaw for each in everything)
            and all(each.widget in GREEN for each in self.read if each.built > head.built)
        )

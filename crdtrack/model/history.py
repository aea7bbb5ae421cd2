"""Results over time, and the failures that they add up to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from crdtrack.model.builds import Build, Freshness, Phase, Stream
from crdtrack.model.objects import NO_OBJECTS, OBJECT_GONE, UNREADABLE
from crdtrack.model.releases import Release
from crdtrack.model.results import Finding, Judgement, Outcome, Variant

ADMISSION = "admission"
BUNDLE = "bundle"
COMPATIBILITY = "compatibility"
FIDELITY = "fidelity"
OBJECTS = "objects"
PRESENCE = "presence"
"""It fails while a stream lacks a CRD that it once shipped."""
EXPECT = "expect:"
"""The start of the name of an expectation's check."""
GATES_UNKNOWN = "gates-unknown"

FindingKey = tuple[str, str]
"""A finding's rule and path, which outlast changes of wording and of server."""


def key_of(finding: Finding) -> FindingKey:
    return finding.rule, finding.path


class Subject(NamedTuple):
    """One check on one CRD: what a failure, a link or a waiver is about."""

    crd: str
    check: str

    def __str__(self) -> str:
        return f"{self.check} on {self.crd}"


class Basis(NamedTuple):
    """All that a judgement depends on, apart from the CRD."""

    check: str
    check_version: int
    behaviour: str
    """The era of Kubernetes. After a space may follow a key for the names that CRDs share."""
    settings: str

    @property
    def standard(self) -> tuple[str, int, str]:
        """Two results say something of each other only if this is equal."""
        return self.check, self.check_version, self.settings


class Purpose(StrEnum):
    """Why a build lists a CRD, which decides the checks that it gets."""

    SHIPPED = "shipped"
    MISSED = "missed"
    """Only the stream's `against` build, or an earlier build, has it."""
    DELETED = "deleted"
    """Its manifest tells the cluster to delete it."""
    OWNED = "owned"
    """A ClusterServiceVersion says that its bundle has it."""
    INSTALLED = "installed"
    """It is in a cluster, and we know what was declared."""
    EXAMPLES = "examples"
    """Its bundle has examples of it."""
    OBJECTS = "objects"
    """It was held against its stream's objects."""


NOT_HELD = (Purpose.MISSED, Purpose.DELETED)
"""A build that lists a CRD only for these does not have it."""


class JudgedInput(NamedTuple):
    """The parts of an `InventoryEntry` that a judgement depends on."""

    content: str
    purpose: str
    declared: str


@dataclass(frozen=True)
class InventoryEntry:
    """One variant of a CRD as a build ships it."""

    crd: str
    variant: Variant
    operator: str
    content: str
    """The hash under which the CRD is stored."""
    file: str = field(compare=False)
    version: str | None = field(default=None, compare=False)
    """The operator's, unless it is the build's."""
    purpose: Purpose = Purpose.SHIPPED
    declared: str = ""
    """For an installed CRD, the content that it should equal. For objects, the verdict on them."""

    @property
    def judged_input(self) -> JudgedInput:
        return JudgedInput(self.content, self.purpose, self.declared)


@dataclass(frozen=True)
class Result:
    entry: InventoryEntry
    basis: Basis
    judgement: Judgement

    @property
    def subject(self) -> Subject:
        return Subject(self.entry.crd, self.basis.check)

    @property
    def outcome(self) -> Outcome:
        return self.judgement.outcome


BuildResults = Mapping[Subject, tuple[Result, ...]]
"""The results of one build."""


@dataclass(frozen=True)
class Run:
    """Consecutive builds of a stream with equal results for a subject: none, if the CRD is gone."""

    first: Build
    last: Build
    results: tuple[Result, ...]

    def having(self, outcome: Outcome) -> tuple[Result, ...]:
        return tuple(result for result in self.results if result.outcome is outcome)

    @property
    def fails(self) -> bool:
        return any(result.judgement.outcome is Outcome.FAIL for result in self.results)

    @property
    def passes(self) -> bool:
        outcomes = [result.judgement.outcome for result in self.results]
        return Outcome.PASS in outcomes and not (
            Outcome.FAIL in outcomes or Outcome.ERROR in outcomes
        )

    @property
    def errors(self) -> tuple[Finding, ...]:
        """The findings that make it fail, each once."""
        failed = self.having(Outcome.FAIL)
        return tuple(dict.fromkeys(f for result in failed for f in result.judgement.errors))

    @property
    def error_keys(self) -> frozenset[FindingKey]:
        return frozenset(map(key_of, self.errors))

    @property
    def contents(self) -> frozenset[str]:
        return frozenset(result.entry.content for result in self.results)

    @property
    def fails_on_objects(self) -> bool:
        """Whether it fails on its stream's objects, which another stream may never have seen."""
        return any(each.entry.purpose is Purpose.OBJECTS for each in self.having(Outcome.FAIL))

    @property
    def may_be_mended(self) -> bool:
        """It fails on objects that have gone, and that its CRD may take by now."""
        partial = (each.judgement for each in self.results if not each.judgement.complete)
        return any(finding.rule == OBJECT_GONE for each in partial for finding in each.findings)

    @property
    def lacks_objects(self) -> bool:
        """Its stream's source of objects was empty, or could not be read."""
        findings = (f for each in self.having(Outcome.ERROR) for f in each.judgement.findings)
        return any(finding.rule in (UNREADABLE, NO_OBJECTS) for finding in findings)

    @property
    def basis(self) -> Basis | None:
        return self.results[0].basis if self.results else None


@dataclass(frozen=True, eq=False)
class StreamHistory:
    """What is known of one stream, for the subjects that were asked for."""

    stream: Stream
    freshness: Freshness
    newest: Build | None
    """The newest build that was scanned."""
    newest_eligible: Build | None
    """The newest of those whose phase lets them verify a bug or be a candidate."""
    phases: frozenset[Phase]
    runs: Mapping[Subject, tuple[Run, ...]]
    unscanned: tuple[Build, ...] = ()
    """Pending and unreadable builds, and the newest that is listed if its image is missing."""
    baseline_end: bytes = b""
    """The position of the baseline's newest build."""
    against: BuildResults | None = None
    """The results of the stream's `against` build."""

    @property
    def had_builds(self) -> bool:
        return bool(self.newest or self.unscanned or self.stream.head)

    def is_eligible(self, build: Build) -> bool:
        return build.phase is None or build.phase in self.phases


class FailureState(StrEnum):
    OPEN = "open"
    FIXED = "fixed"
    GONE = "gone"


class RegressionKind(StrEnum):
    PASSED_BEFORE = "passed_before"
    PASSED_IN_PREVIOUS_RELEASE = "passed_in_previous_release"
    NEW_AFTER_BASELINE = "new_after_baseline"
    ABSENT_FROM_AGAINST = "absent_from_against"
    FIRST_OBJECTS = "first_objects"
    NEW_FINDING = "new_finding"
    REMOVED = "removed"


class Change(StrEnum):
    CRD = "crd"
    KUBERNETES = "kubernetes"
    OTHER_CRDS = "other_crds"
    OBJECTS = "objects"


ANOTHER_VARIANT = "another variant"


@dataclass(frozen=True)
class Regression:
    kind: RegressionKind
    changed: tuple[Change, ...]
    compared_with: str
    """The build that did not have the failure."""
    spread_to: str | None = None
    """The stream or `ANOTHER_VARIANT` that passed then, if the failure had already begun."""


@dataclass(frozen=True)
class StreamFailure:
    """A failure's latest appearance in one stream."""

    stream: str
    state: FailureState
    first_bad: Build
    last_good: Build | None
    fixed_in: Build | None
    regression: Regression | None

    @property
    def own_regression(self) -> Regression | None:
        """None too if only a stream that it reached later shows it to be one."""
        found = self.regression
        return found if found and found.spread_to in (None, ANOTHER_VARIANT) else None


@dataclass(frozen=True)
class Failure:
    release: Release
    subject: Subject
    operator: str
    findings: tuple[Finding, ...]
    streams: tuple[StreamFailure, ...]
    gained_in: Mapping[FindingKey, Build] = field(default_factory=dict)
    """The first bad build of each finding that came later than the failure."""

    @property
    def first_bad(self) -> Build:
        """The earliest, among the streams in which it has its present state."""
        starts = (each.first_bad for each in self.streams if each.state is self.state)
        return min(starts, key=lambda build: build.built_at)

    @property
    def state(self) -> FailureState:
        states = {stream.state for stream in self.streams}
        if FailureState.OPEN in states:
            return FailureState.OPEN
        return FailureState.GONE if FailureState.GONE in states else FailureState.FIXED

    @property
    def owner_key(self) -> str:
        """Its key in the config's `owners`. What is lost on install is the installer's fault."""
        return FIDELITY if self.subject.check == FIDELITY else self.subject.crd

    @property
    def is_regression(self) -> bool:
        return any(s.regression and s.state is not FailureState.FIXED for s in self.streams)

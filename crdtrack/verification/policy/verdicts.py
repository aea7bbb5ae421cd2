"""What a verdict on a bug rests on, and the verdict as it is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from crdtrack.bugs.policy.outcomes import ReleaseEvidence
from crdtrack.model.bugs import Bug, BugId, Link, Stage, Workflow
from crdtrack.model.builds import Build
from crdtrack.model.history import Change
from crdtrack.model.releases import Release
from crdtrack.model.results import Finding
from crdtrack.model.writes import Action, WriteState


@dataclass(frozen=True)
class CitedBuild:
    name: str
    digest: str
    kubernetes: str
    stream: str | None = None

    @classmethod
    def of(cls, build: Build) -> "CitedBuild":
        return cls(build.name, build.digest, str(build.kubernetes), build.stream)


@dataclass(frozen=True)
class LinkProof:
    link: Link
    check_version: int
    red: CitedBuild
    findings: tuple[Finding, ...]
    changed: tuple[Change, ...]
    reproduce: tuple[str, str]
    """Commands for the red build and for the green."""
    warnings: int
    """How many warnings the check still gives in the green build."""
    supplied_by: str | None = None
    """Who named the red build, if it is in no stream."""
    from_source: bool = False


@dataclass(frozen=True)
class Proof:
    """The evidence that a fault is fixed."""

    release: str
    green: CitedBuild
    links: tuple[LinkProof, ...]
    lagging: tuple[str, ...]
    """Nightlies that lack the fix, when the green build is a CI build standing in for them."""
    contents: frozenset[str]

    @property
    def build(self) -> CitedBuild:
        return self.green

    @property
    def cited(self) -> tuple[CitedBuild, ...]:
        return self.green, *(each.red for each in self.links)


@dataclass(frozen=True)
class Disproof:
    """The evidence that a fix does not work."""

    release: str
    link: Link
    red: CitedBuild
    findings: tuple[Finding, ...]
    reproduce: str
    contents: frozenset[str]
    last_green: CitedBuild | None = None
    """Set if the fault came back."""
    pull_requests: tuple[str, ...] = ()
    """Otherwise the bug's pull requests, if a changelog shows them all in the red build."""

    @property
    def build(self) -> CitedBuild:
        return self.red

    @property
    def cited(self) -> tuple[CitedBuild, ...]:
        return tuple(filter(None, (self.red, self.last_green)))


@dataclass(frozen=True)
class Retraction:
    """Why a verdict of ours no longer holds."""

    release: str
    build: CitedBuild
    action: Action
    """This, the two above and the marker are those of the verdict."""
    why: str
    marker: str

    @property
    def cited(self) -> tuple[CitedBuild, ...]:
        return ()


@dataclass(frozen=True)
class Plan:
    """One update of a bug."""

    bug: BugId
    action: Action
    evidence: Proof | Disproof | Retraction
    old_status: str
    new_status: str | None
    old_status_by: datetime | None = None
    """The bug had had its old status since this time at the latest."""


@dataclass(frozen=True)
class Verification:
    """A plan that was queued."""

    id: int
    plan: Plan
    state: WriteState
    marker: str
    """Ends the comment, so that a write whose reply was lost can be found."""
    decided_at: datetime
    approved_by: str | None = None
    """Who let this one be written although writing is off."""
    overruled_at: datetime | None = None
    comment: str | None = None
    """As it was last sent. The plan cannot tell, since it is kept up to date afterwards."""


@dataclass(frozen=True)
class BugEvidence(ReleaseEvidence):
    """Everything that the decisions on one bug rest on."""

    bug: Bug
    status_by: datetime
    """The bug has had its status since this time at the latest."""
    links: Sequence[Link]
    release: Release | None
    """The one tracked release that the bug targets."""
    workflow: Workflow
    verifications: Sequence[Verification] = ()
    landed: Mapping[str, Sequence[Build]] = field(default_factory=dict)
    """For a pull request, the builds whose changelogs have it."""
    fixed_in: Sequence[Build] = ()
    """The builds of the name that the bug gives for its fix."""
    link_field: str = "whiteboard"
    """What its tracker calls the place of its tokens."""
    malformed: Sequence[str] = ()
    """Those of its tokens that are no link."""
    mistakes: Sequence[str] = ()
    """What is wrong with those of its whiteboard tokens that name no known CRD or check."""
    withholders: Sequence[BugId] = ()
    """The bugs that would pass it a link, if that did not come from a restricted bug."""
    discarded: Mapping[CitedBuild, str] = field(default_factory=dict)
    """The builds that our verdicts cite and that no longer count, each with the reason."""

    @property
    def stage(self) -> Stage:
        return self.workflow.stage(self.bug)

    def done(self, *actions: Action) -> list[Verification]:
        """Those that reached the bug, whatever became of them."""
        unwritten = (WriteState.QUEUED, WriteState.WITHDRAWN, WriteState.ABANDONED)
        return [
            v for v in self.verifications if v.plan.action in actions and v.state not in unwritten
        ]


@dataclass(frozen=True)
class Condition:
    name: str
    met: bool
    message: str
    reproduce: str | None = None

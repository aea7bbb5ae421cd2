"""Everything that the decisions on one bug rest on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.builds import Build, Freshness
from crdtrack.model.history import Run, Sheet, StreamHistory
from crdtrack.model.releases import Release
from crdtrack.model.verifications import CitedBuild, Verification
from crdtrack.model.workflow import Stage, Workflow
from crdtrack.model.writes import Action, WriteState
from crdtrack.policy.links import (
    Light,
    PresentPaths,
    light,
    red_variants,
    run_at,
    runs_of,
    subject_of,
)


@dataclass(frozen=True)
class Exhibit:
    """An older build or source tree that a person named, to show the fault."""

    build: Build
    sheet: Sheet
    supplied_by: str
    from_source: bool

    def run(self, link: Link) -> Run:
        return Run(self.build, self.build, self.sheet.get(subject_of(link), ()))


@dataclass(frozen=True)
class Case:
    bug: Bug
    status_by: datetime
    """The bug has had its status since this time at the latest."""
    links: Sequence[Link]
    release: Release | None
    """The one tracked release that the bug targets."""
    workflow: Workflow = field(default_factory=Workflow)
    streams: Sequence[StreamHistory] = ()
    reported: Sequence[StreamHistory] = ()
    """The streams of other releases that the bug was reported against."""
    exhibits: Sequence[Exhibit] = ()
    paths: PresentPaths = ()
    verifications: Sequence[Verification] = ()
    landed: Mapping[str, Sequence[Build]] = field(default_factory=dict)
    """For a pull request, the builds whose changelogs have it."""
    mistakes: Sequence[str] = ()
    """What is wrong with those of its whiteboard tokens that name no known CRD or check."""
    withholders: Sequence[int] = ()
    """The bugs that would pass it a link, if that did not come from a restricted bug."""
    discarded: Mapping[CitedBuild, str] = field(default_factory=dict)
    """The builds that our verdicts cite and that no longer count, each with the reason."""

    @property
    def stage(self) -> Stage:
        return self.workflow.stage(self.bug)

    @property
    def live_streams(self) -> list[StreamHistory]:
        return [s for s in self.streams if s.freshness is not Freshness.RETIRED]

    def done(self, *actions: Action) -> list[Verification]:
        """Those that reached the bug, whatever became of them."""
        unwritten = (WriteState.QUEUED, WriteState.WITHDRAWN)
        return [
            v for v in self.verifications if v.plan.action in actions and v.state not in unwritten
        ]

    def light(self, link: Link, stream: StreamHistory, build: Build) -> Light:
        # Only when the fault never reached this release do the variants of another count.
        failed = (
            [v for s in self.streams for v in red_variants(link, runs_of(link, s))]
            or [v for s in self.reported for v in red_variants(link, runs_of(link, s))]
            or [v for each in self.exhibits for v in red_variants(link, [each.run(link)])]
        )
        return light(link, run_at(link, stream, build), failed, self.paths)

    def waiting_after(self, build: Build) -> list[Build]:
        """Builds that could yet say otherwise."""
        return [b for s in self.live_streams for b in s.unscanned if not b.precedes(build)]


@dataclass(frozen=True)
class Condition:
    name: str
    met: bool
    message: str
    reproduce: str | None = None

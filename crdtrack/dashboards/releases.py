"""One release: its operators by recent builds, and its open failures over time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from enum import StrEnum

from pydantic import Field

from crdtrack.dashboards.failures import FailureBrief, briefs, by_urgency
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import known_streams, stream_histories
from crdtrack.history.policy.regressions import ReleaseHistory
from crdtrack.history.store.builds import recent_builds
from crdtrack.history.store.failures import FailureFilter, failure_states, list_failures
from crdtrack.history.store.results import (
    Failing,
    OperatorOutcome,
    failing_in,
    outcomes_by_operator,
)
from crdtrack.history.views.builds import StreamView, find_stream, page_start, stream_views
from crdtrack.history.views.results import worst
from crdtrack.model.builds import Build, BuildState, Phase
from crdtrack.model.history import (
    PRESENCE,
    Failure,
    FailureState,
    RegressionKind,
    StreamFailure,
    Subject,
)
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.model.results import Outcome
from crdtrack.service import Service
from crdtrack.service.views import Page, View

COLUMNS = 36
"""The streams share them."""
FEWEST_COLUMNS_OF_A_STREAM = 6
BUILDS_CHARTED = 90


class CellState(StrEnum):
    """Worst first."""

    REGRESSION = "regression"
    FAIL = "fail"
    ERROR = "error"
    PASS = "pass"
    SKIP = "skip"
    ABSENT = "absent"
    UNSCANNED = "unscanned"


class Cell(View):
    state: CellState
    failures: list[int] = Field(default_factory=list, description="Those that fail in the build.")
    starts: bool = Field(default=False, description="The first bad build of a regression.")


class Column(View):
    id: int
    name: str
    built_at: datetime
    state: BuildState
    phase: Phase | None


class Point(View):
    build: str
    built_at: datetime
    failures: int


class StreamGrid(View):
    stream: str
    builds: list[Column] = Field(description="Oldest first.")
    cells: dict[str, list[Cell]] = Field(description="By operator, one for each build.")
    trend: list[Point] = Field(description="Reaches further back than `builds`.")


class ReleaseView(Page):
    product: str
    release: str
    streams: list[StreamView]
    operators: list[str] = Field(description="The grid's rows, worst first.")
    grids: list[StreamGrid]
    failures: list[FailureBrief] = Field(description="Those that are open now.")


def show_release(
    service: Service, reader: Actor, release: str, *, stream: str | None = None, after: int = 0
) -> ReleaseView:
    """With one `stream`, pages go back through its builds."""
    with service.database.read() as tx:
        tracked = service.release(tx, release)
        streams = [each for each in known_streams(service, tx) if each.release == tracked]
        shown = [find_stream(streams, stream)] if stream else streams
        charted = recent_builds(tx, shown, BUILDS_CHARTED, page_start(tx, stream, after))
        charted = {name: builds for name, builds in charted.items() if builds}
        width = max(COLUMNS // (len(charted) or 1), FEWEST_COLUMNS_OF_A_STREAM)
        failing = failing_in(tx, [b for builds in charted.values() for b in builds])
        for build, lost in _losses(service, tx, tracked, charted):
            failing[build.id] = [*failing[build.id], lost]
        outcomes = outcomes_by_operator(tx, [b for each in charted.values() for b in each[-width:]])
        crds = {each.crd for found in failing.values() for each in found}
        failures = list_failures(tx, FailureFilter(release=tracked), crds=crds)
        still_open = list_failures(tx, FailureFilter(release=tracked, state=FailureState.OPEN))
        open_briefs = by_urgency(briefs(service, reader, tx, still_open))
        views = stream_views(service, tx, streams)

    builder = _GridBuilder(failures, failing, outcomes)
    grids = [builder.grid(name, builds, width) for name, builds in charted.items()]
    has_older = stream and len(charted.get(stream, ())) > width
    return ReleaseView(
        product=tracked.product,
        release=tracked.line,
        streams=views,
        operators=sorted(builder.operators, key=lambda name: _urgency(name, grids)),
        grids=grids,
        failures=open_briefs,
        next=str(grids[0].builds[0].id) if has_older else None,
    )


def _losses(
    service: Service, tx: Transaction, release: Release, charted: Mapping[str, Sequence[Build]]
) -> Iterator[tuple[Build, Failing]]:
    """A build has no result for a CRD that it has lost."""
    subjects = [subject for subject in failure_states(tx, release) if subject.check == PRESENCE]
    history = ReleaseHistory(release, stream_histories(service, tx, [release], subjects))
    for subject in subjects:
        for stream, _ in history.episodes(subject):
            for run in stream.runs[subject]:
                for operator in {result.entry.operator for result in run.having(Outcome.FAIL)}:
                    for build in charted.get(stream.stream.name, ()):
                        if run.first.position <= build.position <= run.last.position:
                            yield build, Failing(operator, *subject)


def _regressed_in(failure: Failure, stream: StreamFailure) -> Build:
    if stream.regression and stream.regression.kind is RegressionKind.NEW_FINDING:
        gained = (b for b in failure.gained_in.values() if not b.precedes(stream.first_bad))
        return min(gained, key=lambda build: build.built_at, default=stream.first_bad)
    return stream.first_bad


class _GridBuilder:
    def __init__(
        self,
        failures: Mapping[int, Failure],
        failing: Mapping[int, Sequence[Failing]],
        outcomes: Mapping[int, Sequence[OperatorOutcome]],
    ) -> None:
        self._failing, self._outcomes = failing, outcomes
        self._ids = {failure.subject: key for key, failure in failures.items()}
        self._regressed_in = {
            (each.stream, failure.subject): _regressed_in(failure, each)
            for failure in failures.values()
            for each in failure.streams
            if each.regression
        }
        # An operator that has lost all its CRDs has failures, and no results.
        judged = {row.operator for rows in outcomes.values() for row in rows}
        self.operators = sorted(judged | {row.operator for i in outcomes for row in failing[i]})

    def grid(self, stream: str, builds: Sequence[Build], width: int) -> StreamGrid:
        columns = [list(self._column(build)) for build in builds[-width:]]
        return StreamGrid(
            stream=stream,
            builds=[Column.model_validate(vars(build)) for build in builds[-width:]],
            cells=dict(zip(self.operators, map(list, zip(*columns, strict=True)), strict=True)),
            trend=[
                Point(
                    build=build.name,
                    built_at=build.built_at,
                    failures=len({each.subject for each in self._failing[build.id]}),
                )
                for build in builds
                if build.state is BuildState.SCANNED
            ],
        )

    def _column(self, build: Build) -> Iterator[Cell]:
        outcomes, subjects = defaultdict(set), defaultdict(list)
        for row in self._outcomes[build.id]:
            outcomes[row.operator].add(row.outcome)
        for failing in self._failing[build.id]:
            subjects[failing.operator].append(failing.subject)
        for operator in self.operators:
            if build.state is not BuildState.SCANNED:
                yield Cell(state=CellState.UNSCANNED)
            elif subjects[operator]:
                yield self._failed(build, subjects[operator])
            elif outcomes[operator]:
                yield Cell(state=CellState(worst(outcomes[operator])))
            else:
                yield Cell(state=CellState.ABSENT)

    def _failed(self, build: Build, subjects: Sequence[Subject]) -> Cell:
        starts = (self._regressed_in.get((str(build.stream), subject)) for subject in subjects)
        begun = {first.id for first in starts if first and not build.precedes(first)}
        return Cell(
            state=CellState.REGRESSION if begun else CellState.FAIL,
            failures=[self._ids[subject] for subject in subjects if subject in self._ids],
            starts=build.id in begun,
        )


def _urgency(operator: str, grids: Sequence[StreamGrid]) -> tuple[int, int]:
    """By its state in the newest scanned builds, and then by the worst that it has been."""
    rank = list(CellState).index
    rows = [
        [c for c in grid.cells[operator] if c.state is not CellState.UNSCANNED] for grid in grids
    ]
    now = min(rank(row[-1].state) for row in rows if row)
    return now, min(rank(cell.state) for row in rows for cell in row)

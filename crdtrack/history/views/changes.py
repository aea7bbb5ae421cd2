"""What changed between two builds: the commits, and why a failure is a regression."""

from collections.abc import Collection
from dataclasses import dataclass, field

from pydantic import Field

from crdtrack.db.database import Transaction
from crdtrack.history.policy.wording import explain_regression, reproduce_command
from crdtrack.history.store.changelogs import load_changelogs
from crdtrack.model.builds import Build, Commit
from crdtrack.model.history import (
    Change,
    Failure,
    FailureState,
    Regression,
    RegressionKind,
    StreamFailure,
)
from crdtrack.service.views import View

Span = tuple[Build, Build]
"""A last good build and a first bad one."""


class ChangesView(View):
    """Every commit of the span. An image does not say which of them touched a CRD."""

    since: str = Field(description="The last good build, or if its changelog was lost, one before.")
    count: int
    commits: tuple[Commit, ...]


@dataclass
class _Walk:
    at: Build
    commits: list[Commit] = field(default_factory=list)


def changes_in(
    tx: Transaction, spans: Collection[Span], most: int | None
) -> dict[Span, ChangesView]:
    """Only for the spans that changelogs cover without a gap."""
    walks, found = {span: _Walk(span[1]) for span in spans}, {}
    while walks:
        changelogs = load_changelogs(tx, {walk.at.id for walk in walks.values()})
        for span, walk in list(walks.items()):
            step = changelogs.get(walk.at.id)
            if step is None or step.commits is None:
                del walks[span]
                continue
            walk.at = step.since
            walk.commits += step.commits
            if not span[0].precedes(walk.at):
                commits = tuple(walks.pop(span).commits)
                found[span] = ChangesView(
                    since=walk.at.name, count=len(commits), commits=commits[:most]
                )
    return found


class CauseView(View):
    """Why a failure is a regression, and what changed."""

    kind: RegressionKind
    changed: tuple[Change, ...]
    compared_with: str
    message: str


class StreamFailureView(View):
    state: FailureState
    first_bad: str
    last_good: str | None
    fixed_in: str | None
    cause: CauseView | None
    changes: ChangesView | None = Field(description="Between last good and first bad, if known.")
    reproduce: str


def stream_failure_view(
    failure: Failure, stream: StreamFailure, changes: ChangesView | None = None
) -> StreamFailureView:
    bad = stream.first_bad
    return StreamFailureView(
        state=stream.state,
        first_bad=bad.name,
        last_good=stream.last_good.name if stream.last_good else None,
        fixed_in=stream.fixed_in.name if stream.fixed_in else None,
        cause=_cause(stream.regression) if stream.regression else None,
        changes=changes,
        reproduce=reproduce_command(bad, failure.subject, stream.last_good),
    )


def _cause(regression: Regression) -> CauseView:
    return CauseView(**vars(regression), message=explain_regression(regression))

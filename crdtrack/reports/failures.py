"""Failures, with their history in each stream and their bugs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from pydantic import Field

from crdtrack.model.bugs import Bug
from crdtrack.model.builds import Freshness
from crdtrack.model.errors import NotFound
from crdtrack.model.history import (
    Change,
    Failure,
    FailureState,
    Regression,
    RegressionKind,
    StreamFailure,
    key_of,
)
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.model.results import Finding
from crdtrack.policy.commands import reproduce_command
from crdtrack.policy.trust import doubts
from crdtrack.policy.wording import explain_regression
from crdtrack.reports.changelogs import ChangesView, changes_in
from crdtrack.reports.evidence import stream_histories
from crdtrack.reports.views import Page, View, one_more, paged
from crdtrack.reports.waived import waived_until
from crdtrack.service import Service
from crdtrack.store import failures as failure_store
from crdtrack.store.bugs import Aim, linked_by_aim
from crdtrack.store.database import Transaction
from crdtrack.store.failures import FailureFilter

COMMITS_IN_A_LIST = 20


class CauseView(View):
    """Why a failure is a regression, and what changed."""

    kind: RegressionKind
    changed: tuple[Change, ...]
    compared_with: str
    message: str


@dataclass(frozen=True, kw_only=True)
class DatedFinding(Finding):
    """A finding, with the build since which the failure has had it."""

    first_bad: str
    first_bad_at: datetime


class StreamFailureView(View):
    state: FailureState
    first_bad: str
    last_good: str | None
    fixed_in: str | None
    cause: CauseView | None
    changes: ChangesView | None = Field(description="Between last good and first bad, if known.")
    reproduce: str


class FailureView(View):
    id: int
    product: str
    release: str
    operator: str
    component: str | None = Field(description="In Bugzilla, from `owners`.")
    crd: str
    check: str
    state: FailureState
    regression: bool
    waived_until: datetime | None
    bugs: list[int]
    streams: dict[str, StreamFailureView]
    findings: tuple[DatedFinding, ...]


class Failures(Page):
    failures: list[FailureView]
    stale_streams: tuple[str, ...] = Field(description="Their newest builds may be missing here.")


def list_failures(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    operator: str | None = None,
    crd: str | None = None,
    check: str | None = None,
    state: FailureState | None = None,
    regression: bool | None = None,
    after: int = 0,
    limit: int | None = None,
) -> Failures:
    with service.database.read() as tx:
        only = FailureFilter(
            release=service.release(tx, release) if release else None,
            operator=operator,
            crd=crd,
            check=check,
            state=state,
            regression=regression,
        )
        stored = failure_store.list_failures(tx, only, after, one_more(limit))
        found = _views(service, tx, stored, COMMITS_IN_A_LIST)
        releases = [only.release] if only.release else service.config.releases
        stale = [
            each.stream.name
            for each in stream_histories(service, tx, releases, ())
            if each.freshness is not Freshness.RETIRED and doubts(each)
        ]
    failures, cursor = paged(found, limit, lambda failure: failure.id)
    return Failures(failures=list(failures), stale_streams=tuple(stale), next=cursor)


def show_failure(service: Service, reader: Actor, failure_id: int) -> FailureView:
    with service.database.read() as tx:
        return _views(service, tx, {failure_id: find_failure(tx, failure_id)}, None)[0]


def find_failure(tx: Transaction, failure_id: int) -> Failure:
    found = failure_store.list_failures(tx, FailureFilter(id=failure_id))
    if not found:
        raise NotFound(f"there is no failure {failure_id}")
    return found[failure_id]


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


def bugs_of_failures(
    service: Service, tx: Transaction, failures: Mapping[int, Failure]
) -> dict[int, list[int]]:
    """For each, the bugs that are linked to its CRD and check and may be for its release."""
    linked = linked_by_aim(tx, {each.subject for each in failures.values()})

    @cache
    def may_be_for(aim: Aim, release: Release) -> bool:
        return service.config.may_be_for(Bug(0, product=aim.product, targets=aim.targets), release)

    def bugs_of(failure: Failure) -> list[int]:
        by_aim = linked[failure.subject]
        return sorted(
            {i for aim in by_aim if may_be_for(aim, failure.release) for i in by_aim[aim]}
        )

    return {key: bugs_of(failure) for key, failure in failures.items()}


def _cause(regression: Regression) -> CauseView:
    return CauseView(**vars(regression), message=explain_regression(regression))


def _dated(failure: Failure) -> tuple[DatedFinding, ...]:
    """The newest first, so that a list which is cut short shows what regressed."""
    since = failure.first_bad
    began = ((each, failure.gained_in.get(key_of(each), since)) for each in failure.findings)
    return tuple(
        DatedFinding(**vars(each), first_bad=build.name, first_bad_at=build.built_at)
        for each, build in sorted(began, key=lambda pair: pair[1].built_at, reverse=True)
    )


def _views(
    service: Service, tx: Transaction, failures: Mapping[int, Failure], most_commits: int | None
) -> list[FailureView]:
    bugs, waived = bugs_of_failures(service, tx, failures), waived_until(service, tx, failures)
    spans = {
        (s.last_good, s.first_bad) for f in failures.values() for s in f.streams if s.last_good
    }
    changes = changes_in(tx, spans, most_commits)

    def in_stream(failure: Failure, stream: StreamFailure) -> StreamFailureView:
        known = changes.get((stream.last_good, stream.first_bad)) if stream.last_good else None
        return stream_failure_view(failure, stream, known)

    return [
        FailureView(
            id=failure_id,
            product=failure.release.product,
            release=failure.release.line,
            operator=failure.operator,
            component=service.config.component_of(failure.owner_key).component,
            crd=failure.subject.crd,
            check=failure.subject.check,
            state=failure.state,
            regression=failure.is_regression,
            waived_until=waived.get(failure_id),
            bugs=bugs[failure_id],
            streams={s.stream: in_stream(failure, s) for s in failure.streams},
            findings=_dated(failure),
        )
        for failure_id, failure in failures.items()
    ]

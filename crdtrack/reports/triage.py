"""Failures in brief: since when, and whether someone has them in hand."""

from collections.abc import Mapping, Set
from datetime import datetime
from enum import StrEnum

from pydantic import Field

from crdtrack.model.bugs import Bug
from crdtrack.model.history import Failure, FailureState, Subject
from crdtrack.model.people import Actor
from crdtrack.model.workflow import Stage
from crdtrack.reports.failures import bugs_of_failures
from crdtrack.reports.views import Page, View, one_more, paged
from crdtrack.reports.waived import waived_until
from crdtrack.service import Service
from crdtrack.store.bugs import load_bugs
from crdtrack.store.database import Transaction
from crdtrack.store.failures import FailureFilter, list_failures


class Selection(StrEnum):
    OPEN = "open"
    REGRESSIONS = "regressions"
    WITHOUT_BUG = "without_bug"
    FIXED = "fixed"
    GONE = "gone"
    ALL = "all"


_STATES = {
    Selection.FIXED: FailureState.FIXED,
    Selection.GONE: FailureState.GONE,
    Selection.ALL: None,
}


class BugBrief(View):
    """Of a restricted bug, a reader without the grant gets only `id`."""

    id: int
    state: str | None = None
    stage: Stage | None = None
    summary: str | None = None


class FailureBrief(View):
    id: int
    product: str
    release: str
    operator: str
    crd: str
    check: str
    state: FailureState
    regression: bool
    first_bad: str = Field(description="The earliest, among the streams in this state.")
    first_bad_id: int
    since: datetime = Field(description="When that was built.")
    waived_until: datetime | None
    bugs: list[BugBrief]
    needs_bug: bool = Field(description="It is open, and has no bug that is not closed.")


class FailureBriefs(Page):
    failures: list[FailureBrief]


def list_briefs(
    service: Service,
    reader: Actor,
    *,
    show: Selection = Selection.OPEN,
    release: str | None = None,
    operator: str | None = None,
    check: str | None = None,
    after: int = 0,
    limit: int = 100,
) -> FailureBriefs:
    """With no release named, of those in the config."""
    sifting = show is Selection.WITHOUT_BUG
    only = FailureFilter(
        operator=operator,
        check=check,
        state=_STATES.get(show, FailureState.OPEN),
        regression=True if show is Selection.REGRESSIONS else None,
    )
    with service.database.read() as tx:
        releases = {service.release(tx, release)} if release else service.config.releases
        most = None if sifting else one_more(limit)
        found = briefs(service, reader, tx, list_failures(tx, only, after, most, releases=releases))
    kept = [each for each in found if each.needs_bug or not sifting]
    failures, cursor = paged(kept, limit, lambda failure: failure.id)
    return FailureBriefs(failures=list(failures), next=cursor)


def briefs(
    service: Service, reader: Actor, tx: Transaction, failures: Mapping[int, Failure]
) -> list[FailureBrief]:
    linked = bugs_of_failures(service, tx, failures)
    waived = waived_until(service, tx, failures)
    mirrored = load_bugs(tx, set().union(*linked.values()))

    def brief(failure_id: int, failure: Failure) -> FailureBrief:
        bugs = [bug_brief(service, reader, mirrored[each].bug) for each in linked[failure_id]]
        first = failure.first_bad
        is_in_hand = not all(bug.stage and bug.stage.is_closed for bug in bugs)
        return FailureBrief(
            id=failure_id,
            product=failure.release.product,
            release=failure.release.line,
            operator=failure.operator,
            crd=failure.subject.crd,
            check=failure.subject.check,
            state=failure.state,
            regression=failure.is_regression,
            first_bad=first.name,
            first_bad_id=first.id,
            since=first.built_at,
            waived_until=waived.get(failure_id),
            bugs=bugs,
            needs_bug=failure.state is FailureState.OPEN and not is_in_hand,
        )

    return [brief(*each) for each in failures.items()]


def bug_brief(service: Service, reader: Actor, bug: Bug) -> BugBrief:
    if not reader.may_see(bug):
        return BugBrief(id=bug.id)
    stage = service.config.workflow.stage(bug)
    return BugBrief(id=bug.id, state=bug.state or bug.access, stage=stage, summary=bug.summary)


def by_urgency(failures: list[FailureBrief]) -> list[FailureBrief]:
    """Open regressions first, and the newest first among equals."""
    return sorted(
        failures,
        key=lambda f: (f.state is not FailureState.OPEN, not f.regression, -f.since.timestamp()),
    )


def failures_of(service: Service, reader: Actor, subjects: Set[Subject]) -> list[FailureBrief]:
    """In every release."""
    with service.database.read() as tx:
        found = list_failures(tx, FailureFilter(), crds={subject.crd for subject in subjects})
        wanted = {key: each for key, each in found.items() if each.subject in subjects}
        return briefs(service, reader, tx, wanted)

"""Failures with their bugs and waivers: in full, and in brief for lists."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import cache, partial

from pydantic import Field

from crdtrack.advisories.policy.values import Waiver, faults_in, waivers_from_file
from crdtrack.advisories.store import list_waivers
from crdtrack.bugs.store.mirror import linked_by_target, load_bugs
from crdtrack.bugs.views import BugBrief, bug_brief
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import (
    find_failure,
    histories_by_release,
    stream_histories,
    stream_waivers,
)
from crdtrack.history.policy.builds import doubts
from crdtrack.history.policy.runs import latest_episode
from crdtrack.history.store import failures as failure_store
from crdtrack.history.store.failures import FailureFilter, FailurePlace
from crdtrack.history.views.builds import StreamFailureView, changes_in, stream_failure_view
from crdtrack.model.bugs import Bug, BugId
from crdtrack.model.builds import Freshness
from crdtrack.model.causes import by_cause, gravity
from crdtrack.model.history import Failure, FailureState, StreamFailure, Subject, key_of
from crdtrack.model.people import Actor
from crdtrack.model.results import Finding, Harm
from crdtrack.service import Service
from crdtrack.service.views import Page, View, one_more, paged

COMMITS_IN_A_LIST = 20


@dataclass(frozen=True, kw_only=True)
class DatedFinding(Finding):
    """A finding, with the build since which the failure has had it."""

    first_bad: str
    first_bad_id: int
    first_bad_at: datetime


class FailureView(View):
    id: int
    product: str
    release: str
    operator: str
    component: str | None = Field(description="In the tracker, from `owners`.")
    crd: str
    check: str
    state: FailureState
    regression: bool
    waived_until: datetime | None
    bugs: list[BugId]
    needs_bug: bool = Field(description="It is open, and has no bug that is not closed.")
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
        found = _failure_views(service, reader, tx, stored, COMMITS_IN_A_LIST)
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
        found = {failure_id: find_failure(tx, failure_id)}
        return _failure_views(service, reader, tx, found, None)[0]


def bugs_of_failures(
    service: Service, tx: Transaction, failures: Mapping[int, Failure | FailurePlace]
) -> dict[int, list[BugId]]:
    """For each, the bugs that are linked to its CRD and check and may be for its release."""
    linked = linked_by_target(tx, {each.subject for each in failures.values()})

    may_be_for = cache(service.config.may_be_for)

    def bugs_of(failure: Failure | FailurePlace) -> list[BugId]:
        by_aim = linked[failure.subject]
        return sorted(
            {i for aim in by_aim if may_be_for(aim, failure.release) for i in by_aim[aim]}
        )

    return {key: bugs_of(failure) for key, failure in failures.items()}


def _dated(failure: Failure) -> tuple[DatedFinding, ...]:
    """The newest first, so that a list which is cut short shows what regressed."""
    since = failure.first_bad
    began = ((each, failure.gained_in.get(key_of(each), since)) for each in failure.findings)
    return tuple(
        DatedFinding(
            **vars(each), first_bad=build.name, first_bad_id=build.id, first_bad_at=build.built_at
        )
        for each, build in sorted(began, key=lambda pair: pair[1].built_at, reverse=True)
    )


def _failure_views(
    service: Service,
    reader: Actor,
    tx: Transaction,
    failures: Mapping[int, Failure],
    most_commits: int | None,
) -> list[FailureView]:
    bugs, waived = bugs_of_failures(service, tx, failures), waived_until(service, tx, failures)
    still_open = {i: bugs[i] for i, each in failures.items() if each.state is FailureState.OPEN}
    without_bug = set(_without_bug(service, reader, _loaded(tx, still_open)))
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
            needs_bug=failure_id in without_bug,
            streams={s.stream: in_stream(failure, s) for s in failure.streams},
            findings=_dated(failure),
        )
        for failure_id, failure in failures.items()
    ]


class Selection(StrEnum):
    OPEN = "open"
    REGRESSIONS = "regressions"
    WITHOUT_BUG = "without_bug"
    FIXED = "fixed"
    GONE = "gone"
    ALL = "all"

    def takes(self, state: FailureState, regression: bool) -> bool:
        only = self.narrow(FailureFilter())
        return only.state in (None, state) and only.regression in (None, regression)

    def narrow(self, only: FailureFilter) -> FailureFilter:
        """Which failures lack a bug is not stored, so for that this gives all open ones."""
        match self:
            case Selection.ALL:
                return only
            case Selection.REGRESSIONS:
                return replace(only, state=FailureState.OPEN, regression=True)
            case Selection.WITHOUT_BUG:
                return replace(only, state=FailureState.OPEN)
        return replace(only, state=FailureState(self))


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
    findings: int
    causes: int = Field(description="How many changes those findings come down to.")
    objects: int = Field(description="How many existing objects they name.")
    gravity: int = Field(description="The higher, the more harm. 0 if none is known.")
    harm: Harm | None = Field(description="Of the most urgent cause.")
    waived_until: datetime | None
    bugs: list[BugBrief]
    needs_bug: bool = Field(description="It is open, and has no bug that is not closed.")


class FailureBriefs(View):
    failures: list[FailureBrief]
    counts: dict[Selection, int] = Field(description="Of the whole list.")


def list_briefs(
    service: Service,
    reader: Actor,
    *,
    show: Selection = Selection.OPEN,
    release: str | None = None,
    operator: str | None = None,
    check: str | None = None,
    skip: int = 0,
    limit: int = 100,
) -> FailureBriefs:
    """The most urgent first. With no release named, of those in the config."""
    only = FailureFilter(operator=operator, check=check)
    with service.database.read() as tx:
        releases = {service.release(tx, release)} if release else service.config.releases
        most_urgent = partial(failure_store.most_urgent, tx, releases=releases)
        linked = _linked_bugs(service, tx, most_urgent(Selection.OPEN.narrow(only)))
        without_bug = _without_bug(service, reader, linked)
        if show is Selection.WITHOUT_BUG:
            ids = without_bug[skip : skip + limit]
        else:
            ids = list(most_urgent(show.narrow(only), limit, skip=skip))
        found = failure_store.list_failures(tx, FailureFilter(), ids=ids)
        linked |= _linked_bugs(service, tx, {i: found[i] for i in ids if i not in linked})
        failures = _briefs(service, reader, tx, {key: found[key] for key in ids}, linked)
        stored = failure_store.count_failures(tx, only, releases)
    counts = {each: sum(n for kind, n in stored.items() if each.takes(*kind)) for each in Selection}
    counts[Selection.WITHOUT_BUG] = len(without_bug)
    return FailureBriefs(failures=failures, counts=counts)


def briefs(
    service: Service, reader: Actor, tx: Transaction, failures: Mapping[int, Failure]
) -> list[FailureBrief]:
    return _briefs(service, reader, tx, failures, _linked_bugs(service, tx, failures))


def _briefs(
    service: Service,
    reader: Actor,
    tx: Transaction,
    failures: Mapping[int, Failure],
    linked: Mapping[int, list[Bug]],
) -> list[FailureBrief]:
    waived = waived_until(service, tx, failures)
    still_open = {i: linked[i] for i, each in failures.items() if each.state is FailureState.OPEN}
    without_bug = set(_without_bug(service, reader, still_open))

    def brief(failure_id: int, failure: Failure) -> FailureBrief:
        first = failure.first_bad
        causes = by_cause(failure.findings)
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
            findings=len(failure.findings),
            causes=len(causes),
            gravity=gravity(failure.findings),
            objects=len({each.object for each in failure.findings if each.object}),
            harm=causes[0].first.harm if causes else None,
            waived_until=waived.get(failure_id),
            bugs=[bug_brief(service, reader, bug) for bug in linked[failure_id]],
            needs_bug=failure_id in without_bug,
        )

    return [brief(*each) for each in failures.items()]


def briefs_in_order(
    service: Service, reader: Actor, tx: Transaction, ids: Sequence[int]
) -> list[FailureBrief]:
    found = failure_store.list_failures(tx, FailureFilter(), ids=ids)
    return briefs(service, reader, tx, {key: found[key] for key in ids})


def _linked_bugs(
    service: Service, tx: Transaction, failures: Mapping[int, Failure | FailurePlace]
) -> dict[int, list[Bug]]:
    return _loaded(tx, bugs_of_failures(service, tx, failures))


def _loaded(tx: Transaction, linked: Mapping[int, list[BugId]]) -> dict[int, list[Bug]]:
    mirrored = load_bugs(tx, set().union(*linked.values()))
    return {key: [mirrored[bug].bug for bug in bugs] for key, bugs in linked.items()}


def _without_bug(service: Service, reader: Actor, linked: Mapping[int, list[Bug]]) -> list[int]:
    """A bug that `reader` may not see counts as open, or its state would show."""
    return [
        key
        for key, bugs in linked.items()
        if all(reader.may_see(bug) and service.stage(bug).is_closed for bug in bugs)
    ]


def by_urgency(failures: list[FailureBrief]) -> list[FailureBrief]:
    """For open ones that are read already: the order of `most_urgent`."""
    return sorted(failures, key=lambda f: (not f.regression, -f.gravity, -f.since.timestamp()))


def failures_of(service: Service, reader: Actor, subjects: Set[Subject]) -> list[FailureBrief]:
    """In every release."""
    with service.database.read() as tx:
        found = failure_store.list_failures(
            tx, FailureFilter(), crds={subject.crd for subject in subjects}
        )
        wanted = {key: each for key, each in found.items() if each.subject in subjects}
        return briefs(service, reader, tx, wanted)


def waived_until(
    service: Service, tx: Transaction, failures: Mapping[int, Failure]
) -> dict[int, datetime]:
    """By failure id. Readiness does not rest on this, but on the candidate's own findings."""
    waivers = _waivers_by_stream(service, tx, failures)
    subjects = defaultdict(set)
    for key in waivers:
        subjects[failures[key].release].add(failures[key].subject)
    # Only a failure's runs say which variants have each finding.
    histories = histories_by_release(service, tx, subjects)
    now, ends = service.now(), {}
    for key, by_stream in waivers.items():
        last_days = [
            max((w.expires_at for w in by_stream[name] if w.covers(fault)), default=now)
            for history in histories[failures[key].release]
            if (name := history.stream.name) in by_stream
            and (episode := latest_episode(history.runs.get(failures[key].subject, ())))
            for fault in faults_in(episode.bad[-1])
        ]
        if last_days and min(last_days) > now:
            ends[key] = min(last_days)
    return ends


def _waivers_by_stream(
    service: Service, tx: Transaction, failures: Mapping[int, Failure]
) -> dict[int, dict[str, list[Waiver]]]:
    """By failure id, for the failures that have a waiver in every stream where they are open."""
    stored = defaultdict(list)
    for waiver in list_waivers(tx, active_at=service.now()):
        stored[waiver.release, waiver.subject].append(waiver)
    in_files = cache(partial(stream_waivers, service))
    found = {}
    for key, failure in failures.items():
        release, subject = failure.release, failure.subject
        streams = [each for each in failure.streams if each.state is FailureState.OPEN]
        # One that is older than the failure's return was for its last appearance.
        seen = [at for each in streams if (at := each.first_bad.scanned_at)]
        given = [w for w in stored[release, subject] if any(at <= w.created_at for at in seen)]
        by_stream = {
            each.stream: [*given, *waivers_from_file(in_files(each.stream), release, [subject])]
            for each in streams
        }
        if by_stream and all(by_stream.values()):
            found[key] = by_stream
    return found

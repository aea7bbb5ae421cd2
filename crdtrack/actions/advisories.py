"""Creating advisories, asking whether they can ship, and waiving regressions."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta

from crdtrack.jobs.mirror import record_bugs, refresh_bugs
from crdtrack.model.bugs import Bug, BugAccess
from crdtrack.model.errors import BadInput, Conflict, NotFound, Refused, Unreachable
from crdtrack.model.people import Actor, Role
from crdtrack.model.text import did_you_mean, printable
from crdtrack.reports.advisories import (
    AdvisoryView,
    ReadinessView,
    WaiverView,
    find_advisory,
    show_readiness,
)
from crdtrack.rules import find_any_check
from crdtrack.service import Service
from crdtrack.store import advisories as advisory_store
from crdtrack.store import audit
from crdtrack.store.failures import FailureFilter, list_failures

DEFAULT_WAIVER = timedelta(days=30)

_NAME = re.compile(r"\w([\w.:+ -]{0,126}\w)?")


def create_advisory(
    service: Service, actor: Actor, name: str, release: str, bugs: Iterable[int] = ()
) -> AdvisoryView:
    """Creating the same advisory again changes nothing."""
    actor.require(Role.QE, "creating an advisory")
    if not _NAME.fullmatch(name):
        raise BadInput(f"{name!r} cannot name an advisory: use a name such as RHBA-2020:0062")
    bug_ids = tuple(sorted(set(bugs)))
    with service.database.read() as tx:
        tracked = service.release(tx, release)
    read_at, found = service.now(), _read_existing(service, bug_ids)

    with service.database.write() as tx:
        for existing in advisory_store.list_advisories(tx, name=name):
            if (existing.release, existing.bugs) != (tracked, bug_ids):
                raise Conflict(f"advisory {name} exists, with another release or other bugs")
            return AdvisoryView.of(existing)
        record_bugs(service, tx, found, read_at)
        advisory = advisory_store.add_advisory(tx, name, tracked, bug_ids)
        audit.record(
            tx,
            service.now(),
            actor,
            "advisory.create",
            name=name,
            release=str(tracked),
            bugs=bug_ids,
        )
    return AdvisoryView.of(advisory)


def show_readiness_afresh(
    service: Service, reader: Actor, name: str, build: str | None = None
) -> ReadinessView:
    """Asks Bugzilla first, since a bug may have been moved back a moment ago."""
    advisory, problem = find_advisory(service, reader, name), None
    try:
        refresh_bugs(service, advisory.bugs)
    except (BadInput, Refused, Unreachable) as error:
        problem = str(error)
    return show_readiness(service, reader, advisory, build, problem)


def waive(
    service: Service,
    actor: Actor,
    release: str,
    crd: str,
    check: str,
    reason: str,
    until: date | None = None,
) -> WaiverView:
    """Accept the findings that a failure has now, through the day `until` in UTC."""
    actor.require(Role.QE, "waiving a failure")
    reason, now = printable(reason).strip(), service.now()
    if not reason:
        raise BadInput("a waiver needs a reason")
    expires_at = datetime.combine(until or (now + DEFAULT_WAIVER).date(), time(23, 59, 59), UTC)
    if expires_at <= now:
        raise BadInput(f"{until} has passed, so the waiver would never be in force")

    with service.database.write() as tx:
        tracked = service.release(tx, release)
        find_any_check(tx, check)
        failures = list_failures(tx, FailureFilter(release=tracked, check=check))
        by_crd = {failure.subject.crd: (key, failure) for key, failure in failures.items()}
        if crd not in by_crd:
            raise NotFound(f"{tracked} has no {check} failure on {crd}{did_you_mean(crd, by_crd)}")
        failure_id, failure = by_crd[crd]
        waiver = advisory_store.add_waiver(
            tx,
            failure_id,
            {(finding.rule, finding.path) for finding in failure.findings},
            author=actor.name,
            reason=reason,
            created_at=now,
            expires_at=expires_at,
        )
        audit.record(tx, now, actor, "waiver.create", waiver=waiver.id)
    return WaiverView.of(waiver)


def _read_existing(service: Service, bug_ids: tuple[int, ...]) -> list[Bug]:
    """A private bug is welcome, and leaves the advisory unknown. A missing one is a typo."""
    if not bug_ids:
        return []
    with service.tracker() as tracker:
        bugs = tracker.read_bugs(bug_ids)
    for bug in bugs:
        if bug.access is BugAccess.MISSING:
            raise NotFound(f"there is no bug {bug.id} in Bugzilla")
    return bugs

"""Noticing when an advisory's answer changes, and when it ships."""

from dataclasses import replace

from crdtrack.jobs.events import announce
from crdtrack.jobs.late_writes import review_retried_writes
from crdtrack.jobs.mirror import mirror_with, refresh_bugs
from crdtrack.jobs.tally import Tally
from crdtrack.model.advisories import Advisory, AdvisoryState, Answer, Readiness
from crdtrack.model.bugs import BugAccess
from crdtrack.model.builds import BuildState
from crdtrack.model.people import ANONYMOUS, SERVICE
from crdtrack.policy.advisory_bugs import has_shipped
from crdtrack.policy.shipments import Shipment
from crdtrack.reports.advisories import as_seen_by, report_on
from crdtrack.reports.advisory_views import Report
from crdtrack.reports.events.advisories import AdvisoryBlocked, AdvisoryReady
from crdtrack.reports.events.parts import link_to
from crdtrack.reports.shipments import bugs_that_count, gather_shipment
from crdtrack.service import Service
from crdtrack.store import advisories as advisory_store
from crdtrack.store import audit
from crdtrack.store.database import Transaction


def review_advisories(service: Service, tally: Tally) -> None:
    with service.database.read() as tx:
        advisories = advisory_store.list_advisories(tx, state=AdvisoryState.OPEN)
    if advisories and service.config.bugzilla:
        with tally.isolating("reading the history of retried writes"):
            review_retried_writes(service, tally)  # Our own writes may have changed their bugs.
    for advisory in advisories:
        with tally.isolating(f"advisory {advisory.name}"):
            _review(service, advisory)


def _review(service: Service, advisory: Advisory) -> None:
    """Writes nothing, and asks Bugzilla nothing, while nothing changes."""
    with service.database.read() as tx:
        shipment = gather_shipment(service, tx, advisory)
        stored = advisory_store.load_report(tx, advisory.id)
    report = report_on(shipment)
    # People act on these two, so neither may rest on a mirror that lags.
    confirm = has_shipped(shipment) or Readiness.READY is report.readiness != advisory.answer.told
    if confirm:
        refresh_advisory(service, advisory)
    if confirm or report.model_dump(mode="json") != stored:
        with service.database.write() as tx:
            note_answer(service, tx, advisory.id, confirmed=confirm)


def refresh_advisory(service: Service, advisory: Advisory) -> None:
    """Read its bugs now, and then any others that turn out to count."""
    if advisory.bugs:
        with service.tracker() as tracker:
            mirror_with(service, tracker)  # A new duplicate or clone may have brought a link.
    read: set[int] = set()
    while True:
        with service.database.read() as tx:
            unread = bugs_that_count(service, tx, advisory) - read
        if not unread:
            break
        refresh_bugs(service, sorted(unread))
        read |= unread
    if read:
        review_retried_writes(service, Tally())  # Or any change to such a bug would be a doubt.


def note_answer(
    service: Service, tx: Transaction, advisory_id: int, *, confirmed: bool = False
) -> Advisory:
    """Store an advisory's report, and announce a change. `confirmed`: its bugs were just read.

    The answer that an advisory is created with is no change, and nor is its being dropped.
    """
    advisory = advisory_store.load_advisory(tx, advisory_id)
    if advisory.state is AdvisoryState.SHIPPED:
        return advisory
    shipment, last = gather_shipment(service, tx, advisory), advisory.answer
    _end_needless_attestations(tx, shipment)
    report, build = report_on(shipment), shipment.candidate
    is_open = advisory.state is AdvisoryState.OPEN
    may_ship = is_open and confirmed and last.since and has_shipped(shipment)
    if may_ship and _has_a_record(tx, advisory, report):
        audit.record(tx, shipment.now, SERVICE, "advisory.ship", advisory=advisory.id)
        shipped = replace(advisory, state=AdvisoryState.SHIPPED, shipped_at=shipment.now)
        return advisory_store.save_advisory(tx, shipped)

    readiness = report.readiness
    answer = replace(
        last,
        readiness=readiness,
        since=last.since if last.since and last.readiness is readiness else shipment.now,
        build=report.build,
        build_id=build.id if build and build.state is BuildState.SCANNED else None,
    )
    if is_open and readiness not in (Readiness.UNKNOWN, last.told):
        if last.since is None or _comes_with_a_baseline(shipment, last):
            answer = replace(answer, told=readiness)
        elif confirmed or readiness is Readiness.BLOCKED:
            answer = replace(answer, told=readiness, announcements=last.announcements + 1)
            _announce(service, tx, advisory, report, answer.announcements)
    advisory_store.save_answer(tx, advisory.id, answer, report.model_dump(mode="json"))
    return replace(advisory, answer=answer)


def _has_a_record(tx: Transaction, advisory: Advisory, report: Report) -> bool:
    """One that was created with its bugs closed waits for an answer, since its record is final."""
    stored = Report.model_validate(advisory_store.load_report(tx, advisory.id))
    has_moved = [bug.status for bug in stored.bugs] != [bug.status for bug in report.bugs]
    return has_moved or stored.readiness is not Readiness.UNKNOWN


def _comes_with_a_baseline(shipment: Shipment, last: Answer) -> bool:
    build = shipment.candidate
    return bool(last.told is None and build and build.baseline and build.id != last.build_id)


def _end_needless_attestations(tx: Transaction, shipment: Shipment) -> None:
    """Once a bug has spoken for itself, hiding it again must not bring back an older word."""
    for entry in shipment.bugs:
        for each in (entry, *(entry.next_release or ())):
            if each.attestation and each.bug.access is BugAccess.READABLE:
                advisory_store.remove_attestation(tx, shipment.advisory.id, each.bug.id)


def _announce(
    service: Service, tx: Transaction, advisory: Advisory, report: Report, number: int
) -> None:
    kind = AdvisoryReady if report.readiness is Readiness.READY else AdvisoryBlocked
    reasons = as_seen_by(tx, ANONYMOUS, report).reasons
    event = kind(
        id=advisory.id,
        advisory=advisory.name,
        product=advisory.release.product,
        release=advisory.release.line,
        operators=list(advisory.operators),
        readiness=report.readiness,
        previous=advisory.answer.told,
        build=report.build,
        digest=report.digest,
        bugs=list(advisory.bugs),
        count=len(reasons),
        url=link_to(service.config.public_url, f"/advisories/{advisory.id}"),
        reasons=sorted(reasons, key=lambda reason: reason.effect is not Readiness.BLOCKED),
    )
    announce(service, tx, event, f"{advisory.id}/{number}")

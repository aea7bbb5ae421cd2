"""Noticing when an advisory's answer changes, and when it ships."""

from dataclasses import replace
from datetime import datetime
from functools import partial

from crdtrack.access import audit
from crdtrack.advisories.events import announce_answer
from crdtrack.advisories.evidence import (
    bugs_that_count,
    gather_advisory_evidence,
    outlived_waivers,
    within_reach,
)
from crdtrack.advisories.policy.bugs import has_shipped
from crdtrack.advisories.policy.values import (
    Advisory,
    AdvisoryEvidence,
    AdvisoryState,
    Answer,
    Readiness,
)
from crdtrack.advisories.store import (
    expire_waiver,
    list_advisories,
    load_advisory,
    load_report,
    remove_attestation,
    save_advisory,
    save_answer,
)
from crdtrack.advisories.views import Report, report_on
from crdtrack.bugs.jobs.mirror import mirror_with, refresh_bugs
from crdtrack.db.database import Transaction
from crdtrack.model.bugs import BugAccess, BugId
from crdtrack.model.builds import BuildState
from crdtrack.model.people import SERVICE
from crdtrack.service import Service
from crdtrack.service.jobs import Job
from crdtrack.service.tally import Tally
from crdtrack.verification.jobs.settling import review_retried_writes


def advisory_jobs(service: Service) -> list[Job]:
    return [Job("advisories", partial(review_advisories, service), 60)]


def review_advisories(service: Service, tally: Tally) -> None:
    with service.database.read() as tx:
        advisories = list_advisories(tx, state=AdvisoryState.OPEN)
        has_outlived = bool(outlived_waivers(service, tx))
    if has_outlived:
        with service.database.write() as tx:
            for waiver in outlived_waivers(service, tx):
                expire_waiver(tx, waiver, service.now())
                audit.record(tx, service.now(), SERVICE, "waiver.expire", waiver=waiver.id)
    for site in service.configured_sites if advisories else ():
        with tally.isolating("reading the history of retried writes"):
            review_retried_writes(service, site, tally)  # Our writes may have changed their bugs.
    for advisory in advisories:
        with tally.isolating(f"advisory {advisory.name}"):
            _review(service, advisory)


def _review(service: Service, advisory: Advisory) -> None:
    """Store the advisory's report if it changed. Ready and shipped are confirmed in the tracker."""
    with service.database.read() as tx:
        evidence = gather_advisory_evidence(service, tx, advisory)
        stored = load_report(tx, advisory.id)
    report = report_on(evidence)
    # People act on these two, so neither may rest on a mirror that lags.
    confirm = has_shipped(evidence) or Readiness.READY is report.readiness != advisory.answer.told
    if confirm:
        refresh_advisory(service, advisory)
    if confirm or report.model_dump(mode="json") != stored:
        with service.database.write() as tx:
            note_answer(service, tx, advisory.id, confirmed=confirm)


def refresh_advisory(service: Service, advisory: Advisory) -> None:
    """Read its bugs now, and then any others that turn out to count."""
    for site, _ in service.by_site(within_reach(service, advisory.bugs)):
        with service.tracker(site) as tracker:
            mirror_with(service, tracker)  # A new duplicate or clone may have brought a link.
    read: set[BugId] = set()
    while True:
        with service.database.read() as tx:
            # Loaded again, since a bug may have turned out to have a new key.
            counted = bugs_that_count(service, tx, load_advisory(tx, advisory.id))
        unread = within_reach(service, counted) - read
        if not unread:
            break
        refresh_bugs(service, sorted(unread))
        read |= unread
    for site, _ in service.by_site(read):
        review_retried_writes(service, site, Tally())  # Or any change to them would be a doubt.


def note_answer(
    service: Service, tx: Transaction, advisory_id: int, *, confirmed: bool = False
) -> Advisory:
    """Store an advisory's report, and announce a change. `confirmed`: its bugs were just read."""
    advisory = load_advisory(tx, advisory_id)
    if advisory.state is AdvisoryState.SHIPPED:
        return advisory
    evidence = gather_advisory_evidence(service, tx, advisory)
    return note_report(service, tx, evidence, report_on(evidence), confirmed=confirmed)


def note_report(
    service: Service,
    tx: Transaction,
    evidence: AdvisoryEvidence,
    report: Report,
    *,
    confirmed: bool,
) -> Advisory:
    """`evidence` must come from this transaction.

    The answer that an advisory is created with is no change, and nor is its being dropped.
    """
    advisory, last = evidence.advisory, evidence.advisory.answer
    _end_needless_attestations(tx, evidence)
    is_open = advisory.state is AdvisoryState.OPEN
    may_ship = is_open and confirmed and last.since and has_shipped(evidence)
    if may_ship and _has_a_record(tx, advisory, report):
        return _ship(tx, advisory, evidence.now)

    readiness, answer = report.readiness, _answer(evidence, report)
    if is_open and readiness not in (Readiness.UNKNOWN, last.told):
        if last.since is None or _comes_with_a_baseline(evidence, last):
            answer = replace(answer, told=readiness)
        elif confirmed or readiness is Readiness.BLOCKED:
            answer = replace(answer, told=readiness, announcements=last.announcements + 1)
            announce_answer(service, tx, advisory, report, answer.announcements)
    save_answer(tx, advisory.id, answer, report.model_dump(mode="json"))
    return replace(advisory, answer=answer)


def record_shipping(service: Service, tx: Transaction, advisory: Advisory) -> None:
    """For one that is said to have shipped: today's report becomes its record, unannounced."""
    evidence = gather_advisory_evidence(service, tx, advisory)
    report = report_on(evidence)
    save_answer(tx, advisory.id, _answer(evidence, report), report.model_dump(mode="json"))
    _ship(tx, advisory, evidence.now)


def _ship(tx: Transaction, advisory: Advisory, now: datetime) -> Advisory:
    audit.record(tx, now, SERVICE, "advisory.ship", advisory=advisory.id)
    return save_advisory(tx, replace(advisory, state=AdvisoryState.SHIPPED, shipped_at=now))


def _answer(evidence: AdvisoryEvidence, report: Report) -> Answer:
    last, build = evidence.advisory.answer, evidence.candidate
    return replace(
        last,
        readiness=report.readiness,
        since=last.since if last.since and last.readiness is report.readiness else evidence.now,
        build=report.build,
        build_id=build.id if build and build.state is BuildState.SCANNED else None,
    )


def _has_a_record(tx: Transaction, advisory: Advisory, report: Report) -> bool:
    """Whether the stored report is fit to become the shipped advisory's final record.

    An advisory that was created with its bugs closed first waits for an answer other than unknown.
    """
    stored = Report.model_validate(load_report(tx, advisory.id))
    has_moved = [bug.status for bug in stored.bugs] != [bug.status for bug in report.bugs]
    return has_moved or stored.readiness is not Readiness.UNKNOWN


def _comes_with_a_baseline(evidence: AdvisoryEvidence, last: Answer) -> bool:
    build = evidence.candidate
    return bool(last.told is None and build and build.baseline and build.id != last.build_id)


def _end_needless_attestations(tx: Transaction, evidence: AdvisoryEvidence) -> None:
    """Remove the attestations of readable bugs, so that hiding one again revives none."""
    for entry in evidence.bugs:
        for each in (entry, *(entry.next_release or ())):
            if each.attestation and each.bug.access is BugAccess.READABLE:
                remove_attestation(tx, evidence.advisory.id, each.bug.id)

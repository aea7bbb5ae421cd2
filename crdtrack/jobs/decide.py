"""Deciding what to write to Bugzilla. The writing is the outbox's."""

from dataclasses import replace

from crdtrack.jobs.filing import queue_filing
from crdtrack.jobs.tally import Tally, log
from crdtrack.model.messages import BUGZILLA, MessageType
from crdtrack.model.people import SERVICE, Actor
from crdtrack.model.text import count
from crdtrack.model.writes import WriteState
from crdtrack.policy.cases import Case
from crdtrack.policy.taking_back import reaffirmed
from crdtrack.reports.evidence import may_write
from crdtrack.reports.filings import planned_filings
from crdtrack.reports.updates import (
    PlannedUpdate,
    bugs_to_decide,
    perhaps_unfounded,
    planned_update,
    planned_updates,
)
from crdtrack.service import Service
from crdtrack.store import audit, outbox
from crdtrack.store.database import Transaction
from crdtrack.store.verifications import add_verification, save_verification, verifications_of


def queue_writes(service: Service, tally: Tally) -> None:
    """With writing off nothing is queued: plans are computed when someone reads them."""
    if service.config.bugzilla is None:
        return
    most = service.config.bugzilla.max_writes
    # Mostly nothing is due, and finding that out must not hold the write lock.
    with service.database.read() as tx:
        is_on = may_write(service, tx)
        bug_ids = (bugs_to_decide if is_on else perhaps_unfounded)(service, tx)
    for bug_id in _perhaps_due(service, bug_ids):
        with tally.isolating(f"bug {bug_id}"), service.database.write() as tx:
            planned = planned_update(service, tx, bug_id)
            reaffirm(service, tx, planned.case)
            if may_write(service, tx) and _is_due(planned) and _has_room(tx, most, tally):
                queue_update(service, tx, bug_id)
    if not is_on:
        return
    with tally.isolating("filing bugs"):
        _queue_filings(service, most, tally)
    if tally.held_back:
        log.warning("bugzilla.max_writes left %s for a later run", count(tally.held_back, "write"))


def queue_update(
    service: Service, tx: Transaction, bug_id: int, approver: Actor | None = None
) -> None:
    """Queue the update that the bug deserves, if any, and never a second one."""
    approved_by = approver.name if approver else None
    for each in verifications_of(tx, [bug_id]):
        if each.state is WriteState.QUEUED:
            if approver and not each.approved_by:
                save_verification(tx, replace(each, approved_by=approved_by))
                audit.record(tx, service.now(), approver, "write.approved", bug_id, plan=each.plan)
            return
    if plan := planned_update(service, tx, bug_id).allowed:
        now = service.now()
        verification = add_verification(tx, plan, now, approved_by)
        body = {"bug": bug_id, "verification": verification.id}
        outbox.enqueue(tx, MessageType.UPDATE_BUG, verification.id, BUGZILLA, body, now)
        audit.record(tx, now, approver or SERVICE, "write.decided", bug_id, plan=plan)


def reaffirm(service: Service, tx: Transaction, case: Case) -> None:
    """Keep the evidence on which a verdict now rests, so that a later doubt cannot undo it."""
    if verdict := reaffirmed(case):
        save_verification(tx, verdict)
        audit.record(tx, service.now(), SERVICE, "write.reaffirmed", case.bug.id, plan=verdict.plan)


def _perhaps_due(service: Service, bug_ids: list[int]) -> list[int]:
    try:
        with service.database.read() as tx:
            planned = planned_updates(service, tx, bug_ids)
    except Exception:
        return bug_ids  # One at a time, a fault is told under its bug, and stops no other.
    return [each for each in bug_ids if _is_due(planned[each]) or reaffirmed(planned[each].case)]


def _is_due(planned: PlannedUpdate) -> bool:
    is_queued = any(each.state is WriteState.QUEUED for each in planned.case.verifications)
    return bool(planned.allowed) and not is_queued


def _queue_filings(service: Service, most: int, tally: Tally) -> None:
    with service.database.read() as tx:
        if all(draft.objection for draft in planned_filings(service, tx)):
            return
    with service.database.write() as tx:
        for draft in planned_filings(service, tx):
            if draft.objection is None and _has_room(tx, most, tally):
                queue_filing(service, tx, draft)


def _has_room(tx: Transaction, most: int, tally: Tally) -> bool:
    """Writes that still wait count too, so that an outage does not pile them up."""
    has_room = outbox.count_waiting(tx, BUGZILLA) < most
    tally.held_back += not has_room
    return has_room

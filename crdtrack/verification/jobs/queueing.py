"""Queueing the update that a bug is due, and the correction of one that went wrong."""

from dataclasses import replace

from crdtrack.access import audit
from crdtrack.bugs.evidence import may_write
from crdtrack.db.database import Transaction
from crdtrack.model.bugs import (
    BugId,
    Receipt,
    tracker_of,
)
from crdtrack.model.messages import MessageType
from crdtrack.model.people import SERVICE, Actor
from crdtrack.model.writes import WriteState
from crdtrack.outbox import store as outbox
from crdtrack.service import Service
from crdtrack.service.tally import Tally
from crdtrack.trackers.base import Site
from crdtrack.verification.evidence import (
    PlannedUpdate,
    bugs_to_decide,
    perhaps_unfounded,
    planned_update,
    planned_updates,
)
from crdtrack.verification.policy.plans import (
    reaffirmed,
)
from crdtrack.verification.policy.verdicts import (
    BugEvidence,
)
from crdtrack.verification.store import (
    add_verification,
    save_verification,
    verifications_of,
)


def queue_updates(service: Service, site: Site, tally: Tally) -> bool:
    """Returns whether writing is on. If not, nothing is queued: plans are computed when read."""
    # Mostly nothing is due, and finding that out must not hold the write lock.
    with service.database.read() as tx:
        is_on = may_write(tx, site)
        bug_ids = (bugs_to_decide if is_on else perhaps_unfounded)(service, tx, site)
    for bug_id in _perhaps_due(service, bug_ids):
        with tally.isolating(f"bug {bug_id}"), service.database.write() as tx:
            planned = planned_update(service, tx, bug_id)
            reaffirm(service, tx, planned.evidence)
            if may_write(tx, site) and _is_due(planned) and has_room(tx, site, tally):
                queue_update(service, tx, bug_id)
    return is_on


def queue_update(
    service: Service, tx: Transaction, bug_id: BugId, approver: Actor | None = None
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
        outbox.enqueue(tx, MessageType.UPDATE_BUG, verification.id, tracker_of(bug_id), body, now)
        audit.record(tx, now, approver or SERVICE, "write.decided", bug_id, plan=plan)


def reaffirm(service: Service, tx: Transaction, evidence: BugEvidence) -> None:
    """Keep the evidence on which a verdict now rests, so that a later doubt cannot undo it."""
    if verdict := reaffirmed(evidence):
        save_verification(tx, verdict)
        audit.record(
            tx, service.now(), SERVICE, "write.reaffirmed", evidence.bug.id, plan=verdict.plan
        )


def _perhaps_due(service: Service, bug_ids: list[BugId]) -> list[BugId]:
    try:
        with service.database.read() as tx:
            planned = planned_updates(service, tx, bug_ids)
    except Exception:
        return bug_ids  # One at a time, a fault is told under its bug, and stops no other.
    return [
        each for each in bug_ids if _is_due(planned[each]) or reaffirmed(planned[each].evidence)
    ]


def _is_due(planned: PlannedUpdate) -> bool:
    is_queued = any(each.state is WriteState.QUEUED for each in planned.evidence.verifications)
    return bool(planned.allowed) and not is_queued


def has_room(tx: Transaction, site: Site, tally: Tally) -> bool:
    """Writes that still wait count too, so that an outage does not pile them up."""
    is_full = outbox.count_waiting(tx, site.name) >= site.settings.max_writes
    tally.held_back += is_full
    return not is_full


def queue_correction(
    service: Service,
    tx: Transaction,
    key: object,
    marker: str,
    bug_id: BugId,
    theirs: Receipt,
    expected: str | None,
    copy: int = 0,
) -> None:
    """`copy` tells apart the updates that bear one marker. `expected` is the status that it set."""
    body = {
        "bug": bug_id,
        "marker": marker,
        "theirs": vars(theirs),
        "expected": expected,
        "copy": copy,
    }
    outbox.enqueue(tx, MessageType.RESTORE_BUG, key, tracker_of(bug_id), body, service.now())

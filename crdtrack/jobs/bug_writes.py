"""Updating a bug exactly once, and never over a person's change.

Bugzilla has no mid-air protection and repeats a repeated comment. So every write looks for its
own marker first, reads the bug just before it, and checks what it replaced just after.
"""

from dataclasses import replace
from datetime import datetime

from crdtrack.jobs.decide import queue_update
from crdtrack.jobs.events import announce_verdict
from crdtrack.jobs.mirror import CLOCK_SKEW, mirror_with, record_bugs
from crdtrack.jobs.overruling import notice_overruling
from crdtrack.jobs.tally import Tally, log
from crdtrack.model.bugs import Bug, BugAccess, Receipt
from crdtrack.model.errors import Refused
from crdtrack.model.messages import BUGZILLA, Message, MessageType
from crdtrack.model.people import SERVICE
from crdtrack.model.verifications import Plan, Verification
from crdtrack.model.workflow import Workflow
from crdtrack.model.writes import Action, WriteState
from crdtrack.reports.comments import comment_for, corrected_comment
from crdtrack.reports.updates import planned_update
from crdtrack.service import Service
from crdtrack.store import audit, outbox
from crdtrack.store.bugs import load_bugs, save_bug
from crdtrack.store.database import Transaction
from crdtrack.store.markers import new_marker
from crdtrack.store.verifications import save_verification, verifications_of
from crdtrack.tracker.base import Tracker

_DONE = {
    Action.VERIFY: "verified bug %s",
    Action.NOTIFY: "told bug %s that its checks pass",
    Action.SEND_BACK: "sent bug %s back",
}


def write_update(service: Service, tracker: Tracker, message: Message, tally: Tally) -> None:
    bug_id = message.body["bug"]
    with service.database.read() as tx:
        queued = {each.id: each for each in verifications_of(tx, [bug_id])}
    verification = queued[message.body["verification"]]
    if verification.plan.action is Action.SEND_BACK:
        _learn_when_it_last_moved(service, tracker, bug_id)
    if verification.plan.action is Action.VERIFY:
        mirror_with(service, tracker)  # A new duplicate or clone may have brought it a link.

    bug, read_at, receipt = _look(service, tracker, message, verification.marker)
    if receipt is None:
        with service.database.write() as tx:
            record_bugs(service, tx, [bug], read_at)
            confirmed = _decide_again(service, tx, message, verification)
        if confirmed is None:
            return
        verification = confirmed
        comment = comment_for(
            service, bug, verification.plan, verification.marker, verification.approved_by
        )
        status = verification.plan.new_status
        receipt = tracker.update(bug_id, status=status, comment=comment, private=_private(service))
        read_at = service.now()
        resolution = "" if receipt.previous_resolution else bug.resolution
        bug = replace(bug, status=status or bug.status, resolution=resolution, changed_at=read_at)

    with service.database.write() as tx:
        if not outbox.finish(tx, message, service.now()):
            return
        state = _settle(service, tx, bug, verification, receipt)
        record_bugs(service, tx, [bug], read_at)
        notice_overruling(service, tx, load_bugs(tx, [bug_id])[bug_id])
    was_undone = verification.plan.new_status and bug.status == verification.plan.old_status
    if state is WriteState.WRITTEN and not was_undone:
        tally.wrote(verification.plan.action, bug_id)
        log.info(_DONE[verification.plan.action], bug_id)


def write_correction(service: Service, tracker: Tracker, message: Message, _: Tally) -> None:
    """Put back a status that we overwrote. This repairs our own write, so it needs no approval."""
    bug_id, expected = message.body["bug"], message.body["expected"]
    theirs = Receipt(**message.body["theirs"])
    with service.database.read() as tx:
        marker = new_marker(tx, "correction", message.body["marker"])
    bug, read_at, receipt = _look(service, tracker, message, marker)
    if receipt is None:
        mistake = tracker.find_update(bug_id, message.body["marker"])
        untouched = bug.status == expected and not (mistake and mistake.moved_since)
        with service.database.write() as tx:
            if not outbox.renew(tx, message, service.now()):
                return
        wanted = theirs if untouched else Receipt(previous_status=None)
        receipt = tracker.update(
            bug_id,
            status=wanted.previous_status,
            resolution=wanted.previous_resolution,
            duplicate_of=wanted.previous_duplicate_of,
            comment=corrected_comment(theirs.previous_state, marker, restored=untouched),
            private=_private(service),
        )
        read_at, bug = service.now(), tracker.read_bug(bug_id)

    with service.database.write() as tx:
        if not outbox.finish(tx, message, service.now()):
            return
        record_bugs(service, tx, [bug], read_at)
        audit.record(
            tx, service.now(), SERVICE, "write.corrected", bug_id, status=theirs.previous_state
        )
        if receipt.previous_status not in (None, expected):
            _queue_correction(
                service, tx, message.uid, marker, bug_id, receipt, theirs.previous_status
            )
    log.warning("bug %s changed just as crdtrack updated it, and has been put right", bug_id)


def _look(
    service: Service, tracker: Tracker, message: Message, marker: str
) -> tuple[Bug, datetime, Receipt | None]:
    """The bug, when it was read, and the receipt of an earlier attempt that got through.

    Even a first attempt can have had one, if the database was restored since. A retry reads the
    bug first: the attempt before may land at any moment, and must not pass for a person's change.
    """
    bug_id = message.body["bug"]
    early = (service.now(), tracker.read_bug(bug_id)) if message.attempt > 1 else None
    try:
        receipt = tracker.find_update(bug_id, marker)
    except Refused:
        # A write that was never tried can be withdrawn from a bug that we may no longer read.
        if early or (bug := tracker.read_bug(bug_id)).access is BugAccess.READABLE:
            raise
        return bug, service.now(), None
    read_at, bug = early if early and not receipt else (service.now(), tracker.read_bug(bug_id))
    return bug, read_at, receipt


def _private(service: Service) -> bool:
    return service.config.require_bugzilla().private_comments


def _learn_when_it_last_moved(service: Service, tracker: Tracker, bug_id: int) -> None:
    """The mirror misses a bug that leaves ON_QA and returns between two readings."""
    moves = tracker.moves(bug_id)
    with service.database.write() as tx:
        mirrored = load_bugs(tx, [bug_id])[bug_id]
        if moves and moves[-1].at > mirrored.status_by:
            by = max(moves[-1].at, min(service.now(), moves[-1].at + CLOCK_SKEW))
            save_bug(tx, replace(mirrored, status_by=by))


def _decide_again(
    service: Service, tx: Transaction, message: Message, verification: Verification
) -> Verification | None:
    """The verification with today's evidence, or None if it must not be written."""
    now, before = service.now(), verification.plan
    if not outbox.renew(tx, message, now):
        return None
    plan = planned_update(service, tx, before.bug).allowed
    if (
        plan
        and plan.action is before.action
        and (verification.approved_by or service.config.may_write)
    ):
        verification = replace(verification, plan=plan, decided_at=now)
        save_verification(tx, verification)
        return verification
    save_verification(tx, replace(verification, state=WriteState.WITHDRAWN))
    outbox.finish(tx, message, now, note="withdrawn")
    audit.record(tx, now, SERVICE, "write.withdrawn", before.bug, action=before.action)
    if service.config.may_write:
        queue_update(service, tx, before.bug)  # Another may be due in its place.
    return None


def _settle(
    service: Service, tx: Transaction, bug: Bug, verification: Verification, receipt: Receipt
) -> WriteState:
    now, plan = service.now(), verification.plan
    state = _outcome(service.config.workflow, plan, receipt)
    overruled_at = now if state is WriteState.OVERRULED else None
    save_verification(tx, replace(verification, state=state, overruled_at=overruled_at))
    audit.record(
        tx,
        now,
        SERVICE,
        "write.done",
        bug.id,
        plan=plan,
        state=state,
        replaced=receipt.previous_state,
    )
    if state is not WriteState.WRITTEN and receipt.previous_status is not None:
        _queue_correction(
            service, tx, verification.id, verification.marker, bug.id, receipt, plan.new_status
        )
    # After a lost reply, someone may have undone it before we could tell anyone.
    if state is WriteState.WRITTEN and plan.new_status and bug.status != plan.old_status:
        verified = service.config.workflow.stage(bug).is_verified
        if verified is (plan.action is Action.VERIFY):
            announce_verdict(service, tx, verification)
    return state


def _outcome(workflow: Workflow, plan: Plan, receipt: Receipt) -> WriteState:
    replaced = receipt.previous_status
    # In the stock workflow a person can decline a bug and leave its status as it was.
    if receipt.previous_resolution not in ("", *workflow.fixed):
        return WriteState.OVERRULED
    if plan.new_status is None or replaced == plan.old_status:
        return WriteState.WRITTEN
    if replaced is None:
        return WriteState.REDUNDANT
    ahead = plan.action is Action.VERIFY and replaced in workflow.after_verified
    return WriteState.REDUNDANT if ahead else WriteState.OVERRULED


def _queue_correction(
    service: Service,
    tx: Transaction,
    key: object,
    marker: str,
    bug_id: int,
    theirs: Receipt,
    expected: str | None,
) -> None:
    body = {"bug": bug_id, "marker": marker, "theirs": vars(theirs), "expected": expected}
    outbox.enqueue(tx, MessageType.RESTORE_BUG, key, BUGZILLA, body, service.now())

"""Updating a bug exactly once, and never over a person's change.

Bugzilla has no mid-air protection and repeats a repeated comment. So every write looks for its
own marker first, reads the bug just before it, and reads it again just after.
"""

from dataclasses import replace
from datetime import datetime

from crdtrack.jobs.decide import queue_update, reaffirm
from crdtrack.jobs.events import announce_taking_back, announce_verdict
from crdtrack.jobs.mirror import CLOCK_SKEW, mirror_with, record_bugs
from crdtrack.jobs.overruling import notice_overruling
from crdtrack.jobs.tally import Tally, log
from crdtrack.model.bugs import Bug, BugAccess, Receipt
from crdtrack.model.errors import Refused, Unreachable
from crdtrack.model.messages import BUGZILLA, Message, MessageType
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.model.verifications import Disproof, Plan, Retraction, Verification
from crdtrack.model.workflow import Workflow
from crdtrack.model.writes import Action, WriteState
from crdtrack.policy.taking_back import standing_verdict, was_edited_meanwhile
from crdtrack.reports.comments import comment_for, corrected_comment
from crdtrack.reports.evidence import may_write
from crdtrack.reports.updates import planned_update
from crdtrack.service import Service
from crdtrack.store import audit, outbox
from crdtrack.store.bugs import load_bugs, save_bug
from crdtrack.store.database import Transaction
from crdtrack.store.markers import new_marker
from crdtrack.store.retried_writes import RetriedWrite, save_retried_write
from crdtrack.store.verifications import save_verification, verifications_of
from crdtrack.tracker.base import Tracker

_DONE = {
    Action.VERIFY: "verified bug %s",
    Action.NOTIFY: "told bug %s that its checks pass",
    Action.SEND_BACK: "sent bug %s back",
    Action.WARN: "told bug %s that its fault is back",
    Action.TAKE_BACK: "took back the verdict on bug %s",
}


def write_update(service: Service, tracker: Tracker, message: Message, tally: Tally) -> None:
    bug_id = message.body["bug"]
    with service.database.read() as tx:
        queued = {each.id: each for each in verifications_of(tx, [bug_id])}
    verification = queued[message.body["verification"]]
    action, marker = verification.plan.action, verification.marker
    _learn_what_the_mirror_misses(service, tracker, verification.plan)

    bug, read_at, receipt = _look(service, tracker, message, marker)
    if receipt is None:
        with service.database.write() as tx:
            record_bugs(service, tx, [bug], read_at)
            _watch_if_retried(service, tx, message, marker, bug)
            confirmed = _decide_again(service, tx, message, verification)
        if confirmed is None:
            return
        verification, plan = confirmed, confirmed.plan
        comment = comment_for(service, bug, plan, marker, verification.approved_by)
        receipt = tracker.update(
            bug_id, status=plan.new_status, comment=comment, private=_private(service)
        )
        receipt = _first_to_arrive(tracker, message, marker, receipt)
        read_at, bug = service.now(), tracker.read_bug(bug_id)
        if action is Action.VERIFY:
            mirror_with(service, tracker)  # As before the write, for a duplicate or a clone.
    if bug.access is BugAccess.UNREADABLE:
        raise Unreachable(f"Bugzilla gave no usable answer for bug {bug_id} after its update")

    with service.database.write() as tx:
        if not outbox.finish(tx, message, service.now()):
            return
        record_bugs(service, tx, [bug], read_at)
        _watch_if_retried(service, tx, message, marker, bug)
        state = settle(service, tx, verification, receipt)
    was_undone = verification.plan.new_status and bug.status == verification.plan.old_status
    if state is WriteState.WRITTEN and not was_undone:
        tally.wrote(action, bug_id)
        log.info(_DONE[action], bug_id)


def write_correction(service: Service, tracker: Tracker, message: Message, _: Tally) -> None:
    """Put back a status that we overwrote. This repairs our own write, so it needs no approval."""
    bug_id, wrong, copy = message.body["bug"], message.body["marker"], message.body.get("copy", 0)
    theirs = Receipt(**message.body["theirs"])
    with service.database.read() as tx:
        marker = new_marker(tx, "correction", wrong, *([copy] if copy else []))
    bug, read_at, receipt = _look(service, tracker, message, marker)
    if receipt is None:
        mistake = tracker.find_updates(bug_id, wrong)[copy : copy + 1]
        untouched = bug.status == message.body["expected"] and not (
            mistake and mistake[0].moved_since
        )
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
        receipt = _first_to_arrive(tracker, message, marker, receipt)
        read_at, bug = service.now(), tracker.read_bug(bug_id)

    with service.database.write() as tx:
        if not outbox.finish(tx, message, service.now()):
            return
        record_bugs(service, tx, [bug], read_at)
        _watch_if_retried(service, tx, message, marker, bug)
        audit.record(
            tx, service.now(), SERVICE, "write.corrected", bug_id, status=theirs.previous_state
        )
        if receipt.previous_status not in (None, message.body["expected"]):
            queue_correction(
                service, tx, message.uid, marker, bug_id, receipt, theirs.previous_status
            )
    log.warning("bug %s changed just as crdtrack updated it, and has been put right", bug_id)


def settle(
    service: Service, tx: Transaction, verification: Verification, receipt: Receipt
) -> WriteState:
    """Record an update that arrived, and queue its repair. The bug must have been read since."""
    now, plan = service.now(), verification.plan
    state = _outcome(service.config.workflow, plan, receipt)
    if state is not WriteState.WRITTEN and receipt.previous_status is not None:
        key, marker = verification.id, verification.marker
        queue_correction(service, tx, key, marker, plan.bug, receipt, plan.new_status)
    is_verdict = plan.action in (Action.VERIFY, Action.SEND_BACK)
    if state is WriteState.WRITTEN and is_verdict:
        case = planned_update(service, tx, plan.bug).case
        if verification.state is WriteState.WITHDRAWN or was_edited_meanwhile(case, plan.evidence):
            state = WriteState.UNFOUNDED
    overruled_at = now if state is WriteState.OVERRULED else None
    save_verification(tx, replace(verification, state=state, overruled_at=overruled_at))
    replaced = receipt.previous_state
    audit.record(
        tx, now, SERVICE, "write.done", plan.bug, plan=plan, state=state, replaced=replaced
    )
    notice_overruling(service, tx, load_bugs(tx, [plan.bug])[plan.bug])
    if is_verdict and state in (WriteState.WRITTEN, WriteState.UNFOUNDED):
        return _announce_or_take_back(service, tx, verification)
    if plan.action is Action.TAKE_BACK:
        announce_taking_back(service, tx, verification)
    return state


def queue_correction(
    service: Service,
    tx: Transaction,
    key: object,
    marker: str,
    bug_id: int,
    theirs: Receipt,
    expected: str | None,
    copy: int = 0,
) -> None:
    """`copy` tells apart the updates that bear one marker. `expected` is the status that it set."""
    body = {"bug": bug_id, "marker": marker, "theirs": vars(theirs), "expected": expected}
    outbox.enqueue(tx, MessageType.RESTORE_BUG, key, BUGZILLA, body | {"copy": copy}, service.now())


def _announce_or_take_back(
    service: Service, tx: Transaction, verification: Verification
) -> WriteState:
    bug_id = verification.plan.bug
    planned = planned_update(service, tx, bug_id)
    if planned.plan and planned.plan.action is Action.TAKE_BACK:
        if verification.approved_by or may_write(service, tx):
            approver = (
                Actor(verification.approved_by, Role.QE) if verification.approved_by else None
            )
            queue_update(service, tx, bug_id, approver)
        return WriteState.UNFOUNDED
    reaffirm(service, tx, planned.case)
    settled = next(each for each in verifications_of(tx, [bug_id]) if each.id == verification.id)
    # After a lost reply, someone may have undone it before we could tell anyone.
    plan, case = settled.plan, planned.case
    stands = case.stage.is_verified is (plan.action is Action.VERIFY)
    is_hidden = case.bug.access is BugAccess.PRIVATE
    is_undone = not is_hidden and (not stands or case.bug.status == plan.old_status)
    if settled.state is WriteState.WRITTEN and not is_undone:
        announce_verdict(service, tx, settled)
    return settled.state


def _first_to_arrive(tracker: Tracker, message: Message, marker: str, reply: Receipt) -> Receipt:
    """An earlier attempt may have slipped in ahead. Then this one is the late copy."""
    arrived = tracker.find_updates(message.body["bug"], marker) if message.attempt > 1 else []
    return arrived[0] if len(arrived) > 1 else reply


def _watch_if_retried(
    service: Service, tx: Transaction, message: Message, marker: str, bug: Bug
) -> None:
    if message.attempt > 1:
        save_retried_write(tx, RetriedWrite(marker, bug.id, service.now(), bug.changed_at))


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


def _learn_what_the_mirror_misses(service: Service, tracker: Tracker, plan: Plan) -> None:
    if isinstance(plan.evidence, Disproof):
        _learn_when_it_last_moved(service, tracker, plan.bug)
    elif isinstance(plan.evidence, Retraction):
        _learn_whose_status_it_is(service, tracker, plan, plan.evidence.marker)
    elif plan.action is Action.VERIFY:
        mirror_with(service, tracker)  # A new duplicate or clone may have brought it a link.


def _learn_whose_status_it_is(service: Service, tracker: Tracker, plan: Plan, marker: str) -> None:
    """Someone who has moved the bug away and back has made the verdict their own."""
    bug = tracker.read_bug(plan.bug)
    ours = tracker.find_updates(plan.bug, marker) if bug.access is BugAccess.READABLE else []
    moved = [each for each in ours if each.previous_status]
    with service.database.write() as tx:
        verdict = standing_verdict(verifications_of(tx, [plan.bug]))
        if verdict and moved and moved[-1].moved_since and bug.status == verdict.plan.new_status:
            save_verification(tx, replace(verdict, state=WriteState.REDUNDANT))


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
        and (verification.approved_by or may_write(service, tx))
    ):
        verification = replace(verification, plan=plan, decided_at=now)
        save_verification(tx, verification)
        return verification
    save_verification(tx, replace(verification, state=WriteState.WITHDRAWN))
    outbox.finish(tx, message, now, note="withdrawn")
    audit.record(tx, now, SERVICE, "write.withdrawn", before.bug, action=before.action)
    notice_overruling(service, tx, load_bugs(tx, [before.bug])[before.bug])
    if may_write(service, tx):
        queue_update(service, tx, before.bug)  # Another may be due in its place.
    return None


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

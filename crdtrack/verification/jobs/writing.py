"""Writing a bug's update exactly once, and never over a person's change.

Trackers have no mid-air protection and repeat a repeated comment. So every write looks for its
own marker first, reads the bug just before it, and reads it again just after. Where the
comment and the status are separate calls, a write that stopped between them is decided again.
"""

from dataclasses import replace
from datetime import datetime

from crdtrack.access import audit
from crdtrack.bugs.evidence import may_write
from crdtrack.bugs.jobs.mirror import CLOCK_SKEW, mirror_with, record_bugs
from crdtrack.bugs.store.markers import new_marker
from crdtrack.bugs.store.mirror import load_bugs, save_bug
from crdtrack.db.database import Transaction
from crdtrack.db.values import Codec
from crdtrack.model.bugs import (
    Bug,
    BugAccess,
    BugId,
    HalfDone,
    Receipt,
)
from crdtrack.model.errors import Refused, Unreachable
from crdtrack.model.messages import Message, MessageType
from crdtrack.model.people import SERVICE
from crdtrack.model.writes import Action, WriteState
from crdtrack.outbox import store as outbox
from crdtrack.service import Service, Writer
from crdtrack.service.tally import Tally, log
from crdtrack.trackers.base import Tracker
from crdtrack.verification.comments import comment_for, corrected_comment
from crdtrack.verification.evidence import (
    planned_update,
)
from crdtrack.verification.jobs.queueing import queue_correction, queue_update
from crdtrack.verification.jobs.settling import abandon, notice_overruling, settle
from crdtrack.verification.policy.plans import (
    standing_verdict,
)
from crdtrack.verification.policy.verdicts import (
    Disproof,
    Plan,
    Retraction,
    Verification,
)
from crdtrack.verification.store import (
    RetriedWrite,
    save_retried_write,
    save_verification,
    verifications_of,
)

_DONE = {
    Action.VERIFY: "verified bug %s",
    Action.NOTIFY: "told bug %s that its checks pass",
    Action.SEND_BACK: "sent bug %s back",
    Action.WARN: "told bug %s that its check fails",
    Action.TAKE_BACK: "took back the verdict on bug %s",
}


def write_update(service: Service, tracker: Tracker, message: Message, tally: Tally) -> None:
    bug_id = message.bug
    with service.database.read() as tx:
        queued = {each.id: each for each in verifications_of(tx, [bug_id])}
    verification = queued[message.body["verification"]]
    action, marker = verification.plan.action, verification.marker
    _learn_what_the_mirror_misses(service, tracker, verification.plan)

    bug, read_at, receipt = _look(service, tracker, message, marker)
    if receipt is None or receipt.lacks(verification.plan.new_status):
        resume = receipt is not None
        with service.database.write() as tx:
            record_bugs(service, tx, [bug], read_at)
            _watch_if_retried(service, tx, message, marker, bug)
            confirmed = _decide_again(service, tx, message, verification, resume)
        if confirmed is None:
            return
        verification = confirmed
        receipt = tracker.update(
            bug_id,
            status=verification.plan.new_status,
            comment=str(verification.comment),
            private=service.site_of(bug_id).settings.private_comments,
            resume=resume,
        )
        receipt = _first_to_arrive(tracker, message, marker, receipt)
        read_at, bug = service.now(), tracker.read_bug(bug_id)
        if action is Action.VERIFY:
            mirror_with(service, tracker)  # As before the write, for a duplicate or a clone.
    if bug.access is BugAccess.UNREADABLE:
        title = service.site_of(bug_id).title
        raise Unreachable(f"{title} gave no usable answer for bug {bug_id} after its update")

    with service.database.write() as tx:
        record_bugs(service, tx, [bug], read_at)  # First: a bug that has moved ends the lease.
        if not outbox.finish(tx, message, service.now()):
            return
        _watch_if_retried(service, tx, message, marker, bug)
        state = settle(service, tx, verification, receipt)
    was_undone = verification.plan.new_status and bug.status == verification.plan.old_status
    if state is WriteState.WRITTEN and not was_undone:
        tally.wrote(action, bug_id)
        log.info(_DONE[action], bug_id)


def write_correction(service: Service, tracker: Tracker, message: Message, _: Tally) -> None:
    """Put back a status that we overwrote. This repairs our own write, so it needs no approval."""
    bug_id, wrong, copy = message.bug, message.body["marker"], message.body.get("copy", 0)
    theirs = Codec[Receipt](Receipt).load(message.body["theirs"])
    with service.database.read() as tx:
        kind = "correction" if theirs.previous_status else "abandonment"
        marker = new_marker(tx, kind, wrong, *([copy] if copy else []))
    bug, read_at, receipt = _look(service, tracker, message, marker)
    if receipt is None or receipt.lacks(theirs.previous_status):
        resume = receipt is not None
        mistake = tracker.find_updates(bug_id, wrong)[copy : copy + 1]
        untouched = bug.status == message.body["expected"] and not (
            mistake and mistake[0].moved_since
        )
        with service.database.write() as tx:
            if not outbox.renew(tx, message, service.now()):
                return
        wanted = theirs if untouched else Receipt(previous_status=None)
        if receipt is None or untouched:
            receipt = tracker.update(
                bug_id,
                status=wanted.previous_status,
                resolution=wanted.previous_resolution,
                duplicate_of=wanted.previous_duplicate_of,
                comment=corrected_comment(theirs.previous_state, marker, restored=untouched),
                private=service.site_of(bug_id).settings.private_comments,
                resume=resume,
            )
        receipt = _first_to_arrive(tracker, message, marker, receipt)
        read_at, bug = service.now(), tracker.read_bug(bug_id)

    with service.database.write() as tx:
        record_bugs(service, tx, [bug], read_at)  # First: a bug that has moved ends the lease.
        if not outbox.finish(tx, message, service.now()):
            return
        _watch_if_retried(service, tx, message, marker, bug)
        audit.record(
            tx, service.now(), SERVICE, "write.corrected", bug_id, status=theirs.previous_state
        )
        if receipt.previous_status not in (None, message.body["expected"]):
            queue_correction(
                service, tx, message.uid, marker, bug_id, receipt, theirs.previous_status
            )
    log.warning("bug %s changed just as crdtrack updated it, and has been put right", bug_id)


def _first_to_arrive(tracker: Tracker, message: Message, marker: str, reply: Receipt) -> Receipt:
    """The receipt of the attempt that the tracker applied first, which may be an earlier one."""
    arrived = tracker.find_updates(message.bug, marker) if message.attempt > 1 else []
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
    bug_id = message.bug
    early = (service.now(), tracker.read_bug(bug_id)) if message.attempt > 1 else None
    try:
        receipt = tracker.find_update(bug_id, marker)
    except Refused:
        # A write that was never tried can be withdrawn from a bug that we may no longer read.
        if early or (bug := tracker.read_bug(bug_id)).access is BugAccess.READABLE:
            raise
        return bug, service.now(), None
    is_done = receipt is not None and not isinstance(receipt, HalfDone)
    read_at, bug = early if early and not is_done else (service.now(), tracker.read_bug(bug_id))
    return bug, read_at, receipt


def _learn_what_the_mirror_misses(service: Service, tracker: Tracker, plan: Plan) -> None:
    if isinstance(plan.evidence, Disproof):
        _learn_when_it_last_moved(service, tracker, plan.bug)
    elif isinstance(plan.evidence, Retraction):
        _learn_whose_status_it_is(service, tracker, plan, plan.evidence.marker)
    elif plan.action is Action.VERIFY:
        mirror_with(service, tracker)  # A new duplicate or clone may have brought it a link.


def _learn_whose_status_it_is(service: Service, tracker: Tracker, plan: Plan, marker: str) -> None:
    """If a person moved the bug away and back, the status is theirs and we do not take it back."""
    bug = tracker.read_bug(plan.bug)
    ours = tracker.find_updates(plan.bug, marker) if bug.access is BugAccess.READABLE else []
    moved = [each for each in ours if each.previous_status]
    with service.database.write() as tx:
        verdict = standing_verdict(verifications_of(tx, [plan.bug]))
        if verdict and moved and moved[-1].moved_since and bug.status == verdict.plan.new_status:
            save_verification(tx, replace(verdict, state=WriteState.REDUNDANT))


def _learn_when_it_last_moved(service: Service, tracker: Tracker, bug_id: BugId) -> None:
    """The mirror misses a bug that leaves ON_QA and returns between two readings."""
    moves = tracker.moves(bug_id)
    with service.database.write() as tx:
        mirrored = load_bugs(tx, [bug_id])[bug_id]
        if moves and moves[-1].at > mirrored.status_by:
            by = max(moves[-1].at, min(service.now(), moves[-1].at + CLOCK_SKEW))
            save_bug(tx, replace(mirrored, status_by=by))


def _decide_again(
    service: Service, tx: Transaction, message: Message, verification: Verification, resume: bool
) -> Verification | None:
    """The verification with today's evidence, or None if it must not be written."""
    now, before = service.now(), verification.plan
    if not outbox.renew(tx, message, now):
        return None
    planned = planned_update(service, tx, before.bug)
    plan = planned.allowed
    is_on = may_write(tx, service.site_of(before.bug))
    if (
        plan
        and plan.action is before.action
        and (plan.new_status == before.new_status or not resume)
        and (verification.approved_by or is_on)
    ):
        bug, marker, approver = planned.evidence.bug, verification.marker, verification.approved_by
        arrived = verification.comment if resume else None
        comment = arrived or comment_for(service, bug, plan, marker, approver)
        verification = replace(verification, plan=plan, decided_at=now, comment=comment)
        save_verification(tx, verification)
        return verification
    if resume:
        abandon(service, tx, verification)
    else:
        save_verification(tx, replace(verification, state=WriteState.WITHDRAWN))
    outbox.finish(tx, message, now, note="withdrawn")
    audit.record(tx, now, SERVICE, "write.withdrawn", before.bug, action=before.action)
    notice_overruling(service, tx, load_bugs(tx, [before.bug])[before.bug])
    if is_on:
        queue_update(service, tx, before.bug)  # Another may be due in its place.
    return None


WRITERS: dict[MessageType, Writer] = {
    MessageType.UPDATE_BUG: write_update,
    MessageType.RESTORE_BUG: write_correction,
}

"""Queueing a bug's update, and writing it exactly once and never over a person's change.

Trackers have no mid-air protection and repeat a repeated comment. So every write looks for its
own marker first, reads the bug just before it, and reads it again just after. Where the
comment and the status are separate calls, a write that stopped between them is decided again.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from crdtrack.access import audit
from crdtrack.bugs.evidence import may_write
from crdtrack.bugs.jobs.mirror import CLOCK_SKEW, OVERLAP, mirror_with, record_bugs
from crdtrack.bugs.store.mirror import load_bugs, new_marker, save_bug
from crdtrack.db.database import Transaction
from crdtrack.db.values import Codec
from crdtrack.model.bugs import (
    Bug,
    BugAccess,
    BugId,
    HalfDone,
    MirroredBug,
    Receipt,
    Stage,
    Workflow,
    tracker_of,
)
from crdtrack.model.errors import Refused, Unreachable
from crdtrack.model.messages import Message, MessageType
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.model.writes import Action, WriteState
from crdtrack.outbox import store as outbox
from crdtrack.service import Service, Writer
from crdtrack.service.tally import Tally, log
from crdtrack.trackers.base import Site, Tracker
from crdtrack.verification.comments import comment_for, corrected_comment
from crdtrack.verification.events import announce_taking_back, announce_verdict
from crdtrack.verification.evidence import (
    PlannedUpdate,
    bugs_to_decide,
    perhaps_unfounded,
    planned_update,
    planned_updates,
)
from crdtrack.verification.policy.plans import (
    last_move,
    reaffirmed,
    standing_verdict,
    was_edited_meanwhile,
)
from crdtrack.verification.policy.verdicts import (
    BugEvidence,
    Disproof,
    Plan,
    Retraction,
    Verification,
)
from crdtrack.verification.store import (
    RetriedWrite,
    add_verification,
    forget_retried_write,
    list_retried_writes,
    save_retried_write,
    save_verification,
    verifications_of,
)

_DONE = {
    Action.VERIFY: "verified bug %s",
    Action.NOTIFY: "told bug %s that its checks pass",
    Action.SEND_BACK: "sent bug %s back",
    Action.WARN: "told bug %s that its fault is back",
    Action.TAKE_BACK: "took back the verdict on bug %s",
}
RETRIES_WATCHED_FOR = timedelta(days=7)
"""Far longer than any server or proxy holds a request."""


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


def write_update(service: Service, tracker: Tracker, message: Message, tally: Tally) -> None:
    bug_id = message.bug
    with service.database.read() as tx:
        queued = {each.id: each for each in verifications_of(tx, [bug_id])}
    verification = queued[message.body["verification"]]
    action, marker = verification.plan.action, verification.marker
    _learn_what_the_mirror_misses(service, tracker, verification.plan)

    bug, read_at, receipt = _look(service, tracker, message, marker)
    if receipt is None or isinstance(receipt, HalfDone):
        resume = receipt is not None
        with service.database.write() as tx:
            record_bugs(service, tx, [bug], read_at)
            _watch_if_retried(service, tx, message, marker, bug)
            confirmed = _decide_again(service, tx, message, verification, resume)
        if confirmed is None:
            return
        verification, plan = confirmed, confirmed.plan
        comment = comment_for(service, bug, plan, marker, verification.approved_by)
        receipt = tracker.update(
            bug_id,
            status=plan.new_status,
            comment=comment,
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
    bug_id, wrong, copy = message.bug, message.body["marker"], message.body.get("copy", 0)
    theirs = Codec[Receipt](Receipt).load(message.body["theirs"])
    with service.database.read() as tx:
        kind = "correction" if theirs.previous_status else "abandonment"
        marker = new_marker(tx, kind, wrong, *([copy] if copy else []))
    bug, read_at, receipt = _look(service, tracker, message, marker)
    if receipt is None or isinstance(receipt, HalfDone):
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
    state = _outcome(service.site_of(plan.bug).workflow, plan, receipt)
    if state is not WriteState.WRITTEN and receipt.previous_status is not None:
        key, marker = verification.id, verification.marker
        queue_correction(service, tx, key, marker, plan.bug, receipt, plan.new_status)
    is_verdict = plan.action in (Action.VERIFY, Action.SEND_BACK)
    if state is WriteState.WRITTEN and is_verdict:
        evidence = planned_update(service, tx, plan.bug).evidence
        if verification.state.is_given_up or was_edited_meanwhile(evidence, plan.evidence):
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


def _announce_or_take_back(
    service: Service, tx: Transaction, verification: Verification
) -> WriteState:
    bug_id = verification.plan.bug
    planned = planned_update(service, tx, bug_id)
    if planned.plan and planned.plan.action is Action.TAKE_BACK:
        if verification.approved_by or may_write(tx, service.site_of(bug_id)):
            approver = (
                Actor(verification.approved_by, Role.QE) if verification.approved_by else None
            )
            queue_update(service, tx, bug_id, approver)
        return WriteState.UNFOUNDED
    reaffirm(service, tx, planned.evidence)
    settled = next(each for each in verifications_of(tx, [bug_id]) if each.id == verification.id)
    # After a lost reply, someone may have undone it before we could tell anyone.
    plan, evidence = settled.plan, planned.evidence
    stands = evidence.stage.is_verified is (plan.action is Action.VERIFY)
    is_hidden = evidence.bug.access is BugAccess.PRIVATE
    is_undone = not is_hidden and (not stands or evidence.bug.status == plan.old_status)
    if settled.state is WriteState.WRITTEN and not is_undone:
        announce_verdict(service, tx, settled)
    return settled.state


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
    plan = planned_update(service, tx, before.bug).allowed
    is_on = may_write(tx, service.site_of(before.bug))
    if (
        plan
        and plan.action is before.action
        and (plan.new_status == before.new_status or not resume)
        and (verification.approved_by or is_on)
    ):
        verification = replace(verification, plan=plan, decided_at=now)
        save_verification(tx, verification)
        return verification
    if resume:
        _abandon(service, tx, verification)
    else:
        save_verification(tx, replace(verification, state=WriteState.WITHDRAWN))
    outbox.finish(tx, message, now, note="withdrawn")
    audit.record(tx, now, SERVICE, "write.withdrawn", before.bug, action=before.action)
    notice_overruling(service, tx, load_bugs(tx, [before.bug])[before.bug])
    if is_on:
        queue_update(service, tx, before.bug)  # Another may be due in its place.
    return None


def _abandon(service: Service, tx: Transaction, verification: Verification) -> None:
    """Its comment announces a change that we will not make, so a second one says that."""
    save_verification(tx, replace(verification, state=WriteState.ABANDONED))
    key, marker = f"{verification.id}:abandoned", verification.marker
    queue_correction(service, tx, key, marker, verification.plan.bug, Receipt(None), None)


def _outcome(workflow: Workflow, plan: Plan, receipt: Receipt) -> WriteState:
    replaced = receipt.previous_status
    # In the stock workflow a person can decline a bug and leave its status as it was.
    if workflow.is_final(receipt.previous_resolution):
        return WriteState.OVERRULED
    if plan.new_status is None or replaced == plan.old_status:
        return WriteState.WRITTEN
    if replaced is None:
        return WriteState.REDUNDANT
    ahead = plan.action is Action.VERIFY and replaced in workflow.after_verified
    return WriteState.REDUNDANT if ahead else WriteState.OVERRULED


def notice_overruling(service: Service, tx: Transaction, mirrored: MirroredBug) -> None:
    bug = mirrored.bug
    if service.stage(bug) not in (Stage.OPEN, Stage.ON_QA):
        return
    last = last_move(verifications_of(tx, [bug.id]))
    arrived = (WriteState.WRITTEN, WriteState.REDUNDANT, WriteState.UNFOUNDED)
    if last and last.plan.action is Action.VERIFY and last.state in arrived:
        # After a lost reply the mirror may never have seen the bug leave ON_QA.
        at = mirrored.status_by if mirrored.status_by > last.decided_at else service.now()
        save_verification(tx, replace(last, state=WriteState.OVERRULED, overruled_at=at))
        audit.record(tx, service.now(), SERVICE, "write.overruled", bug.id, status=bug.state)


def review_retried_writes(service: Service, site: Site, tally: Tally) -> None:
    """After the mirror was read. Only a bug that has changed costs requests."""
    with service.database.read() as tx:
        writes = [each for each in list_retried_writes(tx) if tracker_of(each.bug_id) == site.name]
        bugs = load_bugs(tx, {each.bug_id for each in writes})
    due = [each for each in writes if _needs_review(each, bugs[each.bug_id].bug, service.now())]
    if not due:
        return
    with service.tracker(site) as tracker:
        their_time = tracker.clock()
        for write in due:
            with tally.isolating(f"the history of bug {write.bug_id}"):
                _review_retried_write(service, tracker, write, their_time)


def _needs_review(write: RetriedWrite, bug: Bug, now: datetime) -> bool:
    if bug.access is not BugAccess.READABLE:
        return False
    if not (write.checked_at and bug.changed_at) or now - write.retried_at > RETRIES_WATCHED_FOR:
        return True
    return bug.changed_at != write.changed_at or bug.changed_at >= write.checked_at - OVERLAP


def _review_retried_write(
    service: Service, tracker: Tracker, write: RetriedWrite, their_time: datetime
) -> None:
    """The bug is read on both sides of its history, so that they are known to agree."""
    before = tracker.read_bug(write.bug_id)
    receipts = tracker.find_updates(write.bug_id, write.marker)
    read_at, bug = service.now(), tracker.read_bug(write.bug_id)
    with service.database.write() as tx:
        record_bugs(service, tx, [bug], read_at)
        # A withdrawn write passes its marker on to the next of its kind.
        marked = [each for each in verifications_of(tx, [bug.id]) if each.marker == write.marker]
        if bug != before or (marked and marked[-1].state is WriteState.QUEUED):
            return
        if receipts and marked and marked[-1].state.is_given_up:
            if not isinstance(receipts[0], HalfDone):
                settle(service, tx, marked[-1], receipts[0])
            elif marked[-1].state is WriteState.WITHDRAWN:
                _abandon(service, tx, marked[-1])
        for copy, receipt in enumerate(receipts):
            if copy and receipt.previous_status is not None:
                key = f"{write.marker}:{copy}"
                queue_correction(service, tx, key, write.marker, bug.id, receipt, bug.status, copy)
        if their_time - write.retried_at > RETRIES_WATCHED_FOR:
            forget_retried_write(tx, write)
        else:
            save_retried_write(tx, replace(write, changed_at=bug.changed_at, checked_at=their_time))


WRITERS: dict[MessageType, Writer] = {
    MessageType.UPDATE_BUG: write_update,
    MessageType.RESTORE_BUG: write_correction,
}

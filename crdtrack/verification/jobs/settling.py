"""What became of an update: it stands, it overwrote someone, or it arrived late."""

from dataclasses import replace
from datetime import datetime, timedelta

from crdtrack.access import audit
from crdtrack.bugs.evidence import may_write
from crdtrack.bugs.jobs.mirror import OVERLAP, record_bugs
from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.db.database import Transaction
from crdtrack.model.bugs import (
    Bug,
    BugAccess,
    MirroredBug,
    Receipt,
    Stage,
    Workflow,
    tracker_of,
)
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.model.writes import Action, WriteState
from crdtrack.service import Service
from crdtrack.service.tally import Tally
from crdtrack.trackers.base import Site, Tracker
from crdtrack.verification.events import announce_taking_back, announce_verdict
from crdtrack.verification.evidence import (
    planned_update,
)
from crdtrack.verification.jobs.queueing import queue_correction, queue_update, reaffirm
from crdtrack.verification.policy.plans import (
    last_move,
    was_edited_meanwhile,
)
from crdtrack.verification.policy.verdicts import (
    Plan,
    Verification,
)
from crdtrack.verification.store import (
    RetriedWrite,
    forget_retried_write,
    list_retried_writes,
    save_retried_write,
    save_verification,
    verifications_of,
)

RETRIES_WATCHED_FOR = timedelta(days=7)
"""Far longer than any server or proxy holds a request."""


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


def abandon(service: Service, tx: Transaction, verification: Verification) -> None:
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
        if bug != before or bug.moved_to or (marked and marked[-1].state is WriteState.QUEUED):
            return
        if receipts and marked and marked[-1].state.is_given_up:
            if not receipts[0].lacks(marked[-1].plan.new_status):
                settle(service, tx, marked[-1], receipts[0])
            elif marked[-1].state is WriteState.WITHDRAWN:
                abandon(service, tx, marked[-1])
        for copy, receipt in enumerate(receipts):
            if copy and receipt.previous_status is not None:
                key = f"{write.marker}:{copy}"
                queue_correction(service, tx, key, write.marker, bug.id, receipt, bug.status, copy)
        if their_time - write.retried_at > RETRIES_WATCHED_FOR:
            forget_retried_write(tx, write)
        else:
            save_retried_write(tx, replace(write, changed_at=bug.changed_at, checked_at=their_time))

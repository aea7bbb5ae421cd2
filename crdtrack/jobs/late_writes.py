"""Finding in a bug's history an update of ours that arrived after we had given up on it."""

from dataclasses import replace
from datetime import datetime, timedelta

from crdtrack.jobs.bug_writes import queue_correction, settle
from crdtrack.jobs.mirror import OVERLAP, record_bugs
from crdtrack.jobs.tally import Tally
from crdtrack.model.bugs import Bug, BugAccess
from crdtrack.model.writes import WriteState
from crdtrack.service import Service
from crdtrack.store.bugs import load_bugs
from crdtrack.store.retried_writes import (
    RetriedWrite,
    forget_retried_write,
    list_retried_writes,
    save_retried_write,
)
from crdtrack.store.verifications import verifications_of
from crdtrack.tracker.base import Tracker

WATCHED_FOR = timedelta(days=7)
"""Far longer than any server or proxy holds a request."""


def review_retried_writes(service: Service, tally: Tally) -> None:
    """After the mirror was read. Only a bug that has changed costs requests."""
    with service.database.read() as tx:
        writes = list_retried_writes(tx)
        bugs = load_bugs(tx, {each.bug_id for each in writes})
    due = [each for each in writes if _is_due(each, bugs[each.bug_id].bug, service.now())]
    if not due:
        return
    with service.tracker() as tracker:
        their_time = tracker.clock()
        for write in due:
            with tally.isolating(f"the history of bug {write.bug_id}"):
                _review(service, tracker, write, their_time)


def _is_due(write: RetriedWrite, bug: Bug, now: datetime) -> bool:
    if bug.access is not BugAccess.READABLE:
        return False
    if not (write.checked_at and bug.changed_at) or now - write.retried_at > WATCHED_FOR:
        return True
    return bug.changed_at != write.changed_at or bug.changed_at >= write.checked_at - OVERLAP


def _review(service: Service, tracker: Tracker, write: RetriedWrite, their_time: datetime) -> None:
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
        if receipts and marked and marked[-1].state is WriteState.WITHDRAWN:
            settle(service, tx, marked[-1], receipts[0])
        for copy, receipt in enumerate(receipts):
            if copy and receipt.previous_status is not None:
                key = f"{write.marker}:{copy}"
                queue_correction(service, tx, key, write.marker, bug.id, receipt, bug.status, copy)
        if their_time - write.retried_at > WATCHED_FOR:
            forget_retried_write(tx, write)
        else:
            save_retried_write(tx, replace(write, changed_at=bug.changed_at, checked_at=their_time))

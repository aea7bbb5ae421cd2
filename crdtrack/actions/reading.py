"""Reading a bug from Bugzilla before acting on it."""

from crdtrack.jobs.mirror import record_bugs
from crdtrack.model.bugs import Bug, BugAccess
from crdtrack.model.errors import Forbidden, NotFound, Refused, Unreachable
from crdtrack.model.people import ANONYMOUS, Actor, Role
from crdtrack.reports.bugs import BugView, show_bug, show_tracked_bug
from crdtrack.service import Service
from crdtrack.store.bugs import load_bugs


def read_afresh(service: Service, bug_id: int) -> Bug:
    read_at = service.now()
    with service.tracker() as tracker:
        bug = tracker.read_bug(bug_id)
    with service.database.write() as tx:
        if bug.access is not BugAccess.MISSING or load_bugs(tx, [bug_id]):
            record_bugs(service, tx, [bug], read_at)
    if bug.access is BugAccess.MISSING:
        raise NotFound(f"there is no bug {bug_id} in Bugzilla")
    return bug


def require_sight(actor: Actor, bug: Bug) -> None:
    if not actor.may_see(bug):
        raise Forbidden(f"bug {bug.id} is restricted")
    if bug.access is BugAccess.PRIVATE:
        raise Forbidden(f"bug {bug.id} is private, and crdtrack's Bugzilla account may not read it")
    if bug.access is BugAccess.UNREADABLE:
        raise Unreachable(f"Bugzilla gave no usable answer for bug {bug.id}")


def show_bug_afresh(service: Service, reader: Actor, bug_id: int) -> BugView:
    """Falls back on the mirror, and says so, if Bugzilla cannot be asked."""
    if reader.role is Role.VIEWER:
        # Who cannot link a bug cannot have an untracked one read either.
        mirrored = show_tracked_bug(service, reader, bug_id)
        if reader == ANONYMOUS:
            return mirrored
    try:
        read_afresh(service, bug_id)
    except (Unreachable, Refused) as error:
        with service.database.read() as tx:
            if not load_bugs(tx, [bug_id]):
                raise
        return show_bug(service, reader, bug_id, problem=str(error))
    return show_bug(service, reader, bug_id)

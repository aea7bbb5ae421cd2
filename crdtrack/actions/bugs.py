"""Linking and verifying bugs."""

from crdtrack.jobs.deliver import deliver_one
from crdtrack.jobs.mirror import record_bug
from crdtrack.jobs.tally import Tally
from crdtrack.jobs.verify import may_write, queue_verification
from crdtrack.model.bugs import Bug, BugAccess, Link
from crdtrack.model.errors import BadInput, Forbidden, NotFound, Refused, Unreachable
from crdtrack.model.messages import MessageType
from crdtrack.model.people import Actor, Role
from crdtrack.model.text import did_you_mean, one_line
from crdtrack.reports import bugs as bug_reports
from crdtrack.reports.bugs import BugView
from crdtrack.rules import find_any_check
from crdtrack.service import Service
from crdtrack.store import audit, outbox
from crdtrack.store.bugs import add_link, load_bugs, remove_link
from crdtrack.store.contents import crd_names
from crdtrack.store.database import Transaction
from crdtrack.store.verifications import verifications_of


def link_bug(
    service: Service, actor: Actor, bug_id: int, crd: str, check: str, path: str = ""
) -> BugView:
    """Linking again changes nothing."""
    actor.require(Role.QE, "linking a bug")
    link = _link(bug_id, crd, check, path)
    with service.database.read() as tx:
        only_crd = find_any_check(tx, check).only_crd
        require_known_crd(tx, crd)
    if only_crd not in (None, crd):
        raise BadInput(f"{check} is about {only_crd}, not {crd}")
    _require_sight(actor, _read_afresh(service, bug_id))
    with service.database.write() as tx:
        if add_link(tx, link):
            audit.record(tx, service.now(), actor, "bug.link", **vars(link))
    return bug_reports.show_bug(service, actor, bug_id)


def unlink_bug(
    service: Service, actor: Actor, bug_id: int, crd: str, check: str, path: str = ""
) -> BugView:
    actor.require(Role.QE, "removing a link")
    link = _link(bug_id, crd, check, path)
    with service.database.write() as tx:
        mirrored = load_bugs(tx, [bug_id]).get(bug_id)
        if mirrored and not actor.may_see(mirrored.bug):
            raise Forbidden(f"bug {bug_id} is restricted")
        if not remove_link(tx, link):
            raise NotFound(f"bug {bug_id} is not linked to {link}")
        audit.record(tx, service.now(), actor, "bug.unlink", **vars(link))
    return bug_reports.show_bug(service, actor, bug_id)


def verify_bug(service: Service, actor: Actor, bug_id: int, *, approve: bool = False) -> BugView:
    """Decide now instead of at the next sync. With writing off, only `approve` writes."""
    actor.require(Role.QE, "verifying a bug")
    _require_sight(actor, _read_afresh(service, bug_id))
    if approve or may_write(service):
        with service.database.write() as tx:
            if queue_verification(service, tx, bug_id, actor.name if approve else None):
                audit.record(tx, service.now(), actor, "bug.approve", bug=bug_id)
        tally = Tally()
        for kind in (MessageType.VERIFY_BUG, MessageType.RESTORE_BUG):
            with service.database.read() as tx:
                keys = [verification.id for verification in verifications_of(tx, [bug_id])]
                waiting = [message for key in keys for message in outbox.undelivered(tx, kind, key)]
            for message_id in waiting:
                deliver_one(service, message_id, tally)
        if tally.problems:
            raise Unreachable(f"the write to bug {bug_id} stays queued for the next sync")
    return bug_reports.show_bug(service, actor, bug_id)


def show_bug_afresh(service: Service, reader: Actor, bug_id: int) -> BugView:
    """Falls back on the mirror, and says so, if Bugzilla cannot be asked."""
    try:
        _read_afresh(service, bug_id)
    except (Unreachable, Refused) as error:
        with service.database.read() as tx:
            if not load_bugs(tx, [bug_id]):
                raise
        return bug_reports.show_bug(service, reader, bug_id, problem=str(error))
    return bug_reports.show_bug(service, reader, bug_id)


def require_known_crd(tx: Transaction, crd: str) -> None:
    """A misspelt name would wait for ever. Before the first scan there is no way to tell."""
    known = crd_names(tx)
    if known and crd not in known:
        raise NotFound(f"no scanned build holds a CRD named {crd}{did_you_mean(crd, known)}")


def _read_afresh(service: Service, bug_id: int) -> Bug:
    read_at = service.now()
    with service.tracker() as tracker:
        bug = tracker.read_bug(bug_id)
    with service.database.write() as tx:
        if bug.access is not BugAccess.MISSING or load_bugs(tx, [bug_id]):
            record_bug(service, tx, bug, read_at)
    if bug.access is BugAccess.MISSING:
        raise NotFound(f"there is no bug {bug_id} in Bugzilla")
    return bug


def _require_sight(actor: Actor, bug: Bug) -> None:
    if not actor.may_see(bug):
        raise Forbidden(f"bug {bug.id} is restricted")
    if bug.access is BugAccess.PRIVATE:
        raise Forbidden(f"bug {bug.id} is private, and crdtrack's Bugzilla account may not read it")


def _link(bug_id: int, crd: str, check: str, path: str) -> Link:
    for name, text in (("CRD name", crd), ("path", path)):
        if text != one_line(text):
            raise BadInput(f"the {name} holds stray white space or control characters")
    if not crd:
        raise BadInput("the CRD name is empty")
    return Link(bug_id, crd, check, path.strip("."))

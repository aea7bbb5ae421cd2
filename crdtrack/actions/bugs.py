"""Getting a bug verified now, approving a planned update, and exempting a bug from them."""

from dataclasses import replace

from crdtrack.actions.exhibits import add_broken
from crdtrack.actions.reading import read_afresh, require_sight
from crdtrack.jobs.decide import queue_update
from crdtrack.jobs.deliver import deliver_now
from crdtrack.model.errors import Conflict
from crdtrack.model.messages import MessageType
from crdtrack.model.people import Actor, Role
from crdtrack.model.writes import Action, WriteState
from crdtrack.reports.bugs import BugView, show_bug
from crdtrack.reports.evidence import may_write
from crdtrack.reports.updates import planned_update
from crdtrack.service import Service
from crdtrack.store import audit
from crdtrack.store.bugs import load_bugs, save_bug
from crdtrack.store.verifications import verifications_of


def verify_bug(
    service: Service, actor: Actor, bug_id: int, *, approve: bool = False, broken: str | None = None
) -> BugView:
    """Decide now instead of at the next sync. With writing off, only `approve` writes.

    `broken` is a target that shows the fault, for a bug that was fixed before we saw it fail.
    """
    actor.require(Role.QE, "verifying a bug")
    require_sight(actor, read_afresh(service, bug_id))
    if broken is not None:
        add_broken(service, actor, bug_id, broken)
    with service.database.read() as tx:
        writes = may_write(service, tx)
    if approve or writes:
        _write(service, bug_id, Action.VERIFY, actor if approve else None)
    return show_bug(service, actor, bug_id)


def approve_update(service: Service, actor: Actor, bug_id: int, action: Action) -> BugView:
    """Write one planned update although writing is off, if it is still the one that is due."""
    actor.require(Role.QE, "approving a write")
    require_sight(actor, read_afresh(service, bug_id))
    if objection := _write(service, bug_id, action, actor):
        raise Conflict(f"there is nothing to approve: {objection}")
    return show_bug(service, actor, bug_id)


def exempt_bug(service: Service, actor: Actor, bug_id: int, *, exempt: bool = True) -> BugView:
    """crdtrack writes nothing to an exempted bug, but goes on judging it."""
    actor.require(Role.QE, "exempting a bug")
    require_sight(actor, read_afresh(service, bug_id))
    with service.database.write() as tx:
        mirrored = load_bugs(tx, [bug_id])[bug_id]
        if exempt is not bool(mirrored.exempted_by):
            save_bug(tx, replace(mirrored, exempted_by=actor.name if exempt else None))
            audit.record(tx, service.now(), actor, "bug.exempt", bug_id, exempt=exempt)
    return show_bug(service, actor, bug_id)


def end_exemption(service: Service, actor: Actor, bug_id: int) -> BugView:
    return exempt_bug(service, actor, bug_id, exempt=False)


def _write(service: Service, bug_id: int, action: Action, approver: Actor | None) -> str | None:
    """Returns why that action is not due. Writes that were waiting go out either way."""
    # A bug has one queued write at most, and an approval must not pass to one of another kind.
    with service.database.read() as tx:
        others = [v.id for v in verifications_of(tx, [bug_id]) if v.plan.action is not action]
    deliver_now(service, MessageType.UPDATE_BUG, others)
    with service.database.write() as tx:
        planned, objection = planned_update(service, tx, bug_id), None
        if planned.plan is None or planned.plan.action is not action:
            objection = f"{action} is not planned for bug {bug_id}; see crdtrack bug show {bug_id}"
        elif any(
            each.state is WriteState.QUEUED and each.plan.action is not action
            for each in planned.case.verifications
        ):
            objection = f"another write to bug {bug_id} is under way; try again in a moment"
        elif not (objection := planned.objection):
            queue_update(service, tx, bug_id, approver)
    # A write can queue its own taking back, and either can queue a correction.
    for kind in (MessageType.UPDATE_BUG, MessageType.UPDATE_BUG, MessageType.RESTORE_BUG):
        with service.database.read() as tx:
            keys = [verification.id for verification in verifications_of(tx, [bug_id])]
        deliver_now(service, kind, keys)
    return objection

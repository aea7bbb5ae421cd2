"""Looking at a family afresh, and declining a backport."""

from crdtrack.actions.reading import read_afresh
from crdtrack.jobs.mirror import refresh_bugs
from crdtrack.model.errors import BadInput, Conflict, Refused, Unreachable
from crdtrack.model.families import BackportState, Decline
from crdtrack.model.people import ANONYMOUS, Actor, Role
from crdtrack.model.text import one_line
from crdtrack.reports.backport_views import FamilyView
from crdtrack.reports.backports import find_family, show_family
from crdtrack.service import Service
from crdtrack.store import audit
from crdtrack.store.backports import declines_of, delete_decline, save_decline
from crdtrack.store.bugs import load_bugs

LONGEST_REASON = 1000


def show_family_afresh(service: Service, reader: Actor, bug: int) -> FamilyView:
    """Falls back on the mirror, and says so, if Bugzilla cannot be asked."""
    if reader == ANONYMOUS:
        known = show_family(service, reader, bug)
        with service.database.read() as tx:
            members = load_bugs(tx, (member.id for member in known.members)).values()
        oldest = min((each.read_at for each in members), default=None)
        return known.model_copy(update={"mirrored_at": oldest})
    try:
        if reader.is_local:
            read_afresh(service, bug)
        known = show_family(service, reader, bug)
        refresh_bugs(service, {*(member.id for member in known.members), *known.unreadable})
    except (Unreachable, Refused) as error:
        with service.database.read() as tx:
            if not load_bugs(tx, [bug]):
                raise
        note = f"This is the last reading, as Bugzilla could not be asked: {error}."
        return show_family(service, reader, bug).model_copy(update={"note": note})
    return show_family(service, reader, bug)


def decline_backport(
    service: Service, actor: Actor, bug: int, release: str, reason: str
) -> FamilyView:
    """Nothing is filed. Declining again replaces the reason."""
    actor.require(Role.QE, "declining a backport")
    reason = one_line(reason)
    if not 1 <= len(reason) <= LONGEST_REASON:
        raise BadInput(f"declining needs a reason, of at most {LONGEST_REASON} characters")
    with service.database.write() as tx:
        judged, target = find_family(service, tx, actor, bug), service.release(tx, release)
        standing = next((each for each in judged.standings if each.release == target), None)
        if standing is None:
            raise BadInput(f"{target} is not a supported release of the product of bug {bug}")
        has_bug = standing.bugs and standing.state is not BackportState.WONT_FIX
        if has_bug or standing.state is BackportState.UNAFFECTED:
            raise Conflict(f"{target} has no backport to decline. {standing.message}")
        before = standing.decline
        if not before or (before.author, before.reason) != (actor.name, reason):
            if before:
                delete_decline(tx, before)
            decline = Decline(bug, target, actor.name, reason, service.now())
            delete_decline(tx, decline)
            save_decline(tx, decline)
            details = {"release": str(target), "reason": reason}
            audit.record(tx, service.now(), actor, "backport.decline", bug, **details)
    return show_family(service, actor, bug)


def reconsider_backport(service: Service, actor: Actor, bug: int, release: str) -> FamilyView:
    """Take a decline back, if there is one."""
    actor.require(Role.QE, "reconsidering a backport")
    with service.database.write() as tx:
        judged, target = find_family(service, tx, actor, bug), service.release(tx, release)
        seen = (member.id for member in judged.family.members if actor.may_see(member))
        for decline in declines_of(tx, seen):
            if decline.release == target:
                delete_decline(tx, decline)
                action = "backport.reconsider"
                audit.record(tx, service.now(), actor, action, decline.bug, release=str(target))
    return show_family(service, actor, bug)

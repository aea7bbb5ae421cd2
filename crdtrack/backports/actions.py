"""Reading a family afresh, filing the clone that a release lacks, or declining it."""

from datetime import timedelta

from crdtrack.access import audit
from crdtrack.backports.jobs import (
    clone_neighbours,
    draft_clone,
    objection_to_clone,
    queued_for,
    standing_in,
)
from crdtrack.backports.policy import BackportState, Decline
from crdtrack.backports.store import declines_of, delete_decline, save_decline
from crdtrack.backports.views import FamilyView, find_family, show_family
from crdtrack.bugs.actions import read_afresh
from crdtrack.bugs.evidence import may_write
from crdtrack.bugs.jobs.mirror import mirror_choices, mirror_with, refresh_bugs
from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.model.bugs import BugId
from crdtrack.model.errors import BadInput, Conflict, Refused, Unreachable
from crdtrack.model.people import ANONYMOUS, SERVICE, Actor, Role
from crdtrack.model.text import one_line
from crdtrack.service import Service
from crdtrack.triage.actions import cancel, deliver_filing
from crdtrack.triage.jobs import queue_filing, read_unlinked
from crdtrack.triage.policy.filing import FilingRequest
from crdtrack.triage.views import FilingView

LONGEST_REASON = 1000


def show_family_afresh(service: Service, reader: Actor, bug: BugId) -> FamilyView:
    """Falls back on the mirror, and says so, if the tracker cannot be asked."""
    if reader == ANONYMOUS:
        known = show_family(service, reader, bug)
        with service.database.read() as tx:
            members = load_bugs(tx, (member.id for member in known.members)).values()
        oldest = min((each.read_at for each in members), default=None)
        return known.model_copy(update={"mirrored_at": oldest})
    try:
        if reader.is_local:
            bug = read_afresh(service, bug).id
        known = show_family(service, reader, bug)
        refresh_bugs(service, {*(member.id for member in known.members), *known.unreadable})
    except (Unreachable, Refused) as error:
        with service.database.read() as tx:
            if not load_bugs(tx, [bug]):
                raise
        tracker = service.site_of(bug).title
        note = f"This is the last reading, as {tracker} could not be asked: {error}."
        return show_family(service, reader, bug).model_copy(update={"note": note})
    return show_family(service, reader, bug)


def decline_backport(
    service: Service, actor: Actor, bug: BugId, release: str, reason: str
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


def reconsider_backport(service: Service, actor: Actor, bug: BugId, release: str) -> FamilyView:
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


def create_clone(
    service: Service,
    actor: Actor,
    bug: BugId,
    release: str,
    approve: bool = False,
    force: bool = False,
) -> FilingView:
    """With writing off, this only shows the clone unless `approve` is set."""
    actor.require(Role.QE, "cloning a bug")
    with service.database.read() as tx:
        judged, target = find_family(service, tx, actor, bug), service.release(tx, release)
        waiting = queued_for(tx, standing_in(judged, target))
    if waiting and not waiting.cancelled_by:
        return deliver_filing(service, waiting.id)
    if waiting:
        cancel(service, actor, waiting)

    refresh_bugs(service, {*judged.family.ids, *judged.unreadable_bugs})
    site = service.site_for(target)
    with service.tracker(site) as tracker:
        product = service.config.product_of(target).name
        mirror_choices(service, tracker, product, within=timedelta())
        mirror_with(service, tracker)
        read_unlinked(service, tracker, target)
        with service.database.read() as tx:
            judged = find_family(service, tx, actor, bug)
        original = clone_neighbours(service, judged, target).original.id
        description = tracker.descriptions([original]).get(original, "")

    with service.database.write() as tx:
        # A clone that the actor may not see is a clone all the same.
        judged = find_family(service, tx, SERVICE, bug)
        standing = standing_in(judged, target)
        is_met = objection_to_clone(service, judged, target) or queued_for(tx, standing)
        if is_met or clone_neighbours(service, judged, target).original.id != original:
            raise Conflict(f"no clone is filed for {target}: the family has changed, so look again")
        request = FilingRequest(force=force)
        draft = draft_clone(service, tx, judged, target, description, request)
        if not (approve or may_write(tx, site)):
            return FilingView.of(draft)
        filing_id = queue_filing(
            service, tx, draft, actor, request, approved=approve, original=original
        )
    return deliver_filing(service, filing_id)

"""Filing the clone that a release lacks."""

from datetime import timedelta

from crdtrack.actions.filing import arrived_already, cancel, deliver_filing
from crdtrack.jobs.filing import queue_filing, read_unlinked
from crdtrack.jobs.mirror import mirror_choices, mirror_with, refresh_bugs
from crdtrack.model.errors import Conflict
from crdtrack.model.filings import FilingRequest
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.policy.cloning import objection_to_cloning
from crdtrack.reports import clones
from crdtrack.reports.backports import find_family
from crdtrack.reports.evidence import may_write
from crdtrack.reports.plans import FilingView
from crdtrack.service import Service


def create_clone(
    service: Service,
    actor: Actor,
    bug: int,
    release: str,
    approve: bool = False,
    force: bool = False,
) -> FilingView:
    """With writing off, this only shows the clone unless `approve` is set."""
    actor.require(Role.QE, "cloning a bug")
    with service.database.read() as tx:
        judged, target = find_family(service, tx, actor, bug), service.release(tx, release)
        waiting = clones.queued_for(tx, clones.standing_in(judged, target))
    if waiting and not waiting.cancelled_by:
        return deliver_filing(service, waiting.id)
    if waiting and (earlier := cancel(service, actor, waiting)).bug:
        raise arrived_already(earlier)

    refresh_bugs(service, {*judged.family.ids, *judged.strangers})
    with service.tracker() as tracker:
        mirror_choices(service, tracker, judged.lead.product, within=timedelta())
        mirror_with(service, tracker)
        read_unlinked(service, tracker, target)
        with service.database.read() as tx:
            judged = find_family(service, tx, actor, bug)
        original = clones.neighbours(service, judged, target).original.id
        description = tracker.descriptions([original]).get(original, "")

    with service.database.write() as tx:
        # A clone that the actor may not see is a clone all the same.
        judged = find_family(service, tx, SERVICE, bug)
        standing = clones.standing_in(judged, target)
        is_met = objection_to_cloning(
            judged.family, judged.strangers, standing
        ) or clones.queued_for(tx, standing)
        if is_met or clones.neighbours(service, judged, target).original.id != original:
            raise Conflict(f"no clone is filed for {target}: the family has changed, so look again")
        request = FilingRequest(force=force)
        draft = clones.draft_clone(service, tx, judged, target, description, request)
        if not (approve or may_write(service, tx)):
            return FilingView.of(draft)
        filing_id = queue_filing(
            service, tx, draft, actor, request, approved=approve, original=original
        )
    return deliver_filing(service, filing_id)

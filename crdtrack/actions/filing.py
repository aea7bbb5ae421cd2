"""Filing a bug for a failure, and cancelling a filing that still waits."""

from dataclasses import replace
from datetime import timedelta

from crdtrack.jobs.deliver import deliver_now
from crdtrack.jobs.filing import queue_filing, read_unlinked
from crdtrack.jobs.mirror import mirror_choices, mirror_with
from crdtrack.model.errors import BadInput, Conflict, NotFound, Refused, Unreachable
from crdtrack.model.filings import Filing, FilingRequest
from crdtrack.model.messages import MessageType
from crdtrack.model.people import Actor, Role
from crdtrack.model.writes import WriteState
from crdtrack.reports.clones import original_of
from crdtrack.reports.evidence import may_write
from crdtrack.reports.failures import find_failure
from crdtrack.reports.filings import draft_on_request
from crdtrack.reports.plans import FilingView
from crdtrack.service import Service
from crdtrack.store import audit
from crdtrack.store.database import Transaction
from crdtrack.store.filings import load_filing, queued_filing, save_filing


def file_bug(
    service: Service,
    actor: Actor,
    failure_id: int,
    *,
    component: str | None = None,
    sub_component: str | None = None,
    approve: bool = False,
    force: bool = False,
) -> FilingView:
    """With writing off, this only shows the bug unless `approve` is set.

    A filing that still waits is tried again, or replaced if anything new is asked.
    """
    actor.require(Role.QE, "filing a bug")
    request = FilingRequest(component or None, sub_component or None, force)
    with service.database.read() as tx:
        will_write = approve or may_write(service, tx)
        release, waiting = find_failure(tx, failure_id).release, queued_filing(tx, failure_id)
    if waiting and not waiting.cancelled_by and request in (FilingRequest(), waiting.request):
        return deliver_filing(service, waiting.id)
    if waiting and will_write:
        request = request.in_place_of(waiting.request)
        if (earlier := cancel(service, actor, waiting)).bug:
            raise arrived_already(earlier)
    with service.tracker() as tracker:
        product = service.config.bugzilla_product(release)
        mirror_choices(service, tracker, product, within=timedelta())
        mirror_with(service, tracker)
        read_unlinked(service, tracker, release)

    with service.database.write() as tx:
        draft = draft_on_request(service, tx, failure_id, request, None if will_write else waiting)
        if draft.objection:
            error = BadInput if draft.is_needed else Conflict
            raise error(f"no bug is filed for failure {failure_id}: {draft.objection}")
        if not will_write:
            return FilingView.of(draft)
        filing_id = queue_filing(service, tx, draft, actor, request, approved=approve)
    return deliver_filing(service, filing_id)


def cancel_filing(service: Service, actor: Actor, failure_id: int) -> FilingView:
    """Of a bug or a clone. The schedule files none for this appearance of the failure either."""
    actor.require(Role.QE, "cancelling a filing")
    with service.database.read() as tx:
        find_failure(tx, failure_id)
        waiting = queued_filing(tx, failure_id)
    if waiting is None:
        raise NotFound(f"no filing waits for failure {failure_id}")
    if (filing := cancel(service, actor, waiting)).bug:
        raise arrived_already(filing)
    return FilingView.filed(service, filing).model_copy(update={"new_bug": None})


def cancel(service: Service, actor: Actor, filing: Filing) -> Filing:
    """It is never sent again, but it waits until Bugzilla has said that it did not arrive."""
    with service.database.write() as tx:
        _mark_cancelled(service, tx, actor, load_filing(tx, filing.id))
    unknown = "the waiting filing is cancelled, but an earlier attempt may have filed it"
    try:
        deliver_now(service, MessageType.FILE_BUG, [filing.id])
    except (Refused, Unreachable) as error:
        raise type(error)(f"{unknown}. The next sync will tell: {error.__cause__}") from error
    with service.database.read() as tx:
        filing = load_filing(tx, filing.id)
    if filing.state is WriteState.QUEUED:
        raise Conflict(f"{unknown}, and one is under way. Look again in a few minutes")
    return filing


def arrived_already(filing: Filing) -> Conflict:
    place = " / ".join(filter(None, (filing.new_bug.component, filing.new_bug.sub_component)))
    return Conflict(
        f"an earlier attempt did file bug {filing.bug}, in {place}: edit it in Bugzilla"
    )


def deliver_filing(service: Service, filing_id: int) -> FilingView:
    deliver_now(service, MessageType.FILE_BUG, [filing_id])
    with service.database.read() as tx:
        filing = load_filing(tx, filing_id)
    if filing.bug is None:
        cause = "one is being filed" if filing.state is WriteState.QUEUED else "it is no longer due"
        raise Conflict(f"no bug is filed for failure {filing.failure}: {cause}")
    return FilingView.filed(service, filing)


def _mark_cancelled(service: Service, tx: Transaction, actor: Actor, filing: Filing) -> None:
    if filing.state is WriteState.QUEUED and not filing.cancelled_by:
        save_filing(tx, replace(filing, cancelled_by=actor.name))
        original, failure = original_of(filing), filing.failure
        audit.record(tx, service.now(), actor, "write.cancelled", original, failure=failure)

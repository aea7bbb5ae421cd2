"""Filing a bug for a failure."""

from datetime import timedelta

from crdtrack.config.settings import OwnerConfig
from crdtrack.jobs.deliver import deliver_now
from crdtrack.jobs.filing import queue_filing
from crdtrack.jobs.mirror import mirror_choices, mirror_with
from crdtrack.model.errors import BadInput, Conflict
from crdtrack.model.messages import MessageType
from crdtrack.model.people import Actor, Role
from crdtrack.model.writes import WriteState
from crdtrack.reports.failures import find_failure
from crdtrack.reports.filings import draft_on_request
from crdtrack.reports.plans import FilingView
from crdtrack.service import Service
from crdtrack.store.filings import filings_for


def file_bug(
    service: Service,
    actor: Actor,
    failure_id: int,
    *,
    component: str | None = None,
    sub_component: str | None = None,
    approve: bool = False,
) -> FilingView:
    """With writing off, this only shows the bug unless `approve` is set."""
    actor.require(Role.QE, "filing a bug")
    with service.database.read() as tx:
        product = service.config.bugzilla_product(find_failure(tx, failure_id).release)
        waiting = [f.id for f in filings_for(tx, failure_id) if f.state is WriteState.QUEUED]
    if waiting:
        return deliver_filing(service, failure_id, waiting[0])
    with service.tracker() as tracker:
        mirror_choices(service, tracker, product, within=timedelta())
        mirror_with(service, tracker)

    chosen = OwnerConfig(component=component or None, sub_component=sub_component or None)
    with service.database.write() as tx:
        draft = draft_on_request(service, tx, failure_id, find_failure(tx, failure_id), chosen)
        if draft.objection:
            error = BadInput if draft.is_needed else Conflict
            raise error(f"no bug is filed for failure {failure_id}: {draft.objection}")
        if not (approve or service.config.may_write):
            return FilingView.of(draft)
        filing_id = queue_filing(service, tx, draft, actor, approved=approve)
    return deliver_filing(service, failure_id, filing_id)


def deliver_filing(service: Service, failure_id: int, filing_id: int) -> FilingView:
    deliver_now(service, MessageType.FILE_BUG, [filing_id])
    with service.database.read() as tx:
        (filing,) = (each for each in filings_for(tx, failure_id) if each.id == filing_id)
    if filing.bug is None:
        cause = "one is being filed" if filing.state is WriteState.QUEUED else "it is no longer due"
        raise Conflict(f"no bug is filed for failure {failure_id}: {cause}")
    return FilingView.filed(service, filing)

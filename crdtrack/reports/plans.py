"""Every write that the evidence calls for. Computed when read, so never stale."""

from pydantic import Field

from crdtrack.model.bugs import NewBug
from crdtrack.model.filings import Filing
from crdtrack.model.people import Actor
from crdtrack.model.writes import Action
from crdtrack.reports.bugs import UpdateView
from crdtrack.reports.clones import WaitingFiling, waiting_filings
from crdtrack.reports.evidence import may_write
from crdtrack.reports.filings import Draft, planned_filings
from crdtrack.reports.updates import bugs_to_decide, planned_updates
from crdtrack.reports.views import View
from crdtrack.service import Service


class FilingView(View):
    id: str = Field(description="What to approve it by.")
    failure: int
    new_bug: NewBug | None
    objection: str | None = Field(description="Why it will not be filed even if writing is on.")
    bug: int | None = Field(default=None, description="Its number, once it is filed.")
    url: str | None = None

    @classmethod
    def of(cls, draft: Draft) -> "FilingView":
        return cls(
            id=f"{Action.FILE}-{draft.failure_id}",
            failure=draft.failure_id,
            new_bug=draft.new_bug,
            objection=draft.objection,
        )

    @classmethod
    def filed(cls, service: Service, filing: Filing) -> "FilingView":
        url = service.config.require_bugzilla().bug_url(filing.bug) if filing.bug else None
        view = cls.of(Draft(filing.failure, new_bug=filing.new_bug))
        return view.model_copy(update={"bug": filing.bug, "url": url})


class Plans(View):
    write: bool = Field(description="Whether the next sync writes those without an objection.")
    updates: list[UpdateView]
    filings: list[FilingView]
    waiting: list[WaitingFiling] = Field(description="Filings that Bugzilla has not taken yet.")

    @property
    def due(self) -> int:
        objections = [each.objection for each in self.updates]
        objections += [each.objection for each in self.filings]
        return sum(not each for each in objections)


def list_plans(service: Service, reader: Actor) -> Plans:
    """Those for restricted bugs are left out for a reader without the grant."""
    if service.config.bugzilla is None:
        return Plans(write=False, updates=[], filings=[], waiting=[])
    with service.database.read() as tx:
        planned = planned_updates(service, tx, bugs_to_decide(service, tx)).values()
        drafts = list(planned_filings(service, tx))
        writes = may_write(service, tx)
    updates = (UpdateView.of(service, each) for each in planned if reader.may_see(each.case.bug))
    return Plans(
        write=writes,
        updates=list(filter(None, updates)),
        filings=[FilingView.of(draft) for draft in drafts],
        waiting=waiting_filings(service, reader),
    )

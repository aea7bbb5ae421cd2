"""The audit trail."""

from datetime import datetime
from typing import Any

from pydantic import Field

from crdtrack.model.people import Actor
from crdtrack.reports.views import Page, View, one_more, paged
from crdtrack.service import Service
from crdtrack.store import audit
from crdtrack.store.bugs import load_bugs


class AuditEntryView(View):
    id: int
    at: datetime
    actor: str
    action: str
    bug: int | None
    details: dict[str, Any] = Field(description="For a write, its plan with all the evidence.")


class AuditTrail(Page):
    entries: list[AuditEntryView]


def list_audit(
    service: Service,
    reader: Actor,
    *,
    bug: int | None = None,
    action: str | None = None,
    after: int = 0,
    limit: int | None = None,
) -> AuditTrail:
    """Newest first. Entries on bugs that the reader may not see leave no trace in the paging."""
    wanted = one_more(limit)
    seen: list[audit.AuditEntry] = []
    with service.database.read() as tx:
        while found := audit.list_entries(tx, bug=bug, action=action, after=after, limit=wanted):
            bugs = load_bugs(tx, {entry.bug for entry in found if entry.bug})
            hidden = {bug_id for bug_id, each in bugs.items() if not reader.may_see(each.bug)}
            seen += [entry for entry in found if entry.bug not in hidden]
            if wanted is None or len(seen) >= wanted or len(found) < wanted:
                break
            after = found[-1].id
    entries, cursor = paged(seen[:wanted], limit, lambda entry: entry.id)
    return AuditTrail(entries=[AuditEntryView(**vars(entry)) for entry in entries], next=cursor)

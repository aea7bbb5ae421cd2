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
    """Newest first. Entries on bugs that the reader may not see are left out of their page."""
    with service.database.read() as tx:
        found = audit.list_entries(tx, bug=bug, action=action, after=after, limit=one_more(limit))
        bugs = load_bugs(tx, {entry.bug for entry in found if entry.bug})
    entries, cursor = paged(found, limit, lambda entry: entry.id)
    seen = (e for e in entries if e.bug is None or reader.may_see(bugs[e.bug].bug))
    return AuditTrail(entries=[AuditEntryView(**vars(entry)) for entry in seen], next=cursor)

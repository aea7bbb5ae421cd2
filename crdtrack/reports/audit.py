"""The audit trail."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import Field

from crdtrack.model.people import Actor, Role
from crdtrack.reports.views import Page, View, sifted_page
from crdtrack.service import Service
from crdtrack.store.audit import AuditEntry, list_entries
from crdtrack.store.bugs import hidden_from

_ABOUT_ACCESS = ("token.", "session.")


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
    """Newest first, without bugs that the reader may not see. Only admins see who has access."""
    withheld = () if reader.role is Role.ADMIN else _ABOUT_ACCESS
    with service.database.read() as tx:

        def seen(found: Sequence[AuditEntry]) -> list[AuditEntry]:
            hidden = hidden_from(tx, reader, (entry.bug for entry in found))
            return [e for e in found if e.bug not in hidden and not e.action.startswith(withheld)]

        fetch = partial(list_entries, tx, bug=bug, action=action)
        entries, cursor = sifted_page(fetch, seen, lambda entry: entry.id, after, limit)
    return AuditTrail(entries=[AuditEntryView(**vars(entry)) for entry in entries], next=cursor)

"""The tokens that have been given out, and the audit trail."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import Field

from crdtrack.access import store
from crdtrack.access.audit import AuditEntry, list_entries
from crdtrack.access.store import Token, hidden_from
from crdtrack.model.bugs import BugId
from crdtrack.model.people import Actor, Role
from crdtrack.service import Service
from crdtrack.service.views import Page, View, one_more, paged, sifted_page

_ABOUT_ACCESS = ("token.", "session.")


class TokenView(View):
    name: str
    role: Role
    sees_restricted: bool
    created_at: datetime
    created_by: str
    expires_at: datetime | None
    expired: bool


class NewToken(TokenView):
    token: str = Field(description="Only its hash is kept, so it cannot be shown again.")


class Tokens(Page):
    tokens: list[TokenView]


def list_tokens(
    service: Service, reader: Actor, *, after: int = 0, limit: int | None = None
) -> Tokens:
    """Oldest first."""
    reader.require(Role.ADMIN, "listing tokens")
    with service.database.read() as tx:
        found = store.list_tokens(tx, after=after, limit=one_more(limit))
    page, cursor = paged(found, limit, lambda token: token.id)
    return Tokens(tokens=[token_view(token, service.now()) for token in page], next=cursor)


def token_view(token: Token, now: datetime) -> TokenView:
    return TokenView.model_validate(
        vars(token) | vars(token.owner) | {"expired": token.has_expired(now)}
    )


class AuditEntryView(View):
    id: int
    at: datetime
    actor: str
    action: str
    bug: BugId | None
    details: dict[str, Any] = Field(description="For a write, its plan with all the evidence.")


class AuditTrail(Page):
    entries: list[AuditEntryView]


def list_audit(
    service: Service,
    reader: Actor,
    *,
    bug: BugId | None = None,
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

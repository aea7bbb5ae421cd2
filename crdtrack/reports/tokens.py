"""The API tokens that have been given out."""

from datetime import datetime

from pydantic import Field

from crdtrack.model.people import Actor, Role, Token
from crdtrack.reports.views import Page, View, one_more, paged
from crdtrack.service import Service
from crdtrack.store import tokens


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
        found = tokens.list_tokens(tx, after=after, limit=one_more(limit))
    page, cursor = paged(found, limit, lambda token: token.id)
    return Tokens(tokens=[token_view(token, service.now()) for token in page], next=cursor)


def token_view(token: Token, now: datetime) -> TokenView:
    return TokenView(
        name=token.owner.name,
        role=token.owner.role,
        sees_restricted=token.owner.sees_restricted,
        created_at=token.created_at,
        created_by=token.created_by,
        expires_at=token.expires_at,
        expired=token.has_expired(now),
    )

"""Giving out API tokens, and taking them back."""

from datetime import timedelta

from pydantic import TypeAdapter, ValidationError

from crdtrack.config.fields import Duration
from crdtrack.model.errors import BadInput, Conflict, Forbidden, NotFound
from crdtrack.model.people import RESERVED_NAMES, Actor, Role
from crdtrack.model.text import is_text, one_line
from crdtrack.reports.tokens import NewToken, TokenView, token_view
from crdtrack.service import Service
from crdtrack.store import audit, tokens

LONGEST_NAME = 128


def issue_token(
    service: Service,
    actor: Actor,
    name: str,
    role: Role,
    sees_restricted: bool = False,
    expires_in: str | None = None,
) -> NewToken:
    """It takes the place of an expired token of the same name."""
    actor.require(Role.ADMIN, "creating a token")
    if sees_restricted and not actor.sees_restricted:
        raise Forbidden(f"{actor.name} may not see restricted bugs, and so cannot grant that")
    _check_name(name)
    owner, now = Actor(name, role, sees_restricted), service.now()
    expires_at = None if expires_in is None else now + _lifetime(expires_in)
    with service.database.write() as tx:
        if (old := tokens.token_named(tx, name)) and not old.has_expired(now):
            raise Conflict(f"a token named {name} exists: revoke it, or choose another name")
        tokens.remove_token(tx, name)
        secret = tokens.add_token(tx, owner, now, actor.name, expires_at)
        details = tokens.actor_columns(owner)
        audit.record(tx, now, actor, "token.create", expires_at=expires_at, **details)
        stored = tokens.token_named(tx, name)
    assert stored
    return NewToken(token=secret, **dict(token_view(stored, now)))


def create_token(service: Service, actor: Actor, owner: Actor) -> str:
    """A token that stands for `owner` until it is revoked."""
    return issue_token(service, actor, owner.name, owner.role, owner.sees_restricted).token


def revoke_token(service: Service, actor: Actor, name: str) -> TokenView:
    """Whoever signed in with it is signed out."""
    actor.require(Role.ADMIN, "revoking a token")
    with service.database.write() as tx:
        token = tokens.token_named(tx, name) if is_text(name) else None
        if token is None:
            raise NotFound(f"there is no token named {name}")
        tokens.remove_token(tx, name)
        audit.record(tx, service.now(), actor, "token.revoke", name=name)
    return token_view(token, service.now())


def token_owner(service: Service, secret: str) -> Actor | None:
    with service.database.read() as tx:
        token = tokens.token_with_secret(tx, secret)
    return token.owner if token and not token.has_expired(service.now()) else None


def _check_name(name: str) -> None:
    """It has to fit in one segment of a URL's path, to be revoked there."""
    if not name.strip(".") or name != one_line(name) or "/" in name or len(name) > LONGEST_NAME:
        raise BadInput(
            f"a token's name must be one line of at most {LONGEST_NAME} characters, with no slash"
        )
    if name in RESERVED_NAMES:
        raise BadInput(f"the name {name} is crdtrack's own: choose another")


def _lifetime(text: str) -> timedelta:
    try:
        return TypeAdapter[timedelta](Duration).validate_python(text)
    except ValidationError:
        raise BadInput(f"{text!r} is not a lifetime such as 30m, 12h or 90d") from None

"""Giving out API tokens and revoking them, and signing in and out."""

from datetime import timedelta

from pydantic import TypeAdapter, ValidationError

from crdtrack.access import audit, store
from crdtrack.access.store import Token
from crdtrack.access.views import NewToken, TokenView, token_view
from crdtrack.config.fields import Duration
from crdtrack.db.database import Transaction
from crdtrack.model.errors import BadInput, Conflict, Forbidden, NotFound
from crdtrack.model.people import RESERVED_NAMES, Actor, Role
from crdtrack.model.text import is_text, one_line
from crdtrack.service import Service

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
        if (old := store.token_named(tx, name)) and not old.has_expired(now):
            raise Conflict(f"a token named {name} exists: revoke it, or choose another name")
        store.remove_token(tx, name)
        secret = store.add_token(tx, owner, now, actor.name, expires_at)
        details = store.actor_columns(owner)
        audit.record(tx, now, actor, "token.create", expires_at=expires_at, **details)
        stored = store.token_named(tx, name)
    assert stored
    return NewToken(token=secret, **dict(token_view(stored, now)))


def create_token(service: Service, actor: Actor, owner: Actor) -> str:
    """A token that stands for `owner` until it is revoked."""
    return issue_token(service, actor, owner.name, owner.role, owner.sees_restricted).token


def revoke_token(service: Service, actor: Actor, name: str) -> TokenView:
    """Whoever signed in with it is signed out."""
    actor.require(Role.ADMIN, "revoking a token")
    with service.database.write() as tx:
        token = store.token_named(tx, name) if is_text(name) else None
        if token is None:
            raise NotFound(f"there is no token named {name}")
        store.remove_token(tx, name)
        audit.record(tx, service.now(), actor, "token.revoke", name=name)
    return token_view(token, service.now())


def token_owner(service: Service, secret: str) -> Actor | None:
    with service.database.read() as tx:
        token = store.token_with_secret(tx, secret)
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


def sign_in_with_token(service: Service, secret: str) -> str | None:
    """The secret of a session that ends no later than the token. None if that is not valid."""
    with service.database.read() as tx:  # So that a wrong guess takes no write lock.
        if store.token_with_secret(tx, secret) is None:
            return None
    with service.database.write() as tx:
        token = store.token_with_secret(tx, secret)
        if token is None or token.has_expired(service.now()):
            return None
        return _start(service, tx, token.owner, token)


def sign_in_as(service: Service, person: Actor) -> str:
    """The secret of a session for someone whom the identity provider has vouched for."""
    with service.database.write() as tx:
        return _start(service, tx, person, None)


def sign_out(service: Service, secret: str) -> None:
    with service.database.write() as tx:
        store.remove_session(tx, secret)


def session_owner(service: Service, secret: str) -> Actor | None:
    with service.database.read() as tx:
        return store.session_owner(tx, secret, service.now())


def cookie_key(service: Service) -> str:
    """What signs cookies, made by the first process to ask. Knowing it signs nobody in."""
    with service.database.read() as tx:
        if key := store.cookie_key(tx):
            return key
    with service.database.write() as tx:
        return store.cookie_key(tx) or store.add_cookie_key(tx)


def _start(service: Service, tx: Transaction, actor: Actor, token: Token | None) -> str:
    now = service.now()
    expires_at = now + service.config.web.session_lifetime
    if token and token.expires_at:
        expires_at = min(expires_at, token.expires_at)
    store.remove_expired(tx, now)
    audit.record(
        tx,
        now,
        actor,
        "session.start",
        method="token" if token else "oidc",
        role=actor.role,
        sees_restricted=actor.sees_restricted,
    )
    return store.add_session(tx, actor, expires_at, token.id if token else None)

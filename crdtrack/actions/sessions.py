"""Signing in and out. Sessions live in the database, so every process knows each of them."""

from crdtrack.model.people import Actor, Token
from crdtrack.service import Service
from crdtrack.store import audit, sessions, tokens
from crdtrack.store.database import Transaction


def sign_in_with_token(service: Service, secret: str) -> str | None:
    """The secret of a session that ends no later than the token. None if that is not valid."""
    with service.database.read() as tx:  # So that a wrong guess takes no write lock.
        if tokens.token_with_secret(tx, secret) is None:
            return None
    with service.database.write() as tx:
        token = tokens.token_with_secret(tx, secret)
        if token is None or token.has_expired(service.now()):
            return None
        return _start(service, tx, token.owner, token)


def sign_in_as(service: Service, person: Actor) -> str:
    """The secret of a session for someone whom the identity provider has vouched for."""
    with service.database.write() as tx:
        return _start(service, tx, person, None)


def sign_out(service: Service, secret: str) -> None:
    with service.database.write() as tx:
        sessions.remove_session(tx, secret)


def session_owner(service: Service, secret: str) -> Actor | None:
    with service.database.read() as tx:
        return sessions.session_owner(tx, secret, service.now())


def cookie_key(service: Service) -> str:
    """What signs cookies, made by the first process to ask. Knowing it signs nobody in."""
    with service.database.read() as tx:
        if key := sessions.cookie_key(tx):
            return key
    with service.database.write() as tx:
        return sessions.cookie_key(tx) or sessions.add_cookie_key(tx)


def _start(service: Service, tx: Transaction, actor: Actor, token: Token | None) -> str:
    now = service.now()
    expires_at = now + service.config.web.session_lifetime
    if token and token.expires_at:
        expires_at = min(expires_at, token.expires_at)
    sessions.remove_expired_sessions(tx, now)
    audit.record(
        tx,
        now,
        actor,
        "session.start",
        method="token" if token else "oidc",
        role=actor.role,
        sees_restricted=actor.sees_restricted,
    )
    return sessions.add_session(tx, actor, expires_at, token.id if token else None)

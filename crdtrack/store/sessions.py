"""Who is signed in. Only the hash of each session's secret is kept."""

import secrets
from datetime import datetime

from sqlalchemy import delete, insert, select

from crdtrack.model.people import Actor
from crdtrack.store.database import Transaction
from crdtrack.store.tables.people import sessions, signing_keys
from crdtrack.store.tokens import actor_columns, actor_of, hash_secret

_COOKIES = "cookies"


def add_session(tx: Transaction, actor: Actor, expires_at: datetime, token: int | None) -> str:
    secret = secrets.token_urlsafe(32)
    row = {"hash": hash_secret(secret), "token": token, "expires_at": expires_at}
    tx.execute(insert(sessions).values(row | actor_columns(actor)))
    return secret


def session_owner(tx: Transaction, secret: str, now: datetime) -> Actor | None:
    live = select(sessions).where(sessions.c.expires_at > now)
    row = tx.execute(live.where(sessions.c.hash == hash_secret(secret))).first()
    return actor_of(row) if row else None


def remove_session(tx: Transaction, secret: str) -> None:
    tx.execute(delete(sessions).where(sessions.c.hash == hash_secret(secret)))


def remove_expired_sessions(tx: Transaction, now: datetime) -> None:
    tx.execute(delete(sessions).where(sessions.c.expires_at <= now))


def cookie_key(tx: Transaction) -> str | None:
    found: str | None = tx.scalar(
        select(signing_keys.c.secret).where(signing_keys.c.purpose == _COOKIES)
    )
    return found


def add_cookie_key(tx: Transaction) -> str:
    secret = secrets.token_urlsafe(32)
    tx.execute(insert(signing_keys).values(purpose=_COOKIES, secret=secret))
    return secret

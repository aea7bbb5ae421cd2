"""API tokens. Only their hashes are kept."""

import hashlib
import secrets
from datetime import datetime
from typing import Any

from sqlalchemy import Row, delete, select

from crdtrack.model.people import Actor, Role, Token
from crdtrack.store.database import Transaction
from crdtrack.store.tables.people import tokens
from crdtrack.store.values import insert_row


def add_token(
    tx: Transaction, owner: Actor, now: datetime, created_by: str, expires_at: datetime | None
) -> str:
    secret = f"crdtrack_{secrets.token_urlsafe(32)}"
    insert_row(
        tx,
        tokens,
        hash=hash_secret(secret),
        created_at=now,
        created_by=created_by,
        expires_at=expires_at,
        **actor_columns(owner),
    )
    return secret


def remove_token(tx: Transaction, name: str) -> None:
    """The sessions that were started with it go too."""
    tx.execute(delete(tokens).where(tokens.c.name == name))


def token_named(tx: Transaction, name: str) -> Token | None:
    row = tx.execute(select(tokens).where(tokens.c.name == name)).first()
    return _token(row) if row else None


def token_with_secret(tx: Transaction, secret: str) -> Token | None:
    row = tx.execute(select(tokens).where(tokens.c.hash == hash_secret(secret))).first()
    return _token(row) if row else None


def list_tokens(tx: Transaction, *, after: int, limit: int | None) -> list[Token]:
    query = select(tokens).where(tokens.c.id > after).order_by(tokens.c.id).limit(limit)
    return [_token(row) for row in tx.execute(query)]


def hash_secret(secret: str) -> str:
    # 256 random bits need neither salt nor a slow hash.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def actor_columns(actor: Actor) -> dict[str, Any]:
    return {"name": actor.name, "role": actor.role, "sees_restricted": actor.sees_restricted}


def actor_of(row: Row[Any]) -> Actor:
    return Actor(row.name, Role(row.role), row.sees_restricted)


def _token(row: Row[Any]) -> Token:
    return Token(row.id, actor_of(row), row.created_at, row.created_by, row.expires_at)

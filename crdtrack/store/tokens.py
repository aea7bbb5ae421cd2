"""API tokens. Only their hashes are kept."""

import hashlib
import secrets
from datetime import datetime

from sqlalchemy import delete, select

from crdtrack.model.errors import Conflict
from crdtrack.model.people import Actor, Role
from crdtrack.store.database import Transaction
from crdtrack.store.tables.people import tokens
from crdtrack.store.values import insert_row


def add_token(tx: Transaction, owner: Actor, now: datetime) -> str:
    if tx.scalar(select(tokens.c.id).where(tokens.c.name == owner.name)):
        raise Conflict(f"a token named {owner.name} exists: revoke it, or choose another name")
    token = f"crdtrack_{secrets.token_urlsafe(32)}"
    insert_row(
        tx,
        tokens,
        hash=_hash(token),
        created_at=now,
        name=owner.name,
        role=owner.role,
        sees_restricted=owner.sees_restricted,
    )
    return token


def remove_token(tx: Transaction, name: str) -> bool:
    return bool(tx.execute(delete(tokens).where(tokens.c.name == name)).rowcount)


def owner_of(tx: Transaction, token: str) -> Actor | None:
    row = tx.execute(select(tokens).where(tokens.c.hash == _hash(token))).first()
    return Actor(row.name, Role(row.role), row.sees_restricted) if row else None


def _hash(token: str) -> str:
    # 256 random bits need neither salt nor a slow hash.
    return hashlib.sha256(token.encode()).hexdigest()

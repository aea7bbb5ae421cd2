"""Messages that were decided on, until their destination has them."""

import uuid
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Update, func, or_, select, update

from crdtrack.model.messages import Message, MessageType
from crdtrack.store.database import Transaction
from crdtrack.store.tables.outbox import outbox
from crdtrack.store.values import insert_row, matching

LEASE = timedelta(minutes=5)
"""Longer than any one attempt can take. After it, the holder is taken for dead."""


def enqueue(
    tx: Transaction,
    kind: MessageType,
    key: object,
    destination: str,
    body: dict[str, Any],
    now: datetime,
) -> None:
    """Does nothing if this destination ever had a message of this type and key."""
    identity = {"key": f"{kind}:{key}", "destination": destination}
    if tx.scalar(select(outbox.c.id).where(matching(outbox, **identity))) is None:
        uid = f"msg_{uuid.uuid4().hex}"
        times = {"created_at": now, "due_at": now}
        insert_row(
            tx,
            outbox,
            uid=uid,
            type=kind,
            body=body,
            attempts=0,
            refused=False,
            **identity,
            **times,
        )


def waiting(
    tx: Transaction, destinations: Collection[str], now: datetime, *, due_only: bool
) -> list[tuple[int, str]]:
    """The id and destination of each message that could be claimed, oldest first."""
    query = select(outbox.c.id, outbox.c.destination).order_by(outbox.c.id)
    query = query.where(_claimable(now), outbox.c.destination.in_(destinations))
    rows = tx.execute(query.where(outbox.c.due_at <= now) if due_only else query)
    return [(row.id, row.destination) for row in rows]


def count_waiting(tx: Transaction, destination: str) -> int:
    """Those that were refused are left out, or a few that are stuck would stop all others."""
    waiting = outbox.c.done_at.is_(None) & (outbox.c.destination == destination)
    return tx.scalar(select(func.count()).where(waiting, ~outbox.c.refused)) or 0


def undelivered(tx: Transaction, kind: MessageType, key: object) -> dict[int, str | None]:
    """The last error of each unfinished message of this type and key, by id."""
    query = select(outbox.c.id, outbox.c.last_error).where(outbox.c.done_at.is_(None))
    rows = tx.execute(query.where(outbox.c.key == f"{kind}:{key}"))
    return {row.id: row.last_error for row in rows}


def last_errors(tx: Transaction) -> dict[str, str]:
    """For each destination with a message that has failed and still waits."""
    failed = outbox.c.done_at.is_(None) & outbox.c.last_error.is_not(None)
    query = select(outbox.c.destination, outbox.c.last_error).where(failed).order_by(outbox.c.id)
    return {row.destination: row.last_error for row in tx.execute(query)}


def claim(tx: Transaction, message_id: int, now: datetime) -> Message | None:
    """Take the lease, unless the message is done or someone else holds it."""
    claimed = (
        update(outbox)
        .where(outbox.c.id == message_id, _claimable(now))
        .values(leased_until=now + LEASE, attempts=outbox.c.attempts + 1)
    )
    row = tx.execute(claimed.returning(*outbox.c)).first()
    if row is None:
        return None
    return Message(row.id, row.uid, MessageType(row.type), row.destination, row.body, row.attempts)


def renew(tx: Transaction, message: Message, now: datetime) -> bool:
    """False if the lease has passed to someone else."""
    return bool(tx.execute(_held(message).values(leased_until=now + LEASE)).rowcount)


def finish(tx: Transaction, message: Message, now: datetime, note: str | None = None) -> bool:
    """False if the lease has passed to someone else, whose word then counts."""
    done = _held(message).values(done_at=now, leased_until=None, last_error=note)
    return bool(tx.execute(done).rowcount)


def put_off(
    tx: Transaction, message: Message, until: datetime, error: str, *, refused: bool
) -> None:
    values = {"due_at": until, "leased_until": None, "last_error": error, "refused": refused}
    tx.execute(_held(message).values(values))


def _claimable(now: datetime) -> ColumnElement[bool]:
    free = or_(outbox.c.leased_until.is_(None), outbox.c.leased_until <= now)
    return outbox.c.done_at.is_(None) & free


def _held(message: Message) -> Update:
    ours = matching(outbox, id=message.id, attempts=message.attempt)
    return update(outbox).where(ours, outbox.c.done_at.is_(None))

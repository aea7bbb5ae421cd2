"""Events, the messages that wait for each destination, and how their delivery went."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, Update, exists, func, or_, select, update

from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    row_with,
    rows_with,
    run,
)
from crdtrack.db.tables.service import destinations, events, outbox
from crdtrack.db.tables.service import destinations as destination_rows
from crdtrack.db.values import insert_row, matching, upsert
from crdtrack.model.bugs import BugId
from crdtrack.model.messages import DeliveryState, Message, MessageType

LEASE = timedelta(minutes=5)
"""Longer than any one attempt can take. After it, the holder is taken for dead."""
LONGEST_HOLD = timedelta(hours=7)
"""Longer than any lease, retry or pause. A longer one was timed by a clock that ran ahead."""
_WAITS = outbox.c.state == DeliveryState.WAITING


def key_of(kind: MessageType, key: object) -> str:
    """What an event and its messages have in common."""
    return f"{kind}:{key}"


def _holds(until: ColumnElement[datetime], now: datetime, latest: datetime) -> ColumnElement[bool]:
    """`latest` is `LONGEST_HOLD` from now."""
    return (until > now) & (until <= latest)


def enqueue(
    tx: Transaction,
    kind: MessageType,
    key: object,
    destination: str,
    body: dict[str, Any],
    now: datetime,
) -> None:
    """Does nothing if this destination ever had a message of this type and key."""
    identity = {"key": key_of(kind, key), "destination": destination}
    earlier = rows_with(tx, outbox.c.key, [identity["key"]])
    if all(row.destination != destination for row in earlier):
        uid = f"msg_{uuid.uuid4().hex}"
        times = {"created_at": now, "queued_at": now, "due_at": now}
        insert_row(
            tx,
            outbox,
            uid=uid,
            type=kind,
            body=body,
            bug=body.get("bug") if kind.is_write else None,
            state=DeliveryState.WAITING,
            attempts=0,
            failures=0,
            refused=False,
            **identity,
            **times,
        )


def waiting(
    tx: Transaction, destinations: Collection[str], now: datetime, *, due_only: bool
) -> list[tuple[int, str]]:
    """The id and destination of each message that could be claimed, oldest first.

    A destination that asked for a pause gets it, whatever `due_only` says.
    """

    def query(*times: datetime) -> Select[Any]:
        c = destination_rows.c
        is_paused = exists().where(c.name == outbox.c.destination, _holds(c.paused_until, *times))
        found = select(outbox.c.id, outbox.c.destination).where(_claimable(*times), ~is_paused)
        return (found.where(~_holds(outbox.c.due_at, *times)) if due_only else found).order_by(
            outbox.c.id
        )

    rows = run(tx, query, now, now + LONGEST_HOLD).all()
    # Not in SQL, where it would tempt the planner to walk a destination's whole history.
    return [(row.id, row.destination) for row in rows if row.destination in destinations]


def count_waiting(tx: Transaction, destination: str) -> int:
    """Those that were refused are left out, or a few that are stuck would stop all others."""

    def query(name: str) -> Select[Any]:
        return select(func.count().filter(outbox.c.destination == name, ~outbox.c.refused)).where(
            _WAITS
        )

    return run(tx, query, destination).scalar() or 0


def undelivered(tx: Transaction, kind: MessageType, key: object) -> dict[int, str | None]:
    """The last error of each unfinished message of this type and key, by id."""
    query = select(outbox.c.id, outbox.c.last_error).where(_WAITS)
    rows = tx.execute(query.where(outbox.c.key == key_of(kind, key)))
    return {row.id: row.last_error for row in rows}


def last_errors(tx: Transaction) -> dict[str, str]:
    """For each destination with a message that has failed and still waits."""
    failed = _WAITS & outbox.c.last_error.is_not(None)
    query = select(outbox.c.destination, outbox.c.last_error).where(failed).order_by(outbox.c.id)
    return {row.destination: row.last_error for row in tx.execute(query)}


def ahead_of(tx: Transaction, message_id: int) -> list[int]:
    """The writes to the same bug that must finish first, in order."""
    bug = tx.scalar(select(outbox.c.bug).where(outbox.c.id == message_id))
    if bug is None:
        return []
    query = select(outbox.c.id).where(outbox.c.bug == bug, _WAITS, outbox.c.id < message_id)
    return list(tx.scalars(query.order_by(outbox.c.id)))


def claim(tx: Transaction, message_id: int, now: datetime) -> Message | None:
    """Take the lease, unless the message is done, held, or behind another write to its bug."""

    def claimed(key: int, *times: datetime) -> Update:
        free = update(outbox).where(outbox.c.id == key, _claimable(*times))
        return free.values(attempts=outbox.c.attempts + 1).returning(*outbox.c)

    row = run(tx, claimed, message_id, now, now + LONGEST_HOLD, leased_until=now + LEASE).first()
    if row is None:
        return None
    return Message(
        id=row.id,
        uid=row.uid,
        type=MessageType(row.type),
        destination=row.destination,
        body=row.body,
        attempt=row.attempts,
        queued_at=row.queued_at,
        failures=row.failures,
    )


def renew(tx: Transaction, message: Message, now: datetime) -> bool:
    """False if the lease has passed to someone else."""
    return _update_held(tx, message, leased_until=now + LEASE)


def remember(tx: Transaction, message: Message, **notes: str) -> None:
    """Add to the body, for the attempts that follow."""
    _update_held(tx, message, body=message.body | notes)


def finish(tx: Transaction, message: Message, now: datetime, note: str | None = None) -> bool:
    """False if the lease has passed to someone else, whose word then counts."""
    state = DeliveryState.DROPPED if note else DeliveryState.DELIVERED
    return _end(tx, message, now, state, note)


def give_up(tx: Transaction, message: Message, now: datetime, error: str) -> bool:
    """Make it a dead letter. False if the lease has passed to someone else."""
    assert not message.type.is_write, "a write waits until it is made or withdrawn"
    return _end(tx, message, now, DeliveryState.DEAD, error)


def put_off(
    tx: Transaction, message: Message, until: datetime, error: str, *, refused: bool
) -> None:
    values = {"due_at": until, "leased_until": None, "last_error": error, "refused": refused}
    _update_held(tx, message, **values, failures=message.failures + 1)


def requeue(tx: Transaction, destination: str, now: datetime, message_id: int | None) -> list[int]:
    """Start afresh with one message or, given none, with the destination's dead letters."""
    chosen = outbox.c.id == message_id if message_id else outbox.c.state == DeliveryState.DEAD
    again = update(outbox).where(chosen, outbox.c.destination == destination)
    again = again.values(
        state=DeliveryState.WAITING, done_at=None, queued_at=now, due_at=now, failures=0
    )
    return sorted(tx.scalars(again.returning(outbox.c.id)))


def _end(
    tx: Transaction, message: Message, now: datetime, state: DeliveryState, note: str | None
) -> bool:
    return _update_held(tx, message, state=state, done_at=now, leased_until=None, last_error=note)


def _claimable(*times: datetime) -> ColumnElement[bool]:
    free = or_(outbox.c.leased_until.is_(None), ~_holds(outbox.c.leased_until, *times))
    other = outbox.alias("other")
    is_behind = exists().where(
        other.c.bug == outbox.c.bug,
        other.c.state == DeliveryState.WAITING,
        or_(other.c.id < outbox.c.id, _holds(other.c.leased_until, *times)),
    )
    return _WAITS & free & ~is_behind


def _update_held(tx: Transaction, message: Message, **values: object) -> bool:
    def held(key: int, attempt: int) -> Update:
        return update(outbox).filter_by(id=key, attempts=attempt).where(_WAITS)

    return bool(run(tx, held, message.id, message.attempt, **values).rowcount)


@dataclass(frozen=True)
class RecordedEvent:
    id: int
    body: dict[str, Any]


def is_recorded(tx: Transaction, kind: MessageType, key: object) -> bool:
    return row_with(tx, events.c.key, key_of(kind, key)) is not None


def record_event(
    tx: Transaction,
    kind: MessageType,
    key: object,
    body: dict[str, Any],
    now: datetime,
) -> int:
    bug = body["data"].get("bug")
    return insert_row(
        tx, events, key=key_of(kind, key), type=kind, bug=bug, body=body, created_at=now
    )


def list_events(
    tx: Transaction, *, kind: MessageType | None, bug: BugId | None, after: int, limit: int | None
) -> list[RecordedEvent]:
    """Newest first."""
    query = select(events.c.id, events.c.body).where(matching(events, type=kind, bug=bug))
    query = query.where(events.c.id < after) if after else query
    return [
        RecordedEvent(row.id, row.body)
        for row in tx.execute(query.order_by(events.c.id.desc()).limit(limit))
    ]


@dataclass(frozen=True)
class Delivery:
    id: int
    uid: str
    type: MessageType
    destination: str
    event: int | None
    bug: BugId | None
    state: DeliveryState
    attempts: int
    created_at: datetime
    due_at: datetime
    done_at: datetime | None
    last_error: str | None


@dataclass(frozen=True)
class Backlog:
    waiting: int = 0
    oldest: datetime | None = None
    """When the message that has waited longest was queued."""
    dead: int = 0


@dataclass(frozen=True)
class LastAttempts:
    """A destination's latest success and latest failure."""

    delivered_at: datetime | None = None
    failed_at: datetime | None = None
    last_error: str | None = None
    last_error_bug: BugId | None = None
    paused_until: datetime | None = None
    gone_url: str | None = None
    """The hash of a URL that answered 410."""


def list_deliveries(
    tx: Transaction,
    *,
    delivery: int | None = None,
    destination: str | None = None,
    state: DeliveryState | None = None,
    event: int | None = None,
    after: int = 0,
    limit: int | None = None,
) -> list[Delivery]:
    """Newest first."""
    names = [field.name for field in fields(Delivery) if field.name != "event"]
    query = (
        select(*(outbox.c[name] for name in names), events.c.id.label("event"))
        .outerjoin_from(outbox, events, events.c.key == outbox.c.key)
        .where(matching(outbox, id=delivery, destination=destination, state=state))
        .where(matching(events, id=event))
    )
    query = query.where(outbox.c.id < after) if after else query
    return [
        replace(
            Delivery(**row._asdict()), type=MessageType(row.type), state=DeliveryState(row.state)
        )
        for row in tx.execute(query.order_by(outbox.c.id.desc()).limit(limit))
    ]


def backlogs(tx: Transaction) -> dict[str, Backlog]:
    """For each destination with a waiting message or a dead letter, in one query."""
    waits = outbox.c.state == DeliveryState.WAITING
    query = select(
        outbox.c.destination,
        outbox.c.state,
        func.count().label("messages"),
        func.min(outbox.c.queued_at).filter(waits).label("oldest"),
    ).where(outbox.c.state.in_([DeliveryState.WAITING, DeliveryState.DEAD]))
    found: dict[str, Backlog] = {}
    # By state first, so that the planner takes that index and skips all that was delivered.
    for row in tx.execute(query.group_by(outbox.c.state, outbox.c.destination)):
        known = found.get(row.destination, Backlog())
        found[row.destination] = (
            Backlog(row.messages, row.oldest, known.dead)
            if row.state == DeliveryState.WAITING
            else Backlog(known.waiting, known.oldest, row.messages)
        )
    return found


def last_attempts(tx: Transaction) -> dict[str, LastAttempts]:
    rows = [row._asdict() for row in tx.execute(select(destinations))]
    return {row.pop("name"): LastAttempts(**row) for row in rows}


def record_success(tx: Transaction, message: Message, now: datetime) -> None:
    _save_destination(tx, message.destination, delivered_at=now, paused_until=None, gone_url=None)


def record_failure(tx: Transaction, message: Message, now: datetime, error: str) -> None:
    bug = message.body.get("bug")
    _save_destination(tx, message.destination, failed_at=now, last_error=error, last_error_bug=bug)


def pause_destination(tx: Transaction, destination: str, until: datetime) -> None:
    _save_destination(tx, destination, paused_until=until)


def mark_gone(tx: Transaction, destination: str, url_hash: str | None) -> None:
    """None takes the mark off."""
    _save_destination(tx, destination, gone_url=url_hash)


def is_paused(tx: Transaction, destination: str, now: datetime) -> bool:
    row = row_with(tx, destinations.c.name, destination)
    return bool(row and row.paused_until and now < row.paused_until <= now + LONGEST_HOLD)


def _save_destination(tx: Transaction, name: str, **values: object) -> None:
    upsert(tx, destinations, {"name": name}, **values)

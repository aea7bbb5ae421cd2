"""How messages and their destinations fared."""

from dataclasses import dataclass, fields, replace
from datetime import datetime

from sqlalchemy import func, select

from crdtrack.model.messages import DeliveryState, Message, MessageType
from crdtrack.store.database import Transaction
from crdtrack.store.outbox import holds
from crdtrack.store.tables.outbox import destinations, events, outbox
from crdtrack.store.values import matching, upsert


@dataclass(frozen=True)
class Delivery:
    id: int
    uid: str
    type: MessageType
    destination: str
    event: int | None
    bug: int | None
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
    last_error_bug: int | None = None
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
    _save(tx, message.destination, delivered_at=now, paused_until=None, gone_url=None)


def record_failure(tx: Transaction, message: Message, now: datetime, error: str) -> None:
    bug = message.body.get("bug")
    _save(tx, message.destination, failed_at=now, last_error=error, last_error_bug=bug)


def pause(tx: Transaction, destination: str, until: datetime) -> None:
    _save(tx, destination, paused_until=until)


def mark_gone(tx: Transaction, destination: str, url_hash: str | None) -> None:
    """None takes the mark off."""
    _save(tx, destination, gone_url=url_hash)


def is_paused(tx: Transaction, destination: str, now: datetime) -> bool:
    paused = select(holds(destinations.c.paused_until, now))
    return bool(tx.scalar(paused.where(destinations.c.name == destination)))


def _save(tx: Transaction, name: str, **values: object) -> None:
    upsert(tx, destinations, {"name": name}, **values)

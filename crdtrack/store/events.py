"""What happened, whether or not any destination wanted to hear of it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import insert, select

from crdtrack.model.messages import MessageType
from crdtrack.store.database import Transaction
from crdtrack.store.outbox import key_of
from crdtrack.store.tables.outbox import events, stale_spells
from crdtrack.store.values import insert_row, matching


@dataclass(frozen=True)
class RecordedEvent:
    id: int
    body: dict[str, Any]


def is_recorded(tx: Transaction, kind: MessageType, key: object) -> bool:
    return tx.scalar(select(events.c.id).where(events.c.key == key_of(kind, key))) is not None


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
    tx: Transaction, *, kind: MessageType | None, bug: int | None, after: int, limit: int | None
) -> list[RecordedEvent]:
    """Newest first."""
    query = select(events.c.id, events.c.body).where(matching(events, type=kind, bug=bug))
    query = query.where(events.c.id < after) if after else query
    return [
        RecordedEvent(row.id, row.body)
        for row in tx.execute(query.order_by(events.c.id.desc()).limit(limit))
    ]


def spell_noticed_at(tx: Transaction, spell: str) -> datetime | None:
    """A spell is one stretch of time in which a stream is stale."""
    query = select(stale_spells.c.noticed_at).where(stale_spells.c.key == spell)
    noticed_at: datetime | None = tx.scalar(query)
    return noticed_at


def notice_spell(tx: Transaction, spell: str, now: datetime) -> None:
    if spell_noticed_at(tx, spell) is None:
        tx.execute(insert(stale_spells).values(key=spell, noticed_at=now))

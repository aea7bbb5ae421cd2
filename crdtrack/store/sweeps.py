"""Which bugs to ask for again: those that may have been hidden, and the rest in turn."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from sqlalchemy import case, delete, literal, select, update

from crdtrack.store.database import Transaction
from crdtrack.store.tables.bugs import bugs
from crdtrack.store.tables.queue import queued_bugs, readable_bugs, sweeps
from crdtrack.store.values import batches, insert_rows


def sweep_began_at(tx: Transaction, settings: str) -> datetime | None:
    """None if the mirror last ran under other settings, or never."""
    query = select(sweeps.c.began_at).where(sweeps.c.settings == settings)
    began_at: datetime | None = tx.scalar(query)
    return began_at


def save_sweep(tx: Transaction, settings: str, began_at: datetime) -> None:
    tx.execute(delete(sweeps))
    insert_rows(tx, sweeps, [{"settings": settings, "began_at": began_at}])


def unread_since(tx: Transaction, moment: datetime, limit: int | None) -> list[int]:
    """Of mirrored and queued bugs alike, those that were read longest ago, by number."""
    found = {
        (read_at, bug_id)
        for c in (bugs.c, queued_bugs.c)
        for read_at, bug_id in tx.execute(
            select(c.read_at, c.id).where(c.read_at < moment).order_by(c.read_at, c.id).limit(limit)
        )
    }
    return sorted({bug_id for _, bug_id in sorted(found)[:limit]})


def redate_readings(tx: Transaction, later_than: datetime, to: datetime) -> None:
    """A reading that a wrong clock dated ahead would pass for newer than every true one."""
    c = bugs.c
    times = {
        each.name: case((each > later_than, literal(to, each.type)), else_=each)
        for each in (c.read_at, c.status_by, c.left_qa_by)
    }
    tx.execute(update(bugs).where(c.read_at > later_than).values(times))
    tx.execute(update(queued_bugs).where(queued_bugs.c.read_at > later_than).values(read_at=to))


def readable_in_products(tx: Transaction) -> list[int]:
    c = readable_bugs.c
    return list(tx.scalars(select(c.id).where(c.in_products).order_by(c.id)))


def readable_elsewhere(tx: Transaction) -> list[int]:
    """The mirrored bugs of products that are not configured."""
    c = readable_bugs.c
    return list(tx.scalars(select(c.id).join(bugs, bugs.c.id == c.id).where(~c.in_products)))


def note_readable(tx: Transaction, in_products: Mapping[int, bool], gone: Iterable[int]) -> None:
    for batch in batches([*in_products, *gone]):
        tx.execute(delete(readable_bugs).where(readable_bugs.c.id.in_(batch)))
    rows = ({"id": bug_id, "in_products": each} for bug_id, each in in_products.items())
    insert_rows(tx, readable_bugs, rows)

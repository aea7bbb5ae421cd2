"""The round in which every bug that we hold is asked for once."""

from datetime import datetime

from sqlalchemy import delete, select

from crdtrack.store.database import Transaction
from crdtrack.store.tables.bugs import bugs
from crdtrack.store.tables.queue import queued_bugs, sweeps
from crdtrack.store.values import insert_rows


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

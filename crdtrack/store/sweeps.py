"""The round in which every bug that we hold is asked for once."""

from datetime import datetime

from sqlalchemy import delete, select, union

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
    """Mirrored and queued bugs alike, by number."""
    each = (select(table.c.id).where(table.c.read_at < moment) for table in (bugs, queued_bugs))
    return list(tx.scalars(union(*each).order_by("id").limit(limit)))

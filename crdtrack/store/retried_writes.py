"""Writes that were tried more than once. An attempt that timed out may still be applied."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, select

from crdtrack.store.database import Transaction
from crdtrack.store.tables.bugs import retried_writes
from crdtrack.store.values import upsert


@dataclass(frozen=True)
class RetriedWrite:
    marker: str
    bug_id: int
    retried_at: datetime
    changed_at: datetime | None
    """The bug's last change that is accounted for."""
    checked_at: datetime | None = None
    """When its history was last read, by the tracker's clock."""


def save_retried_write(tx: Transaction, write: RetriedWrite) -> None:
    values = dict(vars(write))
    upsert(tx, retried_writes, {"marker": values.pop("marker")}, **values)


def list_retried_writes(tx: Transaction) -> list[RetriedWrite]:
    return [RetriedWrite(**row._asdict()) for row in tx.execute(select(retried_writes))]


def forget_retried_write(tx: Transaction, write: RetriedWrite) -> None:
    tx.execute(delete(retried_writes).where(retried_writes.c.marker == write.marker))

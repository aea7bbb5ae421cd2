"""Times that were stored while this machine's clock ran ahead."""

from datetime import datetime, timedelta

from sqlalchemy import exists, func, or_, select, update

from crdtrack.store.database import Transaction
from crdtrack.store.tables.bugs import verifications
from crdtrack.store.tables.builds import builds
from crdtrack.store.tables.errata import waivers

_COMPARED = (
    builds.c.scanned_at,
    builds.c.absent_at,
    verifications.c.decided_at,
    verifications.c.overruled_at,
    waivers.c.created_at,
)
"""Decisions ask which of these came first."""
_RECENT_BUILDS = 1000
"""Every sync looks, and a wrong time is among the latest."""


def has_times_after(tx: Transaction, moment: datetime) -> bool:
    is_recent = builds.c.id > select(func.max(builds.c.id) - _RECENT_BUILDS).scalar_subquery()
    late = (
        exists().where(column > moment, *([is_recent] if column.table is builds else []))
        for column in _COMPARED
    )
    return bool(tx.scalar(select(or_(*late))))


def redate(tx: Transaction, now: datetime) -> None:
    """Move the times after `now` to just before it, in the order that they have."""
    late = [
        (at, column, row_id)
        for column in _COMPARED
        for at, row_id in tx.execute(select(column, column.table.c.id).where(column > now))
    ]
    newest_first = sorted({at for at, _, _ in late}, reverse=True)
    moved = {at: now - timedelta(microseconds=n) for n, at in enumerate(newest_first)}
    for at, column, row_id in late:
        table = column.table
        tx.execute(update(table).where(table.c.id == row_id).values({column.name: moved[at]}))

"""A restore that no admin has confirmed yet, so that the data may lack people's decisions."""

from datetime import datetime

from sqlalchemy import delete, select

from crdtrack.store.database import Transaction
from crdtrack.store.tables.bugs import unconfirmed_restores
from crdtrack.store.values import insert_rows


def unconfirmed_restore(tx: Transaction) -> datetime | None:
    """When the database was restored, if that is yet to be confirmed."""
    at: datetime | None = tx.scalar(select(unconfirmed_restores.c.at))
    return at


def record_restore(tx: Transaction, at: datetime) -> None:
    forget_restore(tx)
    insert_rows(tx, unconfirmed_restores, [{"at": at}])


def forget_restore(tx: Transaction) -> None:
    tx.execute(delete(unconfirmed_restores))

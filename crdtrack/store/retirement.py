"""Which streams the stored failures treat as retired."""

from collections.abc import Collection

from sqlalchemy import delete, select

from crdtrack.store.database import Transaction
from crdtrack.store.tables.jobs import retired_streams
from crdtrack.store.values import insert_rows


def retired_ids(tx: Transaction) -> set[int]:
    return set(tx.scalars(select(retired_streams.c.stream_id)))


def save_retired_ids(tx: Transaction, stream_ids: Collection[int]) -> None:
    tx.execute(delete(retired_streams))
    insert_rows(tx, retired_streams, ({"stream_id": each} for each in stream_ids))

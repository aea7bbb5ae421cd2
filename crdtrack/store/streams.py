"""Streams, and how their polls went."""

from datetime import datetime

from sqlalchemy import select, update

from crdtrack.model.builds import Stream, StreamKind
from crdtrack.model.releases import Release
from crdtrack.store.database import Transaction
from crdtrack.store.tables import streams
from crdtrack.store.values import insert_row, release_columns, release_of


def all_streams(tx: Transaction) -> dict[str, Stream]:
    return {
        row.name: Stream(
            id=row.id,
            name=row.name,
            release=release_of(row),
            kind=StreamKind(row.kind),
            polled_at=row.polled_at,
            problem=row.problem,
            against=row.against,
        )
        for row in tx.execute(select(streams).order_by(streams.c.id))
    }


def save_stream(tx: Transaction, name: str, release: Release, kind: StreamKind) -> None:
    values = {"kind": kind, **release_columns(release)}
    if not tx.execute(update(streams).where(streams.c.name == name).values(values)).rowcount:
        insert_row(tx, streams, name=name, **values)


def record_poll(tx: Transaction, stream: Stream, at: datetime) -> None:
    tx.execute(update(streams).where(streams.c.id == stream.id).values(polled_at=at, problem=None))


def record_failed_poll(tx: Transaction, stream: Stream, problem: str) -> None:
    tx.execute(update(streams).where(streams.c.id == stream.id).values(problem=problem))


def set_against(tx: Transaction, stream: Stream, target: str | None, build_id: int | None) -> None:
    changed = update(streams).where(streams.c.id == stream.id)
    tx.execute(changed.values(against=target, against_id=build_id))

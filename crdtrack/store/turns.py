"""Builds that workers read side by side, and that enter the history one after another."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import delete, select

from crdtrack.model.builds import Build
from crdtrack.store.builds import Scan, builds_by_id
from crdtrack.store.database import Transaction
from crdtrack.store.tables.jobs import turns
from crdtrack.store.values import Codec, insert_rows


@dataclass(frozen=True)
class Reading:
    """A scan whose CRDs and judgements are stored, and that no build points to yet."""

    scan: Scan
    rules_key: str


_READING = Codec[Reading | None](Reading | None)


def all_turns(tx: Transaction) -> dict[Build, Reading | None]:
    """In each stream's order. None while the build is still to be read."""
    rows = tx.execute(select(turns)).all()
    builds = builds_by_id(tx, [row.build_id for row in rows])
    rows = sorted(rows, key=lambda row: builds[row.build_id].position)
    return {builds[row.build_id]: _READING.load(row.reading) for row in rows}


def reserve_turns(tx: Transaction, builds: Collection[Build]) -> None:
    new = {build.id for build in builds} - set(tx.scalars(select(turns.c.build_id)))
    insert_rows(tx, turns, ({"build_id": build_id} for build_id in new))


def awaits_reading(tx: Transaction, build_id: int) -> bool:
    unread = select(turns.c.build_id).where(turns.c.reading.is_(None))
    return tx.scalar(unread.where(turns.c.build_id == build_id)) is not None


def save_reading(tx: Transaction, build: Build, reading: Reading) -> None:
    give_up_turn(tx, build)
    insert_rows(tx, turns, [{"build_id": build.id, "reading": _READING.dump(reading)}])


def give_up_turn(tx: Transaction, build: Build) -> None:
    tx.execute(delete(turns).where(turns.c.build_id == build.id))

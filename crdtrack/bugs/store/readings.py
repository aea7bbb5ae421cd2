"""How far each tracker has been read, and which of its bugs our account can read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    Select,
    Table,
    Text,
    case,
    cast,
    exists,
    func,
    literal,
    or_,
    select,
    update,
)

from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    delete_with,
    row_with,
    run,
)
from crdtrack.db.tables.bugs import (
    bugs,
    failed_readings,
    products,
    queued_bugs,
    readable_bugs,
    sweeps,
)
from crdtrack.db.values import (
    Codec,
    in_tracker,
    insert_rows,
    upsert,
)
from crdtrack.model.bugs import (
    BugId,
    ProductValues,
    from_sortable,
)

_CHOICES = Codec[ProductValues | None](ProductValues | None)


@dataclass(frozen=True)
class MirroredProduct:
    key: str
    changed_until: datetime | None = None
    """By the tracker's clock. The mirror has every change from before it."""
    read_at: datetime | None = None
    choices: ProductValues | None = None
    choices_read_at: datetime | None = None


def load_product(tx: Transaction, key: str) -> MirroredProduct:
    row = row_with(tx, products.c.key, key)
    if row is None:
        return MirroredProduct(key)
    return MirroredProduct(**{**row._asdict(), "choices": _CHOICES.load(row.choices)})


def save_product(tx: Transaction, product: MirroredProduct) -> None:
    delete_with(tx, products.c.key, [product.key])
    insert_rows(tx, products, [{**vars(product), "choices": _CHOICES.dump(product.choices)}])


def sweep_began_at(tx: Transaction, settings: str) -> datetime | None:
    """None if the mirror last ran under other settings, or never."""
    row = row_with(tx, sweeps.c.settings, settings)
    return row.began_at if row else None


def save_sweep(tx: Transaction, tracker: str, settings: str, began_at: datetime) -> None:
    upsert(tx, sweeps, {"tracker": tracker}, settings=settings, began_at=began_at)


def save_failed_reading(tx: Transaction, tracker: str, at: datetime, problem: str) -> None:
    upsert(tx, failed_readings, {"tracker": tracker}, at=at, problem=problem)


def forget_failed_reading(tx: Transaction, tracker: str) -> None:
    delete_with(tx, failed_readings.c.tracker, [tracker])


def load_failed_reading(tx: Transaction, tracker: str) -> tuple[datetime, str] | None:
    """When, and why."""
    row = row_with(tx, failed_readings.c.tracker, tracker)
    return (row.at, row.problem) if row else None


def unread_since(tx: Transaction, tracker: str, moment: datetime, limit: int | None) -> list[BugId]:
    """Of mirrored and queued bugs alike, those that were read longest ago, by number."""

    def oldest(table: Table) -> list[Any]:
        def query(end: datetime) -> Select[Any]:
            c = table.c
            unread = select(c.read_at, c.id).where(c.read_at < end, in_tracker(c.id, tracker))
            return unread.order_by(c.read_at, c.id).limit(limit)

        return [*map(tuple, run(tx, query, moment))]

    found = {*oldest(bugs), *oldest(queued_bugs)}
    return sorted({bug_id for _, bug_id in sorted(found)[:limit]})


def redate_readings(tx: Transaction, later_than: datetime, to: datetime) -> None:
    """Reset reading times that lie in the future, or no real reading could replace them."""

    def any_ahead(moment: datetime) -> Select[Any]:
        return select(
            or_(*(exists().where(each.c.read_at > moment) for each in (bugs, queued_bugs)))
        )

    if not run(tx, any_ahead, later_than).scalar():
        return
    c = bugs.c
    times = {
        each.name: case((each > later_than, literal(to, each.type)), else_=each)
        for each in (c.read_at, c.status_by, c.left_qa_by)
    }
    tx.execute(update(bugs).where(c.read_at > later_than).values(times))
    tx.execute(update(queued_bugs).where(queued_bugs.c.read_at > later_than).values(read_at=to))


def readable_in_products(tx: Transaction, tracker: str) -> list[BugId]:
    """In order. Every sync reads all of them, and one text is much quicker than so many rows."""

    def query() -> Select[Any]:
        c = readable_bugs.c
        names = func.aggregate_strings(cast(c.id, Text), " ")
        return select(names).where(c.in_products, in_tracker(c.id, tracker))

    return list(_bugs_named(run(tx, query).scalar() or ""))


@lru_cache(maxsize=4)
def _bugs_named(names: str) -> tuple[BugId, ...]:
    """Most syncs find the same ones as the last."""
    return tuple(map(from_sortable, sorted(names.split())))


def readable_elsewhere(tx: Transaction, tracker: str) -> list[BugId]:
    """The mirrored bugs of products that are not configured."""

    def query() -> Select[Any]:
        c = readable_bugs.c
        mirrored = select(c.id).join(bugs, bugs.c.id == c.id)
        return mirrored.where(~c.in_products, in_tracker(c.id, tracker))

    return list(run(tx, query).scalars())


def note_readable(
    tx: Transaction, in_products: Mapping[BugId, bool], gone: Iterable[BugId]
) -> None:
    delete_with(tx, readable_bugs.c.id, [*in_products, *gone])
    rows = ({"id": bug_id, "in_products": each} for bug_id, each in in_products.items())
    insert_rows(tx, readable_bugs, rows)

"""Helpers that the queries share."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import (
    Column,
    ColumnElement,
    Row,
    Select,
    Table,
    Text,
    Update,
    and_,
    bindparam,
    false,
    func,
    insert,
    or_,
    select,
    true,
    type_coerce,
    update,
)

from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    batches,
    run,
)
from crdtrack.model.bugs import Bug
from crdtrack.model.history import Subject
from crdtrack.model.releases import Release

T = TypeVar("T")

PARTS_PER_UNION = 200  # SQLite takes 500.


class Codec(Generic[T]):
    """Model values to and from a JSON column. Their field names are part of the stored format."""

    def __init__(self, kind: Any) -> None:
        self._adapter: TypeAdapter[T] = TypeAdapter(kind)

    def dump(self, value: T) -> Any:
        return self._adapter.dump_python(value, mode="json")

    def load(self, data: Any) -> T:
        return self._adapter.validate_python(data)


BUG = Codec[Bug](Bug)


def hash_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def insert_row(tx: Transaction, table: Table, **values: Any) -> int:
    row_id: int = run(tx, lambda: insert(table).returning(table.c.id), **values).scalar_one()
    return row_id


_insert = cache(insert)


def insert_rows(tx: Transaction, table: Table, rows: Iterable[dict[str, Any]]) -> None:
    for batch in batches(rows):
        tx.execute(_insert(table), batch)


def upsert(tx: Transaction, table: Table, identity: dict[str, Any], **values: Any) -> None:
    """Update the row with this identity, or add it. Writers take turns, so there is no race."""
    names = tuple(identity)

    def change(*key: object) -> Update:
        return update(table).filter_by(**dict(zip(names, key, strict=True)))

    if not run(tx, change, *identity.values(), **values).rowcount:
        insert_rows(tx, table, [identity | values])


def matching(table: Any, **values: Any) -> ColumnElement[bool]:
    """Equality on each named column. None leaves a column free."""
    tests = [table.c[name] == value for name, value in values.items() if value is not None]
    return and_(true(), *tests)


def among(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """For a query that is built once, and given its list when it runs."""
    return column.in_(bindparam(parameter, expanding=True))


def in_tracker(bug: ColumnElement[Any], tracker: str) -> ColumnElement[bool]:
    """Not as a range, which would tempt the planner away from better indexes."""
    return type_coerce(bug, Text).like(f"{tracker}:%")


def on_subjects(
    crd: ColumnElement[str], check: ColumnElement[str], subjects: Iterable[Subject]
) -> ColumnElement[bool]:
    crds: dict[str, list[str]] = {}
    for subject in sorted(subjects):
        crds.setdefault(subject.check, []).append(subject.crd)
    # Test suites bring thousands of checks, and SQLite takes at most 1,000 terms.
    checks: dict[tuple[str, ...], list[str]] = {}
    for name, its in crds.items():
        checks.setdefault(tuple(its), []).append(name)
    exact = or_(false(), *(check.in_(names) & crd.in_(its) for its, names in checks.items()))
    # The first part adds nothing, but lets the database use an index.
    return crd.in_({name for its in crds.values() for name in its}) & exact


def distinct_by_index(column: Column[Any]) -> Select[Any]:
    """An indexed column's values, and then NULL. Unlike DISTINCT, it skips the repeats."""
    found = select(func.min(column).label("value")).cte(recursive=True)
    following = select(func.min(column)).where(column > found.c.value).scalar_subquery()
    return select(found.union_all(select(following).where(found.c.value.is_not(None))))


def release_columns(release: Release | None) -> dict[str, str]:
    return {"product": release.product, "release": release.line} if release else {}


def release_of(row: Row[*tuple[Any, ...]]) -> Release:
    release = Release.of(row.product, row.release)
    assert release
    return release

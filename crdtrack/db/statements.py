"""Running statements that are built only once.

SQLAlchemy takes five times as long to build a statement, and to find it among those that it has
compiled, as to run it. So a store passes a function that builds it, and the values apart:

    run(tx, lambda name: select(streams).where(streams.c.name == name), "4.3.0-0.ci")
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import (
    Column,
    Connection,
    CursorResult,
    Executable,
    Row,
    bindparam,
    delete,
    select,
    update,
)

T = TypeVar("T")
AnyRow = Row[*tuple[Any, ...]]
Builder = Callable[..., Executable]

_PARAMETERS_PER_QUERY = 5000


def run(
    tx: Connection, build: Builder, /, *values: Any, **columns: Any
) -> CursorResult[*tuple[Any, ...]]:
    """`build` is given a placeholder for each value. `columns` are what an UPDATE or INSERT sets.

    A variable that `build` takes from the function around it is part of the statement, so each
    of its values makes another. Comparing with a placeholder for None matches no row.
    """
    variables = tuple([cell.cell_contents for cell in build.__closure__ or ()])
    built = _slot(build.__module__, build.__code__, variables)
    parameters = {f"p{number}": value for number, value in enumerate(values)}
    if not built:
        built.append(build(*map(bindparam, parameters)))
    return tx.execute(built[0], parameters | columns)


@lru_cache(maxsize=1000)
def _slot(_module: str, _code: object, _variables: tuple[object, ...]) -> list[Executable]:
    return []


def run_in_batches(
    tx: Connection, build: Builder, many: Iterable[Any], /, *values: Any, **columns: Any
) -> list[AnyRow]:
    """The first placeholder is for `in_`. With nothing in `many`, nothing is run."""
    rows: list[AnyRow] = []
    for batch in batches(many):
        result = run(tx, build, batch, *values, **columns)
        rows += result.all() if result.returns_rows else ()
    return rows


def row_with(tx: Connection, column: Column[Any], value: object) -> AnyRow | None:
    return run(tx, lambda key: select(column.table).where(column == key), value).first()


def rows_with(tx: Connection, column: Column[Any], values: Iterable[Any]) -> list[AnyRow]:
    """Whole rows. Those with one value are in the order of the table's key."""

    def query(some: list[Any]) -> Executable:
        return select(column.table).where(column.in_(some)).order_by(*column.table.primary_key)

    return run_in_batches(tx, query, values)


def update_with(tx: Connection, column: Column[Any], values: Iterable[Any], /, **new: Any) -> None:
    run_in_batches(tx, lambda some: update(column.table).where(column.in_(some)), values, **new)


def delete_with(tx: Connection, column: Column[Any], values: Iterable[Any]) -> None:
    run_in_batches(tx, lambda some: delete(column.table).where(column.in_(some)), values)


def batches(values: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(islice(remaining, _PARAMETERS_PER_QUERY)):
        yield batch

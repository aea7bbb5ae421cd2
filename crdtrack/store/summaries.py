"""Results of many builds at once, without their findings."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, func, select

from crdtrack.model.builds import Build
from crdtrack.model.history import NOT_HELD, Subject
from crdtrack.model.results import Outcome
from crdtrack.store.database import Transaction
from crdtrack.store.results import select_results, sheet_keys
from crdtrack.store.tables.builds import bases, builds, entries, judgements
from crdtrack.store.values import matching


class Failing(NamedTuple):
    operator: str
    crd: str
    check: str

    @property
    def subject(self) -> Subject:
        return Subject(self.crd, self.check)


class OperatorOutcome(NamedTuple):
    operator: str
    version: str | None
    """None stands for the build's own."""
    check: str
    outcome: str
    crds: int


class Shipped(NamedTuple):
    operator: str
    version: str | None
    crd: str


_Row = TypeVar("_Row", Failing, OperatorOutcome)


def failing_in(tx: Transaction, of: Iterable[Build]) -> dict[int, list[Failing]]:
    keys = entries.c.operator, entries.c.crd, bases.c.check
    return _summarise(tx, of, Failing, keys, matching(judgements, outcome=Outcome.FAIL))


def outcomes_by_operator(
    tx: Transaction, of: Iterable[Build], operator: str | None = None
) -> dict[int, list[OperatorOutcome]]:
    keys = entries.c.operator, entries.c.version, bases.c.check, judgements.c.outcome
    crds = func.count(entries.c.crd.distinct())
    return _summarise(tx, of, OperatorOutcome, keys, matching(entries, operator=operator), crds)


def shipped_in(
    tx: Transaction, of: Collection[Build], containing: str | None = None
) -> dict[int, list[Shipped]]:
    """`containing` is a part of the name of the CRD or of its operator, in any case."""
    query = (
        select(builds.c.id, entries.c.operator, entries.c.version, entries.c.crd)
        .join_from(builds, entries, entries.c.inventory_id == builds.c.inventory_id)
        .where(builds.c.id.in_([build.id for build in of]), entries.c.purpose.not_in(NOT_HELD))
    )
    if containing:
        crd, operator = (
            c.icontains(containing, autoescape=True) for c in entries.c["crd", "operator"]
        )
        query = query.where(crd | operator)
    found: dict[int, list[Shipped]] = {build.id: [] for build in of}
    for build_id, *rest in tx.execute(query.distinct().order_by(entries.c.crd, entries.c.operator)):
        found[build_id].append(Shipped(*rest))
    return found


def _summarise(
    tx: Transaction,
    of: Iterable[Build],
    row: type[_Row],
    keys: tuple[ColumnElement[Any], ...],
    only: ColumnElement[bool],
    *totals: ColumnElement[Any],
) -> dict[int, list[_Row]]:
    """Builds that have the same results are read once."""
    sheets = sheet_keys(tx, [build.id for build in of])
    read = {sheet: build_id for build_id, sheet in sheets.items()}
    query = select_results().with_only_columns(builds.c.id, *keys, *totals)
    query = query.where(builds.c.id.in_(list(read.values())), only)
    found = defaultdict(list)
    for build_id, *rest in tx.execute(query.group_by(builds.c.id, *keys).order_by(*keys)):
        found[build_id].append(row(*rest))
    return {build_id: found[read[sheet]] for build_id, sheet in sheets.items()}

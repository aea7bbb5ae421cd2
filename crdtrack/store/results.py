"""Results, which are never stored: a build's entries, joined with the judgements for its checks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import Row, Select, and_, select

from crdtrack.model.history import Basis, Result, Sheet, Specimen, Subject
from crdtrack.model.results import Judgement, Outcome
from crdtrack.store.contents import FINDINGS, entry_of
from crdtrack.store.database import Transaction
from crdtrack.store.tables.builds import bases, builds, entries, judgements
from crdtrack.store.values import batches, on_subjects

_JUDGED = and_(
    *(judgements.c[name] == entries.c[name] for name in Specimen._fields),
    *(judgements.c[name] == bases.c[name] for name in Basis._fields),
)


def select_results(*columns: Any) -> Select[Any]:
    """Every build's results, to be narrowed. Read the rows with a `ResultReader`."""
    return (
        select(
            *columns,
            *(column for column in entries.c if column.name not in ("id", "inventory_id")),
            *judgements.c[*Basis._fields, "outcome", "complete", "findings"],
            judgements.c.id.label("judgement_id"),
        )
        .select_from(builds)
        .join(entries, entries.c.inventory_id == builds.c.inventory_id)
        .join(bases, bases.c.ruleset_id == builds.c.ruleset_id)
        .join(judgements, _JUDGED)
    )


class ResultReader:
    """Decodes each judgement once, however many rows repeat it."""

    def __init__(self) -> None:
        self._judgements: dict[int, Judgement] = {}

    def read(self, row: Row[Any]) -> Result:
        if row.judgement_id not in self._judgements:
            self._judgements[row.judgement_id] = Judgement(
                Outcome(row.outcome), FINDINGS.load(row.findings), row.complete
            )
        basis = Basis(row.check, row.check_version, row.behaviour, row.settings)
        return Result(entry_of(row), basis, self._judgements[row.judgement_id])


def load_sheet(
    tx: Transaction,
    build_id: int,
    *,
    crds: Collection[str] | None = None,
    checks: Collection[str] | None = None,
) -> Sheet:
    query = select_results(builds.c.id).where(builds.c.id == build_id)
    if crds is not None:
        query = query.where(entries.c.crd.in_(crds))
    if checks is not None:
        query = query.where(bases.c.check.in_(checks))
    return _read_sheets(tx, query)[build_id]


def load_sheets(
    tx: Transaction, build_ids: Iterable[int], subjects: Collection[Subject]
) -> dict[int, Sheet]:
    """Builds that have the same results are read once."""
    keys = sheet_keys(tx, build_ids)
    read = {key: build_id for build_id, key in keys.items()}
    query = select_results(builds.c.id).where(
        builds.c.id.in_(list(read.values())), on_subjects(entries.c.crd, bases.c.check, subjects)
    )
    sheets = _read_sheets(tx, query)
    return {build_id: sheets[read[key]] for build_id, key in keys.items()}


def sheet_keys(tx: Transaction, build_ids: Iterable[int]) -> dict[int, tuple[int, int]]:
    """Builds with the same key have the same results."""
    query = select(builds.c.id, builds.c.inventory_id, builds.c.ruleset_id)
    return {
        build_id: (inventory_id, ruleset_id)
        for batch in batches(build_ids)
        for build_id, inventory_id, ruleset_id in tx.execute(query.where(builds.c.id.in_(batch)))
    }


def outcomes_in(tx: Transaction, build_id: int) -> dict[Subject, set[Outcome]]:
    """Much cheaper than a sheet, as no findings are read."""
    columns = entries.c.crd, bases.c.check, judgements.c.outcome
    query = select_results().with_only_columns(*columns).where(builds.c.id == build_id)
    outcomes: dict[Subject, set[Outcome]] = {}
    for crd, check, outcome in tx.execute(query):
        outcomes.setdefault(Subject(crd, check), set()).add(Outcome(outcome))
    return outcomes


def _read_sheets(tx: Transaction, query: Select[Any]) -> Mapping[int, Sheet]:
    """By build id, which the query must select. A build without results has an empty one."""
    reader, sheets = ResultReader(), defaultdict[int, dict[Subject, tuple[Result, ...]]](dict)
    for row in tx.execute(query.order_by(entries.c.id)).all():
        result, sheet = reader.read(row), sheets[row.id]
        sheet[result.subject] = (*sheet.get(result.subject, ()), result)
    return sheets

"""Results, which are never stored: a build's entries, joined with the judgements for its checks."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, and_, func, literal, or_, select, true, tuple_

from crdtrack.model.history import Basis, Result, Sheet, Specimen, Subject
from crdtrack.model.releases import Release
from crdtrack.model.results import Judgement, Outcome
from crdtrack.store.builds import in_streams, is_named, older_than
from crdtrack.store.contents import FINDINGS, entry_of
from crdtrack.store.database import Transaction
from crdtrack.store.tables.builds import bases, builds, contents, entries, judgements
from crdtrack.store.values import batches, matching

_JUDGED = and_(
    *(judgements.c[name] == entries.c[name] for name in Specimen._fields),
    *(judgements.c[name] == bases.c[name] for name in Basis._fields),
)
_VERSION = func.coalesce(entries.c.version, builds.c.version)


@dataclass(frozen=True)
class ResultFilter:
    release: Release | None = None
    stream: str | None = None
    operator: str | None = None
    version: str | None = None
    build: str | None = None
    crd: str | None = None
    check: str | None = None
    outcome: Outcome | None = None


@dataclass(frozen=True)
class ListedResult:
    cursor: tuple[int, int, int]
    build: str
    version: str
    result: Result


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
    query = select_results().where(builds.c.id == build_id).order_by(entries.c.id)
    if crds is not None:
        query = query.where(entries.c.crd.in_(crds))
    if checks is not None:
        query = query.where(bases.c.check.in_(checks))
    reader = ResultReader()
    sheet: dict[Subject, tuple[Result, ...]] = {}
    for result in map(reader.read, tx.execute(query)):
        sheet[result.subject] = (*sheet.get(result.subject, ()), result)
    return sheet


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


def list_results(
    tx: Transaction, only: ResultFilter, after: tuple[int, int, int] | None, limit: int
) -> list[ListedResult]:
    """Newest build first, then by CRD."""
    if not _was_ever_judged(tx, only):
        return []
    is_narrowed = only.stream is not None or only.release
    query = (
        select_results(
            builds.c.id,
            builds.c.name,
            _VERSION.label("operator_version"),
            entries.c.id.label("entry_id"),
        )
        .where(
            in_streams(only.stream, only.release)
            if is_narrowed
            else builds.c.stream_id.is_not(None),
            is_named(only.build),
            true() if only.version is None else _of_version(only.version),
            matching(entries, operator=only.operator, crd=only.crd),
            matching(judgements, check=only.check, outcome=only.outcome),
        )
        .order_by(builds.c.built_at.desc(), builds.c.id.desc(), entries.c.id, judgements.c.id)
        .limit(limit)
    )
    reader = ResultReader()
    return [
        ListedResult(
            (row.id, row.entry_id, row.judgement_id),
            row.name,
            row.operator_version,
            reader.read(row),
        )
        for row in tx.execute(query.where(_beyond(*after)) if after else query)
    ]


def _was_ever_judged(tx: Transaction, only: ResultFilter) -> bool:
    """Spares a walk through every build in search of what none has."""
    if only.crd is None and only.check is None and only.outcome is None:
        return True
    query = select(judgements.c.id).where(
        matching(judgements, check=only.check, outcome=only.outcome)
    )
    if only.crd is not None:
        query = query.join_from(judgements, contents).where(contents.c.crd == only.crd)
    return tx.scalar(query.limit(1)) is not None


def _of_version(version: str) -> ColumnElement[bool]:
    # The first half adds nothing but a way to find the builds by index.
    with_own = entries.alias()
    inventories = select(with_own.c.inventory_id).where(with_own.c.version == version)
    found = or_(builds.c.version == version, builds.c.inventory_id.in_(inventories))
    return and_(found, literal(version) == _VERSION)


def _beyond(build_id: int, entry_id: int, judgement_id: int) -> ColumnElement[bool]:
    later = tuple_(entries.c.id, judgements.c.id) > tuple_(literal(entry_id), literal(judgement_id))
    return or_(older_than(build_id), and_(builds.c.id == build_id, later))

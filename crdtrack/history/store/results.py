"""Results, which are never stored: a build's entries, joined with their judgements."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Row, Select, Text, and_, cast, func, select, true

from crdtrack.db.database import Transaction
from crdtrack.db.statements import run, run_in_batches
from crdtrack.db.tables.history import bases, builds, contents, entries, judgements
from crdtrack.db.values import matching, on_subjects
from crdtrack.history.store.builds import BuildFilter, newest_first
from crdtrack.history.store.contents import FINDINGS
from crdtrack.model.builds import Build, BuildState
from crdtrack.model.causes import with_causes
from crdtrack.model.history import (
    NOT_HELD,
    Basis,
    BuildResults,
    InventoryEntry,
    JudgedInput,
    Purpose,
    Result,
    Subject,
)
from crdtrack.model.releases import Release
from crdtrack.model.results import Judgement, Outcome, Variant

_JUDGED = and_(
    *(judgements.c[name] == entries.c[name] for name in JudgedInput._fields),
    *(judgements.c[name] == bases.c[name] for name in Basis._fields),
)
_MOST_BUILDS_AT_ONCE = 4096
_BUILDS = select(*builds.c["id", "name", "version", "inventory_id", "ruleset_id"])
_ENTRY = (
    *entries.c["crd", "operator", "content", "file", "version", "purpose", "declared"],
    *(cast(entries.c[name], Text).label(name) for name in ("feature_sets", "profiles")),
)
_JUDGEMENT = (*judgements.c["outcome", "complete"], cast(judgements.c.findings, Text))
_RESULT = (*_ENTRY, *judgements.c[*Basis._fields], *_JUDGEMENT)


def select_results(*columns: Any) -> Select[Any]:
    """Every build's results, to be narrowed. Read the rows with a `ResultReader`."""
    return (
        select(*columns, *_RESULT)
        .select_from(builds)
        .join(entries, entries.c.inventory_id == builds.c.inventory_id)
        .join(bases, bases.c.ruleset_id == builds.c.ruleset_id)
        .join(judgements, _JUDGED)
    )


_OF_BUILDS = select_results(builds.c.id).order_by(entries.c.id)


class ResultReader:
    """Decodes each entry and each judgement once, however many rows repeat it."""

    def __init__(self) -> None:
        self._entry, self._judgement = cache(_entry), cache(_judgement)

    def read(self, row: Row[Any]) -> Result:
        values = row[-len(_RESULT) :]
        entry, basis = self._entry(*values[: len(_ENTRY)]), values[len(_ENTRY) : -len(_JUDGEMENT)]
        return Result(entry, Basis(*basis), self._judgement(entry.crd, *values[-len(_JUDGEMENT) :]))


def _entry(*columns: Any) -> InventoryEntry:
    crd, operator, content, file, version, purpose, declared, *places = columns
    variant = _variant(*places)
    return InventoryEntry(
        crd, variant, operator, content, file, version, Purpose(purpose), declared
    )


@lru_cache(maxsize=1024)
def _variant(feature_sets: str, profiles: str) -> Variant:
    return Variant(tuple(json.loads(feature_sets)), tuple(json.loads(profiles)))


def _judgement(crd: str, outcome: str, complete: bool, findings: str) -> Judgement:
    found = () if findings == "[]" else with_causes(FINDINGS.load(json.loads(findings)), crd)
    return Judgement(Outcome(outcome), found, complete)


def load_results(
    tx: Transaction,
    build_id: int,
    *,
    crds: Collection[str] | None = None,
    checks: Collection[str] | None = None,
) -> BuildResults:
    by_crd, by_check = crds is not None, checks is not None

    def query(key: int, its_crds: list[str], its_checks: list[str]) -> Select[Any]:
        return _OF_BUILDS.where(
            builds.c.id == key,
            entries.c.crd.in_(its_crds) if by_crd else true(),
            bases.c.check.in_(its_checks) if by_check else true(),
        )

    return _read_results(run(tx, query, build_id, [*(crds or ())], [*(checks or ())]))[build_id]


def load_results_of_builds(
    tx: Transaction, build_ids: Iterable[int], subjects: Collection[Subject]
) -> dict[int, BuildResults]:
    """Builds that have the same results are read once."""
    keys = results_keys(tx, build_ids)
    read = {key: build_id for build_id, key in keys.items()}
    wanted = frozenset(subjects)

    def query(ids: list[int]) -> Select[Any]:
        on_these = on_subjects(entries.c.crd, bases.c.check, wanted)
        return _OF_BUILDS.where(builds.c.id.in_(ids), on_these)

    results_by_build = _read_results(run_in_batches(tx, query, read.values()))
    return {build_id: results_by_build[read[key]] for build_id, key in keys.items()}


def results_keys(tx: Transaction, build_ids: Iterable[int]) -> dict[int, tuple[int, int]]:
    """Builds with the same key have the same results."""
    rows = run_in_batches(tx, lambda ids: _BUILDS.where(builds.c.id.in_(ids)), build_ids)
    return {build_id: (inventory, ruleset) for build_id, _, _, inventory, ruleset in rows}


def outcomes_in(tx: Transaction, build_id: int) -> dict[Subject, set[Outcome]]:
    """Much cheaper than `load_results`, as no findings are read."""

    def query(key: int) -> Select[Any]:
        columns = entries.c.crd, bases.c.check, judgements.c.outcome
        return select_results().with_only_columns(*columns).where(builds.c.id == key)

    outcomes: dict[Subject, set[Outcome]] = {}
    for crd, check, outcome in run(tx, query, build_id).all():
        outcomes.setdefault(Subject(crd, check), set()).add(Outcome(outcome))
    return outcomes


def _read_results(rows: Iterable[Row[Any]]) -> Mapping[int, BuildResults]:
    """By build id. A build without results has an empty one."""
    reader, results_by_build = (
        ResultReader(),
        defaultdict[int, dict[Subject, tuple[Result, ...]]](dict),
    )
    for row in rows:
        result, build_results = reader.read(row), results_by_build[row.id]
        build_results[result.subject] = (*build_results.get(result.subject, ()), result)
    return results_by_build


_RESULTS = select_results(
    builds.c.id, entries.c.id.label("entry_id"), judgements.c.id.label("judgement_id")
).order_by(entries.c.id, judgements.c.id)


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


def list_results(
    tx: Transaction, only: ResultFilter, after: tuple[int, int, int] | None, limit: int
) -> list[ListedResult]:
    """Newest build first, then by CRD."""
    if not _was_ever_judged(tx, only):
        return []
    return list(islice(_results(tx, only, after or (0, 0, 0)), limit))


def _was_ever_judged(tx: Transaction, only: ResultFilter) -> bool:
    """Spares a walk through every build in search of what none has."""
    judged = select(judgements.c.id).join_from(judgements, contents)
    judged = judged.where(
        matching(judgements, check=only.check, outcome=only.outcome),
        matching(contents, crd=only.crd),
    )
    if only.crd is None:  # These add nothing, but let the database use an index.
        c = judgements.c
        judged = judged.where(c.complete.in_([False, True]), c.outcome.in_(list(Outcome)))
    shipped = select(entries.c.id).where(matching(entries, operator=only.operator))
    return all(tx.execute(select(judged.exists(), shipped.exists())).one())


def _results(
    tx: Transaction, only: ResultFilter, after: tuple[int, int, int]
) -> Iterator[ListedResult]:
    query = _RESULTS.where(
        matching(entries, operator=only.operator, crd=only.crd),
        matching(judgements, check=only.check, outcome=only.outcome),
    )
    reader = ResultReader()
    results_by_build: dict[tuple[int, int], list[Row[Any]]] = {}
    for batch in _builds(tx, only, after[0]):
        keys = {each.id: (each.inventory_id, each.ruleset_id) for each in batch}
        if unread := {
            key: build_id for build_id, key in keys.items() if key not in results_by_build
        }:
            results_by_build |= {key: [] for key in unread}
            for row in tx.execute(query.where(builds.c.id.in_(unread.values()))).all():
                results_by_build[keys[row.id]].append(row)
        for build in batch:
            for row in results_by_build[keys[build.id]]:
                cursor = build.id, row.entry_id, row.judgement_id
                version = build.version if row.version is None else row.version
                if only.version in (None, version) and (build.id != after[0] or cursor > after):
                    yield ListedResult(cursor, build.name, version, reader.read(row))


def _builds(tx: Transaction, only: ResultFilter, last: int) -> Iterator[Sequence[Row[Any]]]:
    """From `last` on, in batches that grow, as one build may fill the page or none may match."""
    wanted = BuildFilter(only.release, only.stream, only.build, BuildState.SCANNED, only.version)
    if last:
        yield tx.execute(_BUILDS.where(builds.c.id == last, builds.c.stream_id.is_not(None))).all()
    size = 8
    while batch := tx.execute(newest_first(tx, _BUILDS, wanted, last, size)).all():
        yield batch
        if len(batch) < size:
            return
        last, size = batch[-1].id, min(size * 8, _MOST_BUILDS_AT_ONCE)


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
_COUNT_OF_CRDS = func.count(entries.c.crd.distinct())


def failing_in(tx: Transaction, of: Iterable[Build]) -> dict[int, list[Failing]]:
    keys = entries.c.operator, entries.c.crd, bases.c.check
    return _summarise(tx, of, Failing, keys, outcome=Outcome.FAIL)


def outcomes_by_operator(
    tx: Transaction, of: Iterable[Build], operator: str | None = None
) -> dict[int, list[OperatorOutcome]]:
    keys = entries.c.operator, entries.c.version, bases.c.check, judgements.c.outcome
    return _summarise(tx, of, OperatorOutcome, keys, _COUNT_OF_CRDS, operator=operator)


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


def crd_owners(tx: Transaction, build_ids: Collection[int]) -> set[tuple[str, str]]:
    """Each CRD of these builds, with its operator."""
    inventories = select(builds.c.inventory_id).where(builds.c.id.in_(build_ids))
    query = select(entries.c.crd, entries.c.operator).where(entries.c.inventory_id.in_(inventories))
    query = query.where(entries.c.purpose != Purpose.DELETED)
    return {(crd, operator) for crd, operator in tx.execute(query.distinct())}


def _summarise(
    tx: Transaction,
    of: Iterable[Build],
    row: type[_Row],
    keys: tuple[ColumnElement[Any], ...],
    *totals: ColumnElement[Any],
    operator: str | None = None,
    outcome: Outcome | None = None,
) -> dict[int, list[_Row]]:
    """Builds that have the same results are read once."""
    results_by_build = results_keys(tx, [build.id for build in of])
    read = {build_results: build_id for build_id, build_results in results_by_build.items()}

    def query(ids: list[int]) -> Select[Any]:
        only = matching(entries, operator=operator), matching(judgements, outcome=outcome)
        summary = select_results().with_only_columns(builds.c.id, *keys, *totals)
        summary = summary.where(builds.c.id.in_(ids), *only)
        return summary.group_by(builds.c.id, *keys).order_by(*keys)

    found = defaultdict(list)
    for build_id, *rest in run_in_batches(tx, query, read.values()):
        found[build_id].append(row(*rest))
    return {
        build_id: found[read[build_results]] for build_id, build_results in results_by_build.items()
    }

"""Pages of results. Builds that have the same results are read once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import Row, select

from crdtrack.model.builds import BuildState
from crdtrack.model.history import Result
from crdtrack.model.releases import Release
from crdtrack.model.results import Outcome
from crdtrack.store.build_pages import BuildFilter, newest_first
from crdtrack.store.database import Transaction
from crdtrack.store.results import ResultReader, select_results
from crdtrack.store.tables.builds import builds, contents, entries, judgements
from crdtrack.store.values import matching

_MOST_BUILDS_AT_ONCE = 4096
_BUILDS = select(*builds.c["id", "name", "version", "inventory_id", "ruleset_id"])
_RESULTS = select_results(builds.c.id, entries.c.id.label("entry_id")).order_by(
    entries.c.id, judgements.c.id
)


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
    sheets: dict[tuple[int, int], list[Row[Any]]] = {}
    for batch in _builds(tx, only, after[0]):
        keys = {each.id: (each.inventory_id, each.ruleset_id) for each in batch}
        if unread := {key: build_id for build_id, key in keys.items() if key not in sheets}:
            sheets |= {key: [] for key in unread}
            for row in tx.execute(query.where(builds.c.id.in_(unread.values()))).all():
                sheets[keys[row.id]].append(row)
        for build in batch:
            for row in sheets[keys[build.id]]:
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

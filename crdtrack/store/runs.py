"""Each stream's history, stored as the builds at which a run of equal results starts."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from sqlalchemy import and_, delete

from crdtrack.model.builds import Build, Stream
from crdtrack.model.history import Sheet, Subject
from crdtrack.model.results import Outcome
from crdtrack.policy.history import RunStart, fold
from crdtrack.store import builds as build_store
from crdtrack.store.database import Transaction
from crdtrack.store.results import load_sheet, select_results, sheet_keys
from crdtrack.store.tables.builds import bases, builds, entries, judgements, runs
from crdtrack.store.values import insert_rows

AT_RUN_START = and_(
    runs.c.first_build_id == builds.c.id, runs.c.crd == entries.c.crd, runs.c.check == bases.c.check
)
"""Joins `select_results` to the runs that start with each result."""


def fold_in(tx: Transaction, stream: Stream, build: Build) -> set[Subject]:
    """Fit a newly scanned build into the history. Returns the subjects whose runs changed.

    Whether a run starts at a build depends only on the build before it. So a late arrival
    redoes its own starts and its successor's, and no others.
    """
    before = build_store.newest_scanned(tx, stream, before=build)
    after = build_store.next_scanned(tx, stream, after=build)
    redone = [build, after] if after else [build]
    stale = delete(runs).where(runs.c.first_build_id.in_([each.id for each in redone]))
    touched = {Subject(*row) for row in tx.execute(stale.returning(runs.c.crd, runs.c.check))}

    keys = sheet_keys(tx, [each.id for each in (before, build, after) if each])
    if before and len(set(keys.values())) == 1:
        return touched
    sheets = _with_sheets(tx, [before, *redone] if before else redone)
    start = next(sheets) if before else None
    return touched | _save(tx, stream, fold(sheets, after=start))


def fold_again(tx: Transaction, stream: Stream, checks: Collection[str]) -> None:
    tx.execute(delete(runs).where(runs.c.stream_id == stream.id, runs.c.check.in_(checks)))
    _save(tx, stream, fold(_with_sheets(tx, build_store.scanned_builds(tx, stream), checks)))


def ever_failing(tx: Transaction, of: Collection[Stream]) -> set[Subject]:
    """The subjects that have a failing run in one of these streams."""
    query = select_results().join(runs, AT_RUN_START).with_only_columns(runs.c.crd, runs.c.check)
    query = query.where(
        runs.c.stream_id.in_([stream.id for stream in of]), judgements.c.outcome == Outcome.FAIL
    )
    return {Subject(*row) for row in tx.execute(query.distinct())}


def _with_sheets(
    tx: Transaction, ordered: Sequence[Build], checks: Collection[str] | None = None
) -> Iterator[tuple[Build, Sheet]]:
    keys = sheet_keys(tx, [build.id for build in ordered])
    key, sheet = None, None
    for build in ordered:
        if sheet is None or keys[build.id] != key:
            key, sheet = keys[build.id], load_sheet(tx, build.id, checks=checks)
        yield build, sheet


def _save(tx: Transaction, stream: Stream, starts: Iterable[RunStart]) -> set[Subject]:
    found = list(starts)
    rows = (
        {
            "stream_id": stream.id,
            **start.subject._asdict(),
            "first_build_id": start.first.id,
            "previous_build_id": start.previous.id if start.previous else None,
        }
        for start in found
    )
    insert_rows(tx, runs, rows)
    return {start.subject for start in found}

"""Each stream's history, stored as the builds at which a run of equal results starts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import Any

from sqlalchemy import ColumnElement, and_, delete, func, or_, select

from crdtrack.model.builds import Build, Stream
from crdtrack.model.history import ADMISSION, PRESENCE, Result, Run, Sheet, Subject
from crdtrack.model.results import Outcome
from crdtrack.policy.history import RunStart, fold, unfold
from crdtrack.policy.presence import presence_runs
from crdtrack.store import builds as build_store
from crdtrack.store.database import Transaction
from crdtrack.store.results import ResultReader, load_sheet, select_results, sheet_keys
from crdtrack.store.tables.builds import bases, builds, entries, judgements, runs
from crdtrack.store.values import hash_of, insert_rows, on_subjects

_HASH_DIGITS = 32
_AT_RUN_START = and_(
    runs.c.first_build_id == builds.c.id, runs.c.crd == entries.c.crd, runs.c.check == bases.c.check
)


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


def fold_out(tx: Transaction, stream: Stream, build: Build) -> None:
    """Close the history over a build that no longer counts as scanned."""
    tx.execute(delete(runs).where(runs.c.first_build_id == build.id))
    if after := build_store.next_scanned(tx, stream, after=build):
        fold_in(tx, stream, after)


def fold_again(tx: Transaction, stream: Stream, checks: Collection[str]) -> None:
    tx.execute(delete(runs).where(runs.c.stream_id == stream.id, runs.c.check.in_(checks)))
    _save(tx, stream, fold(_with_sheets(tx, build_store.scanned_builds(tx, stream), checks)))


def load_runs(
    tx: Transaction, subjects: Mapping[int, frozenset[Subject]], newest: Mapping[int, Build]
) -> dict[int, dict[Subject, tuple[Run, ...]]]:
    """By stream id, as are the arguments. Each stream's last run ends at its `newest` build."""
    if not any(subjects.values()):
        return {}
    columns = runs.c["stream_id", "crd", "check", "first_build_id", "previous_build_id"]
    wanted = _of_streams(subjects)
    rows: Sequence[Any] = tx.execute(select(*columns, runs.c.results_hash).where(wanted)).all()
    starts, build_ids = defaultdict(list), set()
    for stream_id, crd, check, first, previous, key in rows:
        starts[stream_id, crd, check].append((first, previous, key))
        build_ids |= {first, previous}
    known, results = build_store.builds_by_id(tx, build_ids), _results_by_hash(tx, wanted)
    found: dict[int, dict[Subject, tuple[Run, ...]]] = {}
    for (stream_id, crd, check), its in starts.items():
        subject = Subject(crd, check)
        begun = (
            RunStart(subject, known[a], known.get(b), results.get(key, ())) for a, b, key in its
        )
        found.setdefault(stream_id, {})[subject] = unfold(begun, newest[stream_id])
    return {key: _with_presence(its, subjects[key]) for key, its in found.items()}


def ever_changed(tx: Transaction, of: Collection[Stream]) -> set[str]:
    """The CRDs that are not the same in all builds of a stream. Only these can have left it."""
    query = select(runs.c.crd).where(
        runs.c.stream_id.in_([stream.id for stream in of]),
        runs.c.check == ADMISSION,
        runs.c.previous_build_id.is_not(None),
    )
    return set(tx.scalars(query.distinct()))


def ever_failing(tx: Transaction, of: Collection[Stream]) -> set[Subject]:
    """The subjects that have a failing run in one of these streams."""
    query = select_results().join(runs, _AT_RUN_START).with_only_columns(runs.c.crd, runs.c.check)
    query = query.where(
        runs.c.stream_id.in_([stream.id for stream in of]), judgements.c.outcome == Outcome.FAIL
    )
    return {Subject(*row) for row in tx.execute(query.distinct())}


def run_row(stream: Stream, start: RunStart) -> dict[str, Any]:
    # A specimen and a basis decide the judgement.
    results = [(astuple(result.entry), result.basis) for result in start.results]
    return {
        "stream_id": stream.id,
        **start.subject._asdict(),
        "first_build_id": start.first.id,
        "previous_build_id": start.previous.id if start.previous else None,
        "results_hash": hash_of(results)[:_HASH_DIGITS],
    }


def _with_presence(
    stored: Mapping[Subject, tuple[Run, ...]], wanted: Collection[Subject]
) -> dict[Subject, tuple[Run, ...]]:
    by_crd = defaultdict(list)
    for subject, its in sorted(stored.items()):
        if Subject(subject.crd, PRESENCE) in wanted:
            by_crd[subject.crd].append(its)
    derived = {Subject(crd, PRESENCE): presence_runs(checks) for crd, checks in by_crd.items()}
    return {subject: its for subject, its in stored.items() if subject in wanted} | derived


def _of_subjects(subjects: Collection[Subject]) -> ColumnElement[bool]:
    """`presence` is worked out from all checks on its CRD."""
    whole = {each.crd for each in subjects if each.check == PRESENCE}
    rest = on_subjects(runs.c.crd, runs.c.check, [s for s in subjects if s.crd not in whole])
    if not whole:
        return rest
    return runs.c.crd.in_({each.crd for each in subjects}) & (runs.c.crd.in_(whole) | rest)


def _of_streams(subjects: Mapping[int, frozenset[Subject]]) -> ColumnElement[bool]:
    alike = defaultdict(list)
    for stream_id, its in subjects.items():
        alike[its].append(stream_id)
    return or_(
        *(
            runs.c.stream_id.in_(streams) & _of_subjects(its)
            for its, streams in alike.items()
            if its
        )
    )


def _results_by_hash(tx: Transaction, wanted: ColumnElement[bool]) -> dict[str, tuple[Result, ...]]:
    """Streams mostly go through the same results, so one run stands for all with its hash."""
    keys = runs.c["results_hash", "crd", "check"]
    sample = select(*keys, func.min(runs.c.first_build_id).label("build_id"))
    run = sample.where(wanted).group_by(*keys).subquery()
    query = select_results(run.c.results_hash).join(
        run, and_(run.c.build_id == builds.c.id, run.c.crd == entries.c.crd)
    )
    query = query.where(run.c.check == bases.c.check).order_by(entries.c.id)
    reader, found = ResultReader(), defaultdict[str, tuple[Result, ...]](tuple)
    for row in tx.execute(query).all():
        found[row.results_hash] += (reader.read(row),)
    return found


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
    insert_rows(tx, runs, (run_row(stream, start) for start in found))
    return {start.subject for start in found}

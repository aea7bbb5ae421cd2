"""Each stream's history, stored as the builds at which a run of equal results starts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from sqlalchemy import and_, delete, select

from crdtrack.model.builds import Build, BuildState, Freshness, Phase, Stream
from crdtrack.model.history import Result, Run, Sheet, StreamHistory, Subject
from crdtrack.policy.history import RunStart, fold
from crdtrack.policy.ordering import place_by_name, time_in_name
from crdtrack.store import builds as build_store
from crdtrack.store.database import Transaction
from crdtrack.store.results import ResultReader, load_sheet, select_results, sheet_keys
from crdtrack.store.tables.builds import bases, builds, entries, runs
from crdtrack.store.values import insert_rows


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


def subjects_of(tx: Transaction, stream: Stream) -> set[Subject]:
    query = select(runs.c.crd, runs.c.check).where(runs.c.stream_id == stream.id)
    return {Subject(*row) for row in tx.execute(query.distinct())}


def load_history(
    tx: Transaction,
    stream: Stream,
    freshness: Freshness,
    phases: frozenset[Phase],
    subjects: Collection[Subject],
) -> StreamHistory:
    newest = build_store.newest_scanned(tx, stream)
    crds = {subject.crd for subject in subjects}
    return StreamHistory(
        stream=stream,
        freshness=freshness,
        newest=newest,
        newest_eligible=build_store.newest_eligible(tx, stream, phases),
        phases=phases,
        runs=_load_runs(tx, stream, subjects, newest) if newest and subjects else {},
        unscanned=(*build_store.unscanned_builds(tx, stream), *_missing_head(tx, stream, newest)),
        baseline_end=build_store.baseline_end(tx, stream),
        against=load_sheet(tx, stream.against_id, crds=crds) if stream.against_id else None,
    )


def _missing_head(tx: Transaction, stream: Stream, newest: Build | None) -> Iterator[Build]:
    """An older build must not pass for the newest while a newer one is listed without an image."""
    name = stream.head
    if not (name and stream.polled_at) or (newest and newest.name == name):
        return
    place = place_by_name(name)
    known = build_store.builds_named(tx, stream, [name]).get(name, [])
    if (newest and newest.position > place) or any(b.state is not BuildState.PRUNED for b in known):
        return
    built_at, problem = time_in_name(name) or stream.polled_at, "it is listed, but has no image"
    yield Build(0, stream.name, name, "", "", place, built_at, BuildState.PRUNED, problem=problem)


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


def _load_runs(
    tx: Transaction, stream: Stream, subjects: Collection[Subject], newest: Build
) -> dict[Subject, tuple[Run, ...]]:
    wanted = and_(
        runs.c.stream_id == stream.id,
        runs.c.crd.in_({subject.crd for subject in subjects}),
        runs.c.check.in_({subject.check for subject in subjects}),
    )
    rows = tx.execute(select(runs).where(wanted)).all()
    known = build_store.builds_by_id(
        tx, [row.first_build_id for row in rows] + [row.previous_build_id for row in rows]
    )
    starts: dict[Subject, list[RunStart]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: known[row.first_build_id].position):
        if (subject := Subject(row.crd, row.check)) in subjects:
            first, previous = known[row.first_build_id], known.get(row.previous_build_id)
            starts[subject].append(RunStart(subject, first, previous))

    at_start = and_(
        runs.c.first_build_id == builds.c.id,
        runs.c.crd == entries.c.crd,
        runs.c.check == bases.c.check,
    )
    query = select_results(builds.c.id).join(runs, at_start).where(wanted).order_by(entries.c.id)
    reader = ResultReader()
    results: dict[tuple[Subject, int], list[Result]] = defaultdict(list)
    for row in tx.execute(query):
        results[Subject(row.crd, row.check), row.id].append(reader.read(row))

    def as_runs(ordered: list[RunStart]) -> Iterator[Run]:
        if absent_until := ordered[0].previous:
            yield Run(absent_until, absent_until, ())
        ends = [start.previous for start in ordered[1:]]
        for start, last in zip(ordered, [*ends, None], strict=True):
            yield Run(start.first, last or newest, tuple(results[start.subject, start.first.id]))

    return {subject: tuple(as_runs(ordered)) for subject, ordered in starts.items()}

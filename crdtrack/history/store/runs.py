"""Each stream's history, stored as the builds at which a run of equal results starts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, delete, func, or_, select

from crdtrack.db.database import Transaction
from crdtrack.db.statements import batches, run
from crdtrack.db.tables.history import bases, builds, entries, judgements, runs, streams
from crdtrack.db.values import among, hash_of, insert_rows, on_subjects
from crdtrack.history.policy.builds import is_superseded, place_by_name, time_in_name
from crdtrack.history.policy.runs import RunStart, fold, presence_runs, unfold
from crdtrack.history.store.builds import (
    builds_by_id,
    heads_by_stream,
    newest_scanned,
    next_scanned,
    scanned_builds,
    unscanned_of_streams,
)
from crdtrack.history.store.results import ResultReader, load_results, results_keys, select_results
from crdtrack.history.store.streams import all_streams
from crdtrack.model.builds import Build, BuildState, Freshness, Phase, Stream
from crdtrack.model.history import (
    ADMISSION,
    PRESENCE,
    BuildResults,
    Result,
    Run,
    StreamHistory,
    Subject,
)
from crdtrack.model.results import Outcome

_SubjectsOfStreams = tuple[tuple[int, frozenset[Subject]], ...]

_HASH_DIGITS = 32
_SUBJECT = runs.c["crd", "check"]
_STARTS = select(
    runs.c.stream_id, *_SUBJECT, *runs.c["first_build_id", "previous_build_id", "results_hash"]
)
_AT_RUN_START = and_(
    runs.c.first_build_id == builds.c.id, runs.c.crd == entries.c.crd, runs.c.check == bases.c.check
)
_NEWEST = (
    select(builds.c.id)
    .where(builds.c.stream_id == streams.c.id)
    .order_by(builds.c.position.desc())
    .limit(1)
)
_SCANNED = _NEWEST.where(builds.c.state == BuildState.SCANNED)
_IS_ELIGIBLE = builds.c.phase.is_(None) | among(builds.c.phase, "phases")
_HEADS = select(
    streams.c.id,
    _SCANNED.scalar_subquery(),
    _SCANNED.where(_IS_ELIGIBLE).scalar_subquery(),
    _NEWEST.where(builds.c.baseline).with_only_columns(builds.c.position).scalar_subquery(),
).where(among(streams.c.id, "streams"))


def fold_in(tx: Transaction, stream: Stream, build: Build) -> set[Subject]:
    """Fit a newly scanned build into the history. Returns the subjects whose runs changed.

    Whether a run starts at a build depends only on the build before it. So a late arrival
    redoes its own starts and its successor's, and no others.
    """
    before = newest_scanned(tx, stream, before=build)
    after = next_scanned(tx, stream, after=build)
    redone = [build, after] if after else [build]
    stale = run(
        tx,
        lambda ids: delete(runs).where(runs.c.first_build_id.in_(ids)).returning(*_SUBJECT),
        [each.id for each in redone],
    )
    touched = {Subject(*row) for row in stale}

    keys = results_keys(tx, [each.id for each in (before, build, after) if each])
    if before and len(set(keys.values())) == 1:
        return touched
    results_by_build = _with_results(tx, [before, *redone] if before else redone)
    start = next(results_by_build) if before else None
    return touched | _save(tx, stream, fold(results_by_build, after=start))


def fold_out(tx: Transaction, stream: Stream, build: Build) -> None:
    """Close the history over a build that no longer counts as scanned."""
    tx.execute(delete(runs).where(runs.c.first_build_id == build.id))
    if after := next_scanned(tx, stream, after=build):
        fold_in(tx, stream, after)


def fold_again(tx: Transaction, stream: Stream, checks: Collection[str]) -> None:
    if checks:
        tx.execute(delete(runs).where(runs.c.stream_id == stream.id, runs.c.check.in_(checks)))
        _save(tx, stream, fold(_with_results(tx, scanned_builds(tx, stream), checks)))


def load_runs(
    tx: Transaction, subjects: Mapping[int, frozenset[Subject]], newest: Mapping[int, Build]
) -> dict[int, dict[Subject, tuple[Run, ...]]]:
    """By stream id, as are the arguments. Each stream's last run ends at its `newest` build."""
    if not any(subjects.values()):
        return {}
    wanted = tuple(subjects.items())
    rows = run(tx, lambda: _STARTS.where(_of_streams(wanted))).all()
    starts, build_ids = defaultdict(list), set()
    for stream_id, crd, check, first, previous, key in rows:
        starts[stream_id, crd, check].append((first, previous, key))
        build_ids |= {first, previous}
    known, results = builds_by_id(tx, build_ids), _results_by_hash(tx, wanted)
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
    # The input and the basis decide the judgement.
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


def _of_streams(subjects: _SubjectsOfStreams) -> ColumnElement[bool]:
    alike = defaultdict(list)
    for stream_id, its in subjects:
        alike[its].append(stream_id)
    return or_(
        *(
            runs.c.stream_id.in_(streams) & _of_subjects(its)
            for its, streams in alike.items()
            if its
        )
    )


def _results_by_hash(tx: Transaction, wanted: _SubjectsOfStreams) -> dict[str, tuple[Result, ...]]:
    """Reads one run for each hash, since streams mostly go through the same results."""

    def query() -> Select[Any]:
        keys = runs.c["results_hash", "crd", "check"]
        samples = select(*keys, func.min(runs.c.first_build_id).label("build_id"))
        sample = samples.where(_of_streams(wanted)).group_by(*keys).subquery()
        results = select_results(sample.c.results_hash).join(
            sample, and_(sample.c.build_id == builds.c.id, sample.c.crd == entries.c.crd)
        )
        return results.where(sample.c.check == bases.c.check).order_by(entries.c.id)

    reader, found = ResultReader(), defaultdict[str, tuple[Result, ...]](tuple)
    for row in run(tx, query).all():
        found[row.results_hash] += (reader.read(row),)
    return found


def _with_results(
    tx: Transaction, ordered: Sequence[Build], checks: Collection[str] | None = None
) -> Iterator[tuple[Build, BuildResults]]:
    keys = results_keys(tx, [build.id for build in ordered])
    key, build_results = None, None
    for build in ordered:
        if build_results is None or keys[build.id] != key:
            key, build_results = keys[build.id], load_results(tx, build.id, checks=checks)
        yield build, build_results


def _save(tx: Transaction, stream: Stream, starts: Iterable[RunStart]) -> set[Subject]:
    found = list(starts)
    insert_rows(tx, runs, (run_row(stream, start) for start in found))
    return {start.subject for start in found}


def holders_of(tx: Transaction, crds: Collection[str]) -> dict[str, list[Stream]]:
    """Retired streams included."""
    streams = {stream.id: stream for stream in all_streams(tx).values()}
    query = select(runs.c.crd, runs.c.stream_id).distinct().where(runs.c.stream_id.in_(streams))
    query = query.where(runs.c.check != PRESENCE)  # A manifest that deletes a CRD holds none.
    found: dict[str, list[Stream]] = {crd: [] for crd in crds}
    for batch in batches(crds):
        for row in tx.execute(query.where(runs.c.crd.in_(batch)).order_by(runs.c.stream_id)):
            found[row.crd].append(streams[row.stream_id])
    return found


class WantedHistory(NamedTuple):
    """A stream, what the config says of it, and the subjects whose runs are wanted."""

    stream: Stream
    freshness: Freshness
    phases: frozenset[Phase]
    subjects: frozenset[Subject]


class _Head(NamedTuple):
    newest: Build | None = None
    newest_eligible: Build | None = None
    baseline_end: bytes = b""


def load_histories(tx: Transaction, of: Sequence[WantedHistory]) -> list[StreamHistory]:
    if not of:
        return []
    heads = _heads(tx, of)
    newest = {stream_id: head.newest for stream_id, head in heads.items() if head.newest}
    wanted = {each.stream.id: each.subjects for each in of if each.stream.id in newest}
    found = load_runs(tx, wanted, newest)
    waiting = unscanned_of_streams(tx, [each.stream for each in of])
    listed = heads_by_stream(tx, [each.stream for each in of])

    def unscanned(stream: Stream) -> tuple[Build, ...]:
        head = heads.get(stream.id, _Head())
        held = (b for b in waiting[stream.name] if not is_superseded(b, head.newest_eligible))
        return (*held, *_missing_head(stream, head.newest, listed.get(stream.name)))

    crds = {subject.crd for each in of if each.stream.against_id for subject in each.subjects}
    against = {
        build_id: load_results(tx, build_id, crds=crds) if crds else {}
        for build_id in {each.stream.against_id for each in of}
        if build_id
    }
    return [
        StreamHistory(
            stream=stream,
            freshness=freshness,
            phases=phases,
            runs=found.get(stream.id, {}),
            unscanned=unscanned(stream),
            against=against[stream.against_id] if stream.against_id else None,
            **heads.get(stream.id, _Head())._asdict(),
        )
        for stream, freshness, phases, _ in of
    ]


def _heads(tx: Transaction, of: Sequence[WantedHistory]) -> dict[int, _Head]:
    by_phases = defaultdict(list)
    for each in of:
        by_phases[each.phases].append(each.stream.id)
    rows = [
        row
        for phases, ids in by_phases.items()
        for row in tx.execute(_HEADS, {"phases": list(phases), "streams": ids})
    ]
    known = builds_by_id(tx, [build_id for row in rows for build_id in row[1:3]])
    return {
        stream_id: _Head(known.get(newest), known.get(eligible), baseline_end or b"")
        for stream_id, newest, eligible, baseline_end in rows
    }


def _missing_head(stream: Stream, newest: Build | None, known: Build | None) -> Iterator[Build]:
    """A placeholder for the newest listed build, if it has no image.

    Without it, an older build would pass for the newest.
    """
    name = stream.head
    if not (name and stream.polled_at) or (newest and newest.name == name):
        return
    place = place_by_name(name)
    is_accounted_for = known and (known.state is not BuildState.PRUNED or known.contradictory)
    if (newest and newest.position > place) or is_accounted_for:
        return
    built_at, problem = time_in_name(name) or stream.polled_at, "it is listed, but has no image"
    yield Build(0, stream.name, name, "", "", place, built_at, BuildState.PRUNED, problem=problem)

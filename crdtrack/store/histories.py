"""Reading the histories of many streams, in as many queries as one takes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import and_, bindparam, or_, select

from crdtrack.model.builds import Build, BuildState, Freshness, Phase, Stream
from crdtrack.model.history import Result, Run, StreamHistory, Subject
from crdtrack.policy.history import RunStart
from crdtrack.policy.ordering import place_by_name, time_in_name
from crdtrack.store import builds as build_store
from crdtrack.store.database import Transaction
from crdtrack.store.results import ResultReader, load_sheet, select_results
from crdtrack.store.runs import AT_RUN_START
from crdtrack.store.tables.builds import builds, entries, runs, streams

_Runs = dict[Subject, tuple[Run, ...]]

_NEWEST = (
    select(builds.c.id)
    .where(builds.c.stream_id == streams.c.id)
    .order_by(builds.c.position.desc())
    .limit(1)
)
_SCANNED = _NEWEST.where(builds.c.state == BuildState.SCANNED)
_IS_ELIGIBLE = builds.c.phase.is_(None) | builds.c.phase.in_(bindparam("phases", expanding=True))
_HEADS = select(
    streams.c.id,
    _SCANNED.scalar_subquery(),
    _SCANNED.where(_IS_ELIGIBLE).scalar_subquery(),
    _NEWEST.where(builds.c.baseline).with_only_columns(builds.c.position).scalar_subquery(),
).where(streams.c.id.in_(bindparam("streams", expanding=True)))
_RESULTS_AT_STARTS = select_results(builds.c.id).join(runs, AT_RUN_START).order_by(entries.c.id)


class Watched(NamedTuple):
    """A stream, and what the config says of it."""

    stream: Stream
    freshness: Freshness
    phases: frozenset[Phase]


class _Head(NamedTuple):
    newest: Build | None = None
    newest_eligible: Build | None = None
    baseline_end: bytes = b""


def load_histories(
    tx: Transaction, of: Sequence[Watched], subjects: Collection[Subject]
) -> list[StreamHistory]:
    if not of:
        return []
    heads = _heads(tx, of)
    newest = {stream_id: head.newest for stream_id, head in heads.items() if head.newest}
    found = _load_runs(tx, newest, set(subjects)) if newest and subjects else {}
    waiting = build_store.unscanned_of_streams(tx, [each.stream for each in of])
    crds = {subject.crd for subject in subjects}
    against = {
        build_id: load_sheet(tx, build_id, crds=crds) if crds else {}
        for build_id in {each.stream.against_id for each in of}
        if build_id
    }
    return [
        StreamHistory(
            stream=stream,
            freshness=freshness,
            phases=phases,
            runs=found.get(stream.id, {}),
            unscanned=(*waiting[stream.name], *_missing_head(tx, stream, newest.get(stream.id))),
            against=against[stream.against_id] if stream.against_id else None,
            **heads.get(stream.id, _Head())._asdict(),
        )
        for stream, freshness, phases in of
    ]


def _heads(tx: Transaction, of: Sequence[Watched]) -> dict[int, _Head]:
    by_phases = defaultdict(list)
    for each in of:
        by_phases[each.phases].append(each.stream.id)
    rows = [
        row
        for phases, ids in by_phases.items()
        for row in tx.execute(_HEADS, {"phases": list(phases), "streams": ids})
    ]
    known = build_store.builds_by_id(tx, [build_id for row in rows for build_id in row[1:3]])
    return {
        stream_id: _Head(known.get(newest), known.get(eligible), baseline_end or b"")
        for stream_id, newest, eligible, baseline_end in rows
    }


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


def _load_runs(
    tx: Transaction, newest: Mapping[int, Build], subjects: set[Subject]
) -> dict[int, _Runs]:
    """For the streams whose ids are the keys of `newest`."""
    by_check = defaultdict(list)
    for crd, check in subjects:
        by_check[check].append(crd)
    wanted = and_(
        runs.c.stream_id.in_(newest),
        runs.c.crd.in_({subject.crd for subject in subjects}),  # For the index.
        or_(*((runs.c.check == c) & runs.c.crd.in_(by_check[c]) for c in sorted(by_check))),
    )
    rows = tx.execute(select(runs).where(wanted)).all()
    known = build_store.builds_by_id(tx, {i for *_, first, last in rows for i in (first, last)})
    starts: dict[tuple[int, Subject], list[RunStart]] = defaultdict(list)
    for stream_id, crd, check, first, previous in rows:
        subject = Subject(crd, check)
        starts[stream_id, subject].append(RunStart(subject, known[first], known.get(previous)))

    reader = ResultReader()
    results: dict[tuple[Subject, int], list[Result]] = defaultdict(list)
    for row in tx.execute(_RESULTS_AT_STARTS.where(wanted)).all():
        result = reader.read(row)
        results[result.subject, row[0]].append(result)

    def as_runs(ordered: list[RunStart], head: Build) -> Iterator[Run]:
        if absent_until := ordered[0].previous:
            yield Run(absent_until, absent_until, ())
        ends = [start.previous for start in ordered[1:]]
        for start, last in zip(ordered, [*ends, None], strict=True):
            yield Run(start.first, last or head, tuple(results[start.subject, start.first.id]))

    found: dict[int, _Runs] = defaultdict(dict)
    for (stream_id, subject), its_starts in starts.items():
        its_starts.sort(key=lambda start: start.first.position)
        found[stream_id][subject] = tuple(as_runs(its_starts, newest[stream_id]))
    return found

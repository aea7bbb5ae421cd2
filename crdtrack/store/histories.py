"""Reading the histories of many streams, in as many queries as one takes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import select

from crdtrack.model.builds import Build, BuildState, Freshness, Phase, Stream
from crdtrack.model.history import StreamHistory, Subject
from crdtrack.policy.ordering import place_by_name, time_in_name
from crdtrack.policy.trust import is_superseded
from crdtrack.store import builds as build_store
from crdtrack.store.database import Transaction
from crdtrack.store.results import load_sheet
from crdtrack.store.runs import load_runs
from crdtrack.store.tables.builds import builds, streams
from crdtrack.store.values import among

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


class Watched(NamedTuple):
    """A stream, what the config says of it, and the subjects whose runs are wanted."""

    stream: Stream
    freshness: Freshness
    phases: frozenset[Phase]
    subjects: frozenset[Subject]


class _Head(NamedTuple):
    newest: Build | None = None
    newest_eligible: Build | None = None
    baseline_end: bytes = b""


def load_histories(tx: Transaction, of: Sequence[Watched]) -> list[StreamHistory]:
    if not of:
        return []
    heads = _heads(tx, of)
    newest = {stream_id: head.newest for stream_id, head in heads.items() if head.newest}
    wanted = {each.stream.id: each.subjects for each in of if each.stream.id in newest}
    found = load_runs(tx, wanted, newest)
    waiting = build_store.unscanned_of_streams(tx, [each.stream for each in of])
    listed = build_store.heads_by_stream(tx, [each.stream for each in of])

    def unscanned(stream: Stream) -> tuple[Build, ...]:
        head = heads.get(stream.id, _Head())
        held = (b for b in waiting[stream.name] if not is_superseded(b, head.newest_eligible))
        return (*held, *_missing_head(stream, head.newest, listed.get(stream.name)))

    crds = {subject.crd for each in of if each.stream.against_id for subject in each.subjects}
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
            unscanned=unscanned(stream),
            against=against[stream.against_id] if stream.against_id else None,
            **heads.get(stream.id, _Head())._asdict(),
        )
        for stream, freshness, phases, _ in of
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


def _missing_head(stream: Stream, newest: Build | None, known: Build | None) -> Iterator[Build]:
    """An older build must not pass for the newest while a newer one is listed without an image."""
    name = stream.head
    if not (name and stream.polled_at) or (newest and newest.name == name):
        return
    place = place_by_name(name)
    is_accounted_for = known and (known.state is not BuildState.PRUNED or known.contradictory)
    if (newest and newest.position > place) or is_accounted_for:
        return
    built_at, problem = time_in_name(name) or stream.polled_at, "it is listed, but has no image"
    yield Build(0, stream.name, name, "", "", place, built_at, BuildState.PRUNED, problem=problem)

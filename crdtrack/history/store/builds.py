"""Builds: finding them, and their passage from pending to scanned."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Row,
    Select,
    Text,
    Update,
    cast,
    delete,
    func,
    literal,
    or_,
    select,
    true,
    tuple_,
    union_all,
    update,
)

from crdtrack.db.database import Transaction
from crdtrack.db.statements import Builder, run, run_in_batches
from crdtrack.db.tables.history import builds, entries, streams, turns
from crdtrack.db.values import (
    PARTS_PER_UNION,
    Codec,
    insert_row,
    insert_rows,
    matching,
    release_columns,
)
from crdtrack.model.builds import Build, BuildState, Phase, Stream
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.releases import Release

_OTHER, _MARK = builds.alias(), builds.alias()
_IDS = select(_OTHER.c.id)
_FIELDS = [field.name for field in fields(Build)]
_FROM_STREAM = {
    "stream": streams.c.name,
    **{n: streams.c[n] for n in ("against", "declared")},
    **{n: cast(streams.c[n], Text) for n in ("severities", "objects")},
}
_COLUMNS = {**dict(builds.c.items()), **_FROM_STREAM}
_BUILDS = select(*(_COLUMNS[n].label(n) for n in _FIELDS)).outerjoin_from(builds, streams)
# Sort these in Python. ORDER BY would tempt SQLite to walk the whole stream in order.
_WAITS = builds.c.state.in_([BuildState.PENDING, BuildState.UNREADABLE])
_DECODERS: list[tuple[int, Callable[[Any], object]]] = [
    (_FIELDS.index("objects"), lambda text: tuple(json.loads(text) or ()) or None),
    (_FIELDS.index("severities"), json.loads),
    (_FIELDS.index("state"), lru_cache(BuildState)),
    (_FIELDS.index("kubernetes"), lru_cache(KubernetesVersion.parse)),
    (_FIELDS.index("phase"), lru_cache(Phase)),
]
BUILDS_SEARCHED = 2000
_DIGEST = re.compile(r"sha256:[0-9a-f]*|[0-9a-f]{7,64}", re.I)
"""The start of an image's digest, or of a commit."""


@dataclass(frozen=True)
class NewBuild:
    name: str
    digest: str
    target: str
    position: bytes
    built_at: datetime
    phase: Phase | None = None
    absent_at: datetime | None = None


@dataclass(frozen=True)
class Scan:
    """What reading an image told us."""

    version: str
    image_digest: str
    kubernetes: KubernetesVersion
    inventory_id: int
    ruleset_id: int
    at: datetime


@dataclass(frozen=True)
class BuildFilter:
    release: Release | None = None
    stream: str | None = None
    name: str | None = None
    state: BuildState | None = None
    version: str | None = None
    """The build's own, or that of one of its operators."""


def newest_first(
    tx: Transaction, query: Select[Any], only: BuildFilter, after: int, limit: int | None
) -> Select[Any]:
    """Narrows a query of builds. `after` is the id of the last build of the page before.

    Left to itself, a planner walks all of history in order to spare a sort. So the narrowest
    filter first finds ids by its own index.
    """
    chosen = matching(streams, name=only.stream, **release_columns(only.release))
    stream_ids = list(tx.scalars(select(streams.c.id).where(chosen)))

    def wanted(table: Any) -> ColumnElement[bool]:
        return matching(table, name=only.name, state=only.state) & _older(table, after)

    def in_order(table: Any, of: Select[Any]) -> Select[Any]:
        return of.order_by(table.c.built_at.desc(), table.c.id.desc()).limit(limit)

    ids: Any = None
    if only.version is not None:
        own = select(entries.c.inventory_id).where(entries.c.version == only.version)
        ids = _IDS.where((_OTHER.c.version == only.version) | _OTHER.c.inventory_id.in_(own))
    elif only.name is not None:
        ids = _IDS.where(_OTHER.c.name == only.name)
    elif only.state not in (None, BuildState.SCANNED):
        ids = _IDS.where(_OTHER.c.stream_id.in_(stream_ids), _OTHER.c.state == only.state)
    elif (only.stream is not None or only.release) and 0 < len(stream_ids) <= PARTS_PER_UNION:
        newest = in_order(_OTHER, _IDS.where(wanted(_OTHER)))
        parts = (newest.where(_OTHER.c.stream_id == each).subquery() for each in stream_ids)
        ids = union_all(*map(select, parts))
    # Adding 0 keeps the planner from using an index on `stream_id`.
    query = query.where((builds.c.stream_id + 0).in_(stream_ids), wanted(builds))
    query = query if ids is None else query.where(builds.c.id.in_(ids))
    return in_order(builds, query) if stream_ids else query.limit(0)


def _older(table: Any, build_id: int) -> ColumnElement[bool]:
    if not build_id:
        return true()
    built_at = select(_MARK.c.built_at).where(_MARK.c.id == build_id).scalar_subquery()
    return tuple_(table.c.built_at, table.c.id) < tuple_(built_at, literal(build_id))


def add_build(tx: Transaction, stream: Stream, build: NewBuild, *, baseline: bool) -> None:
    """Does nothing if another poll got there first."""

    def taken(stream_id: int, position: bytes) -> Select[Any]:
        return select(builds.c.id).filter_by(stream_id=stream_id, position=position)

    if run(tx, taken, stream.id, build.position).scalar() is None:
        values = {"stream_id": stream.id, "state": BuildState.PENDING, "baseline": baseline}
        insert_row(tx, builds, **values, **vars(build))


def add_outside_build(tx: Transaction, target: str, built_at: datetime, scan: Scan) -> int:
    """One that is in no stream, and only serves for comparison."""
    build = NewBuild(scan.version, scan.image_digest, target, b"", built_at)
    build_id = insert_row(tx, builds, state=BuildState.PENDING, baseline=True, **vars(build))
    record_scan(tx, build_id, scan)
    return build_id


def record_scan(tx: Transaction, build_id: int, scan: Scan) -> bool:
    """False if someone else scanned the build meanwhile."""
    return _update_unscanned(
        tx,
        build_id,
        state=BuildState.SCANNED,
        problem=None,
        read_with=None,
        contradictory=False,
        version=scan.version,
        image_digest=scan.image_digest,
        kubernetes=str(scan.kubernetes),
        inventory_id=scan.inventory_id,
        ruleset_id=scan.ruleset_id,
        scanned_at=scan.at,
    )


def record_results(tx: Transaction, build: Build, inventory_id: int, ruleset_id: int) -> None:
    """Of a build that was scanned before. It must then be folded in again."""
    values = {"inventory_id": inventory_id, "ruleset_id": ruleset_id}
    tx.execute(update(builds).where(builds.c.id == build.id).values(values))


def record_no_scan(
    tx: Transaction, build: Build, state: BuildState, problem: str | None, read_with: str | None
) -> None:
    values = {"state": state, "problem": problem, "read_with": read_with}
    _update_unscanned(tx, build.id, **values, contradictory=False)


def record_contradiction(tx: Transaction, build: Build, why: str) -> None:
    """Mark a build that cannot be what its name says. It is not read again under new settings."""
    values = {"state": BuildState.UNREADABLE, "problem": why, "read_with": None}
    _update_unscanned(tx, build.id, **values, contradictory=True)


def forget_scan(tx: Transaction, build: Build, why: str) -> None:
    found = ("version", "image_digest", "kubernetes", "inventory_id", "ruleset_id", "scanned_at")
    values = {"state": BuildState.PRUNED, "problem": why, **dict.fromkeys(found)}
    tx.execute(update(builds).where(builds.c.id == build.id).values(values))


def record_target(tx: Transaction, build: Build, target: str) -> None:
    """An unscanned build is to be read in another way, so it is tried again."""
    _update_unscanned(tx, build.id, target=target, state=BuildState.PENDING, problem=None)


def record_phase(tx: Transaction, build: Build, phase: Phase | None) -> None:
    tx.execute(update(builds).where(builds.c.id == build.id).values(phase=phase))


def builds_to_scan(tx: Transaction, stream: Stream, read_with: str) -> list[Build]:
    """Pending builds, and unreadable ones that have not been tried under these settings."""

    def query(stream_id: int, settings: str) -> Select[Any]:
        untried = (builds.c.state == BuildState.PENDING) | (builds.c.read_with != settings)
        return _BUILDS.where(builds.c.stream_id == stream_id, _WAITS, untried)

    return sorted(_fetch(tx, query, stream.id, read_with), key=lambda build: build.position)


def unscanned_builds(tx: Transaction, stream: Stream) -> list[Build]:
    return unscanned_of_streams(tx, [stream])[stream.name]


def unscanned_of_streams(tx: Transaction, of: Collection[Stream]) -> dict[str, list[Build]]:
    found: dict[str, list[Build]] = {stream.name: [] for stream in of}
    stream_ids = [stream.id for stream in of]
    waiting = _fetch(tx, lambda ids: _BUILDS.where(builds.c.stream_id.in_(ids), _WAITS), stream_ids)
    for build in sorted(waiting, key=lambda build: build.position):
        found[str(build.stream)].append(build)
    return found


def builds_named(tx: Transaction, stream: Stream, names: Iterable[str]) -> dict[str, list[Build]]:
    """A name has several builds if its tag moved. The newest comes last."""
    found: dict[str, list[Build]] = {}
    for build in builds_with_names(tx, names):
        if build.stream == stream.name:
            found.setdefault(build.name, []).append(build)
    return found


def builds_with_names(tx: Transaction, names: Iterable[str | None]) -> list[Build]:
    """In any stream: naming one in the query would make the planner walk all its builds."""
    rows = run_in_batches(
        tx, lambda some: _BUILDS.where(builds.c.name.in_(some)).order_by(builds.c.id), names
    )
    return list(map(_build, rows))


def unscanned_named(
    tx: Transaction, names: Iterable[str]
) -> dict[tuple[str | None, str, str], str]:
    """Why each image with one of these names is not scanned, by stream, name and digest."""
    found = builds_with_names(tx, names)
    scanned = {(b.stream, b.name, b.digest) for b in found if b.state is BuildState.SCANNED}
    return {
        key: build.problem or f"it is {build.state}"
        for build in found
        if (key := (build.stream, build.name, build.digest)) not in scanned
    }


def heads_by_stream(tx: Transaction, of: Collection[Stream]) -> dict[str, Build]:
    """The last build that bore the name of each stream's head."""
    named = {(stream.name, stream.head) for stream in of}
    found = builds_with_names(tx, {head for _, head in named})
    return {str(b.stream): b for b in found if (b.stream, b.name) in named}


def builds_by_id(tx: Transaction, ids: Collection[int | None]) -> dict[int, Build]:
    rows = run_in_batches(tx, lambda some: _BUILDS.where(builds.c.id.in_(some)), set(ids) - {None})
    return {build.id: build for build in map(_build, rows)}


def scanned_builds(tx: Transaction, stream: Stream) -> list[Build]:
    return _fetch(tx, lambda key: _scanned(key).order_by(builds.c.position), stream.id)


def newest_scanned(tx: Transaction, stream: Stream, before: Build | None = None) -> Build | None:
    if before is None:
        return _first(tx, lambda key: _newest(_scanned(key)), stream.id)
    return _first(
        tx,
        lambda key, end: _newest(_scanned(key).where(builds.c.position < end)),
        stream.id,
        before.position,
    )


def newest_eligible(tx: Transaction, stream: Stream, phases: Collection[Phase]) -> Build | None:
    def query(stream_id: int, wanted: list[Phase]) -> Select[Any]:
        is_eligible = builds.c.phase.is_(None) | builds.c.phase.in_(wanted)
        return _newest(_scanned(stream_id).where(is_eligible))

    return _first(tx, query, stream.id, list(phases))


def newest_of_streams(tx: Transaction) -> dict[str, Build]:
    """Each stream's newest scanned build."""

    def query() -> Select[Any]:
        each, of = builds.alias(), streams.alias()
        newest = select(each.c.id).filter_by(stream_id=of.c.id, state=BuildState.SCANNED)
        newest = newest.order_by(each.c.position.desc()).limit(1)
        return _BUILDS.where(builds.c.id.in_(select(newest.scalar_subquery()).select_from(of)))

    return {str(build.stream): build for build in _fetch(tx, query)}


def recent_builds(
    tx: Transaction, of: Sequence[Stream], most: int, before: Build | None = None
) -> dict[str, list[Build]]:
    """Each stream's newest builds, scanned or not, oldest first."""
    newest = select(builds.c.id).order_by(builds.c.position.desc()).limit(most)
    if before:
        newest = newest.where(builds.c.position < before.position)
    parts = [select(newest.where(builds.c.stream_id == each.id).subquery()) for each in of]
    found: dict[str, list[Build]] = {stream.name: [] for stream in of}
    for start in range(0, len(parts), PARTS_PER_UNION):
        ids = union_all(*parts[start : start + PARTS_PER_UNION])
        query = _BUILDS.where(builds.c.id.in_(ids)).order_by(builds.c.position)
        for build in map(_build, tx.execute(query).all()):
            found[str(build.stream)].append(build)
    return found


def next_scanned(tx: Transaction, stream: Stream, after: Build) -> Build | None:
    def query(stream_id: int, start: bytes) -> Select[Any]:
        later = _scanned(stream_id).where(builds.c.position > start)
        return later.order_by(builds.c.position).limit(1)

    return _first(tx, query, stream.id, after.position)


def list_builds(
    tx: Transaction,
    *,
    release: Release | None = None,
    stream: str | None = None,
    name: str | None = None,
    state: BuildState | None = None,
    after: int = 0,
    limit: int | None = None,
) -> list[Build]:
    """Newest first. `after` is the id of the last build of the page before."""
    only = BuildFilter(release, stream, name, state)
    return list(map(_build, tx.execute(newest_first(tx, _BUILDS, only, after, limit)).all()))


def search_builds(tx: Transaction, text: str, most: int) -> list[Build]:
    """Any by its whole name, and recent ones by a part of the name or the start of the digest."""
    in_streams = select(builds).where(builds.c.stream_id.is_not(None))
    in_streams = in_streams.with_only_columns(*builds.c["id", "name", "digest", "built_at"])
    recent = in_streams.order_by(builds.c.built_at.desc(), builds.c.id.desc())
    c = recent.limit(BUILDS_SEARCHED).subquery().c
    tests = [c.name.icontains(text, autoescape=True)]
    if _DIGEST.fullmatch(text):
        tests.append(c.digest.istartswith(text))
    partly = select(c.id).where(or_(*tests)).order_by(c.built_at.desc(), c.id.desc())
    wholly = in_streams.where(builds.c.name == text).order_by(builds.c.id.desc())
    ids = list(dict.fromkeys(i for q in (wholly, partly) for i in tx.scalars(q.limit(most))))
    found = builds_by_id(tx, ids[:most])
    return [found[build_id] for build_id in ids[:most]]


def count_unscanned(tx: Transaction, stream_ids: Collection[int]) -> Counter[tuple[int, str]]:
    """Pending and unreadable builds, by stream and state."""
    groups = builds.c.stream_id, builds.c.state
    query = select(*groups, func.count()).where(
        builds.c.stream_id.in_(stream_ids),
        builds.c.state.in_([BuildState.PENDING, BuildState.UNREADABLE]),
    )
    rows = tx.execute(query.group_by(*groups))
    return Counter({(stream_id, state): number for stream_id, state, number in rows})


def _update_unscanned(tx: Transaction, build_id: int, **values: Any) -> bool:
    def unscanned(key: int) -> Update:
        return update(builds).where(builds.c.id == key, builds.c.state != BuildState.SCANNED)

    return bool(run(tx, unscanned, build_id, **values).rowcount)


def _scanned(stream_id: int) -> Select[Any]:
    return _BUILDS.where(builds.c.stream_id == stream_id, builds.c.state == BuildState.SCANNED)


def _newest(query: Select[Any]) -> Select[Any]:
    return query.order_by(builds.c.position.desc()).limit(1)


def _first(tx: Transaction, query: Builder, *values: object) -> Build | None:
    return next(iter(_fetch(tx, query, *values)), None)


def _fetch(tx: Transaction, query: Builder, *values: object) -> list[Build]:
    return [_build(row) for row in run(tx, query, *values).all()]


def _build(row: Row[Any]) -> Build:
    return _decode(*row)


@lru_cache(maxsize=8192)
def _decode(*columns: Any) -> Build:
    """Cached, because every answer reads the same few hundred builds."""
    values = list(columns)
    for index, decode in _DECODERS:
        values[index] = values[index] and decode(values[index])
    return Build(*values)


@dataclass(frozen=True)
class PreparedScan:
    """A scan whose CRDs and judgements are stored, and that no build points to yet."""

    scan: Scan
    rules_key: str


_PREPARED_SCAN = Codec[PreparedScan | None](PreparedScan | None)


def all_turns(tx: Transaction) -> dict[Build, PreparedScan | None]:
    """In each stream's order. None while the build is still to be read."""
    rows = tx.execute(select(turns)).all()
    builds = builds_by_id(tx, [row.build_id for row in rows])
    rows = sorted(rows, key=lambda row: builds[row.build_id].position)
    return {builds[row.build_id]: _PREPARED_SCAN.load(row.reading) for row in rows}


def reserve_turns(tx: Transaction, builds: Collection[Build]) -> None:
    new = {build.id for build in builds} - set(tx.scalars(select(turns.c.build_id)))
    insert_rows(tx, turns, ({"build_id": build_id} for build_id in new))


def awaits_preparing(tx: Transaction, build_id: int) -> bool:
    unread = select(turns.c.build_id).where(turns.c.reading.is_(None))
    return tx.scalar(unread.where(turns.c.build_id == build_id)) is not None


def save_prepared_scan(tx: Transaction, build: Build, reading: PreparedScan) -> None:
    give_up_turn(tx, build)
    insert_rows(tx, turns, [{"build_id": build.id, "reading": _PREPARED_SCAN.dump(reading)}])


def give_up_turn(tx: Transaction, build: Build) -> None:
    run(tx, lambda key: delete(turns).where(turns.c.build_id == key), build.id)

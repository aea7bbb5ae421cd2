"""Streams: how their polls went, and whether they are retired or stale."""

import json
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import lru_cache

from sqlalchemy import Text, cast, delete, insert, select, update

from crdtrack.db.database import Transaction
from crdtrack.db.statements import AnyRow, run
from crdtrack.db.tables.history import builds, retired_streams, stale_spells, streams, successors
from crdtrack.db.values import insert_rows, release_columns, release_of, upsert
from crdtrack.model.builds import Stream, StreamKind
from crdtrack.model.releases import Release
from crdtrack.model.results import Severity

_DOCUMENTS = ("objects", "severities", "raised_until")
_STREAMS = (
    select(*(cast(c, Text).label(c.name) if c.name in _DOCUMENTS else c for c in streams.c))
    .add_columns(builds.c.inventory_id)
    .outerjoin_from(streams, builds, builds.c.id == streams.c.against_id)
    .order_by(streams.c.id)
)


def all_streams(tx: Transaction) -> dict[str, Stream]:
    return {stream.name: stream for stream in map(_stream, tx.execute(_STREAMS).all())}


@lru_cache(maxsize=1024)
def _stream(row: AnyRow) -> Stream:
    """Cached, because nearly every answer reads all streams, often several times."""
    objects, severities, raised = (json.loads(getattr(row, n) or "null") for n in _DOCUMENTS)
    return Stream(
        id=row.id,
        name=row.name,
        release=release_of(row),
        kind=StreamKind(row.kind),
        polled_at=row.polled_at,
        problem=row.problem,
        against=row.against,
        of_clusters=row.of_clusters,
        horizon=row.horizon or b"",
        head=row.head,
        against_id=row.against_id,
        against_inventory=row.inventory_id,
        judged_by=row.judged_by,
        lists_nothing=row.lists_nothing,
        unlisted=row.unlisted,
        unvetted=row.unvetted,
        objects=tuple(objects or ()),
        against_is_cluster=row.against_is_cluster,
        severities={rule: Severity(each) for rule, each in (severities or {}).items()},
        raised_until={rule: datetime.fromisoformat(at) for rule, at in (raised or {}).items()},
    )


def save_stream(
    tx: Transaction,
    name: str,
    release: Release,
    kind: StreamKind,
    *,
    of_clusters: bool,
    declared: str | None,
) -> None:
    values = {"kind": kind, "of_clusters": of_clusters, "declared": declared}
    upsert(tx, streams, {"name": name}, **values, **release_columns(release))


def record_poll(
    tx: Transaction, stream: Stream, at: datetime, horizon: bytes, head: str | None
) -> None:
    _update(tx, stream, polled_at=at, horizon=horizon, head=head, problem=None, unvetted=False)


def record_head(tx: Transaction, stream: Stream, head: str) -> None:
    _update(tx, stream, head=head)


def record_listing(
    tx: Transaction, stream: Stream, *, lists_nothing: bool, unlisted: str | None
) -> None:
    _update(tx, stream, lists_nothing=lists_nothing, unlisted=unlisted)


def record_failed_poll(tx: Transaction, stream: Stream, problem: str) -> None:
    _update(tx, stream, problem=problem)


def record_objects(tx: Transaction, stream: Stream, sources: tuple[str, ...]) -> None:
    _update(tx, stream, objects=list(sources))


def record_rules(tx: Transaction, stream: Stream, key: str | None) -> None:
    """None leaves the stream to be judged again."""
    _update(tx, stream, judged_by=key)


def set_against(
    tx: Transaction, stream: Stream, target: str | None, build_id: int | None, *, is_cluster: bool
) -> None:
    """Leaves the stream to be judged again."""
    _update(
        tx,
        stream,
        against=target,
        against_id=build_id,
        against_is_cluster=is_cluster,
        judged_by=None,
    )


def set_severities(
    tx: Transaction, stream: Stream, severities: Mapping[str, Severity], now: datetime
) -> None:
    raised = (rule for rule, each in stream.severities.items() if each is Severity.ERROR)
    ended = {rule: now for rule in raised if severities.get(rule) is not Severity.ERROR}
    until = {rule: at.isoformat() for rule, at in {**stream.raised_until, **ended}.items()}
    _update(tx, stream, severities=dict(severities), raised_until=until)


def _update(tx: Transaction, stream: Stream, **values: object) -> None:
    run(tx, lambda key: update(streams).where(streams.c.id == key), stream.id, **values)


def retired_ids(tx: Transaction) -> set[int]:
    return set(run(tx, lambda: select(retired_streams.c.stream_id)).scalars())


def save_retired_ids(tx: Transaction, stream_ids: Collection[int]) -> None:
    tx.execute(delete(retired_streams))
    insert_rows(tx, retired_streams, ({"stream_id": each} for each in stream_ids))


def stored_successors(tx: Transaction) -> dict[str, str]:
    return {row.release: row.successor for row in run(tx, lambda: select(successors))}


def save_successors(tx: Transaction, stated: Mapping[str, str]) -> None:
    tx.execute(delete(successors))
    insert_rows(tx, successors, ({"release": r, "successor": s} for r, s in stated.items()))


def staleness_noticed_at(tx: Transaction, period: str) -> datetime | None:
    """When this period of a stream being stale was first noticed."""
    query = select(stale_spells.c.noticed_at).where(stale_spells.c.key == period)
    noticed_at: datetime | None = tx.scalar(query)
    return noticed_at


def notice_staleness(tx: Transaction, period: str, now: datetime) -> None:
    if staleness_noticed_at(tx, period) is None:
        tx.execute(insert(stale_spells).values(key=period, noticed_at=now))

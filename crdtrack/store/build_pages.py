"""Pages of builds, newest first, at a cost that does not grow with history."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, literal, select, true, tuple_, union_all

from crdtrack.model.builds import BuildState
from crdtrack.model.releases import Release
from crdtrack.store.database import Transaction
from crdtrack.store.tables.builds import builds, entries, streams
from crdtrack.store.values import PARTS_PER_UNION, matching, release_columns

_OTHER, _MARK = builds.alias(), builds.alias()
_IDS = select(_OTHER.c.id)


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

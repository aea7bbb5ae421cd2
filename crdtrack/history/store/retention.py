"""Deleting old builds that say nothing which their neighbours do not."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, ColumnElement, Row, Table, Text, delete, exists, func, select, update

from crdtrack.db.database import Transaction
from crdtrack.db.statements import batches
from crdtrack.db.tables import metadata
from crdtrack.db.tables.history import (
    builds,
    changelogs,
    contents,
    entries,
    failure_streams,
    judgements,
    landed_pulls,
    parsed_files,
    runs,
    streams,
)
from crdtrack.history.policy.builds import time_in_name
from crdtrack.model.builds import BuildState

_PART_OF_A_BUILD = (changelogs, landed_pulls)
# Every other table counts as evidence, so one that is added later is safe by default.
_CITING_NOTHING = {
    *_PART_OF_A_BUILD,
    builds,
    contents,
    entries,
    judgements,
    parsed_files,
    runs,
    metadata.tables["outbox"],
}
_DECIDING_RESULTS = builds.c["inventory_id", "ruleset_id", "kubernetes", "baseline"]


def prunable_builds(tx: Transaction, before: datetime) -> list[Row[Any]]:
    """Oldest first. Without them, every run still starts and ends at the same builds."""
    # Only of a name with a time can the next poll tell that it is old news.
    found = [row for row in _inside_runs(tx, before) if time_in_name(row.name)]
    words: dict[str, set[int]] = {}
    for row in found:
        for word in (row.name, row.digest, row.image_digest, row.target):
            words.setdefault(word, set()).add(row.id)
    for batch in batches(row.id for row in found):
        pulls = select(landed_pulls).where(landed_pulls.c.build_id.in_(batch))
        for pull in tx.execute(pulls):
            words.setdefault(pull.pull_request, set()).add(pull.build_id)
    cited = {build_id for word in _cited(tx, words) for build_id in words[word]}
    return [row for row in found if row.id not in cited]


def delete_builds(tx: Transaction, rows: Collection[Row[Any]]) -> None:
    """Moves each stream's horizon past them, so that no poll takes them for new."""
    for batch in batches(row.id for row in rows):
        tx.execute(delete(changelogs).where(changelogs.c.since_id.in_(batch)))
        for table in _PART_OF_A_BUILD:
            tx.execute(delete(table).where(table.c.build_id.in_(batch)))
        tx.execute(delete(builds).where(builds.c.id.in_(batch)))
    for stream_id in {row.stream_id for row in rows}:
        newest = max(row.position for row in rows if row.stream_id == stream_id)
        behind = streams.c.horizon.is_(None) | (streams.c.horizon < newest)
        tx.execute(update(streams).where(streams.c.id == stream_id, behind).values(horizon=newest))


def _inside_runs(tx: Transaction, before: datetime) -> list[Row[Any]]:
    along: dict[str, Any] = {"partition_by": builds.c.stream_id, "order_by": builds.c.position}
    alike = [
        (neighbour(column).over(**along) == column).label(f"{side}_{column.name}")
        for column in _DECIDING_RESULTS
        for side, neighbour in (("before", func.lag), ("after", func.lead))
    ]
    # The newest of each phase stays, as it may be the newest that is eligible.
    next_in_phase = func.lead(builds.c.id).over(
        partition_by=[builds.c.stream_id, builds.c.phase], order_by=builds.c.position
    )
    tests = [*alike, next_in_phase.is_not(None).label("superseded")]
    scanned = builds.c.stream_id.is_not(None) & (builds.c.state == BuildState.SCANNED)
    build = select(builds, *tests).where(scanned).subquery()
    query = select(*build.c["id", "stream_id", "name", "digest", "image_digest", "target"]).where(
        build.c.built_at < before,
        # SQLite would give the highest id out again.
        build.c.id < select(func.max(builds.c.id)).scalar_subquery(),
        *(build.c[test.name] for test in tests),
        *(~reference for reference in _references(build)),
    )
    query = query.add_columns(build.c.position).order_by(build.c.built_at, build.c.id)
    return list(tx.execute(query))


def _references(build: Any) -> Iterator[ColumnElement[bool]]:
    for table in metadata.sorted_tables:
        for key in table.foreign_keys:
            if key.references(builds) and table not in _PART_OF_A_BUILD:
                yield exists().where(key.parent == build.c.id)
    bugs = metadata.tables["bugs"]
    yield exists().where(landed_pulls.c.build_id == build.c.id, landed_pulls.c.bug == bugs.c.id)
    # Between a last good and a first bad build lie the commits that may have caused the failure.
    span, good, bad = failure_streams, builds.alias(), builds.alias()
    yield exists().where(
        span.c.stream_id == build.c.stream_id,
        span.c.last_good_id == good.c.id,
        span.c.first_bad_id == bad.c.id,
        build.c.position.between(good.c.position, bad.c.position),
    )


def _cited(tx: Transaction, words: Collection[str]) -> set[str]:
    if not words:
        return set()
    evidence = (table for table in metadata.sorted_tables if table not in _CITING_NOTHING)
    return {text for table in evidence for text in _texts_in(tx, table) if text in words}


def _texts_in(tx: Transaction, table: Table) -> Iterator[str]:
    if columns := [column for column in table.c if isinstance(column.type, Text | JSON)]:
        for row in tx.execute(select(*columns).execution_options(yield_per=1000)):
            values = list(row)
            while values:
                value = values.pop()
                if isinstance(value, str):
                    yield value
                elif isinstance(value, dict):
                    values += [*value, *value.values()]
                elif isinstance(value, list):
                    values += value

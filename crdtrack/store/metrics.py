"""Counts for the metrics. Each is one query, which reads no finished history."""

from collections import Counter
from collections.abc import Collection

from sqlalchemy import exists, false, func, or_, select

from crdtrack.model.builds import BuildState
from crdtrack.model.history import FailureState
from crdtrack.model.releases import Release
from crdtrack.store.database import Transaction
from crdtrack.store.tables.builds import builds, failure_streams, failures
from crdtrack.store.values import matching, release_columns, release_of


def count_unscanned(tx: Transaction, stream_ids: Collection[int]) -> Counter[tuple[int, str]]:
    """Pending and unreadable builds, by stream and state."""
    groups = builds.c.stream_id, builds.c.state
    query = select(*groups, func.count()).where(
        builds.c.stream_id.in_(stream_ids),
        builds.c.state.in_([BuildState.PENDING, BuildState.UNREADABLE]),
    )
    rows = tx.execute(query.group_by(*groups))
    return Counter({(stream_id, state): number for stream_id, state, number in rows})


def count_open_failures(
    tx: Transaction, releases: Collection[Release]
) -> Counter[tuple[Release, bool]]:
    """By release, and by whether they are regressions."""
    groups = failures.c.product, failures.c.release, failures.c.regression
    query = select(*groups, func.count().label("number")).where(
        or_(false(), *(matching(failures, **release_columns(each)) for each in releases)),
        failures.c.state == FailureState.OPEN,
        exists().where(failure_streams.c.failure_id == failures.c.id),  # Else it was retracted.
    )
    rows = tx.execute(query.group_by(*groups))
    return Counter({(release_of(row), row.regression): row.number for row in rows})

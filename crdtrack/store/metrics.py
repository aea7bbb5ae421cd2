"""Counts for the metrics. Each is one query, which reads no finished history."""

from collections import Counter
from collections.abc import Collection

from sqlalchemy import func, select

from crdtrack.model.builds import BuildState
from crdtrack.model.history import FailureState
from crdtrack.model.releases import Release
from crdtrack.store.database import Transaction
from crdtrack.store.failures import NOT_RETRACTED, of_releases
from crdtrack.store.tables.builds import builds, failures
from crdtrack.store.values import release_of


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
        of_releases(releases),
        failures.c.state == FailureState.OPEN,
        NOT_RETRACTED,
    )
    rows = tx.execute(query.group_by(*groups))
    return Counter({(release_of(row), row.regression): row.number for row in rows})

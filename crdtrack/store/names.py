"""What people call the CRDs of some builds."""

from collections.abc import Collection

from sqlalchemy import func, select

from crdtrack.model.history import NOT_HELD
from crdtrack.policy.mentions import Names
from crdtrack.store.database import Transaction
from crdtrack.store.tables.builds import builds, contents, entries
from crdtrack.store.values import matching


def names_in_builds(
    tx: Transaction, build_ids: Collection[int], crd: str | None = None
) -> list[Names]:
    """From one variant of each CRD."""
    inventories = select(builds.c.inventory_id).where(builds.c.id.in_(build_ids))
    held = select(func.min(entries.c.content)).where(
        entries.c.inventory_id.in_(inventories),
        entries.c.purpose.not_in(NOT_HELD),
        matching(entries, crd=crd),
    )
    query = select(contents.c.crd, contents.c.names)
    rows = tx.execute(query.where(contents.c.hash.in_(held.group_by(entries.c.crd))))
    return [Names(name, kind, tuple(others)) for name, (kind, *others) in sorted(map(tuple, rows))]

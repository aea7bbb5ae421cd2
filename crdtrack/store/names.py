"""One copy of each CRD, for its names."""

from collections.abc import Collection

from sqlalchemy import func, select

from crdtrack.model.history import Purpose
from crdtrack.schema.crd import Crd
from crdtrack.store.contents import load_crds
from crdtrack.store.database import Transaction
from crdtrack.store.tables.builds import builds, entries
from crdtrack.store.values import matching


def crds_in_builds(
    tx: Transaction, build_ids: Collection[int], name: str | None = None
) -> list[Crd]:
    inventories = select(builds.c.inventory_id).where(builds.c.id.in_(build_ids))
    query = select(func.min(entries.c.content)).where(
        entries.c.inventory_id.in_(inventories),
        entries.c.purpose != Purpose.MISSED,
        matching(entries, crd=name),
    )
    crds = load_crds(tx, list(tx.scalars(query.group_by(entries.c.crd))))
    return sorted(crds.values(), key=lambda crd: crd.name)

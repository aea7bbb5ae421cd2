"""Which streams have ever held a CRD."""

from collections.abc import Collection

from sqlalchemy import select

from crdtrack.model.builds import Stream
from crdtrack.model.history import PRESENCE
from crdtrack.store.database import Transaction
from crdtrack.store.streams import all_streams
from crdtrack.store.tables.builds import runs
from crdtrack.store.values import batches


def holders_of(tx: Transaction, crds: Collection[str]) -> dict[str, list[Stream]]:
    """Retired streams included."""
    streams = {stream.id: stream for stream in all_streams(tx).values()}
    query = select(runs.c.crd, runs.c.stream_id).distinct().where(runs.c.stream_id.in_(streams))
    query = query.where(runs.c.check != PRESENCE)  # A manifest that deletes a CRD holds none.
    found: dict[str, list[Stream]] = {crd: [] for crd in crds}
    for batch in batches(crds):
        for row in tx.execute(query.where(runs.c.crd.in_(batch)).order_by(runs.c.stream_id)):
            found[row.crd].append(streams[row.stream_id])
    return found

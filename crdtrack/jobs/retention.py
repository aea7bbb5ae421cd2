"""Pruning old builds, if `operations.keep_builds` asks for that."""

from datetime import timedelta

from crdtrack.jobs.tally import log
from crdtrack.model.people import SERVICE
from crdtrack.model.text import count
from crdtrack.service import Service
from crdtrack.store import audit
from crdtrack.store.retention import delete_builds, prunable_builds

MOST_PER_RUN = 20_000
"""Bounds the time for which the write lock is held."""
_FOR_EVER = timedelta(days=500 * 365)


def prune(service: Service) -> None:
    keep = service.config.operations.keep_builds
    if keep is None:
        return
    before = service.now() - min(keep, _FOR_EVER)
    with service.database.read() as tx:
        if not prunable_builds(tx, before):
            return
    with service.database.write() as tx:
        # Again, as something may have come to cite one.
        builds = prunable_builds(tx, before)[:MOST_PER_RUN]
        delete_builds(tx, builds)
        audit.record(tx, service.now(), SERVICE, "builds.prune", count=len(builds), before=before)
    log.info("pruned %s from before %s", count(len(builds), "build"), before.date())

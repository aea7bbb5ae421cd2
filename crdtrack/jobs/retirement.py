"""Following streams out of the config, and back into it."""

from crdtrack.jobs.failures import redo_failures
from crdtrack.jobs.tally import log
from crdtrack.model.builds import Stream
from crdtrack.model.people import SERVICE
from crdtrack.service import Service
from crdtrack.store import audit
from crdtrack.store.database import Transaction
from crdtrack.store.retirement import retired_ids, save_retired_ids
from crdtrack.store.streams import all_streams


def retire_streams(service: Service) -> None:
    """No build will ever close a failure in a retired stream, so they are worked out again."""
    with service.database.read() as tx:
        if not _changed(service, tx):
            return
    with service.database.write() as tx:
        changed = _changed(service, tx)
        save_retired_ids(tx, retired_ids(tx) ^ {stream.id for stream in changed})
        redo_failures(service, tx, (stream.release for stream in changed))
        for stream in changed:
            action = "stream.return" if service.config.stream(stream.name) else "stream.retire"
            audit.record(tx, service.now(), SERVICE, action, stream=stream.name)
    for stream in changed:
        if not service.config.stream(stream.name):
            log.info("stream %s left the config: it is retired, and keeps its history", stream.name)


def _changed(service: Service, tx: Transaction) -> list[Stream]:
    retired = retired_ids(tx)
    return [
        stream
        for stream in all_streams(tx).values()
        if (service.config.stream(stream.name) is None) != (stream.id in retired)
    ]

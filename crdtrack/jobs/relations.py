"""Following the ties between bugs."""

from collections.abc import Callable, Collection
from datetime import datetime

from crdtrack.jobs.links import relink
from crdtrack.model.bugs import Bug
from crdtrack.service import Service
from crdtrack.store.database import Transaction
from crdtrack.store.relations import save_relations, unmirrored_relatives, with_relatives
from crdtrack.tracker.base import Tracker

Record = Callable[[Collection[Bug], datetime], None]
"""Mirrors bugs whose request began at that time."""


def note_relations(service: Service, tx: Transaction, changed: Collection[Bug]) -> None:
    # Whom they were related to matters as much as whom they are now.
    family = with_relatives(tx, (bug.id for bug in changed))
    for bug in changed:
        save_relations(tx, bug.id, filter(None, [bug.duplicate_of]))
    relink(service, tx, family)


def read_relatives(service: Service, tracker: Tracker, record: Record) -> None:
    while True:
        with service.database.read() as tx:
            wanted = unmirrored_relatives(tx)
        if not wanted:
            return
        read_at = service.now()
        record(tracker.read_bugs(wanted), read_at)

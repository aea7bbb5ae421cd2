"""The ON_QA bugs of the tracked releases, linked or not."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import bindparam, delete, select, update

from crdtrack.model.bugs import Bug
from crdtrack.store.bugs import BUG
from crdtrack.store.database import Transaction
from crdtrack.store.tables.queue import queued_bugs
from crdtrack.store.values import batches, insert_rows


@dataclass(frozen=True)
class Description:
    text: str
    as_of: datetime | None
    """When the bug had last changed."""


def load_queue(tx: Transaction) -> list[Bug]:
    query = select(queued_bugs.c.fields).order_by(queued_bugs.c.id)
    return [BUG.load(fields) for fields in tx.scalars(query)]


def update_queue(
    tx: Transaction, waiting: Collection[Bug], gone: Iterable[int], read_at: datetime
) -> None:
    """Rows that were read after `read_at` stay as they are."""
    c = queued_bugs.c
    for batch in batches(gone):
        tx.execute(delete(queued_bugs).where(c.id.in_(batch), c.read_at <= read_at))
    fields = {bug.id: BUG.dump(bug) for bug in waiting}
    for batch in batches(fields):
        known = set(tx.scalars(select(c.id).where(c.id.in_(batch))))
        if known:
            older = update(queued_bugs).where(c.id == bindparam("bug"), c.read_at <= read_at)
            changes = [{"bug": bug_id, "new": fields[bug_id]} for bug_id in known]
            tx.execute(older.values(fields=bindparam("new"), read_at=read_at), changes)
        new = (bug_id for bug_id in batch if bug_id not in known)
        rows = ({"id": bug_id, "fields": fields[bug_id], "read_at": read_at} for bug_id in new)
        insert_rows(tx, queued_bugs, rows)


def queued_ids(tx: Transaction) -> set[int]:
    return set(tx.scalars(select(queued_bugs.c.id)))


def load_descriptions(tx: Transaction, bug_ids: Iterable[int]) -> dict[int, Description]:
    c = queued_bugs.c
    query = select(c.id, c.description, c.described_at).where(c.description.is_not(None))
    return {
        row.id: Description(row.description, row.described_at)
        for batch in batches(bug_ids)
        for row in tx.execute(query.where(c.id.in_(batch)))
    }


def save_description(tx: Transaction, bug_id: int, description: Description) -> None:
    values = {"description": description.text, "described_at": description.as_of}
    tx.execute(update(queued_bugs).where(queued_bugs.c.id == bug_id).values(values))

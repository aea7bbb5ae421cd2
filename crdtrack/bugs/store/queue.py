"""The ON_QA queue: the bugs that wait for QE, linked or not."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import (
    Delete,
    Text,
    cast,
    delete,
    select,
    update,
)

from crdtrack.bugs.store.mirror import decode_bug
from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    batches,
    rows_with,
    run,
    run_in_batches,
    update_with,
)
from crdtrack.db.tables.bugs import (
    queued_bugs,
)
from crdtrack.db.values import (
    BUG,
    in_tracker,
    insert_rows,
)
from crdtrack.model.bugs import (
    Bug,
    BugId,
)


@dataclass(frozen=True)
class Description:
    text: str
    as_of: datetime | None
    """When the bug had last changed."""


def load_queue(tx: Transaction) -> list[Bug]:
    rows = run(tx, lambda: select(cast(queued_bugs.c.fields, Text)).order_by(queued_bugs.c.id))
    return list(map(decode_bug, rows.scalars().all()))


def update_queue(
    tx: Transaction, waiting: Collection[Bug], gone: Iterable[BugId], read_at: datetime
) -> None:
    """Rows that were read after `read_at` stay as they are."""

    def drop(ids: list[BugId], at: datetime) -> Delete:
        return delete(queued_bugs).where(queued_bugs.c.id.in_(ids), queued_bugs.c.read_at <= at)

    run_in_batches(tx, drop, gone, read_at)
    fields = {bug.id: BUG.dump(bug) for bug in waiting}
    known = {row.id: row for row in rows_with(tx, queued_bugs.c.id, fields)}
    older = [row for row in known.values() if row.read_at <= read_at]
    update_with(tx, queued_bugs.c.id, (row.id for row in older), read_at=read_at)
    for row in (row for row in older if row.fields != fields[row.id]):
        update_with(tx, queued_bugs.c.id, [row.id], fields=fields[row.id])
    new = (bug_id for bug_id in fields if bug_id not in known)
    insert_rows(tx, queued_bugs, ({"id": i, "fields": fields[i], "read_at": read_at} for i in new))


def queued_ids(tx: Transaction, tracker: str) -> set[BugId]:
    column = queued_bugs.c.id
    return set(run(tx, lambda: select(column).where(in_tracker(column, tracker))).scalars())


def load_descriptions(tx: Transaction, bug_ids: Iterable[BugId]) -> dict[BugId, Description]:
    c = queued_bugs.c
    query = select(c.id, c.description, c.described_at).where(c.description.is_not(None))
    return {
        row.id: Description(row.description, row.described_at)
        for batch in batches(bug_ids)
        for row in tx.execute(query.where(c.id.in_(batch)))
    }


def save_description(tx: Transaction, bug_id: BugId, description: Description) -> None:
    values = {"description": description.text, "described_at": description.as_of}
    tx.execute(update(queued_bugs).where(queued_bugs.c.id == bug_id).values(values))

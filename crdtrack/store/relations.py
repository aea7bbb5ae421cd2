"""Which bugs are tied to which."""

from collections.abc import Iterable

from sqlalchemy import delete, exists, select

from crdtrack.store.database import Transaction
from crdtrack.store.tables.bugs import bugs, links
from crdtrack.store.tables.families import relations
from crdtrack.store.values import batches, insert_rows


def save_relations(tx: Transaction, bug_id: int, others: Iterable[int]) -> None:
    tx.execute(delete(relations).where(relations.c.bug_id == bug_id))
    insert_rows(tx, relations, ({"bug_id": bug_id, "other": other} for other in set(others)))


def with_relatives(tx: Transaction, bug_ids: Iterable[int]) -> set[int]:
    """These, and all that they are related to through any chain, mirrored or not."""
    found: set[int] = set()
    new = set(bug_ids)
    while new:
        found |= new
        new = {
            bug_id
            for batch in batches(new)
            for row in tx.execute(
                select(relations).where(
                    relations.c.bug_id.in_(batch) | relations.c.other.in_(batch)
                )
            )
            for bug_id in row
        } - found
    return found


def unmirrored_relatives(tx: Transaction) -> list[int]:
    """Of the bugs that have links to pass on."""
    query = select(relations.c.other).distinct().order_by(relations.c.other)
    passes_on = exists().where(links.c.bug_id == relations.c.bug_id)
    return list(tx.scalars(query.where(passes_on, ~exists().where(bugs.c.id == relations.c.other))))

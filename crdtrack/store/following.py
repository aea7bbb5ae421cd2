"""The bugs whose relatives we look for, and which of them need another look."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime

from sqlalchemy import func, select, true, update

from crdtrack.store.database import Transaction
from crdtrack.store.tables.families import followed_bugs as followed
from crdtrack.store.values import batches, insert_rows


def due_bugs(tx: Transaction) -> set[int]:
    """Those that changed since the last look, or never had one."""
    return set(tx.scalars(select(followed.c.bug_id).where(followed.c.due == true())))


def followed_among(tx: Transaction, bug_ids: Iterable[int]) -> dict[int, str | None]:
    """Each with the component in which its clones were searched for, if they were."""
    return {
        row.bug_id: row.searched_in
        for batch in batches(bug_ids)
        for row in tx.execute(select(followed).where(followed.c.bug_id.in_(batch)))
    }


def follow(tx: Transaction, bug_ids: Collection[int]) -> None:
    new = set(bug_ids) - followed_among(tx, bug_ids).keys()
    insert_rows(tx, followed, ({"bug_id": bug_id, "due": True} for bug_id in sorted(new)))


def set_due(tx: Transaction, bug_ids: Iterable[int], *, due: bool) -> None:
    for batch in batches(bug_ids):
        tx.execute(update(followed).where(followed.c.bug_id.in_(batch)).values(due=due))


def note_searches(tx: Transaction, components: Mapping[int, str], at: datetime) -> None:
    for bug_id, component in components.items():
        row = update(followed).where(followed.c.bug_id == bug_id)
        tx.execute(row.values(searched_in=component, searched_at=at))


def first_search(tx: Transaction) -> datetime | None:
    at: datetime | None = tx.scalar(select(func.min(followed.c.searched_at)))
    return at


def searched_among(tx: Transaction, components: Collection[str]) -> set[str]:
    query = select(followed.c.searched_in).where(followed.c.searched_in.in_(components))
    return set(tx.scalars(query.distinct()))

"""Which bugs are tied to which."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import Select, case, delete, select

from crdtrack.model.families import Place
from crdtrack.store.database import Transaction
from crdtrack.store.tables.families import lineages, places, relations
from crdtrack.store.values import Codec, among, batches, insert_rows

_PLACE = Codec[Place](Place)


def _relatives_query() -> Select[Any]:
    one, other = relations.c.bug_id, relations.c.other
    first = select(one.label("id")).where(among(one, "ids") | among(other, "ids"))
    found = first.cte(recursive=True)
    tied = (one == found.c.id) | (other == found.c.id)
    return select(found.union(select(case((one == found.c.id, other), else_=one)).where(tied)))


_RELATIVES = _relatives_query()


def save_relations(tx: Transaction, others: Mapping[int, Collection[int]]) -> None:
    for batch in batches(others):
        tx.execute(delete(relations).where(relations.c.bug_id.in_(batch)))
    insert_rows(tx, relations, ({"bug_id": i, "other": o} for i in others for o in others[i]))


def with_relatives(tx: Transaction, bug_ids: Iterable[int]) -> set[int]:
    """These, and all that they are related to through any chain, mirrored or not."""
    given = set(bug_ids)
    return given.union(*(tx.scalars(_RELATIVES, {"ids": batch}) for batch in batches(given)))


def save_lineages(tx: Transaction, ancestors: Mapping[int, tuple[int, ...] | None]) -> None:
    """None stands for a description that could not be read."""
    for batch in batches(ancestors):
        tx.execute(delete(lineages).where(lineages.c.bug_id.in_(batch)))
    rows = (
        {"bug_id": bug_id, "ancestors": list(named or ()), "was_readable": named is not None}
        for bug_id, named in ancestors.items()
    )
    insert_rows(tx, lineages, rows)


def load_lineages(tx: Transaction, bug_ids: Iterable[int]) -> dict[int, tuple[int, ...]]:
    return {
        row.bug_id: tuple(row.ancestors)
        for batch in batches(bug_ids)
        for row in tx.execute(select(lineages).where(lineages.c.bug_id.in_(batch)))
    }


def forget_unread_lineages(tx: Transaction, bug_ids: Iterable[int]) -> None:
    for batch in batches(bug_ids):
        tx.execute(delete(lineages).where(lineages.c.bug_id.in_(batch), ~lineages.c.was_readable))


def save_places(tx: Transaction, by_bug: Mapping[int, Place]) -> None:
    for batch in batches(by_bug):
        tx.execute(delete(places).where(places.c.bug_id.in_(batch)))
    insert_rows(tx, places, ({"bug_id": i, "place": _PLACE.dump(p)} for i, p in by_bug.items()))


def load_places(tx: Transaction, bug_ids: Iterable[int]) -> dict[int, Place]:
    return {
        row.bug_id: _PLACE.load(row.place)
        for batch in batches(bug_ids)
        for row in tx.execute(select(places).where(places.c.bug_id.in_(batch)))
    }

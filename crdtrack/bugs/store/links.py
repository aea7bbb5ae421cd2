"""Links, the relations between bugs, and the bugs whose relatives we look for."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Select, Table, case, delete, exists, func, select, true, update

from crdtrack.bugs.policy.families import BugLocation
from crdtrack.db.database import Transaction
from crdtrack.db.tables.bugs import (
    confidential_links,
    lineages,
    links,
    places,
    relations,
    stated_links,
)
from crdtrack.db.tables.bugs import followed_bugs as followed
from crdtrack.db.values import Codec, among, batches, in_tracker, insert_rows, matching, on_subjects
from crdtrack.model.bugs import BugId, Link, LinkOrigin, as_bug_id
from crdtrack.model.history import Subject

_LOCATION = Codec[BugLocation](BugLocation)


def state_link(tx: Transaction, link: Link, *, removed: bool = False) -> None:
    tx.execute(delete(stated_links).where(matching(stated_links, **_identity(link))))
    insert_rows(tx, stated_links, [{**_identity(link), "removed": removed}])


def links_as_stated(tx: Transaction, bug_ids: Collection[BugId], *, removed: bool) -> list[Link]:
    query = select(*stated_links.primary_key).where(stated_links.c.removed == removed)
    return [
        Link(row.bug_id, row.crd, row.check, row.path)
        for batch in batches(bug_ids)
        for row in tx.execute(
            query.where(stated_links.c.bug_id.in_(batch)).order_by(*stated_links.c)
        )
    ]


def replace_links(tx: Transaction, bug_ids: Collection[BugId], new: Collection[Link]) -> None:
    follow(tx, {link.bug for link in new})
    _replace(tx, links, bug_ids, new)


def replace_confidential(tx: Transaction, bug_ids: Collection[BugId], new: Iterable[Link]) -> None:
    """The links that come from a restricted bug, whether or not they are withheld."""
    _replace(tx, confidential_links, bug_ids, new)


def confidential_links_of(tx: Transaction, bug_ids: Collection[BugId]) -> list[Link]:
    table = confidential_links
    queries = (select(table).where(table.c.bug_id.in_(batch)) for batch in batches(bug_ids))
    return [link for query in queries for link in _fetch(tx, query, table)]


def withholders_of(tx: Transaction, bug_ids: Collection[BugId]) -> dict[BugId, list[BugId]]:
    """For each of these from which a link is withheld, the bugs that would pass one on."""
    table = confidential_links
    counts = exists().where(*(each == links.c[each.name] for each in table.primary_key))
    query = select(table.c.bug_id, table.c.via).distinct().where(~counts).order_by(table.c.via)
    found: dict[BugId, list[BugId]] = {}
    for batch in batches(bug_ids):
        for row in tx.execute(query.where(table.c.bug_id.in_(batch))):
            found.setdefault(row.bug_id, []).append(row.via)
    return found


def links_of(tx: Transaction, bug_ids: Collection[BugId]) -> list[Link]:
    queries = (select(links).where(links.c.bug_id.in_(batch)) for batch in batches(bug_ids))
    return [link for query in queries for link in _fetch(tx, query)]


def links_on(tx: Transaction, subjects: Collection[Subject]) -> list[Link]:
    return _fetch(tx, select(links).where(on_subjects(links.c.crd, links.c.check, subjects)))


def _replace(
    tx: Transaction, table: Table, bug_ids: Collection[BugId], new: Iterable[Link]
) -> None:
    for batch in batches(bug_ids):
        tx.execute(delete(table).where(table.c.bug_id.in_(batch)))
    insert_rows(tx, table, ({**_identity(k), "origin": k.origin, "via": k.via} for k in new))


def _fetch(tx: Transaction, query: Select[Any], table: Table = links) -> list[Link]:
    rows: Sequence[Any] = tx.execute(query.order_by(*table.primary_key)).all()
    return [
        Link(bug, crd, check, path, LinkOrigin(origin), via)
        for bug, crd, check, path, origin, via in rows
    ]


def _identity(link: Link) -> dict[str, object]:
    return {"bug_id": link.bug, "crd": link.crd, "check": link.check, "path": link.path}


def _relatives_query() -> Select[Any]:
    one, other = relations.c.bug_id, relations.c.other
    first = select(one.label("id")).where(among(one, "ids") | among(other, "ids"))
    found = first.cte(recursive=True)
    tied = (one == found.c.id) | (other == found.c.id)
    return select(found.union(select(case((one == found.c.id, other), else_=one)).where(tied)))


_RELATIVES = _relatives_query()


def save_relations(tx: Transaction, others: Mapping[BugId, Collection[BugId]]) -> None:
    for batch in batches(others):
        tx.execute(delete(relations).where(relations.c.bug_id.in_(batch)))
    insert_rows(tx, relations, ({"bug_id": i, "other": o} for i in others for o in others[i]))


def with_relatives(tx: Transaction, bug_ids: Iterable[BugId]) -> set[BugId]:
    """These, and all that they are related to through any chain, mirrored or not."""
    given = set(bug_ids)
    return given.union(*(tx.scalars(_RELATIVES, {"ids": batch}) for batch in batches(given)))


def save_lineages(tx: Transaction, ancestors: Mapping[BugId, tuple[BugId, ...] | None]) -> None:
    """None stands for a description that could not be read."""
    for batch in batches(ancestors):
        tx.execute(delete(lineages).where(lineages.c.bug_id.in_(batch)))
    rows = (
        {"bug_id": bug_id, "ancestors": list(named or ()), "was_readable": named is not None}
        for bug_id, named in ancestors.items()
    )
    insert_rows(tx, lineages, rows)


def load_lineages(tx: Transaction, bug_ids: Iterable[BugId]) -> dict[BugId, tuple[BugId, ...]]:
    return {
        row.bug_id: tuple(map(as_bug_id, row.ancestors))
        for batch in batches(bug_ids)
        for row in tx.execute(select(lineages).where(lineages.c.bug_id.in_(batch)))
    }


def forget_unread_lineages(tx: Transaction, bug_ids: Iterable[BugId]) -> None:
    for batch in batches(bug_ids):
        tx.execute(delete(lineages).where(lineages.c.bug_id.in_(batch), ~lineages.c.was_readable))


def save_locations(tx: Transaction, by_bug: Mapping[BugId, BugLocation]) -> None:
    for batch in batches(by_bug):
        tx.execute(delete(places).where(places.c.bug_id.in_(batch)))
    insert_rows(tx, places, ({"bug_id": i, "place": _LOCATION.dump(p)} for i, p in by_bug.items()))


def load_locations(tx: Transaction, bug_ids: Iterable[BugId]) -> dict[BugId, BugLocation]:
    return {
        row.bug_id: _LOCATION.load(row.place)
        for batch in batches(bug_ids)
        for row in tx.execute(select(places).where(places.c.bug_id.in_(batch)))
    }


def due_bugs(tx: Transaction, tracker: str) -> set[BugId]:
    """Those that changed since the last look, or never had one."""
    due = select(followed.c.bug_id).where(followed.c.due == true())
    return set(tx.scalars(due.where(in_tracker(followed.c.bug_id, tracker))))


def followed_among(tx: Transaction, bug_ids: Iterable[BugId]) -> dict[BugId, str | None]:
    """Each with the component in which its clones were searched for, if they were."""
    return {
        row.bug_id: row.searched_in
        for batch in batches(bug_ids)
        for row in tx.execute(select(followed).where(followed.c.bug_id.in_(batch)))
    }


def follow(tx: Transaction, bug_ids: Collection[BugId]) -> None:
    new = set(bug_ids) - followed_among(tx, bug_ids).keys()
    insert_rows(tx, followed, ({"bug_id": bug_id, "due": True} for bug_id in sorted(new)))


def set_due(tx: Transaction, bug_ids: Iterable[BugId], *, due: bool) -> None:
    for batch in batches(bug_ids):
        tx.execute(update(followed).where(followed.c.bug_id.in_(batch)).values(due=due))


def note_searches(tx: Transaction, components: Mapping[BugId, str], at: datetime) -> None:
    for bug_id, component in components.items():
        row = update(followed).where(followed.c.bug_id == bug_id)
        tx.execute(row.values(searched_in=component, searched_at=at))


def first_search(tx: Transaction) -> datetime | None:
    at: datetime | None = tx.scalar(select(func.min(followed.c.searched_at)))
    return at


def searched_among(tx: Transaction, components: Collection[str]) -> set[str]:
    query = select(followed.c.searched_in).where(followed.c.searched_in.in_(components))
    return set(tx.scalars(query.distinct()))

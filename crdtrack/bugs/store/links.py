"""Links, the relations between bugs, and the bugs whose relatives we look for."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Select, Table, case, delete, exists, func, select, true

from crdtrack.bugs.policy.families import BugLocation
from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    delete_with,
    rows_with,
    run,
    run_in_batches,
    update_with,
)
from crdtrack.db.tables.bugs import (
    confidential_links,
    lineages,
    links,
    places,
    relations,
    stated_links,
)
from crdtrack.db.tables.bugs import followed_bugs as followed
from crdtrack.db.values import Codec, in_tracker, insert_rows, matching, on_subjects
from crdtrack.model.bugs import BugId, Link, LinkOrigin, as_bug_id
from crdtrack.model.history import Subject

_LINKS = select(links).order_by(*links.primary_key)
_LOCATION = Codec[BugLocation](BugLocation)


def forget_statement(tx: Transaction, link: Link) -> None:
    tx.execute(delete(stated_links).where(matching(stated_links, **_identity(link))))


def state_link(tx: Transaction, link: Link, *, removed: bool = False) -> None:
    forget_statement(tx, link)
    insert_rows(tx, stated_links, [{**_identity(link), "removed": removed}])


def links_as_stated(tx: Transaction, bug_ids: Collection[BugId], *, removed: bool) -> list[Link]:
    rows = rows_with(tx, stated_links.c.bug_id, bug_ids)
    return [
        Link(row.bug_id, row.crd, row.check, row.path) for row in rows if row.removed == removed
    ]


def replace_links(tx: Transaction, bug_ids: Collection[BugId], new: Collection[Link]) -> None:
    follow(tx, {link.bug for link in new})
    _replace(tx, links, bug_ids, new)


def replace_confidential(tx: Transaction, bug_ids: Collection[BugId], new: Iterable[Link]) -> None:
    """The links that come from a restricted bug, whether or not they are withheld."""
    _replace(tx, confidential_links, bug_ids, new)


def confidential_links_of(tx: Transaction, bug_ids: Collection[BugId]) -> list[Link]:
    return _links(rows_with(tx, confidential_links.c.bug_id, bug_ids))


def withholders_of(tx: Transaction, bug_ids: Collection[BugId]) -> dict[BugId, list[BugId]]:
    """For each of these from which a link is withheld, the bugs that would pass one on."""

    def query(ids: list[BugId]) -> Select[Any]:
        c = confidential_links.c
        counts = exists().where(*(k == links.c[k.name] for k in confidential_links.primary_key))
        return select(c.bug_id, c.via).distinct().where(~counts, c.bug_id.in_(ids)).order_by(c.via)

    found: dict[BugId, list[BugId]] = {}
    for bug_id, via in run_in_batches(tx, query, bug_ids):
        found.setdefault(bug_id, []).append(via)
    return found


def links_of(tx: Transaction, bug_ids: Collection[BugId]) -> list[Link]:
    return _links(rows_with(tx, links.c.bug_id, bug_ids))


def links_on(tx: Transaction, subjects: Collection[Subject]) -> list[Link]:
    wanted = frozenset(subjects)
    return _links(run(tx, lambda: _LINKS.where(on_subjects(links.c.crd, links.c.check, wanted))))


def _replace(
    tx: Transaction, table: Table, bug_ids: Collection[BugId], new: Iterable[Link]
) -> None:
    delete_with(tx, table.c.bug_id, bug_ids)
    insert_rows(tx, table, ({**_identity(k), "origin": k.origin, "via": k.via} for k in new))


def _links(rows: Iterable[Any]) -> list[Link]:
    return [
        Link(bug, crd, check, path, LinkOrigin(origin), via)
        for bug, crd, check, path, origin, via in rows
    ]


def _identity(link: Link) -> dict[str, object]:
    return {"bug_id": link.bug, "crd": link.crd, "check": link.check, "path": link.path}


def _relatives(ids: list[BugId]) -> Select[Any]:
    one, other = relations.c.bug_id, relations.c.other
    found = select(one.label("id")).where(one.in_(ids) | other.in_(ids)).cte(recursive=True)
    tied = (one == found.c.id) | (other == found.c.id)
    return select(found.union(select(case((one == found.c.id, other), else_=one)).where(tied)))


def save_relations(tx: Transaction, others: Mapping[BugId, Collection[BugId]]) -> None:
    delete_with(tx, relations.c.bug_id, others)
    insert_rows(tx, relations, ({"bug_id": i, "other": o} for i in others for o in others[i]))


def with_relatives(tx: Transaction, bug_ids: Iterable[BugId]) -> set[BugId]:
    """These, and all that they are related to through any chain, mirrored or not."""
    given = set(bug_ids)
    return given.union(*run_in_batches(tx, _relatives, given))


def save_lineages(tx: Transaction, ancestors: Mapping[BugId, tuple[BugId, ...] | None]) -> None:
    """None stands for a description that could not be read."""
    delete_with(tx, lineages.c.bug_id, ancestors)
    rows = (
        {"bug_id": bug_id, "ancestors": list(named or ()), "was_readable": named is not None}
        for bug_id, named in ancestors.items()
    )
    insert_rows(tx, lineages, rows)


def load_lineages(tx: Transaction, bug_ids: Iterable[BugId]) -> dict[BugId, tuple[BugId, ...]]:
    return {
        row.bug_id: tuple(map(as_bug_id, row.ancestors))
        for row in rows_with(tx, lineages.c.bug_id, bug_ids)
    }


def forget_unread_lineages(tx: Transaction, bug_ids: Iterable[BugId]) -> None:
    run_in_batches(
        tx,
        lambda ids: delete(lineages).where(lineages.c.bug_id.in_(ids), ~lineages.c.was_readable),
        bug_ids,
    )


def save_locations(tx: Transaction, by_bug: Mapping[BugId, BugLocation]) -> None:
    delete_with(tx, places.c.bug_id, by_bug)
    insert_rows(tx, places, ({"bug_id": i, "place": _LOCATION.dump(p)} for i, p in by_bug.items()))


def load_locations(tx: Transaction, bug_ids: Iterable[BugId]) -> dict[BugId, BugLocation]:
    return {
        row.bug_id: _LOCATION.load(row.place) for row in rows_with(tx, places.c.bug_id, bug_ids)
    }


def due_bugs(tx: Transaction, tracker: str) -> set[BugId]:
    """Those that changed since the last look, or never had one."""

    def query() -> Select[Any]:
        c = followed.c
        return select(c.bug_id).where(c.due == true(), in_tracker(c.bug_id, tracker))

    return set(run(tx, query).scalars())


def followed_among(tx: Transaction, bug_ids: Iterable[BugId]) -> dict[BugId, str | None]:
    """Each with the component in which its clones were searched for, if they were."""
    return {row.bug_id: row.searched_in for row in rows_with(tx, followed.c.bug_id, bug_ids)}


def follow(tx: Transaction, bug_ids: Collection[BugId]) -> None:
    new = set(bug_ids) - followed_among(tx, bug_ids).keys()
    insert_rows(tx, followed, ({"bug_id": bug_id, "due": True} for bug_id in sorted(new)))


def set_due(tx: Transaction, bug_ids: Iterable[BugId], *, due: bool) -> None:
    update_with(tx, followed.c.bug_id, bug_ids, due=due)


def note_searches(tx: Transaction, components: Mapping[BugId, str], at: datetime) -> None:
    for bug_id, component in components.items():
        update_with(tx, followed.c.bug_id, [bug_id], searched_in=component, searched_at=at)


def first_search(tx: Transaction) -> datetime | None:
    at: datetime | None = run(tx, lambda: select(func.min(followed.c.searched_at))).scalar()
    return at


def searched_among(tx: Transaction, components: Collection[str]) -> set[str]:
    column = followed.c.searched_in
    rows = run_in_batches(
        tx, lambda some: select(column).where(column.in_(some)).distinct(), components
    )
    return {component for (component,) in rows}

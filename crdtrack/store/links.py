"""Links: as people stated them, and as they count."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Select, Table, delete, exists, select

from crdtrack.model.bugs import Link, LinkOrigin
from crdtrack.model.history import Subject
from crdtrack.store.database import Transaction
from crdtrack.store.following import follow
from crdtrack.store.tables.bugs import confidential_links, links, stated_links
from crdtrack.store.values import batches, insert_rows, matching, on_subjects


def state_link(tx: Transaction, link: Link, *, removed: bool = False) -> None:
    tx.execute(delete(stated_links).where(matching(stated_links, **_identity(link))))
    insert_rows(tx, stated_links, [{**_identity(link), "removed": removed}])


def links_as_stated(tx: Transaction, bug_ids: Collection[int], *, removed: bool) -> list[Link]:
    query = select(*stated_links.primary_key).where(stated_links.c.removed == removed)
    return [
        Link(row.bug_id, row.crd, row.check, row.path)
        for batch in batches(bug_ids)
        for row in tx.execute(
            query.where(stated_links.c.bug_id.in_(batch)).order_by(*stated_links.c)
        )
    ]


def replace_links(tx: Transaction, bug_ids: Collection[int], new: Collection[Link]) -> None:
    follow(tx, {link.bug for link in new})
    _replace(tx, links, bug_ids, new)


def replace_confidential(tx: Transaction, bug_ids: Collection[int], new: Iterable[Link]) -> None:
    """The links that come from a restricted bug, whether or not they are withheld."""
    _replace(tx, confidential_links, bug_ids, new)


def confidential_links_of(tx: Transaction, bug_ids: Collection[int]) -> list[Link]:
    table = confidential_links
    queries = (select(table).where(table.c.bug_id.in_(batch)) for batch in batches(bug_ids))
    return [link for query in queries for link in _fetch(tx, query, table)]


def withholders_of(tx: Transaction, bug_ids: Collection[int]) -> dict[int, list[int]]:
    """For each of these from which a link is withheld, the bugs that would pass one on."""
    table = confidential_links
    counts = exists().where(*(each == links.c[each.name] for each in table.primary_key))
    query = select(table.c.bug_id, table.c.via).distinct().where(~counts).order_by(table.c.via)
    found: dict[int, list[int]] = {}
    for batch in batches(bug_ids):
        for row in tx.execute(query.where(table.c.bug_id.in_(batch))):
            found.setdefault(row.bug_id, []).append(row.via)
    return found


def links_of(tx: Transaction, bug_ids: Collection[int]) -> list[Link]:
    queries = (select(links).where(links.c.bug_id.in_(batch)) for batch in batches(bug_ids))
    return [link for query in queries for link in _fetch(tx, query)]


def links_to(tx: Transaction, crds: Collection[str]) -> list[Link]:
    return _fetch(tx, select(links).where(links.c.crd.in_(crds)))


def links_on(tx: Transaction, subjects: Collection[Subject]) -> list[Link]:
    return _fetch(tx, select(links).where(on_subjects(links.c.crd, links.c.check, subjects)))


def _replace(tx: Transaction, table: Table, bug_ids: Collection[int], new: Iterable[Link]) -> None:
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

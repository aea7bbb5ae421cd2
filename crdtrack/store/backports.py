"""Declined backports, the digests that were sent, and the links that families start from."""

from collections.abc import Collection, Iterable
from datetime import date

from sqlalchemy import delete, select

from crdtrack.model.bugs import Link
from crdtrack.model.families import Decline
from crdtrack.model.history import Subject
from crdtrack.store.database import Transaction
from crdtrack.store.tables.bugs import links
from crdtrack.store.tables.families import backport_digests, declines
from crdtrack.store.values import batches, insert_rows, matching, release_columns, release_of


def save_decline(tx: Transaction, decline: Decline) -> None:
    values = {name: getattr(decline, name) for name in ("author", "reason", "declined_at")}
    row = {"bug_id": decline.bug, **release_columns(decline.release), **values}
    insert_rows(tx, declines, [row])


def delete_decline(tx: Transaction, decline: Decline) -> None:
    named = matching(declines, bug_id=decline.bug, **release_columns(decline.release))
    tx.execute(delete(declines).where(named))


def declines_of(tx: Transaction, bug_ids: Iterable[int]) -> list[Decline]:
    query = select(declines).order_by(declines.c.declined_at, declines.c.bug_id)
    return [
        Decline(row.bug_id, release_of(row), row.author, row.reason, row.declined_at)
        for batch in batches(bug_ids)
        for row in tx.execute(query.where(declines.c.bug_id.in_(batch)))
    ]


def has_digest(tx: Transaction, day: date) -> bool:
    return tx.scalar(select(backport_digests).filter_by(day=day.isoformat())) is not None


def note_digest(tx: Transaction, day: date) -> None:
    insert_rows(tx, backport_digests, [{"day": day.isoformat()}])


def links_on(tx: Transaction, subjects: Collection[Subject]) -> list[Link]:
    query = select(*links.primary_key).order_by(*links.primary_key)
    query = query.where(
        links.c.crd.in_({subject.crd for subject in subjects}),
        links.c.check.in_({subject.check for subject in subjects}),
    )
    return [
        Link(row.bug_id, row.crd, row.check, row.path)
        for row in tx.execute(query)
        if Subject(row.crd, row.check) in subjects
    ]


def linked_bugs(tx: Transaction, after: int, limit: int | None) -> list[int]:
    query = select(links.c.bug_id).distinct().where(links.c.bug_id > after)
    return list(tx.scalars(query.order_by(links.c.bug_id).limit(limit)))

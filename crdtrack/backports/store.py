"""Declined backports, and the digests that were sent."""

from collections.abc import Iterable
from datetime import date

from sqlalchemy import delete, select

from crdtrack.backports.policy import Decline
from crdtrack.db.database import Transaction
from crdtrack.db.tables.bugs import backport_digests, declines
from crdtrack.db.values import batches, insert_rows, matching, release_columns, release_of
from crdtrack.model.bugs import BugId


def save_decline(tx: Transaction, decline: Decline) -> None:
    values = {name: getattr(decline, name) for name in ("author", "reason", "declined_at")}
    row = {"bug_id": decline.bug, **release_columns(decline.release), **values}
    insert_rows(tx, declines, [row])


def delete_decline(tx: Transaction, decline: Decline) -> None:
    named = matching(declines, bug_id=decline.bug, **release_columns(decline.release))
    tx.execute(delete(declines).where(named))


def declines_of(tx: Transaction, bug_ids: Iterable[BugId]) -> list[Decline]:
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

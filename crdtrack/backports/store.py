"""Declined backports, and the digests that were sent."""

from collections.abc import Iterable
from datetime import date

from sqlalchemy import delete, select

from crdtrack.backports.policy import Decline
from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    row_with,
    rows_with,
    run,
)
from crdtrack.db.tables.bugs import backport_digests, declines
from crdtrack.db.values import insert_rows, matching, release_columns, release_of
from crdtrack.model.bugs import BugId


def save_decline(tx: Transaction, decline: Decline) -> None:
    values = {name: getattr(decline, name) for name in ("author", "reason", "declined_at")}
    row = {"bug_id": decline.bug, **release_columns(decline.release), **values}
    insert_rows(tx, declines, [row])


def delete_decline(tx: Transaction, decline: Decline) -> None:
    named = matching(declines, bug_id=decline.bug, **release_columns(decline.release))
    tx.execute(delete(declines).where(named))


def declines_of(tx: Transaction, bug_ids: Iterable[BugId]) -> list[Decline]:
    rows = rows_with(tx, declines.c.bug_id, bug_ids)
    found = (Decline(r.bug_id, release_of(r), r.author, r.reason, r.declined_at) for r in rows)
    return sorted(found, key=lambda decline: decline.declined_at)


def bugs_with_declines(tx: Transaction) -> list[BugId]:
    return list(run(tx, lambda: select(declines.c.bug_id)).scalars())


def has_digest(tx: Transaction, day: date) -> bool:
    return row_with(tx, backport_digests.c.day, day.isoformat()) is not None


def note_digest(tx: Transaction, day: date) -> None:
    insert_rows(tx, backport_digests, [{"day": day.isoformat()}])

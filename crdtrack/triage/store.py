"""The bugs that were queued for filing, and the names that people call CRDs by."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import Row, func, select, update

from crdtrack.bugs.store.markers import new_marker
from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    rows_with,
)
from crdtrack.db.tables.bugs import filings
from crdtrack.db.tables.history import builds, contents, entries, failures
from crdtrack.db.tables.service import outbox
from crdtrack.db.values import Codec, insert_row
from crdtrack.model.bugs import BugId, NewBug
from crdtrack.model.history import NOT_HELD
from crdtrack.model.messages import MessageType
from crdtrack.model.writes import WriteState
from crdtrack.triage.policy.filing import Filing, FilingRequest
from crdtrack.triage.policy.proposals import Names

_NEW_BUG = Codec[NewBug](NewBug)
_REQUEST = Codec[FilingRequest | None](FilingRequest | None)


def add_filing(
    tx: Transaction,
    failure_id: int,
    first_bad: str,
    tracker: str,
    new_bug: NewBug,
    at: datetime,
    *,
    asked_by: str | None,
    request: FilingRequest | None,
    approved: bool,
    original: BugId | None,
) -> int:
    """`original` is the bug that it clones. The marker rests on nothing that a restore changes."""
    named = select(*failures.c["product", "release", "crd", "check"])
    failure = tx.execute(named.where(failures.c.id == failure_id)).one()
    earlier = sum(each.state is not WriteState.WITHDRAWN for each in filings_for(tx, failure_id))
    return insert_row(
        tx,
        filings,
        failure_id=failure_id,
        first_bad=first_bad,
        tracker=tracker,
        state=WriteState.QUEUED,
        marker=new_marker(tx, "filing", *failure, original, first_bad, earlier),
        new_bug=_NEW_BUG.dump(new_bug),
        decided_at=at,
        asked_by=asked_by,
        request=_REQUEST.dump(request),
        approved=approved,
    )


def save_filing(tx: Transaction, filing: Filing) -> None:
    values = {"state": filing.state, "bug_id": filing.bug, "new_bug": _NEW_BUG.dump(filing.new_bug)}
    values["cancelled_by"] = filing.cancelled_by
    tx.execute(update(filings).where(filings.c.id == filing.id).values(values))


def withdraw_filing_approvals(tx: Transaction) -> None:
    tx.execute(update(filings).where(filings.c.state == WriteState.QUEUED).values(approved=False))


def load_filing(tx: Transaction, filing_id: int) -> Filing:
    return _filing(tx.execute(select(filings).where(filings.c.id == filing_id)).one())


def queued_filings(tx: Transaction) -> list[Filing]:
    return list(map(_filing, rows_with(tx, filings.c.state, [WriteState.QUEUED])))


def retried_filings(tx: Transaction, tracker: str, since: datetime) -> list[Filing]:
    """Those that took several attempts, and ended after `since`."""
    c = outbox.c
    ended = select(c.body, c.destination).where(c.done_at > since, c.attempts > 1)
    rows = tx.execute(ended.where(c.type == MessageType.FILE_BUG)).all()
    return [load_filing(tx, body["filing"]) for body, destination in rows if destination == tracker]


def queued_filing(tx: Transaction, failure_id: int) -> Filing | None:
    return next((each for each in queued_filings(tx) if each.failure == failure_id), None)


def filings_for(tx: Transaction, failure_id: int) -> list[Filing]:
    return filings_by_failure(tx, [failure_id])[failure_id]


def filings_by_failure(tx: Transaction, failure_ids: Collection[int]) -> dict[int, list[Filing]]:
    """Oldest first."""
    found: dict[int, list[Filing]] = {failure_id: [] for failure_id in failure_ids}
    for row in rows_with(tx, filings.c.failure_id, failure_ids):
        found[row.failure_id].append(_filing(row))
    return found


def _filing(row: Row[Any]) -> Filing:
    return Filing(
        id=row.id,
        failure=row.failure_id,
        first_bad=row.first_bad,
        tracker=row.tracker,
        new_bug=_NEW_BUG.load(row.new_bug),
        state=WriteState(row.state),
        marker=row.marker,
        decided_at=row.decided_at,
        asked_by=row.asked_by,
        approved=row.approved,
        bug=row.bug_id,
        request=_REQUEST.load(row.request),
        cancelled_by=row.cancelled_by,
    )


def names_in_builds(tx: Transaction, build_ids: Collection[int]) -> list[Names]:
    """From one variant of each CRD."""
    inventories = select(builds.c.inventory_id).where(builds.c.id.in_(build_ids))
    held = select(func.min(entries.c.content)).where(
        entries.c.inventory_id.in_(inventories),
        entries.c.purpose.not_in(NOT_HELD),
    )
    query = select(contents.c.crd, contents.c.names)
    rows = tx.execute(query.where(contents.c.hash.in_(held.group_by(entries.c.crd))))
    return [Names(name, kind, tuple(others)) for name, (kind, *others) in sorted(map(tuple, rows))]

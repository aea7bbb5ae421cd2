"""Verdicts on bugs that were queued for writing, with their evidence."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, select, update

from crdtrack.model.messages import MessageType
from crdtrack.model.verifications import Plan, Verification
from crdtrack.model.writes import WriteState
from crdtrack.store.database import Transaction
from crdtrack.store.markers import new_marker
from crdtrack.store.tables.bugs import bugs, filings, verifications
from crdtrack.store.tables.outbox import outbox
from crdtrack.store.values import Codec, batches, insert_row

_PLAN = Codec[Plan](Plan)


def add_verification(
    tx: Transaction, plan: Plan, at: datetime, approved_by: str | None
) -> Verification:
    earlier = sum(
        each.plan.action is plan.action and each.state is not WriteState.WITHDRAWN
        for each in verifications_of(tx, [plan.bug])
    )
    state = WriteState.QUEUED
    marker = new_marker(tx, "verification", plan.bug, plan.action, earlier)
    values = {"state": state, "marker": marker, "decided_at": at, "approved_by": approved_by}
    row_id = insert_row(tx, verifications, bug_id=plan.bug, plan=_PLAN.dump(plan), **values)
    return Verification(row_id, plan, state, marker, at, approved_by)


def save_verification(tx: Transaction, verification: Verification) -> None:
    values = {**vars(verification), "plan": _PLAN.dump(verification.plan)}
    tx.execute(update(verifications).where(verifications.c.id == values.pop("id")).values(values))


def verifications_of(tx: Transaction, bug_ids: Collection[int]) -> list[Verification]:
    """Oldest first."""
    return [
        verification
        for batch in batches(bug_ids)
        for verification in _load(tx, verifications.c.bug_id.in_(batch))
    ]


def verifications_of_bugs_in(tx: Transaction, statuses: Collection[str]) -> list[Verification]:
    return _load(
        tx, verifications.c.bug_id.in_(select(bugs.c.id).where(bugs.c.status.in_(statuses)))
    )


def withdraw_approvals(tx: Transaction) -> None:
    """Of every write that waits, new bugs included."""
    for table, values in ((verifications, {"approved_by": None}), (filings, {"approved": False})):
        tx.execute(update(table).where(table.c.state == WriteState.QUEUED).values(values))


def waiting_corrections(tx: Transaction) -> dict[int, str | None]:
    """By bug, the last error of the first message that is to put back a change. They are rare."""
    query = select(outbox.c.body, outbox.c.last_error).order_by(outbox.c.id.desc())
    query = query.where(outbox.c.done_at.is_(None), outbox.c.type == MessageType.RESTORE_BUG)
    return {row.body["bug"]: row.last_error for row in tx.execute(query)}


def _load(tx: Transaction, condition: ColumnElement[bool]) -> list[Verification]:
    return [
        Verification(
            id=row.id,
            plan=_PLAN.load(row.plan),
            state=WriteState(row.state),
            marker=row.marker,
            decided_at=row.decided_at,
            approved_by=row.approved_by,
            overruled_at=row.overruled_at,
        )
        for row in tx.execute(select(verifications).where(condition).order_by(verifications.c.id))
    ]

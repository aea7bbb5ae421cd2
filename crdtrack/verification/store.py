"""Verdicts, the writes that were tried more than once, and the builds that people supplied."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Select, delete, select, update

from crdtrack.bugs.policy.outcomes import SuppliedBuild
from crdtrack.bugs.store.markers import new_marker
from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    rows_with,
    run,
    update_with,
)
from crdtrack.db.tables.bugs import bugs, retried_writes, supplied_builds, verifications
from crdtrack.db.tables.service import outbox
from crdtrack.db.values import Codec, in_tracker, insert_row, insert_rows, upsert
from crdtrack.history.store.builds import builds_by_id
from crdtrack.history.store.results import load_results
from crdtrack.model.bugs import BugId
from crdtrack.model.messages import MessageType
from crdtrack.model.writes import WriteState
from crdtrack.verification.policy.verdicts import Plan, Verification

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
    key = values.pop("id")
    update_with(tx, verifications.c.id, [key], **values)


def verifications_of(tx: Transaction, bug_ids: Collection[BugId]) -> list[Verification]:
    """Oldest first."""
    return _verifications(rows_with(tx, verifications.c.bug_id, bug_ids))


def verifications_of_bugs_in(
    tx: Transaction, tracker: str, statuses: Collection[str]
) -> list[Verification]:
    def query(wanted: list[str]) -> Select[Any]:
        its = select(bugs.c.id).where(bugs.c.status.in_(wanted), in_tracker(bugs.c.id, tracker))
        return (
            select(verifications)
            .where(verifications.c.bug_id.in_(its))
            .order_by(verifications.c.id)
        )

    return _verifications(run(tx, query, list(statuses)).all())


def withdraw_update_approvals(tx: Transaction) -> None:
    waiting = update(verifications).where(verifications.c.state == WriteState.QUEUED)
    tx.execute(waiting.values(approved_by=None))


def waiting_corrections(tx: Transaction) -> dict[BugId, str | None]:
    """By bug, the last error of the first message that is to put back a change. They are rare."""

    def query() -> Select[Any]:
        errors = select(outbox.c.bug, outbox.c.last_error).order_by(outbox.c.id.desc())
        return errors.where(outbox.c.done_at.is_(None), outbox.c.type == MessageType.RESTORE_BUG)

    return {row.bug: row.last_error for row in run(tx, query)}


def _verifications(rows: Sequence[Any]) -> list[Verification]:
    return [
        Verification(
            id=row.id,
            plan=_PLAN.load(row.plan),
            state=WriteState(row.state),
            marker=row.marker,
            decided_at=row.decided_at,
            approved_by=row.approved_by,
            overruled_at=row.overruled_at,
            comment=row.comment,
        )
        for row in rows
    ]


@dataclass(frozen=True)
class RetriedWrite:
    marker: str
    bug_id: BugId
    retried_at: datetime
    changed_at: datetime | None
    """The bug's last change that is accounted for."""
    checked_at: datetime | None = None
    """When its history was last read, by the tracker's clock."""


def save_retried_write(tx: Transaction, write: RetriedWrite) -> None:
    values = dict(vars(write))
    upsert(tx, retried_writes, {"marker": values.pop("marker")}, **values)


def list_retried_writes(tx: Transaction) -> list[RetriedWrite]:
    return [RetriedWrite(**row._asdict()) for row in run(tx, lambda: select(retried_writes))]


def forget_retried_write(tx: Transaction, write: RetriedWrite) -> None:
    tx.execute(delete(retried_writes).where(retried_writes.c.marker == write.marker))


def add_supplied_build(
    tx: Transaction, bug_id: BugId, build_id: int, supplied_by: str, *, from_source: bool
) -> None:
    row = {"bug_id": bug_id, "build_id": build_id, "supplied_by": supplied_by}
    insert_rows(tx, supplied_builds, [{**row, "from_source": from_source}])


def supplied_builds_by_bug(
    tx: Transaction, bug_ids: Collection[BugId]
) -> dict[BugId, list[SuppliedBuild]]:
    """Oldest first."""
    rows = sorted(rows_with(tx, supplied_builds.c.bug_id, bug_ids), key=lambda row: row.build_id)
    builds = builds_by_id(tx, [row.build_id for row in rows])
    found: dict[BugId, list[SuppliedBuild]] = {bug_id: [] for bug_id in bug_ids}
    for row in rows:
        build, build_results = builds[row.build_id], load_results(tx, row.build_id)
        found[row.bug_id].append(
            SuppliedBuild(build, build_results, row.supplied_by, row.from_source)
        )
    return found

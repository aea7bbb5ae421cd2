"""The audit trail: who did what."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import select

from crdtrack.db.database import Transaction
from crdtrack.db.tables.service import audit
from crdtrack.db.values import insert_row, matching
from crdtrack.model.bugs import BugId
from crdtrack.model.people import Actor


@dataclass(frozen=True)
class AuditEntry:
    id: int
    at: datetime
    actor: str
    action: str
    bug: BugId | None
    details: dict[str, Any]


def record(
    tx: Transaction,
    at: datetime,
    actor: Actor,
    action: str,
    /,
    bug: BugId | None = None,
    **details: object,
) -> None:
    """Name the `bug` whenever the details say anything of one, so that they can be withheld."""
    stored = to_jsonable_python(details)
    insert_row(tx, audit, at=at, actor=actor.name, action=action, bug=bug, details=stored)


def list_entries(
    tx: Transaction, after: int, limit: int | None, *, bug: BugId | None, action: str | None
) -> list[AuditEntry]:
    """Newest first."""
    query = select(audit).where(matching(audit, bug=bug, action=action))
    query = query.where(audit.c.id < after) if after else query
    rows = tx.execute(query.order_by(audit.c.id.desc()).limit(limit))
    return [AuditEntry(**row._asdict()) for row in rows]

"""Jobs that were tried since they last succeeded."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, select, update

from crdtrack.policy.trust import is_in_the_future
from crdtrack.store.database import Transaction
from crdtrack.store.tables.jobs import failing_jobs
from crdtrack.store.values import matching, upsert


@dataclass(frozen=True)
class FailingJob:
    id: int
    name: str
    attempts: int
    tried_at: datetime
    error: str | None
    """None until the last attempt ends, which it never does if its process dies."""
    set_aside_until: datetime | None

    def is_set_aside(self, now: datetime) -> bool:
        until = self.set_aside_until
        return until is not None and now < until and not is_in_the_future(self.tried_at, now)


def find_job(
    tx: Transaction, *, name: str | None = None, job_id: int | None = None
) -> FailingJob | None:
    query = select(failing_jobs).where(matching(failing_jobs, name=name, id=job_id))
    row = tx.execute(query).first()
    return FailingJob(**row._asdict()) if row else None


def list_jobs(tx: Transaction, after: int, limit: int | None) -> list[FailingJob]:
    """A first attempt that is under way is no failure."""
    c = failing_jobs.c
    query = select(failing_jobs).where(c.error.is_not(None) | (c.attempts > 1), c.id > after)
    return [FailingJob(**row._asdict()) for row in tx.execute(query.order_by(c.id).limit(limit))]


def save_attempt(
    tx: Transaction, name: str, attempts: int, at: datetime, set_aside_until: datetime | None
) -> None:
    values = {"attempts": attempts, "tried_at": at, "set_aside_until": set_aside_until}
    upsert(tx, failing_jobs, {"name": name}, error=None, **values)


def save_error(tx: Transaction, name: str, error: str) -> None:
    tx.execute(update(failing_jobs).where(failing_jobs.c.name == name).values(error=error))


def forget_job(tx: Transaction, name: str) -> None:
    tx.execute(delete(failing_jobs).where(failing_jobs.c.name == name))


def bring_back(tx: Transaction, name: str) -> None:
    named = update(failing_jobs).where(failing_jobs.c.name == name)
    tx.execute(named.values(set_aside_until=None))

"""What the service records of itself: totals, failing jobs, a restore, and times dated ahead."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import Select, Update, delete, exists, func, or_, select, update

from crdtrack.db.database import Database, DatabaseUnavailable, Transaction
from crdtrack.db.statements import delete_with, run
from crdtrack.db.tables.advisories import waivers
from crdtrack.db.tables.bugs import verifications
from crdtrack.db.tables.history import builds, streams
from crdtrack.db.tables.service import counters, destinations, failing_jobs, unconfirmed_restores
from crdtrack.db.values import insert_rows, matching, release_of, upsert
from crdtrack.model.builds import is_in_the_future
from crdtrack.model.errors import Busy, CrdtrackError, Refused, Unreachable
from crdtrack.model.network import LONGEST_REST, LONGEST_WAIT
from crdtrack.model.releases import Release

UNREACHABLE, REFUSED = "unreachable", "refused"
_COMPARED = (
    builds.c.scanned_at,
    builds.c.absent_at,
    verifications.c.decided_at,
    verifications.c.overruled_at,
    waivers.c.created_at,
)
"""Decisions ask which of these came first."""
_RECENT_BUILDS = 1000
"""Every sync looks, and a wrong time is among the latest."""


class Total(StrEnum):
    SCANS = "scans"
    SCAN_MICROSECONDS = "scan_microseconds"


def all_totals(tx: Transaction) -> Counter[tuple[str, str]]:
    """By name and subject, which is a stream or a kind of error."""
    return Counter({(row.name, row.subject): row.total for row in tx.execute(select(counters))})


def add_to_totals(
    database: Database, subject: str, amounts: Mapping[Total, int] | Mapping[str, int]
) -> None:
    """A count that cannot be stored is dropped: it must not change how the work itself ends."""
    with suppress(CrdtrackError), database.write() as tx:
        for name, amount in amounts.items():
            if not run(tx, _add_to_total, name, subject, amount).rowcount:
                insert_rows(tx, counters, [{"name": name, "subject": subject, "total": amount}])


def _add_to_total(name: str, subject: str, amount: int) -> Update:
    row = update(counters).filter_by(name=name, subject=subject)
    return row.values(total=counters.c.total + amount)


def errors_of(tracker: str) -> str:
    """The name of that total."""
    return f"{tracker}_errors"


@contextmanager
def counting_errors(database: Database, tracker: str) -> Iterator[None]:
    """For a block whose only server, the database aside, is that tracker."""
    try:
        yield
    except DatabaseUnavailable:
        raise
    except (Unreachable, Refused) as error:
        kind = REFUSED if isinstance(error, Refused) else UNREACHABLE
        add_to_totals(database, kind, {errors_of(tracker): 1})
        raise


@contextmanager
def honouring_pauses(
    database: Database, tracker: str, now: Callable[[], datetime], sleep: Callable[[float], None]
) -> Iterator[None]:
    """When a tracker asks to be left alone, every job of every process leaves it alone."""
    with database.read() as tx:
        until = tx.scalar(select(destinations.c.paused_until).where(destinations.c.name == tracker))
    if until and timedelta() < (left := until - now()) <= LONGEST_REST:
        if left > LONGEST_WAIT:
            raise Busy(f"{tracker} asked for no requests until {until:%H:%M:%S} UTC", left)
        sleep(left.total_seconds())
    try:
        yield
    except Busy as error:
        if error.pause:
            with database.write() as tx:
                upsert(tx, destinations, {"name": tracker}, paused_until=now() + error.pause)
        raise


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


def list_failing_jobs(tx: Transaction, after: int, limit: int | None) -> list[FailingJob]:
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
    delete_with(tx, failing_jobs.c.name, [name])


def bring_back(tx: Transaction, name: str) -> None:
    named = update(failing_jobs).where(failing_jobs.c.name == name)
    tx.execute(named.values(set_aside_until=None))


def unconfirmed_restore(tx: Transaction) -> datetime | None:
    """When the database was restored, if that is yet to be confirmed."""
    at: datetime | None = run(tx, lambda: select(unconfirmed_restores.c.at)).scalar()
    return at


def record_restore(tx: Transaction, at: datetime) -> None:
    forget_restore(tx)
    insert_rows(tx, unconfirmed_restores, [{"at": at}])


def forget_restore(tx: Transaction) -> None:
    tx.execute(delete(unconfirmed_restores))


def has_times_after(tx: Transaction, moment: datetime) -> bool:
    def query(end: datetime) -> Select[Any]:
        is_recent = builds.c.id > select(func.max(builds.c.id) - _RECENT_BUILDS).scalar_subquery()
        late = (
            exists().where(column > end, *([is_recent] if column.table is builds else []))
            for column in _COMPARED
        )
        return select(or_(*late))

    return bool(run(tx, query, moment).scalar())


def redate(tx: Transaction, now: datetime) -> None:
    """Move the times after `now` to just before it, in the order that they have."""
    late = [
        (at, column, row_id)
        for column in _COMPARED
        for at, row_id in tx.execute(select(column, column.table.c.id).where(column > now))
    ]
    newest_first = sorted({at for at, _, _ in late}, reverse=True)
    moved = {at: now - timedelta(microseconds=n) for n, at in enumerate(newest_first)}
    for at, column, row_id in late:
        table = column.table
        tx.execute(update(table).where(table.c.id == row_id).values({column.name: moved[at]}))


def stored_releases(tx: Transaction) -> set[Release]:
    """Every release that has, or ever had, a stream."""
    return set(map(release_of, run(tx, lambda: select(streams.c.product, streams.c.release))))

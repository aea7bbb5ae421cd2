"""Running totals. They are in the database so that every process reports the same ones."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import StrEnum

from sqlalchemy import insert, select, update

from crdtrack.model.errors import CrdtrackError, Refused, Unreachable
from crdtrack.store.database import Database, DatabaseUnavailable, Transaction
from crdtrack.store.tables.counters import counters
from crdtrack.store.values import matching

UNREACHABLE, REFUSED = "unreachable", "refused"


class Total(StrEnum):
    SCANS = "scans"
    SCAN_MICROSECONDS = "scan_microseconds"
    BUGZILLA_ERRORS = "bugzilla_errors"


def all_totals(tx: Transaction) -> Counter[tuple[str, str]]:
    """By name and subject, which is a stream or a kind of error."""
    return Counter({(row.name, row.subject): row.total for row in tx.execute(select(counters))})


def add_to_totals(database: Database, subject: str, amounts: Mapping[Total, int]) -> None:
    """A count that cannot be stored is dropped: it must not change how the work itself ends."""
    with suppress(CrdtrackError), database.write() as tx:
        for name, amount in amounts.items():
            row = update(counters).where(matching(counters, name=name, subject=subject))
            if not tx.execute(row.values(total=counters.c.total + amount)).rowcount:
                tx.execute(insert(counters).values(name=name, subject=subject, total=amount))


@contextmanager
def counting_bugzilla_errors(database: Database) -> Iterator[None]:
    """For a block whose only server, the database aside, is Bugzilla."""
    try:
        yield
    except DatabaseUnavailable:
        raise
    except (Unreachable, Refused) as error:
        kind = REFUSED if isinstance(error, Refused) else UNREACHABLE
        add_to_totals(database, kind, {Total.BUGZILLA_ERRORS: 1})
        raise

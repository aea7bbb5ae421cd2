"""Opening the database, and its transactions."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import DatabaseError, DataError, DBAPIError, InterfaceError, OperationalError

from crdtrack.model.errors import BadInput, CrdtrackError, Unreachable
from crdtrack.model.text import one_line
from crdtrack.store.connections import open_engine, parse_url, public_name
from crdtrack.store.migrate import is_current, require_unchanged, upgrade

Transaction = Connection
"""What every function of the store takes first. Make no network call while one is open."""

# PostgreSQL's codes for a missing grant, a read-only server and a session that it ended.
_REFUSALS = ("42501", "25006", "25P03")
_TOO_LARGE = "54000"


class DatabaseUnavailable(Unreachable):
    """It is down, full or locked, which is no fault of the work in hand."""


class Database:
    def __init__(self, url: str, password: str | None = None, *, checked: bool = False) -> None:
        address = parse_url(url)
        self.name = public_name(address)
        self.is_postgres = address.drivername == "postgresql"
        self._engine = open_engine(address, password)
        self._is_prepared = checked

    def read(self) -> AbstractContextManager[Transaction]:
        """A consistent view, which waits for nobody."""
        return self._transaction(writing=False)

    def write(self) -> AbstractContextManager[Transaction]:
        """Takes the write lock at once, so that what it reads stays true until it commits."""
        return self._transaction(writing=True)

    def prepare(self, *, may_upgrade: bool = False) -> None:
        """Create a new database. One in an older format is upgraded only when asked."""
        with self.read() as tx:
            is_ready = is_current(tx, self.name)
        if not is_ready:
            with self.write() as tx:
                upgrade(tx, self.name, existing=may_upgrade)
        self._is_prepared = True

    def driver_arguments(self) -> dict[str, Any]:
        """For a library that makes its own connections. They may hold the password."""
        arguments = dict(self._engine.dialect.create_connect_args(self._engine.url)[1])
        arguments.pop("context", None)
        return arguments

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Transaction]:
        try:
            with self._engine.connect().execution_options(writing=writing) as tx, tx.begin():
                if writing and self._is_prepared:
                    require_unchanged(tx, self.name)
                yield tx
        except DBAPIError as error:
            if expected := self._explain(error):
                raise expected from error
            raise

    def _explain(self, error: DBAPIError) -> CrdtrackError | None:
        """None for a fault in our SQL, as opposed to one of the file, the server or the input."""
        cause = one_line(str(error.orig).partition("\n")[0])
        code = getattr(error.orig, "sqlstate", None)
        if isinstance(error, DataError) or code == _TOO_LARGE:
            return BadInput(f"database {self.name} cannot hold a value: {cause}")
        if type(error) in (DatabaseError, InterfaceError, OperationalError) or code in _REFUSALS:
            hint = " (is the disk full?)" if cause == "disk I/O error" else ""
            return DatabaseUnavailable(f"database {self.name}: {cause}{hint}")
        return None

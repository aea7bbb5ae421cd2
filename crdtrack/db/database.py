"""Opening the database, and its transactions.

SQLite and PostgreSQL keep the same promises: one writer at a time, and snapshots for readers.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import (
    ArgumentError,
    DatabaseError,
    DataError,
    DBAPIError,
    InterfaceError,
    OperationalError,
)

from crdtrack.db.migrate import is_current, require_unchanged, upgrade
from crdtrack.model.errors import BadInput, CrdtrackError, Unreachable
from crdtrack.model.text import one_line

LOCK_TIMEOUT_SECONDS = 60
_CACHE_KIB = 8 * 1024
Transaction = Connection
"""What every function of the store takes first. Make no network call while one is open."""
# PostgreSQL's codes for a missing grant, a read-only server and a session that it ended.
_REFUSALS = ("42501", "25006", "25P03")
_TOO_LARGE = "54000"


def parse_url(url: str) -> URL:
    """No message quotes it, as a password in a malformed one could be anywhere."""
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        raise BadInput("the database URL is malformed") from None
    if address.get_backend_name() == "sqlite":
        return address.set(drivername="sqlite")
    if address.get_backend_name() not in ("postgres", "postgresql"):
        raise BadInput("the database URL must start with sqlite:// or postgresql://")
    if "@" in f"{address.host}{address.database}":
        raise BadInput("the database URL is malformed: write an @ in the password as %40")
    return address.set(drivername="postgresql")


def public_name(address: URL) -> str:
    """Options are left out too, as some of them are passwords."""
    parts = address.username, None, address.host, address.port, address.database
    if address.drivername == "sqlite":
        return f"sqlite:///{address.database}"
    return str(URL.create(address.drivername, *parts))


def open_engine(address: URL, password: str | None) -> Engine:
    if address.drivername == "postgresql":
        from crdtrack.db.postgres import open_postgres

        return open_postgres(address, password, LOCK_TIMEOUT_SECONDS)
    # Each connection has its own cache of pages, and that of the last one used is the warmest.
    engine = create_engine(address, hide_parameters=True, max_overflow=-1, pool_use_lifo=True)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # We send BEGIN ourselves.
    connection.execute(f"PRAGMA busy_timeout = {LOCK_TIMEOUT_SECONDS * 1000}")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
    # Processes that switch a new file to WAL together get "busy" at once, whatever the timeout.
    for attempts_left in reversed(range(50)):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                raise
            time.sleep(0.1)


def _begin_sqlite(tx: Connection, *, writing: bool) -> None:
    if writing:
        tx.exec_driver_sql("BEGIN IMMEDIATE")
    else:  # This takes no lock, so it needs none of SQLAlchemy's handling of errors.
        tx.connection.execute("BEGIN")


class DatabaseUnavailable(Unreachable):
    """The database is down, full or locked, which is no fault of the running job."""


class Database:
    def __init__(self, url: str, password: str | None = None, *, checked: bool = False) -> None:
        address = parse_url(url)
        self.name = public_name(address)
        self.is_postgres = address.drivername == "postgresql"
        self._engine = open_engine(address, password)
        self._is_prepared = checked
        self._begin = _begin_sqlite
        if self.is_postgres:
            from crdtrack.db.postgres import begin

            self._begin = begin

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
            with self._engine.connect() as tx, tx.begin():
                self._begin(tx, writing=writing)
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

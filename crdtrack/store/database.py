"""Opening the database, and its transactions."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from sqlalchemy import Connection, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DatabaseError, OperationalError

from crdtrack.model.errors import BadInput, Unreachable
from crdtrack.store.migrate import is_current, upgrade

Transaction = Connection
"""What every function of the store takes first. Make no network call while one is open."""

_BUSY_TIMEOUT_SECONDS = 60


class Database:
    def __init__(self, url: str) -> None:
        try:
            address = make_url(url)
            self.name = address.render_as_string(hide_password=True)
            self._engine = create_engine(address, hide_parameters=True)
        except (ArgumentError, ImportError, ValueError) as error:
            raise BadInput(f"the database URL cannot be used: {error}") from None
        if self._engine.dialect.name == "sqlite":
            event.listen(self._engine, "connect", _configure_sqlite)
            event.listen(self._engine, "begin", _begin_sqlite)

    def read(self) -> AbstractContextManager[Transaction]:
        """A consistent view, which waits for nobody."""
        return self._transaction(writing=False)

    def write(self) -> AbstractContextManager[Transaction]:
        """Takes the write lock at once, so that what it reads stays true until it commits."""
        return self._transaction(writing=True)

    def prepare(self, *, may_upgrade: bool = False) -> None:
        """Create a new database. One in an older format is upgraded only when asked."""
        with self.read() as tx:
            if is_current(tx, self.name):
                return
        with self.write() as tx:
            upgrade(tx, self.name, existing=may_upgrade)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Transaction]:
        try:
            with self._engine.connect().execution_options(writing=writing) as tx, tx.begin():
                yield tx
        except DatabaseError as error:
            # These two are about the file or the server. Their relatives are faults in our SQL.
            if type(error) not in (DatabaseError, OperationalError):
                raise
            raise Unreachable(f"database {self.name}: {error.orig}") from error


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # We send BEGIN ourselves.
    connection.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_SECONDS * 1000}")
    connection.execute("PRAGMA foreign_keys = ON")
    # Processes that switch a new file to WAL together get "busy" at once, whatever the timeout.
    for attempts_left in reversed(range(50)):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                raise
            time.sleep(0.1)


def _begin_sqlite(tx: Connection) -> None:
    tx.exec_driver_sql("BEGIN IMMEDIATE" if tx.get_execution_options()["writing"] else "BEGIN")

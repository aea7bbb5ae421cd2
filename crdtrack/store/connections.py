"""Making SQLite and PostgreSQL keep the same promises: one writer, and snapshots for readers."""

import sqlite3
import time
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from crdtrack.model.errors import BadInput

LOCK_TIMEOUT_SECONDS = 60
_CACHE_KIB = 8 * 1024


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
        from crdtrack.store.postgres import open_postgres

        return open_postgres(address, password, LOCK_TIMEOUT_SECONDS)
    engine = create_engine(address, hide_parameters=True, max_overflow=-1)
    event.listen(engine, "connect", _configure_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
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


def _begin_sqlite(tx: Connection) -> None:
    tx.exec_driver_sql("BEGIN IMMEDIATE" if tx.get_execution_options()["writing"] else "BEGIN")

"""What PostgreSQL needs in order to behave as the rest of the store expects."""

from importlib.util import find_spec
from typing import Any

from sqlalchemy import URL, Column, Connection, Engine, Text, create_engine, event
from sqlalchemy.dialects.postgresql.base import PGDDLCompiler

from crdtrack.model.errors import BadInput

WRITE_LOCK = int.from_bytes(b"crdtrack")

# Both ends give up within a minute on a peer that vanished without closing its connection.
_CLIENT_DEFAULTS = {
    "application_name": "crdtrack",
    "connect_timeout": "10",
    "keepalives_idle": "20",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "50000",
}
_SESSION = """
    SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 50000; SET jit = off; SET lock_timeout = '{seconds}s'
"""
_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# At a stricter level the snapshot would date from before the wait for the lock.
# The timeout takes the lock from a process that is frozen.
_BEGIN_WRITING = f"""
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '5min';
    SELECT pg_advisory_xact_lock({WRITE_LOCK})
"""


def open_postgres(address: URL, password: str | None, lock_timeout: int) -> Engine:
    if not (find_spec("psycopg") and find_spec("procrastinate")):
        raise BadInput("PostgreSQL needs an extra: in crdtrack's clone, pip install '.[postgres]'")
    engine = create_engine(
        address.set(
            drivername="postgresql+psycopg",
            password=password or address.password,
            query={**_CLIENT_DEFAULTS, **address.query, "client_encoding": "utf8"},
        ),
        # We send BEGIN ourselves.
        connect_args={"autocommit": True, "prepare_threshold": None},
        hide_parameters=True,
        pool_pre_ping=True,
        pool_size=3,
        max_overflow=-1,
        use_native_hstore=False,
    )
    engine.dialect.ddl_compiler = _SortingByBytes
    session = _SESSION.format(seconds=lock_timeout)
    event.listen(engine, "connect", lambda connection, _: connection.execute(session))
    event.listen(engine, "before_cursor_execute", _replace_nul, retval=True)
    return engine


class _SortingByBytes(PGDDLCompiler):
    """Text sorts as in SQLite and Python, whatever the server's locale."""

    def get_column_specification(self, column: Column[Any], **options: Any) -> str:
        usual = super().get_column_specification(column, **options)  # type: ignore[no-untyped-call]
        return f'{usual} COLLATE "C"' if isinstance(column.type, Text) else str(usual)


def begin(tx: Connection, *, writing: bool) -> None:
    tx.exec_driver_sql(_BEGIN_WRITING if writing else _BEGIN_READING)


def _replace_nul(
    _tx: Connection, _cursor: Any, statement: str, parameters: Any, _context: Any, _many: bool
) -> tuple[str, Any]:
    """PostgreSQL's text cannot hold NUL, and a stray one must not keep a build from its scan."""
    return statement, _without_nul(parameters)


def _without_nul(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("\0", "\ufffd")
    if isinstance(value, dict):
        return {name: _without_nul(each) for name, each in value.items()}
    return [_without_nul(each) for each in value] if isinstance(value, list) else value

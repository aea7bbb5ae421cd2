"""What the tables are made of."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeVar

from sqlalchemy import BigInteger, Column, DateTime, Dialect, Integer, MetaData, Text, TypeDecorator

from crdtrack.model.bugs import BugId, from_sortable, sortable

T = TypeVar("T")


class _Recurring(TypeDecorator[T]):
    """The same values are read again and again, and looking one up is quicker than decoding it."""

    def result_processor(self, dialect: Dialect, coltype: Any) -> Any:
        decode = super().result_processor(dialect, coltype)
        return decode and lru_cache(maxsize=8192)(decode)


class Instant(_Recurring[datetime]):
    """UTC in the database, aware in Python: SQLite would drop the zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        # This is quicker than `replace`.
        return datetime.combine(value, value.time(), UTC) if value else None


class BugName(_Recurring[BugId]):
    """A bug's tracker and its number or key, as text that sorts as bugs do."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: BugId | None, dialect: Dialect) -> str | None:
        return None if value is None else sortable(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> BugId | None:
        return from_sortable(value) if value else None


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def serial_id() -> Column[int]:
    """64 bits in both databases: SQLite counts up only a column that is declared INTEGER."""
    return Column("id", BigInteger().with_variant(Integer(), "sqlite"), primary_key=True)


def required(name: str, kind: Any = Text, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True)

"""Who may do what, and who did."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Table,
)

from crdtrack.store.tables.columns import Instant, metadata, required, serial_id

tokens = Table(
    "tokens",
    metadata,
    serial_id(),
    required("name", unique=True),
    required("hash", unique=True),
    required("role"),
    required("sees_restricted", Boolean),
    required("created_at", Instant),
)

audit = Table(
    "audit",
    metadata,
    serial_id(),
    required("at", Instant),
    required("actor"),
    required("action"),
    Column("bug", BigInteger, index=True),
    required("details", JSON),
)

"""Who may do what, and who did."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Table,
)

from crdtrack.store.tables.columns import Instant, key, metadata, required, serial_id

tokens = Table(
    "tokens",
    metadata,
    serial_id(),
    required("name", unique=True),
    required("hash", unique=True),
    required("role"),
    required("sees_restricted", Boolean),
    required("created_at", Instant),
    required("created_by"),
    Column("expires_at", Instant),
)

sessions = Table(
    "sessions",
    metadata,
    key("hash"),
    required("name"),
    required("role"),
    required("sees_restricted", Boolean),
    Column("token", ForeignKey("tokens.id", ondelete="CASCADE"), index=True),
    required("expires_at", Instant, index=True),
)

signing_keys = Table("signing_keys", metadata, key("purpose"), required("secret"))

audit = Table(
    "audit",
    metadata,
    serial_id(),
    required("at", Instant),
    required("actor"),
    required("action"),
    Column("bug", BigInteger, index=True),
    required("details", JSON),
    Index(None, "action", "id"),
)

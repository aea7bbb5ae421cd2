"""Messages on their way out."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from crdtrack.store.tables.columns import Instant, metadata, required, serial_id

outbox = Table(
    "outbox",
    metadata,
    serial_id(),
    required("key"),
    required("destination"),
    required("uid", unique=True),
    required("type"),
    required("body", JSON),
    required("created_at", Instant),
    required("due_at", Instant),
    required("attempts", Integer),
    Column("leased_until", Instant),
    Column("last_error", Text),
    required("refused", Boolean),
    Column("done_at", Instant, index=True),
    UniqueConstraint("key", "destination"),
)

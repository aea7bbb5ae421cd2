"""Events, and messages on their way out."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from crdtrack.store.tables.columns import Instant, key, metadata, required, serial_id

outbox = Table(
    "outbox",
    metadata,
    serial_id(),
    required("key"),
    required("destination"),
    required("uid", unique=True),
    required("type"),
    required("body", JSON),
    Column("bug", Integer, index=True),  # Only of a Bugzilla write.
    required("created_at", Instant),
    required("queued_at", Instant),
    required("due_at", Instant),
    required("attempts", Integer),
    required("failures", Integer),
    Column("leased_until", Instant),
    Column("last_error", Text),
    required("refused", Boolean),
    Column("done_at", Instant, index=True),
    required("state"),
    UniqueConstraint("key", "destination"),
    Index("ix_outbox_state_id", "state", "id"),
    Index("ix_outbox_destination_id", "destination", "id"),
)

destinations = Table(
    "destinations",
    metadata,
    key("name"),
    Column("delivered_at", Instant),
    Column("failed_at", Instant),
    Column("last_error", Text),
    Column("last_error_bug", Integer),
    Column("paused_until", Instant),
    Column("gone_url", Text),
)

events = Table(
    "events",
    metadata,
    serial_id(),
    required("key", unique=True),
    required("type"),
    Column("bug", Integer, index=True),
    required("created_at", Instant),
    required("body", JSON),
    Index("ix_events_type_id", "type", "id"),
)

stale_spells = Table(
    "stale_spells",
    metadata,
    key("key"),
    required("noticed_at", Instant),
)

"""Access, the outbox, and the service's own state."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from crdtrack.db.tables.columns import BugName, Instant, key, metadata, required, serial_id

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
# Forms that were sent lately.
submissions = Table(
    "submissions",
    metadata,
    key("key"),
    required("sent_at", Instant, index=True),
    required("body", JSON),
)
signing_keys = Table("signing_keys", metadata, key("purpose"), required("secret"))
audit = Table(
    "audit",
    metadata,
    serial_id(),
    required("at", Instant),
    required("actor"),
    required("action"),
    Column("bug", BugName, index=True),
    required("details", JSON),
    Index(None, "action", "id"),
)
outbox = Table(
    "outbox",
    metadata,
    serial_id(),
    required("key"),
    required("destination"),
    required("uid", unique=True),
    required("type"),
    required("body", JSON),
    Column("bug", BugName, index=True),  # Only of a write to a tracker.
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
    Column("last_error_bug", BugName),
    Column("paused_until", Instant),
    Column("gone_url", Text),
)
events = Table(
    "events",
    metadata,
    serial_id(),
    required("key", unique=True),
    required("type"),
    Column("bug", BugName, index=True),
    required("created_at", Instant),
    required("body", JSON),
    Index("ix_events_type_id", "type", "id"),
)
# Jobs that were tried since they last succeeded.
failing_jobs = Table(
    "failing_jobs",
    metadata,
    serial_id(),
    required("name", unique=True),
    required("attempts", Integer),
    required("tried_at", Instant),
    Column("error", Text),
    Column("set_aside_until", Instant),
)
counters = Table("counters", metadata, key("name"), key("subject"), required("total", BigInteger))
# One row at most.
unconfirmed_restores = Table("unconfirmed_restores", metadata, key("at", Instant))

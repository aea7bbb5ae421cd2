"""The state of work in progress. Losing any of it only makes that work happen again."""

from sqlalchemy import JSON, Column, ForeignKey, Integer, Table, Text

from crdtrack.store.tables.columns import Instant, metadata, required, serial_id

# Builds that workers read side by side, until their turn comes to enter the history.
turns = Table(
    "turns",
    metadata,
    Column("build_id", ForeignKey("builds.id"), primary_key=True),
    Column("reading", JSON),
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

# Streams whose failures were last worked out while they were not in the config.
retired_streams = Table(
    "retired_streams", metadata, Column("stream_id", ForeignKey("streams.id"), primary_key=True)
)

"""The ON_QA queue, and where the mirror stands."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Table, Text

from crdtrack.store.tables.columns import Instant, key, metadata, required

# Apart from `bugs`, as nothing may refer to these: a row goes when its bug leaves ON_QA.
queued_bugs = Table(
    "queued_bugs",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    required("fields", JSON),
    required("read_at", Instant, index=True),
    Column("description", Text),
    Column("described_at", Instant),
)

# One row, for the settings that the queue was filled under.
sweeps = Table("sweeps", metadata, key("settings"), required("began_at", Instant))

# The bugs that we could read when we last asked: all of the configured products, tracked or not,
# and those of other products that we have met. Counting them shows when one is hidden from us.
readable_bugs = Table(
    "readable_bugs",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    required("in_products", Boolean),
)

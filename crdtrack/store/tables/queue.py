"""The ON_QA queue, and where the mirror stands."""

from sqlalchemy import JSON, BigInteger, Column, Table, Text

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

"""Advisories and waivers."""

from sqlalchemy import (
    JSON,
    Column,
    ForeignKey,
    Table,
)

from crdtrack.store.tables.columns import Instant, metadata, required, serial_id

advisories = Table(
    "advisories",
    metadata,
    serial_id(),
    required("name", unique=True),
    required("product"),
    required("release"),
)

advisory_bugs = Table(
    "advisory_bugs",
    metadata,
    Column("advisory_id", ForeignKey("advisories.id"), primary_key=True),
    Column("bug_id", ForeignKey("bugs.id"), primary_key=True, index=True),
)

waivers = Table(
    "waivers",
    metadata,
    serial_id(),
    required("failure_id", ForeignKey("failures.id"), index=True),
    required("finding_keys", JSON),
    required("author"),
    required("reason"),
    required("created_at", Instant),
    required("expires_at", Instant),
)

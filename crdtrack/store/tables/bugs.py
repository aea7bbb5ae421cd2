"""Bugs, their links, and our writes to them."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Table,
    Text,
)

from crdtrack.store.tables.columns import Instant, key, metadata, required, serial_id


def _link_key() -> list[Column[Any]]:
    bug: Column[int] = Column("bug_id", ForeignKey("bugs.id"), primary_key=True)
    return [bug, key("crd"), key("check"), key("path")]


bugs = Table(
    "bugs",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    # These four repeat what `fields` holds, for quick queries. The assignee is case-folded.
    required("status"),
    required("resolution"),
    required("assignee"),
    required("aim"),
    required("fields", JSON),
    required("read_at", Instant),
    required("status_by", Instant),
    Column("exempted_by", Text),
    Column("left_qa_by", Instant),
    Index(None, "status", "id"),
    Index(None, "resolution", "id"),
    Index(None, "assignee", "id"),
    Index(None, "read_at", "id"),
)

# How far each product's changes have been read. The key covers the settings that they were read by.
products = Table(
    "products",
    metadata,
    key("key"),
    Column("changed_until", Instant),
    Column("read_at", Instant),
    required("choices", JSON),
    Column("choices_read_at", Instant),
)

# What people asked for, removals included.
stated_links = Table(
    "stated_links",
    metadata,
    *_link_key(),
    required("removed", Boolean),
)

# Those that count: the stated ones, the whiteboards', and those that bugs inherit.
links = Table(
    "links",
    metadata,
    *_link_key(),
    required("origin"),
    Column("via", BigInteger),
    Index(None, "crd", "check"),
)

# Those that came from a restricted bug, whether or not their heir may have them. They are apart
# from `links`, so that no reader of that table can show one that is withheld.
confidential_links = Table(
    "confidential_links",
    metadata,
    *_link_key(),
    required("origin"),
    required("via", BigInteger),
)

exhibits = Table(
    "exhibits",
    metadata,
    Column("build_id", ForeignKey("builds.id"), primary_key=True),
    required("bug_id", ForeignKey("bugs.id"), index=True),
    required("supplied_by"),
    required("from_source", Boolean),
)

# One row. It sets our markers apart from those of any other installation.
installation = Table("installation", metadata, key("id"))

# One row at most.
unconfirmed_restores = Table("unconfirmed_restores", metadata, key("at", Instant))

verifications = Table(
    "verifications",
    metadata,
    serial_id(),
    required("bug_id", ForeignKey("bugs.id"), index=True),
    required("state", index=True),
    required("marker"),
    required("plan", JSON),
    required("decided_at", Instant),
    Column("approved_by", Text),
    Column("overruled_at", Instant),
)

retried_writes = Table(
    "retried_writes",
    metadata,
    key("marker"),
    required("bug_id", ForeignKey("bugs.id")),
    required("retried_at", Instant),
    Column("changed_at", Instant),
    Column("checked_at", Instant),
)

filings = Table(
    "filings",
    metadata,
    serial_id(),
    required("failure_id", ForeignKey("failures.id"), index=True),
    required("first_bad"),
    required("state", index=True),
    required("marker"),
    required("new_bug", JSON),
    required("decided_at", Instant),
    Column("asked_by", Text),
    required("approved", Boolean),
    Column("bug_id", ForeignKey("bugs.id"), index=True),
    Column("request", JSON),
    Column("cancelled_by", Text),
)

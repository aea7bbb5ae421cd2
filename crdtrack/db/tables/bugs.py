"""The mirror of bugs, their links and families, and what we decided for them."""

from typing import Any

from sqlalchemy import JSON, Boolean, Column, ForeignKey, Index, Table, Text

from crdtrack.db.tables.columns import BugName, Instant, key, metadata, required, serial_id
from crdtrack.model.bugs import BugId

bugs = Table(
    "bugs",
    metadata,
    key("id", BugName),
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
    Index(None, "aim", "id"),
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


def _link_key() -> list[Column[Any]]:
    bug: Column[BugId] = Column("bug_id", ForeignKey("bugs.id"), primary_key=True)
    return [bug, key("crd"), key("check"), key("path")]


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
    Column("via", BugName),
    Index(None, "crd", "check"),
)

# Those that came from a restricted bug, whether or not their heir may have them. They are apart
# from `links`, so that no reader of that table can show one that is withheld.
confidential_links = Table(
    "confidential_links",
    metadata,
    *_link_key(),
    required("origin"),
    required("via", BugName),
)
# Clones and duplicates. `other` need not be mirrored. A row may outlive its reason.
relations = Table(
    "relations",
    metadata,
    Column("bug_id", ForeignKey("bugs.id"), primary_key=True),
    Column("other", BugName, primary_key=True, index=True),
)
# The clone headers of each description that was read, whether or not its bug is mirrored.
lineages = Table(
    "lineages",
    metadata,
    key("bug_id", BugName),
    required("ancestors", JSON),
    required("was_readable", Boolean),
)
places = Table(
    "places",
    metadata,
    Column("bug_id", ForeignKey("bugs.id"), primary_key=True),
    required("place", JSON),
)
# The bugs whose relatives we look for. `searched_in` is the component that clones were sought in.
followed_bugs = Table(
    "followed_bugs",
    metadata,
    Column("bug_id", ForeignKey("bugs.id"), primary_key=True),
    required("due", Boolean, index=True),
    Column("searched_in", Text, index=True),
    Column("searched_at", Instant, index=True),
)
# Apart from `bugs`, as nothing may refer to these: a row goes when its bug leaves ON_QA.
queued_bugs = Table(
    "queued_bugs",
    metadata,
    key("id", BugName),
    required("fields", JSON),
    required("read_at", Instant, index=True),
    Column("description", Text),
    Column("described_at", Instant),
)
# One row for each tracker, with the settings that its queue was filled under.
sweeps = Table(
    "sweeps", metadata, key("settings"), required("began_at", Instant), required("tracker")
)
# The trackers whose last reading failed. Pages ask no tracker, so they learn it here.
failed_readings = Table(
    "failed_readings", metadata, key("tracker"), required("at", Instant), required("problem")
)
# The bugs that we could read when we last asked: all of the configured products, tracked or not,
# and those of other products that we have met. Counting them shows when one is hidden from us.
readable_bugs = Table(
    "readable_bugs",
    metadata,
    key("id", BugName),
    required("in_products", Boolean),
)
# One row. It sets our markers apart from those of any other installation.
installation = Table("installation", metadata, key("id"))
supplied_builds = Table(
    "exhibits",
    metadata,
    Column("build_id", ForeignKey("builds.id"), primary_key=True),
    required("bug_id", ForeignKey("bugs.id"), index=True),
    required("supplied_by"),
    required("from_source", Boolean),
)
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
    Column("comment", Text),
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
    required("tracker"),
)
declines = Table(
    "declines",
    metadata,
    Column("bug_id", ForeignKey("bugs.id"), primary_key=True),
    key("product"),
    key("release"),
    required("author"),
    required("reason"),
    required("declined_at", Instant),
)
backport_digests = Table("backport_digests", metadata, key("day"))

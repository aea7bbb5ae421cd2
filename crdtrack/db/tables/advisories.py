"""Advisories, waivers and attestations."""

from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Index, Integer, Table, Text

from crdtrack.db.tables.columns import Instant, metadata, required, serial_id

advisories = Table(
    "advisories",
    metadata,
    serial_id(),
    required("name"),
    required("product"),
    required("release"),
    required("operators", JSON),
    Column("pinned_id", ForeignKey("builds.id"), index=True),
    Column("errata_id", BigInteger, unique=True),
    Column("assembly", Text),
    required("state", index=True),
    Column("shipped_at", Instant),
    # The last answer, with its report, which is the record once the advisory has shipped.
    required("readiness", index=True),
    Column("since", Instant),
    Column("build", Text),
    Column("build_id", ForeignKey("builds.id"), index=True),
    Column("told", Text),
    required("announcements", Integer),
    Column("report", JSON),
    Index(None, "product", "release"),
)

# Every name that an advisory ever had. The key is the same for all spellings of a name.
advisory_names = Table(
    "advisory_names",
    metadata,
    serial_id(),
    required("advisory_id", ForeignKey("advisories.id"), index=True),
    required("key", unique=True),
    required("name"),
)

advisory_bugs = Table(
    "advisory_bugs",
    metadata,
    Column("advisory_id", ForeignKey("advisories.id"), primary_key=True),
    Column("bug_id", ForeignKey("bugs.id"), primary_key=True, index=True),
)

attestations = Table(
    "attestations",
    metadata,
    Column("advisory_id", ForeignKey("advisories.id"), primary_key=True),
    Column("bug_id", ForeignKey("bugs.id"), primary_key=True),
    required("author"),
    required("reason"),
    required("created_at", Instant),
    required("expires_at", Instant),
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
    required("expires_at", Instant, index=True),
    Column("revoked_by", Text),
    Column("revoked_at", Instant),
)

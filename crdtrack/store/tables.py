"""The tables. Every change here needs a revision in migrations/."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

from crdtrack.model.history import Basis, Specimen


class Instant(TypeDecorator[datetime]):
    """UTC in the database, aware in Python: SQLite would drop the zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _required(name: str, kind: Any = Text, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True)


streams = Table(
    "streams",
    metadata,
    _id(),
    _required("name", unique=True),
    _required("product"),
    _required("release"),
    _required("kind"),
    _required("of_clusters", Boolean),
    Column("declared", Text),
    Column("horizon", LargeBinary),
    Column("polled_at", Instant),
    Column("problem", Text),
    Column("against", Text),
    # A build's id. As a foreign key it would make a cycle, which SQLite cannot add afterwards.
    Column("against_id", Integer),
    Column("judged_by", Text),
)

contents = Table(
    "contents",
    metadata,
    _key("hash"),
    _required("crd", index=True),
    _required("document", LargeBinary),
)

# Spares parsing a file whose bytes were seen before.
parsed_files = Table(
    "parsed_files",
    metadata,
    _key("hash"),
    _key("reader_version", Integer),
    _required("crds", JSON),
)

# The CRDs of a build. Most nightlies share theirs with the one before.
inventories = Table("inventories", metadata, _id(), _required("hash", unique=True))

entries = Table(
    "entries",
    metadata,
    _id(),
    _required("inventory_id", ForeignKey("inventories.id")),
    _required("crd"),
    _required("feature_sets", JSON),
    _required("profiles", JSON),
    _required("operator"),
    _required("file"),
    Column("version", Text, index=True),
    _required("purpose"),
    _required("declared"),
    _required("content", ForeignKey("contents.hash")),
    Index(None, "inventory_id", "crd"),
)

# The checks that a build was judged by, as its Kubernetes version makes them behave.
rulesets = Table("rulesets", metadata, _id(), _required("hash", unique=True))

bases = Table(
    "bases",
    metadata,
    Column("ruleset_id", ForeignKey("rulesets.id"), primary_key=True),
    _key("check"),
    _required("check_version", Integer),
    _required("behaviour"),
    _required("settings"),
)

judgements = Table(
    "judgements",
    metadata,
    _id(),
    _required("content", ForeignKey("contents.hash")),
    _required("purpose"),
    _required("declared"),
    _required("check"),
    _required("check_version", Integer),
    _required("behaviour"),
    _required("settings"),
    _required("outcome"),
    _required("complete", Boolean),
    _required("findings", JSON),
    UniqueConstraint(*Specimen._fields, *Basis._fields, name="uq_judgements_basis"),
)

builds = Table(
    "builds",
    metadata,
    _id(),
    Column("stream_id", ForeignKey("streams.id")),
    _required("name", index=True),
    _required("digest"),
    _required("target"),
    _required("position", LargeBinary),
    _required("built_at", Instant),
    _required("state"),
    _required("baseline", Boolean),
    Column("phase", Text),
    Column("problem", Text),
    # For an unreadable build: the settings under which it was, so that new ones get a new try.
    Column("read_with", Text),
    Column("version", Text, index=True),
    Column("image_digest", Text),
    Column("kubernetes", Text),
    Column("scanned_at", Instant),
    Column("inventory_id", ForeignKey("inventories.id")),
    Column("ruleset_id", ForeignKey("rulesets.id")),
    UniqueConstraint("stream_id", "position"),
    Index(None, "stream_id", "state", "position"),
    Index(None, "stream_id", "baseline", "position"),
    Index(None, "inventory_id"),
    Index(None, "built_at", "id"),
)

changelogs = Table(
    "changelogs",
    metadata,
    Column("build_id", ForeignKey("builds.id"), primary_key=True),
    _required("since_id", ForeignKey("builds.id")),
    _required("commits", JSON),
    _required("attempts", Integer),
)

# An index into the changelogs.
landed_pulls = Table(
    "landed_pulls",
    metadata,
    _id(),
    _required("build_id", ForeignKey("builds.id"), index=True),
    _required("pull_request", index=True),
    Column("bug", BigInteger, index=True),
)

runs = Table(
    "runs",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    _key("crd"),
    _key("check"),
    Column("first_build_id", ForeignKey("builds.id"), primary_key=True, index=True),
    Column("previous_build_id", ForeignKey("builds.id")),
)

failures = Table(
    "failures",
    metadata,
    _id(),
    _required("product"),
    _required("release"),
    _required("crd"),
    _required("check"),
    _required("operator"),
    _required("state"),
    _required("regression", Boolean),
    _required("findings", JSON),
    _required("told", JSON),
    UniqueConstraint("product", "release", "crd", "check"),
)

failure_streams = Table(
    "failure_streams",
    metadata,
    Column("failure_id", ForeignKey("failures.id"), primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    _required("state"),
    _required("first_bad_id", ForeignKey("builds.id")),
    Column("last_good_id", ForeignKey("builds.id")),
    Column("fixed_in_id", ForeignKey("builds.id")),
    _required("regression", JSON),
)

bugs = Table(
    "bugs",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    _required("status", index=True),
    _required("fields", JSON),
    _required("read_at", Instant),
)

links = Table(
    "links",
    metadata,
    Column("bug_id", ForeignKey("bugs.id"), primary_key=True),
    _key("crd"),
    _key("check"),
    _key("path"),
    Index(None, "crd", "check"),
)

verifications = Table(
    "verifications",
    metadata,
    _id(),
    _required("bug_id", ForeignKey("bugs.id"), index=True),
    _required("state"),
    _required("marker", unique=True),
    _required("proof", JSON),
    _required("decided_at", Instant),
    Column("approved_by", Text),
    _required("rejected", JSON),
)

advisories = Table(
    "advisories",
    metadata,
    _id(),
    _required("name", unique=True),
    _required("product"),
    _required("release"),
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
    _id(),
    _required("failure_id", ForeignKey("failures.id"), index=True),
    _required("finding_keys", JSON),
    _required("author"),
    _required("reason"),
    _required("created_at", Instant),
    _required("expires_at", Instant),
)

expectations = Table(
    "expectations",
    metadata,
    _key("name"),
    _required("crd"),
    _required("document", JSON),
    _required("author"),
    _required("saved_at", Instant),
)

outbox = Table(
    "outbox",
    metadata,
    _id(),
    _required("key"),
    _required("destination"),
    _required("uid", unique=True),
    _required("type"),
    _required("body", JSON),
    _required("created_at", Instant),
    _required("due_at", Instant),
    _required("attempts", Integer),
    Column("leased_until", Instant),
    Column("last_error", Text),
    Column("done_at", Instant, index=True),
    UniqueConstraint("key", "destination"),
)

tokens = Table(
    "tokens",
    metadata,
    _id(),
    _required("name", unique=True),
    _required("hash", unique=True),
    _required("role"),
    _required("sees_restricted", Boolean),
    _required("created_at", Instant),
)

audit = Table(
    "audit",
    metadata,
    _id(),
    _required("at", Instant),
    _required("actor"),
    _required("action"),
    _required("details", JSON),
)

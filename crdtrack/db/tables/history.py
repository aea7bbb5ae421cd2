"""Streams, their builds, what the checks found, and the failures that follow."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from crdtrack.db.tables.columns import BugName, Instant, key, metadata, required, serial_id
from crdtrack.model.history import Basis, JudgedInput

streams = Table(
    "streams",
    metadata,
    serial_id(),
    required("name", unique=True),
    required("product"),
    required("release"),
    required("kind"),
    required("of_clusters", Boolean),
    Column("declared", Text),
    Column("horizon", LargeBinary),
    Column("head", Text),
    Column("polled_at", Instant),
    Column("problem", Text),
    Column("against", Text),
    # A build's id. As a foreign key it would make a cycle, which SQLite cannot add afterwards.
    Column("against_id", Integer),
    Column("judged_by", Text),
    required("lists_nothing", Boolean, server_default=false()),
    required("unvetted", Boolean, server_default=false()),
    Column("unlisted", Text),
    Column("objects", JSON),
    required("against_is_cluster", Boolean, server_default=false()),
    Column("severities", JSON),
    Column("raised_until", JSON),
)
contents = Table(
    "contents",
    metadata,
    key("hash"),
    required("crd", index=True),
    # Its kind, singular and short names. Before the document, so that SQLite need not read that.
    required("names", JSON),
    required("document", LargeBinary),
)
# Spares parsing a file whose bytes were seen before.
parsed_files = Table(
    "parsed_files",
    metadata,
    key("hash"),
    key("reader_version", Integer),
    required("crds", JSON),
)
# The CRDs of a build. Most nightlies share theirs with the one before.
inventories = Table("inventories", metadata, serial_id(), required("hash", unique=True))
entries = Table(
    "entries",
    metadata,
    serial_id(),
    required("inventory_id", ForeignKey("inventories.id")),
    required("crd"),
    required("feature_sets", JSON),
    required("profiles", JSON),
    required("operator"),
    required("file"),
    Column("version", Text, index=True),
    required("purpose"),
    required("declared"),
    required("content", ForeignKey("contents.hash")),
    Index(None, "inventory_id", "crd"),
    Index(None, "operator", "inventory_id"),
)
# The checks that a build was judged by, as its Kubernetes version makes them behave.
rulesets = Table("rulesets", metadata, serial_id(), required("hash", unique=True))
bases = Table(
    "bases",
    metadata,
    Column("ruleset_id", ForeignKey("rulesets.id"), primary_key=True),
    key("check"),
    required("check_version", Integer),
    required("behaviour"),
    required("settings"),
)
judgements = Table(
    "judgements",
    metadata,
    serial_id(),
    required("content", ForeignKey("contents.hash")),
    required("purpose"),
    required("declared"),
    required("check"),
    required("check_version", Integer),
    required("behaviour"),
    required("settings"),
    required("outcome"),
    required("complete", Boolean),
    required("findings", JSON),
    UniqueConstraint(*JudgedInput._fields, *Basis._fields, name="uq_judgements_basis"),
    # With `outcome` first, SQLite would start joins here, and read every judgement that failed.
    Index(None, "complete", "outcome", "check"),
)
builds = Table(
    "builds",
    metadata,
    serial_id(),
    Column("stream_id", ForeignKey("streams.id")),
    required("name", index=True),
    required("digest"),
    required("target"),
    required("position", LargeBinary),
    required("built_at", Instant),
    required("state"),
    required("baseline", Boolean),
    Column("absent_at", Instant),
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
    required("contradictory", Boolean, server_default=false()),
    UniqueConstraint("stream_id", "position"),
    Index(None, "stream_id", "state", "position"),
    Index(None, "stream_id", "baseline", "position"),
    Index(None, "inventory_id"),
    Index(None, "built_at", "id"),
    Index(None, "stream_id", "built_at", "id"),
)
changelogs = Table(
    "changelogs",
    metadata,
    Column("build_id", ForeignKey("builds.id"), primary_key=True),
    required("since_id", ForeignKey("builds.id")),
    required("commits", JSON),
    required("attempts", Integer),
)
# An index into the changelogs.
landed_pulls = Table(
    "landed_pulls",
    metadata,
    serial_id(),
    required("build_id", ForeignKey("builds.id"), index=True),
    required("pull_request", index=True),
    Column("bug", BugName, index=True),
)
runs = Table(
    "runs",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    key("crd"),
    key("check"),
    Column("first_build_id", ForeignKey("builds.id"), primary_key=True, index=True),
    Column("previous_build_id", ForeignKey("builds.id")),
    # Runs with the same hash have the same results, which are then read only once.
    required("results_hash"),
    sqlite_with_rowid=False,  # One subject's runs then lie together.
)
failures = Table(
    "failures",
    metadata,
    serial_id(),
    required("product"),
    required("release"),
    required("crd"),
    required("check"),
    required("operator"),
    required("state"),
    required("regression", Boolean),
    required("findings", JSON),
    required("variants", JSON),
    required("told", JSON),
    # Lists are ordered by these: the harm that it does while open, and its first bad build's time.
    required("gravity", Integer, server_default="0"),
    Column("since", Instant),
    UniqueConstraint("product", "release", "crd", "check"),
    Index(None, "crd"),
    Index(None, "operator"),
    Index(None, "state", "product", "release"),
)
failure_streams = Table(
    "failure_streams",
    metadata,
    Column("failure_id", ForeignKey("failures.id"), primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    required("state"),
    required("first_bad_id", ForeignKey("builds.id")),
    Column("last_good_id", ForeignKey("builds.id")),
    Column("fixed_in_id", ForeignKey("builds.id")),
    required("regression", JSON),
)
# The findings that a failure gained after its own first bad build. Each is a regression.
later_findings = Table(
    "later_findings",
    metadata,
    Column("failure_id", ForeignKey("failures.id"), primary_key=True),
    Column("first_bad_id", ForeignKey("builds.id"), primary_key=True, index=True),
    required("finding_keys", JSON),
)
expectations = Table(
    "expectations",
    metadata,
    key("name"),
    required("crd"),
    required("document", JSON),
    required("author"),
    required("saved_at", Instant),
)
# Builds that workers read side by side, until their turn comes to enter the history.
turns = Table(
    "turns",
    metadata,
    Column("build_id", ForeignKey("builds.id"), primary_key=True),
    Column("reading", JSON),
)
# Streams whose failures were last worked out while they were not in the config.
retired_streams = Table(
    "retired_streams", metadata, Column("stream_id", ForeignKey("streams.id"), primary_key=True)
)
# What `followed_by` stated when the failures were last worked out.
successors = Table("successors", metadata, key("release"), required("successor"))
stale_spells = Table(
    "stale_spells",
    metadata,
    key("key"),
    required("noticed_at", Instant),
)

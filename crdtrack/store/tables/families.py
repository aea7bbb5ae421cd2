"""How bugs are related, and what was decided and told of their backports."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, ForeignKey, Table, Text

from crdtrack.store.tables.columns import Instant, key, metadata, required

# Clones and duplicates. `other` need not be mirrored. A row may outlive its reason.
relations = Table(
    "relations",
    metadata,
    Column("bug_id", ForeignKey("bugs.id"), primary_key=True),
    Column("other", BigInteger, primary_key=True, index=True),
)

# The clone headers of each description that was read, whether or not its bug is mirrored.
lineages = Table(
    "lineages",
    metadata,
    Column("bug_id", BigInteger, primary_key=True, autoincrement=False),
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

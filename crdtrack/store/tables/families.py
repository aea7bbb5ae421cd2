"""How bugs are related."""

from sqlalchemy import BigInteger, Column, ForeignKey, Table

from crdtrack.store.tables.columns import metadata

# Which bugs can pass links to which. `other` need not be mirrored.
relations = Table(
    "relations",
    metadata,
    Column("bug_id", ForeignKey("bugs.id"), primary_key=True),
    Column("other", BigInteger, primary_key=True, index=True),
)

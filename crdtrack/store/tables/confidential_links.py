"""Links that came from a restricted bug, whether or not their heir may have them."""

from sqlalchemy import BigInteger, Column, ForeignKey, Table

from crdtrack.store.tables.columns import key, metadata, required

# Apart from `links`, so that no reader of that table can show one that is withheld.
confidential_links = Table(
    "confidential_links",
    metadata,
    Column("bug_id", ForeignKey("bugs.id"), primary_key=True),
    key("crd"),
    key("check"),
    key("path"),
    required("origin"),
    required("via", BigInteger),
)

"""The tables. Every change here needs a revision in migrations/."""

from crdtrack.store.tables import bugs, builds, errata, outbox, people
from crdtrack.store.tables.columns import metadata

__all__ = ["bugs", "builds", "errata", "metadata", "outbox", "people"]

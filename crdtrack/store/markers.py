"""The marks by which our writes are found again in Bugzilla."""

import uuid

from sqlalchemy import select

from crdtrack.store.database import Transaction
from crdtrack.store.tables.bugs import installation
from crdtrack.store.values import hash_of, insert_rows


def installation_id(tx: Transaction) -> str:
    """Random, and made on first use."""
    found: str | None = tx.scalar(select(installation.c.id))
    if found is None:
        found = uuid.uuid4().hex
        insert_rows(tx, installation, [{"id": found}])
    return found


def new_marker(tx: Transaction, kind: str, *identity: object) -> str:
    """A database that was restored decides again, and so arrives at the marker that it forgot."""
    return f"crdtrack-{kind}-{hash_of([installation_id(tx), *identity])[:32]}"

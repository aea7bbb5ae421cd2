"""The marks that tell our own writes in a tracker from all others."""

import uuid

from sqlalchemy import (
    select,
)

from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    run,
)
from crdtrack.db.tables.bugs import (
    installation,
)
from crdtrack.db.values import (
    hash_of,
    insert_rows,
)


def installation_id(tx: Transaction) -> str:
    """Random, and made on first use."""
    found: str | None = run(tx, lambda: select(installation.c.id)).scalar()
    if found is None:
        found = uuid.uuid4().hex
        insert_rows(tx, installation, [{"id": found}])
    return found


def new_marker(tx: Transaction, kind: str, *identity: object) -> str:
    """The text by which a write is found again in the tracker.

    It is derived and not random, so a restored database finds the writes that it has forgotten.
    """
    return f"crdtrack-{kind}-{hash_of([installation_id(tx), *identity])[:32]}"

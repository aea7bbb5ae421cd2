"""Who did what."""

from datetime import datetime

from crdtrack.model.people import Actor
from crdtrack.store.database import Transaction
from crdtrack.store.tables import audit
from crdtrack.store.values import insert_row


def record(tx: Transaction, at: datetime, actor: Actor, action: str, **details: object) -> None:
    insert_row(tx, audit, at=at, actor=actor.name, action=action, details=details)

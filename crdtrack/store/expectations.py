"""The expectations that QE has added."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import delete, insert, select

from crdtrack.store.database import Transaction
from crdtrack.store.tables.builds import expectations


@dataclass(frozen=True)
class StoredExpectation:
    name: str
    crd: str
    document: dict[str, Any]
    author: str
    saved_at: datetime


def list_expectations(tx: Transaction) -> list[StoredExpectation]:
    rows = tx.execute(select(expectations).order_by(expectations.c.name))
    return [StoredExpectation(**row._asdict()) for row in rows]


def save_expectation(tx: Transaction, expectation: StoredExpectation) -> None:
    remove_expectation(tx, expectation.name)
    tx.execute(insert(expectations).values(vars(expectation)))


def remove_expectation(tx: Transaction, name: str) -> bool:
    return bool(tx.execute(delete(expectations).where(expectations.c.name == name)).rowcount)

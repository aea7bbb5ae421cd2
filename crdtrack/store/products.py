"""What we know of each of the tracker's products."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, select

from crdtrack.model.bugs import ProductValues
from crdtrack.store.database import Transaction
from crdtrack.store.tables.bugs import products
from crdtrack.store.values import Codec, insert_rows

_CHOICES = Codec[ProductValues | None](ProductValues | None)


@dataclass(frozen=True)
class MirroredProduct:
    key: str
    changed_until: datetime | None = None
    """By the tracker's clock. The mirror has every change from before it."""
    read_at: datetime | None = None
    choices: ProductValues | None = None
    choices_read_at: datetime | None = None


def load_product(tx: Transaction, key: str) -> MirroredProduct:
    row = tx.execute(select(products).where(products.c.key == key)).first()
    if row is None:
        return MirroredProduct(key)
    return MirroredProduct(**{**row._asdict(), "choices": _CHOICES.load(row.choices)})


def save_product(tx: Transaction, product: MirroredProduct) -> None:
    tx.execute(delete(products).where(products.c.key == product.key))
    insert_rows(tx, products, [{**vars(product), "choices": _CHOICES.dump(product.choices)}])

"""The older builds that people named as the red half of a bug."""

from sqlalchemy import select

from crdtrack.policy.cases import Exhibit
from crdtrack.store.builds import builds_by_id
from crdtrack.store.database import Transaction
from crdtrack.store.results import load_sheet
from crdtrack.store.tables.bugs import exhibits
from crdtrack.store.values import insert_rows


def add_exhibit(
    tx: Transaction, bug_id: int, build_id: int, supplied_by: str, *, from_source: bool
) -> None:
    row = {"bug_id": bug_id, "build_id": build_id, "supplied_by": supplied_by}
    insert_rows(tx, exhibits, [{**row, "from_source": from_source}])


def exhibits_of(tx: Transaction, bug_id: int) -> list[Exhibit]:
    """Oldest first."""
    query = select(exhibits).where(exhibits.c.bug_id == bug_id).order_by(exhibits.c.build_id)
    rows = tx.execute(query).all()
    builds = builds_by_id(tx, [row.build_id for row in rows])
    return [
        Exhibit(
            builds[row.build_id], load_sheet(tx, row.build_id), row.supplied_by, row.from_source
        )
        for row in rows
    ]

"""The older builds that people named as the red half of a bug."""

from collections.abc import Collection

from sqlalchemy import select

from crdtrack.policy.cases import Exhibit
from crdtrack.store.builds import builds_by_id
from crdtrack.store.database import Transaction
from crdtrack.store.results import load_sheet
from crdtrack.store.tables.bugs import exhibits
from crdtrack.store.values import batches, insert_rows


def add_exhibit(
    tx: Transaction, bug_id: int, build_id: int, supplied_by: str, *, from_source: bool
) -> None:
    row = {"bug_id": bug_id, "build_id": build_id, "supplied_by": supplied_by}
    insert_rows(tx, exhibits, [{**row, "from_source": from_source}])


def exhibits_of(tx: Transaction, bug_id: int) -> list[Exhibit]:
    return exhibits_by_bug(tx, [bug_id])[bug_id]


def exhibits_by_bug(tx: Transaction, bug_ids: Collection[int]) -> dict[int, list[Exhibit]]:
    """Oldest first."""
    query = select(exhibits).order_by(exhibits.c.build_id)
    rows = [
        row
        for batch in batches(bug_ids)
        for row in tx.execute(query.where(exhibits.c.bug_id.in_(batch)))
    ]
    builds = builds_by_id(tx, [row.build_id for row in rows])
    found: dict[int, list[Exhibit]] = {bug_id: [] for bug_id in bug_ids}
    for row in rows:
        build, sheet = builds[row.build_id], load_sheet(tx, row.build_id)
        found[row.bug_id].append(Exhibit(build, sheet, row.supplied_by, row.from_source))
    return found

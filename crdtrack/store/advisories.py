"""Advisories and waivers."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import select

from crdtrack.model.advisories import Advisory, Waiver
from crdtrack.model.history import FindingKey, Subject
from crdtrack.model.releases import Release
from crdtrack.store.database import Transaction
from crdtrack.store.tables.builds import failures
from crdtrack.store.tables.errata import advisories, advisory_bugs, waivers
from crdtrack.store.values import insert_row, insert_rows, matching, release_columns, release_of


def add_advisory(tx: Transaction, name: str, release: Release, bugs: tuple[int, ...]) -> Advisory:
    advisory_id = insert_row(tx, advisories, name=name, **release_columns(release))
    insert_rows(tx, advisory_bugs, ({"advisory_id": advisory_id, "bug_id": bug} for bug in bugs))
    return Advisory(advisory_id, name, release, bugs)


def list_advisories(
    tx: Transaction, *, name: str | None = None, after: int = 0, limit: int | None = None
) -> list[Advisory]:
    query = select(advisories).where(matching(advisories, name=name), advisories.c.id > after)
    rows = tx.execute(query.order_by(advisories.c.id).limit(limit)).all()
    listed = select(advisory_bugs).where(advisory_bugs.c.advisory_id.in_([row.id for row in rows]))
    bugs = defaultdict(list)
    for advisory_id, bug in tx.execute(listed.order_by(advisory_bugs.c.bug_id)):
        bugs[advisory_id].append(bug)
    return [Advisory(row.id, row.name, release_of(row), tuple(bugs[row.id])) for row in rows]


def add_waiver(
    tx: Transaction,
    failure_id: int,
    keys: Iterable[FindingKey],
    *,
    author: str,
    reason: str,
    created_at: datetime,
    expires_at: datetime,
) -> Waiver:
    waiver_id = insert_row(
        tx,
        waivers,
        failure_id=failure_id,
        finding_keys=sorted(keys),
        author=author,
        reason=reason,
        created_at=created_at,
        expires_at=expires_at,
    )
    return list_waivers(tx, after=waiver_id - 1, limit=1)[0]


def list_waivers(
    tx: Transaction, *, release: Release | None = None, after: int = 0, limit: int | None = None
) -> list[Waiver]:
    query = (
        select(waivers, *failures.c["product", "release", "crd", "check"])
        .join_from(waivers, failures)
        .where(matching(failures, **release_columns(release)), waivers.c.id > after)
    )
    return [
        Waiver(
            id=row.id,
            release=release_of(row),
            subject=Subject(row.crd, row.check),
            keys=frozenset((rule, path) for rule, path in row.finding_keys),
            author=row.author,
            reason=row.reason,
            created_at=row.created_at,
            expires_at=row.expires_at,
        )
        for row in tx.execute(query.order_by(waivers.c.id).limit(limit))
    ]

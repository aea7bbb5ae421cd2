"""Waivers."""

from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import select, update

from crdtrack.model.advisories import Waiver
from crdtrack.model.history import FindingKey, Subject
from crdtrack.model.releases import Release
from crdtrack.store.database import Transaction
from crdtrack.store.tables.builds import failures
from crdtrack.store.tables.errata import waivers
from crdtrack.store.values import insert_row, matching, release_columns, release_of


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
    return list_waivers(tx, waiver_id=waiver_id)[0]


def revoke_waiver(tx: Transaction, waiver_id: int, by: str, at: datetime) -> None:
    named = update(waivers).where(waivers.c.id == waiver_id)
    tx.execute(named.values(revoked_by=by, revoked_at=at))


def list_waivers(
    tx: Transaction,
    *,
    waiver_id: int | None = None,
    release: Release | None = None,
    crd: str | None = None,
    crds: Collection[str] | None = None,
    check: str | None = None,
    active_at: datetime | None = None,
    after: int = 0,
    limit: int | None = None,
) -> list[Waiver]:
    query = (
        select(waivers, *failures.c["product", "release", "crd", "check"])
        .join_from(waivers, failures)
        .where(matching(failures, crd=crd, check=check, **release_columns(release)))
        .where(matching(waivers, id=waiver_id), waivers.c.id > after)
    )
    if crds is not None:
        query = query.where(failures.c.crd.in_(crds))
    if active_at:
        # As a subquery, it gets SQLite to use the index instead of walking them in order.
        unexpired = select(waivers.c.id).where(waivers.c.expires_at > active_at).correlate(None)
        query = query.where(waivers.c.revoked_at.is_(None), waivers.c.id.in_(unexpired))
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
            revoked_by=row.revoked_by,
            revoked_at=row.revoked_at,
        )
        for row in tx.execute(query.order_by(waivers.c.id).limit(limit))
    ]

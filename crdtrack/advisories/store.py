"""Advisories with their names, bugs, attestations and last reports, and waivers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import Row, case, delete, exists, select, update

from crdtrack.advisories.policy.values import (
    Advisory,
    AdvisoryState,
    Answer,
    Attestation,
    Readiness,
    Waiver,
    name_key,
)
from crdtrack.bugs.store.links import follow
from crdtrack.db.database import Transaction
from crdtrack.db.tables.advisories import (
    advisories,
    advisory_bugs,
    advisory_names,
    attestations,
    waivers,
)
from crdtrack.db.tables.bugs import bugs
from crdtrack.db.tables.history import failures
from crdtrack.db.tables.service import unconfirmed_restores
from crdtrack.db.values import (
    batches,
    in_tracker,
    insert_row,
    insert_rows,
    matching,
    release_columns,
    release_of,
)
from crdtrack.model.bugs import BugId
from crdtrack.model.history import Subject
from crdtrack.model.releases import Release
from crdtrack.model.waivers import Scope

_RECENT_NAMES = 1000
_ATTACHED = exists().where(
    advisory_bugs.c.bug_id == bugs.c.id,
    advisory_bugs.c.advisory_id == advisories.c.id,
    advisories.c.state != AdvisoryState.DROPPED,
)
# What was ready in a backup is not ready until its restore is confirmed.
_READINESS = case(
    (
        matching(advisories, state=AdvisoryState.OPEN, readiness=Readiness.READY)
        & select(unconfirmed_restores.c.at).exists(),
        Readiness.UNKNOWN.value,
    ),
    else_=advisories.c.readiness,
)


def save_advisory(tx: Transaction, advisory: Advisory) -> Advisory:
    """One with id 0 is new. The names that it had before stay its own."""
    values = {
        "name": advisory.name,
        **release_columns(advisory.release),
        "operators": advisory.operators,
        "jira_issues": advisory.jira_issues,
        "pinned_id": advisory.pinned_id,
        "errata_id": advisory.errata_id,
        "state": advisory.state,
        "shipped_at": advisory.shipped_at,
    }
    if advisory.id:
        tx.execute(update(advisories).where(advisories.c.id == advisory.id).values(values))
    else:
        advisory = replace(advisory, id=insert_row(tx, advisories, **values, **vars(Answer())))
    owner = {"advisory_id": advisory.id}
    for table in (advisory_names, advisory_bugs):
        tx.execute(delete(table).where(matching(table, **owner)))
    names = {name_key(name): name for name in (*advisory.former_names, advisory.name)}
    rows = ({**owner, "key": key, "name": name} for key, name in names.items())
    insert_rows(tx, advisory_names, rows)
    insert_rows(tx, advisory_bugs, ({**owner, "bug_id": bug} for bug in advisory.bugs))
    follow(tx, advisory.bugs)
    return load_advisory(tx, advisory.id)


def load_advisory(tx: Transaction, advisory_id: int) -> Advisory:
    return list_advisories(tx, advisory_id=advisory_id)[0]


def list_advisories(
    tx: Transaction,
    *,
    advisory_id: int | None = None,
    errata_id: int | None = None,
    name: str | None = None,
    release: Release | None = None,
    state: AdvisoryState | None = None,
    readiness: Readiness | None = None,
    bug: BugId | None = None,
    after: int = 0,
    limit: int | None = None,
) -> list[Advisory]:
    """`name` is any spelling of any name that one has had."""
    stored = (column for column in advisories.c if column.name not in ("report", "readiness"))
    query = select(*stored, _READINESS.label("readiness")).where(
        matching(advisories, id=advisory_id, errata_id=errata_id, state=state),
        matching(advisories, **release_columns(release)),
        advisories.c.id > after,
    )
    if readiness is not None:
        query = query.where(_READINESS.in_([readiness]))
    if name is not None:
        named = select(advisory_names.c.advisory_id).where(advisory_names.c.key == name_key(name))
        query = query.where(advisories.c.id.in_(named))
    if bug is not None:
        listing = select(advisory_bugs.c.advisory_id).where(advisory_bugs.c.bug_id == bug)
        query = query.where(advisories.c.id.in_(listing))
    rows: Sequence[Any] = tx.execute(query.order_by(advisories.c.id).limit(limit)).all()
    ids = [row.id for row in rows]
    names, listed = _rows_of(tx, advisory_names, ids), _rows_of(tx, advisory_bugs, ids)
    return [_advisory(row, names[row.id], listed[row.id]) for row in rows]


def recent_names(tx: Transaction) -> list[str]:
    query = select(advisory_names.c.name).order_by(advisory_names.c.id.desc())
    return list(tx.scalars(query.limit(_RECENT_NAMES)))


def search_advisories(tx: Transaction, text: str, most: int) -> list[str]:
    query = select(advisories.c.name).where(advisories.c.name.icontains(text, autoescape=True))
    return list(tx.scalars(query.order_by(advisories.c.id.desc()).limit(most)))


def save_answer(tx: Transaction, advisory_id: int, answer: Answer, report: Any) -> None:
    named = update(advisories).where(advisories.c.id == advisory_id)
    tx.execute(named.values(**vars(answer), report=report))


def load_report(tx: Transaction, advisory_id: int) -> Any:
    return tx.scalar(select(advisories.c.report).where(advisories.c.id == advisory_id))


def attestations_of(tx: Transaction, advisory_id: int) -> dict[BugId, Attestation]:
    return {
        row.bug_id: Attestation(row.bug_id, row.author, row.reason, row.created_at, row.expires_at)
        for row in _rows_of(tx, attestations, [advisory_id])[advisory_id]
    }


def save_attestation(tx: Transaction, advisory_id: int, attestation: Attestation) -> None:
    remove_attestation(tx, advisory_id, attestation.bug)
    values = {**vars(attestation), "advisory_id": advisory_id}
    values["bug_id"] = values.pop("bug")
    insert_rows(tx, attestations, [values])


def remove_attestation(tx: Transaction, advisory_id: int, bug: BugId) -> bool:
    named = matching(attestations, advisory_id=advisory_id, bug_id=bug)
    return bool(tx.execute(delete(attestations).where(named)).rowcount)


def is_in_an_advisory(tx: Transaction, bug_id: BugId) -> bool:
    """Of a mirrored bug."""
    return not unattached_among(tx, [bug_id])


def unattached_among(tx: Transaction, bug_ids: Iterable[BugId]) -> list[BugId]:
    query = select(bugs.c.id).where(~_ATTACHED).order_by(bugs.c.id)
    return [b for batch in batches(bug_ids) for b in tx.scalars(query.where(bugs.c.id.in_(batch)))]


def unattached_in(tx: Transaction, tracker: str, statuses: Collection[str]) -> list[BugId]:
    query = select(bugs.c.id).where(bugs.c.status.in_(statuses), in_tracker(bugs.c.id, tracker))
    return sorted(tx.scalars(query.where(~_ATTACHED)))


def _rows_of(tx: Transaction, table: Any, ids: Iterable[int]) -> dict[int, list[Row[Any]]]:
    found = defaultdict(list)
    for batch in batches(ids):
        query = select(table).where(table.c.advisory_id.in_(batch))
        for row in tx.execute(query.order_by(*table.primary_key)):
            found[row.advisory_id].append(row)
    return found


def _advisory(row: Row[Any], names: list[Row[Any]], listed: list[Row[Any]]) -> Advisory:
    return Advisory(
        id=row.id,
        name=row.name,
        release=release_of(row),
        bugs=tuple(each.bug_id for each in listed),
        former_names=tuple(each.name for each in names if each.name != row.name),
        operators=tuple(row.operators),
        pinned_id=row.pinned_id,
        errata_id=row.errata_id,
        jira_issues=tuple(row.jira_issues),
        state=AdvisoryState(row.state),
        shipped_at=row.shipped_at,
        answer=Answer(
            readiness=Readiness(row.readiness),
            since=row.since,
            build=row.build,
            build_id=row.build_id,
            told=Readiness(row.told) if row.told else None,
            announcements=row.announcements,
        ),
    )


def _scope(rule: str, path: str, cause: str = "") -> Scope:
    """Format 0001 has no causes."""
    return Scope(rule=rule, paths=(path,), cause=cause)


def add_waiver(
    tx: Transaction,
    failure_id: int,
    scopes: Iterable[Scope],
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
        finding_keys=sorted([scope.rule, *scope.paths, scope.cause] for scope in scopes),
        author=author,
        reason=reason,
        created_at=created_at,
        expires_at=expires_at,
    )
    return list_waivers(tx, waiver_id=waiver_id)[0]


def expire_waiver(tx: Transaction, waiver: Waiver, at: datetime) -> None:
    tx.execute(update(waivers).where(waivers.c.id == waiver.id).values(expires_at=at))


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
            scopes=frozenset(_scope(*key) for key in row.finding_keys),
            author=row.author,
            reason=row.reason,
            created_at=row.created_at,
            expires_at=row.expires_at,
            revoked_by=row.revoked_by,
            revoked_at=row.revoked_at,
        )
        for row in tx.execute(query.order_by(waivers.c.id).limit(limit))
    ]

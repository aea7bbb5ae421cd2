"""Advisories: their names, bugs, attestations and last reports."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Row, case, delete, exists, select, update

from crdtrack.model.advisories import Advisory, AdvisoryState, Answer, Attestation, Readiness
from crdtrack.model.history import Purpose
from crdtrack.model.releases import Release
from crdtrack.policy.advisory_names import name_key
from crdtrack.store.database import Transaction
from crdtrack.store.following import follow
from crdtrack.store.tables.bugs import bugs, unconfirmed_restores
from crdtrack.store.tables.builds import builds, entries
from crdtrack.store.tables.errata import advisories, advisory_bugs, advisory_names, attestations
from crdtrack.store.values import (
    batches,
    insert_row,
    insert_rows,
    matching,
    release_columns,
    release_of,
)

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
    bug: int | None = None,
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


def save_answer(tx: Transaction, advisory_id: int, answer: Answer, report: Any) -> None:
    named = update(advisories).where(advisories.c.id == advisory_id)
    tx.execute(named.values(**vars(answer), report=report))


def load_report(tx: Transaction, advisory_id: int) -> Any:
    return tx.scalar(select(advisories.c.report).where(advisories.c.id == advisory_id))


def attestations_of(tx: Transaction, advisory_id: int) -> dict[int, Attestation]:
    return {
        row.bug_id: Attestation(row.bug_id, row.author, row.reason, row.created_at, row.expires_at)
        for row in _rows_of(tx, attestations, [advisory_id])[advisory_id]
    }


def save_attestation(tx: Transaction, advisory_id: int, attestation: Attestation) -> None:
    remove_attestation(tx, advisory_id, attestation.bug)
    values = {**vars(attestation), "advisory_id": advisory_id}
    values["bug_id"] = values.pop("bug")
    insert_rows(tx, attestations, [values])


def remove_attestation(tx: Transaction, advisory_id: int, bug: int) -> bool:
    named = matching(attestations, advisory_id=advisory_id, bug_id=bug)
    return bool(tx.execute(delete(attestations).where(named)).rowcount)


def unattached_among(tx: Transaction, bug_ids: Iterable[int]) -> list[int]:
    query = select(bugs.c.id).where(~_ATTACHED).order_by(bugs.c.id)
    return [b for batch in batches(bug_ids) for b in tx.scalars(query.where(bugs.c.id.in_(batch)))]


def unattached_in(tx: Transaction, statuses: Collection[str]) -> list[int]:
    return sorted(tx.scalars(select(bugs.c.id).where(bugs.c.status.in_(statuses), ~_ATTACHED)))


def crd_owners(tx: Transaction, build_ids: Collection[int]) -> set[tuple[str, str]]:
    """Each CRD of these builds, with its operator."""
    inventories = select(builds.c.inventory_id).where(builds.c.id.in_(build_ids))
    query = select(entries.c.crd, entries.c.operator).where(entries.c.inventory_id.in_(inventories))
    query = query.where(entries.c.purpose != Purpose.DELETED)
    return {(crd, operator) for crd, operator in tx.execute(query.distinct())}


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

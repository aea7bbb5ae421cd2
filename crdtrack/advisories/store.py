"""Advisories with their names, bugs, attestations and last reports, and waivers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple, replace
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Row, Select, case, delete, exists, func, select, update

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
from crdtrack.db.statements import (
    delete_with,
    rows_with,
    run,
    run_in_batches,
    update_with,
)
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
from crdtrack.model.results import Variant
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
_ADVISORIES = select(
    *(column for column in advisories.c if column.name not in ("report", "readiness")),
    _READINESS.label("readiness"),
)


def save_advisory(tx: Transaction, advisory: Advisory) -> Advisory:
    """One with id 0 is new. The names that it had before stay its own."""
    values = {
        "name": advisory.name,
        **release_columns(advisory.release),
        "operators": advisory.operators,
        "assembly": advisory.assembly,
        "pinned_id": advisory.pinned_id,
        "errata_id": advisory.errata_id,
        "state": advisory.state,
        "shipped_at": advisory.shipped_at,
    }
    if advisory.id:
        update_with(tx, advisories.c.id, [advisory.id], **values)
    else:
        advisory = replace(advisory, id=insert_row(tx, advisories, **values, **vars(Answer())))
    owner = {"advisory_id": advisory.id}
    for table in (advisory_names, advisory_bugs):
        delete_with(tx, table.c.advisory_id, [advisory.id])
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
    assembly: str | None = None,
    name: str | None = None,
    release: Release | None = None,
    state: AdvisoryState | None = None,
    readiness: Readiness | None = None,
    bug: BugId | None = None,
    after: int = 0,
    limit: int | None = None,
    newest_first: bool = False,
) -> list[Advisory]:
    """`name` is any spelling of any name that one has had."""

    def query() -> Select[*tuple[Any, ...]]:
        key = advisories.c.id
        found = _narrowed(_ADVISORIES, release, readiness, bug).where(
            matching(
                advisories, id=advisory_id, errata_id=errata_id, assembly=assembly, state=state
            ),
            key < after if newest_first and after else key > after,
        )
        if name is not None:
            named = select(advisory_names.c.advisory_id).filter_by(key=name_key(name))
            found = found.where(key.in_(named))
        return found.order_by(key.desc() if newest_first else key).limit(limit)

    rows: Sequence[Any] = run(tx, query).all()
    ids = [row.id for row in rows]
    names, listed = _rows_of(tx, advisory_names, ids), _rows_of(tx, advisory_bugs, ids)
    return [_advisory(row, names[row.id], listed[row.id]) for row in rows]


def count_advisories(
    tx: Transaction, release: Release | None, readiness: Readiness | None, bug: BugId | None
) -> Counter[AdvisoryState]:
    def query() -> Select[*tuple[Any, ...]]:
        by_state = select(advisories.c.state, func.count()).group_by(advisories.c.state)
        return _narrowed(by_state, release, readiness, bug)

    return Counter({AdvisoryState(state): number for state, number in run(tx, query)})


def _narrowed(
    query: Select[*tuple[Any, ...]],
    release: Release | None,
    readiness: Readiness | None,
    bug: BugId | None,
) -> Select[*tuple[Any, ...]]:
    query = query.where(matching(advisories, **release_columns(release)))
    if readiness is not None:
        query = query.where(_READINESS.in_([readiness]))
    if readiness not in (None, Readiness.READY):  # Nearly all are ready. Indexes find the others.
        c = advisories.alias().c
        perhaps = select(c.id).where((c.readiness == readiness) | (c.state == AdvisoryState.OPEN))
        query = query.where(advisories.c.id.in_(perhaps))
    if bug is not None:
        listing = select(advisory_bugs.c.advisory_id).filter_by(bug_id=bug)
        query = query.where(advisories.c.id.in_(listing))
    return query


def names_by_id(tx: Transaction, ids: Iterable[int]) -> dict[int, str]:
    named = select(advisories.c.id, advisories.c.name).where(advisories.c.id.in_(set(ids)))
    return {row.id: row.name for row in tx.execute(named)}


class WaivedFailure(NamedTuple):
    id: int
    release: Release
    subject: Subject
    reason: str


def waived_failures(tx: Transaction, waiver_ids: Iterable[int]) -> dict[int, WaivedFailure]:
    """By the id of each waiver."""
    its = failures.c["product", "release", "crd", "check"]
    query = select(*waivers.c["id", "failure_id", "reason"], *its).join_from(waivers, failures)
    return {
        r.id: WaivedFailure(r.failure_id, release_of(r), Subject(r.crd, r.check), r.reason)
        for r in tx.execute(query.where(waivers.c.id.in_(set(waiver_ids))))
    }


def recent_names(tx: Transaction) -> list[str]:
    query = select(advisory_names.c.name).order_by(advisory_names.c.id.desc())
    return list(tx.scalars(query.limit(_RECENT_NAMES)))


def search_advisories(tx: Transaction, text: str, most: int) -> list[str]:
    query = select(advisories.c.name).where(advisories.c.name.icontains(text, autoescape=True))
    return list(tx.scalars(query.order_by(advisories.c.id.desc()).limit(most)))


def save_answer(tx: Transaction, advisory_id: int, answer: Answer, report: Any) -> None:
    update_with(tx, advisories.c.id, [advisory_id], **vars(answer), report=report)


def load_report(tx: Transaction, advisory_id: int) -> Any:
    return run(tx, lambda key: select(advisories.c.report).filter_by(id=key), advisory_id).scalar()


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


def holders_of(tx: Transaction, bug_ids: Iterable[BugId]) -> dict[BugId, list[str]]:
    """The names of the advisories that each bug is in. A dropped one holds none."""

    def query(ids: list[BugId]) -> Select[Any]:
        held = select(advisory_bugs.c.bug_id, advisories.c.name).join_from(
            advisory_bugs, advisories
        )
        is_kept = advisories.c.state != AdvisoryState.DROPPED
        return held.where(advisory_bugs.c.bug_id.in_(ids), is_kept).order_by(advisories.c.id)

    found = defaultdict(list)
    for bug_id, name in run_in_batches(tx, query, bug_ids):
        found[bug_id].append(name)
    return found


def unattached_among(tx: Transaction, bug_ids: Iterable[BugId]) -> list[BugId]:
    def query(ids: list[BugId]) -> Select[Any]:
        return select(bugs.c.id).where(~_ATTACHED, bugs.c.id.in_(ids)).order_by(bugs.c.id)

    return [bug_id for (bug_id,) in run_in_batches(tx, query, bug_ids)]


def unattached_in(tx: Transaction, tracker: str, statuses: Collection[str]) -> list[BugId]:
    query = select(bugs.c.id).where(bugs.c.status.in_(statuses), in_tracker(bugs.c.id, tracker))
    return sorted(tx.scalars(query.where(~_ATTACHED)))


def _rows_of(tx: Transaction, table: Any, ids: Iterable[int]) -> dict[int, list[Row[Any]]]:
    found = defaultdict(list)
    for row in rows_with(tx, table.c.advisory_id, ids):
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
        assembly=row.assembly,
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


def _scope(rule: str, path: str, cause: str, name: str, variants: list[list[list[str]]]) -> Scope:
    where = tuple(Variant(*map(tuple, each)) for each in variants)
    return Scope(rule=rule, paths=(path,), cause=cause, object=name, variants=where)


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
        finding_keys=sorted(
            [each.rule, *each.paths, each.cause, each.object, list(map(astuple, each.variants))]
            for each in scopes
        ),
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
    by_crds, by_time = crds is not None, active_at is not None

    def query(its_crds: list[str], at: datetime) -> Select[Any]:
        found = (
            select(waivers, *failures.c["product", "release", "crd", "check"])
            .join_from(waivers, failures)
            .where(matching(failures, crd=crd, check=check, **release_columns(release)))
            .where(matching(waivers, id=waiver_id), waivers.c.id > after)
        )
        if by_crds:
            found = found.where(failures.c.crd.in_(its_crds))
        if by_time:
            # As a subquery, it gets SQLite to use the index instead of walking them in order.
            unexpired = select(waivers.c.id).where(waivers.c.expires_at > at).correlate(None)
            found = found.where(waivers.c.revoked_at.is_(None), waivers.c.id.in_(unexpired))
        return found.order_by(waivers.c.id).limit(limit)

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
        for row in run(tx, query, list(crds or ()), active_at).all()
    ]

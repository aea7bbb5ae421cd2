"""Failures. They are derived from the runs, and kept so that they have ids and list quickly."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from operator import eq
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Executable,
    Select,
    delete,
    exists,
    false,
    func,
    or_,
    select,
    update,
)

from crdtrack.db.database import Transaction
from crdtrack.db.statements import run, run_in_batches
from crdtrack.db.tables.history import (
    entries,
    failure_streams,
    failures,
    later_findings,
    streams,
)
from crdtrack.db.values import (
    Codec,
    distinct_by_index,
    insert_row,
    insert_rows,
    matching,
    on_subjects,
    release_columns,
    release_of,
)
from crdtrack.history.policy.regressions import Announced
from crdtrack.history.store.builds import builds_by_id
from crdtrack.history.store.contents import FINDINGS
from crdtrack.model.builds import Build
from crdtrack.model.causes import gravity, with_causes
from crdtrack.model.history import (
    Failure,
    FailureState,
    FindingKey,
    Regression,
    StreamFailure,
    Subject,
)
from crdtrack.model.releases import Release
from crdtrack.model.results import Variant

_REGRESSION = Codec[Regression | None](Regression | None)
_VARIANTS = Codec[list[Variant]](list[Variant])
_ANNOUNCED = Codec[Announced](Announced)
_IDENTITY = failures.c["product", "release", "crd", "check"]
NOT_RETRACTED = exists().where(failure_streams.c.failure_id == failures.c.id)


@dataclass(frozen=True)
class FailureFilter:
    id: int | None = None
    release: Release | None = None
    operator: str | None = None
    crd: str | None = None
    check: str | None = None
    state: FailureState | None = None
    regression: bool | None = None


def of_releases(releases: Iterable[Release]) -> ColumnElement[bool]:
    return or_(false(), *(matching(failures, **release_columns(each)) for each in releases))


def _on(subjects: Collection[Subject]) -> ColumnElement[bool]:
    return on_subjects(failures.c.crd, failures.c.check, subjects)


def announced_so_far(
    tx: Transaction, release: Release, subjects: Collection[Subject] | None = None
) -> dict[Subject, Announced]:
    """For every failure that the release ever had, or for those on these subjects' CRDs."""
    is_narrowed = subjects is not None

    def query(crds: list[str]) -> Select[Any]:
        told = select(*failures.c["crd", "check", "told"]).where(of_releases([release]))
        return told.where(failures.c.crd.in_(crds)) if is_narrowed else told

    rows = run(tx, query, list({subject.crd for subject in subjects or ()})).all()
    return {Subject(crd, check): _ANNOUNCED.load(told) for crd, check, told in rows}


def failure_states(tx: Transaction, release: Release) -> dict[Subject, tuple[int, FailureState]]:
    """The id and state of each of its failures, without their builds and findings."""

    def query() -> Select[Any]:
        states = select(*failures.c["crd", "check", "id", "state"]).order_by(failures.c.id)
        return states.where(of_releases([release]), NOT_RETRACTED)

    rows = run(tx, query).all()
    return {Subject(crd, check): (key, FailureState(state)) for crd, check, key, state in rows}


def failed_variants(
    tx: Transaction, subjects: Collection[Subject]
) -> dict[tuple[Release, Subject], list[Variant]]:
    """Those in which each of these ever failed, by release."""
    wanted = frozenset(subjects)
    rows = run(tx, lambda: select(*_IDENTITY, failures.c.variants).where(_on(wanted))).all()
    return {(release_of(r), Subject(r.crd, r.check)): _VARIANTS.load(r.variants) for r in rows}


def first_bad_builds(
    tx: Transaction, subjects: Collection[Subject]
) -> dict[int, dict[Subject, Build]]:
    """Of the failures on these, by the id of each stream in which they are open."""
    wanted = frozenset(subjects)

    def query() -> Select[Any]:
        its = failure_streams.c
        starts = select(its.stream_id, failures.c.crd, failures.c.check, its.first_bad_id)
        starts = starts.join_from(failures, failure_streams)
        return starts.where(_on(wanted), its.state == FailureState.OPEN)

    rows = run(tx, query).all()
    known = builds_by_id(tx, [row.first_bad_id for row in rows])
    found: dict[int, dict[Subject, Build]] = defaultdict(dict)
    for stream_id, crd, check, first_bad in rows:
        found[stream_id][Subject(crd, check)] = known[first_bad]
    return found


def open_subjects(tx: Transaction) -> set[tuple[Release, Subject]]:
    rows = run(
        tx, lambda: select(*_IDENTITY).where(failures.c.state == FailureState.OPEN, NOT_RETRACTED)
    ).all()
    return {(release_of(row), Subject(row.crd, row.check)) for row in rows}


def save_failure(
    tx: Transaction, failure: Failure, told: Announced, variants: Iterable[Variant]
) -> int:
    identity = {**release_columns(failure.release), **failure.subject._asdict()}
    values = {
        "operator": failure.operator,
        "state": failure.state,
        "regression": failure.is_regression,
        "gravity": gravity(failure.findings) if failure.state is FailureState.OPEN else 0,
        "since": failure.first_bad.built_at,
        "findings": FINDINGS.dump(failure.findings),
        "variants": _VARIANTS.dump(sorted(variants, key=str)),
        "told": _ANNOUNCED.dump(told),
    }

    def changed(*key: str) -> Executable:
        return update(failures).where(*map(eq, _IDENTITY, key)).returning(failures.c.id)

    failure_id: int | None = run(tx, changed, *identity.values(), **values).scalar()
    if failure_id:
        _forget_history(tx, failure_id)
    else:
        failure_id = insert_row(tx, failures, **identity, **values)
    stream_ids = dict(run(tx, lambda: select(streams.c.name, streams.c.id)).all())
    rows = (
        {
            "failure_id": failure_id,
            "stream_id": stream_ids[each.stream],
            "state": each.state,
            "first_bad_id": each.first_bad.id,
            "last_good_id": each.last_good.id if each.last_good else None,
            "fixed_in_id": each.fixed_in.id if each.fixed_in else None,
            "regression": _REGRESSION.dump(each.regression),
        }
        for each in failure.streams
    )
    insert_rows(tx, failure_streams, rows)
    gained = defaultdict(list)
    for key, build in sorted(failure.gained_in.items()):
        gained[build.id].append(key)
    insert_rows(
        tx,
        later_findings,
        ({"failure_id": failure_id, "first_bad_id": i, "finding_keys": gained[i]} for i in gained),
    )
    return failure_id


def retract_failure(tx: Transaction, release: Release, subject: Subject) -> None:
    """Hide one that no build shows any more. Its row stays, for its id and waivers."""
    named = matching(failures, **release_columns(release), **subject._asdict())
    # What was announced was a mistake, and must not silence a real regression.
    untold = update(failures).where(named).values(told=_ANNOUNCED.dump(Announced()))
    if failure_id := tx.scalar(untold.returning(failures.c.id)):
        _forget_history(tx, failure_id)


def _forget_history(tx: Transaction, failure_id: int) -> None:
    run(tx, lambda key: delete(failure_streams).filter_by(failure_id=key), failure_id)
    run(tx, lambda key: delete(later_findings).filter_by(failure_id=key), failure_id)


def list_failures(
    tx: Transaction,
    only: FailureFilter,
    after: int = 0,
    limit: int | None = None,
    *,
    releases: Collection[Release] | None = None,
    crds: Collection[str] | None = None,
    ids: Collection[int] | None = None,
) -> dict[int, Failure]:
    query = select(failures).where(_chosen(only, releases, crds), failures.c.id > after)
    if ids is not None:
        query = query.where(failures.c.id.in_(ids))
    rows = tx.execute(query.order_by(failures.c.id).limit(limit)).all()
    by_failure, gained_in = _histories_of(tx, {row.id for row in rows})
    return {
        row.id: Failure(
            release=release_of(row),
            subject=Subject(row.crd, row.check),
            operator=row.operator,
            findings=with_causes(FINDINGS.load(row.findings), row.crd),
            streams=tuple(by_failure[row.id]),
            gained_in=gained_in[row.id],
        )
        for row in rows
    }


def _chosen(
    only: FailureFilter, releases: Collection[Release] | None, crds: Collection[str] | None = None
) -> ColumnElement[bool]:
    columns = {**vars(only), "release": None, **release_columns(only.release)}
    chosen = matching(failures, **columns) & NOT_RETRACTED
    if releases is not None:
        chosen &= of_releases(releases)
    return chosen if crds is None else chosen & failures.c.crd.in_(crds)


class FailurePlace(NamedTuple):
    """As much of a failure as it takes to find its bugs."""

    release: Release
    subject: Subject


def most_urgent(
    tx: Transaction,
    only: FailureFilter,
    most: int | None = None,
    *,
    skip: int = 0,
    releases: Collection[Release] | None = None,
    crds: Collection[str] | None = None,
) -> dict[int, FailurePlace]:
    """By id: open ones first, then regressions, the most harmful, and the newest."""
    query = select(failures.c.id, *_IDENTITY).where(_chosen(only, releases, crds))
    query = query.order_by(
        failures.c.state != FailureState.OPEN,
        failures.c.regression.desc(),
        failures.c.gravity.desc(),
        failures.c.since.desc(),
        failures.c.id,
    )
    rows = tx.execute(query.limit(most).offset(skip))
    return {row.id: FailurePlace(release_of(row), Subject(row.crd, row.check)) for row in rows}


def count_failures(
    tx: Transaction, only: FailureFilter, releases: Collection[Release]
) -> Counter[tuple[FailureState, bool]]:
    """By state, and by whether they are regressions."""
    groups = failures.c.state, failures.c.regression
    rows = tx.execute(
        select(*groups, func.count()).where(_chosen(only, releases)).group_by(*groups)
    )
    return Counter({(FailureState(state), regression): n for state, regression, n in rows})


def failed_checks(tx: Transaction) -> set[str]:
    return set(run(tx, lambda: select(failures.c.check).distinct()).scalars())


def known_operators(tx: Transaction) -> set[str]:
    """Those of any stored build, and of failures whose builds were pruned."""
    shipping = run(tx, lambda: distinct_by_index(entries.c.operator)).scalars().all()
    failing = run(tx, lambda: distinct_by_index(failures.c.operator)).scalars().all()
    return {*shipping, *failing} - {None}


def subject_of_failure(tx: Transaction, failure_id: int) -> Subject:
    query = select(failures.c.crd, failures.c.check).where(failures.c.id == failure_id)
    return Subject(*tx.execute(query).one())


def count_open_failures(
    tx: Transaction, releases: Collection[Release]
) -> Counter[tuple[Release, bool]]:
    """By release, and by whether they are regressions."""
    groups = failures.c.product, failures.c.release, failures.c.regression
    query = select(*groups, func.count().label("number")).where(
        of_releases(releases),
        failures.c.state == FailureState.OPEN,
        NOT_RETRACTED,
    )
    rows = tx.execute(query.group_by(*groups))
    return Counter({(release_of(row), row.regression): row.number for row in rows})


def _histories_of(
    tx: Transaction, failure_ids: Collection[int]
) -> tuple[dict[int, list[StreamFailure]], dict[int, dict[FindingKey, Build]]]:
    """Each failure in its streams, and the first bad builds of its later findings."""

    def in_streams(ids: list[int]) -> Select[Any]:
        query = select(failure_streams, streams.c.name).join_from(failure_streams, streams)
        return query.where(failure_streams.c.failure_id.in_(ids)).order_by(streams.c.id)

    rows = run_in_batches(tx, in_streams, failure_ids)
    later = run_in_batches(
        tx,
        lambda ids: select(later_findings).where(later_findings.c.failure_id.in_(ids)),
        failure_ids,
    )
    cited = [i for row in rows for i in (row.first_bad_id, row.last_good_id, row.fixed_in_id)]
    builds = builds_by_id(tx, [*cited, *(row.first_bad_id for row in later)])
    gained_in: dict[int, dict[FindingKey, Build]] = defaultdict(dict)
    for failure_id, build_id, keys in later:
        gained_in[failure_id] |= dict.fromkeys(map(tuple, keys), builds[build_id])
    found = defaultdict(list)
    for row in rows:
        found[row.failure_id].append(
            StreamFailure(
                stream=row.name,
                state=FailureState(row.state),
                first_bad=builds[row.first_bad_id],
                last_good=builds.get(row.last_good_id),
                fixed_in=builds.get(row.fixed_in_id),
                regression=_REGRESSION.load(row.regression),
            )
        )
    return found, gained_in

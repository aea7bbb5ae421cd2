"""The mirrored bugs."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    Column,
    Select,
    Table,
    Text,
    case,
    cast,
    delete,
    exists,
    false,
    func,
    null,
    or_,
    select,
    update,
)

from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    run,
    run_in_batches,
    update_with,
)
from crdtrack.db.tables.advisories import advisory_bugs
from crdtrack.db.tables.bugs import (
    bugs,
    filings,
    lineages,
    links,
    queued_bugs,
    readable_bugs,
    relations,
    verifications,
)
from crdtrack.db.tables.columns import BugName, metadata
from crdtrack.db.tables.service import events, outbox
from crdtrack.db.values import (
    BUG,
    distinct_by_index,
    in_tracker,
    matching,
    on_subjects,
    upsert,
)
from crdtrack.model.bugs import (
    Bug,
    BugId,
    BugTarget,
    MirroredBug,
    Stage,
    TrackerProduct,
    Workflow,
    tracker_of,
)
from crdtrack.model.history import Subject

_LINKED = exists().where(links.c.bug_id == bugs.c.id)
_TRACKED = (
    _LINKED
    | exists().where(advisory_bugs.c.bug_id == bugs.c.id)
    | exists().where(filings.c.bug_id == bugs.c.id)
)
_RELATED = (
    _LINKED
    | exists().where(relations.c.bug_id == bugs.c.id)
    | exists().where(relations.c.other == bugs.c.id)
)
_FIELDS = cast(bugs.c.fields, Text)
_MIRRORED = select(bugs.c.id, _FIELDS, *bugs.c["read_at", "status_by", "exempted_by", "left_qa_by"])
_AIMS = distinct_by_index(bugs.c.aim)
_RESOLUTIONS = distinct_by_index(bugs.c.resolution)
_UNRESOLVED = bugs.c.resolution == ""


@dataclass(frozen=True)
class LinkedBugFilter:
    """Each part that is set must hold."""

    ids: Collection[BugId] | None = None
    crds: Collection[str] | None = None
    assignee: str | None = None
    statuses: Collection[str] | None = None
    """Any of these, or else no resolution."""
    tracker: str | None = None


def save_bug(tx: Transaction, mirrored: MirroredBug) -> None:
    upsert(tx, bugs, {"id": mirrored.bug.id}, **bug_row(mirrored))


def bug_row(mirrored: MirroredBug) -> dict[str, Any]:
    bug = mirrored.bug
    return {
        "id": bug.id,
        "status": bug.status,
        "resolution": bug.resolution,
        "assignee": bug.assignee.casefold(),
        "aim": _aim(BugTarget(bug.filed_in, bug.targets)),
        "fields": BUG.dump(bug),
        "read_at": mirrored.read_at,
        "status_by": mirrored.status_by,
        "exempted_by": mirrored.exempted_by,
        "left_qa_by": mirrored.left_qa_by,
    }


def note_reading(tx: Transaction, ids: Iterable[BugId], read_at: datetime) -> None:
    update_with(tx, bugs.c.id, ids, read_at=read_at)


def rename_bug(tx: Transaction, old: BugId, new: BugId, *, in_documents: bool) -> None:
    """Make every row that refers to `old` refer to `new`, which must be mirrored already.

    Looking `in_documents` reads whole tables. A write that is under way loses its lease, and so
    begins again under the new key.
    """
    waiting = update(outbox).where(outbox.c.bug == old, outbox.c.done_at.is_(None))
    tx.execute(waiting.values(attempts=outbox.c.attempts + 1, leased_until=None))
    for table in metadata.sorted_tables:
        for column in table.c:
            if isinstance(column.type, BugName) and table not in (bugs, queued_bugs, readable_bugs):
                _rename_in_column(tx, table, column, old, new)
    documents = (bugs.c.fields, lineages.c.ancestors, verifications.c.plan, filings.c.new_bug)
    for column in (*documents, outbox.c.body, events.c.body) if in_documents else ():
        table, name = column.table, json.dumps(old)
        holding = cast(column, Text).contains(name, autoescape=True)
        for row in tx.execute(select(table).where(holding)).mappings().all():
            renamed = json.loads(json.dumps(row[column]).replace(name, json.dumps(new)))
            its_row = (each == row[each] for each in table.primary_key)
            tx.execute(update(table).where(*its_row).values({column: renamed}))


def _rename_in_column(
    tx: Transaction, table: Table, column: Column[Any], old: BugId, new: BugId
) -> None:
    if column.primary_key:  # Of two rows that would become one, the older key's stays.
        other = table.alias()
        same = (other.c[each.name] == each for each in table.primary_key if each is not column)
        twin = exists().where(other.c[column.name] == old, *same)
        tx.execute(delete(table).where(column == new, twin))
    tx.execute(update(table).where(column == old).values({column: new}))


def load_bugs(tx: Transaction, ids: Iterable[BugId]) -> dict[BugId, MirroredBug]:
    rows = run_in_batches(
        tx, lambda some: _MIRRORED.where(bugs.c.id.in_(some)).order_by(bugs.c.id), ids
    )
    return {bug_id: MirroredBug(decode_bug(fields), *rest) for bug_id, fields, *rest in rows}


@lru_cache(maxsize=4096)
def decode_bug(fields: str) -> Bug:
    """One answer reads the same bugs several times, and decoding costs more than reading."""
    return BUG.load(json.loads(fields))


def tracked_bugs(
    tx: Transaction,
    after: BugId | None,
    limit: int | None,
    *,
    status: str | None,
    assignee: str | None,
    crd: str | None,
    targets: Collection[BugTarget] | None,
) -> list[MirroredBug]:
    """Those that have a link, are in an advisory, or were filed by us."""
    only = matching(bugs, status=status, assignee=assignee and assignee.casefold())
    query = select(bugs.c.id).where(_TRACKED, only).order_by(bugs.c.id)
    if after:
        query = query.where(bugs.c.id > after)
    if crd is not None:
        query = query.where(bugs.c.id.in_(select(links.c.bug_id).where(links.c.crd == crd)))
    if targets is not None:
        query = query.where(bugs.c.aim.in_(map(_aim, targets)))
    return list(load_bugs(tx, tx.scalars(query.limit(limit)).all()).values())


def is_tracked(tx: Transaction, bug_id: BugId) -> bool:
    return (
        run(tx, lambda key: select(bugs.c.id).where(bugs.c.id == key, _TRACKED), bug_id).scalar()
        is not None
    )


def newest_linked(
    tx: Transaction, only: LinkedBugFilter, *, below: BugId | None = None, limit: int | None = None
) -> list[BugId]:
    """The highest numbers first."""
    query = select(bugs.c.id).order_by(bugs.c.id.desc()).limit(limit)
    if only.crds is None:
        query = query.where(_LINKED)
    else:
        query = query.where(bugs.c.id.in_(select(links.c.bug_id).where(links.c.crd.in_(only.crds))))
    if only.ids is not None:
        query = query.where(bugs.c.id.in_(only.ids))
    if only.tracker is not None:
        query = query.where(in_tracker(bugs.c.id, only.tracker))
    if only.assignee is not None:
        query = query.where(bugs.c.assignee == only.assignee.casefold())
    if only.statuses is not None:
        unclosed = select(bugs.c.id).where(bugs.c.status.in_(only.statuses) | _UNRESOLVED)
        query = query.where(bugs.c.id.in_(unclosed.correlate(None)))
    return list(tx.scalars(query.where(bugs.c.id < below) if below else query))


def linked_bugs_in(
    tx: Transaction, tracker: str, statuses: Collection[str], *, or_unresolved: bool = False
) -> list[Bug]:
    def query(wanted: list[str]) -> Select[Any]:
        in_status = bugs.c.status.in_(wanted)
        either = in_status | _UNRESOLVED if or_unresolved else in_status
        return select(_FIELDS).where(either, in_tracker(bugs.c.id, tracker), _LINKED)

    return _in_order(run(tx, query, list(statuses)).scalars())


def abridged_bugs(tx: Transaction, tracker: str, workflow: Workflow, limit: int) -> list[BugId]:
    """Linked ones that are on QA or verified, and then tracked ones that are closed as fixed."""
    c = bugs.c
    abridged = select(c.id).where(in_tracker(c.id, tracker), c.fields["abridged"].as_boolean())
    with_qa = c.status.in_(workflow.statuses(Stage.ON_QA, Stage.VERIFIED)) & _LINKED
    closed = c.resolution.in_(workflow.fixed) & _TRACKED
    found = (tx.scalars(abridged.where(each).limit(limit)).all() for each in (with_qa, closed))
    return list(dict.fromkeys(bug_id for each in found for bug_id in each))[:limit]


def open_bugs_marked(tx: Transaction, mark: str) -> list[Bug]:
    """Those with this text in their whiteboard, in any case."""
    marked = bugs.c.fields["whiteboard"].as_string().icontains(mark, autoescape=True)
    return _in_order(tx.scalars(select(_FIELDS).where(_UNRESOLVED, marked)))


def linked_by_target(
    tx: Transaction, subjects: Collection[Subject]
) -> dict[Subject, dict[BugTarget, list[BugId]]]:
    """The bugs that are linked to these. Much cheaper than loading them."""
    wanted = frozenset(subjects)

    def query() -> Select[Any]:
        linked = select(links.c.crd, links.c.check, bugs.c.aim, bugs.c.id).join_from(links, bugs)
        return linked.where(on_subjects(links.c.crd, links.c.check, wanted))

    grouped = defaultdict(list)
    for crd, check, aim, bug_id in run(tx, query).all():
        grouped[crd, check, tracker_of(bug_id), aim].append(bug_id)
    found: dict[Subject, dict[BugTarget, list[BugId]]] = {subject: {} for subject in subjects}
    for (crd, check, tracker, aim), bug_ids in grouped.items():
        found[Subject(crd, check)][_bug_target(tracker, aim)] = bug_ids
    return found


def targets_in_use(tx: Transaction, product: TrackerProduct | None) -> list[BugTarget]:
    """Those of the product's mirrored bugs, and of its namesake in another tracker."""
    if product is None:
        return []
    found = (_bug_target(product.tracker, aim) for aim in tx.scalars(_AIMS).all() if aim)
    return [each for each in found if each.filed_in == product]


def bugs_targeting(
    tx: Transaction, targets: Iterable[BugTarget], resolutions: Collection[str] | None, limit: int
) -> list[BugId]:
    query = select(bugs.c.id).where(bugs.c.aim.in_(map(_aim, targets))).limit(limit)
    if resolutions is not None:
        query = query.where(bugs.c.resolution.in_(resolutions))
    return list(tx.scalars(query).all())


def closed_otherwise(tx: Transaction, tracker: str, resolutions: Collection[str]) -> list[BugId]:
    """The bugs with links or relatives that have a resolution, and none of these."""
    others = set(tx.scalars(_RESOLUTIONS)) - {None, "", *resolutions}

    def query(some: list[str]) -> Select[Any]:
        wanted = bugs.c.resolution.in_(some) & in_tracker(bugs.c.id, tracker)
        return select(bugs.c.id).where(wanted, _RELATED)

    return list(run(tx, query, list(others)).scalars())


def unreadable_relatives(tx: Transaction) -> list[BugId]:
    """The bugs with links or relatives that cannot be read, and so have no status."""
    return list(run(tx, lambda: select(bugs.c.id).where(bugs.c.status == "", _RELATED)).scalars())


def partly_fixed_subjects(
    tx: Transaction,
    releases: Mapping[BugTarget, int | None],
    wanted: int,
    resolutions: Collection[str],
    *,
    with_restricted: bool,
) -> set[Subject]:
    """Those with a link, from a bug with one of these targets, that is fixed in too few releases.

    `releases` numbers the release of each target, if it counts. `resolutions` mean fixed.
    """
    numbers = {_aim(target): number for target, number in releases.items() if number is not None}
    trackers = (in_tracker(bugs.c.id, name) for name in {k.filed_in.tracker for k in releases})
    is_fixed = bugs.c.resolution.in_(resolutions) & or_(false(), *trackers)
    if not with_restricted:
        is_fixed &= ~bugs.c.fields["restricted"].as_boolean()
    fixed_in = case((is_fixed, case(numbers, value=bugs.c.aim))) if numbers else null()
    query = select(links.c.crd, links.c.check).join_from(links, bugs)
    query = query.group_by(*links.c["crd", "check", "path"]).having(
        func.count(fixed_in.distinct()) < wanted,
        func.count(case((bugs.c.aim.in_(map(_aim, releases)), 1))) > 0,
    )
    return {Subject(*row) for row in tx.execute(query)}


def _aim(target: BugTarget) -> str:
    return json.dumps([target.filed_in.name, *target.targets])


@lru_cache(maxsize=1024)
def _bug_target(tracker: str, text: str) -> BugTarget:
    product, *targets = json.loads(text)
    return BugTarget(TrackerProduct(tracker, product), tuple(targets))


def _in_order(stored: Iterable[str]) -> list[Bug]:
    """Sorted here, as ORDER BY would tempt SQLite to walk all bugs in order."""
    return sorted(map(decode_bug, stored), key=lambda bug: bug.id)

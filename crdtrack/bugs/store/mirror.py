"""The mirrored bugs, the ON_QA queue, and how far the tracker has been read."""

import json
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    Column,
    Delete,
    Select,
    Table,
    Text,
    case,
    cast,
    delete,
    exists,
    false,
    func,
    literal,
    null,
    or_,
    select,
    update,
)

from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    batches,
    delete_with,
    row_with,
    rows_with,
    run,
    run_in_batches,
    update_with,
)
from crdtrack.db.tables.advisories import advisory_bugs
from crdtrack.db.tables.bugs import (
    bugs,
    failed_readings,
    filings,
    installation,
    lineages,
    links,
    products,
    queued_bugs,
    readable_bugs,
    relations,
    sweeps,
    verifications,
)
from crdtrack.db.tables.columns import BugName, metadata
from crdtrack.db.tables.service import events, outbox
from crdtrack.db.values import (
    BUG,
    Codec,
    distinct_by_index,
    hash_of,
    in_tracker,
    insert_rows,
    matching,
    on_subjects,
    upsert,
)
from crdtrack.model.bugs import (
    Bug,
    BugId,
    BugTarget,
    MirroredBug,
    ProductValues,
    Stage,
    TrackerProduct,
    Workflow,
    from_sortable,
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
_CHOICES = Codec[ProductValues | None](ProductValues | None)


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
    return {bug_id: MirroredBug(_bug(fields), *rest) for bug_id, fields, *rest in rows}


@lru_cache(maxsize=4096)
def _bug(fields: str) -> Bug:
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
    return sorted(map(_bug, stored), key=lambda bug: bug.id)


@dataclass(frozen=True)
class Description:
    text: str
    as_of: datetime | None
    """When the bug had last changed."""


def load_queue(tx: Transaction) -> list[Bug]:
    rows = run(tx, lambda: select(cast(queued_bugs.c.fields, Text)).order_by(queued_bugs.c.id))
    return list(map(_bug, rows.scalars().all()))


def update_queue(
    tx: Transaction, waiting: Collection[Bug], gone: Iterable[BugId], read_at: datetime
) -> None:
    """Rows that were read after `read_at` stay as they are."""

    def drop(ids: list[BugId], at: datetime) -> Delete:
        return delete(queued_bugs).where(queued_bugs.c.id.in_(ids), queued_bugs.c.read_at <= at)

    run_in_batches(tx, drop, gone, read_at)
    fields = {bug.id: BUG.dump(bug) for bug in waiting}
    known = {row.id: row for row in rows_with(tx, queued_bugs.c.id, fields)}
    older = [row for row in known.values() if row.read_at <= read_at]
    update_with(tx, queued_bugs.c.id, (row.id for row in older), read_at=read_at)
    for row in (row for row in older if row.fields != fields[row.id]):
        update_with(tx, queued_bugs.c.id, [row.id], fields=fields[row.id])
    new = (bug_id for bug_id in fields if bug_id not in known)
    insert_rows(tx, queued_bugs, ({"id": i, "fields": fields[i], "read_at": read_at} for i in new))


def queued_ids(tx: Transaction, tracker: str) -> set[BugId]:
    column = queued_bugs.c.id
    return set(run(tx, lambda: select(column).where(in_tracker(column, tracker))).scalars())


def load_descriptions(tx: Transaction, bug_ids: Iterable[BugId]) -> dict[BugId, Description]:
    c = queued_bugs.c
    query = select(c.id, c.description, c.described_at).where(c.description.is_not(None))
    return {
        row.id: Description(row.description, row.described_at)
        for batch in batches(bug_ids)
        for row in tx.execute(query.where(c.id.in_(batch)))
    }


def save_description(tx: Transaction, bug_id: BugId, description: Description) -> None:
    values = {"description": description.text, "described_at": description.as_of}
    tx.execute(update(queued_bugs).where(queued_bugs.c.id == bug_id).values(values))


@dataclass(frozen=True)
class MirroredProduct:
    key: str
    changed_until: datetime | None = None
    """By the tracker's clock. The mirror has every change from before it."""
    read_at: datetime | None = None
    choices: ProductValues | None = None
    choices_read_at: datetime | None = None


def load_product(tx: Transaction, key: str) -> MirroredProduct:
    row = row_with(tx, products.c.key, key)
    if row is None:
        return MirroredProduct(key)
    return MirroredProduct(**{**row._asdict(), "choices": _CHOICES.load(row.choices)})


def save_product(tx: Transaction, product: MirroredProduct) -> None:
    delete_with(tx, products.c.key, [product.key])
    insert_rows(tx, products, [{**vars(product), "choices": _CHOICES.dump(product.choices)}])


def sweep_began_at(tx: Transaction, settings: str) -> datetime | None:
    """None if the mirror last ran under other settings, or never."""
    row = row_with(tx, sweeps.c.settings, settings)
    return row.began_at if row else None


def save_sweep(tx: Transaction, tracker: str, settings: str, began_at: datetime) -> None:
    upsert(tx, sweeps, {"tracker": tracker}, settings=settings, began_at=began_at)


def save_failed_reading(tx: Transaction, tracker: str, at: datetime, problem: str) -> None:
    upsert(tx, failed_readings, {"tracker": tracker}, at=at, problem=problem)


def forget_failed_reading(tx: Transaction, tracker: str) -> None:
    delete_with(tx, failed_readings.c.tracker, [tracker])


def load_failed_reading(tx: Transaction, tracker: str) -> tuple[datetime, str] | None:
    """When, and why."""
    row = row_with(tx, failed_readings.c.tracker, tracker)
    return (row.at, row.problem) if row else None


def unread_since(tx: Transaction, tracker: str, moment: datetime, limit: int | None) -> list[BugId]:
    """Of mirrored and queued bugs alike, those that were read longest ago, by number."""

    def oldest(table: Table) -> list[Any]:
        def query(end: datetime) -> Select[Any]:
            c = table.c
            unread = select(c.read_at, c.id).where(c.read_at < end, in_tracker(c.id, tracker))
            return unread.order_by(c.read_at, c.id).limit(limit)

        return [*map(tuple, run(tx, query, moment))]

    found = {*oldest(bugs), *oldest(queued_bugs)}
    return sorted({bug_id for _, bug_id in sorted(found)[:limit]})


def redate_readings(tx: Transaction, later_than: datetime, to: datetime) -> None:
    """Reset reading times that lie in the future, or no real reading could replace them."""

    def any_ahead(moment: datetime) -> Select[Any]:
        return select(
            or_(*(exists().where(each.c.read_at > moment) for each in (bugs, queued_bugs)))
        )

    if not run(tx, any_ahead, later_than).scalar():
        return
    c = bugs.c
    times = {
        each.name: case((each > later_than, literal(to, each.type)), else_=each)
        for each in (c.read_at, c.status_by, c.left_qa_by)
    }
    tx.execute(update(bugs).where(c.read_at > later_than).values(times))
    tx.execute(update(queued_bugs).where(queued_bugs.c.read_at > later_than).values(read_at=to))


def readable_in_products(tx: Transaction, tracker: str) -> list[BugId]:
    """In order. Every sync reads all of them, and one text is much quicker than so many rows."""

    def query() -> Select[Any]:
        c = readable_bugs.c
        names = func.aggregate_strings(cast(c.id, Text), " ")
        return select(names).where(c.in_products, in_tracker(c.id, tracker))

    return list(_bugs_named(run(tx, query).scalar() or ""))


@lru_cache(maxsize=4)
def _bugs_named(names: str) -> tuple[BugId, ...]:
    """Most syncs find the same ones as the last."""
    return tuple(map(from_sortable, sorted(names.split())))


def readable_elsewhere(tx: Transaction, tracker: str) -> list[BugId]:
    """The mirrored bugs of products that are not configured."""

    def query() -> Select[Any]:
        c = readable_bugs.c
        mirrored = select(c.id).join(bugs, bugs.c.id == c.id)
        return mirrored.where(~c.in_products, in_tracker(c.id, tracker))

    return list(run(tx, query).scalars())


def note_readable(
    tx: Transaction, in_products: Mapping[BugId, bool], gone: Iterable[BugId]
) -> None:
    delete_with(tx, readable_bugs.c.id, [*in_products, *gone])
    rows = ({"id": bug_id, "in_products": each} for bug_id, each in in_products.items())
    insert_rows(tx, readable_bugs, rows)


def installation_id(tx: Transaction) -> str:
    """Random, and made on first use."""
    found: str | None = run(tx, lambda: select(installation.c.id)).scalar()
    if found is None:
        found = uuid.uuid4().hex
        insert_rows(tx, installation, [{"id": found}])
    return found


def new_marker(tx: Transaction, kind: str, *identity: object) -> str:
    """The text by which a write is found again in the tracker.

    It is derived and not random, so a restored database finds the writes that it has forgotten.
    """
    return f"crdtrack-{kind}-{hash_of([installation_id(tx), *identity])[:32]}"

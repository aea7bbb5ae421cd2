"""The mirror of the bugs that we track."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, exists, select, update

from crdtrack.model.bugs import Bug
from crdtrack.model.history import Subject
from crdtrack.model.people import Actor
from crdtrack.store.database import Transaction
from crdtrack.store.tables.bugs import bugs, filings, links
from crdtrack.store.tables.errata import advisory_bugs
from crdtrack.store.values import Codec, among, batches, matching, on_subjects, upsert

BUG = Codec[Bug](Bug)
_LINKED = exists().where(links.c.bug_id == bugs.c.id)
_TRACKED = (
    _LINKED
    | exists().where(advisory_bugs.c.bug_id == bugs.c.id)
    | exists().where(filings.c.bug_id == bugs.c.id)
)
_BY_ID = (
    select(*bugs.c["id", "fields", "read_at", "status_by", "exempted_by", "left_qa_by"])
    .where(among(bugs.c.id, "ids"))
    .order_by(bugs.c.id)
)
_UNRESOLVED = bugs.c.resolution == ""


@dataclass(frozen=True)
class MirroredBug:
    bug: Bug
    read_at: datetime
    """When the request for it began."""
    status_by: datetime
    """It has had its status since this time at the latest."""
    exempted_by: str | None = None
    left_qa_by: datetime | None = None
    """When it was last seen to go back from ON_QA or later."""


class Aim(NamedTuple):
    """What a bug is to be fixed in, in the tracker's words."""

    product: str
    targets: tuple[str, ...]


@dataclass(frozen=True)
class LinkedBugFilter:
    """Each part that is set must hold."""

    ids: Collection[int] | None = None
    crds: Collection[str] | None = None
    assignee: str | None = None
    statuses: Collection[str] | None = None
    """Any of these, or else no resolution."""


def save_bug(tx: Transaction, mirrored: MirroredBug) -> None:
    upsert(tx, bugs, {"id": mirrored.bug.id}, **bug_row(mirrored))


def bug_row(mirrored: MirroredBug) -> dict[str, Any]:
    bug = mirrored.bug
    return {
        "id": bug.id,
        "status": bug.status,
        "resolution": bug.resolution,
        "assignee": bug.assignee.casefold(),
        "aim": json.dumps([bug.product, *bug.targets]),
        "fields": BUG.dump(bug),
        "read_at": mirrored.read_at,
        "status_by": mirrored.status_by,
        "exempted_by": mirrored.exempted_by,
        "left_qa_by": mirrored.left_qa_by,
    }


def note_reading(tx: Transaction, ids: Iterable[int], read_at: datetime) -> None:
    for batch in batches(ids):
        tx.execute(update(bugs).where(bugs.c.id.in_(batch)).values(read_at=read_at))


def load_bugs(tx: Transaction, ids: Iterable[int]) -> dict[int, MirroredBug]:
    return {
        bug_id: MirroredBug(BUG.load(fields), *rest)
        for batch in batches(ids)
        for bug_id, fields, *rest in tx.execute(_BY_ID, {"ids": batch}).all()
    }


def hidden_from(tx: Transaction, reader: Actor, bug_ids: Iterable[int | None]) -> set[int]:
    mirrored = {} if reader.sees_restricted else load_bugs(tx, set(filter(None, bug_ids)))
    return {bug_id for bug_id, each in mirrored.items() if not reader.may_see(each.bug)}


def tracked_bugs(
    tx: Transaction,
    after: int,
    limit: int | None,
    *,
    status: str | None,
    assignee: str | None,
    crd: str | None,
) -> list[MirroredBug]:
    """Those that have a link, are in an advisory, or were filed by us."""
    only = matching(bugs, status=status, assignee=assignee and assignee.casefold())
    query = select(bugs.c.id).where(_TRACKED, only, bugs.c.id > after).order_by(bugs.c.id)
    if crd is not None:
        query = query.where(bugs.c.id.in_(select(links.c.bug_id).where(links.c.crd == crd)))
    return list(load_bugs(tx, tx.scalars(query.limit(limit)).all()).values())


def is_tracked(tx: Transaction, bug_id: int) -> bool:
    return tx.scalar(select(bugs.c.id).where(bugs.c.id == bug_id, _TRACKED)) is not None


def newest_linked(
    tx: Transaction, only: LinkedBugFilter, *, below: int = 0, limit: int | None = None
) -> list[int]:
    """The highest numbers first."""
    query = select(bugs.c.id).order_by(bugs.c.id.desc()).limit(limit)
    if only.crds is None:
        query = query.where(_LINKED)
    else:
        query = query.where(bugs.c.id.in_(select(links.c.bug_id).where(links.c.crd.in_(only.crds))))
    if only.ids is not None:
        query = query.where(bugs.c.id.in_(only.ids))
    if only.assignee is not None:
        query = query.where(bugs.c.assignee == only.assignee.casefold())
    if only.statuses is not None:
        unclosed = select(bugs.c.id).where(bugs.c.status.in_(only.statuses) | _UNRESOLVED)
        query = query.where(bugs.c.id.in_(unclosed.correlate(None)))
    return list(tx.scalars(query.where(bugs.c.id < below) if below else query))


def linked_bugs_in(
    tx: Transaction, statuses: Collection[str], *, or_unresolved: bool = False
) -> list[Bug]:
    wanted = bugs.c.status.in_(statuses)
    return _bugs_where(tx, (wanted | _UNRESOLVED if or_unresolved else wanted) & _LINKED)


def open_bugs_marked(tx: Transaction, mark: str) -> list[Bug]:
    """Those with this text in their whiteboard, in any case."""
    marked = bugs.c.fields["whiteboard"].as_string().icontains(mark, autoescape=True)
    return _bugs_where(tx, _UNRESOLVED & marked)


def linked_by_aim(
    tx: Transaction, subjects: Collection[Subject]
) -> dict[Subject, dict[Aim, list[int]]]:
    """The bugs that are linked to these. Much cheaper than loading them."""
    query = select(links.c.crd, links.c.check, bugs.c.aim, bugs.c.id).join_from(links, bugs)
    query = query.where(on_subjects(links.c.crd, links.c.check, subjects))
    grouped = defaultdict(list)
    for crd, check, aim, bug_id in tx.execute(query).all():
        grouped[crd, check, aim].append(bug_id)
    found: dict[Subject, dict[Aim, list[int]]] = {subject: {} for subject in subjects}
    for (crd, check, aim), bug_ids in grouped.items():
        found[Subject(crd, check)][_aim(aim)] = bug_ids
    return found


@lru_cache
def _aim(text: str) -> Aim:
    product, *targets = json.loads(text)
    return Aim(product, tuple(targets))


def _bugs_where(tx: Transaction, condition: ColumnElement[bool]) -> list[Bug]:
    # Sorted here, as ORDER BY would tempt SQLite to walk all bugs in order.
    found = map(BUG.load, tx.scalars(select(bugs.c.fields).where(condition)))
    return sorted(found, key=lambda bug: bug.id)

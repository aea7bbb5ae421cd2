"""The mirror of the bugs that we track."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, exists, insert, select, update

from crdtrack.model.bugs import Bug
from crdtrack.model.history import Subject
from crdtrack.store.database import Transaction
from crdtrack.store.tables.bugs import bugs, filings, links
from crdtrack.store.tables.errata import advisory_bugs
from crdtrack.store.values import Codec, batches, distinct_by_index

_BUG = Codec[Bug](Bug)
_LINKED = exists().where(links.c.bug_id == bugs.c.id)
_TRACKED = (
    _LINKED
    | exists().where(advisory_bugs.c.bug_id == bugs.c.id)
    | exists().where(filings.c.bug_id == bugs.c.id)
)
_STATES = distinct_by_index(bugs.c.status)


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
    product: str
    targets: tuple[str, ...]


def save_bug(tx: Transaction, mirrored: MirroredBug) -> None:
    bug = mirrored.bug
    values = {
        "status": bug.state,
        "fields": _BUG.dump(bug),
        "read_at": mirrored.read_at,
        "status_by": mirrored.status_by,
        "exempted_by": mirrored.exempted_by,
        "left_qa_by": mirrored.left_qa_by,
    }
    if not tx.execute(update(bugs).where(bugs.c.id == bug.id).values(values)).rowcount:
        tx.execute(insert(bugs).values(id=bug.id, **values))


def note_reading(tx: Transaction, ids: Iterable[int], read_at: datetime) -> None:
    for batch in batches(ids):
        tx.execute(update(bugs).where(bugs.c.id.in_(batch)).values(read_at=read_at))


def load_bugs(tx: Transaction, ids: Iterable[int]) -> dict[int, MirroredBug]:
    return {
        row.id: MirroredBug(
            _BUG.load(row.fields), row.read_at, row.status_by, row.exempted_by, row.left_qa_by
        )
        for batch in batches(ids)
        for row in tx.execute(select(bugs).where(bugs.c.id.in_(batch)).order_by(bugs.c.id))
    }


def tracked_bug_ids(tx: Transaction, after: int = 0, limit: int | None = None) -> list[int]:
    """Those that have a link, are in an advisory, or were filed by us."""
    query = select(bugs.c.id).where(_TRACKED, bugs.c.id > after).order_by(bugs.c.id)
    return list(tx.scalars(query.limit(limit)))


def is_tracked(tx: Transaction, bug_id: int) -> bool:
    return tx.scalar(select(bugs.c.id).where(bugs.c.id == bug_id, _TRACKED)) is not None


def linked_bug_ids(tx: Transaction, resolutions: Collection[str]) -> list[int]:
    """Those that are open, or have one of these resolutions."""
    wanted = [s for s in _states(tx) if " " not in s or s.rpartition(" ")[2] in resolutions]
    query = select(bugs.c.id).where(bugs.c.status.in_(wanted), _LINKED).order_by(bugs.c.id)
    return list(tx.scalars(query))


def linked_bugs_in(tx: Transaction, status: str) -> list[Bug]:
    """With or without a resolution."""
    states = [state for state in _states(tx) if status in (state, state.rpartition(" ")[0])]
    return _bugs_where(tx, bugs.c.status.in_(states) & _LINKED)


def open_bugs_marked(tx: Transaction, mark: str) -> list[Bug]:
    """Those with this text in their whiteboard, in any case."""
    states = [state for state in _states(tx) if " " not in state]
    marked = bugs.c.fields["whiteboard"].as_string().icontains(mark, autoescape=True)
    return _bugs_where(tx, bugs.c.status.in_(states) & marked)


def linked_targets(
    tx: Transaction, subjects: Collection[Subject]
) -> list[tuple[Subject, int, Aim]]:
    """The bugs that are linked to these, by number. Much cheaper than loading them."""
    aim = bugs.c.fields["product"].as_string(), bugs.c.fields["targets"]
    query = select(links.c.crd, links.c.check, bugs.c.id, *aim).join_from(links, bugs)
    query = query.where(
        links.c.crd.in_({subject.crd for subject in subjects}),
        links.c.check.in_({subject.check for subject in subjects}),
    )
    found = {
        (Subject(crd, check), bug_id, Aim(product, tuple(targets)))
        for crd, check, bug_id, product, targets in tx.execute(query).all()
    }
    return sorted(each for each in found if each[0] in subjects)


def _states(tx: Transaction) -> list[str]:
    return list(filter(None, tx.scalars(_STATES)))


def _bugs_where(tx: Transaction, condition: ColumnElement[bool]) -> list[Bug]:
    query = select(bugs.c.fields).where(condition).order_by(bugs.c.id)
    return [_BUG.load(fields) for fields in tx.scalars(query)]

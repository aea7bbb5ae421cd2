"""The mirror of the bugs that we track, and their links."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import delete, exists, insert, select, update

from crdtrack.model.bugs import Bug, Link
from crdtrack.store.database import Transaction
from crdtrack.store.tables import advisory_bugs, bugs, links
from crdtrack.store.values import Codec, batches, matching

_BUG = Codec[Bug](Bug)
_LINKED = exists().where(links.c.bug_id == bugs.c.id)
_TRACKED = _LINKED | exists().where(advisory_bugs.c.bug_id == bugs.c.id)


@dataclass(frozen=True)
class MirroredBug:
    bug: Bug
    read_at: datetime


def save_bug(tx: Transaction, bug: Bug, read_at: datetime) -> bool:
    """`read_at` is when the request began. False if the mirror already holds a later reading."""
    values = {"status": bug.status, "fields": _BUG.dump(bug), "read_at": read_at}
    known = tx.scalar(select(bugs.c.read_at).where(bugs.c.id == bug.id))
    if known is None:
        tx.execute(insert(bugs).values(id=bug.id, **values))
    elif known <= read_at:
        tx.execute(update(bugs).where(bugs.c.id == bug.id).values(values))
    return known is None or known <= read_at


def load_bugs(tx: Transaction, ids: Iterable[int]) -> dict[int, MirroredBug]:
    return {
        row.id: MirroredBug(_BUG.load(row.fields), row.read_at)
        for batch in batches(ids)
        for row in tx.execute(select(bugs).where(bugs.c.id.in_(batch)).order_by(bugs.c.id))
    }


def tracked_bug_ids(tx: Transaction, after: int = 0, limit: int | None = None) -> list[int]:
    """Those with a link or in an advisory."""
    query = select(bugs.c.id).where(_TRACKED, bugs.c.id > after).order_by(bugs.c.id)
    return list(tx.scalars(query.limit(limit)))


def linked_bug_ids(tx: Transaction, status: str) -> list[int]:
    query = select(bugs.c.id).where(bugs.c.status == status, _LINKED).order_by(bugs.c.id)
    return list(tx.scalars(query))


def add_link(tx: Transaction, link: Link) -> bool:
    """False if it was there already."""
    if link in links_of(tx, [link.bug]):
        return False
    tx.execute(insert(links).values(_columns(link)))
    return True


def remove_link(tx: Transaction, link: Link) -> bool:
    return bool(tx.execute(delete(links).where(matching(links, **_columns(link)))).rowcount)


def links_of(tx: Transaction, bug_ids: Collection[int]) -> list[Link]:
    query = select(links).where(links.c.bug_id.in_(bug_ids)).order_by(*links.c)
    return [Link(*row) for row in tx.execute(query)]


def links_to(tx: Transaction, crds: Collection[str]) -> list[Link]:
    query = select(links).where(links.c.crd.in_(crds)).order_by(*links.c)
    return [Link(*row) for row in tx.execute(query)]


def _columns(link: Link) -> dict[str, object]:
    columns = asdict(link)
    columns["bug_id"] = columns.pop("bug")
    return columns

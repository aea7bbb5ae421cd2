"""Following the ties between bugs.

Only tracked bugs and their families are followed. What they name is read, and not followed further.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from crdtrack.jobs.links import relink
from crdtrack.model.bugs import Bug, BugAccess, BugQuery
from crdtrack.model.families import Place
from crdtrack.policy import clones
from crdtrack.reports.evidence import mirrored_product
from crdtrack.reports.families import gather_kinship
from crdtrack.service import Service
from crdtrack.store import following, relations
from crdtrack.store.bugs import load_bugs
from crdtrack.store.database import Transaction
from crdtrack.tracker.base import Tracker

Record = Callable[[Collection[Bug], datetime], None]
"""Mirrors bugs whose request began at that time."""

_CLOCKS_DIFFER_BY = timedelta(days=1)


@dataclass(frozen=True)
class _Unasked:
    """What Bugzilla must still tell of the bugs that are due."""

    descriptions: list[int]
    bugs: set[int]
    clones_of: list[Bug]


def note_relations(service: Service, tx: Transaction, changed: Collection[Bug]) -> None:
    # What is known of a bug outlasts our right to read it.
    readable = [bug for bug in changed if bug.access is BugAccess.READABLE]
    places = {b.id: Place(b.product, b.component, b.sub_component, b.targets) for b in readable}
    relations.save_places(tx, places)
    relations.forget_unread_lineages(tx, places)
    _tie(service, tx, changed)


def read_relatives(service: Service, tracker: Tracker, record: Record) -> None:
    """With nothing new, this takes one search."""
    _find_recent_clones(service, tracker, record)
    while unasked := _next_questions(service):
        if unasked.descriptions:
            _read_headers(service, tracker, unasked.descriptions)
        elif unasked.bugs:
            read_at = service.now()
            record(tracker.read_bugs(sorted(unasked.bugs)), read_at)
        elif unasked.clones_of:
            _find_clones(service, tracker, record, unasked.clones_of)


def _tie(service: Service, tx: Transaction, bugs: Collection[Bug]) -> None:
    # Whom they were related to matters as much as whom they are now.
    before = relations.with_relatives(tx, (bug.id for bug in bugs))
    readable = [bug for bug in bugs if bug.access is BugAccess.READABLE]
    ancestors = relations.load_lineages(tx, (bug.id for bug in readable))
    named = _mirrored(tx, {other for bug in readable for other in clones.dependencies(bug)})
    ties = {
        bug.id: {
            *clones.parents(bug, ancestors.get(bug.id, ())),
            *clones.namesakes(bug, named),
            *filter(None, [bug.duplicate_of]),
        }
        for bug in readable
    }
    relations.save_relations(tx, ties)
    affected = relations.with_relatives(tx, before)
    following.set_due(tx, affected, due=True)
    relink(service, tx, affected)


def _next_questions(service: Service) -> _Unasked | None:
    """None when no bug is due. Those that need nothing more hand over to their families."""
    with service.database.read() as tx:
        if not following.due_bugs(tx):
            return None
    with service.database.write() as tx:
        due = following.due_bugs(tx)
        kinship = gather_kinship(service, tx, due)
        bugs = [kinship.bugs[i] for i in due if kinship.bugs[i].access is BugAccess.READABLE]
        described, searched = relations.load_lineages(tx, due), following.followed_among(tx, due)
        named = {other for bug in bugs for other in kinship.named_by(bug)}
        unasked = _Unasked(
            descriptions=[bug.id for bug in bugs if bug.id not in described],
            bugs=named - _mirrored(tx, named).keys(),
            clones_of=[bug for bug in bugs if searched[bug.id] != clones.component_of(bug)],
        )
        if not (unasked.descriptions or unasked.bugs or unasked.clones_of):
            following.set_due(tx, due, due=False)
            following.follow(tx, [i for family in kinship.families(due) for i in family.ids])
        return unasked


def _read_headers(service: Service, tracker: Tracker, bug_ids: Collection[int]) -> None:
    """A description costs a request and does not change, so each is read once."""
    with service.database.read() as tx:
        unread = set(bug_ids) - relations.load_lineages(tx, bug_ids).keys()
    if not unread:
        return
    found = {i: clones.ancestors_in(text) for i, text in tracker.descriptions(unread).items()}
    with service.database.write() as tx:
        relations.save_lineages(tx, {bug_id: found.get(bug_id) for bug_id in unread})
        _tie(service, tx, _mirrored(tx, (i for i in found if found[i])).values())


def _find_clones(service: Service, tracker: Tracker, record: Record, bugs: Collection[Bug]) -> None:
    """A half-made clone has its header and no dependency, so only a search finds it."""
    components = {bug.id: clones.component_of(bug) for bug in bugs}
    with service.database.read() as tx:
        ancestors = relations.load_lineages(tx, components)
    originals = {
        i for bug in bugs for i in (bug.id, *clones.parents(bug, ancestors.get(bug.id, ())))
    }
    query = BugQuery(
        tuple(sorted({bug.product for bug in bugs})),
        mentions=tuple(map(clones.clone_header, sorted(originals))),
    )
    read_at, wanted = service.now(), set(components.values())
    found = [bug for bug in tracker.search(query) if clones.component_of(bug) in wanted]
    _adopt(service, tracker, record, found, read_at)
    with service.database.write() as tx:
        following.note_searches(tx, components, read_at)


def _find_recent_clones(service: Service, tracker: Tracker, record: Record) -> None:
    """One search for all bugs whose own search is behind them."""
    names = tuple(sorted(set(service.config.bugzilla_products.values())))
    with service.database.read() as tx:
        first_search = following.first_search(tx)
        cursors = [mirrored_product(service, tx, name).changed_until for name in names]
    if first_search is None or not names:
        return
    since = min(cursor or first_search - _CLOCKS_DIFFER_BY for cursor in cursors)
    read_at = service.now()
    found = tracker.search(BugQuery(names, changed_since=since, mentions=(clones.CLONE_PHRASE,)))
    with service.database.read() as tx:
        wanted = following.searched_among(tx, set(map(clones.component_of, found)))
    _adopt(
        service, tracker, record, [b for b in found if clones.component_of(b) in wanted], read_at
    )


def _adopt(
    service: Service, tracker: Tracker, record: Record, bugs: Collection[Bug], read_at: datetime
) -> None:
    """Mirror those that are clones of a bug that we follow, or of one of its relatives."""
    _read_headers(service, tracker, [bug.id for bug in bugs])
    with service.database.read() as tx:
        ancestors = relations.load_lineages(tx, (bug.id for bug in bugs))
        ours = [
            bug
            for bug in bugs
            if following.followed_among(tx, relations.with_relatives(tx, ancestors.get(bug.id, ())))
        ]
    if ours:
        record(ours, read_at)


def _mirrored(tx: Transaction, bug_ids: Iterable[int]) -> dict[int, Bug]:
    return {bug_id: each.bug for bug_id, each in load_bugs(tx, bug_ids).items()}

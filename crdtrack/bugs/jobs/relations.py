"""Following clones and duplicates, and passing links on along them.

Only tracked bugs and their families are followed. A bug that they name is read, and no more.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from crdtrack.access import audit
from crdtrack.bugs.evidence import gather_related_bugs, mirrored_product, present_keys
from crdtrack.bugs.policy.families import (
    BugLocation,
    RelatedBugs,
    component_of,
    dependencies,
    namesakes,
    parents,
)
from crdtrack.bugs.policy.links import Inheritance, inherit, token_links
from crdtrack.bugs.store import links as link_store
from crdtrack.bugs.store.links import (
    confidential_links_of,
    links_as_stated,
    links_of,
    replace_confidential,
    replace_links,
    with_relatives,
)
from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.db.database import Transaction
from crdtrack.model.bugs import Bug, BugAccess, BugId, BugQuery, Link, LinkOrigin
from crdtrack.model.people import SERVICE
from crdtrack.service import Service
from crdtrack.trackers.base import Tracker

Record = Callable[[Collection[Bug], datetime], None]
"""Mirrors bugs whose request began at that time."""
_CLOCKS_DIFFER_BY = timedelta(days=1)


@dataclass(frozen=True)
class _Unasked:
    """What the tracker must still tell of the bugs that are due."""

    descriptions: list[BugId]
    bugs: set[BugId]
    clones_of: list[Bug]


def note_relations(service: Service, tx: Transaction, changed: Collection[Bug]) -> None:
    # What is known of a bug outlasts our right to read it.
    readable = [bug for bug in changed if bug.access is BugAccess.READABLE]
    places = {
        b.id: BugLocation(b.product, b.component, b.sub_component, b.targets) for b in readable
    }
    link_store.save_locations(tx, places)
    link_store.forget_unread_lineages(tx, places)
    _tie(service, tx, changed)


def read_relatives(service: Service, tracker: Tracker, record: Record) -> None:
    """With nothing new, this takes one search."""
    _find_recent_clones(service, tracker, record)
    while unasked := _next_questions(service, tracker.name):
        if unasked.descriptions:
            _read_headers(service, tracker, unasked.descriptions)
        elif unasked.bugs:
            read_at = service.now()
            record(tracker.read_bugs(sorted(unasked.bugs)), read_at)
        elif unasked.clones_of:
            _find_clones(service, tracker, record, unasked.clones_of)


def _tie(service: Service, tx: Transaction, bugs: Collection[Bug]) -> None:
    # Whom they were related to matters as much as whom they are now.
    before = link_store.with_relatives(tx, (bug.id for bug in bugs))
    readable = [bug for bug in bugs if bug.access is BugAccess.READABLE]
    ancestors = link_store.load_lineages(tx, (bug.id for bug in readable))
    named = _mirrored(tx, {other for bug in readable for other in dependencies(bug)})
    ties = {
        bug.id: {
            *parents(bug, ancestors.get(bug.id, ())),
            *namesakes(bug, named),
            *filter(None, [bug.duplicate_of]),
        }
        for bug in readable
    }
    link_store.save_relations(tx, ties)
    affected = link_store.with_relatives(tx, before)
    link_store.set_due(tx, affected, due=True)
    relink(service, tx, affected)


def _next_questions(service: Service, tracker: str) -> _Unasked | None:
    """What to ask the tracker next, or None when no bug is due.

    Once the due bugs need nothing more, the rest of their families are followed.
    """
    with service.database.read() as tx:
        if not link_store.due_bugs(tx, tracker):
            return None
    with service.database.write() as tx:
        due = link_store.due_bugs(tx, tracker)
        relatives = gather_related_bugs(service, tx, due)
        bugs = [relatives.bugs[i] for i in due if relatives.bugs[i].access is BugAccess.READABLE]
        described, searched = link_store.load_lineages(tx, due), link_store.followed_among(tx, due)
        named = {other for bug in bugs for other in relatives.named_by(bug)}
        unasked = _Unasked(
            descriptions=[bug.id for bug in bugs if bug.id not in described],
            bugs=named - _mirrored(tx, named).keys(),
            clones_of=[bug for bug in bugs if searched[bug.id] != component_of(bug)],
        )
        if not (unasked.descriptions or unasked.bugs or unasked.clones_of):
            link_store.set_due(tx, due, due=False)
            link_store.follow(tx, [i for family in relatives.families(due) for i in family.ids])
        return unasked


def _read_headers(service: Service, tracker: Tracker, bug_ids: Collection[BugId]) -> None:
    """A description costs a request and does not change, so each is read once."""
    with service.database.read() as tx:
        unread = set(bug_ids) - link_store.load_lineages(tx, bug_ids).keys()
    if not unread:
        return
    site = service.sites[tracker.name]
    found = {i: site.ancestors_in(text) for i, text in tracker.descriptions(unread).items()}
    with service.database.write() as tx:
        # A header names its original by the key that it had then.
        found = {i: present_keys(tx, ancestors) for i, ancestors in found.items()}
        link_store.save_lineages(tx, {bug_id: found.get(bug_id) for bug_id in unread})
        _tie(service, tx, _mirrored(tx, (i for i in found if found[i])).values())


def _find_clones(service: Service, tracker: Tracker, record: Record, bugs: Collection[Bug]) -> None:
    """A half-made clone has its header and no dependency, so only a search finds it."""
    components = {bug.id: component_of(bug) for bug in bugs}
    with service.database.read() as tx:
        ancestors = link_store.load_lineages(tx, components)
    originals = {i for bug in bugs for i in (bug.id, *parents(bug, ancestors.get(bug.id, ())))}
    query = BugQuery(
        tuple(sorted({bug.product for bug in bugs})),
        mentions=service.sites[tracker.name].clone_mentions(sorted(originals)),
    )
    read_at, wanted = service.now(), set(components.values())
    found = [bug for bug in tracker.search(query) if component_of(bug) in wanted]
    _adopt(service, tracker, record, found, read_at)
    with service.database.write() as tx:
        link_store.note_searches(tx, components, read_at)


def _find_recent_clones(service: Service, tracker: Tracker, record: Record) -> None:
    """Look for new clones of all bugs that were searched for before, in one search."""
    site = service.sites[tracker.name]
    names = site.products
    with service.database.read() as tx:
        first_search = link_store.first_search(tx)
        cursors = [mirrored_product(tx, site, name).changed_until for name in names]
    if first_search is None or not names:
        return
    since = min(cursor or first_search - _CLOCKS_DIFFER_BY for cursor in cursors)
    read_at = service.now()
    mentions = site.clone_mentions()
    found = tracker.search(BugQuery(names, changed_since=since, mentions=mentions))
    with service.database.read() as tx:
        wanted = link_store.searched_among(tx, set(map(component_of, found)))
    _adopt(service, tracker, record, [b for b in found if component_of(b) in wanted], read_at)


def _adopt(
    service: Service, tracker: Tracker, record: Record, bugs: Collection[Bug], read_at: datetime
) -> None:
    """Mirror those that are clones of a bug that we follow, or of one of its relatives."""
    _read_headers(service, tracker, [bug.id for bug in bugs])
    with service.database.read() as tx:
        ancestors = link_store.load_lineages(tx, (bug.id for bug in bugs))
        ours = [
            bug
            for bug in bugs
            if link_store.followed_among(
                tx, link_store.with_relatives(tx, ancestors.get(bug.id, ()))
            )
        ]
    if ours:
        record(ours, read_at)


def _mirrored(tx: Transaction, bug_ids: Iterable[BugId]) -> dict[BugId, Bug]:
    return {bug_id: each.bug for bug_id, each in load_bugs(tx, bug_ids).items()}


def relink(service: Service, tx: Transaction, bug_ids: Iterable[BugId]) -> None:
    """For these bugs and their families."""
    family, earlier = _with_sources(tx, bug_ids)
    stated, removed = (links_as_stated(tx, family, removed=flag) for flag in (False, True))
    relatives = gather_related_bugs(service, tx, family)
    written = (
        link for bug in relatives.bugs.values() for link in _written(service, relatives, bug)
    )
    found = inherit(relatives, [*stated, *written], set(removed), earlier)
    before, after = earlier.links, [link for link in found.links if link.bug in family]
    replace_links(tx, family, after)
    replace_confidential(tx, family, (link for link in found.confidential if link.bug in family))
    for action, these, others in (
        ("bug.link", after, set(before)),
        ("bug.unlink", before, set(after)),
    ):
        for link in these:
            if link not in others and link.origin is not LinkOrigin.PERSON and link not in removed:
                audit.record(tx, service.now(), SERVICE, action, **vars(link))


def _written(service: Service, relatives: RelatedBugs, bug: Bug) -> list[Link]:
    """The links in the bug's own tokens, without those that it copied from its original.

    A clone may be for other work.

    A backport inherits that link instead.
    """
    links = token_links(bug.id, service.tokens(bug))
    if not (links and service.site_of(bug.id).clones_are_copies):
        return links
    originals = [relatives.bugs[each] for each in relatives.parents(bug) if each in relatives.bugs]
    if any(each.access is BugAccess.PRIVATE and not each.product for each in originals[:1]):
        return []  # We never saw its tokens.
    copied = {link for each in originals for link in token_links(bug.id, service.tokens(each))}
    return [link for link in links if link not in copied]


def _with_sources(tx: Transaction, bug_ids: Iterable[BugId]) -> tuple[set[BugId], Inheritance]:
    """These bugs, their relatives and any bug that passed them a link, with all their links."""
    family = with_relatives(tx, bug_ids)
    while True:
        held = Inheritance(links_of(tx, family), confidential_links_of(tx, family))
        sources = {link.via for link in (*held.links, *held.confidential) if link.via} - family
        if not sources:
            return family, held
        family |= with_relatives(tx, sources)

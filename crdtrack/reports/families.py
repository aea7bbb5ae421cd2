"""Gathering the families of bugs from the mirror."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from crdtrack.model.bugs import Bug, BugAccess, Link
from crdtrack.model.people import SERVICE, Actor
from crdtrack.model.releases import Release
from crdtrack.policy import families
from crdtrack.policy.clones import dependencies
from crdtrack.policy.families import Kinship
from crdtrack.service import Service
from crdtrack.store.bugs import load_bugs
from crdtrack.store.database import Transaction
from crdtrack.store.links import links_of
from crdtrack.store.relations import load_lineages, load_places, with_relatives


def gather_kinship(
    service: Service, tx: Transaction, bug_ids: Iterable[int], reader: Actor = SERVICE
) -> Kinship:
    """A bug that `reader` may not see is taken for one that we could never read."""
    related = with_relatives(tx, bug_ids)
    bugs = _load(tx, related, reader)
    named = {other for bug in bugs.values() for other in dependencies(bug)}
    bugs |= _load(tx, with_relatives(tx, named - related) - related, reader)
    releases = {i: service.config.releases_named(b.product, b.targets) for i, b in bugs.items()}
    ancestors = load_lineages(tx, (i for i, bug in bugs.items() if bug.product))
    return Kinship(bugs, ancestors, releases)


def next_release_bugs(
    service: Service, tx: Transaction, bug_ids: Collection[int]
) -> dict[int, list[int]]:
    """For each of these that is a backport, the bugs of the same fix in the next newer release.

    An empty list means that there is none. A listed bug may be unreadable, or not mirrored yet:
    then it only may be that bug. Duplicates are never listed; the bugs that survive them are.
    """
    kinship = gather_kinship(service, tx, bug_ids)
    links, tracked = links_by_bug(tx, kinship.bugs), supported_releases(service)
    return {
        bug_id: found
        for bug_id in bug_ids
        if (bug := kinship.bugs.get(bug_id))
        and (found := families.next_release_bugs(kinship, bug, tracked, links)) is not None
    }


def supported_releases(service: Service) -> list[Release]:
    return service.config.backports.supported(service.config.releases, service.now().date())


def links_by_bug(tx: Transaction, bug_ids: Collection[int]) -> dict[int, list[Link]]:
    links = defaultdict(list)
    for link in links_of(tx, bug_ids):
        links[link.bug].append(link)
    return dict(links)


def _load(tx: Transaction, bug_ids: Iterable[int], reader: Actor) -> dict[int, Bug]:
    bugs = {bug_id: each.bug for bug_id, each in load_bugs(tx, bug_ids).items()}
    lost = (i for i, b in bugs.items() if b.access in (BugAccess.PRIVATE, BugAccess.UNREADABLE))
    for bug_id, place in load_places(tx, lost).items():
        bugs[bug_id] = replace(bugs[bug_id], **vars(place))
    return {
        bug_id: bug if reader.may_see(bug) else Bug(bug_id, BugAccess.PRIVATE, restricted=True)
        for bug_id, bug in bugs.items()
    }

"""Gathering the families of bugs from the mirror."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache

from crdtrack.model.bugs import Bug, BugAccess, Link
from crdtrack.model.people import SERVICE, Actor
from crdtrack.model.releases import Release
from crdtrack.policy.clones import dependencies
from crdtrack.policy.families import Kinship
from crdtrack.policy.next_release import NextRelease, next_release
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
    releases_named = cache(service.config.releases_named)
    releases = {i: releases_named(bug.product, bug.targets) for i, bug in bugs.items()}
    ancestors = load_lineages(tx, (i for i, bug in bugs.items() if bug.product))
    return Kinship(bugs, ancestors, releases)


def next_releases(
    service: Service, tx: Transaction, bug_ids: Collection[int]
) -> dict[int, NextRelease]:
    """For each of these that is a backport. A bug that it waits for may not be mirrored yet."""
    kinship = gather_kinship(service, tx, bug_ids)
    links, tracked = links_by_bug(tx, kinship.bugs), supported_releases(service)
    bugs = (kinship.bugs[each] for each in bug_ids if each in kinship.bugs)
    found = {bug.id: next_release(kinship, bug, tracked, links) for bug in bugs}
    return {bug_id: each for bug_id, each in found.items() if each.bugs or each.skipped}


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

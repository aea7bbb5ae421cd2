"""Gathering from the mirror: a bug's release, its links and its relatives."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from functools import cache

from crdtrack.bugs.policy.families import RelatedBugs, component_of, dependencies, parents
from crdtrack.bugs.policy.links import token_mistakes
from crdtrack.bugs.policy.outcomes import PresentPaths, runs_of
from crdtrack.bugs.store.links import links_of, load_lineages, load_locations, with_relatives
from crdtrack.bugs.store.mirror import linked_bugs_in, load_bugs
from crdtrack.bugs.store.queue import load_queue
from crdtrack.bugs.store.readings import MirroredProduct, load_product
from crdtrack.checks.catalog import COMPARISONS
from crdtrack.db.database import Transaction
from crdtrack.db.state import unconfirmed_restore
from crdtrack.db.values import hash_of
from crdtrack.history.evidence import common_rules
from crdtrack.history.store.contents import crd_names, load_crds
from crdtrack.model.bugs import Bug, BugAccess, BugId, Fault, Link, Stage
from crdtrack.model.history import StreamHistory
from crdtrack.model.people import SERVICE, Actor
from crdtrack.model.releases import Release
from crdtrack.service import Service
from crdtrack.trackers.base import Site


def may_write(tx: Transaction, site: Site) -> bool:
    """Whether plans are written without approval. After a restore they wait for an admin."""
    return site.is_configured and site.settings.write and unconfirmed_restore(tx) is None


def target_release(service: Service, bug: Bug) -> Release | None:
    """A bug with several targets has no one release to be judged in."""
    named = [service.config.releases_named(bug.filed_in, [target]) for target in bug.targets]
    releases = {release for each in named for release in each}
    return releases.pop() if len(releases) == 1 and all(named) else None


def mirrored_product(tx: Transaction, site: Site, name: str) -> MirroredProduct:
    """The mirror's progress in a product. It starts afresh when the site's identity changes."""
    return load_product(tx, hash_of([*site.identity, name]))


def present_paths(
    tx: Transaction, links: Iterable[Fault], streams: Collection[StreamHistory]
) -> PresentPaths:
    """In which of their CRDs the narrowed links have their path."""
    wanted = {
        (content, link.path)
        for link in links
        if link.path
        for stream in streams
        for run in runs_of(link, stream)
        for content in run.contents
    }
    crds = load_crds(tx, {content for content, _ in wanted})
    return {(content, path) for content, path in wanted if crds[content].has_path(path)}


def belongs_in_queue(service: Service, bug: Bug) -> bool:
    is_on_qa = service.stage(bug) is Stage.ON_QA
    return is_on_qa and target_release(service, bug) in service.config.releases


def bugs_on_qa(service: Service, tx: Transaction) -> list[Bug]:
    """A linked bug is listed whatever its target, as someone expects it to be verified."""
    found = {bug.id: bug for bug in load_queue(tx) if belongs_in_queue(service, bug)}
    for site in service.configured_sites:
        linked = linked_bugs_in(tx, site.name, [site.workflow.on_qa])
        found |= {bug.id: bug for bug in linked if site.workflow.stage(bug) is Stage.ON_QA}
    return [found[bug_id] for bug_id in sorted(found)]


def read_times(tx: Transaction, site: Site) -> list[datetime | None]:
    """When the changes in each of its products were last read."""
    return [mirrored_product(tx, site, name).read_at for name in site.products]


def gather_related_bugs(
    service: Service, tx: Transaction, bug_ids: Iterable[BugId], reader: Actor = SERVICE
) -> RelatedBugs:
    """A bug that `reader` may not see is taken for one that we could never read."""
    related = with_relatives(tx, bug_ids)
    bugs = _load(tx, related, reader)
    named = {other for bug in bugs.values() for other in (*dependencies(bug), *bug.clones)}
    bugs |= _load(tx, with_relatives(tx, named - related) - related, reader)
    ancestors = load_lineages(tx, (i for i, bug in bugs.items() if bug.product))
    bugs |= {
        bug.id: replace(bug, targets=())
        for bug in bugs.values()
        if service.site_of(bug.id).clones_are_copies
        for parent in parents(bug, ancestors.get(bug.id, ()))[:1]
        if parent in bugs and _is_half_made(service, bug, bugs[parent])
    }
    releases_named = cache(service.config.releases_named)
    releases = {i: releases_named(bug.filed_in, bug.targets) for i, bug in bugs.items()}
    return RelatedBugs(bugs, ancestors, releases, service.config.succession)


def _is_half_made(service: Service, clone: Bug, original: Bug) -> bool:
    """It is still a mere copy, so its target is its original's and not yet its own."""
    is_copy = (clone.targets, component_of(clone)) == (original.targets, component_of(original))
    is_namesake = bool(original.summary) and clone.summary.endswith(original.summary)
    return is_copy and is_namesake and service.stage(clone) is Stage.OPEN


def present_keys(tx: Transaction, bug_ids: Collection[BugId]) -> tuple[BugId, ...]:
    """In their order and once each, with the new key of any that is known to have moved."""
    moved = {bug_id: each.bug.moved_to for bug_id, each in load_bugs(tx, bug_ids).items()}
    return tuple(dict.fromkeys(moved.get(each) or each for each in bug_ids))


def links_by_bug(tx: Transaction, bug_ids: Collection[BugId]) -> dict[BugId, list[Link]]:
    links = defaultdict(list)
    for link in links_of(tx, bug_ids):
        links[link.bug].append(link)
    return dict(links)


def _load(tx: Transaction, bug_ids: Iterable[BugId], reader: Actor) -> dict[BugId, Bug]:
    bugs = {bug_id: each.bug for bug_id, each in load_bugs(tx, bug_ids).items()}
    lost = (i for i, b in bugs.items() if b.access in (BugAccess.PRIVATE, BugAccess.UNREADABLE))
    for bug_id, place in load_locations(tx, lost).items():
        bugs[bug_id] = replace(bugs[bug_id], **vars(place))
    return {
        bug_id: bug if reader.may_see(bug) else Bug(bug_id, BugAccess.PRIVATE, restricted=True)
        for bug_id, bug in bugs.items()
    }


def mistyped_tokens(
    service: Service, tx: Transaction, bugs: Collection[Bug]
) -> dict[Bug, list[str]]:
    """For each bug that has any, what is wrong with them."""
    marked = {bug: tokens for bug in bugs if (tokens := service.tokens(bug))}
    if not marked:
        return {}
    crds, checks = crd_names(tx), {*common_rules(tx).checks, *COMPARISONS}
    return {
        bug: found for bug in marked if (found := token_mistakes(bug.id, marked[bug], crds, checks))
    }

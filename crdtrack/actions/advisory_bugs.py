"""Asking Bugzilla for the bugs that belong in an advisory."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from crdtrack.jobs.mirror import follow_relations, record_bugs, refresh_bugs
from crdtrack.model.advisories import Advisory
from crdtrack.model.bugs import Bug, BugAccess, BugQuery
from crdtrack.model.errors import NotFound
from crdtrack.model.people import SERVICE, Actor
from crdtrack.model.releases import Release
from crdtrack.reports.advisories import list_unattached
from crdtrack.reports.shipments import candidate_of
from crdtrack.service import Service
from crdtrack.store.advisories import crd_owners, unattached_among
from crdtrack.store.database import Transaction
from crdtrack.store.links import links_of
from crdtrack.tracker.base import Tracker


def mirror_existing(service: Service, bug_ids: Collection[int]) -> list[Bug]:
    """A private bug is welcome, and leaves its advisory unknown. A missing one is a typo."""
    if not bug_ids:
        return []
    with service.tracker() as tracker:
        read_at, bugs = service.now(), tracker.read_bugs(sorted(bug_ids))
        if missing := [str(bug.id) for bug in bugs if bug.access is BugAccess.MISSING]:
            raise NotFound(f"there is no bug {', '.join(missing)} in Bugzilla")
        with service.database.write() as tx:
            record_bugs(service, tx, bugs, read_at)
        follow_relations(service, tracker)
    return bugs


def mirror_verified(service: Service, release: Release) -> None:
    """Bring in the release's verified bugs, which the mirror lacks unless they have a link."""
    if release.product not in service.config.bugzilla_products:
        return
    workflow = service.config.workflow
    found = _mirror_targeting(service, release, (workflow.verified, *workflow.after_verified))
    # The search does not show those that have stopped being verified.
    listed = {bug.id for bug in list_unattached(service, SERVICE, str(release)).bugs}
    refresh_bugs(service, listed - {bug.id for bug in found})


def mirror_attachable(service: Service, release: Release) -> list[Bug]:
    workflow = service.config.workflow
    statuses = (workflow.on_qa, workflow.verified, *workflow.after_verified)
    return _mirror_targeting(service, release, (*service.config.errata.attachable, *statuses))


def belonging_in(
    service: Service, tx: Transaction, actor: Actor, advisory: Advisory, bugs: Sequence[Bug]
) -> set[int]:
    """Those in no advisory yet; for a limited one, those of its operators by link or component."""
    free = set(unattached_among(tx, (bug.id for bug in bugs if actor.may_see(bug))))
    if not advisory.operators:
        return free
    candidate = candidate_of(service, tx, advisory)
    owners = crd_owners(tx, [candidate.id] if candidate else [])
    crds = {crd for crd, operator in owners if operator in advisory.operators}
    names = [*advisory.operators, *(service.config.component_of(crd).component for crd in crds)]
    components = {name.casefold() for name in names if name}
    linked = {link.bug for link in links_of(tx, free) if link.crd in crds}
    return free & (linked | {bug.id for bug in bugs if bug.component.casefold() in components})


def _mirror_targeting(service: Service, release: Release, statuses: tuple[str, ...]) -> list[Bug]:
    product = service.config.bugzilla_product(release)
    with service.tracker() as tracker:
        targets, read_at = _targets(tracker, product, release), service.now()
        found = tracker.search(BugQuery((product,), statuses, targets))
        with service.database.write() as tx:
            record_bugs(service, tx, found, read_at)
        follow_relations(service, tracker)
    return found


def _targets(tracker: Tracker, product: str, release: Release) -> tuple[str, ...]:
    """The product's names for the release, such as 2.4.0, 2.4.1 and 2.4.z."""
    offered: tuple[str, ...] = ()
    with suppress(NotFound):
        offered = tracker.product_values(product).targets
    named = [name for name in offered if Release.of(release.product, name) == release]
    # A target that was retired is no longer offered, though bugs still have it.
    return tuple(dict.fromkeys([*named, *(f"{release.line}{end}" for end in ("", ".0", ".z"))]))

"""Creating, editing and importing advisories, and asking whether they can ship."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from crdtrack.access import audit
from crdtrack.advisories.evidence import (
    candidate_of,
    gather_advisory_evidence,
    mirrored_as_of,
    named_build,
)
from crdtrack.advisories.jobs import note_answer, note_report, record_shipping, refresh_advisory
from crdtrack.advisories.policy.values import (
    Advisory,
    AdvisoryState,
    advisory_name,
    name_key,
    year_and_number,
)
from crdtrack.advisories.store import (
    list_advisories,
    load_advisory,
    save_advisory,
    unattached_among,
)
from crdtrack.advisories.views import (
    AdvisoryView,
    ReadinessView,
    UnattachedBugs,
    advisory_views,
    find_advisory,
    list_unattached,
    readiness_view,
    report_on,
    show_readiness,
)
from crdtrack.bugs.evidence import present_keys
from crdtrack.bugs.jobs.mirror import follow_relations, record_bugs, refresh_bugs
from crdtrack.bugs.store.links import links_of
from crdtrack.bugs.store.mirror import load_bugs, save_bug
from crdtrack.db.database import Transaction
from crdtrack.history.store.results import crd_owners
from crdtrack.model.bugs import Bug, BugAccess, BugId, BugQuery, MirroredBug, Stage
from crdtrack.model.errors import BadInput, Conflict, NotFound, Refused, Unreachable
from crdtrack.model.people import ANONYMOUS, SERVICE, Actor, Role
from crdtrack.model.releases import Release
from crdtrack.model.text import one_line
from crdtrack.service import Service
from crdtrack.sources.advisories import Erratum, Shipment, read_advisory
from crdtrack.trackers.base import Tracker

_CONTENT = ("release", "bugs", "operators", "pinned_id", "state")


def create_advisory(
    service: Service,
    actor: Actor,
    name: str,
    release: str,
    bugs: Collection[BugId] = (),
    *,
    find_bugs: bool = False,
    operators: Iterable[str] = (),
    build: str | None = None,
) -> AdvisoryView:
    """Creating the same advisory again changes nothing."""
    actor.require(Role.QE, "creating an advisory")
    name = advisory_name(name)
    with service.database.read() as tx:
        tracked = service.release(tx, release)
        pinned_id = named_build(service, tx, tracked, build).id if build else None
    wanted = Advisory(0, name, tracked, operators=_operators(operators), pinned_id=pinned_id)
    mirror_existing(service, bugs)
    found = mirror_attachable(service, tracked) if find_bugs else []

    with service.database.write() as tx:
        listed = {*present_keys(tx, bugs), *belonging_in(service, tx, actor, wanted, found)}
        for existing in list_advisories(tx, name=name):
            # Bugs that were found the first time are no longer free to be found.
            again = replace(wanted, bugs=_ordered(listed, existing.bugs if find_bugs else ()))
            if name_key(existing.name) != name_key(name) or _changes(existing, again, _CONTENT):
                raise _taken(name, existing)
            return advisory_views(tx, [existing])[0]
        return _save(service, tx, actor, "create", None, replace(wanted, bugs=_ordered(listed)))


def edit_advisory(
    service: Service,
    actor: Actor,
    advisory: str,
    *,
    name: str | None = None,
    release: str | None = None,
    add_bugs: Collection[BugId] = (),
    remove_bugs: Collection[BugId] = (),
    find_bugs: bool = False,
    operators: Iterable[str] | None = None,
    build: str | None = None,
    unpin: bool = False,
    dropped: bool | None = None,
    reopen: bool = False,
) -> AdvisoryView:
    """What is not named stays as it is. An empty `operators` lifts the limit."""
    actor.require(Role.QE, "editing an advisory")
    if reopen:
        actor.require(Role.ADMIN, "reopening an advisory")
    if build and unpin:
        raise BadInput("a candidate cannot be both pinned and unpinned")
    if both := set(add_bugs) & set(remove_bugs):
        raise BadInput(f"bug {min(both)} cannot be both added and removed")
    with service.database.read() as tx:
        before = find_advisory(tx, advisory)
        tracked = service.release(tx, release) if release else before.release
    mirror_existing(service, add_bugs)
    found = mirror_attachable(service, tracked) if find_bugs else []

    with service.database.write() as tx:
        before = load_advisory(tx, before.id)
        if reopen and before.state is AdvisoryState.SHIPPED:
            audit.record(tx, service.now(), actor, "advisory.reopen", advisory=before.id)
            before = replace(before, state=AdvisoryState.OPEN, shipped_at=None)
        after = replace(
            before if name is None else _renamed(before, advisory_name(name)),
            release=tracked if release else before.release,
            operators=before.operators if operators is None else _operators(operators),
            state=_state(before, dropped),
        )
        if build or unpin:
            pinned_id = named_build(service, tx, after.release, build).id if build else None
            after = replace(after, pinned_id=pinned_id)
        listed = {*before.bugs, *present_keys(tx, add_bugs)}
        listed |= belonging_in(service, tx, actor, after, found)
        after = replace(after, bugs=_ordered(listed - set(present_keys(tx, remove_bugs))))
        return _save(service, tx, actor, "edit", before, after)


def import_advisory(
    service: Service,
    actor: Actor,
    erratum: Any,
    release: str | None = None,
    source: str = "the erratum",
    name: str | None = None,
) -> AdvisoryView:
    """From the Errata Tool's JSON or a Konflux shipment. Importing it again follows its changes.

    `name` is a name that it has here, or is to have until the document gives one.
    """
    actor.require(Role.QE, "importing an advisory")
    hosts = [urlsplit(site.url).netloc.lower() for site in service.configured_sites]
    theirs = read_advisory(erratum, source, hosts)
    try:
        with service.database.read() as tx:
            stated = theirs.names if isinstance(theirs, Erratum) else _names_of(service, tx, theirs)
        names = [advisory_name(each) for each in (name, *stated) if each]
        if not names:
            raise BadInput("the advisory has no name or live_id yet, so give it a name")
        bugs = _mirror_imported(service, theirs.bugs)
    except (BadInput, NotFound) as error:
        raise type(error)(f"{source}: {error}") from None

    with service.database.write() as tx:
        before = _imported_before(tx, theirs, names)
        if release:
            tracked = service.release(tx, release)
        else:
            tracked = (
                before.release if before else _release_of(service, actor, theirs, bugs, source)
            )
        after = before or Advisory(0, names[0], tracked)
        for each in names:
            after = _renamed(after, each)
        after = replace(after, release=tracked, bugs=_ordered(present_keys(tx, theirs.bugs)))
        if isinstance(theirs, Erratum):
            after = replace(after, errata_id=theirs.id, state=_state(after, theirs.dropped))
        else:
            state = AdvisoryState.SHIPPED if theirs.shipped else after.state
            after = replace(after, assembly=theirs.assembly, state=state)
        return _save(service, tx, actor, "import", before, after)


def _names_of(service: Service, tx: Transaction, shipment: Shipment) -> list[str]:
    """The shipment's names: any that it has here under its number, and then its present one.

    Until it is published, its file does not state the year.
    """
    known = [
        each.name
        for each in list_advisories(tx, assembly=shipment.assembly)
        if shipment.live_id and year_and_number(each.name)[1] == shipment.live_id
    ]
    year = year_and_number(known[0])[0] if known else service.now().year
    reserved = f"{shipment.type}-{year}:{shipment.live_id:04}" if shipment.live_id else None
    return [*known, *filter(None, [shipment.published_as or reserved])]


def _imported_before(
    tx: Transaction, theirs: Erratum | Shipment, names: Sequence[str]
) -> Advisory | None:
    """Raises Conflict if one of its names is that of another imported advisory."""
    origin = (theirs.id, None) if isinstance(theirs, Erratum) else (None, theirs.assembly)
    matches = list_advisories(tx, errata_id=origin[0]) if origin[0] else []
    matches += [each for name in names for each in list_advisories(tx, name=name)]
    if matches and (matches[0].errata_id, matches[0].assembly) not in ((None, None), origin):
        raise _taken(names[-1], matches[0])
    return matches[0] if matches else None


def show_readiness_afresh(
    service: Service, reader: Actor, advisory: str, build: str | None = None
) -> ReadinessView:
    """Asks the tracker first, since a bug may have been moved back a moment ago."""
    if reader == ANONYMOUS:
        return show_readiness(service, reader, advisory, build)
    with service.database.read() as tx:
        found, problem = find_advisory(tx, advisory), None
    if found.state is not AdvisoryState.SHIPPED or build is not None:
        try:
            mirror_verified(service, found.release)
            refresh_advisory(service, found)
        except (BadInput, Refused, Unreachable) as error:
            problem = str(error)
    if found.state is AdvisoryState.OPEN and not problem:
        with service.database.write() as tx:
            if (found := load_advisory(tx, found.id)).state is AdvisoryState.OPEN:
                evidence = gather_advisory_evidence(service, tx, found)
                report = report_on(evidence)
                found = note_report(service, tx, evidence, report, confirmed=True)
                if build is None and found.state is AdvisoryState.OPEN:
                    return readiness_view(service, tx, reader, found, report)
    return show_readiness(service, reader, str(found.id), build, afresh=True, problem=problem)


def list_unattached_afresh(
    service: Service,
    reader: Actor,
    release: str,
    *,
    after: BugId | None = None,
    limit: int | None = None,
) -> UnattachedBugs:
    with service.database.read() as tx:
        tracked = service.release(tx, release)
    service.require_tracker()
    if reader != ANONYMOUS:
        mirror_verified(service, tracked)
        return list_unattached(service, reader, release, after=after, limit=limit)
    page = list_unattached(service, reader, release, after=after, limit=limit)
    with service.database.read() as tx:
        listed = load_bugs(tx, (bug.id for bug in page.bugs))
        return page.model_copy(update={"mirrored_at": mirrored_as_of(service, tx, tracked, listed)})


def _save(
    service: Service,
    tx: Transaction,
    actor: Actor,
    verb: str,
    before: Advisory | None,
    after: Advisory,
) -> AdvisoryView:
    for name in (after.name, *after.former_names):
        for other in list_advisories(tx, name=name):
            if other.id != after.id:
                raise _taken(name, other)
    if before and before.state is AdvisoryState.SHIPPED and _changes(before, after, _CONTENT):
        raise Conflict(f"advisory {before.name} has shipped: only an admin can reopen it")
    keeps_pin = before and before.pinned_id and before.pinned_id == after.pinned_id
    if keeps_pin and _changes(before, after, ["release"]):
        raise BadInput(f"the pinned candidate is not of {after.release}: pin another, or unpin it")
    changes = _changes(before, after, ("name", "errata_id", "assembly", *_CONTENT))
    saved = save_advisory(tx, after)
    if changes:
        audit.record(tx, service.now(), actor, f"advisory.{verb}", advisory=saved.id, **changes)
    if saved.state is AdvisoryState.SHIPPED and not saved.shipped_at:
        record_shipping(service, tx, saved)
    return advisory_views(tx, [note_answer(service, tx, saved.id)])[0]


def _changes(before: Advisory | None, after: Advisory, fields: Iterable[str]) -> dict[str, Any]:
    return {
        field: str(value) if isinstance(value, Release) else value
        for field in fields
        if (value := getattr(after, field)) != getattr(before, field, None)
    }


def _renamed(advisory: Advisory, name: str) -> Advisory:
    return replace(advisory, name=name, former_names=(*advisory.former_names, advisory.name))


def _state(advisory: Advisory, dropped: bool | None) -> AdvisoryState:
    if dropped:
        return AdvisoryState.DROPPED
    revived = dropped is False and advisory.state is AdvisoryState.DROPPED
    return AdvisoryState.OPEN if revived else advisory.state


def _release_of(
    service: Service, actor: Actor, theirs: Erratum | Shipment, bugs: Sequence[Bug], source: str
) -> Release:
    """The release that a shipment states, or else the one that all its bugs target.

    The Errata Tool's own releases, such as "RHOSE ASYNC", name no version.
    """
    config, seen = service.config, filter(actor.may_see, bugs)
    stated = theirs.release if isinstance(theirs, Shipment) else None
    if stated and any(each.product == stated.product for each in config.releases):
        if stated not in config.releases:
            raise NotFound(f"{source}: it is for {stated}, which no stream tracks")
        return stated
    named = {each for bug in seen for each in config.releases_named(bug.filed_in, bug.targets)}
    if len(named) != 1 or not named <= config.releases:
        raise BadInput(f"{source}: its bugs do not all target one tracked release, so name one")
    return named.pop()


def _mirror_imported(service: Service, bug_ids: Collection[BugId]) -> list[Bug]:
    """A bug in a tracker that the config lacks is kept too, and leaves its advisory unknown."""
    beyond = {each for each in bug_ids if not service.site_of(each).is_configured}
    found = mirror_existing(service, set(bug_ids) - beyond)
    with service.database.write() as tx:
        for bug_id in beyond - load_bugs(tx, beyond).keys():
            unread = Bug(bug_id, BugAccess.UNREADABLE)
            save_bug(tx, MirroredBug(unread, service.now(), service.now()))
    return found


def _operators(names: Iterable[str]) -> tuple[str, ...]:
    operators = {one_line(name) for name in names}
    if "" in operators:
        raise BadInput("an operator needs a name")
    return tuple(sorted(operators))


def _ordered(*bugs: Iterable[BugId]) -> tuple[BugId, ...]:
    return tuple(sorted({bug for each in bugs for bug in each}))


def _taken(name: str, other: Advisory) -> Conflict:
    now_named = "" if name_key(name) == name_key(other.name) else f" and is now {other.name}"
    return Conflict(f"advisory {name} exists{now_named}: edit it, or use another name")


def mirror_existing(service: Service, bug_ids: Collection[BugId]) -> list[Bug]:
    """A private bug is welcome, and leaves its advisory unknown. A missing one is a typo."""
    found = []
    for site, its_bugs in service.by_site(bug_ids):
        with service.tracker(site) as tracker:
            read_at, bugs = service.now(), tracker.read_bugs(its_bugs)
            if missing := [str(bug.id) for bug in bugs if bug.access is BugAccess.MISSING]:
                raise NotFound(f"there is no bug {', '.join(missing)} in {site.title}")
            with service.database.write() as tx:
                record_bugs(service, tx, bugs, read_at)
            follow_relations(service, tracker)
        found += bugs
    return found


def mirror_verified(service: Service, release: Release) -> None:
    """Bring in the release's verified bugs, which the mirror lacks unless they have a link."""
    if release.product not in service.config.products:
        return
    statuses = service.site_for(release).workflow.statuses(Stage.VERIFIED)
    found = _mirror_targeting(service, release, statuses)
    # The search does not show those that have stopped being verified.
    listed = {bug.id for bug in list_unattached(service, SERVICE, str(release)).bugs}
    refresh_bugs(service, listed - {bug.id for bug in found})


def mirror_attachable(service: Service, release: Release) -> list[Bug]:
    statuses = service.site_for(release).workflow.statuses(Stage.ON_QA, Stage.VERIFIED)
    return _mirror_targeting(service, release, (*service.config.errata.attachable, *statuses))


def belonging_in(
    service: Service, tx: Transaction, actor: Actor, advisory: Advisory, bugs: Sequence[Bug]
) -> set[BugId]:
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
    product = service.config.product_of(release).name
    with service.tracker(service.site_for(release)) as tracker:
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

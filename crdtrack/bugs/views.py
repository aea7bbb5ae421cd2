"""Mirrored bugs as people read them. Of a restricted bug, most readers get only the number."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial

from pydantic import Field

from crdtrack.bugs.evidence import read_times, target_release
from crdtrack.bugs.store.links import links_of
from crdtrack.bugs.store.mirror import targets_in_use, tracked_bugs
from crdtrack.bugs.store.readings import load_failed_reading
from crdtrack.db.database import Transaction
from crdtrack.model.bugs import Bug, BugAccess, BugId, Link, MirroredBug, Stage
from crdtrack.model.people import Actor
from crdtrack.service import Service
from crdtrack.service.views import Page, View, sifted_page
from crdtrack.trackers.base import Site, configured

_AS_READ = ("summary", "targets", "component", "assignee", "duplicate_of")
_NULL_IF_UNSET = ("summary", "status", "resolution", "component", "assignee", "qa_contact")


class FailingTracker(View):
    title: str
    problem: str
    failed_at: datetime
    read_at: datetime | None = Field(description="When its changes were last read, if ever.")


def failing_trackers(tx: Transaction, sites: Iterable[Site]) -> list[FailingTracker]:
    """Those that have not been read since a reading of them failed."""
    found = []
    for site in sites:
        if site.is_configured and (failed := load_failed_reading(tx, site.name)):
            (at, problem), read_at = failed, max(filter(None, read_times(tx, site)), default=None)
            found.append(
                FailingTracker(title=site.title, problem=problem, failed_at=at, read_at=read_at)
            )
    return found


class BugOutline(View):
    """What every view of a bug starts from. Of one that cannot be read, only `id` is known."""

    id: BugId
    readable: bool = False
    url: str | None = None
    summary: str | None = None
    status: str | None = Field(default=None, description="With its resolution: CLOSED ERRATA.")
    targets: tuple[str, ...] = ()
    component: str | None = None
    assignee: str | None = None
    duplicate_of: BugId | None = None


def bug_outline(service: Service, bug: Bug) -> BugOutline:
    """The caller has checked that the reader may see it."""
    if bug.access is not BugAccess.READABLE:
        return BugOutline(id=bug.id)
    fields = {name: getattr(bug, name) for name in _AS_READ}
    url = service.bug_url(bug.id)
    return BugOutline(id=bug.id, readable=True, url=url, status=bug.state, **fields)


class BugBrief(BugOutline):
    """Of a restricted bug, a reader without the grant gets only `id` and `restricted`."""

    restricted: bool
    state: str | None = Field(default=None, description="Its status, or why it cannot be read.")
    stage: Stage | None = None


def bug_brief(service: Service, reader: Actor, bug: Bug) -> BugBrief:
    if not reader.may_see(bug):
        return BugBrief(id=bug.id, restricted=True)
    is_read = bug.access is BugAccess.READABLE
    return BugBrief(
        id=bug.id,
        restricted=bug.restricted,
        readable=is_read,
        url=service.bug_url(bug.id),
        status=bug.state or None,
        state=bug.state or bug.access,
        stage=service.stage(bug),
        **{name: getattr(bug, name) for name in _AS_READ if is_read},
    )


class BugSummary(BugBrief):
    status: str | None = Field(default=None, description="Without its resolution.")
    resolution: str | None = None
    access: BugAccess | None = None
    qa_contact: str | None = None
    release: str | None = None
    verified: bool | None = Field(default=None, description="Null when that cannot be told.")
    links: tuple[Link, ...] = ()
    exempted_by: str | None = None
    read_at: datetime | None = Field(default=None, description="When the tracker was last asked.")


class Bugs(Page):
    bugs: list[BugSummary]


def list_bugs(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    status: str | None = None,
    assignee: str | None = None,
    crd: str | None = None,
    after: BugId | None = None,
    limit: int | None = None,
) -> Bugs:
    """No filter matches a bug that the reader may not see."""
    is_filtered = any(each is not None for each in (release, status, assignee, crd))
    with service.database.read() as tx:
        target, targets = service.release(tx, release) if release else None, None
        if target:
            in_use = targets_in_use(tx, service.config.products.get(target.product))
            targets = [each for each in in_use if target in service.config.releases_named(*each)]

        def matches(bug: Bug) -> bool:
            is_for_it = target is None or target == target_release(service, bug)
            return not is_filtered or (reader.may_see(bug) and is_for_it)

        bugs, cursor = sifted_page(
            partial(tracked_bugs, tx, status=status, assignee=assignee, crd=crd, targets=targets),
            lambda found: [each for each in found if matches(each.bug)],
            lambda each: each.bug.id,
            after,
            limit,
        )
        links = links_of(tx, [each.bug.id for each in bugs])
    return Bugs(bugs=[summarise(service, reader, each, links) for each in bugs], next=cursor)


def summarise(
    service: Service, reader: Actor, mirrored: MirroredBug, links: Sequence[Link]
) -> BugSummary:
    bug = mirrored.bug
    brief = dict(bug_brief(service, reader, bug))
    if not reader.may_see(bug):
        return BugSummary(**brief)
    release, stage = target_release(service, bug), service.stage(bug)
    brief |= {name: getattr(bug, name) or None for name in _NULL_IF_UNSET}
    return BugSummary(
        **brief,
        access=bug.access,
        exempted_by=mirrored.exempted_by,
        release=str(release) if release else None,
        verified=None if stage is Stage.UNKNOWN else stage.is_verified,
        links=tuple(link for link in links if link.bug == bug.id),
        read_at=mirrored.read_at,
    )


class TrackerView(View):
    url: str = Field(description="What the URL of each bug starts with, in the first tracker.")
    urls: dict[str, str] = Field(description="The same for each tracker, by its name.")


def show_tracker(service: Service, reader: Actor) -> TrackerView:
    sites = configured(service.sites.values())
    return TrackerView(url=sites[0].url, urls={site.name: site.url for site in sites})

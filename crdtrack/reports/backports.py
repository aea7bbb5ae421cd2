"""Families with their state in each release, and the gaps among those states."""

from collections import Counter
from collections.abc import Iterator

from crdtrack.model.errors import BadInput, Forbidden, NotFound
from crdtrack.model.families import BackportState
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.policy.backports import Standing
from crdtrack.reports.backport_views import Families, FamilyView, Gaps, family_view, gap_view
from crdtrack.reports.standings import JudgedFamily, bugs_with_failing_links, judge_families
from crdtrack.reports.views import one_more, paged
from crdtrack.service import Service
from crdtrack.store.backports import linked_bugs
from crdtrack.store.bugs import is_tracked, load_bugs
from crdtrack.store.database import Transaction
from crdtrack.store.following import followed_among

_BUGS_AT_ONCE = 250


def show_family(service: Service, reader: Actor, bug: int) -> FamilyView:
    """From the mirror. Any member names the family."""
    with service.database.read() as tx:
        return family_view(service, find_family(service, tx, reader, bug))


def find_family(service: Service, tx: Transaction, reader: Actor, bug: int) -> JudgedFamily:
    mirrored = load_bugs(tx, [bug]).get(bug)
    # The mirror also has bugs that someone only looked at, which are not for every reader.
    if not (mirrored and (reader.is_local or followed_among(tx, [bug]) or is_tracked(tx, bug))):
        raise NotFound(f"bug {bug} is in no tracked family: link it to a failure first")
    if not reader.may_see(mirrored.bug):
        raise Forbidden(f"bug {bug} is restricted")
    return judge_families(service, tx, reader, [bug])[0]


def list_families(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    operator: str | None = None,
    assignee: str | None = None,
    state: BackportState | None = None,
    gaps_only: bool = False,
    after: int = 0,
    limit: int | None = None,
) -> Families:
    """Those with a link, by number. One release must meet all the filters."""
    found: list[FamilyView] = []
    with service.database.read() as tx:
        only = _Filter(service, tx, release, operator, assignee, state)
        for judged in _linked_families(service, tx, reader, after, gaps_only):
            if any(
                only.admits(judged, s) for s in (judged.gaps if gaps_only else judged.standings)
            ):
                found.append(family_view(service, judged))
            if len(found) == one_more(limit):
                break
    page, cursor = paged(found, limit, lambda family: family.bug)
    families = [_with_distinct_names(service, family) for family in page]
    named = {
        name: Release.of(each.product, each.release)
        for family in families
        for name, each in family.releases.items()
    }
    releases = sorted(named, key=lambda name: (named[name],))
    return Families(releases=releases, families=families, next=cursor)


def list_gaps(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    operator: str | None = None,
    assignee: str | None = None,
    state: BackportState | None = None,
    after: str | None = None,
    limit: int | None = None,
) -> Gaps:
    """By family, then oldest release first."""
    with service.database.read() as tx:
        only = _Filter(service, tx, release, operator, assignee, state)
        found = [
            (judged, gap)
            for judged in _linked_families(service, tx, reader, 0, gaps_only=True)
            for gap in judged.gaps
            if only.admits(judged, gap)
        ]
    if after:
        last = _position(after)
        found = [(judged, gap) for judged, gap in found if (judged.lead.id, gap.release) > last]
    page, cursor = paged(found, limit, lambda each: f"{each[0].lead.id}:{each[1].release}")
    return Gaps(gaps=[gap_view(service, judged, gap) for judged, gap in page], next=cursor)


class _Filter:
    def __init__(
        self,
        service: Service,
        tx: Transaction,
        release: str | None,
        operator: str | None,
        assignee: str | None,
        state: BackportState | None,
    ) -> None:
        self._release = service.release(tx, release) if release else None
        self._operator, self._assignee, self._state = operator, assignee, state

    def admits(self, judged: JudgedFamily, standing: Standing) -> bool:
        assignees = map(str.casefold, judged.assignees(standing))
        return (
            self._release in (None, standing.release)
            and self._state in (None, standing.state)
            and self._operator in (None, *(reading.operator for reading in standing.readings))
            and (self._assignee is None or self._assignee.casefold() in assignees)
        )


def _with_distinct_names(service: Service, family: FamilyView) -> FamilyView:
    """In a list, a release carries its product if another product has the same number."""
    lines = Counter(release.line for release in service.config.releases)
    releases = {
        f"{each.product}/{each.release}" if lines[each.release] > 1 else name: each
        for name, each in family.releases.items()
    }
    return family.model_copy(update={"releases": releases})


def _position(cursor: str) -> tuple[int, Release]:
    bug, _, name = cursor.partition(":")
    product, _, line = name.partition("/")
    release = Release.of(product, line)
    if not (bug.isdecimal() and release):
        raise BadInput("after: pass the `next` of the page before")
    return int(bug), release


def _linked_families(
    service: Service, tx: Transaction, reader: Actor, after: int, gaps_only: bool
) -> Iterator[JudgedFamily]:
    if gaps_only:
        found = judge_families(service, tx, reader, bugs_with_failing_links(service, tx))
        yield from (judged for judged in found if judged.lead.id > after)
        return
    while bug_ids := linked_bugs(tx, after, _BUGS_AT_ONCE):
        found = judge_families(service, tx, reader, bug_ids)
        yield from (judged for judged in found if after < judged.lead.id <= bug_ids[-1])
        after = bug_ids[-1]

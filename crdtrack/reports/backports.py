"""Families with their state in each release, and the gaps among those states."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from crdtrack.model.errors import BadInput, Forbidden, NotFound
from crdtrack.model.families import BackportState
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.policy.backports import Standing
from crdtrack.reports.backport_views import Families, FamilyView, Gaps, family_view, gap_view
from crdtrack.reports.evidence import stream_histories
from crdtrack.reports.families import gather_kinship, supported_releases
from crdtrack.reports.standings import (
    JudgedFamily,
    bugs_with_failing_links,
    judge_each,
    judge_families,
)
from crdtrack.reports.views import one_more, paged
from crdtrack.service import Service
from crdtrack.store.advisories import crd_owners
from crdtrack.store.bugs import LinkedBugFilter, is_tracked, load_bugs, newest_linked
from crdtrack.store.database import Transaction
from crdtrack.store.following import followed_among

_FAMILIES_AT_ONCE = 100
_ALWAYS_FAILING = (BackportState.MISSING, BackportState.CONTRADICTED)
_UNCLOSED = (BackportState.IN_PROGRESS, BackportState.ON_QA, BackportState.VERIFIED)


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
    """Those with a link, the one with the newest bug first. One release must meet all filters."""
    gaps_only = gaps_only or state in _ALWAYS_FAILING
    with service.database.read() as tx:
        only = _Filter(service.release(tx, release) if release else None, operator, assignee, state)
        bugs = _bugs_to_start_from(service, tx, reader, only, gaps_only)
        batch = min(limit or _FAMILIES_AT_ONCE, _FAMILIES_AT_ONCE) + 1
        admitted = (
            (newest, judged)
            for newest, judged in _newest_first(service, tx, reader, bugs, after, batch)
            if any(only.admits(judged, s) for s in (judged.gaps if gaps_only else judged.standings))
        )
        page, cursor = paged(list(islice(admitted, one_more(limit))), limit, lambda each: each[0])
    families = [_with_distinct_names(service, family_view(service, judged)) for _, judged in page]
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
        only = _Filter(service.release(tx, release) if release else None, operator, assignee, state)
        families = judge_families(service, tx, reader, bugs_with_failing_links(service, tx, reader))
    found = [(each, gap) for each in families for gap in each.gaps if only.admits(each, gap)]
    if after:
        last = _position(after)
        found = [(judged, gap) for judged, gap in found if (judged.lead.id, gap.release) > last]
    page, cursor = paged(found, limit, lambda each: f"{each[0].lead.id}:{each[1].release}")
    return Gaps(gaps=[gap_view(service, judged, gap) for judged, gap in page], next=cursor)


class _Filter(NamedTuple):
    release: Release | None
    operator: str | None
    assignee: str | None
    state: BackportState | None

    def admits(self, judged: JudgedFamily, standing: Standing) -> bool:
        assignees = map(str.casefold, judged.assignees(standing))
        return (
            self.release in (None, standing.release)
            and self.state in (None, standing.state)
            and self.operator in (None, *(reading.operator for reading in standing.readings))
            and (self.assignee is None or self.assignee.casefold() in assignees)
        )


def _bugs_to_start_from(
    service: Service, tx: Transaction, reader: Actor, only: _Filter, gaps_only: bool
) -> LinkedBugFilter:
    """Judging a family is costly, so only those with such a bug are held against the filter."""
    if gaps_only:
        return LinkedBugFilter(ids=bugs_with_failing_links(service, tx, reader))
    crds, statuses, workflow = None, None, service.config.workflow
    if only.operator is not None:
        streams = stream_histories(service, tx, supported_releases(service), ())
        heads = [stream.newest_eligible.id for stream in streams if stream.newest_eligible]
        crds = {crd for crd, operator in crd_owners(tx, heads) if operator == only.operator}
    if only.state in _UNCLOSED:
        statuses = (workflow.on_qa, workflow.verified, *workflow.after_verified)
    return LinkedBugFilter(crds=crds, assignee=only.assignee, statuses=statuses)


def _newest_first(
    service: Service, tx: Transaction, reader: Actor, bugs: LinkedBugFilter, below: int, batch: int
) -> Iterator[tuple[int, JudgedFamily]]:
    """The families of these bugs, each with the newest of them, judged `batch` at a time."""
    most = batch * (len(service.config.releases) + 1)
    while bug_ids := newest_linked(tx, bugs, below=below, limit=most):
        kinship = gather_kinship(service, tx, bug_ids, reader)
        seen = {i for i, bug in kinship.bugs.items() if reader.may_see(bug)}
        related = replace(bugs, ids=seen if bugs.ids is None else seen.intersection(bugs.ids))
        # A family with a bug from `below` upwards has had its turn.
        newest = {kinship.family(i).first: i for i in reversed(newest_linked(tx, related))}
        due = sorted(set(newest.values()).intersection(bug_ids), reverse=True)[:batch]
        families = list(map(kinship.family, due))
        yield from zip(due, judge_each(service, tx, reader, kinship, families), strict=True)
        if len(due) < batch and len(bug_ids) < most:
            return
        below = due[-1] if len(due) == batch else bug_ids[-1]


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

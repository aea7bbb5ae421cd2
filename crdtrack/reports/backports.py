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
from crdtrack.reports.standings import FamilyJudge, JudgedFamily
from crdtrack.reports.views import one_more, paged
from crdtrack.service import Service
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
    return FamilyJudge(service, tx, reader).families_of([bug])[0]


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
        judge = FamilyJudge(service, tx, reader)
        bugs = _bugs_to_start_from(judge, only, gaps_only)
        batch = min(limit or _FAMILIES_AT_ONCE, _FAMILIES_AT_ONCE) + 1
        admitted = (
            (newest, judged)
            for newest, judged in _newest_first(judge, bugs, after, batch)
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
        judge = FamilyJudge(service, tx, reader)
        families = judge.families_of(judge.bugs_with_failing_links())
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


def _bugs_to_start_from(judge: FamilyJudge, only: _Filter, gaps_only: bool) -> LinkedBugFilter:
    """Judging a family is costly, so only those with such a bug are held against the filter."""
    if gaps_only:
        return LinkedBugFilter(ids=judge.bugs_with_failing_links())
    workflow = judge.service.config.workflow
    unclosed = (workflow.on_qa, workflow.verified, *workflow.after_verified)
    return LinkedBugFilter(
        crds=None if only.operator is None else judge.crds_of(only.operator),
        assignee=only.assignee,
        statuses=unclosed if only.state in _UNCLOSED else None,
    )


def _newest_first(
    judge: FamilyJudge, bugs: LinkedBugFilter, below: int, batch: int
) -> Iterator[tuple[int, JudgedFamily]]:
    """The families of these bugs, each with the newest of them, judged `batch` at a time."""
    most = batch * (len(judge.service.config.releases) + 1)
    while bug_ids := newest_linked(judge.tx, bugs, below=below, limit=most):
        kinship = judge.kinship(bug_ids)
        seen = {i for i, bug in kinship.bugs.items() if judge.reader.may_see(bug)}
        related = replace(bugs, ids=seen if bugs.ids is None else seen.intersection(bugs.ids))
        # A family with a bug from `below` upwards has had its turn.
        newest = {kinship.family(i).first: i for i in reversed(newest_linked(judge.tx, related))}
        due = sorted(set(newest.values()).intersection(bug_ids), reverse=True)[:batch]
        yield from zip(due, judge.judge(kinship, list(map(kinship.family, due))), strict=True)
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

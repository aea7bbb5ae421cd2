"""Families with their state in each release, and the gaps, also as CSV."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from pydantic import Field

from crdtrack.backports.evidence import FamilyJudge, JudgedFamily
from crdtrack.backports.policy import BackportState, LinkResult, ReleaseStanding, fixed_before
from crdtrack.backports.shortlist import shortlist
from crdtrack.bugs.policy.outcomes import subject_of
from crdtrack.bugs.store.links import followed_among
from crdtrack.bugs.store.mirror import LinkedBugFilter, is_tracked, load_bugs, newest_linked
from crdtrack.bugs.views import BugOutline, bug_outline
from crdtrack.db.database import Transaction
from crdtrack.history.policy.wording import reproduce_command
from crdtrack.history.store.failures import FailureFilter, list_failures
from crdtrack.model.bugs import Bug, BugAccess, BugId, Link, Stage, parse_bug_id
from crdtrack.model.errors import BadInput, Forbidden, NotFound
from crdtrack.model.history import Subject
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.model.text import one_line
from crdtrack.outbox.events import brief
from crdtrack.service import Service
from crdtrack.service.views import Page, View, one_more, paged
from crdtrack.triage.views import WaitingFiling, waiting_filings

_MOST_AT_ONCE = 101
_Queued = Mapping[tuple[Release, Subject], WaitingFiling]
_ALWAYS_FAILING = (BackportState.MISSING, BackportState.CONTRADICTED)
_UNCLOSED = (BackportState.IN_PROGRESS, BackportState.ON_QA, BackportState.VERIFIED)
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_STATE_COLUMNS = ("bug", "summary", "release", "state", "bugs", "fixed_in_older", "message")


class EvidenceView(View):
    """What a release's builds say of one link."""

    crd: str
    check: str
    path: str
    operator: str | None
    fails: bool | None = Field(description="Null when the builds give no verdict.")
    message: str
    build: str | None
    first_bad: str | None
    findings: list[str]
    reproduce: str | None


class DeclineView(View):
    author: str
    reason: str
    declined_at: datetime


class ReleaseStateView(View):
    state: BackportState
    bugs: list[BugId] = Field(description="Those that target it, in the family or with its links.")
    product: str
    release: str
    message: str
    next_step: str | None
    gap: bool
    fixed_in_older: list[str] = Field(description="Upgrading from these brings the fault back.")
    unreadable: list[BugId] = Field(description="Bugs that cannot be read, and may target it.")
    declined: DeclineView | None
    closed_as: str | None = Field(description="Its bug's resolution, if that makes it `wont_fix`.")
    queued: WaitingFiling | None = Field(description="The missing bug, if it waits to be filed.")
    may_clone: bool = Field(description="Filing the clone is the next step.")
    evidence: list[EvidenceView]


class FamilyView(View):
    bug: BugId = Field(description="The family goes by its first bug that was linked.")
    summary: str
    releases: dict[str, ReleaseStateView] = Field(description="The supported ones, oldest first.")
    upgrade_hazard: bool
    links: list[Link]
    members: list[BugOutline]
    untargeted: list[BugId] = Field(description="Open members with no target: half-made clones.")
    unreadable: list[BugId] = Field(description="Bugs that cannot be read, and may be members.")
    note: str | None = Field(default=None, description="Why this may be out of date.")
    mirrored_at: datetime | None = Field(
        default=None, description="For an anonymous reader, the oldest reading of a member."
    )


class Families(Page):
    releases: list[str] = Field(description="Every key of the families' `releases`, in order.")
    families: list[FamilyView]


class GapView(ReleaseStateView):
    bug: BugId = Field(description="The one that the family goes by.")
    summary: str
    operators: list[str]
    assignees: list[str] = Field(description="Of the release's bugs, or else of `bug`.")
    since: datetime = Field(description="The first bad build, or the filing of `bug` if later.")
    age_days: int


class Gaps(Page):
    gaps: list[GapView]


def family_view(service: Service, judged: JudgedFamily, queued: _Queued) -> FamilyView:
    members = judged.family.members
    is_one_product = len({standing.release.product for standing in judged.standings}) == 1
    releases = {
        each.release.line if is_one_product else str(each.release): _state(
            service, judged, each, queued
        )
        for each in judged.standings
    }
    lost = (bug.id for bug in members if bug.access is not BugAccess.READABLE)
    return FamilyView(
        bug=judged.lead.id,
        summary=judged.lead.summary,
        releases=releases,
        upgrade_hazard=any(each.fixed_in_older for each in releases.values()),
        links=list(judged.links),
        members=[bug_outline(service, bug) for bug in members],
        untargeted=_untargeted(members),
        unreadable=sorted({*judged.unreadable_bugs, *lost}),
    )


def _state(
    service: Service, judged: JudgedFamily, standing: ReleaseStanding, queued: _Queued
) -> ReleaseStateView:
    decline, is_missing = standing.decline, standing.state is BackportState.MISSING
    failing = (subject_of(each.link) for each in standing.results if each.fails and is_missing)
    filing = next(filter(None, (queued.get((standing.release, each)) for each in failing)), None)
    clone = f"crdtrack backport clone {judged.lead.id} --release {standing.release}"
    other_step = _step_other_than_cloning(judged, standing, filing)
    closed = standing.bugs if standing.state is BackportState.WONT_FIX else ()
    older = fixed_before(standing, judged.standings, service.config.succession)
    return ReleaseStateView(
        state=standing.state,
        bugs=[bug.id for bug in standing.bugs],
        product=standing.release.product,
        release=standing.release.line,
        message=standing.message,
        next_step=other_step or (clone if is_missing else None),
        gap=standing in judged.gaps,
        fixed_in_older=[each.line for each in older],
        unreadable=list(standing.unreadable_bugs),
        declined=DeclineView.model_validate(decline, from_attributes=True) if decline else None,
        closed_as=next((bug.resolution for bug in closed), None),
        queued=filing,
        may_clone=is_missing and not other_step,
        evidence=list(map(_evidence, standing.results)),
    )


def gap_view(
    service: Service, judged: JudgedFamily, gap: ReleaseStanding, queued: _Queued
) -> GapView:
    since = max(filter(None, (gap.failing_since, judged.lead.created_at)))
    return GapView(
        **dict(_state(service, judged, gap, queued)),
        bug=judged.lead.id,
        summary=judged.lead.summary,
        operators=sorted({each.operator for each in gap.results if each.fails and each.operator}),
        assignees=judged.assignees(gap),
        since=since,
        age_days=max((service.now() - since).days, 0),
    )


def _step_other_than_cloning(
    judged: JudgedFamily, standing: ReleaseStanding, filing: WaitingFiling | None
) -> str | None:
    if standing.state is BackportState.CONTRADICTED:
        return "Reopen the bug, or file a new one for the failure."
    if standing.state is not BackportState.MISSING:
        return None
    if filing and not filing.cancelled_by:
        failed = f" The last attempt failed: {filing.problem}." if filing.problem else ""
        return f"Its bug waits to be filed, which each sync tries.{failed}"
    if half_made := _untargeted(judged.family.members):
        lack = f"Bug {half_made[0]} has no target release of its own."
        return f"{lack} Set it, if that is the backport."
    return None


def _queued(service: Service, reader: Actor) -> _Queued:
    """By the failure that each filing is for."""
    waiting = waiting_filings(service, reader)
    with service.database.read() as tx:
        return {
            (failure.release, failure.subject): each
            for each in waiting
            for failure in list_failures(tx, FailureFilter(id=each.failure)).values()
        }


def _untargeted(bugs: Sequence[Bug]) -> list[BugId]:
    return [
        b.id for b in bugs if b.access is BugAccess.READABLE and not (b.targets or b.resolution)
    ]


def _evidence(result: LinkResult) -> EvidenceView:
    link, build = result.link, result.build
    return EvidenceView(
        crd=link.crd,
        check=link.check,
        path=link.path,
        operator=result.operator,
        fails=result.fails,
        message=result.message,
        build=build.name if build else None,
        first_bad=result.first_bad.name if result.first_bad else None,
        findings=[each.as_text() for each in brief(result.findings)],
        reproduce=reproduce_command(build, subject_of(link)) if build else None,
    )


def show_family(service: Service, reader: Actor, bug: BugId) -> FamilyView:
    """From the mirror. Any member names the family."""
    with service.database.read() as tx:
        judged = find_family(service, tx, reader, bug)
    return family_view(service, judged, _queued(service, reader))


def find_family(service: Service, tx: Transaction, reader: Actor, bug: BugId) -> JudgedFamily:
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
    after: BugId | None = None,
    limit: int | None = None,
) -> Families:
    """Those with a link, the one with the newest bug first. One release must meet all filters."""
    gaps_only = gaps_only or state in _ALWAYS_FAILING
    with service.database.read() as tx:
        only = _Filter(service.release(tx, release) if release else None, operator, assignee, state)
        judge = FamilyJudge(service, tx, reader)
        bugs = _bugs_to_start_from(judge, only, gaps_only)

        def admits(judged: JudgedFamily) -> bool:
            return any(
                only.admits(judged, s) for s in (judged.gaps if gaps_only else judged.standings)
            )

        admitted = _newest_first(judge, bugs, after, one_more(limit), admits)
        page, cursor = paged(admitted, limit, lambda each: each[0])
    queued = _queued(service, reader)
    families = [_with_distinct_names(service, family_view(service, j, queued)) for _, j in page]
    named = {
        name: Release.of(each.product, each.release)
        for family in families
        for name, each in family.releases.items()
    }
    order = [*service.config.succession.in_order(filter(None, named.values())), None]
    releases = sorted(named, key=lambda name: order.index(named[name]))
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
    queued = _queued(service, reader)
    return Gaps(gaps=[gap_view(service, judged, gap, queued) for judged, gap in page], next=cursor)


class _Filter(NamedTuple):
    release: Release | None
    operator: str | None
    assignee: str | None
    state: BackportState | None

    def admits(self, judged: JudgedFamily, standing: ReleaseStanding) -> bool:
        assignees = map(str.casefold, judged.assignees(standing))
        return (
            self.release in (None, standing.release)
            and self.state in (None, standing.state)
            and self.operator in (None, *(result.operator for result in standing.results))
            and (self.assignee is None or self.assignee.casefold() in assignees)
        )


def _bugs_to_start_from(judge: FamilyJudge, only: _Filter, gaps_only: bool) -> LinkedBugFilter:
    """Judging a family is costly, so only those with such a bug are held against the filter."""
    if gaps_only:
        return LinkedBugFilter(ids=judge.bugs_with_failing_links())
    workflows = (site.workflow for site in judge.service.sites.values())
    unclosed = {name for each in workflows for name in each.statuses(Stage.ON_QA, Stage.VERIFIED)}
    return LinkedBugFilter(
        ids=shortlist(judge, only.release, only.state),
        crds=None if only.operator is None else judge.crds_of(only.operator),
        assignee=only.assignee,
        statuses=unclosed if only.state in _UNCLOSED else None,
    )


def _newest_first(
    judge: FamilyJudge,
    bugs: LinkedBugFilter,
    below: BugId | None,
    wanted: int | None,
    admits: Callable[[JudgedFamily], bool],
) -> list[tuple[BugId, JudgedFamily]]:
    """The admitted families of these bugs, each with the newest of them, until there are enough."""
    found: list[tuple[BugId, JudgedFamily]] = []
    refused = 0
    while wanted is None or len(found) < wanted:
        # The more have been refused, the more are likely to be.
        batch = min(wanted - len(found) + refused if wanted else _MOST_AT_ONCE, _MOST_AT_ONCE)
        most = batch * (len(judge.service.config.releases) + 1)
        if not (bug_ids := newest_linked(judge.tx, bugs, below=below, limit=most)):
            break
        relatives = judge.relatives(bug_ids)
        seen = {i for i, bug in relatives.bugs.items() if judge.reader.may_see(bug)}
        related = replace(bugs, ids=seen if bugs.ids is None else seen.intersection(bugs.ids))
        # A family with a bug from `below` upwards has had its turn.
        newest = {relatives.family(i).first: i for i in reversed(newest_linked(judge.tx, related))}
        due = sorted(set(newest.values()).intersection(bug_ids), reverse=True)[:batch]
        judged = zip(due, judge.judge(relatives, list(map(relatives.family, due))), strict=True)
        admitted = [(bug, family) for bug, family in judged if admits(family)]
        found, refused = found + admitted, refused + len(due) - len(admitted)
        if len(due) < batch and len(bug_ids) < most:
            break
        below = due[-1] if len(due) == batch else bug_ids[-1]
    return found


def _with_distinct_names(service: Service, family: FamilyView) -> FamilyView:
    """In a list, a release carries its product if another product has the same number."""
    lines = Counter(release.line for release in service.config.releases)
    releases = {
        f"{each.product}/{each.release}" if lines[each.release] > 1 else name: each
        for name, each in family.releases.items()
    }
    return family.model_copy(update={"releases": releases})


def _position(cursor: str) -> tuple[BugId, Release]:
    bug, _, name = cursor.partition(":")
    product, _, line = name.partition("/")
    if release := Release.of(product, line):
        with suppress(BadInput):
            return parse_bug_id(bug), release
    raise BadInput("after: pass the `next` of the page before")


def gaps_as_csv(gaps: Iterable[GapView]) -> str:
    rows = (
        (*_state_cells(g.bug, g.summary, g), g.operators, g.assignees, g.since.date(), g.age_days)
        for g in gaps
    )
    return _csv([(*_STATE_COLUMNS, "operators", "assignees", "since", "age_days"), *rows])


def family_as_csv(family: FamilyView) -> str:
    rows = (_state_cells(family.bug, family.summary, each) for each in family.releases.values())
    return _csv([_STATE_COLUMNS, *rows])


def _state_cells(bug: BugId, summary: str, view: ReleaseStateView) -> tuple[object, ...]:
    # With its product, since a spreadsheet would turn 4.10 into 4.1.
    release, *older = (f"{view.product}/{line}" for line in (view.release, *view.fixed_in_older))
    return bug, summary, release, view.state, view.bugs, older, view.message


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    # Quoted, so that a spreadsheet that splits at semicolons finds no cell within a cell.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> str:
    text = one_line(" ".join(map(str, value)) if isinstance(value, list) else str(value)).strip()
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text

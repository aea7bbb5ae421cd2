"""How families and their gaps are shown."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from crdtrack.model.bugs import Bug, BugAccess, Link
from crdtrack.model.families import BackportState
from crdtrack.policy.backports import Reading, Standing, fixed_before
from crdtrack.policy.commands import reproduce_command
from crdtrack.policy.links import subject_of
from crdtrack.reports.standings import JudgedFamily
from crdtrack.reports.views import Page, View
from crdtrack.service import Service

MOST_FINDINGS = 5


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
    bugs: list[int] = Field(description="Those that target it, in the family or with its links.")
    product: str
    release: str
    message: str
    next_step: str | None
    gap: bool
    fixed_in_older: list[str] = Field(description="Upgrading from these brings the fault back.")
    unreadable: list[int] = Field(description="Bugs that cannot be read, and may target it.")
    declined: DeclineView | None
    evidence: list[EvidenceView]


class MemberView(View):
    """Of a bug that cannot be read, only `id` and `readable`."""

    id: int
    readable: bool
    url: str | None = None
    summary: str | None = None
    status: str | None = Field(default=None, description="With its resolution: CLOSED ERRATA.")
    targets: tuple[str, ...] = ()
    component: str | None = None
    assignee: str | None = None
    duplicate_of: int | None = None


class FamilyView(View):
    bug: int = Field(description="The family goes by its first bug that was linked.")
    summary: str
    releases: dict[str, ReleaseStateView] = Field(description="The supported ones, oldest first.")
    upgrade_hazard: bool
    links: list[Link]
    members: list[MemberView]
    untargeted: list[int] = Field(description="Open members with no target: half-made clones.")
    unreadable: list[int] = Field(description="Bugs that cannot be read, and may be members.")
    note: str | None = Field(default=None, description="Why this may be out of date.")
    mirrored_at: datetime | None = Field(
        default=None, description="For an anonymous reader, the oldest reading of a member."
    )


class Families(Page):
    releases: list[str] = Field(description="Every key of the families' `releases`, in order.")
    families: list[FamilyView]


class GapView(ReleaseStateView):
    bug: int = Field(description="The one that the family goes by.")
    summary: str
    operators: list[str]
    assignees: list[str] = Field(description="Of the release's bugs, or else of `bug`.")
    since: datetime = Field(description="The first bad build, or the filing of `bug` if later.")
    age_days: int


class Gaps(Page):
    gaps: list[GapView]


def family_view(service: Service, judged: JudgedFamily) -> FamilyView:
    members = judged.family.members
    is_one_product = len({standing.release.product for standing in judged.standings}) == 1
    releases = {
        each.release.line if is_one_product else str(each.release): _state(judged, each)
        for each in judged.standings
    }
    lost = (bug.id for bug in members if bug.access is not BugAccess.READABLE)
    return FamilyView(
        bug=judged.lead.id,
        summary=judged.lead.summary,
        releases=releases,
        upgrade_hazard=any(each.fixed_in_older for each in releases.values()),
        links=list(judged.links),
        members=[_member(service, bug) for bug in members],
        untargeted=_untargeted(members),
        unreadable=sorted({*judged.strangers, *lost}),
    )


def _state(judged: JudgedFamily, standing: Standing) -> ReleaseStateView:
    decline = standing.decline
    return ReleaseStateView(
        state=standing.state,
        bugs=[bug.id for bug in standing.bugs],
        product=standing.release.product,
        release=standing.release.line,
        message=standing.message,
        next_step=_next_step(judged, standing),
        gap=standing in judged.gaps,
        fixed_in_older=[each.line for each in fixed_before(standing, judged.standings)],
        unreadable=list(standing.strangers),
        declined=DeclineView.model_validate(decline, from_attributes=True) if decline else None,
        evidence=list(map(_evidence, standing.readings)),
    )


def gap_view(service: Service, judged: JudgedFamily, gap: Standing) -> GapView:
    since = max(filter(None, (gap.failing_since, judged.lead.created_at)))
    return GapView(
        **dict(_state(judged, gap)),
        bug=judged.lead.id,
        summary=judged.lead.summary,
        operators=sorted({each.operator for each in gap.readings if each.fails and each.operator}),
        assignees=judged.assignees(gap),
        since=since,
        age_days=max((service.now() - since).days, 0),
    )


def _next_step(judged: JudgedFamily, standing: Standing) -> str | None:
    if standing.state is BackportState.CONTRADICTED:
        return "Reopen the bug, or file a new one for the failure."
    if standing.state is not BackportState.MISSING:
        return None
    if half_made := _untargeted(judged.family.members):
        return f"Bug {half_made[0]} has no target release. Set it, if that is the backport."
    return f"crdtrack backport clone {judged.lead.id} --release {standing.release}"


def _untargeted(bugs: Sequence[Bug]) -> list[int]:
    return [
        b.id for b in bugs if b.access is BugAccess.READABLE and not (b.targets or b.resolution)
    ]


def _evidence(reading: Reading) -> EvidenceView:
    link, build = reading.link, reading.build
    return EvidenceView(
        crd=link.crd,
        check=link.check,
        path=link.path,
        operator=reading.operator,
        fails=reading.fails,
        message=reading.message,
        build=build.name if build else None,
        first_bad=reading.first_bad.name if reading.first_bad else None,
        findings=[finding.message for finding in reading.findings[:MOST_FINDINGS]],
        reproduce=reproduce_command(build, subject_of(link)) if build else None,
    )


def _member(service: Service, bug: Bug) -> MemberView:
    if bug.access is not BugAccess.READABLE:
        return MemberView(id=bug.id, readable=False)
    settings = service.config.bugzilla
    return MemberView(
        id=bug.id,
        readable=True,
        url=settings.bug_url(bug.id) if settings else None,
        summary=bug.summary,
        status=bug.state,
        targets=bug.targets,
        component=bug.component,
        assignee=bug.assignee,
        duplicate_of=bug.duplicate_of,
    )

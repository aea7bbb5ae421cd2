"""What reports on advisories and waivers hold."""

from datetime import datetime

from pydantic import Field

from crdtrack.model.advisories import (
    Advisory,
    AdvisoryState,
    Attestation,
    BugStanding,
    Readiness,
    Reason,
    Waiver,
    WaiverState,
)
from crdtrack.reports.views import Page, View


class AdvisoryView(View):
    id: int
    name: str
    former_names: list[str]
    errata_id: int | None = Field(description="The Errata Tool's id, if it was imported.")
    product: str
    release: str
    operators: list[str] = Field(description="Only their regressions count. Empty means all.")
    pinned: str | None = Field(description="The candidate, if it is pinned.")
    bugs: list[int]
    jira_issues: list[str]
    state: AdvisoryState
    shipped_at: datetime | None
    readiness: Readiness = Field(description="The last known.")
    since: datetime | None = Field(description="When it came to have that readiness.")
    build: str | None = Field(description="The candidate that it was last judged on.")

    @classmethod
    def of(cls, advisory: Advisory, pinned: str | None) -> "AdvisoryView":
        return cls(
            id=advisory.id,
            name=advisory.name,
            former_names=list(advisory.former_names),
            errata_id=advisory.errata_id,
            product=advisory.release.product,
            release=advisory.release.line,
            operators=list(advisory.operators),
            pinned=pinned,
            bugs=list(advisory.bugs),
            jira_issues=list(advisory.jira_issues),
            state=advisory.state,
            shipped_at=advisory.shipped_at,
            readiness=advisory.answer.readiness,
            since=advisory.answer.since,
            build=advisory.answer.build,
        )


class Advisories(Page):
    advisories: list[AdvisoryView]


class WaivedFinding(View):
    rule: str
    path: str


class WaiverView(View):
    id: int
    product: str
    release: str
    crd: str
    check: str
    findings: list[WaivedFinding]
    author: str
    reason: str
    created_at: datetime
    expires_at: datetime = Field(description="In the year 9999, if it does not expire.")
    state: WaiverState
    revoked_by: str | None
    revoked_at: datetime | None

    @classmethod
    def of(cls, waiver: Waiver, now: datetime) -> "WaiverView":
        return cls(
            id=waiver.id,
            product=waiver.release.product,
            release=waiver.release.line,
            crd=waiver.subject.crd,
            check=waiver.subject.check,
            findings=[WaivedFinding(rule=rule, path=path) for rule, path in sorted(waiver.keys)],
            author=waiver.author,
            reason=waiver.reason,
            created_at=waiver.created_at,
            expires_at=waiver.expires_at,
            state=waiver.state(now),
            revoked_by=waiver.revoked_by,
            revoked_at=waiver.revoked_at,
        )


class Waivers(Page):
    waivers: list[WaiverView]


class OldFailure(View):
    crd: str
    check: str


class AdvisoryBugView(View):
    id: int
    standing: BugStanding
    summary: str | None = None
    status: str | None = None
    checks: list[str] = Field(default=[], description="Its links, if it has any.")
    attestation: Attestation | None = None


class UnattachedBug(View):
    id: int
    summary: str
    status: str
    component: str


class UnattachedBugs(Page):
    bugs: list[UnattachedBug]
    mirrored_at: datetime | None = Field(
        default=None, description="How recent this is, if Bugzilla was not asked."
    )


class Report(View):
    """This much is stored, so a new field needs a default."""

    readiness: Readiness
    build: str | None
    digest: str | None
    reasons: list[Reason]
    bugs: list[AdvisoryBugView]
    waived: list[WaiverView]
    old_failures: list[OldFailure]
    notes: list[str] = Field(default=[], description="Only in records from earlier versions.")


class ReadinessView(Report):
    advisory: AdvisoryView
    is_record: bool = Field(description="It has shipped, and this was its last report.")
    mirrored_at: datetime | None = Field(
        description="How recent the bugs are, if they come from the mirror and not from Bugzilla."
    )
    unattached: list[UnattachedBug] = Field(
        description="Verified bugs of the release that are in no advisory."
    )

"""Advisories, their readiness, and waivers. Nothing here asks the tracker."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from pydantic import Field

from crdtrack.access.store import hidden_from
from crdtrack.advisories import store
from crdtrack.advisories.evidence import gather_advisory_evidence, trackers_named
from crdtrack.advisories.policy.bugs import standing, withholding
from crdtrack.advisories.policy.readiness import assess
from crdtrack.advisories.policy.values import (
    Advisory,
    AdvisoryBug,
    AdvisoryEvidence,
    AdvisoryState,
    Attestation,
    BugStanding,
    Readiness,
    Reason,
    Waiver,
    WaiverState,
)
from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.bugs.views import failing_trackers
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import stream_histories
from crdtrack.history.store.builds import builds_by_id, recent_builds
from crdtrack.model.bugs import LARGEST_BUG_ID, BugAccess, BugId, Stage
from crdtrack.model.builds import Build
from crdtrack.model.errors import NotFound
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.model.results import Variant
from crdtrack.model.text import did_you_mean
from crdtrack.service import Service
from crdtrack.service.views import Page, View, one_more, paged

BUILDS_OFFERED = 25


class SharedBug(View):
    bug: BugId
    advisory: str = Field(description="The name of the other advisory.")


class AdvisoryView(View):
    id: int
    name: str
    former_names: list[str]
    errata_id: int | None = Field(description="The Errata Tool's id, if it was imported.")
    product: str
    release: str
    operators: list[str] = Field(description="Only their regressions count. Empty means all.")
    pinned: str | None = Field(description="The candidate, if it is pinned.")
    bugs: list[BugId]
    shared: list[SharedBug] = Field(description="Its bugs that are in another advisory too.")
    jira_issues: list[str] = Field(description="Those of `bugs` that have keys.")
    state: AdvisoryState
    shipped_at: datetime | None
    readiness: Readiness = Field(description="The last known.")
    since: datetime | None = Field(description="When it came to have that readiness.")
    build: str | None = Field(description="The candidate that it was last judged on.")

    @classmethod
    def of(
        cls, advisory: Advisory, pinned: str | None, holders: Mapping[BugId, list[str]]
    ) -> "AdvisoryView":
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
            shared=[
                SharedBug(bug=bug, advisory=name)
                for bug in advisory.bugs
                for name in holders.get(bug, ())
                if name != advisory.name
            ],
            jira_issues=[bug for bug in advisory.bugs if isinstance(bug, str)],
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
    cause: str | None = Field(default=None, description="If set, other causes are not covered.")
    object: str | None = Field(default=None, description="If set, other objects are not covered.")
    variants: list[Variant] = Field(default=[], description="Others are not covered.")


class WaiverView(View):
    id: int | None = Field(description="Null in a report, for one of a stream's waiver file.")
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
    given_with: list[int] = Field(default=[], description="Only in a reply that gave several.")

    @classmethod
    def of(cls, waiver: Waiver, now: datetime) -> "WaiverView":
        return cls(
            id=waiver.id,
            product=waiver.release.product,
            release=waiver.release.line,
            crd=waiver.subject.crd,
            check=waiver.subject.check,
            findings=[
                WaivedFinding(
                    rule=scope.rule,
                    path=path,
                    cause=scope.cause or None,
                    object=scope.object or None,
                    variants=list(scope.variants),
                )
                for scope in sorted(waiver.scopes)
                for path in scope.paths
            ],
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
    id: BugId
    standing: BugStanding
    summary: str | None = None
    status: str | None = None
    checks: list[str] = Field(default=[], description="Its links, if it has any.")
    attestation: Attestation | None = None


class UnattachedBug(View):
    id: BugId
    summary: str
    status: str
    component: str


class UnattachedBugs(Page):
    bugs: list[UnattachedBug]
    mirrored_at: datetime | None = Field(
        default=None, description="How recent this is, if the tracker was not asked."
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
        description="How recent the bugs are, if they come from the mirror and were not just read."
    )
    tracker: str = Field(description="The name of the tracker of its bugs, for people.")
    unattached: list[UnattachedBug] = Field(
        description="Verified bugs of the release that are in no advisory."
    )


def list_advisories(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    state: AdvisoryState | None = None,
    readiness: Readiness | None = None,
    bug: BugId | None = None,
    after: int = 0,
    limit: int | None = None,
    newest_first: bool = False,
) -> Advisories:
    """Each with its last known readiness."""
    with service.database.read() as tx:
        found = store.list_advisories(
            tx,
            release=service.release(tx, release) if release else None,
            state=state,
            readiness=readiness,
            bug=bug,
            after=after,
            limit=one_more(limit),
            newest_first=newest_first,
        )
        advisories, cursor = paged(found, limit, lambda advisory: advisory.id)
        return Advisories(advisories=advisory_views(tx, advisories), next=cursor)


def count_advisories(
    service: Service, release: str | None, readiness: Readiness | None, bug: BugId | None
) -> Mapping[AdvisoryState, int]:
    with service.database.read() as tx:
        only = service.release(tx, release) if release else None
        return store.count_advisories(tx, only, readiness, bug)


def builds_to_pin(service: Service, release: str) -> dict[str, list[Build]]:
    """The recent builds of each of the release's streams, newest first."""
    with service.database.read() as tx:
        histories = stream_histories(service, tx, [service.release(tx, release)], ())
        recent = recent_builds(tx, [each.stream for each in histories], BUILDS_OFFERED)
    return {stream: builds[::-1] for stream, builds in recent.items() if builds}


def show_advisory(service: Service, reader: Actor, advisory: str) -> AdvisoryView:
    with service.database.read() as tx:
        return advisory_views(tx, [find_advisory(tx, advisory)])[0]


def show_readiness(
    service: Service,
    reader: Actor,
    advisory: str,
    build: str | None = None,
    *,
    afresh: bool = False,
    problem: str | None = None,
) -> ReadinessView:
    """From the mirror, or a shipped advisory's record.

    `afresh` says that the mirror was refreshed a moment ago, and `problem` why that failed.
    Otherwise the tracker's last reading tells whether it can be read.
    """
    with service.database.read() as tx:
        found = find_advisory(tx, advisory)
        if found.state is AdvisoryState.SHIPPED and build is None:
            record = Report.model_validate(store.load_report(tx, found.id))
            return readiness_view(service, tx, reader, found, record, is_record=True)
        evidence = gather_advisory_evidence(service, tx, found, build)
        if not (afresh or evidence.mirror_is_stale):
            failing = failing_trackers(tx, (site for site, _ in service.by_site(found.bugs)))
            problem = next((each.problem for each in failing), None)
        report = report_on(replace(evidence, problem=problem))
        mirrored_at = None if afresh and not problem else evidence.mirrored_at
        return readiness_view(service, tx, reader, found, report, mirrored_at)


def readiness_view(
    service: Service,
    tx: Transaction,
    reader: Actor,
    advisory: Advisory,
    report: Report,
    mirrored_at: datetime | None = None,
    *,
    is_record: bool = False,
) -> ReadinessView:
    return ReadinessView(
        **dict(as_seen_by(tx, reader, report)),
        advisory=advisory_views(tx, [advisory])[0],
        is_record=is_record,
        tracker=trackers_named(service, advisory.release, advisory.bugs),
        mirrored_at=mirrored_at,
        unattached=[] if is_record else _unattached_bugs(service, tx, reader, advisory.release),
    )


def list_waivers(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    crd: str | None = None,
    check: str | None = None,
    active: bool = False,
    after: int = 0,
    limit: int | None = None,
) -> Waivers:
    now = service.now()
    with service.database.read() as tx:
        found = store.list_waivers(
            tx,
            release=service.release(tx, release) if release else None,
            crd=crd,
            check=check,
            active_at=now if active else None,
            after=after,
            limit=one_more(limit),
        )
    waivers, cursor = paged(found, limit, lambda waiver: waiver.id or 0)
    return Waivers(waivers=[WaiverView.of(waiver, now) for waiver in waivers], next=cursor)


def find_advisory(tx: Transaction, text: str) -> Advisory:
    """By any name that it has had, by its id, or else by the Errata Tool's."""
    found = store.list_advisories(tx, name=text)
    if text.isascii() and text.isdigit() and len(text) <= 10 and int(text) <= LARGEST_BUG_ID:
        found = store.list_advisories(tx, advisory_id=int(text))
        found = found or store.list_advisories(tx, errata_id=int(text))
    if not found:
        hint = did_you_mean(text, store.recent_names(tx))
        raise NotFound(f"there is no advisory named {text}{hint}")
    return found[0]


def advisory_views(tx: Transaction, advisories: Sequence[Advisory]) -> list[AdvisoryView]:
    pinned = builds_by_id(tx, [each.pinned_id for each in advisories])
    holders = store.holders_of(tx, {bug for each in advisories for bug in each.bugs})
    return [
        AdvisoryView.of(each, pinned[each.pinned_id].name if each.pinned_id else None, holders)
        for each in advisories
    ]


def report_on(evidence: AdvisoryEvidence) -> Report:
    """With restricted bugs in full: pass it through `as_seen_by` before showing it."""
    assessment, candidate = assess(evidence), evidence.candidate
    return Report(
        readiness=assessment.readiness,
        build=candidate.name if candidate else None,
        digest=candidate.digest or None if candidate else None,
        reasons=list(assessment.reasons),
        bugs=[_bug_view(evidence, entry) for entry in evidence.bugs],
        waived=[WaiverView.of(waiver, evidence.now) for waiver in assessment.waived],
        old_failures=[OldFailure(**subject._asdict()) for subject in assessment.tolerated],
    )


def as_seen_by(tx: Transaction, reader: Actor, report: Report) -> Report:
    """By today's restrictions, however old the report is."""
    if reader.sees_restricted:
        return report
    cited = {bug for reason in report.reasons for bug in reason.bugs}
    hidden = hidden_from(tx, reader, cited | {each.id for each in report.bugs})
    seen = {
        "reasons": withholding(report.reasons, hidden),
        "bugs": [
            AdvisoryBugView(id=each.id, standing=BugStanding.RESTRICTED)
            if each.id in hidden
            else each
            for each in report.bugs
        ],
    }
    return report.model_copy(update=seen)


def list_unattached(
    service: Service,
    reader: Actor,
    release: str,
    *,
    after: BugId | None = None,
    limit: int | None = None,
) -> UnattachedBugs:
    """Verified bugs of the release that are in no advisory, as far as the mirror knows."""
    with service.database.read() as tx:
        found = _unattached_bugs(service, tx, reader, service.release(tx, release))
    found = [bug for bug in found if not after or bug.id > after]
    bugs, cursor = paged(found, limit, lambda bug: bug.id)
    return UnattachedBugs(bugs=list(bugs), next=cursor)


def _unattached_bugs(
    service: Service, tx: Transaction, reader: Actor, release: Release
) -> list[UnattachedBug]:
    """Restricted bugs are left out for a reader without the grant, as their status is secret."""
    if release.product not in service.config.products:
        return []
    site = service.site_for(release)
    config, workflow = service.config, site.workflow
    bugs = load_bugs(tx, store.unattached_in(tx, site.name, workflow.statuses(Stage.VERIFIED)))
    return [
        UnattachedBug(id=bug.id, summary=bug.summary, status=bug.state, component=bug.component)
        for bug in (each.bug for each in bugs.values())
        if not workflow.is_final(bug.resolution)
        and reader.may_see(bug)
        and release in config.releases_named(bug.filed_in, bug.targets)
    ]


def _bug_view(evidence: AdvisoryEvidence, entry: AdvisoryBug) -> AdvisoryBugView:
    bug, stands = entry.bug, standing(entry, evidence.now)
    is_read = bug.access is BugAccess.READABLE
    return AdvisoryBugView(
        id=bug.id,
        standing=stands,
        summary=bug.summary if is_read else None,
        status=bug.state if is_read else None,
        checks=[str(link) for link in entry.links],
        attestation=entry.attestation if stands is BugStanding.ATTESTED else None,
    )

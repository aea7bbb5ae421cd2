"""Advisories, their readiness, and waivers. Nothing here asks Bugzilla."""

from collections.abc import Sequence
from dataclasses import replace

from crdtrack.model.advisories import (
    Advisory,
    AdvisoryState,
    BugStanding,
    Readiness,
)
from crdtrack.model.bugs import LARGEST_BUG_ID, BugAccess
from crdtrack.model.errors import NotFound
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.model.text import did_you_mean
from crdtrack.policy.advisory_bugs import standing, withholding
from crdtrack.policy.readiness import assess
from crdtrack.policy.shipments import AdvisoryBug, Shipment
from crdtrack.reports.advisory_views import (
    Advisories,
    AdvisoryBugView,
    AdvisoryView,
    OldFailure,
    ReadinessView,
    Report,
    UnattachedBug,
    UnattachedBugs,
    Waivers,
    WaiverView,
)
from crdtrack.reports.shipments import gather_shipment
from crdtrack.reports.views import one_more, paged
from crdtrack.service import Service
from crdtrack.store import advisories as advisory_store
from crdtrack.store import waivers as waiver_store
from crdtrack.store.bugs import hidden_from, load_bugs
from crdtrack.store.builds import builds_by_id
from crdtrack.store.database import Transaction


def list_advisories(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    state: AdvisoryState | None = None,
    readiness: Readiness | None = None,
    bug: int | None = None,
    after: int = 0,
    limit: int | None = None,
) -> Advisories:
    """Each with its last known readiness."""
    with service.database.read() as tx:
        found = advisory_store.list_advisories(
            tx,
            release=service.release(tx, release) if release else None,
            state=state,
            readiness=readiness,
            bug=bug,
            after=after,
            limit=one_more(limit),
        )
        advisories, cursor = paged(found, limit, lambda advisory: advisory.id)
        return Advisories(advisories=advisory_views(tx, advisories), next=cursor)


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
    """
    with service.database.read() as tx:
        found, mirrored_at, unattached = find_advisory(tx, advisory), None, []
        is_record = found.state is AdvisoryState.SHIPPED and build is None
        if is_record:
            report = Report.model_validate(advisory_store.load_report(tx, found.id))
        else:
            shipment = gather_shipment(service, tx, found, build)
            report = report_on(replace(shipment, problem=problem))
            mirrored_at = None if afresh and not problem else shipment.mirrored_at
            unattached = _unattached_bugs(service, tx, reader, found.release)
        return ReadinessView(
            **dict(as_seen_by(tx, reader, report)),
            advisory=advisory_views(tx, [found])[0],
            is_record=is_record,
            mirrored_at=mirrored_at,
            unattached=unattached,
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
        found = waiver_store.list_waivers(
            tx,
            release=service.release(tx, release) if release else None,
            crd=crd,
            check=check,
            active_at=now if active else None,
            after=after,
            limit=one_more(limit),
        )
    waivers, cursor = paged(found, limit, lambda waiver: waiver.id)
    return Waivers(waivers=[WaiverView.of(waiver, now) for waiver in waivers], next=cursor)


def find_advisory(tx: Transaction, text: str) -> Advisory:
    """By any name that it has had, by its id, or else by the Errata Tool's."""
    found = advisory_store.list_advisories(tx, name=text)
    if text.isascii() and text.isdigit() and len(text) <= 10 and int(text) <= LARGEST_BUG_ID:
        found = advisory_store.list_advisories(tx, advisory_id=int(text))
        found = found or advisory_store.list_advisories(tx, errata_id=int(text))
    if not found:
        hint = did_you_mean(text, advisory_store.recent_names(tx))
        raise NotFound(f"there is no advisory named {text}{hint}")
    return found[0]


def advisory_views(tx: Transaction, advisories: Sequence[Advisory]) -> list[AdvisoryView]:
    pinned = builds_by_id(tx, [each.pinned_id for each in advisories])
    return [
        AdvisoryView.of(each, pinned[each.pinned_id].name if each.pinned_id else None)
        for each in advisories
    ]


def report_on(shipment: Shipment) -> Report:
    """With restricted bugs in full: pass it through `as_seen_by` before showing it."""
    assessment, candidate = assess(shipment), shipment.candidate
    return Report(
        readiness=assessment.readiness,
        build=candidate.name if candidate else None,
        digest=candidate.digest or None if candidate else None,
        reasons=list(assessment.reasons),
        bugs=[_bug_view(shipment, entry) for entry in shipment.bugs],
        waived=[WaiverView.of(waiver, shipment.now) for waiver in assessment.waived],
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
    service: Service, reader: Actor, release: str, *, after: int = 0, limit: int | None = None
) -> UnattachedBugs:
    """Verified bugs of the release that are in no advisory, as far as the mirror knows."""
    with service.database.read() as tx:
        found = _unattached_bugs(service, tx, reader, service.release(tx, release))
    bugs, cursor = paged([bug for bug in found if bug.id > after], limit, lambda bug: bug.id)
    return UnattachedBugs(bugs=list(bugs), next=cursor)


def _unattached_bugs(
    service: Service, tx: Transaction, reader: Actor, release: Release
) -> list[UnattachedBug]:
    """That a restricted bug is verified is itself restricted, so it is left out."""
    config, workflow = service.config, service.config.workflow
    statuses = (workflow.verified, *workflow.after_verified)
    bugs = load_bugs(tx, advisory_store.unattached_in(tx, statuses))
    return [
        UnattachedBug(id=bug.id, summary=bug.summary, status=bug.state, component=bug.component)
        for bug in (each.bug for each in bugs.values())
        if bug.resolution in ("", *workflow.fixed)
        and reader.may_see(bug)
        and release in config.releases_named(bug.product, bug.targets)
    ]


def _bug_view(shipment: Shipment, entry: AdvisoryBug) -> AdvisoryBugView:
    bug, stands = entry.bug, standing(entry, shipment.now)
    is_read = bug.access is BugAccess.READABLE
    return AdvisoryBugView(
        id=bug.id,
        standing=stands,
        summary=bug.summary if is_read else None,
        status=bug.state if is_read else None,
        checks=[str(link) for link in entry.links],
        attestation=entry.attestation if stands is BugStanding.ATTESTED else None,
    )

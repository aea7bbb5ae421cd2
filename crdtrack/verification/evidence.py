"""Gathering the evidence on many bugs at once, and the update that each is due."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from crdtrack.bugs.evidence import links_by_bug, mistyped_tokens, present_paths, target_release
from crdtrack.bugs.policy.links import malformed_tokens
from crdtrack.bugs.policy.outcomes import runs_of, subject_of
from crdtrack.bugs.store.links import links_of, withholders_of
from crdtrack.bugs.store.mirror import linked_bugs_in, load_bugs
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import histories_by_release
from crdtrack.history.store.builds import builds_with_names, unscanned_named
from crdtrack.history.store.changelogs import builds_with_pulls
from crdtrack.history.store.failures import open_subjects
from crdtrack.model.bugs import BugId, MirroredBug, Stage
from crdtrack.model.history import StreamHistory, Subject
from crdtrack.model.messages import MessageType
from crdtrack.model.releases import Release
from crdtrack.model.writes import Action, WriteState
from crdtrack.outbox import store as outbox
from crdtrack.service import Service
from crdtrack.trackers.base import Site
from crdtrack.verification.policy.plans import plan_update, standing_verdict
from crdtrack.verification.policy.verdicts import BugEvidence, CitedBuild, Plan, Verification
from crdtrack.verification.store import (
    list_retried_writes,
    supplied_builds_by_bug,
    verifications_of,
    verifications_of_bugs_in,
    waiting_corrections,
)


def gather_bug_evidence(
    service: Service, tx: Transaction, mirrored: Mapping[BugId, MirroredBug]
) -> dict[BugId, BugEvidence]:
    """By bug. Bugs of one release share their streams, which hold the runs of all their links."""
    links, verifications = links_by_bug(tx, mirrored), defaultdict(list)
    for verification in verifications_of(tx, mirrored):
        verifications[verification.plan.bug].append(verification)
    discarded = discarded_builds(tx, filter(None, map(standing_verdict, verifications.values())))
    tracked = service.config.releases
    by_bug = {
        bug_id: BugEvidence(
            each.bug,
            each.status_by,
            links.get(bug_id, []),
            release if (release := target_release(service, each.bug)) in tracked else None,
            service.site_of(bug_id).workflow,
            link_field=service.site_of(bug_id).link_field,
            verifications=verifications[bug_id],
            malformed=malformed_tokens(service.tokens(each.bug)),
            discarded=discarded,
        )
        for bug_id, each in mirrored.items()
    }
    return by_bug | _with_builds(service, tx, [each for each in by_bug.values() if each.release])


def discarded_builds(tx: Transaction, verdicts: Iterable[Verification]) -> dict[CitedBuild, str]:
    cited = {build for each in verdicts for build in each.plan.evidence.cited}
    gone = unscanned_named(tx, {build.name for build in cited})
    return {
        build: gone[key]
        for build in cited
        if (key := (build.stream, build.name, build.digest)) in gone
    }


def _with_builds(
    service: Service, tx: Transaction, tracked: Collection[BugEvidence]
) -> dict[BugId, BugEvidence]:
    """Add the builds to the evidence of bugs that target a tracked release."""
    reported = {each.bug.id: _reported_elsewhere(service, each) for each in tracked}
    subjects: dict[Release, set[Subject]] = defaultdict(set)
    for each in tracked:
        for release in filter(None, (each.release, *reported[each.bug.id])):
            subjects[release].update(map(subject_of, each.links))
    histories = histories_by_release(service, tx, subjects)

    def streams_of(*releases: Release | None) -> list[StreamHistory]:
        return [stream for release in filter(None, releases) for stream in histories[release]]

    bugs, bug_ids = [each.bug for each in tracked], [each.bug.id for each in tracked]
    paths = {
        release: present_paths(
            tx,
            [link for each in tracked if each.release == release for link in each.links],
            histories[release],
        )
        for release in filter(None, {each.release for each in tracked})
    }
    unheard_of = [each.bug for each in tracked if _is_unheard_of(each, streams_of(each.release))]
    mistakes = mistyped_tokens(service, tx, unheard_of)
    supplied_builds, landed = supplied_builds_by_bug(tx, bug_ids), builds_with_pulls(tx, bugs)
    withholders = withholders_of(tx, bug_ids)
    named = builds_with_names(tx, {bug.fixed_in for bug in bugs if bug.fixed_in})
    return {
        each.bug.id: replace(
            each,
            streams=histories[each.release],
            reported=streams_of(*reported[each.bug.id]),
            supplied_builds=supplied_builds[each.bug.id],
            paths=paths[each.release],
            landed=landed[each.bug.id],
            fixed_in=[build for build in named if build.name == each.bug.fixed_in],
            mistakes=mistakes.get(each.bug, ()),
            withholders=withholders.get(each.bug.id, ()),
        )
        for each in tracked
        if each.release
    }


def _reported_elsewhere(service: Service, evidence: BugEvidence) -> list[Release]:
    named = service.config.releases_named(evidence.bug.filed_in, evidence.bug.versions)
    return [release for release in named if release != evidence.release]


def _is_unheard_of(evidence: BugEvidence, streams: Collection[StreamHistory]) -> bool:
    return any(not any(runs_of(link, each) for each in streams) for link in evidence.links)


@dataclass(frozen=True)
class PlannedUpdate:
    evidence: BugEvidence
    plan: Plan | None
    """What the evidence calls for."""
    objection: str | None
    """Why crdtrack may not do that, even if writing is on."""

    @property
    def allowed(self) -> Plan | None:
        return None if self.objection else self.plan


def bugs_to_decide(service: Service, tx: Transaction, site: Site) -> list[BugId]:
    """All that could be due an update. For a verified bug, that takes an open failure."""
    workflow = site.workflow
    statuses = workflow.statuses(Stage.ON_QA, Stage.VERIFIED)
    linked = linked_bugs_in(tx, site.name, statuses, or_unresolved=True)
    verified = {
        bug.id: target_release(service, bug)
        for bug in linked
        if workflow.stage(bug) is Stage.VERIFIED
    }
    still_open, links = open_subjects(tx), links_of(tx, verified)
    failing = {link.bug for link in links if (verified[link.bug], subject_of(link)) in still_open}
    unverified = (Stage.OPEN, Stage.ON_QA)
    due = {bug.id for bug in linked if bug.id in failing or workflow.stage(bug) in unverified}
    return sorted(due.union(perhaps_unfounded(service, tx, site)))


def perhaps_unfounded(service: Service, tx: Transaction, site: Site) -> list[BugId]:
    """The bugs, linked or not, whose verdict may have lost its evidence."""
    workflow, by_bug = site.workflow, defaultdict(list)
    statuses = [*workflow.statuses(Stage.VERIFIED), workflow.failed_qa]
    for each in verifications_of_bugs_in(tx, site.name, statuses):
        by_bug[each.plan.bug].append(each)
    verdicts = list(filter(None, map(standing_verdict, by_bug.values())))
    discarded, bugs = discarded_builds(tx, verdicts), load_bugs(tx, by_bug)
    return [
        each.plan.bug
        for each in verdicts
        if each.state is WriteState.UNFOUNDED
        or any(build in discarded for build in each.plan.evidence.cited)
        or str(target_release(service, bugs[each.plan.bug].bug)) != each.plan.evidence.release
    ]


def planned_update(service: Service, tx: Transaction, bug_id: BugId) -> PlannedUpdate:
    return planned_updates(service, tx, [bug_id])[bug_id]


def planned_updates(
    service: Service, tx: Transaction, bug_ids: Collection[BugId]
) -> dict[BugId, PlannedUpdate]:
    """For mirrored bugs, by number. The queries grow with their releases, and not with the bugs."""
    if not bug_ids:
        return {}
    mirrored, corrections = load_bugs(tx, bug_ids), waiting_corrections(tx)
    return {
        bug_id: _plan(service, evidence, mirrored[bug_id], bug_id in corrections)
        for bug_id, evidence in gather_bug_evidence(service, tx, mirrored).items()
    }


def _plan(
    service: Service, evidence: BugEvidence, mirrored: MirroredBug, awaits_correction: bool
) -> PlannedUpdate:
    site, objection = service.site_of(evidence.bug.id), None
    may_send_back = not site.is_configured or Action.SEND_BACK in site.settings.actions
    plan = plan_update(evidence, mirrored.left_qa_by, may_send_back=may_send_back)
    if mirrored.exempted_by:
        objection = f"{mirrored.exempted_by} exempted the bug"
    elif plan:
        limits = site.settings.limits(site.name)
        objection = limits.objection(plan.action, evidence.bug.component, evidence.bug.qa_contact)
    # Until that is put right, the status that the tracker shows is ours and not the person's.
    if plan and evidence.verifications and awaits_correction:
        objection = "an earlier update has to be put right first"
    return PlannedUpdate(evidence, plan, objection)


def unsettled_writes(tx: Transaction, verifications: Sequence[Verification]) -> dict[BugId, str]:
    """While a write of ours is under way, a verified status may have overwritten someone."""
    corrections = waiting_corrections(tx) if verifications else {}
    found = {
        bug_id: _with_cause("crdtrack overwrote someone's change and has to put it back", error)
        for bug_id, error in corrections.items()
        if any(each.plan.bug == bug_id for each in verifications)
    }
    for each in verifications:
        if each.state is WriteState.QUEUED:
            for error in outbox.undelivered(tx, MessageType.UPDATE_BUG, each.id).values():
                unconfirmed = _with_cause("crdtrack's update is not yet confirmed", error)
                found.setdefault(each.plan.bug, unconfirmed)
    return _changed_after_a_retry(tx, {each.plan.bug for each in verifications}) | found


def _changed_after_a_retry(tx: Transaction, bug_ids: Collection[BugId]) -> dict[BugId, str]:
    retried = (
        [each for each in list_retried_writes(tx) if each.bug_id in bug_ids] if bug_ids else []
    )
    bugs = load_bugs(tx, {each.bug_id for each in retried})
    return {
        each.bug_id: "crdtrack must first check whether an update that timed out arrived late."
        for each in retried
        if bugs[each.bug_id].bug.changed_at not in (None, each.changed_at)
    }


def _with_cause(what: str, error: str | None) -> str:
    return f"{what}: {error}." if error else f"{what}."

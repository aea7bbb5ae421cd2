"""The update that a bug is due, and how the ones that were queued are faring."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from crdtrack.model.messages import MessageType
from crdtrack.model.verifications import Plan, Verification
from crdtrack.model.workflow import Stage
from crdtrack.model.writes import Action, WriteState
from crdtrack.policy.cases import Case
from crdtrack.policy.links import subject_of
from crdtrack.policy.plans import plan_update
from crdtrack.policy.taking_back import standing_verdict
from crdtrack.reports.cases import discarded_builds, gather_cases
from crdtrack.reports.evidence import target_release
from crdtrack.service import Service
from crdtrack.store import outbox
from crdtrack.store.bugs import MirroredBug, linked_bugs_in, load_bugs
from crdtrack.store.database import Transaction
from crdtrack.store.failures import open_subjects
from crdtrack.store.links import links_of
from crdtrack.store.retried_writes import list_retried_writes
from crdtrack.store.verifications import verifications_of_bugs_in, waiting_corrections


@dataclass(frozen=True)
class PlannedUpdate:
    case: Case
    plan: Plan | None
    """What the evidence calls for."""
    objection: str | None
    """Why crdtrack may not do that, `bugzilla.write` aside."""

    @property
    def allowed(self) -> Plan | None:
        return None if self.objection else self.plan


def bugs_to_decide(service: Service, tx: Transaction) -> list[int]:
    """All that could be due an update. For a verified bug, that takes an open failure."""
    workflow = service.config.workflow
    linked = linked_bugs_in(tx, [workflow.on_qa, workflow.verified], or_unresolved=True)
    verified = {
        bug.id: target_release(service, bug)
        for bug in linked
        if bug.status == workflow.verified and workflow.stage(bug) is Stage.VERIFIED
    }
    still_open, links = open_subjects(tx), links_of(tx, verified)
    failing = {link.bug for link in links if (verified[link.bug], subject_of(link)) in still_open}
    unverified = (Stage.OPEN, Stage.ON_QA)
    due = {bug.id for bug in linked if bug.id in failing or workflow.stage(bug) in unverified}
    return sorted(due.union(perhaps_unfounded(service, tx)))


def perhaps_unfounded(service: Service, tx: Transaction) -> list[int]:
    """The bugs with a verdict of ours whose grounds may have changed, linked or not."""
    workflow, by_bug = service.config.workflow, defaultdict(list)
    statuses = [workflow.verified, *workflow.after_verified, workflow.failed_qa]
    for each in verifications_of_bugs_in(tx, statuses):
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


def planned_update(service: Service, tx: Transaction, bug_id: int) -> PlannedUpdate:
    return planned_updates(service, tx, [bug_id])[bug_id]


def planned_updates(
    service: Service, tx: Transaction, bug_ids: Collection[int]
) -> dict[int, PlannedUpdate]:
    """For mirrored bugs, by number. The queries grow with their releases, and not with the bugs."""
    if not bug_ids:
        return {}
    mirrored, corrections = load_bugs(tx, bug_ids), waiting_corrections(tx)
    return {
        bug_id: _plan(service, case, mirrored[bug_id], bug_id in corrections)
        for bug_id, case in gather_cases(service, tx, mirrored).items()
    }


def _plan(
    service: Service, case: Case, mirrored: MirroredBug, awaits_correction: bool
) -> PlannedUpdate:
    bugzilla, objection = service.config.bugzilla, None
    may_send_back = bugzilla is None or Action.SEND_BACK in bugzilla.actions
    plan = plan_update(case, mirrored.left_qa_by, may_send_back=may_send_back)
    if mirrored.exempted_by:
        objection = f"{mirrored.exempted_by} exempted the bug"
    elif plan:
        limits = service.config.require_bugzilla().limits
        objection = limits.objection(plan.action, case.bug.component, case.bug.qa_contact)
    # Until that is put right, the status that Bugzilla shows is ours and not the person's.
    if plan and case.verifications and awaits_correction:
        objection = "an earlier update has to be put right first"
    return PlannedUpdate(case, plan, objection)


def unsettled_writes(tx: Transaction, verifications: Sequence[Verification]) -> dict[int, str]:
    """While a write of ours is under way, a VERIFIED in Bugzilla may have overwritten someone."""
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


def _changed_after_a_retry(tx: Transaction, bug_ids: Collection[int]) -> dict[int, str]:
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

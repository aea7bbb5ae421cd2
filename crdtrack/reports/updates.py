"""The update that a bug is due, and how the ones that were queued are faring."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from crdtrack.model.messages import MessageType
from crdtrack.model.verifications import Plan, Verification
from crdtrack.model.workflow import Stage
from crdtrack.model.writes import WriteState
from crdtrack.policy.cases import Case
from crdtrack.policy.links import subject_of
from crdtrack.policy.plans import plan_update
from crdtrack.reports.cases import gather_cases
from crdtrack.reports.evidence import target_release
from crdtrack.service import Service
from crdtrack.store import outbox
from crdtrack.store.bugs import MirroredBug, linked_bugs_in, load_bugs
from crdtrack.store.database import Transaction
from crdtrack.store.failures import open_subjects
from crdtrack.store.links import links_of
from crdtrack.store.verifications import waiting_corrections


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
    return [bug.id for bug in linked if bug.id in failing or workflow.stage(bug) in unverified]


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
    plan, objection = plan_update(case, mirrored.left_qa_by), None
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
    return found


def _with_cause(what: str, error: str | None) -> str:
    return f"{what}: {error}." if error else f"{what}."

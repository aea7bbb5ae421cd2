"""The update that a bug is due, and how the ones that were queued are faring."""

from collections.abc import Sequence
from dataclasses import dataclass

from crdtrack.model.messages import MessageType
from crdtrack.model.verifications import Plan, Verification
from crdtrack.model.workflow import Stage
from crdtrack.model.writes import WriteState
from crdtrack.policy.cases import Case
from crdtrack.policy.plans import plan_update
from crdtrack.reports.evidence import gather_case
from crdtrack.service import Service
from crdtrack.store import outbox
from crdtrack.store.bugs import linked_bug_ids, load_bugs
from crdtrack.store.database import Transaction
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
    """All that could be due an update."""
    workflow = service.config.workflow
    linked = load_bugs(tx, linked_bug_ids(tx, workflow.fixed))
    return sorted(
        bug_id
        for bug_id, each in linked.items()
        if workflow.stage(each.bug) is Stage.OPEN
        or each.bug.status in (workflow.on_qa, workflow.verified)
    )


def planned_update(service: Service, tx: Transaction, bug_id: int) -> PlannedUpdate:
    mirrored = load_bugs(tx, [bug_id])[bug_id]
    bug, case = mirrored.bug, gather_case(service, tx, mirrored)
    plan, objection = plan_update(case, mirrored.left_qa_by), None
    if mirrored.exempted_by:
        objection = f"{mirrored.exempted_by} exempted the bug"
    elif plan:
        limits = service.config.require_bugzilla().limits
        objection = limits.objection(plan.action, bug.component, bug.qa_contact)
    # Until that is put right, the status that Bugzilla shows is ours and not the person's.
    if plan and case.verifications and waiting_corrections(tx, bug_id):
        objection = "an earlier update has to be put right first"
    return PlannedUpdate(case, plan, objection)


def unsettled_write(tx: Transaction, verifications: Sequence[Verification]) -> str | None:
    """While a write of ours is under way, a VERIFIED in Bugzilla may have overwritten someone."""
    for bug_id in {each.plan.bug for each in verifications}:
        for error in waiting_corrections(tx, bug_id):
            return _with_cause("crdtrack overwrote someone's change and has to put it back", error)
    for each in verifications:
        if each.state is WriteState.QUEUED:
            for error in outbox.undelivered(tx, MessageType.UPDATE_BUG, each.id).values():
                return _with_cause("crdtrack's update is not yet confirmed", error)
    return None


def _with_cause(what: str, error: str | None) -> str:
    return f"{what}: {error}." if error else f"{what}."

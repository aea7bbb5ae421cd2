"""The one update, if any, that the evidence calls for on a bug."""

from crdtrack.model.verifications import Plan
from crdtrack.model.workflow import Stage
from crdtrack.model.writes import Action
from crdtrack.policy.cases import Case
from crdtrack.policy.send_back import find_disproof
from crdtrack.policy.verification import decide


def plan_update(case: Case) -> Plan | None:
    bug, workflow = case.bug, case.workflow
    proof = decide(case).proof
    if proof and case.stage is Stage.ON_QA:
        return Plan(bug.id, Action.VERIFY, proof, bug.status, workflow.verified)
    if proof and case.stage is Stage.OPEN and not case.done(Action.NOTIFY):
        return Plan(bug.id, Action.NOTIFY, proof, bug.status, None)
    if not proof and (disproof := find_disproof(case)):
        return Plan(bug.id, Action.SEND_BACK, disproof, bug.status, workflow.failed_qa)
    return None

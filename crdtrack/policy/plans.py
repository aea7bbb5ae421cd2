"""The one update, if any, that the evidence calls for on a bug."""

from crdtrack.model.verifications import Plan, Proof
from crdtrack.model.workflow import Stage
from crdtrack.model.writes import Action, WriteState
from crdtrack.policy.cases import Case
from crdtrack.policy.send_back import find_disproof
from crdtrack.policy.verification import decide


def plan_update(case: Case) -> Plan | None:
    bug, workflow = case.bug, case.workflow
    proof = decide(case).proof
    if proof and case.stage is Stage.ON_QA:
        return Plan(bug.id, Action.VERIFY, proof, bug.status, workflow.verified, case.status_by)
    if proof and case.stage is Stage.OPEN and _is_news(case, proof):
        return Plan(bug.id, Action.NOTIFY, proof, bug.status, None)
    if not proof and (disproof := find_disproof(case)):
        return Plan(bug.id, Action.SEND_BACK, disproof, bug.status, workflow.failed_qa)
    return None


def _is_news(case: Case, proof: Proof) -> bool:
    """Not to someone who took the bug off QA just as we were about to verify it on this proof."""
    return not case.done(Action.NOTIFY) and not any(
        each.state is WriteState.WITHDRAWN
        and each.plan.action is Action.VERIFY
        and each.plan.evidence.contents == proof.contents
        for each in case.verifications
    )

"""The one update, if any, that the evidence calls for on a bug."""

from datetime import datetime

from crdtrack.model.verifications import Plan, Proof
from crdtrack.model.workflow import Stage
from crdtrack.model.writes import Action, WriteState
from crdtrack.policy.cases import Case
from crdtrack.policy.links import runs_of
from crdtrack.policy.send_back import find_disproof, is_untold
from crdtrack.policy.taking_back import plan_taking_back
from crdtrack.policy.verification import decide


def plan_update(
    case: Case, left_qa_by: datetime | None = None, *, may_send_back: bool = True
) -> Plan | None:
    """`left_qa_by` is when the bug last went back from QA."""
    bug, workflow = case.bug, case.workflow
    if taking_back := plan_taking_back(case):
        return taking_back
    proof = decide(case).proof
    if proof and case.stage is Stage.ON_QA:
        return Plan(bug.id, Action.VERIFY, proof, bug.status, workflow.verified, case.status_by)
    if proof and case.stage is Stage.OPEN and _is_news(case, proof, left_qa_by):
        return Plan(bug.id, Action.NOTIFY, proof, bug.status, None)
    if not proof and (disproof := find_disproof(case)):
        if not may_send_back and case.stage is Stage.VERIFIED and is_untold(case, disproof):
            return Plan(bug.id, Action.WARN, disproof, bug.status, None)
        return Plan(bug.id, Action.SEND_BACK, disproof, bug.status, workflow.failed_qa)
    return None


def _is_news(case: Case, proof: Proof, left_qa_by: datetime | None) -> bool:
    """Not where the fault never was, nor to someone who took the bug off QA while it passed."""
    own = {stream.stream.name: stream for stream in case.streams}
    if case.done(Action.NOTIFY) or not any(
        each.red.stream in own or each.supplied_by for each in proof.links
    ):
        return False
    runs = (runs_of(link, own[proof.green.stream or ""])[-1] for link in case.links)
    passes_since = max(filter(None, (run.first.scanned_at for run in runs)), default=None)
    if left_qa_by and passes_since and left_qa_by > passes_since:
        return False
    return not any(
        each.state is WriteState.WITHDRAWN
        and each.plan.action is Action.VERIFY
        and isinstance(each.plan.evidence, Proof)
        and each.plan.evidence.contents == proof.contents
        for each in case.verifications
    )

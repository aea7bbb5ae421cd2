"""Whether a bug may move from ON_QA to VERIFIED: a list of named conditions, each explained."""

from dataclasses import dataclass

from crdtrack.model.bugs import BugAccess
from crdtrack.model.verifications import Proof
from crdtrack.model.workflow import Stage
from crdtrack.policy.cases import Case, Condition
from crdtrack.policy.green import Candidate
from crdtrack.policy.whiteboard import PREFIX, malformed_tokens


@dataclass(frozen=True)
class Verdict:
    conditions: tuple[Condition, ...]
    proof: Proof | None = None
    """Present when every condition is met, the bug's status aside."""


def decide(case: Case) -> Verdict:
    bug = case.bug
    if bug.access is not BugAccess.READABLE:
        return Verdict((Condition("bug_is_readable", False, f"The bug is {bug.access}."),))
    on_qa = _bug_is_on_qa(case)
    conditions = [_release_is_tracked(case), _bug_has_a_link(case)]
    if case.release is None or not case.links:
        return Verdict((on_qa, *conditions))

    # A build that is not eligible is tried too, to tell the reader that it would do.
    candidates = [
        Candidate(case, stream, build)
        for stream in case.live_streams
        for build in dict.fromkeys((stream.newest_eligible, stream.newest))
        if build
    ]
    if not candidates:
        message = f"No build of {case.release} has been scanned."
        return Verdict((on_qa, *conditions, Condition("release_has_a_build", False, message)))
    best = max(candidates, key=Candidate.merit)
    conditions += best.conditions
    justified = all(condition.met for condition in conditions)
    return Verdict((on_qa, *conditions), best.proof() if justified else None)


def _bug_is_on_qa(case: Case) -> Condition:
    bug, met = case.bug, case.stage is Stage.ON_QA
    message = f"The bug is {bug.state}{'' if met else f', not {case.workflow.on_qa}'}."
    if case.stage is Stage.DUPLICATE:
        message = f"The bug is a duplicate of bug {bug.duplicate_of}."
    return Condition("bug_is_on_qa", met, message)


def _release_is_tracked(case: Case) -> Condition:
    if case.release:
        message = f"It targets {case.release}."
    elif case.bug.targets:
        targets = f"{case.bug.product} {', '.join(case.bug.targets)}"
        message = f"It targets {targets}, which is not exactly one tracked release."
    else:
        message = "It has no target release."
    return Condition("release_is_tracked", case.release is not None, message)


def _bug_has_a_link(case: Case) -> Condition:
    # All links must pass, and this would have been one.
    if malformed := malformed_tokens(case.bug):
        message = f"Its whiteboard has {malformed[0]}, which is not {PREFIX}CRD/CHECK[/PATH]."
        return Condition("bug_has_a_link", False, message)
    if case.mistakes:
        return Condition("bug_has_a_link", False, f"In its whiteboard, {case.mistakes[0]}")
    if case.withholders:
        message = f"A link from bug {case.withholders[0]} is withheld, as its source is restricted."
        step = "Have someone who may see it link this bug too."
        return Condition("bug_has_a_link", False, f"{message} {step}")
    if case.links:
        listed = "; ".join(link.with_origin for link in case.links)
        return Condition("bug_has_a_link", True, f"It is linked to {listed}.")
    command = f"crdtrack bug link {case.bug.id} --crd NAME --check NAME"
    return Condition("bug_has_a_link", False, f"It has no link. Add one with: {command}")

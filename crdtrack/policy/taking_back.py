"""Whether a status that crdtrack set still has its grounds."""

from collections.abc import Sequence
from dataclasses import replace

from crdtrack.model.verifications import (
    CitedBuild,
    Disproof,
    Plan,
    Proof,
    Retraction,
    Verification,
)
from crdtrack.model.workflow import Stage
from crdtrack.model.writes import Action, WriteState
from crdtrack.policy.cases import Case
from crdtrack.policy.links import Light
from crdtrack.policy.verification import decide

_ABOUT_THE_BUG = ("release_is_tracked", "bug_has_a_link", "link_failed_before")


def last_move(verifications: Sequence[Verification]) -> Verification | None:
    """Our latest write that was more than a comment, made or still queued."""
    moves = (
        each
        for each in reversed(verifications)
        if not (each.plan.action.is_only_a_comment or each.state is WriteState.WITHDRAWN)
    )
    return next(moves, None)


def standing_verdict(verifications: Sequence[Verification]) -> Verification | None:
    """The verification or sending back that nobody is known to have undone."""
    last = last_move([each for each in verifications if each.state is not WriteState.QUEUED])
    if last is None or last.plan.action is Action.TAKE_BACK:
        return None
    return last if last.state in (WriteState.WRITTEN, WriteState.UNFOUNDED) else None


def was_edited_meanwhile(case: Case, evidence: Proof | Disproof | Retraction) -> bool:
    """Asked just after a write: whether it is no longer the bug that was judged."""
    if case.stage is Stage.UNKNOWN or isinstance(evidence, Retraction):
        return False
    if str(case.release) != evidence.release:
        return True
    if isinstance(evidence, Disproof):
        return evidence.link not in case.links
    unmet = (each.name for each in decide(case).conditions if not each.met)
    judged = {each.link for each in evidence.links}
    return judged != set(case.links) or any(name in _ABOUT_THE_BUG for name in unmet)


def plan_taking_back(case: Case) -> Plan | None:
    """A bug that has gone on past VERIFIED keeps its status, and only gets the comment."""
    verdict = standing_verdict(case.verifications)
    why = verdict and _why_unfounded(case, verdict)
    if not (verdict and why) or _fresh_evidence(case, verdict):
        return None
    plan, status = verdict.plan, case.bug.status
    build = plan.evidence.build
    retraction = Retraction(plan.evidence.release, build, plan.action, why, verdict.marker)
    earlier = standing_verdict([each for each in case.verifications if each.id < verdict.id])
    # A VERIFIED of ours from before a sending back has to be earned again.
    before = case.workflow.on_qa if earlier else plan.old_status
    new_status = before if status == plan.new_status else None
    return Plan(case.bug.id, Action.TAKE_BACK, retraction, status, new_status)


def reaffirmed(case: Case) -> Verification | None:
    """A verdict that lost its grounds, with the other evidence on which it holds all the same."""
    verdict = standing_verdict(case.verifications)
    if verdict and _why_unfounded(case, verdict) and (evidence := _fresh_evidence(case, verdict)):
        plan = replace(verdict.plan, evidence=evidence)
        return replace(verdict, plan=plan, state=WriteState.WRITTEN)
    return None


def _why_unfounded(case: Case, verdict: Verification) -> str | None:
    """Never a mere doubt: what was seen stays seen while a stream cannot be read."""
    plan, is_verification = verdict.plan, verdict.plan.action is Action.VERIFY
    stands = case.stage is Stage.OPEN and case.bug.status == plan.new_status
    if not (case.stage is Stage.VERIFIED if is_verification else stands):
        return None
    for build in plan.evidence.cited:
        if why := case.discarded.get(build):
            return f"{build.name} no longer counts as evidence ({why})"
    is_unfounded = verdict.state is WriteState.UNFOUNDED
    is_retargeted = case.release and str(case.release) != plan.evidence.release
    if is_retargeted and (is_verification or is_unfounded):
        return f"it was judged in {plan.evidence.release}, and now targets {case.release}"
    if is_unfounded:
        return "the bug's target, its links or the builds changed before the update arrived"
    return None


def _fresh_evidence(case: Case, verdict: Verification) -> Proof | Disproof | None:
    evidence = verdict.plan.evidence
    if not isinstance(evidence, Disproof):
        return decide(case).proof
    if str(case.release) != evidence.release or evidence.link not in case.links:
        return None
    if evidence.last_green in case.discarded:
        return None
    for stream in case.live_streams:
        build = stream.newest_eligible
        if build and case.light(evidence.link, stream, build) is Light.RED:
            return replace(evidence, red=CitedBuild.of(build))
    return None

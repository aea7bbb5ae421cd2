"""The one update, if any, that a bug is due: verifying, sending back or taking back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from operator import attrgetter

from crdtrack.bugs.policy.outcomes import (
    LinkOutcome,
    is_red,
    red_findings,
    run_at,
    runs_of,
    subject_of,
)
from crdtrack.history.policy.builds import doubts
from crdtrack.history.policy.runs import up_to
from crdtrack.history.policy.wording import reproduce_command
from crdtrack.model.bugs import Link, Stage
from crdtrack.model.builds import Build, Phase
from crdtrack.model.history import Run, StreamHistory
from crdtrack.model.writes import Action, WriteState
from crdtrack.verification.policy.conditions import decide
from crdtrack.verification.policy.verdicts import (
    BugEvidence,
    CitedBuild,
    Disproof,
    Plan,
    Proof,
    Retraction,
    Verification,
)

_LONGEST_WRITE = timedelta(minutes=5)
_ABOUT_THE_BUG = ("release_is_tracked", "bug_has_a_link", "link_failed_before")


def plan_update(
    evidence: BugEvidence, left_qa_by: datetime | None = None, *, may_send_back: bool = True
) -> Plan | None:
    """`left_qa_by` is when the bug last went back from QA."""
    bug, workflow = evidence.bug, evidence.workflow
    if taking_back := plan_taking_back(evidence):
        return taking_back
    proof = decide(evidence).proof
    if proof and evidence.stage is Stage.ON_QA:
        return Plan(bug.id, Action.VERIFY, proof, bug.status, workflow.verified, evidence.status_by)
    if proof and evidence.stage is Stage.OPEN and _is_news(evidence, proof, left_qa_by):
        return Plan(bug.id, Action.NOTIFY, proof, bug.status, None)
    if not proof and (disproof := find_disproof(evidence)):
        if not may_send_back and evidence.stage is Stage.VERIFIED and is_untold(evidence, disproof):
            return Plan(bug.id, Action.WARN, disproof, bug.status, None)
        return Plan(bug.id, Action.SEND_BACK, disproof, bug.status, workflow.failed_qa)
    if evidence.stage is Stage.VERIFIED and (failed := _failed_fix(evidence)):
        return Plan(bug.id, Action.WARN, failed, bug.status, None)
    return None


def _is_news(evidence: BugEvidence, proof: Proof, left_qa_by: datetime | None) -> bool:
    """Whether to tell the assignee of an open bug that its checks pass.

    Not if its release never had the fault, or if someone took the bug off QA while it passed.
    """
    own = {stream.stream.name: stream for stream in evidence.streams}
    if evidence.done(Action.NOTIFY) or not any(
        each.red.stream in own or each.supplied_by for each in proof.links
    ):
        return False
    runs = (runs_of(link, own[proof.green.stream or ""])[-1] for link in evidence.links)
    passes_since = max(filter(None, (run.first.scanned_at for run in runs)), default=None)
    if left_qa_by and passes_since and left_qa_by > passes_since:
        return False
    return not any(
        each.state.is_given_up
        and each.plan.action is Action.VERIFY
        and isinstance(each.plan.evidence, Proof)
        and each.plan.evidence.contents == proof.contents
        for each in evidence.verifications
    )


def find_disproof(evidence: BugEvidence) -> Disproof | None:
    # Beyond VERIFIED a bug is about to ship or closed, and only people may stop that.
    if not evidence.workflow.is_with_qa(evidence.bug):
        return None
    return next(_disproofs(evidence), None)


def is_untold(evidence: BugEvidence, disproof: Disproof) -> bool:
    """One return of a fault gets one comment, however many builds and streams it reaches."""
    link = disproof.link
    told = [
        each.decided_at
        for each in evidence.done(Action.WARN)
        if isinstance(each.plan.evidence, Disproof) and each.plan.evidence.link == link
    ]
    stream = next(each for each in evidence.streams if each.stream.name == disproof.red.stream)
    fixes = (
        after.first.scanned_at
        for before, after in pairwise(runs_of(link, stream))
        if is_red(link, before) and not is_red(link, after)
    )
    return not told or any(fixed_at and fixed_at > told[-1] for fixed_at in fixes)


def _disproofs(evidence: BugEvidence) -> Iterator[Disproof]:
    for stream in evidence.live_streams:
        build = stream.newest_eligible
        if build is None or doubts(stream) or evidence.waiting_after(build):
            continue
        for link in evidence.links:
            runs = up_to(runs_of(link, stream), build)
            if not (runs and _disproves(link, runs[-1])) or _is_mended_later(
                evidence, link, stream, build
            ):
                continue
            failing = _failing(evidence, link, runs[-1], build)
            if green := _green_before_its_return(evidence, link, stream, runs):
                yield replace(failing, last_green=CitedBuild.of(green))
            elif _holds_every_pull_request(evidence, build):
                yield replace(failing, pull_requests=evidence.bug.pull_requests)


def _disproves(link: Link, run: Run) -> bool:
    return is_red(link, run) and not run.may_be_mended


def _failing(evidence: BugEvidence, link: Link, run: Run, build: Build) -> Disproof:
    return Disproof(
        release=str(evidence.release),
        link=link,
        red=CitedBuild.of(build),
        findings=red_findings(link, run.results),
        reproduce=reproduce_command(build, subject_of(link)),
        contents=run.contents,
    )


def _failed_fix(evidence: BugEvidence) -> Disproof | None:
    """A verified bug's link fails in a build that has its fix, and nobody was told.

    A label on a pull request can verify a bug once any build has it, even a rejected one.
    """
    pulls = _pull_requests(evidence)
    if pulls and _has_said(evidence, pulls, Action.WARN, Action.SEND_BACK):
        return None
    told = [each.decided_at for each in evidence.done(Action.WARN, Action.SEND_BACK)]
    for stream in evidence.live_streams:
        build = stream.newest
        if build is None or doubts(stream) or evidence.waiting_after(build):
            continue
        merged = _first_with(evidence, pulls, build)
        if not (fixed := merged or _first_said_to_have_the_fix(evidence, build)):
            continue
        if fixed.scanned_at and any(at >= fixed.scanned_at for at in told):
            return None  # That comment was about the same fix.
        for link in evidence.links:
            run = run_at(link, stream, build)
            if run and _disproves(link, run) and not _passes_after(evidence, link, build):
                failing = _failing(evidence, link, run, build)
                return replace(failing, pull_requests=pulls if merged else ())
    return None


def _pull_requests(evidence: BugEvidence) -> tuple[str, ...]:
    """Those attached to the bug or, if there are none, those of its release that name it."""
    if evidence.bug.abridged:
        return ()
    own = {each.stream.name for each in evidence.streams}
    landed = evidence.landed.items()
    naming = (pull for pull, builds in landed if any(each.stream in own for each in builds))
    return evidence.bug.pull_requests or tuple(naming)


def _first_with(evidence: BugEvidence, pulls: Sequence[str], build: Build) -> Build | None:
    """The build that brought the last of these pull requests, if `build` has them all."""
    arrivals = [
        [b for b in evidence.landed.get(pull, ()) if b.stream == build.stream] for pull in pulls
    ]
    if not (arrivals and all(arrivals)):
        return None
    place = attrgetter("position")
    last = max((min(each, key=place) for each in arrivals), key=place)
    return None if build.precedes(last) else last


def _first_said_to_have_the_fix(evidence: BugEvidence, build: Build) -> Build | None:
    """By a comment on the bug. A stream whose changelogs have any of its fix knows better."""
    landed = (each.stream for builds in evidence.landed.values() for each in builds)
    if evidence.bug.abridged or build.stream in landed:
        return None
    own = (each for each in evidence.fixed_in if each.stream == build.stream)
    return next((each for each in own if not build.precedes(each)), None)


def _has_said(evidence: BugEvidence, pulls: Sequence[str], *actions: Action) -> bool:
    said = (each.plan.evidence for each in evidence.done(*actions))
    return any(isinstance(e, Disproof) and set(pulls) <= set(e.pull_requests) for e in said)


def _passes_after(evidence: BugEvidence, link: Link, build: Build) -> bool:
    return any(
        evidence.outcome(link, stream, stream.newest) is LinkOutcome.GREEN
        for stream in evidence.live_streams
        if stream.newest and build.precedes(stream.newest)
    )


def _is_mended_later(
    evidence: BugEvidence, link: Link, stream: StreamHistory, build: Build
) -> bool:
    """In a later build of this stream, or by a change that another stream got afterwards."""
    began = up_to(runs_of(link, stream), build)[-1].first
    return any(
        not is_red(link, runs[-1]) and began.precedes(runs[-1].first)
        for other in evidence.live_streams
        if (runs := runs_of(link, other))
    )


def _green_before_its_return(
    evidence: BugEvidence, link: Link, stream: StreamHistory, runs: tuple[Run, ...]
) -> Build | None:
    """The stream had the fix, and lost it after a person last set the bug's status."""
    last = max((i for i, run in enumerate(runs) if not is_red(link, run)), default=None)
    if last is None or not runs[last + 1].first.came_after(_last_moved_by_a_person(evidence)):
        return None
    green = runs[last]
    if evidence.outcome(link, stream, green.last) is not LinkOutcome.GREEN:
        return None
    # A stream that gets the fault late was green only because it lacked the fault.
    cited = any(
        isinstance(proof := each.plan.evidence, Proof)
        and proof.green.stream == stream.stream.name
        and green.contents <= proof.contents
        for each in evidence.done(Action.VERIFY)
    )
    return green.last if cited or any(is_red(link, run) for run in runs[:last]) else None


def _last_moved_by_a_person(evidence: BugEvidence) -> datetime:
    """Our own verification does not count: the red build may have been under way by then."""
    for last in evidence.done(Action.VERIFY, Action.SEND_BACK)[-1:]:
        stands = last.state is WriteState.WRITTEN and last.plan.action is Action.VERIFY
        if stands and evidence.status_by <= last.decided_at + _LONGEST_WRITE:
            return last.plan.old_status_by or evidence.status_by
    return evidence.status_by


def _holds_every_pull_request(evidence: BugEvidence, build: Build) -> bool:
    pulls = evidence.bug.pull_requests
    if evidence.stage is not Stage.ON_QA or build.phase is not Phase.ACCEPTED or not pulls:
        return False
    # Someone put the bug back on QA knowing this already.
    is_known = _has_said(evidence, pulls, Action.SEND_BACK)
    return not is_known and _first_with(evidence, pulls, build) is not None


def last_move(verifications: Sequence[Verification]) -> Verification | None:
    """Our latest write that was more than a comment, made or still queued."""
    moves = (
        each
        for each in reversed(verifications)
        if not (each.plan.action.is_only_a_comment or each.state.is_given_up)
    )
    return next(moves, None)


def standing_verdict(verifications: Sequence[Verification]) -> Verification | None:
    """The verification or sending back that nobody is known to have undone."""
    last = last_move([each for each in verifications if each.state is not WriteState.QUEUED])
    if last is None or last.plan.action is Action.TAKE_BACK:
        return None
    return last if last.state in (WriteState.WRITTEN, WriteState.UNFOUNDED) else None


def was_edited_meanwhile(evidence: BugEvidence, grounds: Proof | Disproof | Retraction) -> bool:
    """Just after a write: whether the bug's target or links changed since it was judged."""
    if evidence.stage is Stage.UNKNOWN or isinstance(grounds, Retraction):
        return False
    if str(evidence.release) != grounds.release:
        return True
    if isinstance(grounds, Disproof):
        return grounds.link not in evidence.links
    unmet = (each.name for each in decide(evidence).conditions if not each.met)
    judged = {each.link for each in grounds.links}
    return judged != set(evidence.links) or any(name in _ABOUT_THE_BUG for name in unmet)


def plan_taking_back(evidence: BugEvidence) -> Plan | None:
    """A bug that has gone on past VERIFIED keeps its status, and only gets the comment."""
    verdict = standing_verdict(evidence.verifications)
    why = verdict and _why_unfounded(evidence, verdict)
    if not (verdict and why) or _fresh_evidence(evidence, verdict):
        return None
    plan, status = verdict.plan, evidence.bug.status
    build = plan.evidence.build
    retraction = Retraction(plan.evidence.release, build, plan.action, why, verdict.marker)
    earlier = standing_verdict([each for each in evidence.verifications if each.id < verdict.id])
    # A VERIFIED of ours from before a sending back has to be earned again.
    before = evidence.workflow.on_qa if earlier else plan.old_status
    new_status = before if status == plan.new_status else None
    return Plan(evidence.bug.id, Action.TAKE_BACK, retraction, status, new_status)


def reaffirmed(evidence: BugEvidence) -> Verification | None:
    """If a verdict lost its evidence but other builds prove the same, the verdict citing those."""
    verdict = standing_verdict(evidence.verifications)
    if (
        verdict
        and _why_unfounded(evidence, verdict)
        and (grounds := _fresh_evidence(evidence, verdict))
    ):
        plan = replace(verdict.plan, evidence=grounds)
        return replace(verdict, plan=plan, state=WriteState.WRITTEN)
    return None


def _why_unfounded(evidence: BugEvidence, verdict: Verification) -> str | None:
    """Why a verdict no longer holds. A stream that cannot be read just now is no reason."""
    plan, is_verification = verdict.plan, verdict.plan.action is Action.VERIFY
    stands = evidence.stage is Stage.OPEN and evidence.bug.status == plan.new_status
    if not (evidence.stage is Stage.VERIFIED if is_verification else stands):
        return None
    for build in plan.evidence.cited:
        if why := evidence.discarded.get(build):
            return f"{build.name} no longer counts as evidence ({why})"
    is_unfounded = verdict.state is WriteState.UNFOUNDED
    is_retargeted = evidence.release and str(evidence.release) != plan.evidence.release
    if is_retargeted and (is_verification or is_unfounded):
        return f"it was judged in {plan.evidence.release}, and now targets {evidence.release}"
    if is_unfounded:
        return "the bug's target, its links or the builds changed before the update arrived"
    return None


def _fresh_evidence(evidence: BugEvidence, verdict: Verification) -> Proof | Disproof | None:
    grounds = verdict.plan.evidence
    if not isinstance(grounds, Disproof):
        return decide(evidence).proof
    if str(evidence.release) != grounds.release or grounds.link not in evidence.links:
        return None
    if grounds.last_green in evidence.discarded:
        return None
    for stream in evidence.live_streams:
        build = stream.newest_eligible
        if build and evidence.outcome(grounds.link, stream, build) is LinkOutcome.RED:
            return replace(grounds, red=CitedBuild.of(build))
    return None

"""What an ON_QA bug waits for, what happens to it next, and who does that."""

from dataclasses import dataclass, replace
from enum import StrEnum

from crdtrack.bugs.policy.outcomes import LinkOutcome
from crdtrack.model.bugs import Link
from crdtrack.verification.policy.conditions import decide
from crdtrack.verification.policy.plans import find_disproof
from crdtrack.verification.policy.verdicts import BugEvidence


class Group(StrEnum):
    VERIFIABLE = "verifiable"
    WAITING_FOR_BUILD = "waiting_for_build"
    NEEDS_OLDER_BUILD = "needs_older_build"
    """Its links pass, but one was never seen to fail."""
    NEEDS_PERSON = "needs_person"
    NO_CHECK = "no_check"


class Taker(StrEnum):
    QE = "qe"
    ASSIGNEE = "assignee"
    ADMIN = "admin"
    CRDTRACK = "crdtrack"


@dataclass(frozen=True)
class Standing:
    group: Group
    reason: str
    next_step: str
    taken_by: Taker = Taker.QE


_NO_BUILD_WILL_MEET = {
    "release_is_tracked": ("Give it one tracked release as its target.", Taker.ASSIGNEE),
    "bug_has_a_link": ("Put its links right.", Taker.QE),
    "changed_since_overruled": ("Verify it by hand, or send it back.", Taker.QE),
}
_A_BUILD_CAN_MEET = {
    "link_passes_now": ("Get the fix into a build.", Taker.ASSIGNEE),
    "link_failed_before": ("Name an older build that fails.", Taker.QE),
    "stream_is_fresh": ("Get its stream read again.", Taker.ADMIN),
}


def unlinked_standing(*, has_proposals: bool) -> Standing:
    step = "Confirm a link." if has_proposals else "Link it to a check, or verify it by hand."
    return Standing(Group.NO_CHECK, "It has no link.", step)


def mistyped_standing(link_field: str) -> Standing:
    reason = f"A token in its {link_field} is mistyped."
    return Standing(Group.NEEDS_PERSON, reason, "Correct the token.")


def linked_standing(evidence: BugEvidence) -> Standing:
    """By the evidence alone. `with_write` adds what crdtrack may do about it."""
    verdict = decide(evidence)
    if verdict.proof:
        reason = f"Its links pass in {verdict.proof.green.name}."
        return Standing(Group.VERIFIABLE, reason, "Verify it at the next sync.", Taker.CRDTRACK)
    unmet = [condition for condition in verdict.conditions if not condition.met]
    for condition in unmet:
        if step := _NO_BUILD_WILL_MEET.get(condition.name):
            return Standing(Group.NEEDS_PERSON, condition.message, *step)
    if disproof := find_disproof(evidence):
        reason = f"It fails QA: {disproof.link} fails in {disproof.red.name}."
        return Standing(Group.NEEDS_PERSON, reason, "Send it back to its assignee.")
    for link in evidence.links:
        outcomes = _outcomes(evidence, link)
        if outcomes and not {LinkOutcome.RED, LinkOutcome.GREEN} & set(outcomes):
            reason = f"In the newest build, {link} {outcomes[0]}."
            return Standing(Group.NEEDS_PERSON, reason, "Correct its link, or verify it by hand.")
    for name, step in _A_BUILD_CAN_MEET.items():
        for condition in (each for each in unmet if each.name == name):
            is_unproven = name == "link_failed_before"
            group = Group.NEEDS_OLDER_BUILD if is_unproven else Group.WAITING_FOR_BUILD
            return Standing(group, condition.message, *step)
    return Standing(
        Group.WAITING_FOR_BUILD, unmet[0].message, "Judge the next build.", Taker.CRDTRACK
    )


def with_write(
    standing: Standing, *, objection: str | None, problem: str | None, needs_approval: bool
) -> Standing:
    """`objection` is to the planned write, and `problem` is why one that was sent has failed."""
    if problem:
        step = "Mend that cause. Each sync tries the write again."
        return Standing(Group.NEEDS_PERSON, f"{standing.reason} {problem}", step, Taker.ADMIN)
    if objection and standing.group is Group.VERIFIABLE:
        reason = f"{standing.reason} crdtrack will not verify it: {objection}."
        return Standing(Group.NEEDS_PERSON, reason, "Verify it by hand.")
    if needs_approval:
        return replace(standing, next_step="Approve the planned write.", taken_by=Taker.QE)
    return standing


def _outcomes(evidence: BugEvidence, link: Link) -> list[LinkOutcome]:
    return [
        evidence.outcome(link, each, each.newest) for each in evidence.live_streams if each.newest
    ]

"""What an ON_QA bug waits for."""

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


_NO_BUILD_WILL_MEET = ("release_is_tracked", "bug_has_a_link", "changed_since_overruled")


def queue_group(evidence: BugEvidence) -> tuple[Group, str]:
    """The group of a bug that has links, and why."""
    verdict = decide(evidence)
    if verdict.proof:
        return Group.VERIFIABLE, f"Its links pass in {verdict.proof.green.name}."
    unmet = [condition for condition in verdict.conditions if not condition.met]
    for condition in unmet:
        if condition.name in _NO_BUILD_WILL_MEET:
            return Group.NEEDS_PERSON, condition.message
    if disproof := find_disproof(evidence):
        return Group.NEEDS_PERSON, f"It fails QA: {disproof.link} fails in {disproof.red.name}."
    for link in evidence.links:
        outcomes = _outcomes(evidence, link)
        if outcomes and not {LinkOutcome.RED, LinkOutcome.GREEN} & set(outcomes):
            return Group.NEEDS_PERSON, f"In the newest build, {link} {outcomes[0]}."
    for name, group in (
        ("link_passes_now", Group.WAITING_FOR_BUILD),
        ("link_failed_before", Group.NEEDS_OLDER_BUILD),
    ):
        for condition in unmet:
            if condition.name == name:
                return group, condition.message
    return Group.WAITING_FOR_BUILD, unmet[0].message


def _outcomes(evidence: BugEvidence, link: Link) -> list[LinkOutcome]:
    return [
        evidence.outcome(link, each, each.newest) for each in evidence.live_streams if each.newest
    ]

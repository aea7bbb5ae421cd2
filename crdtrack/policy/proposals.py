"""The links that a bug's text calls for. A wrong one could verify it, so doubt is stated."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.history import Subject
from crdtrack.policy.mentions import Mention, Names, Strength, faults_in

MOST_PER_BUG = 5

_CLONED = re.compile(r"\+\+\+ This bug was initially created as a clone of Bug #\d+ \+\+\+")


@dataclass(frozen=True)
class Proposal:
    link: Link
    reason: str
    doubt: str | None = None


def propose_links(
    bug: Bug, description: str, crds: Sequence[Names], failed: Collection[Subject]
) -> list[Proposal]:
    """The text must name both a CRD and a kind of fault. `failed` is all that ever failed."""
    faults_from, faults = "summary", faults_in(bug.summary)
    if not faults:
        faults_from, faults = "description", faults_in(f"{bug.summary}\n{description}")
    if not faults:
        return []
    named_in, named = _crds_named(bug, description, crds)
    subjects = [Subject(names.crd, check) for names in named for check in faults]
    # Of several readings, those that never failed would only hold the bug up.
    subjects = [subject for subject in subjects if subject in failed] or subjects
    if len(subjects) > MOST_PER_BUG:
        return []

    chosen = {names.crd: names for names in named if any(s.crd == names.crd for s in subjects)}
    doubt = None
    if len(chosen) > 1:
        doubt = "its text fits several CRDs"
    elif named_in == "description" and not all(_is_about(bug, n) for n in chosen.values()):
        if _CLONED.search(description):
            doubt = "it is a clone, so its description may be about another component"
        elif faults_from == "description":
            doubt = "its summary names neither the CRD nor the fault"

    def proposal(subject: Subject) -> Proposal:
        mention = named[chosen[subject.crd]]
        also = "and" if faults_from == named_in else f"and its {faults_from} says"
        reason = f'Its {named_in} says "{mention.words}" {also} "{faults[subject.check]}".'
        return Proposal(Link(bug.id, *subject, mention.path), reason, doubt)

    return list(map(proposal, subjects))


def _crds_named(
    bug: Bug, description: str, crds: Sequence[Names]
) -> tuple[str, dict[Names, Mention]]:
    """The summary comes first: a clone keeps its parent's description, whatever it is about."""
    if in_summary := _mentions(bug.summary, crds):
        # `oc explain consoles` fits two groups, and the description may say which.
        in_full = _mentions(description, list(in_summary), Strength.FULL_NAME)
        same_word = len({mention.words for mention in in_summary.values()}) == 1
        return "summary", {n: in_summary[n] for n in (same_word and in_full) or in_summary}
    named = _mentions(description, crds, Strength.RESOURCE) or _mentions(description, crds)
    return "description", {n: m for n, m in named.items() if _is_about(bug, n)} or named


def _mentions(
    text: str, crds: Sequence[Names], least: Strength = Strength.NAME
) -> dict[Names, Mention]:
    found = ((names, names.mention_in(text)) for names in crds)
    return {names: mention for names, mention in found if mention and mention.strength >= least}


def _is_about(bug: Bug, names: Names) -> bool:
    """As the component `openshift-controller-manager` is about OpenShiftControllerManager."""
    words = re.sub(r"[^a-z0-9]", "", f"{bug.summary}{bug.component}".lower())
    return not names.is_everyday_word and names.kind.lower() in words

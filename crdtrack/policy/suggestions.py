"""Whether a bug that someone has filed may be about a failure."""

import re
from dataclasses import dataclass

from crdtrack.model.history import Failure
from crdtrack.policy.mentions import Names, Strength, faults_in


@dataclass(frozen=True)
class Resemblance:
    score: int
    """Only for ordering."""
    reasons: tuple[str, ...]
    path: str
    """The field that the bug names, if any."""


def resemblance(
    failure: Failure, names: Names, summary: str, description: str
) -> Resemblance | None:
    """A name alone is in every pasted log, so it counts only as a resource in the summary."""
    parts = [("summary", summary, 2), ("description", description, 1)]
    named = [(part, weight, m) for part, text, weight in parts if (m := names.mention_in(text))]
    if not named:
        return None
    part, weight, mention = named[0]
    score = weight * (1 + mention.strength)
    reasons = [f'Its {part} names the CRD: "{mention.words}".']
    is_subject = part == "summary" and mention.strength >= Strength.RESOURCE

    check = failure.subject.check
    for part, text, weight in parts:
        if words := faults_in(text).get(check):
            score += 3 * weight
            reasons.append(f'Its {part} says "{words}", which is what {check} checks.')
            break
    if quoted := _finding_in(failure, f"{summary}\n{description}"):
        score += 3
        reasons.append(f'It has the finding\'s "{quoted}".')
    is_alike = len(reasons) > 1 or is_subject
    return Resemblance(score, tuple(reasons), mention.path) if is_alike else None


def _finding_in(failure: Failure, text: str) -> str | None:
    for finding in failure.findings:
        for words in (finding.field, finding.path):
            # `spec` and `status` are in every bug.
            if "." in words and re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text):
                return words
    return None

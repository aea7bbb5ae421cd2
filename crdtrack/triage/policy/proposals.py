"""What an ON_QA bug waits for, and the links that its text calls for.

A wrong link could verify the bug, so each proposal states its doubt.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.history import Failure, Subject

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+")
_CRD = r"(?:crds?|custom ?resource ?definitions?)"
_EXPLAIN = r"(?:oc|kubectl)\s+explain"
_ROOT_FIELDS = ("spec", "status", "metadata", "kind", "apiversion")
_BEFORE_A_RESOURCE = re.compile(
    rf"(?:{_EXPLAIN}(?:\s+--\S+)*\s+(?:(?:for|of|on)\s+)?|\b{_CRD}(?:/|\s+(?:for\s+)?))[`'\"]?$",
    re.IGNORECASE,
)
_AFTER_A_RESOURCE = re.compile(rf"[`'\"]?(?:[ -]operator(?:'s)?)?\s+{_CRD}\b", re.IGNORECASE)
_CONTEXT = 100
# For each check, ways to describe its fault. Every pattern of one way must occur.
_FAULTS: dict[str, list[tuple[str, ...]]] = {
    "explain": [(rf"\b{_EXPLAIN}\b",), (r"\bDESCRIPTION:\s+<empty>",)],
    "structural": [
        (r"\bnon[- ]?structural\w*|\bnot structural\b|\bstructural schema\b",),
        (r"\bmust not be empty at the root\b",),
    ],
    "admission": [(r'\bCustomResourceDefinition\S{0,30} \\?"[\w.-]{1,253}\\?" is invalid',)],
    "compatibility": [
        (r"\bbackwards?[- ]incompatible\b|\bbreaking (?:api |schema )?change", rf"\b{_CRD}\b")
    ],
    "fidelity": [
        (r"\bnullable\b", r"\bOLM\b|\binstall ?plans?\b"),
        (rf"\bOLM (?:drops|dropped|strips|stripped|prunes|pruned)\b(?=.{{0,80}}\b{_CRD}\b)",),
    ],
}
# Most bugs have none of these, and are spared the patterns.
_IN_ANY_FAULT = (
    *("explain", "<empty>", "structural", "at the root", "is invalid"),
    *("incompatible", "breaking", "nullable", "olm "),
)
MOST_PER_BUG = 5


class Strength(IntEnum):
    NAME = 1
    """A name that is no everyday word, such as `machinesets`."""
    RESOURCE = 2
    """Any name where a resource belongs, as in `oc explain builds` or `the Build CRD`."""
    FULL_NAME = 3


@dataclass(frozen=True)
class Mention:
    strength: Strength
    words: str
    path: str = ""
    """The field, if one follows the name wherever it occurs."""


@dataclass(frozen=True)
class Names:
    crd: str
    kind: str = ""
    others: tuple[str, ...] = ()
    """The singular and the short names."""

    @cached_property
    def long_names(self) -> tuple[str, ...]:
        """The plural and the kind, in lower case."""
        names: tuple[str, ...] = (self.crd.partition(".")[0].lower(), self.kind.lower())
        if "-" in names[0] and self.kind:
            names += (names[0].replace("-", ""),)
        return tuple(dict.fromkeys(filter(None, names)))

    @cached_property
    def is_everyday_word(self) -> bool:
        return len(_WORD.findall(self.kind)) < 2

    @cached_property
    def spellings(self) -> tuple[str, ...]:
        """Also `node maintenance` and `node-maintenance`."""
        apart = (joint.join(_WORD.findall(self.kind)).lower() for joint in " -")
        names = (*self.long_names, *apart, *map(str.lower, self.others))
        return tuple(dict.fromkeys(filter(None, names)))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        names = "|".join(map(re.escape, sorted(self.spellings, key=len, reverse=True)))
        return re.compile(
            rf"(?<![\w.-])({names})(?!\w|-(?!operator\b))((?:\.[\w-]+)*)", re.IGNORECASE
        )

    def search_terms(self) -> tuple[str, ...]:
        """Substrings that find the bugs which mention it, without every use of an everyday word."""
        terms = [self.crd]
        for name in self.spellings:
            if name in self.long_names and not self.is_everyday_word:
                terms.append(name)
            else:
                terms += [f"explain {name}", f"{name} crd", f"crd {name}"]
        return tuple(t for t in terms if not any(other != t and other in t for other in terms))

    def mention_in(self, text: str) -> Mention | None:
        lowered = text.lower()
        if not any(name in lowered for name in self.spellings):
            return None
        found = [m for match in self._pattern.finditer(text) if (m := self._mention(match))]
        if not found:
            return None
        best, paths = max(found, key=lambda m: m.strength), {m.path for m in found}
        return Mention(best.strength, best.words, best.path if len(paths) == 1 else "")

    def _mention(self, match: re.Match[str]) -> Mention | None:
        name, rest, text = match[1], match[2].removeprefix("."), match.string
        group = self.crd.partition(".")[2]
        if rest and rest.partition(".")[0].lower() not in _ROOT_FIELDS:
            # `networks.config` is short for a full name, and `networks.operator` is another's.
            if f"{group}.".startswith(f"{rest.lower()}.") or rest.lower().startswith(f"{group}."):
                return Mention(Strength.FULL_NAME, match[0])
            return None
        before = text[max(0, match.start() - _CONTEXT) : match.start()]
        if _BEFORE_A_RESOURCE.search(before) or _AFTER_A_RESOURCE.match(text, match.end()):
            return Mention(Strength.RESOURCE, name, rest)
        if name.lower() in self.long_names and not self.is_everyday_word:
            return Mention(Strength.NAME, name, rest)
        return None


def faults_in(text: str) -> dict[str, str]:
    """The checks whose faults the text speaks of, each with the words that do."""
    found: dict[str, str] = {}
    lowered = text.lower()
    if not any(word in lowered for word in _IN_ANY_FAULT):
        return found
    for check, ways in _FAULTS.items():
        for first, *others in ways:
            match = re.search(first, text, re.IGNORECASE)
            if match and all(re.search(other, text, re.IGNORECASE) for other in others):
                found[check] = " ".join(match[0].split())
                break
    return found


@dataclass(frozen=True)
class Proposal:
    link: Link
    reason: str
    doubt: str | None = None


def propose_links(
    bug: Bug,
    description: str,
    crds: Sequence[Names],
    failed: Collection[Subject],
    *,
    is_copied: bool,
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
        if is_copied:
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
    """Whether its summary or component spells the kind, as in `openshift-controller-manager`."""
    words = re.sub(r"[^a-z0-9]", "", f"{bug.summary}{bug.component}".lower())
    return not names.is_everyday_word and names.kind.lower() in words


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
    """How much a bug's text resembles the failure, and why.

    Every pasted log names CRDs, so a name alone counts only as a resource in the summary.
    """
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

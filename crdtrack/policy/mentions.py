"""Where people's words name a CRD, or the kind of fault that a check finds."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from crdtrack.schema.crd import Crd
from crdtrack.schema.documents import value_at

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

    @classmethod
    def of(cls, crd: Crd) -> "Names":
        kind, singular, short = (
            value_at(crd.document, "spec", "names", key)
            for key in ("kind", "singular", "shortNames")
        )
        others = [singular, *(short if isinstance(short, list) else [])]
        return cls(
            crd.name,
            kind if isinstance(kind, str) else "",
            tuple(name for name in others if name and isinstance(name, str)),
        )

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

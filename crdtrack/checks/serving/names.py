"""The names that a CRD claims. Within a group, the server gives each to the first that asks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from crdtrack.model.results import Finding, Severity, Variant
from crdtrack.model.variants import overlap
from crdtrack.schema.crd import Crd
from crdtrack.schema.documents import value_at

_WORDS = {"listKind": "list kind", "shortNames": "short name"}


class Claim(NamedTuple):
    group: str
    is_kind: bool
    """Kinds and list kinds share one pool. Plurals, singulars and short names share another."""
    name: str


class Member(NamedTuple):
    """A CRD of a target, as far as is needed to tell whose names it competes for."""

    crd: str
    claims: frozenset[Claim]
    variant: Variant
    operator: str | None
    version: str | None

    def is_installed_with(self, other: "Member") -> bool:
        """Two versions of one operator, as a catalog has them, replace each other."""
        if self.operator == other.operator and self.version != other.version:
            return False
        return self.crd != other.crd and overlap(self.variant, other.variant) is not None


def claims_of(crd: Crd) -> dict[Claim, str]:
    """Each with the key of `spec.names` that makes it. The CRD need not be decoded."""
    group, stated = (value_at(crd.document, "spec", key) for key in ("group", "names"))
    if not (isinstance(group, str) and isinstance(stated, dict)):
        return {}
    kind = stated["kind"] if isinstance(stated.get("kind"), str) else ""
    short = stated.get("shortNames")
    names: list[tuple[str, Any]] = [
        *(("shortNames", name) for name in (short if isinstance(short, list) else ())),
        ("singular", stated.get("singular") or kind.lower()),
        ("plural", stated.get("plural")),
        ("listKind", stated.get("listKind") or (kind and f"{kind}List")),
        ("kind", kind),
    ]
    return {
        Claim(group, key in ("kind", "listKind"), name): key
        for key, name in names
        if name and isinstance(name, str)
    }


def rivals_among(members: Sequence[Member]) -> dict[int, list[int]]:
    """By index: for each member that has any, the others that claim one of its names."""
    claimants: dict[Claim, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, member in enumerate(members):
        for claim in member.claims:
            claimants[claim][member.crd].append(index)
    rivals = {}
    for index, member in enumerate(members):
        # One copy of each other CRD is enough, and a catalog can have hundreds.
        found = {
            next((each for each in copies if member.is_installed_with(members[each])), None)
            for claim in member.claims
            for name, copies in claimants[claim].items()
            if name != member.crd
        }
        if others := sorted(each for each in found if each is not None):
            rivals[index] = others
    return rivals


def name_findings(crd: Crd, neighbours: Iterable[Crd]) -> Iterator[Finding]:
    yield from _clashes(crd, neighbours)
    names = crd.document.get("spec", {}).get("names", {})
    own = [names.get("plural"), names.get("singular") or names.get("kind", "").lower()]
    for key, taken in (("shortNames", set(own)), ("categories", set())):
        for name, times in Counter(names.get(key, ())).items():
            if times > 1 or name in taken:
                message = f"`{key}` repeats the name {name[:80]!r}; remove it."
                yield Finding("name-repeated", Severity.WARNING, message, field=f"spec.names.{key}")


def _clashes(crd: Crd, neighbours: Iterable[Crd]) -> Iterator[Finding]:
    own = claims_of(crd)
    shared: dict[str, set[Claim]] = defaultdict(set)
    for other in neighbours:
        if other.name != crd.name:
            shared[other.name] |= own.keys() & claims_of(other).keys()
    for name in sorted(name for name, claims in shared.items() if claims):
        claims = sorted(shared[name], key=lambda claim: (own[claim], claim.name))
        listed = " and ".join(
            f"the {_WORDS.get(own[claim], own[claim])} {claim.name[:80]!r}" for claim in claims
        )
        message = (
            f"{name} also claims {listed}, so whichever is created second is never established; "
            "rename one."
        )
        yield Finding("name-clash", Severity.ERROR, message, field=f"spec.names.{own[claims[0]]}")

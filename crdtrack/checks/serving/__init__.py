"""`serving`: once the CRD is created, is it served, can people apply it, and can they use it?"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from crdtrack.checks import server_view
from crdtrack.checks.base import Check, CheckInput
from crdtrack.checks.server_view import merged, schema_field
from crdtrack.checks.serving.installing import CA_BUNDLE_CHECKED, installing_findings
from crdtrack.checks.serving.values import value_findings
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity, Variant, overlap
from crdtrack.schema import eras
from crdtrack.schema.crd import EMBEDDED, PRESERVE, Crd, Schema, Version
from crdtrack.schema.decoding import OBJECT_META
from crdtrack.schema.documents import value_at

_CHANGES = frozenset({*server_view.CHANGES, *eras.OBJECT_CHANGES, CA_BUNDLE_CHECKED})
_WORDS = {"listKind": "list kind", "shortNames": "short name"}
_STEP = re.compile(r"\.((?:\\.|[^.\[\]\\*\s|{}$@,])+)|\['([^'.]+)'\]|\[(?:[-\d:*]+|\?\(.*?\))\]")
_ANYTHING: Schema = {PRESERVE: True}
_RESOURCE_FIELDS: dict[str, Schema] = {
    "apiVersion": {"type": "string"},
    "kind": {"type": "string"},
    "metadata": {"type": "object", "properties": dict.fromkeys(OBJECT_META.fields, _ANYTHING)},
}
# A `string` column prints any value. The others stay empty unless the value has their type.
_COLUMN_SHOWS = {
    "integer": ("integer", "number"),
    "number": ("integer", "number"),
    "boolean": ("boolean",),
    "date": ("string",),
}
_SCALE_TYPES = {
    "specReplicasPath": ("integer", "number"),
    "statusReplicasPath": ("integer", "number"),
    "labelSelectorPath": ("string",),
}


def _judge(given: CheckInput) -> Judgement:
    era = eras.era_of(given.kubernetes, _CHANGES)
    return server_view.judge_decoded(given.crd, era, lambda crd: _judgement(given, crd, era))


def _judgement(given: CheckInput, decoded: Crd, era: KubernetesVersion) -> Judgement:
    served = [version for version in decoded.versions if version.served]
    findings = [
        *name_findings(decoded, given.neighbours),
        *merged(_in_versions(decoded, served, era), among=served),
        *installing_findings(given.crd, decoded, era),
    ]
    if not served:
        message = "No version is served, so nobody can read or write an object; serve one."
        findings.append(Finding("nothing-served", Severity.WARNING, message, field="spec.versions"))
    findings.sort(key=lambda finding: finding.severity)
    fails = any(finding.severity is Severity.ERROR for finding in findings)
    return Judgement(Outcome.FAIL if fails else Outcome.PASS, tuple(findings))


def _in_versions(
    crd: Crd, served: list[Version], era: KubernetesVersion
) -> list[tuple[Version, Finding]]:
    prunes = era >= eras.STRUCTURAL_SCHEMAS and not crd.preserves_unknown_fields
    found = []
    for version in served:
        findings = list(pointer_findings(crd, version, prunes=prunes))
        if version.schema:
            field = schema_field(crd, version)
            findings += value_findings(version.schema, field, era, prunes)
        found += [(version, finding) for finding in findings]
    return found


CHECK = Check(
    name="serving",
    version=1,
    summary="The CRD would be served, and people can apply it and use each of its fields.",
    behaviour=lambda kubernetes: str(eras.era_of(kubernetes, _CHANGES)),
    judge=_judge,
    needs_neighbours=True,
)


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


def pointer_findings(crd: Crd, version: Version, *, prunes: bool) -> Iterator[Finding]:
    root = (version.schema or _ANYTHING) | {EMBEDDED: True}
    columns, field = _stated(crd, version, "additionalPrinterColumns")
    yield from _columns(columns or [], field, root, prunes)
    subresources, field = _stated(crd, version, "subresources")
    if subresources and "status" in subresources and _at(root, ".status", prunes) is None:
        message = (
            "The schema has no `status`, so all that is written to `/status` is dropped; "
            "declare it, or remove the subresource."
        )
        yield _warning("status-undeclared", message, f"{field}.status", "status")
    for key, path in (subresources or {}).get("scale", {}).items():
        if problem := _problem(root, path, _SCALE_TYPES[key], prunes):
            message = f"`{key}` of `/scale` {problem}; point it at the right field."
            yield _warning("scale-points-nowhere", message, f"{field}.scale.{key}")


def _stated(crd: Crd, version: Version, key: str) -> tuple[Any, str]:
    """What holds for a version, and where the file says so: v1beta1 can for all at once."""
    spec = crd.document["spec"]
    for index, entry in enumerate(spec.get("versions", ())):
        if entry.get("name", "") == version.name and key in entry:
            return entry[key], f"spec.versions[{index}].{key}"
    return spec.get(key), f"spec.{key}"


def _columns(columns: list[Any], field: str, root: Schema, prunes: bool) -> Iterator[Finding]:
    for index, column in enumerate(columns):
        path = column.get("jsonPath") or column.get("JSONPath", "")
        if problem := _problem(root, path, _COLUMN_SHOWS.get(column.get("type")), prunes):
            name = column.get("name", "")[:80]
            message = f"The printer column {name!r} {problem}, so it is always empty; correct it."
            yield _warning("column-points-nowhere", message, f"{field}[{index}]")
    # kubectl prints headings in upper case, after a NAME of its own.
    headings = Counter(["NAME", *(column.get("name", "").upper() for column in columns)])
    for heading, times in headings.items():
        if times > 1:
            message = f"`kubectl get` shows {times} columns headed {heading[:80]!r}; rename one."
            yield _warning("name-repeated", message, field)


def _problem(root: Schema, path: str, types: tuple[str, ...] | None, prunes: bool) -> str | None:
    schema = _at(root, path, prunes)
    if schema is None:
        return f"reads {path[:120]!r}, which the schema does not have"
    if types and schema.get("type", types[0]) not in types:
        return f"reads {path[:120]!r}, whose type is {schema['type'][:20]}"
    return None


def _at(schema: Schema, path: str, prunes: bool) -> Schema | None:
    """The schema at a JSONPath, or None if no object has a value there."""
    position, keeps = 0, not prunes
    while position < len(path):
        step = _STEP.match(path, position)
        if step is None or schema is _ANYTHING:
            return _ANYTHING
        position, keeps = step.end(), keeps or PRESERVE in schema
        if name := step[1] or step[2]:
            found = _field(schema, name.replace("\\", ""), keeps)
            keeps = not prunes
        else:
            found = schema.get("items", _ANYTHING) if _may_be(schema, "array") else None
        if found is None:
            return None
        schema = found if isinstance(found, dict) else _ANYTHING
    return schema


def _field(schema: Schema, name: str, keeps_unknown: bool) -> Any:
    if EMBEDDED in schema and name in _RESOURCE_FIELDS:
        return _RESOURCE_FIELDS[name]
    if not _may_be(schema, "object"):
        return None
    if name in schema.get("properties", ()):
        return schema["properties"][name]
    rest = schema.get("additionalProperties", keeps_unknown)
    return None if rest is False else rest


def _may_be(schema: Schema, type_: str) -> bool:
    return bool(schema.get("type", type_) == type_)


def _warning(rule: str, message: str, field: str, path: str = "") -> Finding:
    return Finding(rule, Severity.WARNING, message, path, field)

"""`fidelity`: whether the CRD that was installed is the one that was declared."""

from collections.abc import Iterator
from itertools import takewhile
from operator import eq
from typing import Any

from crdtrack.checks.base import Check, CheckInput, Reference
from crdtrack.checks.server_view import merged, schema_field
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity, overlap
from crdtrack.schema import decoding, eras
from crdtrack.schema.crd import V1, V1BETA1, Crd, Version, to_v1
from crdtrack.schema.decoding import Undecodable, decode
from crdtrack.schema.objects.values import keyword_identity, shown
from crdtrack.schema.walk import Node

_JUNCTORS = ("allOf", "anyOf", "oneOf")
_HOLD_ONE_SCHEMA = ("items", "additionalProperties", "not")
_VERSION_FLAGS = ("served", "storage", "deprecated")
_VERSION_SETTINGS = (
    *_VERSION_FLAGS,
    *("deprecationWarning", "subresources", "additionalPrinterColumns", "selectableFields"),
)
_QUOTED = 100
_HIDING = ("version-lost", "schema-lost", "field-lost")
"""What lay inside these is not listed."""


def _judge(given: CheckInput) -> Judgement:
    candidates = _candidates(given.crd, given.references)
    if not candidates:
        message = "No CRD of this name was declared, so there is nothing to compare it with."
        return _unjudged(Outcome.SKIP, Finding("not-declared", Severity.WARNING, message))
    first, *others = (_compare(given, declared) for declared in candidates)
    if any(other != first for other in others):
        message = "Several CRDs of this name were declared, and they differ; give only one."
        return _unjudged(Outcome.ERROR, Finding("declared-ambiguous", Severity.ERROR, message))
    return first


def _candidates(installed: Crd, references: tuple[Crd, ...]) -> list[Crd]:
    present = [crd for crd in references if not crd.is_absent]
    same = [crd for crd in present if crd.variant == installed.variant]
    return same or [crd for crd in present if overlap(crd.variant, installed.variant)] or present


def _compare(given: CheckInput, declared: Crd) -> Judgement:
    # A dump does not say which server it is from, but that server took the declared CRD.
    assumed = eras.newest_serving(declared.api_version)
    era = eras.era_of(assumed if given.kubernetes_assumed else given.kubernetes, decoding.CHANGES)
    side = "installed"
    try:
        installed = _decoded(given.crd, era)
        side = "declared"
        findings = _differences(_decoded(declared, era), installed, era)
    except (Undecodable, RecursionError) as error:
        cause = error if isinstance(error, Undecodable) else "it is nested too deeply"
        message = f"The {side} CRD cannot be decoded: {cause}."
        return _unjudged(Outcome.ERROR, Finding("undecodable", Severity.ERROR, message))
    fails = any(finding.severity is Severity.ERROR for finding in findings)
    complete = not any(
        finding.rule in _HIDING or finding.field.endswith(_HOLD_ONE_SCHEMA) for finding in findings
    )
    return Judgement(Outcome.FAIL if fails else Outcome.PASS, findings, complete)


def _decoded(crd: Crd, era: KubernetesVersion) -> Crd:
    if crd.api_version not in (V1, V1BETA1):
        raise Undecodable(f"its apiVersion is {shown(crd.api_version)}")
    decoded = decode(crd, era)
    if not decoded.versions:
        raise Undecodable("it has no versions")
    return decoded


def _differences(declared: Crd, installed: Crd, era: KubernetesVersion) -> tuple[Finding, ...]:
    found: list[tuple[Version | None, Finding]] = []
    found += ((None, finding) for finding in _setting_differences(declared, installed, era))
    before = {version.name: version for version in declared.versions}
    after = {version.name: version for version in installed.versions}
    for name in before | after:
        if name in before and name in after:
            differences = _schema_differences(before[name], after[name], installed)
            found += ((after[name], finding) for finding in differences)
        else:
            finding = _one_sided("version", f"Version {name}", name in before, "", "spec.versions")
            found.append((None, finding))
    return merged(found, among=installed.versions)


def _setting_differences(declared: Crd, installed: Crd, era: KubernetesVersion) -> list[Finding]:
    names = {version.name for version in declared.versions}
    names &= {version.name for version in installed.versions}
    before, after = _settings(declared, names, era), _settings(installed, names, era)
    findings = []
    for key, (field, value) in after.items():
        stated = before[key][1]
        if keyword_identity("", stated) != keyword_identity("", value):
            # An installer is meant to set up conversion webhooks.
            severity = Severity.WARNING if key == "`conversion.strategy`" else Severity.ERROR
            message = _changed(key, stated, value)
            findings.append(Finding("setting-changed", severity, message, field=field))
    return findings


def _settings(crd: Crd, versions: set[str], era: KubernetesVersion) -> dict[str, tuple[str, Any]]:
    """What lies outside the schemas, with the server's defaults: each one's field and value."""
    spec = to_v1(crd).document["spec"]
    names = spec.get("names", {})
    kind = names.get("kind", "")
    names = {"singular": kind.lower(), "listKind": f"{kind}List"} | names
    stated = {
        "group": spec.get("group"),
        "scope": spec.get("scope"),
        "preserveUnknownFields": crd.preserves_unknown_fields or era < eras.STRUCTURAL_SCHEMAS,
        "conversion.strategy": spec.get("conversion", {}).get("strategy", "None"),
    }
    for key in ("plural", "singular", "kind", "listKind", "shortNames", "categories"):
        stated[f"names.{key}"] = names.get(key)
    settings = {f"`{key}`": (f"spec.{key}", value) for key, value in stated.items()}
    for index, version in enumerate(spec["versions"]):
        for key in _VERSION_SETTINGS if version.get("name") in versions else ():
            value = version.get(key) or (False if key in _VERSION_FLAGS else None)
            if isinstance(value, list) and key == "additionalPrinterColumns":
                value = [{"priority": 0} | column for column in value]
            label = f"`{key}` of version {version['name']}"
            settings[label] = f"spec.versions[{index}].{key}", value
    return settings


def _schema_differences(declared: Version, installed: Version, crd: Crd) -> Iterator[Finding]:
    field = schema_field(crd, installed)
    if not (declared.schema and installed.schema):
        if declared.schema or installed.schema:
            yield _one_sided("schema", "The schema", bool(declared.schema), "", field)
        return
    pending = [(Node(declared.schema), Node(installed.schema, field))]
    while pending:
        before, after = pending.pop()
        yield from _field_differences(before, after)
        yield from _keyword_differences(before, after)
        pending += reversed(list(_pairs(before, after)))


def _pairs(before: Node, after: Node) -> Iterator[tuple[Node, Node]]:
    """The schemas directly inside these two that stand in the same place."""
    theirs = {
        node.field.removeprefix(after.field): node for node in after.children() + after.clauses()
    }
    for node in before.children() + before.clauses():
        step = node.field.removeprefix(before.field)
        keyword = step[1:].partition("[")[0]
        if step in theirs and _compared_inside(keyword, before, after):
            yield node, theirs[step]


def _compared_inside(keyword: str, before: Node, after: Node) -> bool:
    one, other = before.schema.get(keyword), after.schema.get(keyword)
    if keyword in _JUNCTORS:
        return bool(one and other and len(one) == len(other))
    if keyword in _HOLD_ONE_SCHEMA:
        return isinstance(one, dict) and isinstance(other, dict)
    return keyword == "properties"


def _field_differences(before: Node, after: Node) -> Iterator[Finding]:
    declared, installed = before.schema.get("properties", {}), after.schema.get("properties", {})
    for name in declared | installed:
        if (name in declared) != (name in installed):
            node = after.property(name)
            yield _one_sided("field", "The field", name in declared, node.path, node.field)


def _keyword_differences(before: Node, after: Node) -> Iterator[Finding]:
    for keyword in before.schema | after.schema:
        if _compared_inside(keyword, before, after):
            continue
        declared, installed = before.schema.get(keyword), after.schema.get(keyword)
        if keyword_identity(keyword, declared) == keyword_identity(keyword, installed):
            continue
        field = f"{after.field}.{keyword}"
        if declared is None or installed is None:
            what = f"`{keyword}: {shown(installed if declared is None else declared)}`"
            yield _one_sided("keyword", what, installed is None, after.path, field)
        else:
            message = _changed(f"`{keyword}`", declared, installed)
            yield Finding("keyword-changed", Severity.ERROR, message, after.path, field)


def _one_sided(noun: str, what: str, is_lost: bool, path: str, field: str) -> Finding:
    if is_lost:
        message = f"{what} was declared but not installed; the installer must keep it."
        return Finding(f"{noun}-lost", Severity.ERROR, message, path, field)
    message = f"{what} was installed but not declared; the installer must not add it."
    return Finding(f"{noun}-added", Severity.ERROR, message, path, field)


def _changed(what: str, declared: Any, installed: Any) -> str:
    one, other = _contrasted(declared, installed)
    return f"{what} was declared as {one} but installed as {other}; the installer must keep it."


def _contrasted(declared: Any, installed: Any) -> tuple[str, str]:
    """Both values, cut so that the place where they part is in view."""
    one, other = ("unset" if each is None else shown(each, 2**31) for each in (declared, installed))
    same = sum(1 for _ in takewhile(bool, map(eq, one, other)))
    start = same - 30 if max(len(one), len(other)) > _QUOTED and same > 40 else 0

    def cut(text: str) -> str:
        end = start + _QUOTED
        return ("..." if start else "") + text[start:end] + ("..." if len(text) > end else "")

    return cut(one), cut(other)


def _unjudged(outcome: Outcome, finding: Finding) -> Judgement:
    return Judgement(outcome, (finding,), complete=False)


CHECK = Check(
    name="fidelity",
    version=1,
    summary="The CRD that was installed is the one that was declared.",
    behaviour=lambda kubernetes: str(eras.era_of(kubernetes, decoding.CHANGES)),
    judge=_judge,
    reference=Reference.DECLARED,
)

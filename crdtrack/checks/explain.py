"""`explain`: whether `oc explain` shows a description of the resource, and if not, why."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from crdtrack.checks import server_view, structural
from crdtrack.checks.base import Check, CheckInput
from crdtrack.checks.server_view import (
    PlacedSchema,
    every_node,
    judge_decoded,
    must_be_structural,
    placed_schemas,
    unserved_api,
)
from crdtrack.checks.structural import UNSUPPORTED_KEYWORD, Violation, find_violations
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.model.text import count, did_you_mean
from crdtrack.schema import eras
from crdtrack.schema.crd import PRESERVE, V1, V1BETA1, Crd, Version
from crdtrack.schema.walk import Node, Role

_PUBLISHING_CHANGES = (
    eras.STRUCTURAL_SCHEMAS,
    eras.PRESERVED_ROOT_UNPUBLISHED,
    eras.UNPRUNED_CRD_UNPUBLISHED,
    eras.V1_SERVED,
    eras.PUBLISHING_SETTLED,
    eras.PRESERVED_ARRAYS_MENDED,
    eras.EXPLAIN_READS_OPENAPI_V3,
)
"""Every change that publishing depends on."""
SHOWS_NOTHING = "`oc explain` shows nothing"
"""Messages are quoted alone in bug reports, so each opens with what the user sees."""
_TYPES = ("array", "boolean", "integer", "number", "object", "string")
_CHANGES = frozenset({*server_view.CHANGES, *structural.RULE_CHANGES, *_PUBLISHING_CHANGES})
_VERSION_NAME = re.compile(r"v([0-9]{1,18})(?:(alpha|beta)([0-9]{1,18}))?")
_STABILITY = (None, "beta", "alpha")
_NO_DESCRIPTION = "no-description"


class Obstacles(NamedTuple):
    """What is wrong in one schema, by the versions of the CRD that it leaves unexplained."""

    for_all: list[Finding]
    for_this: list[Finding]


def unpruned(crd: Crd, era: KubernetesVersion) -> Iterator[Finding]:
    """The one obstacle that lies outside the schema."""
    hides = eras.UNPRUNED_CRD_UNPUBLISHED <= era < eras.EXPLAIN_READS_OPENAPI_V3
    if crd.preserves_unknown_fields and _is_created_as_v1(crd):
        message = (
            f"{SHOWS_NOTHING}: the API server refuses a v1 CRD with "
            "`spec.preserveUnknownFields`; remove it."
        )
    elif crd.preserves_unknown_fields and hides and not _publishes_non_structural(era):
        message = (
            f"{SHOWS_NOTHING}: from Kubernetes 1.15.4 no schema is published while unknown fields "
            "are preserved, as v1beta1 does by default; set `spec.preserveUnknownFields: false`."
        )
    else:
        return
    yield Finding(
        "unknown-fields-preserved", Severity.ERROR, message, field="spec.preserveUnknownFields"
    )


def find_obstacles(crd: Crd, placed: PlacedSchema, era: KubernetesVersion) -> Obstacles:
    root = Node(placed.schema, placed.field)
    for_all = list(_arrays_without_items(root, era))
    for_this = list(_preserved_root(root, era))
    if violations := find_violations(placed.schema, era):
        if _refused_for(crd, violations, era):
            for_all.append(_not_structural(placed, violations))
        elif _unpublished_for(violations, era):
            for_this.append(_not_structural(placed, violations))
    # v1 refuses an unknown type. Servers that published one left the client unable to parse any.
    spoils_all = _is_created_as_v1(crd) or era < eras.V1_SERVED
    (for_all if spoils_all else for_this).extend(_misspelt_types(root, era))
    return Obstacles([placed.located(finding) for finding in for_all], for_this)


def _is_created_as_v1(crd: Crd) -> bool:
    """A cluster shows every CRD in v1, even one that was created under v1beta1's laxer rules."""
    return crd.api_version == V1 and not _is_dump(crd)


def _is_dump(crd: Crd) -> bool:
    return "uid" in crd.document.get("metadata", {})


def _publishes_non_structural(era: KubernetesVersion) -> bool:
    return era < eras.STRUCTURAL_SCHEMAS or eras.V1_SERVED <= era < eras.PUBLISHING_SETTLED


def _refused_for(crd: Crd, violations: list[Violation], era: KubernetesVersion) -> bool:
    if _is_dump(crd):
        return False
    if any(violation.always_refused for violation in violations):
        return True
    return era >= eras.STRUCTURAL_SCHEMAS and must_be_structural(crd)


def _unpublished_for(violations: list[Violation], era: KubernetesVersion) -> bool:
    if any(violation.rule == UNSUPPORTED_KEYWORD for violation in violations):
        return era >= eras.STRUCTURAL_SCHEMAS
    return not _publishes_non_structural(era)


def _not_structural(placed: PlacedSchema, violations: list[Violation]) -> Finding:
    first, others = violations[0], len(violations) - 1
    where = f"At {first.path}: " if first.path else ""
    rest = f" The `structural` check lists {count(others, 'other violation')}." if others else ""
    message = (
        f"{SHOWS_NOTHING}: the schema is not structural, so it is not published. "
        f"{where}{first.message}{rest}"
    )
    return Finding("not-structural", Severity.ERROR, message, field=placed.field)


def _preserved_root(root: Node, era: KubernetesVersion) -> Iterator[Finding]:
    hides = eras.PRESERVED_ROOT_UNPUBLISHED <= era < eras.EXPLAIN_READS_OPENAPI_V3
    if hides and root.schema.get(PRESERVE):
        message = (
            f"{SHOWS_NOTHING}: before Kubernetes 1.27 it gets no schema whose root has "
            f"`{PRESERVE}`; move it down to the fields that need it."
        )
        field = f"{root.field}.{PRESERVE}"
        yield Finding("root-preserves-unknown-fields", Severity.ERROR, message, field=field)


def _misspelt_types(root: Node, era: KubernetesVersion) -> Iterator[Finding]:
    for node in every_node(root.schema):
        stated = node.schema.get("type", "object")
        if stated not in _TYPES and (era >= eras.V1_SERVED or not node.is_in_junctor()):
            fix = did_you_mean(stated[:40].lower(), _TYPES) or f"; use one of {', '.join(_TYPES)}."
            message = (
                f"{SHOWS_NOTHING}: the schema is hidden, as `{stated[:40]}` is not a type{fix}"
            )
            field = f"{root.field}{node.field}.type"
            yield Finding("type-unknown", Severity.ERROR, message, node.path, field)


def _arrays_without_items(root: Node, era: KubernetesVersion) -> Iterator[Finding]:
    """The client cannot parse an OpenAPI v2 document that holds one, so it explains nothing."""
    if not eras.PRESERVED_ROOT_UNPUBLISHED <= era < eras.PRESERVED_ARRAYS_MENDED:
        return
    lacking_is_published = _publishes_non_structural(era)
    pending = [root]
    while pending:
        node = pending.pop()
        schema = node.schema
        if "nullable" in schema or (PRESERVE in schema and schema.get("type") != "array"):
            # Such a field is published without its properties and items.
            pending += filter(None, [node.map_value()])
        elif PRESERVE in schema:
            message = (
                f"{SHOWS_NOTHING}, for any resource: until Kubernetes 1.18.13 and 1.19.5 an array "
                f"with `{PRESERVE}` is published without its items; move it under `items`."
            )
            yield Finding("array-unparsable", Severity.ERROR, message, node.path, node.field)
        elif lacking_is_published and schema.get("type") == "array" and "items" not in schema:
            message = f"{SHOWS_NOTHING}, for any resource: an array has no `items`; add them."
            yield Finding("array-unparsable", Severity.ERROR, message, node.path, node.field)
        else:
            pending += reversed(node.children())


def judge_version(name: str, given: CheckInput) -> Judgement:
    """For `explain --api-version`. Without a name, for the version that it shows by default."""
    era = eras.era_of(given.kubernetes, _CHANGES)
    unserved = unserved_api(given.crd, era)
    if unserved and given.crd.api_version in (V1, V1BETA1):
        finding = replace(unserved, message=f"{SHOWS_NOTHING}: {unserved.message}")
        return Judgement(Outcome.FAIL, (finding,), complete=False)
    return judge_decoded(given.crd, era, lambda crd: _judgement(crd, name, era))


def served_versions(crd: Crd) -> list[Version]:
    """The preferred one first."""
    return sorted((version for version in crd.versions if version.served), key=_priority)


def _judgement(crd: Crd, name: str, era: KubernetesVersion) -> Judgement:
    served = sorted(served_versions(crd), key=lambda version: version.name != name)
    if not served:
        message = f"{SHOWS_NOTHING}: no version is served; set `served: true` on one."
        finding = Finding("no-served-version", Severity.ERROR, message, field="spec.versions")
        return Judgement(Outcome.FAIL, (finding,), complete=False)

    preferred, *others = served
    schemas = placed_schemas(crd)
    found = {placed.field: find_obstacles(crd, placed, era) for placed in schemas}
    hidden_by = [*unpruned(crd, era), *(one for each in found.values() for one in each.for_all)]

    def causes(version: Version) -> list[Finding]:
        placed = _schema_of(version, schemas)
        if placed is None:
            return [_no_schema(version)]
        return found[placed.field].for_this + _no_description(placed)

    shown = _schema_of(preferred, schemas)
    errors = hidden_by + causes(preferred)
    warnings = [
        _demoted(finding, version)
        for version in others
        if shown is None or _schema_of(version, schemas) is not shown
        for finding in causes(version)
    ]
    if shown:
        warnings += _undescribed_fields(shown)
    published = all(finding.rule == _NO_DESCRIPTION for finding in errors)
    return Judgement(Outcome.FAIL if errors else Outcome.PASS, (*errors, *warnings), published)


def _priority(version: Version) -> tuple[int, int, int, str]:
    """Kubernetes prefers stable to beta to alpha, then higher numbers; other names come last."""
    match = _VERSION_NAME.fullmatch(version.name)
    if not match:
        return len(_STABILITY), 0, 0, version.name
    return _STABILITY.index(match[2]), -int(match[1]), -int(match[3] or 0), ""


def _schema_of(version: Version, schemas: list[PlacedSchema]) -> PlacedSchema | None:
    if version.schema is None:
        return None
    # Equal schemas of a v1 CRD are kept once.
    return next((placed for placed in schemas if placed.schema is version.schema), schemas[0])


def _no_schema(version: Version) -> Finding:
    message = (
        f"{SHOWS_NOTHING}: version {version.name} has no schema; "
        "add an `openAPIV3Schema` with a description."
    )
    return Finding("no-schema", Severity.ERROR, message)


def _no_description(placed: PlacedSchema) -> list[Finding]:
    if placed.schema.get("description", "").strip():
        return []
    message = (
        "`oc explain` shows no description: the resource has none; "
        "add `description` at the root of its schema."
    )
    return [Finding(_NO_DESCRIPTION, Severity.ERROR, message, field=f"{placed.field}.description")]


def _demoted(finding: Finding, version: Version) -> Finding:
    message = f"With --api-version {version.name}: {finding.message}"
    return replace(finding, severity=Severity.WARNING, message=message)


def _undescribed_fields(placed: PlacedSchema) -> Iterator[Finding]:
    for node in every_node(placed.schema):
        if node.role is not Role.PROPERTY or _is_described(node) or node.is_in_junctor():
            continue
        # The server describes a resource's own fields itself.
        if not any(map(Node.is_resource_field, node.lineage())):
            message = "The field has no description; add one."
            field = f"{placed.field}{node.field}.description"
            yield Finding("field-undescribed", Severity.WARNING, message, node.path, field)


def _is_described(node: Node) -> bool:
    """`explain` describes an array or a map by its elements too."""
    if node.schema.get("description", "").strip():
        return True
    element = node.item() or node.map_value()
    return element is not None and _is_described(element)


CHECK = Check(
    name="explain",
    version=3,
    summary="`oc explain` shows a description of the resource.",
    behaviour=lambda kubernetes: str(eras.era_of(kubernetes, _CHANGES)),
    judge=partial(judge_version, ""),
)

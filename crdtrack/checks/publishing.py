"""What keeps a schema from reaching `oc explain`, by Kubernetes era."""

from collections.abc import Iterator
from typing import NamedTuple

from crdtrack.checks.server_view import PlacedSchema, every_node, must_be_structural
from crdtrack.checks.violations import UNSUPPORTED_KEYWORD, Violation, find_violations
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Severity
from crdtrack.model.text import count, did_you_mean
from crdtrack.schema import eras
from crdtrack.schema.crd import V1, Crd
from crdtrack.schema.extensions import PRESERVE
from crdtrack.schema.walk import Node

CHANGES = (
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

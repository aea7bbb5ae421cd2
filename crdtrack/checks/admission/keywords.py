"""The keywords that a schema may use, and where. These rules hold even if it is not structural."""

from collections.abc import Iterator

from crdtrack.checks.admission.causes import choice_problem, quoted
from crdtrack.checks.admission.dropped import Dropped
from crdtrack.checks.admission.lists import LIST_KEYWORDS, list_causes
from crdtrack.checks.admission.request import Demands
from crdtrack.checks.server_view import every_node
from crdtrack.checks.violations import (
    UNSUPPORTED_KEYWORD,
    Violation,
    unsupported_keywords,
    violation_at,
)
from crdtrack.schema import eras
from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import EMBEDDED, PRESERVE, VALIDATIONS
from crdtrack.schema.walk import Node, Role, walk

_TYPES = ("object", "array", "string", "integer", "number", "boolean")
_BESIDE_STATUS = frozenset(
    {"type", "description", "title", "format", "example", "externalDocs", "pattern"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "items"}
    | {"properties", "required", PRESERVE, VALIDATIONS}
)
_HARMLESS = (_BESIDE_STATUS | {"nullable"}) - {"uniqueItems", "items", PRESERVE, VALIDATIONS}
_RESTRICTED = frozenset({"uniqueItems", "enum", "additionalProperties", "default", EMBEDDED})


def root_causes(
    schema: Schema, empty: list[Dropped], demands: Demands, has_status: bool
) -> Iterator[Violation]:
    root = Node(schema)
    extra = {*schema, *(dropped.key for dropped in empty if not dropped.steps)} - _BESIDE_STATUS
    if demands.era < eras.REVIEW_VERSIONS:
        extra -= {"nullable"}
    elif "nullable" in schema:
        message = "The root cannot be nullable; remove it."
        yield violation_at(root, "nullable", "root-nullable", message)
    if not has_status:
        return
    # The server stops at the first offence, and comes to these three before the type.
    if schema.get("type", "object") != "object" and extra.isdisjoint(("id", "$schema", "$ref")):
        message = "With the status subresource the root must be an object; set `type: object`."
        yield violation_at(root, "type", "root-keyword-with-status", message)
    elif extra:
        names = ", ".join(f"`{keyword}`" for keyword in sorted(extra))
        message = f"With the status subresource the root cannot have {names}; move it into `spec`."
        yield violation_at(root, "", "root-keyword-with-status", message)


def keyword_causes(schema: Schema, demands: Demands) -> Iterator[Violation]:
    pending = list(every_node(schema))
    while pending:
        node = pending.pop()
        keywords = node.schema
        if keywords.get("type", "object") not in _TYPES:
            yield from _unknown_type(node, demands)
        if keywords.keys() <= _HARMLESS:
            continue
        if refused := [found for found in unsupported_keywords(node) if found.always_refused]:
            yield from refused
            pending += (below for inner in _unwalked(node) for below in walk(inner, clauses=True))
        if not _RESTRICTED.isdisjoint(keywords):
            yield from _forbidden(node, demands)
        if not LIST_KEYWORDS.isdisjoint(keywords):
            yield from list_causes(node, demands)
        if VALIDATIONS in keywords:
            from crdtrack.checks.admission.cel import rule_causes

            yield from rule_causes(node)


def empty_causes(empty: list[Dropped]) -> Iterator[Violation]:
    for dropped in empty:
        is_looked_at = {"patternProperties", "additionalItems"}.isdisjoint(dropped.steps)
        if is_looked_at and dropped.key in ("$ref", "dependencies"):
            field, path = dropped.place(in_schema=True)
            message = f"Kubernetes does not support `{dropped.key}`, even if empty; remove it."
            yield Violation(field, UNSUPPORTED_KEYWORD, path, message)


def _unknown_type(node: Node, demands: Demands) -> Iterator[Violation]:
    stated = node.schema["type"]
    if stated == "null":
        message = f"The type cannot be {quoted(stated)}; give another, with `nullable: true`."
        yield violation_at(node, "type", "type-unknown", message)
    elif demands.is_strict:
        for message in choice_problem("The type", stated, _TYPES):
            yield violation_at(node, "type", "type-unknown", message)


def _unwalked(node: Node) -> Iterator[Node]:
    """The schemas inside unsupported keywords, which the server judges all the same."""
    items = node.schema.get("items")
    holders = {keyword: node.schema.get(keyword, {}) for keyword in ("definitions", "dependencies")}
    holders["items"] = dict(enumerate(items)) if isinstance(items, list) else {}
    for keyword, members in holders.items():
        for key, schema in members.items():
            if isinstance(schema, dict):
                yield Node(schema, f"{node.field}.{keyword}[{key}]", node.path, Role.CLAUSE, node)


def _forbidden(node: Node, demands: Demands) -> Iterator[Violation]:
    schema = node.schema
    if "uniqueItems" in schema:
        message = "Kubernetes forbids `uniqueItems`; use `x-kubernetes-list-type: set`."
        yield violation_at(node, "uniqueItems", "unique-items", message)
    if None in schema.get("enum", ()) and demands.era < eras.NULL_IN_ENUMS:
        message = "Before Kubernetes 1.23 the server stumbles over null in an enum; remove it."
        yield violation_at(node, "enum", "enum-null", message)
    if "properties" in schema and schema.get("additionalProperties", True) is not True:
        message = "An object cannot have both `properties` and `additionalProperties`; remove one."
        yield violation_at(node, "additionalProperties", "properties-and-map", message)
    if "default" in schema and (problem := _default_problem(node, demands)):
        yield violation_at(node, "default", "default-forbidden", problem)
    if EMBEDDED in schema and any(map(Node.is_resource_field, node.lineage())):
        message = f"A resource cannot be embedded in another's metadata; remove `{EMBEDDED}`."
        yield violation_at(node, EMBEDDED, "embedded-in-metadata", message)


def _default_problem(node: Node, demands: Demands) -> str:
    if not demands.allows_defaults:
        return "A v1beta1 CRD cannot be created with defaults; remove it, or convert the CRD to v1."
    in_map = False
    for above in node.lineage():
        if above.parent and above.is_resource_field():
            if above.parent.role is Role.ROOT:
                return f"The resource's own `{above.name}` cannot have defaults; remove it."
            if in_map:
                return "A map's values cannot have a default inside metadata; remove it."
        in_map = in_map or above.role is Role.MAP_VALUE
    return ""

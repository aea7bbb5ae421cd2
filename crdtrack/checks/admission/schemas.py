"""The stages in which the server judges a schema. Each runs only if the one before found nothing.

Keywords are always judged. Then come structure, defaults and the compiling of CEL rules.
"""

from collections.abc import Iterator

from crdtrack.checks.admission.request import (
    Demands,
    Dropped,
    Part,
    Request,
    as_compared,
    cause,
    choice_problem,
    quoted,
)
from crdtrack.checks.base import remember_last
from crdtrack.checks.server_view import SCHEMAS_REMEMBERED, every_node, nodes_with, uses_extensions
from crdtrack.checks.structural import (
    UNSUPPORTED_KEYWORD,
    Violation,
    find_violations,
    unsupported_keywords,
    violation_at,
)
from crdtrack.model.results import Finding
from crdtrack.schema import eras
from crdtrack.schema.crd import (
    EMBEDDED,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    PRESERVE,
    VALIDATIONS,
    Schema,
)
from crdtrack.schema.walk import Node, Role, walk

_PRESERVE = "spec.preserveUnknownFields"
_TYPES = ("object", "array", "string", "integer", "number", "boolean")
_BESIDE_STATUS = frozenset(
    {"type", "description", "title", "format", "example", "externalDocs", "pattern"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "items"}
    | {"properties", "required", PRESERVE, VALIDATIONS}
)
_HARMLESS = (_BESIDE_STATUS | {"nullable"}) - {"uniqueItems", "items", PRESERVE, VALIDATIONS}
_RESTRICTED = frozenset({"uniqueItems", "enum", "additionalProperties", "default", EMBEDDED})
LIST_KEYWORDS = frozenset({LIST_TYPE, MAP_TYPE, LIST_KEYS})
_CHOICES = (
    (LIST_TYPE, "array", ("atomic", "set", "map"), "list-type-invalid"),
    (MAP_TYPE, "object", ("atomic", "granular"), "map-type-invalid"),
)


def schema_causes(request: Request) -> tuple[list[Finding], bool]:
    """The causes, and whether every stage that had something to judge was reached."""
    preserves = request.crd.preserves_unknown_fields
    unpruned_defaults = preserves and _has_allowed_defaults(request)
    needs_structure = (
        request.is_strict or not preserves or unpruned_defaults or uses_extensions(request.crd)
    )
    causes, complete = list(_missing_schemas(request)), True
    if unpruned_defaults or (preserves and request.is_strict):
        message = (
            "A CRD that is v1 or has defaults cannot preserve all unknown fields; remove this, and "
            "set `x-kubernetes-preserve-unknown-fields: true` on the fields that need it."
        )
        causes.append(cause(_PRESERVE, "unknown-fields-preserved", message))
    for part in request.parts:
        if placed := part.schema:
            given = placed.schema, request.demands, _has_status(part, request), needs_structure
            found, finished = _stages(*given, part.empty) if part.empty else _usual_stages(*given)
            causes += [violation.as_finding(placed) for violation in found]
            complete &= finished
    return causes, complete


def _stages(
    schema: Schema, demands: Demands, has_status: bool, needs_structure: bool, empty: list[Dropped]
) -> tuple[list[Violation], bool]:
    found = [
        *root_causes(schema, empty, demands, has_status),
        *keyword_causes(schema, demands),
        *empty_causes(empty),
    ]
    later, finished = (
        _later_stages(schema, empty, demands, found) if needs_structure else ([], True)
    )
    return sorted(found + later), finished


@remember_last(SCHEMAS_REMEMBERED)
def _usual_stages(
    schema: Schema, demands: Demands, has_status: bool, needs_structure: bool
) -> tuple[list[Violation], bool]:
    """For a schema with no empty keyword. A CRD's variants often have the very same one."""
    return _stages(schema, demands, has_status, needs_structure, [])


def _later_stages(
    schema: Schema, empty: list[Dropped], demands: Demands, earlier: list[Violation]
) -> tuple[list[Violation], bool]:
    violations = find_violations(as_compared(schema, empty), demands.era)
    if violations and violations[0].rule == UNSUPPORTED_KEYWORD:
        # Only `$schema` gets this far unnoticed, and the server cannot say where it was.
        return [] if earlier else [violations[0]._replace(field="")], False
    if violations:
        return violations, not (nodes_with(schema, "default") or nodes_with(schema, VALIDATIONS))
    if nodes_with(schema, "default"):
        from crdtrack.checks.admission.defaults import default_causes

        if invalid := list(default_causes(schema, demands)):
            return invalid, not nodes_with(schema, VALIDATIONS)
    if not nodes_with(schema, VALIDATIONS):
        return [], True
    from crdtrack.checks.admission.cel import compiler_causes

    return compiler_causes(schema, earlier, demands), not earlier


def _missing_schemas(request: Request) -> Iterator[Finding]:
    if request.shared.schema:
        return
    prunes = not request.crd.preserves_unknown_fields
    for version in request.versions:
        if not version.schema and (request.is_strict or (prunes and "served" in version.stated)):
            message = "The version has no schema; add `schema.openAPIV3Schema`."
            yield cause(f"{version.field}.schema.openAPIV3Schema", "schema-missing", message)


def _has_allowed_defaults(request: Request) -> bool:
    return request.allows_defaults and any(
        nodes_with(placed.schema, "default") for placed in request.schemas
    )


def _has_status(part: Part, request: Request) -> bool:
    """Whether any version that this part's schema applies to has the status subresource."""
    if part is request.shared:
        deciding = request.parts
    elif any("subresources" in version.stated for version in request.versions):
        name = part.stated.get("name")
        deciding = [next(one for one in request.versions if one.stated.get("name") == name)]
    else:
        deciding = [request.shared]
    return any("status" in one.stated.get("subresources", ()) for one in deciding)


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


def list_causes(node: Node, demands: Demands) -> Iterator[Violation]:
    yield from _choices(node)
    list_type = node.schema.get(LIST_TYPE)
    if list_type == "map":
        yield from _map_list(node, demands)
    elif node.schema.get(LIST_KEYS):
        message = f"Only a map list has keys; set `{LIST_TYPE}: map`, or remove `{LIST_KEYS}`."
        yield violation_at(node, LIST_TYPE, "list-type-invalid", message)
    if list_type not in ("set", "map") or not demands.is_new or not (item := node.item()):
        return
    is_set = list_type == "set" and node.schema.get("type") == "array"
    if is_set and demands.era >= eras.ATOMIC_SET_ITEMS:
        yield from _set_item(item, demands)
    if demands.era >= eras.LIST_KEYS_REQUIRED:
        keys = node.schema.get(LIST_KEYS, []) if list_type == "map" else []
        yield from _always_present(item, keys)


def _choices(node: Node) -> Iterator[Violation]:
    for keyword, wanted, choices, rule in _CHOICES:
        if keyword not in node.schema:
            continue
        if node.schema.get("type") != wanted:
            message = f"`{keyword}` is only for an {wanted}; set `type: {wanted}`, or remove it."
            yield violation_at(node, "type", rule, message)
        for message in choice_problem(f"`{keyword}`", node.schema[keyword], choices):
            yield violation_at(node, keyword, rule, message)


def _map_list(node: Node, demands: Demands) -> Iterator[Violation]:
    keys, item = node.schema.get(LIST_KEYS, []), node.item()
    if not keys:
        message = f"A map list needs keys; name the fields that identify an item in `{LIST_KEYS}`."
        yield violation_at(node, LIST_KEYS, "list-keys-invalid", message)
    if item is None or item.schema.get("type") != "object":
        message = "The items of a map list must be objects; give `items` one such schema."
        yield violation_at(node, "items.type" if item else "items", "list-items-invalid", message)
        return
    if len(set(keys)) < len(keys):
        message = "A key is listed twice; remove one."
        yield violation_at(node, LIST_KEYS, "list-keys-invalid", message)
    for name in keys:
        key = item.property(name)
        if name not in item.schema.get("properties", ()):
            message = f"The key {quoted(name)} is not a property of the items; add or correct it."
            yield violation_at(node, LIST_KEYS, "list-keys-invalid", message)
        elif key.schema.get("type") in ("array", "object"):
            if demands.era < eras.MAP_TYPES:
                key = key._replace(field=f"{item.field}.properties.{name}")
            message = "A list's key must be a scalar; choose another field."
            yield violation_at(key, "type", "list-keys-invalid", message)


def _set_item(item: Node, demands: Demands) -> Iterator[Violation]:
    stated, rule = item.schema.get("type"), "list-items-invalid"
    if stated == "array" and item.schema.get(LIST_TYPE, "atomic") != "atomic":
        message = f"The lists in a set must be atomic; give them `{LIST_TYPE}: atomic`."
        yield violation_at(item, LIST_TYPE, rule, message)
    elif stated == "object" and demands.era < eras.MAP_TYPES:
        message = "A set cannot hold objects before Kubernetes 1.17; make it a map list."
        yield violation_at(item, "type", rule, message)
    elif stated == "object" and item.schema.get(MAP_TYPE) != "atomic":
        message = f"The objects in a set must be atomic; give them `{MAP_TYPE}: atomic`."
        yield violation_at(item, MAP_TYPE, rule, message)


def _always_present(item: Node, keys: list[str]) -> Iterator[Violation]:
    """Whatever tells one item from another."""
    if "nullable" in item.schema:
        message = "The items of a set or map list cannot be nullable; remove that."
        yield violation_at(item, "nullable", "list-items-invalid", message)
    required = set(item.schema.get("required", ()))
    for name in item.schema.get("properties", {}).keys() & keys:
        key = item.property(name)
        if name not in required and "default" not in key.schema:
            message = "A list's key must always be there; make it required, or give it a default."
            yield violation_at(key, "default", "list-key-optional", message)
        if "nullable" in key.schema:
            message = "A list's key cannot be nullable; remove that."
            yield violation_at(key, "nullable", "list-key-optional", message)

"""Each default must be a value that its own schema would accept and keep."""

import re
from collections.abc import Iterator
from typing import Any

from crdtrack.cel.limits import Budget
from crdtrack.checks.admission.request import NOT_JUDGED, Demands, quoted
from crdtrack.checks.server_view import nodes_with
from crdtrack.checks.structural import Violation, violation_at
from crdtrack.schema import eras
from crdtrack.schema.crd import EMBEDDED, INT_OR_STRING, VALIDATIONS, Schema
from crdtrack.schema.decoding import OBJECT_META, WrongType
from crdtrack.schema.objects.pruning import prune
from crdtrack.schema.objects.validation import validate
from crdtrack.schema.objects.values import Invalid, placed_values
from crdtrack.schema.walk import JUNCTORS, Node, Role

_ANY_RESOURCE = {"apiVersion": "example/v1", "kind": "Example"}


def default_causes(schema: Schema, demands: Demands) -> Iterator[Violation]:
    budget = Budget()
    above_rules = {
        above.field for node in nodes_with(schema, VALIDATIONS) for above in node.lineage()
    }
    for node in nodes_with(schema, "default"):
        # The server never looks at the defaults in a map's values.
        if all(above.role is not Role.MAP_VALUE for above in node.lineage()):
            causes = list(_causes(node, demands))
            yield from causes
            if node.field in above_rules and all(one.rule == "default-pruned" for one in causes):
                yield from _rule_causes(node, demands, budget)


def _rule_causes(node: Node, demands: Demands, budget: Budget) -> Iterator[Violation]:
    from crdtrack.schema.objects.rules import broken_by_default

    is_root = node.role is Role.ROOT
    for broken in broken_by_default(node.schema, demands.era, budget, is_root=is_root):
        blamed = _below(broken.field, dotted=False)
        if broken.judged:
            yield _invalid(node, blamed, Invalid(broken.path, VALIDATIONS, broken.message))
        else:
            rule = NOT_JUDGED if broken.compiles else "cel-invalid"
            message = f"The default {broken.message.rstrip('.')}."
            yield violation_at(node, f"default{blamed}", rule, message)


def _causes(node: Node, demands: Demands) -> Iterator[Violation]:
    value = node.schema["default"]
    schema = node.schema | {EMBEDDED: True} if node.role is Role.ROOT else node.schema
    if resource := _surrounding_resource(node):
        errors = _resource_errors(resource, {EMBEDDED: True})
        if errors:
            yield _invalid(node, "", errors[0])
            return
    elif isinstance(value, dict | list):
        unknown = prune(value, schema, is_resource=False)[1]
        if unknown and demands.is_new:
            message = f"The schema lacks {quoted(unknown[0])} of its default; declare or remove it."
            yield violation_at(node, "default", "default-pruned", message)
        if errors := _resource_errors(value, schema):
            yield from (_invalid(node, _below(error.path, dotted=False), error) for error in errors)
            return
    for error in _value_errors(value, _as_validated(schema, demands), demands):
        yield _invalid(node, _as_blamed(error, demands), error)


def _value_errors(value: Any, schema: Schema, demands: Demands) -> list[Invalid]:
    """Beside a junctor that is not met, the server lists what the closest clause has to say."""
    errors = validate(value, schema, demands.era, list_types=False)
    for inner, stated, path in placed_values(value, schema) if errors else ():
        for junctor in ("allOf", "anyOf", "oneOf") if inner is not None else ():
            results = [_value_errors(inner, clause, demands) for clause in stated.get(junctor, ())]
            if junctor == "allOf" and any(results):
                errors.append(Invalid(path, junctor, "must meet every schema of `allOf`"))
            elif results and all(results):
                closest = min(results, key=len)
                errors += [
                    error._replace(path=(path + _below(error.path, dotted=False)).removeprefix("."))
                    for error in closest
                ]
    return errors


def _as_validated(schema: Schema, demands: Demands) -> Schema:
    """The server builds a laxer validator for a default than for an object."""
    laxer = {keyword: value for keyword, value in schema.items() if keyword != INT_OR_STRING}
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            laxer[keyword] = _as_validated(schema[keyword], demands)
    fields = schema.get("properties", {})
    laxer["properties"] = {name: _as_validated(field, demands) for name, field in fields.items()}
    if demands.era < eras.REQUIRED_DESPITE_DEFAULT:
        required = schema.get("required", ())
        laxer["required"] = [name for name in required if "default" not in fields.get(name, ())]
    return laxer


def _surrounding_resource(node: Node) -> dict[str, Any] | None:
    """For a default in `apiVersion`, `kind` or `metadata`, a resource that has just that."""
    value = node.schema["default"]
    for above in node.lineage():
        if EMBEDDED in above.schema:
            break
        if above.is_resource_field():
            return _ANY_RESOURCE | {above.name: value}
        value = [value] if above.role is Role.ITEM else {above.name: value}
    return None


def _resource_errors(value: Any, schema: Schema) -> list[Invalid]:
    resources = [
        (inner, path)
        for inner, stated, path in placed_values(value, schema)
        if EMBEDDED in stated and isinstance(inner, dict)
    ]
    if not resources:
        return []
    from crdtrack.schema.objects.metadata import embedded_errors

    # The server decodes them first, and stops at one that it cannot.
    for resource, path in resources:
        if malformed := _malformed(resource, f"{path}." if path else ""):
            return [malformed]
    return [error for resource, path in resources for error in embedded_errors(resource, path)]


def _malformed(resource: dict[str, Any], prefix: str) -> Invalid | None:
    for key in ("apiVersion", "kind"):
        if not isinstance(resource.get(key, ""), str):
            return Invalid(prefix + key, key, "must be a string")
    try:
        OBJECT_META(resource.get("metadata"))
    except WrongType as error:
        where = "".join(reversed(error.trail)).removeprefix(".") or "it"
        return Invalid(
            f"{prefix}metadata", "metadata", f"is malformed: {where} must be {error.expected}"
        )
    return None


def _as_blamed(error: Invalid, demands: Demands) -> str:
    """The place in the default that the server names."""
    if error.keyword in JUNCTORS:
        return ""
    if demands.era < eras.ITEMS_NUMBERED:
        return _below(re.sub(r"\[\d+\]", "", error.path).removeprefix("."), dotted=True)
    return _below(error.path, dotted=True)


def _below(path: str, *, dotted: bool) -> str:
    """A path as the suffix of another. If `dotted`, even an index comes after a dot."""
    return f".{path}" if path and (dotted or not path.startswith("[")) else path


def _invalid(node: Node, blamed: str, error: Invalid) -> Violation:
    subject = f"In the default, {quoted(error.path)}" if error.path else "The default"
    message = f"{subject} {error.message}; change the default, or the schema."
    return violation_at(node, f"default{blamed}", "default-invalid", message)

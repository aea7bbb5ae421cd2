"""What can be said of CEL rules without a compiler."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from crdtrack.checks.admission.causes import choice_problem, quoted
from crdtrack.checks.admission.field_paths import field_names, schema_at
from crdtrack.checks.server_view import nodes_with
from crdtrack.checks.violations import Violation, violation_at
from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import INT_OR_STRING, LIST_TYPE, VALIDATIONS
from crdtrack.schema.walk import Node, Role

_REASONS = ("FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate")
_STRING_OR_COMMENT = r"""(?sx)
      [rR] (?: '{3}.*?'{3} | "{3}.*?"{3} | '[^'\n\r]*+' | "[^"\n\r]*+" )
    | '{3}(?:\\.|[^\\])*?'{3} | "{3}(?:\\.|[^\\])*?"{3}
    | '(?:[^\\'\n\r]++|\\.)*+' | "(?:[^\\"\n\r]++|\\.)*+"
    | //[^\n]*+
    | (?P<unclosed>['"]).*
"""
_OLD_SELF = r"(?:^|[^\w.?\s]|\w\s|(?<!\.)\?)\s*oldSelf\b"
_OPENING = {")": "(", "]": "[", "}": "{"}


def rule_causes(node: Node) -> Iterator[Violation]:
    """What the server checks before it compiles anything."""
    for index, rule in enumerate(node.schema[VALIDATIONS]):
        for key, message in _rule_problems(rule, node.schema):
            yield violation_at(node, f"{VALIDATIONS}[{index}].{key}", "cel-rule-invalid", message)


def compiler_causes(schema: Schema, earlier: list[Violation]) -> Iterator[Violation]:
    """What its compiler is sure to find. That passes over a node with an error in or below it."""
    for node in nodes_with(schema, VALIDATIONS):
        if any(found.field.startswith(f"{node.field}.") for found in earlier if found.field):
            continue
        if not _has_cel_type(node.schema):
            message = "CEL cannot see a value without a type; give it one, or remove the rules."
            yield violation_at(node, VALIDATIONS, "cel-untyped", message)
            continue
        for index, rule in enumerate(node.schema[VALIDATIONS]):
            yield from _compiled(node, f"{VALIDATIONS}[{index}]", rule)


def _rule_problems(rule: dict[str, Any], schema: Schema) -> Iterator[tuple[str, str]]:
    text, message = rule.get("rule", "").strip(), rule.get("message", "").strip()
    if not text:
        yield "rule", "The rule is empty; write it, or remove the entry."
    elif "message" in rule and (not message or _has_line_break(message)):
        yield "message", "The rule's message is blank or has a line break; make it one line."
    elif not message and _has_line_break(text):
        yield "message", "A rule of several lines needs a `message`; add one."
    if rule.get("messageExpression", "").isspace():
        yield "messageExpression", "The rule's `messageExpression` is blank; remove it."
    if "reason" in rule:
        for problem in choice_problem("The rule's reason", rule["reason"], _REASONS):
            yield "reason", problem
    if path := rule.get("fieldPath"):
        names = field_names(path, brackets=True)
        if names is None or _has_line_break(path) or schema_at(schema, names) is None:
            yield "fieldPath", f"{quoted(path)} is no field below the rule; write `.a` or `['a']`."


def _has_line_break(text: str) -> bool:
    return "\n" in text or "\r" in text


def _has_cel_type(schema: Schema) -> bool:
    if INT_OR_STRING in schema:
        return True
    inner = {"array": "items", "object": "additionalProperties"}.get(schema.get("type", ""), "")
    return _has_cel_type(schema[inner]) if isinstance(schema.get(inner), dict) else "type" in schema


def _compiled(node: Node, field: str, rule: dict[str, Any]) -> Iterator[Violation]:
    for key in ("rule", "messageExpression"):
        if key in rule and not _is_balanced(_code(rule[key])):
            message = f"A quote or bracket in `{key}` has no partner; close or remove it."
            yield violation_at(node, f"{field}.{key}", "cel-malformed", message)
            return
    if "oldSelf" in rule["rule"] and re.search(_OLD_SELF, _code(rule["rule"])):
        if any(map(_is_unkeyed_item, node.lineage())):
            message = (
                "`oldSelf` cannot be used inside a list whose items have no keys; "
                f"set `{LIST_TYPE}: map` there, or move the rule above the list."
            )
            yield violation_at(node, f"{field}.rule", "cel-old-self", message)
    elif "optionalOldSelf" in rule:
        message = "The rule does not use `oldSelf`; remove `optionalOldSelf`."
        yield violation_at(node, f"{field}.optionalOldSelf", "cel-old-self", message)


def _is_unkeyed_item(node: Node) -> bool:
    is_item = node.role is Role.ITEM
    return is_item and node.parent is not None and node.parent.schema.get(LIST_TYPE) != "map"


def _code(expression: str) -> str:
    """Without strings and comments. A string that never ends leaves a bracket that never does."""
    return re.sub(_STRING_OR_COMMENT, lambda text: "(" if text["unclosed"] else " ", expression)


@lru_cache(maxsize=256)
def _is_balanced(code: str) -> bool:
    opened = []
    for bracket in re.findall(r"[][(){}]", code):
        if bracket not in _OPENING:
            opened.append(bracket)
        elif not opened or opened.pop() != _OPENING[bracket]:
            return False
    return not opened

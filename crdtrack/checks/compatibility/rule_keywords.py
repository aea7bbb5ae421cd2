"""The simple rules that say what a schema keyword could, so that the two can be compared."""

import math
from typing import Any

from crdtrack.checks.compatibility.expressions import (
    RETYPING_FORMATS,
    SELF,
    Expr,
    descendants,
    parse,
)
from crdtrack.checks.compatibility.regex.automaton import literal
from crdtrack.schema.crd import Schema

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
SUBDOMAIN = rf"^{_LABEL}(\.{_LABEL})*$"
_NAME_FORMATS = {
    "dns1123Label": (f"^{_LABEL}$", 63),
    "dns1123Subdomain": (SUBDOMAIN, 253),
    "dns1035Label": ("^[a-z]([-a-z0-9]*[a-z0-9])?$", 63),
}
_SIZE = Expr("method", (SELF,), "size")
_SIZED = {"string": "Length", "array": "Items", "object": "Properties"}
_TEXT_TESTS = {"startsWith": "^{}", "endsWith": "{}$", "contains": "{}"}
_NAME_RULES = {
    parse(f"!format.{name}().validate(self).hasValue()"): {"pattern": pattern, "maxLength": longest}
    for name, (pattern, longest) in _NAME_FORMATS.items()
}


def as_keywords(rule: Expr, schema: Schema) -> Schema | None:
    """Keywords that take exactly the values that this rule of this schema takes."""
    if schema.get("format") in RETYPING_FORMATS or "type" not in schema:
        return None
    if rule in _NAME_RULES:
        return _NAME_RULES[rule]
    if len(rule.args) != 2 or any(isinstance(each.value, bytes) for each in descendants(rule)):
        return None
    left, right = rule.args
    if rule.op in ("<", "<="):
        return _bound(rule, schema["type"])
    if left != SELF:
        return None
    if rule.op == "in" and right.op == "list" and all(e.op == "literal" for e in right.args):
        return {"enum": [each.value for each in right.args]}
    if right.op != "literal":
        return None
    if rule.op == "==":
        return {"enum": [right.value]}
    return _text_test(rule, right.value) if schema["type"] == "string" else None


def _text_test(rule: Expr, operand: Any) -> Schema | None:
    if not isinstance(operand, str):
        return None
    if rule.op == "!=" and not operand:
        return {"minLength": 1}
    if rule.name == "matches":
        return {"pattern": operand}
    form = _TEXT_TESTS.get(rule.name)
    return {"pattern": form.format(literal(operand))} if form else None


def _bound(rule: Expr, type_: str) -> Schema | None:
    is_upper, strict = rule.args[1].op == "literal", rule.op == "<"
    subject, limit = rule.args if is_upper else rule.args[::-1]
    if limit.op != "literal" or limit.name not in ("int", "double") or abs(limit.value) > 2**63:
        return None
    end = "max" if is_upper else "min"
    if subject == SELF and type_ in ("integer", "number"):
        number = limit.value
        if number % 1:
            number, strict = _fractional_bound(number, type_, is_upper=is_upper, strict=strict)
        return {f"{end}imum": number, f"exclusive{end.title()}imum": strict}
    if subject == _SIZE and type_ in _SIZED and limit.name == "int":
        return {f"{end}{_SIZED[type_]}": limit.value + strict * (-1 if is_upper else 1)}
    return None


def _fractional_bound(
    limit: float, type_: str, *, is_upper: bool, strict: bool
) -> tuple[float, bool]:
    """For an integer the server cuts the fraction off a keyword's limit, but not off a rule's."""
    if type_ == "integer":
        return math.floor(limit) if is_upper else math.ceil(limit), False
    exclusive = is_upper == (limit < 0)
    if exclusive != strict:
        limit = math.nextafter(limit, math.inf if is_upper == exclusive else -math.inf)
    return limit, exclusive

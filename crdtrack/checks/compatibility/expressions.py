"""CEL rules in a form that ignores their spelling, and the keywords that simple rules equal."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from crdtrack.cel import parser, syntax
from crdtrack.cel.parser import RESERVED
from crdtrack.checks.compatibility.regex import literal
from crdtrack.model.text import as_text
from crdtrack.schema.crd import Schema

RETYPING_FORMATS = ("byte", "date", "date-time", "duration")
"""A string of one of these formats is no string to CEL."""
_OPERATORS = {"_?_:_": "?", "!_": "!", "-_": "negate", "@in": "in", "_[_]": "[", "_[?_]": "[?"}
_MIRRORED = {">": "<", ">=": "<="}
_ALSO_METHODS = ("size", "matches")
_ESCAPED = {"__underscores__": "__", "__dot__": ".", "__dash__": "-", "__slash__": "/"}
_MAX_DEPTH = 50
_EXACT_DOUBLES = 2**53
_SHOWN = 120
_CONTEXT = 25
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
SUBDOMAIN = rf"^{_LABEL}(\.{_LABEL})*$"
_NAME_FORMATS = {
    "dns1123Label": (f"^{_LABEL}$", 63),
    "dns1123Subdomain": (SUBDOMAIN, 253),
    "dns1035Label": ("^[a-z]([-a-z0-9]*[a-z0-9])?$", 63),
}
_SIZED = {"string": "Length", "array": "Items", "object": "Properties"}
_TEXT_TESTS = {"startsWith": "^{}", "endsWith": "{}$", "contains": "{}"}


class Expr(NamedTuple):
    op: str
    """An operator, or `literal`, `name`, `select`, `.?`, `call`, `method`, `list` or `other`."""
    args: tuple["Expr", ...] = ()
    """A method's receiver comes first. A chain of `&&` or of `||` is flat."""
    name: str = ""
    """Of the variable, field or function; for a literal, of its type."""
    value: Any = None
    """Of a literal. For a field, its spelling: a map's keys `if` and `__if__` differ."""


SELF = Expr("name", name="self")
OLD_SELF = Expr("name", name="oldSelf")


class Rule(NamedTuple):
    text: str
    expr: Expr
    message: str
    optional_old_self: bool

    @property
    def runs_on_create(self) -> bool:
        return self.optional_old_self or not is_transition(self.expr)

    @property
    def quoted(self) -> str:
        text = " ".join(self.text.split())
        return f"`{text if len(text) <= _SHOWN else text[: _SHOWN - 3] + '...'}`"


def rewording(old: Rule, new: Rule) -> str:
    """Such as "`a` became `b`". Of long rules, it quotes what differs and a little around it."""
    texts = [" ".join(rule.text.split()) for rule in (old, new)]
    if texts[0] == texts[1]:
        return f"{new.quoted} {'gained' if new.optional_old_self else 'lost'} `optionalOldSelf`"
    if max(map(len, texts)) <= _SHOWN:
        return f"{old.quoted} became {new.quoted}"
    head = _shared_start(*texts)
    tail = _shared_start(*(text[head:][::-1] for text in texts))
    start, end = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)

    def excerpt(text: str) -> str:
        part = text[start : len(text) - end]
        if len(part) > 2 * _SHOWN:
            part = f"{part[:_SHOWN]} ... {part[-_SHOWN:]}"
        return f"`{'...' * bool(start)}{part}{'...' * bool(end)}`"

    return " became ".join(map(excerpt, texts))


def _shared_start(one: str, other: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


@lru_cache(maxsize=2048)
def parse(rule: str) -> Expr:
    """A rule that is malformed or very deep equals only one with the same text."""
    try:
        return _normal(parser.parse(rule), _MAX_DEPTH)
    except (syntax.CompileError, RecursionError):
        return Expr("other", (SELF, OLD_SELF) if "oldSelf" in rule else (SELF,), value=rule.strip())


def _normal(node: syntax.Node, room: int) -> Expr:
    if not room:
        raise RecursionError
    args = tuple(_normal(child, room - 1) for child in syntax.children(node))
    match node:
        case syntax.Literal():
            value = as_text(node.value) if isinstance(node.value, str) else node.value
            return Expr("literal", (), node.kind.name, value)
        case syntax.Name():
            return Expr("name", name=node.name)
        case syntax.Select():
            return Expr("select", args, _unescaped(node.field), node.field)
        case syntax.Call():
            return _normal_call(node, args)
        case syntax.ListOf() if not node.optional:
            return Expr("list", args)
        case syntax.ListOf() | syntax.MapOf():
            return Expr("other", args, type(node).__name__, node.optional)
    raise syntax.CompileError("a rule cannot build an object")


def _normal_call(call: syntax.Call, args: tuple[Expr, ...]) -> Expr:
    name = call.function
    if name[0] not in "_!-@":
        is_method = call.member or (name in _ALSO_METHODS and args)
        return Expr("method" if is_method else "call", args, name)
    if name == "_?._":
        return Expr(".?", args[:1], _unescaped(args[1].value), args[1].value)
    op = _OPERATORS.get(name) or name.strip("_")
    if op in ("&&", "||"):
        return Expr(op, tuple(e for each in args for e in (each.args if each.op == op else [each])))
    return Expr(_MIRRORED[op], args[::-1]) if op in _MIRRORED else Expr(op, args)


def _unescaped(field: str) -> str:
    if field[2:-2] in RESERVED and field == f"__{field[2:-2]}__":
        return field[2:-2]
    return re.sub("|".join(_ESCAPED), lambda found: _ESCAPED[found[0]], field)


def descendants(expr: Expr) -> Iterator[Expr]:
    yield expr
    for argument in expr.args:
        yield from descendants(argument)


def conjuncts(expr: Expr) -> tuple[Expr, ...]:
    return expr.args if expr.op == "&&" else (expr,)


@lru_cache(maxsize=2048)
def compounds(expr: Expr) -> frozenset[Expr]:
    """Itself and its descendants, but for names and literals."""
    return frozenset(each for each in descendants(expr) if each.args)


@lru_cache(maxsize=2048)
def fields_named(expr: Expr) -> tuple[str, ...]:
    """At any depth."""
    return tuple(dict.fromkeys(e.name for e in descendants(expr) if e.op in ("select", ".?")))


@lru_cache(maxsize=2048)
def variables_named(expr: Expr) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.name for each in descendants(expr) if each.op == "name"))


def is_transition(expr: Expr) -> bool:
    return OLD_SELF.name in variables_named(expr)


_SIZE = Expr("method", (SELF,), "size")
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
    if len(rule.args) != 2 or not all(map(_fits_a_keyword, descendants(rule))):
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


def _fits_a_keyword(expr: Expr) -> bool:
    """No keyword holds bytes, and a keyword rounds a large number where a rule does not."""
    if type(expr.value) in (int, float):
        return bool(abs(expr.value) < _EXACT_DOUBLES)
    return not isinstance(expr.value, bytes)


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
    if limit.op != "literal" or limit.name not in ("int", "double"):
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

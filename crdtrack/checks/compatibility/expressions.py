"""CEL rules in a form that is equal for rules that differ only in how they are spelled."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from crdtrack.cel import parser, syntax
from crdtrack.cel.tokens import RESERVED

RETYPING_FORMATS = ("byte", "date", "date-time", "duration")
"""A string of one of these formats is no string to CEL."""

_OPERATORS = {"_?_:_": "?", "!_": "!", "-_": "negate", "@in": "in", "_[_]": "[", "_[?_]": "[?"}
_MIRRORED = {">": "<", ">=": "<="}
_ALSO_METHODS = ("size", "matches")
_ESCAPED = {"__underscores__": "__", "__dot__": ".", "__dash__": "-", "__slash__": "/"}
_MAX_DEPTH = 50
_SHOWN = 120
_CONTEXT = 25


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
            return Expr("literal", (), node.kind.name, node.value)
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
        return Expr("method" if call.member or name in _ALSO_METHODS else "call", args, name)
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
def fields_named(expr: Expr) -> tuple[str, ...]:
    """At any depth."""
    return tuple(dict.fromkeys(e.name for e in descendants(expr) if e.op in ("select", ".?")))


@lru_cache(maxsize=2048)
def variables_named(expr: Expr) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.name for each in descendants(expr) if each.op == "name"))


def is_transition(expr: Expr) -> bool:
    return OLD_SELF.name in variables_named(expr)

"""Evaluating a rule, on one value or on a symbol for many."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from crdtrack.checks.compatibility.cel.functions import (
    FUNCTIONS,
    NAME_FORMATS,
    TOTAL,
    TYPES,
    value_of,
)
from crdtrack.checks.compatibility.cel.syntax import Expr
from crdtrack.checks.compatibility.cel.values import Failure, Maybe, Symbol, Unknown
from crdtrack.checks.compatibility.regex.automaton import Undecidable

Scope = dict[str, Any]

_MACROS = ("all", "exists", "exists_one", "filter", "map")
_FORMAT_LIBRARY = (Expr("name", name="format"),)
_MAX_STEPS = 100_000


def passes(rule: Expr, scope: Scope) -> bool | None:
    """Whether the server lets the value through; None if that cannot be told."""
    try:
        return _Evaluation().truth(rule, scope)
    except Failure:
        return False
    except Unknown:
        return None


class _Evaluation:
    def __init__(self) -> None:
        self._steps = 0

    def truth(self, expr: Expr, scope: Scope) -> bool:
        value = self._value(expr, scope)
        if isinstance(value, Symbol):
            return value.truth()
        if not isinstance(value, bool):
            raise Unknown
        return value

    def _value(self, expr: Expr, scope: Scope) -> Any:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise Unknown
        op, args = expr.op, expr.args
        if op == "literal":
            return expr.value
        if op == "name":
            return _variable(expr.name, scope)
        if op in ("select", ".?"):
            return self._select(expr, scope)
        if op in ("&&", "||"):
            return _unless(op == "||", (partial(self.truth, each, scope) for each in args))
        if op == "!":
            return not self.truth(args[0], scope)
        if op == "?":
            return self._value(args[1] if self.truth(args[0], scope) else args[2], scope)
        if op == "call":
            return self._call(expr, scope)
        return _apply(op, [self._value(each, scope) for each in args])

    def _select(self, expr: Expr, scope: Scope) -> Any:
        owner = self._value(expr.args[0], scope)
        if isinstance(owner, Maybe):
            return _lookup(owner.value, expr.name) if owner.present else owner
        found = _lookup(owner, expr.name)
        return value_of(found) if expr.op == "select" else found

    def _call(self, expr: Expr, scope: Scope) -> Any:
        name, args = expr.name, expr.args
        if name == "has" and len(args) == 1 and args[0].op == "select":
            return _lookup(self._value(args[0].args[0], scope), args[0].name).present
        if name in _MACROS:
            if len(args) != 3 or args[1].op != "name":
                raise Unknown
            return self._macro(name, self._value(args[0], scope), args[1].name, args[2], scope)
        if args == _FORMAT_LIBRARY and name in NAME_FORMATS:
            return NAME_FORMATS[name]
        return _apply(name, [self._value(each, scope) for each in args])

    def _macro(self, name: str, members: Any, variable: str, body: Expr, scope: Scope) -> Any:
        def test(member: Any) -> bool:
            return self.truth(body, scope | {variable: member})

        if isinstance(members, Symbol):
            return _for_any_members(name, members, test)
        if not isinstance(members, list | dict):
            raise Unknown
        if name in ("all", "exists"):
            return _unless(name == "exists", (partial(test, member) for member in members))
        if name == "map":
            return [self._value(body, scope | {variable: member}) for member in members]
        kept = list(filter(test, members))
        return kept if name == "filter" else len(kept) == 1


def _variable(name: str, scope: Scope) -> Any:
    if name not in scope and name not in TYPES:
        raise Unknown
    return scope[name] if name in scope else TYPES[name]


def _lookup(owner: Any, name: str) -> Maybe:
    if isinstance(owner, Symbol):
        return owner.lookup(name)
    if not isinstance(owner, dict):
        raise Unknown
    return Maybe(name in owner, owner.get(name))


def _unless(decisive: bool, operands: Iterable[Callable[[], bool]]) -> bool:
    """`&&` and `||`: one decisive operand settles it, even if another fails."""
    trouble: Exception | None = None
    for operand in operands:
        try:
            if operand() is decisive:
                return decisive
        except Unknown as unknown:
            trouble = unknown
        except Failure as failure:
            trouble = trouble or failure
    if trouble:
        raise trouble
    return not decisive


def _for_any_members(macro: str, members: Symbol, test: Callable[[Any], bool]) -> Any:
    """Known only when it does not matter how many members there are."""

    def answer(member: Any) -> bool | None:
        try:
            return test(member)
        except (Failure, Unknown):
            return None

    if macro == "map" or members.for_any_member(answer) - {macro == "all"}:
        raise Unknown
    return [] if macro == "filter" else macro == "all"


def _apply(name: str, arguments: list[Any]) -> Any:
    values = [each.value if isinstance(each, Maybe) else each for each in arguments]
    symbol = next((each for each in values if isinstance(each, Symbol)), None)
    if symbol is not None and name not in ("hasValue", "value", "orValue"):
        if name not in TOTAL or any(isinstance(each, Maybe) for each in arguments):
            raise Unknown
        keys = tuple(each.key if isinstance(each, Symbol) else repr(each) for each in arguments)
        result = Symbol(("==" if name == "!=" else name, keys), symbol.choose)
        return not result.truth() if name == "!=" else result
    try:
        return FUNCTIONS[name](*arguments)
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, Undecidable):
        raise Unknown from None

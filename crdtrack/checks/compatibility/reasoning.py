"""What a CEL rule gives in one case of a proof.

Known values go to the real evaluator. An operation on an open value gives an open result, or fails,
and all that is assumed is that it does the same again on the same operands.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from crdtrack.cel import types
from crdtrack.cel.compiler import compile_expression
from crdtrack.cel.environment import Environment, for_stored_rules
from crdtrack.cel.limits import Budget, TooMuchWork
from crdtrack.cel.schemas import escape, schema_type
from crdtrack.cel.syntax import CompileError
from crdtrack.cel.values import MISSING, NONE, EvaluationError, Map, Optional, UInt, usable
from crdtrack.checks.compatibility.expressions import Expr, variables_named
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.checks.compatibility.symbols import Cases, Impossible, OldValue, Unproved
from crdtrack.schema.crd import INT_OR_STRING

if TYPE_CHECKING:
    from crdtrack.cel.evaluation import Program

Scope = dict[str, Any]

_LOGIC = ("&&", "||", "!")
_COMPARISONS = {"==": (0,), "!=": (-1, 1), "<": (-1,), "<=": (-1, 0)}
_LOOPS = ("all", "exists", "exists_one", "filter")
_MACROS = {*_LOOPS, "existsOne", "map", "sortBy", "optMap", "optFlatMap"}
_MACROS |= {"transformList", "transformMap", "transformMapEntry"}
# On plain scalars, these cannot fail in a rule that compiles, and give a plain scalar.
_TOTAL = {*_COMPARISONS, "size", "contains", "startsWith", "endsWith", "matches", "trim"}
_TOTAL |= {"lowerAscii", "upperAscii", "isURL"}
_PARSER_TESTED = {"isIP": "ip", "isCIDR": "cidr", "isQuantity": "quantity", "isSemver": "semver"}
"""Each is true just if its parser does not fail. `isURL` takes more than `url` does."""
_FORMS = {"negate": "-{}", "[": "{}[{}]", "[?": "{}[?{}]"}
_MAX_INSTANCES = 8
_FAILS = "it fails in this case"


class _Result(NamedTuple):
    """Of an operation on open values."""

    key: Hashable
    is_plain: bool = False
    range: tuple[float, float] | None = None
    """Of one that is an integer."""


class _Claim(NamedTuple):
    """That a test holds of every member of a list or map."""

    holder: Any
    test: Callable[[Any], bool]


class Reasoning:
    """For one case. Each of `atoms` is not looked into: it is just true, false or a failure.

    With `is_reflexive` every value equals itself, although on the server a set of dates does not.
    """

    def __init__(self, cases: Cases, atoms: frozenset[Expr], *, is_reflexive: bool) -> None:
        self._is_reflexive = is_reflexive
        self._cases = cases
        self._atoms = atoms
        self._environment = for_stored_rules(cases.kubernetes)
        self._ranges: dict[Hashable, tuple[float, float]] = {}
        self._claims: dict[Hashable, _Claim] = {}
        self._exceptions: dict[Hashable, dict[Hashable, None]] = defaultdict(dict)

    def seen(self, value: Any, shape: Shape) -> Any:
        """A value of `Cases` as a rule sees it."""
        is_bare_text = type(value) is str and "type" not in shape.schema
        if value is None or is_bare_text or isinstance(value, OldValue):
            return value
        from crdtrack.schema.objects.rule_values import variable

        return variable(value, shape.schema, self._environment.server, is_resource=False)

    def gives(self, expr: Expr, wanted: bool, scope: Scope) -> bool:
        """A failure is neither true nor false, and one decisive operand outweighs it."""
        op, args = expr.op, expr.args
        if expr in self._atoms:
            key = self._cases.short(self._whole_key(expr, scope))
            if self._cases.is_so(key, True):
                return wanted
            return not wanted and self._cases.is_so(key, False)
        if op in ("&&", "||"):
            atoms_first = sorted(args, key=lambda e: e not in self._atoms) if self._atoms else args
            answers = (self.gives(each, wanted, scope) for each in atoms_first)
            return any(answers) if wanted == (op == "||") else all(answers)
        if op == "!":
            return self.gives(args[0], not wanted, scope)
        try:
            if op == "?":
                return self.gives(self._branch(expr, scope), wanted, scope)
            return self._truth(self._value(expr, scope)) is wanted
        except EvaluationError:
            return False

    def is_consistent(self) -> bool:
        """Whether what one loop says of every member holds of those that other loops found."""
        done: set[Hashable] = set()
        while len(done) < _MAX_INSTANCES:
            waiting = (
                (key, which)
                for key, claim in self._claims.items()
                for which in self._exceptions[_place(claim.holder)]
                if (key, which) not in done
            )
            if (pair := next(waiting, None)) is None:
                break
            done.add(pair)
            claim = self._claims[pair[0]]
            if not claim.test(self._member(claim.holder, pair[1])):
                return False
        return True

    def equals(self, value: OldValue, constant: Any) -> bool:
        """Asked as a rule asks it, so that rules and junctors agree."""
        if value.is_plain and type(constant) in (str, int, bool):
            return self._truth(self._compared("==", value, constant))
        return self._cases.is_so(value.key, "is", repr(constant))

    def _truth(self, value: Any) -> bool:
        if _is_open(value):
            if value.is_plain or not self._cases.is_so(value.key, "is no bool"):
                return self._cases.is_so(value.key, "is true")
        elif type(value) is bool:
            return value
        raise EvaluationError(_FAILS)

    def _decided(self, expr: Expr, scope: Scope) -> bool:
        for answer in (True, False):
            if self.gives(expr, answer, scope):
                return answer
        raise EvaluationError(_FAILS)

    def _branch(self, choice: Expr, scope: Scope) -> Expr:
        return choice.args[1 if self._decided(choice.args[0], scope) else 2]

    def _value(self, expr: Expr, scope: Scope) -> Any:
        self._cases.step()
        op, args, name = expr.op, expr.args, expr.name
        if op == "literal":
            return UInt(expr.value) if name == types.UINT.name else expr.value
        if op == "name" and name in scope:
            return usable(scope[name])
        if op in _LOGIC:
            return self._decided(expr, scope)
        if op == "?":
            return self._value(self._branch(expr, scope), scope)
        if op in ("select", ".?"):
            return self._selected(expr, scope)
        if (op, name) == ("call", "has") and len(args) == 1 and args[0].op == "select":
            return self._has(args[0], scope)
        if op == "method" and name in _LOOPS and len(args) == 3:
            return self._loop(expr, scope)
        if op in ("name", "other") or (op == "method" and name in _MACROS):
            return self._result(self._whole_key(expr, scope))
        if op == "method" and name in ("or", "orValue") and len(args) == 2:
            return self._or_else(expr, scope)
        if op == "method" and args[0].op == "name" and args[0].name not in scope:
            expr = Expr("call", args[1:], f"{args[0].name}.{name}")
        return self._applied(expr, [self._value(each, scope) for each in expr.args])

    def _result(self, key: Hashable, *, is_total: bool = False, name: str = "") -> _Result:
        key = self._cases.short(key)
        if not is_total and self._cases.is_so(key, "fails"):
            raise EvaluationError(_FAILS)
        return _Result(key, name in _TOTAL, (0, math.inf) if name == "size" else None)

    def _whole_key(self, expr: Expr, scope: Scope) -> Hashable:
        return expr, tuple(_key(scope[name]) for name in variables_named(expr) if name in scope)

    def _applied(self, expr: Expr, values: list[Any]) -> Any:
        name = expr.name or expr.op
        if expr.op == "list":
            return values
        if name in ("hasValue", "value") and values and type(values[0]) is Optional:
            if name == "hasValue" or values[0].value is not MISSING:
                return values[0].value is not MISSING if name == "hasValue" else values[0].value
            raise EvaluationError(_FAILS)
        if not any(map(_holds_open, values)):
            program = _program(expr.op, expr.name, len(values), self._environment)
            if program and (outcome := _run(program, values, self._cases.budget)) is not MISSING:
                return outcome
        are_plain = all(map(_is_plain, values))
        if self._is_reflexive and name in ("==", "!=") and _key(values[0]) == _key(values[1]):
            return name == "=="
        if are_plain and name in _PARSER_TESTED:
            parsed = self._cases.short((expr.op, _PARSER_TESTED[name], tuple(map(_key, values))))
            return not self._cases.is_so(parsed, "fails")
        if name == "[" and _is_key_of(*values):
            return self._inside(values[0], *values[0].map_value(values[1].key))
        if are_plain and name in _COMPARISONS:
            return self._compared(name, *values)
        if (
            name == "in"
            and type(values[1]) is list
            and all(map(_is_plain, [values[0], *values[1]]))
        ):
            return any(self._truth(self._applied(Expr("=="), [values[0], v])) for v in values[1])
        is_sized = name == "size" and any(_kinds(v) in (("array",), ("object",)) for v in values)
        has_open_pattern = name == "matches" and any(map(_is_open, values[1:]))
        is_total = are_plain and name in _TOTAL and not has_open_pattern
        key = expr.op, expr.name, tuple(map(_key, values))
        return self._result(key, is_total=is_total or is_sized, name=name)

    def _compared(self, op: str, left: Any, right: Any) -> Any:
        """Of plain scalars, which are in some order."""
        for value, other, sign in ((left, right, 1), (right, left, -1)):
            if type(other) is int and (known := self._range(value)):
                return sign * self._side_of(value.key, known, other) in _COMPARISONS[op]
        keys = [_key(left), _key(right)]
        if keys[0] == keys[1]:
            return 0 in _COMPARISONS[op]
        pair = frozenset(keys)
        if self._cases.is_so(pair, "are equal"):
            return 0 in _COMPARISONS[op]
        if op in ("==", "!="):
            return op == "!="
        return bool(self._cases.choose((pair, "the lesser"), keys) == keys[0])

    def _range(self, value: Any) -> tuple[float, float] | None:
        if isinstance(value, OldValue) and value.old.kinds == value.shape.kinds == ("integer",):
            return self._ranges.get(value.key, value.old.whole_range)
        is_integer = isinstance(value, _Result) and value.range
        return self._ranges.get(value.key, value.range) if is_integer else None

    def _side_of(self, key: Hashable, known: tuple[float, float], number: int) -> int:
        low, high = known
        parts = {
            -1: (low, min(high, number - 1)),
            0: (max(low, number), min(high, number)),
            1: (max(low, number + 1), high),
        }
        sides = [side for side, (least, most) in parts.items() if least <= most]
        side = sides[0] if len(sides) == 1 else self._cases.choose((key, "beside", number), sides)
        self._ranges[key] = parts[side]
        return side

    def _or_else(self, expr: Expr, scope: Scope) -> Any:
        first = self._value(expr.args[0], scope)
        if type(first) is not Optional:
            return self._result(self._whole_key(expr, scope))
        if first.value is MISSING:
            return self._value(expr.args[1], scope)
        return first if expr.name == "or" else first.value

    def _holder(self, select: Expr, scope: Scope) -> tuple[Any, bool]:
        """What a field is selected from, and whether that was an optional."""
        operand = select.args[0]
        holder = self._value(operand, scope)
        if type(holder) is not Optional:
            return holder, False
        keeps_schema = operand.op in ("select", ".?") or not hasattr(holder.value, "untyped")
        return holder.value if keeps_schema else holder.value.untyped(), True

    def _selected(self, select: Expr, scope: Scope) -> Any:
        if select.args[0].op == "name" and select.args[0].name not in scope:
            return _Result(select)  # The name of a type.
        holder, is_optional = self._holder(select, scope)
        found = self._field(holder, select)
        if found is NotImplemented:
            return self._result((select.op, select.value, _key(holder), is_optional))
        if is_optional or select.op == ".?":
            return NONE if found is MISSING else Optional(found)
        if found is MISSING:
            raise EvaluationError(_FAILS)
        return found

    def _has(self, select: Expr, scope: Scope) -> Any:
        holder, is_optional = self._holder(select, scope)
        if (found := self._field(holder, select)) is NotImplemented:
            return self._result(("has", select.value, _key(holder), is_optional), name="==")
        return found is not MISSING

    def _field(self, holder: Any, select: Expr) -> Any:
        """Its value, MISSING, or NotImplemented if nothing is known of it."""
        name = select.name
        if holder is MISSING:
            return MISSING
        if isinstance(holder, Map):
            return usable(holder.find(select.value))
        if _kinds(holder) != ("object",):
            return NotImplemented
        if escape(name) != name and (holder.is_untyped or name not in holder.shape.fields):
            return NotImplemented
        value, shape = holder.field(name)
        if value is MISSING or (value is None and name in holder.shape.fields):
            return NotImplemented if value is None and holder.is_untyped else MISSING
        return self._inside(holder, value, shape)

    def _inside(self, holder: OldValue, value: Any, shape: Shape) -> Any:
        if not holder.is_untyped:
            return usable(self.seen(value, shape))
        if isinstance(value, list | dict):
            raise Unproved
        return value.untyped() if isinstance(value, OldValue) else value

    def _loop(self, expr: Expr, scope: Scope) -> Any:
        """Either every member gives what leaves the loop as it began, or one is an exception."""
        over, variable, body = expr.args
        holder, usual = self._value(over, scope), expr.name == "all"

        def within(member: Any) -> Scope:
            return scope | {variable.name: member}

        if isinstance(holder, list) and expr.name in ("all", "exists"):
            if any(self.gives(body, not usual, within(member)) for member in holder):
                return not usual
            if all(self.gives(body, usual, within(member)) for member in holder):
                return usual
            raise EvaluationError(_FAILS)
        outer = {name: value for name, value in scope.items() if name != variable.name}
        key = self._cases.short((expr.name, _key(holder), variable, self._whole_key(body, outer)))
        if not _is_open(holder):
            return self._result(key)
        if _kinds(holder) not in (("array",), ("object",)):
            self._result((holder.key, "is a list or map"))

        def is_usual(member: Any) -> bool:
            return self.gives(body, usual, within(member))

        if not self._cases.is_so(key, "has an exception"):
            self._claims[key] = _Claim(holder, is_usual)
            return [] if expr.name == "filter" else usual
        self._exceptions[_place(holder)][key] = None
        if is_usual(exception := self._member(holder, key)):
            raise Impossible
        if expr.name not in ("all", "exists"):
            return self._result(key, name="==" if expr.name == "exists_one" else "")
        if self.gives(body, not usual, within(exception)):
            return not usual
        # The failure counts only if no other member decides the loop.
        self._claims[key] = _Claim(holder, lambda m: not self.gives(body, not usual, within(m)))
        raise EvaluationError(_FAILS)

    def _member(self, holder: Any, which: Hashable) -> Any:
        """An item of a list, or a key of a map."""
        if _kinds(holder) == ("array",):
            try:
                return self._inside(holder, *holder.item(which))
            except EvaluationError as error:
                return error
        return _Result((_place(holder), "member", which), _kinds(holder) == ("object",))


def _is_open(value: Any) -> bool:
    return isinstance(value, OldValue | _Result)


def _holds_open(value: Any) -> bool:
    if type(value) is Optional:
        return _holds_open(value.value)
    return any(map(_holds_open, value)) if type(value) is list else _is_open(value)


def _is_plain(value: Any) -> bool:
    return bool(value.is_plain) if _is_open(value) else type(value) in (str, int, float, bool)


def _kinds(value: Any) -> tuple[str, ...]:
    return value.shape.kinds if isinstance(value, OldValue) else ()


def _is_key_of(holder: Any, key: Any) -> bool:
    """Whether a loop over a map, which both schemas have as one, gave the key."""
    return (
        _kinds(holder) == ("object",)
        and all(shape.rest and not shape.fields for shape in (holder.old, holder.new))
        and isinstance(key, _Result)
        and isinstance(key.key, tuple)
        and key.key[:2] == (_place(holder), "member")
    )


def _place(holder: Any) -> Hashable:
    """A list has the same items under either schema, however they look."""
    place: Hashable = holder.place if _kinds(holder) == ("array",) else holder.key
    return place


def _key(value: Any) -> Hashable:
    if _is_open(value):
        return "open", value.key
    if type(value) is Optional:
        return "optional", _key(value.value)
    if isinstance(value, list):
        return type(value).__name__, *map(_key, value)
    if isinstance(value, Map):
        return "map", *((_key(name), _key(value.find(name))) for name in value.names())
    return type(value).__name__, repr(getattr(value, "json", value))


@lru_cache(maxsize=512)
def _program(op: str, name: str, count: int, environment: Environment) -> "Program | None":
    """One operation, on the items of `self`."""
    from crdtrack.cel.evaluation import Program

    operands = [f"self[{index}]" for index in range(count)]
    if op == "method":
        text = f"{operands[0]}.{name}({', '.join(operands[1:])})"
    elif op == "call":
        text = f"{name}({', '.join(operands)})"
    else:
        text = _FORMS.get(op, f"{{}} {op} {{}}").format(*operands)
    any_items = schema_type({"type": "array", "items": {INT_OR_STRING: True}}, environment)
    assert any_items
    try:
        root = compile_expression(text, any_items, environment).root
    except CompileError:
        return None
    return Program(root, environment)


def _run(program: "Program", values: list[Any], budget: Budget) -> Any:
    try:
        value, error, _ = program.run(values, budget=budget)
    except TooMuchWork:
        raise Unproved from None
    if error:
        raise error if isinstance(error, EvaluationError) else Unproved
    return value

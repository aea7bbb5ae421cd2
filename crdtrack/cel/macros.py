"""Macros: the calls that stand for a presence test or a loop.

Each expands just as on the server, because the cost of a rule is the cost of its expansion.
"""

from collections.abc import Callable

from crdtrack.cel.syntax import (
    Call,
    CompileError,
    Comprehension,
    ListOf,
    Literal,
    MapOf,
    Name,
    Node,
    Select,
)
from crdtrack.cel.types import BOOL, INT

ACCUMULATOR = "@result"
_SORTED = "@sorted"


def expand(call: Call) -> Node:
    """One level: the macros among the arguments stay as they are."""
    return _EXPANDERS[call.function](call)


def _has(call: Call) -> Node:
    (field,) = call.args
    if isinstance(field, Call) and field.function == "has" and len(field.args) == 1:
        field = _has(field)
    if not isinstance(field, Select):
        raise CompileError("`has` takes a field, such as `has(self.name)`", field.at)
    return Select(call.at, field.operand, field.field, test=True)


def _variables(call: Call, count: int) -> tuple[str, ...]:
    names: list[str] = []
    for given in call.args[1 : count + 1]:
        if not isinstance(given, Name) or given.name in (*names, "__result__"):
            raise CompileError(f"`{call.function}` needs a name for its variable here", given.at)
        names.append(given.name)
    return tuple(names)


def _quantifier(call: Call) -> Node:
    at, test = call.at, call.args[-1]
    so_far = Name(at, ACCUMULATOR)
    result: Node = so_far
    condition: Node
    if call.function == "all":
        start = Literal(at, BOOL, True)
        condition = Call(at, "@not_strictly_false", (so_far,))
        step = Call(at, "_&&_", (so_far, test))
    elif call.function == "exists":
        start = Literal(at, BOOL, False)
        condition = Call(at, "@not_strictly_false", (Call(at, "!_", (so_far,)),))
        step = Call(at, "_||_", (so_far, test))
    else:
        one = Literal(at, INT, 1)
        start, condition = Literal(at, INT, 0), Literal(at, BOOL, True)
        step = Call(at, "_?_:_", (test, Call(at, "_+_", (so_far, one)), so_far))
        result = Call(at, "_==_", (so_far, one))
    variables = _variables(call, len(call.args) - 2)
    return Comprehension(
        at, call.function, call.args[0], variables, ACCUMULATOR, start, condition, step, result
    )


def _collector(call: Call) -> Node:
    """`map`, `filter` and the transforms: each adds to a list or a map, perhaps after a test."""
    at, macro = call.at, call.function
    variables = _variables(call, 2 if macro.startswith("transform") else 1)
    *tests, value = call.args[len(variables) + 1 :]
    if macro == "filter":
        tests, value = [value], call.args[1]
    so_far = Name(at, ACCUMULATOR)
    start: Node
    if macro.startswith("transformMap"):
        entry = (call.args[1], value) if macro == "transformMap" else (value,)
        start, step = MapOf(at, (), ()), Call(at, "cel.@mapInsert", (so_far, *entry))
    else:
        start, step = ListOf(at, ()), Call(at, "_+_", (so_far, ListOf(at, (value,))))
    if tests:
        step = Call(at, "_?_:_", (tests[0], step, so_far))
    always = Literal(at, BOOL, True)
    return Comprehension(
        at, macro, call.args[0], variables, ACCUMULATOR, start, always, step, so_far
    )


def _bound(call: Call, name: str, value: Node, result: Node) -> Node:
    """`result`, with `name` standing for `value`: a loop over nothing."""
    at = call.at
    never = Literal(at, BOOL, False)
    return Comprehension(
        at, call.function, ListOf(at, ()), ("#unused",), name, value, never, Name(at, name), result
    )


def _optional_map(call: Call) -> Node:
    at, (target, _, body) = call.at, call.args
    (name,) = _variables(call, 1)
    mapped = _bound(call, name, Call(at, "value", (target,), member=True), body)
    if call.function == "optMap":
        mapped = Call(at, "optional.of", (mapped,))
    present = Call(at, "hasValue", (target,), member=True)
    return Call(at, "_?_:_", (present, mapped, Call(at, "optional.none", ())))


def _sort_by(call: Call) -> Node:
    at, (target, *rest) = call.at, call.args
    if not isinstance(target, ListOf | Select | Name | Call):
        raise CompileError("`sortBy` sorts only lists", target.at)
    items = Name(at, _SORTED)
    keys = Call(at, "map", (items, *rest), member=True)
    in_order = Call(at, "@sortByAssociatedKeys", (items, keys), member=True)
    return _bound(call, _SORTED, target, in_order)


_EXPANDERS: dict[str, Callable[[Call], Node]] = {
    "has": _has,
    **dict.fromkeys(("all", "exists", "exists_one", "existsOne"), _quantifier),
    **dict.fromkeys(("map", "filter", "transformList"), _collector),
    **dict.fromkeys(("transformMap", "transformMapEntry"), _collector),
    **dict.fromkeys(("optMap", "optFlatMap"), _optional_map),
    "sortBy": _sort_by,
}

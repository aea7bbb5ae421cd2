"""The tree of an expression, and the macros that stand for a presence test or a loop.

The parser gives the tree as written. The checker gives a new one to cost and to run: its macros
are expanded, its qualified names are joined, and each node has its type. A macro expands just as
on the server, because the cost of a rule is the cost of its expansion.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from crdtrack.cel.types import BOOL, DYN, INT, Type
from crdtrack.model.text import one_line

_EXCERPT = 72
# The server's 250 levels of nesting take more frames than Python allows by default.
_FRAMES = 30_000
_FRAMES_LOCK = threading.Lock()
ACCUMULATOR = "@result"
OLD_ACCUMULATOR = "__result__"
"""Its name before Kubernetes 1.33, when a rule could read it."""
_SORTED = "@sorted"


class CompileError(Exception):
    """Why the server refuses an expression. `at` is an offset into its text."""

    def __init__(self, message: str, at: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.at = at


class CannotJudge(CompileError):
    """The server may well accept the expression, but crdtrack cannot tell."""


@dataclass(eq=False, repr=False)
class Node:
    """Nodes are equal when they say the same, wherever they stand.

    They inherit `==` and `repr`, since making both for each class slows every start.
    """

    at: int
    type: Type = field(default=DYN, kw_only=True)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._said() == other._said()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._said()})"

    def _said(self) -> dict[str, object]:
        return {k: v for k, v in vars(self).items() if k not in ("at", "type", "overloads")}


@dataclass(eq=False, repr=False)
class Literal(Node):
    """`kind` tells `1` from `1u`, `1.0` and `true`."""

    kind: Type
    value: bool | int | float | str | bytes | None


@dataclass(eq=False, repr=False)
class Name(Node):
    """A variable, or the name of a type."""

    name: str


@dataclass(eq=False, repr=False)
class Select(Node):
    """`operand.field`, or with `test`, `has(operand.field)`."""

    operand: Node
    field: str
    test: bool = False


@dataclass(eq=False, repr=False)
class Call(Node):
    """`function(args)`, or with `member`, `args[0].function(args[1:])`.

    Operators have CEL's names: `_+_`, `-_`, `!_`, `_&&_`, `_?_:_`, `@in`, `_[_]`, `_[?_]`, and
    `_?._`, whose second argument is the field's name. `overloads` are those that fit the types.
    """

    function: str
    args: tuple[Node, ...]
    member: bool = False
    overloads: tuple[str, ...] = ()


@dataclass(eq=False, repr=False)
class ListOf(Node):
    """`optional` holds the indexes of the items written `?item`."""

    items: tuple[Node, ...]
    optional: frozenset[int] = frozenset()


@dataclass(eq=False, repr=False)
class MapOf(Node):
    """`optional` holds the indexes of the entries written `?key: value`."""

    keys: tuple[Node, ...]
    values: tuple[Node, ...]
    optional: frozenset[int] = frozenset()


@dataclass(eq=False, repr=False)
class Message(Node):
    """`name{field: value}`, which only protobuf's own types allow."""

    name: str
    fields: tuple[str, ...]
    values: tuple[Node, ...]
    optional: frozenset[int] = frozenset()


@dataclass(eq=False, repr=False)
class Comprehension(Node):
    """What a macro expands to: a fold over a list or map.

    `accumulator` begins as `start`, and becomes `step` for each element while `condition` holds.
    One variable takes a list's items or a map's keys; two take the index or key, and the value.
    """

    macro: str
    over: Node
    variables: tuple[str, ...]
    accumulator: str
    start: Node
    condition: Node
    step: Node
    result: Node


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Call():
            return node.args
        case Select():
            return (node.operand,)
        case ListOf():
            return node.items
        case MapOf():
            return node.keys + node.values
        case Message():
            return node.values
        case Comprehension():
            return node.over, node.start, node.condition, node.step, node.result
    return ()


def walk(root: Node) -> Iterator[Node]:
    """Every node, each before its children."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting.extend(reversed(children(node)))


def dotted_name(node: Node) -> str | None:
    """`a.b.c`, if the node is nothing more."""
    if isinstance(node, Name):
        return node.name
    if isinstance(node, Select) and not node.test and (start := dotted_name(node.operand)):
        return f"{start}.{node.field}"
    return None


def position(text: str, at: int) -> str:
    """Lines and columns count from 1, as in the server's messages."""
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    return (
        f"line {line}, column {column}" if "\n" in text.strip() or line > 1 else f"column {column}"
    )


def excerpt(text: str, at: int) -> str:
    """The text in backquotes, on one line; of a long one, the part around `at`."""
    start = max(min(at - _EXCERPT // 2, len(text) - _EXCERPT), 0)
    end = start + _EXCERPT
    return f"`{'...' if start else ''}{one_line(text[start:end])}{'...' if text[end:] else ''}`"


@contextmanager
def room_to_recurse() -> Iterator[None]:
    """Lets a recursive function reach the bottom of any tree that the parser accepts."""
    with _FRAMES_LOCK:
        sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES)
    try:
        yield
    finally:
        with _FRAMES_LOCK:
            sys.setrecursionlimit(sys.getrecursionlimit() - _FRAMES)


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
    reserved = () if call.function.startswith("opt") else (OLD_ACCUMULATOR,)
    for given in call.args[1 : count + 1]:
        if not isinstance(given, Name) or given.name in (*names, *reserved):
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

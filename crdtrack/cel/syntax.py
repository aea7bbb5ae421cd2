"""The tree of an expression.

The parser gives the tree as written. The checker gives a new one to cost and to run: its macros
are expanded, its qualified names are joined, and each node has its type.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from crdtrack.cel.types import DYN, Type
from crdtrack.model.text import one_line

_EXCERPT = 72
# The server's 250 levels of nesting take more frames than Python allows by default.
_FRAMES = 30_000
_FRAMES_LOCK = threading.Lock()


class CompileError(Exception):
    """Why the server refuses an expression. `at` is an offset into its text."""

    def __init__(self, message: str, at: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.at = at


class CannotJudge(CompileError):
    """The server may well accept the expression, but crdtrack cannot tell."""


@dataclass(slots=True)
class Node:
    """Nodes are equal when they say the same, wherever they stand."""

    at: int = field(compare=False)
    type: Type = field(default=DYN, compare=False, kw_only=True)


@dataclass(slots=True)
class Literal(Node):
    """`kind` tells `1` from `1u`, `1.0` and `true`."""

    kind: Type
    value: bool | int | float | str | bytes | None


@dataclass(slots=True)
class Name(Node):
    """A variable, or the name of a type."""

    name: str


@dataclass(slots=True)
class Select(Node):
    """`operand.field`, or with `test`, `has(operand.field)`."""

    operand: Node
    field: str
    test: bool = False


@dataclass(slots=True)
class Call(Node):
    """`function(args)`, or with `member`, `args[0].function(args[1:])`.

    Operators have CEL's names: `_+_`, `-_`, `!_`, `_&&_`, `_?_:_`, `@in`, `_[_]`, `_[?_]`, and
    `_?._`, whose second argument is the field's name. `overloads` are those that fit the types.
    """

    function: str
    args: tuple[Node, ...]
    member: bool = False
    overloads: tuple[str, ...] = field(default=(), compare=False)


@dataclass(slots=True)
class ListOf(Node):
    """`optional` holds the indexes of the items written `?item`."""

    items: tuple[Node, ...]
    optional: frozenset[int] = frozenset()


@dataclass(slots=True)
class MapOf(Node):
    keys: tuple[Node, ...]
    values: tuple[Node, ...]
    optional: frozenset[int] = frozenset()


@dataclass(slots=True)
class Message(Node):
    """`name{field: value}`, which only protobuf's own types allow."""

    name: str
    fields: tuple[str, ...]
    values: tuple[Node, ...]
    optional: frozenset[int] = frozenset()


@dataclass(slots=True)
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

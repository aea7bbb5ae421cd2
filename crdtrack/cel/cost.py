"""The most that one evaluation can cost, as the server estimates it from the schema.

The aim is the server's number, not the truth: where its estimator loses track of a size, or takes
the wrong one, so does this. Kubernetes 1.33 brought an estimator that follows sizes further.
"""

from collections.abc import Mapping
from typing import NamedTuple

from crdtrack.cel import types
from crdtrack.cel.environment import Environment
from crdtrack.cel.parser import RESERVED
from crdtrack.cel.prices import ENDLESS, NEW_LIST, NEW_MAP, ONE, UNKNOWN, Size, price
from crdtrack.cel.schemas import SchemaType
from crdtrack.cel.syntax import (
    ACCUMULATOR,
    Call,
    Comprehension,
    ListOf,
    Literal,
    MapOf,
    Name,
    Node,
    Select,
    room_to_recurse,
)

RULE_BUDGET = 10_000_000
SCHEMA_BUDGET = 100_000_000

Bounds = Mapping[str, int]
"""Values to assume for `maxItems`, `maxLength` or `maxProperties`, by place in the schema."""

_SCALARS = {types.BOOL, types.INT, types.UINT, types.DOUBLE, types.DURATION, types.TIMESTAMP}


class Estimate(NamedTuple):
    cost: int
    measured: list[SchemaType]
    """The places in the schema whose sizes were looked up."""
    unsized: list[Node]
    """The values whose sizes were needed, and not known."""


def estimate(
    root: Node, self_type: SchemaType, environment: Environment, bounds: Bounds | None = None
) -> Estimate:
    """Of a tree from the checker."""
    estimator = _Estimator(self_type, environment, bounds or {})
    with room_to_recurse():
        cost = estimator.visit(root).cost
    return Estimate(min(cost, ENDLESS), estimator.measured, estimator.unsized)


class _Path(NamedTuple):
    """The way from a variable to a value, kept as Go keeps a slice.

    Two paths that extend a third share its spare room, and the later one overwrites the earlier.
    The server then costs a loop over `item.a` by the size of an `item.b` inside the loop.
    """

    room: list[str]
    length: int

    def then(self, step: str) -> "_Path":
        room, length = self
        if length == len(room):
            room = room + [""] * max(length, 1)
        room[length] = step
        return _Path(room, length + 1)

    def steps(self) -> list[str]:
        return self.room[: self.length]


_NO_PATH = _Path([], 0)


class _Entries(NamedTuple):
    """The sizes inside a list or map that the expression builds."""

    kind: str
    keys: Size
    values: Size


def _either(one: _Entries | None, other: _Entries | None) -> _Entries | None:
    if one is None or other is None:
        return None
    return _Entries(one.kind, one.keys.either(other.keys), one.values.either(other.values))


class _Variable(NamedTuple):
    path: _Path
    size: Size | None = None
    entries: _Entries | None = None
    step: str = ""
    """Before 1.33, what each use of the variable adds to the path."""


class _Value:
    """What is known of one node."""

    __slots__ = ("_estimator", "cost", "entries", "known", "node", "path")

    def __init__(self, estimator: "_Estimator", node: Node) -> None:
        self._estimator = estimator
        self.node = node
        self.cost = 0
        self.path = _NO_PATH
        self.known: Size | None = None
        self.entries: _Entries | None = None

    def size(self) -> Size:
        return self.size_if_known() or self._estimator.unknown(self.node)

    def size_if_known(self) -> Size | None:
        return self._estimator.size_of(self)

    def stated_size(self) -> Size | None:
        return self.known

    def item_size(self) -> Size:
        steps = [*self.path.steps(), "@items"] if self.path.length else []
        return self._estimator.size_at(steps) or self._estimator.unknown(self.node)


class _Estimator:
    def __init__(self, self_type: SchemaType, environment: Environment, bounds: Bounds) -> None:
        self.measured: list[SchemaType] = []
        self.unsized: list[Node] = []
        self._self_type = self_type
        self._environment = environment
        self._bounds = bounds
        self._follows_sizes = environment.server >= 33
        self._variables: dict[str, _Variable] = {}

    def unknown(self, node: Node) -> Size:
        self.unsized.append(node)
        return UNKNOWN

    def size_of(self, value: _Value) -> Size | None:
        if value.known:
            return value.known
        size = self.size_at(value.path.steps()) or (ONE if self._is_scalar(value.node) else None)
        if self._follows_sizes:
            if size is None and isinstance(value.node, Name) and value.node.name in self._variables:
                size = self._variables[value.node.name].size
            value.known = size
        return size

    def _is_scalar(self, node: Node) -> bool:
        type_ = node.type
        while self._follows_sizes and type_.name == "optional_type":
            type_ = type_.params[0]
        return type_ in _SCALARS

    def size_at(self, steps: list[str]) -> Size | None:
        """The server takes the first step for `self`, whatever it is."""
        found = self._self_type if steps else None
        for index, step in enumerate(steps[1:], 2):
            if found is None:
                break
            if step == "@keys" and found.type.name == "map":
                return Size(0, 0) if index == len(steps) else None
            if step in ("@items", "@values"):
                found = found.element
            else:
                found = None if step in RESERVED else found.field(step)
        if found is None:
            return None
        self.measured.append(found)
        return Size(0, found.max_size(self._bounds.get(found.place)))

    def visit(self, node: Node) -> _Value:
        value = _Value(self, node)
        match node:
            case Call():
                self._call(node, value)
            case Select():
                self._select(node, value)
            case Name():
                self._name(node, value)
            case Literal():
                value.known = self._literal_size(node)
            case ListOf():
                value.cost = NEW_LIST
                value.known = Size(len(node.items), len(node.items))
                value.entries = _Entries("list", ONE, self._members(node.items, value))
            case MapOf():
                value.cost = NEW_MAP
                value.known = Size(len(node.keys), len(node.keys))
                keys = self._members(node.keys, value)
                value.entries = _Entries("map", keys, self._members(node.values, value))
            case Comprehension() if self._follows_sizes:
                self._comprehension(node, value)
            case Comprehension():
                self._plain_comprehension(node, value)
        return value

    def _literal_size(self, node: Literal) -> Size:
        content = node.value
        if isinstance(content, str) and self._environment.server < 28:
            content = content.encode(errors="replace")
        return Size(len(content), len(content)) if isinstance(content, str | bytes) else ONE

    def _members(self, nodes: tuple[Node, ...], holder: _Value) -> Size:
        """Adds their costs to the holder's, and gives the range of their sizes."""
        sizes = Size(ENDLESS if nodes else 0, 0)
        for node in nodes:
            member = self.visit(node)
            holder.cost += member.cost
            sizes = sizes.either(self.size_of(member) or UNKNOWN)
        return sizes

    def _name(self, node: Name, value: _Value) -> None:
        value.cost = 1
        if variable := self._variables.get(node.name):
            value.path = variable.path.then(variable.step) if variable.step else variable.path
            value.entries = variable.entries
        elif node.name != ACCUMULATOR:
            value.path = _Path([node.name], 1)

    def _select(self, node: Select, value: _Value) -> None:
        operand = self.visit(node.operand)
        if node.test:
            if self._environment.server >= 28:
                value.cost = operand.cost + self._environment.presence_costs
            return
        # Of the named types, only Kubernetes' own count as objects, and these have no fields.
        value.cost = operand.cost + (node.operand.type.name in ("map", "object"))
        value.path = operand.path.then(node.field)

    def _call(self, node: Call, value: _Value) -> None:
        operands = [self._operand(arg) for arg in node.args[node.member :]]
        if node.member:
            operands.insert(0, self._operand(node.args[0]))
        value.cost = sum(operand.cost for operand in operands)
        if node.function == "_?_:_":
            _, then, otherwise = operands
            value.cost -= min(then.cost, otherwise.cost)
            value.known = (self.size_of(then) or UNKNOWN).either(self.size_of(otherwise) or UNKNOWN)
            value.entries = _either(then.entries, otherwise.entries)
        elif node.function == "dyn" and self._follows_sizes:
            value.cost += 1
            value.known, value.entries = operands[0].known, operands[0].entries
        elif node.function not in ("_&&_", "_||_"):
            value.cost += max(self._overload(one, node, operands, value) for one in node.overloads)

    def _operand(self, node: Node) -> _Value:
        operand = self.visit(node)
        if self._follows_sizes:
            self.size_of(operand)
        return operand

    def _overload(self, overload: str, node: Call, operands: list[_Value], value: _Value) -> int:
        cost, size = price(node.function, overload, operands, self._environment)
        if size:
            value.known = value.known.either(size) if value.known else size
        if overload in ("index_list", "index_map"):
            value.path = operands[0].path.then("@items" if overload == "index_list" else "@values")
            if self._follows_sizes:
                value.known = operands[0].entries.values if operands[0].entries else None
        elif overload in ("add_list", "add_string", "add_bytes"):
            value.entries = _either(operands[0].entries, operands[1].entries)
        if self._follows_sizes:
            self.size_of(value)
        return cost

    def _comprehension(self, node: Comprehension, value: _Value) -> None:
        over, start = self.visit(node.over), self.visit(node.start)
        outside = self._variables
        accumulator = _Variable(start.path, self.size_of(start), start.entries)
        accumulating = outside | {node.accumulator: accumulator}
        is_loop = node.accumulator == ACCUMULATOR
        if is_loop:
            self._variables = accumulating | self._elements(node, over)
            condition, step = self.visit(node.condition), self.visit(node.step)
        self._variables = accumulating
        result = self.visit(node.result)
        self._variables = outside
        value.cost = over.cost + start.cost + result.cost
        if not is_loop:
            value.known = self.size_of(result)
            value.entries = None if isinstance(node.result, Name) else result.entries
            return
        rounds = over.size()
        value.cost += rounds.most * (condition.cost + step.cost)
        if isinstance(node.start, Literal):
            value.known = ONE
        else:
            value.known, value.entries = rounds, step.entries

    def _elements(self, node: Comprehension, over: _Value) -> dict[str, _Variable]:
        kind, keys, values = over.entries or (node.over.type.name, None, None)
        if kind == "list":
            both = [("@indices", keys), ("@items", values)][-len(node.variables) :]
        else:
            both = [("@keys", keys), ("@values", values)]
        return {
            name: _Variable(over.path.then(step), size)
            for name, (step, size) in zip(node.variables, both, strict=False)
        }

    def _plain_comprehension(self, node: Comprehension, value: _Value) -> None:
        """Before 1.33 only the first variable has a size, and only from the schema."""
        over, start = self.visit(node.over), self.visit(node.start)
        outside = self._variables
        step = {"list": "@items", "map": "@keys"}.get(node.over.type.name)
        element = _Variable(over.path, step=step) if step else _Variable(_NO_PATH)
        self._variables = outside | {node.variables[0]: element}
        each = self.visit(node.condition).cost + self.visit(node.step).cost
        self._variables = outside
        value.cost = over.cost + start.cost + self.visit(node.result).cost
        rounds = over.size()
        value.cost += rounds.most * each
        if self._environment.server >= 30:
            value.known = rounds

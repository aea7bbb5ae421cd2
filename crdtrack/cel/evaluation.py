"""Runs a checked expression, with the result, the errors and the cost that it has on the server.

Each node of the tree becomes a closure once, so a run does no more than call them.
"""

from typing import Any, NamedTuple

from crdtrack.cel import operations, types
from crdtrack.cel.declarations import CONVERSIONS
from crdtrack.cel.environment import Environment
from crdtrack.cel.library.standard import ZEROS
from crdtrack.cel.limits import CALL_COST_LIMIT, Budget, CostExceeded, TooMuchWork, current_budget
from crdtrack.cel.operations import Code, Rounds, Run, Step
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
    walk,
)
from crdtrack.cel.values import (
    MISSING,
    NUMBERS,
    BuiltMap,
    EvaluationError,
    Optional,
    Panic,
    TypeValue,
    UInt,
)

_ACCESSES = {"_[_]": False, "_[?_]": True, "_?._": True}
"""Whether each gives an optional."""
_SEARCHES = ("matches", "find", "findAll")
_GROWING = ACCUMULATOR, "list"
_MOST_NODES = 300_000
_SHALLOW_NODES = 100

Scope = dict[str, int]
"""Where each variable is kept."""


class Outcome(NamedTuple):
    value: Any
    error: EvaluationError | Panic | CostExceeded | None
    cost: int


class Program:
    """Raises EvaluationError for a constant that the server cannot work out, such as `int('x')`."""

    def __init__(self, root: Node, environment: Environment, patch: int | None = None) -> None:
        planner = _Planner(environment.server, patch)
        with room_to_recurse():
            self._code = planner.plan(root, {"self": 0, "oldSelf": 1})
        self._locals = [None] * (planner.slots - 2)
        self._nodes = planner.nodes

    def run(self, own: Any = None, old: Any = MISSING, budget: Budget | None = None) -> Outcome:
        """With `own` as `self` and `old` as `oldSelf`. Raises TooMuchWork."""
        if old is MISSING:
            old = EvaluationError("no such attribute(s): oldSelf")
        run = Run([own, old, *self._locals], budget or Budget())
        token = current_budget.set(run.budget)
        try:
            run.budget.spend(self._nodes >> 3)
            if self._nodes > _SHALLOW_NODES:
                with room_to_recurse():
                    outcome = Outcome(self._code(run), None, run.cost)
            else:
                outcome = Outcome(self._code(run), None, run.cost)
        except (EvaluationError, Panic, CostExceeded) as error:
            outcome = Outcome(None, error, run.cost)
        except RecursionError:
            raise TooMuchWork from None
        finally:
            current_budget.reset(token)
        return Outcome(None, CostExceeded(), run.cost) if run.cost > CALL_COST_LIMIT else outcome


class _Planner:
    def __init__(self, minor: int, patch: int | None) -> None:
        self.slots = 2
        self.nodes = 0
        self._minor = minor
        self._patch = patch
        self._constants: dict[Code, Any] = {}

    def plan(self, node: Node, scope: Scope) -> Code:
        self.nodes += 1
        if self.nodes > _MOST_NODES:
            raise TooMuchWork
        if _is_chain(node, scope):
            return self._chain(node, scope, cost=1)
        match node:
            case Literal(value=int(number)) if node.kind == types.UINT:
                return self._constant(UInt(number))
            case Literal():
                return self._constant(node.value)
            case Name() if node.type in (types.DURATION, types.TIMESTAMP):
                # Older servers declare `duration` and `timestamp`, and never give them a value.
                return operations.unset(node.name)
            case Name():
                is_type = node.type.name == "type"
                return self._constant(TypeValue(node.type.params[0].name) if is_type else 0)
            case ListOf():
                items = [self.plan(item, scope) for item in node.items]
                return self._folded(operations.list_of(items, node.optional), items)
            case MapOf():
                keys = [self.plan(key, scope) for key in node.keys]
                values = [self.plan(value, scope) for value in node.values]
                return self._folded(operations.map_of(keys, values, node.optional), keys + values)
            case Comprehension():
                return self._comprehension(node, scope)
        assert isinstance(node, Call)
        return self._call(node, scope)

    def _constant(self, value: Any) -> Code:
        def constant(_: Run) -> Any:
            return value

        self._constants[constant] = value
        return constant

    def _folded(self, code: Code, parts: list[Code]) -> Code:
        """What is built from constants is built once, and costs nothing."""
        if all(part in self._constants for part in parts):
            return self._constant(code(Run([], Budget())))
        return code

    def _chain(self, node: Node, scope: Scope, cost: int) -> Code:
        """A value and the steps into it. The server charges `cost` for the value, if at all."""
        is_test = isinstance(node, Select) and node.test
        steps: list[Step] = []
        while True:
            if isinstance(node, Select) and not (node.test and steps):
                steps.append(Step(self._constant(node.field), is_optional=False))
                node = node.operand
            elif isinstance(node, Call) and node.function in _ACCESSES:
                steps.append(Step(self._uncharged(node.args[1], scope), _ACCESSES[node.function]))
                node = node.args[0]
            else:
                break
        steps.reverse()
        self.nodes += len(steps)
        if is_test or (isinstance(node, Call) and node.function == "_?_:_"):
            cost = 0
        slot = scope.get(node.name) if isinstance(node, Name) else None
        start = self.plan(node, scope) if slot is None else operations.variable(slot)
        general = operations.any_chain(start, steps, cost, is_test, self._minor)
        names = [self._constants.get(step.key) for step in steps if not step.is_optional]
        if slot is None or len(names) < len(steps) or any(type(name) is not str for name in names):
            return general
        return operations.field_chain(slot, names, cost, is_test, general)

    def _uncharged(self, node: Node, scope: Scope) -> Code:
        """A key, or a branch of `?:`."""
        if _is_chain(node, scope) or node.type.name == Optional.type_name:
            return self._chain(node, scope, cost=0)
        return self.plan(node, scope)

    def _call(self, call: Call, scope: Scope) -> Code:
        name, first = call.function, call.args[0] if call.args else None
        if name == "_?_:_":
            branches = (self._uncharged(branch, scope) for branch in call.args[1:])
            return operations.choice(self.plan(call.args[0], scope), *branches)
        args = [self.plan(each, scope) for each in call.args]
        if name in ("_==_", "_!=_"):
            return operations.equality(name, args[0], args[1], self._minor)
        if name in operations.SPECIAL_FORMS:
            return operations.SPECIAL_FORMS[name](*args)
        if name == "_+_" and isinstance(first, Name) and (first.name, first.type.name) == _GROWING:
            return operations.append(*args)
        if call.overloads == ("in_list",) and isinstance(
            items := self._constants.get(args[1]), list
        ):
            if not items:
                return self._constant(False)
            if all(type(item) in NUMBERS or type(item) in (str, bool) for item in items):
                return operations.among(args[0], items)
        in_turn = name in _SEARCHES and args[1] in self._constants
        code = operations.applied(
            call, args, self._minor, self._patch, in_turn=in_turn or name == "format"
        )
        if name == "sum" and len(call.overloads) == 1:
            return operations.with_zero(code, ZEROS[call.type.name])
        return self._folded(code, args) if name in CONVERSIONS else code

    def _comprehension(self, loop: Comprehension, scope: Scope) -> Code:
        over, start = self.plan(loop.over, scope), self.plan(loop.start, scope)
        total, first = self.slots, self.slots + 1
        self.slots += 1 + len(loop.variables)
        outer = scope | {loop.accumulator: total}
        inner = outer | {name: first + at for at, name in enumerate(loop.variables)}
        before = self.nodes
        is_quantifier = loop.macro in ("all", "exists")
        body = loop.step.args[1] if is_quantifier and isinstance(loop.step, Call) else loop.step
        step = self.plan(body, inner)
        rounds = Rounds(over, first, len(loop.variables), 1 + (self.nodes - before >> 4))
        if is_quantifier:
            return operations.quantifier(rounds, step, decisive=loop.macro == "exists")
        if loop.accumulator == ACCUMULATOR and isinstance(loop.start, ListOf | MapOf):
            empty = list if isinstance(loop.start, ListOf) else BuiltMap
            return operations.fold(
                rounds, total, lambda _: empty(), step, self.plan(loop.result, outer)
            )
        if loop.accumulator != ACCUMULATOR and Name(0, loop.accumulator) not in walk(loop.result):
            start = self._constant(None)  # The server works out `optMap`'s variable on first use.
        return operations.fold(rounds, total, start, step, self.plan(loop.result, outer))


def _is_chain(node: Node, scope: Scope) -> bool:
    if isinstance(node, Name):
        return node.name in scope
    return isinstance(node, Select) or (isinstance(node, Call) and node.function in _ACCESSES)

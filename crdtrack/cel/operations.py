"""The closures that a program is made of. Each computes a value, and adds its cost to the run."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from crdtrack.cel.library import function_named
from crdtrack.cel.limits import CALL_COST_LIMIT, Budget, CostExceeded, TooMuchWork
from crdtrack.cel.metering import NEW_LIST, NEW_MAP, charge_for, equality_charge
from crdtrack.cel.syntax import Call
from crdtrack.cel.values import (
    MISSING,
    NUMBERS,
    BuiltMap,
    CustomList,
    EvaluationError,
    Map,
    Optional,
    contains,
    equal,
    go_type,
    no_overload,
    shortest,
    surely_equal,
    type_name,
    usable,
)

_REWORKED = 28
"""Before Kubernetes 1.28, `has` and the indexes of lists were stricter, and had other errors."""


class Run:
    __slots__ = ("budget", "cost", "variables")

    def __init__(self, variables: list[Any], budget: Budget) -> None:
        self.variables = variables
        self.budget = budget
        self.cost = 0

    def charge(self, cost: int) -> None:
        self.cost += cost
        if self.cost > CALL_COST_LIMIT:
            raise CostExceeded

    def next_round(self, cost: int, steps: int) -> None:
        self.cost += cost
        self.budget.steps -= steps
        if self.cost > CALL_COST_LIMIT:
            raise CostExceeded
        if self.budget.steps < 0:
            raise TooMuchWork


Code = Callable[[Run], Any]


class Step(NamedTuple):
    """One `.field` or `[key]` in a chain."""

    key: Code
    is_optional: bool


def variable(slot: int) -> Code:
    return lambda run: usable(run.variables[slot])


def unset(name: str) -> Code:
    return lambda _: usable(EvaluationError(f"no such attribute(s): {name}"))


def any_chain(start: Code, steps: list[Step], cost: int, is_test: bool, minor: int) -> Code:
    def chain(run: Run) -> Any:
        run.cost += cost
        value = start(run)
        if is_optional := type(value) is Optional:
            value = unwrapped(value)
        for step in steps if value is not MISSING else ():
            is_optional = is_optional or step.is_optional
            holder, key = usable(value), step.key(run)
            only_tested = is_test and step is steps[-1]
            value = member(holder, key, minor, is_test=only_tested)
            if value is MISSING and is_optional:
                break
            run.cost += 1
            if value is MISSING and not only_tested:
                raise absence(holder, key)
        if is_test:
            return value is not MISSING
        return Optional(value) if is_optional else value

    return chain


def field_chain(slot: int, names: list[Any], cost: int, is_test: bool, general: Code) -> Code:
    """The common case, `self.a.b`. Whatever is unusual is left to `general`."""
    cost += len(names)

    def fields(run: Run) -> Any:
        value = run.variables[slot]
        for name in names:
            if not isinstance(value, Map):
                return general(run)
            value = value.find(name)
        if type(value) in (EvaluationError, Optional) or (value is MISSING and not is_test):
            return general(run)
        run.cost += cost
        return value is not MISSING if is_test else value

    return fields


def applied(call: Call, args: list[Code], minor: int, patch: int | None, *, in_turn: bool) -> Code:
    """A call is charged even if an argument fails, unless that leaves a later one unevaluated.

    The server evaluates both of two arguments whatever the first gives, except `in_turn`.
    """
    table = function_named(call.function, minor, patch)
    charge = charge_for(call.function, call.overloads, minor)
    if charge is None and len(args) == 1:
        (only,) = args

        def unary(run: Run) -> Any:
            run.cost += 1
            value = only(run)
            return table[type(value),](value)

        return unary
    if charge is None and len(args) == 2 and not in_turn:
        first, second = args

        def binary(run: Run) -> Any:
            run.cost += 1
            try:
                left = first(run)
            except EvaluationError:
                _value_or_error(second, run)
                raise
            right = second(run)
            return table[type(left), type(right)](left, right)

        return binary
    stops = len(args) - 1 if in_turn or len(args) > 2 else 0

    def general(run: Run) -> Any:
        values = [
            arg(run) if at < stops else _value_or_error(arg, run) for at, arg in enumerate(args)
        ]
        run.charge(charge(*values) if charge else 1)
        return table[tuple(map(type, map(usable, values)))](*values)

    return general


def with_zero(total: Code, zero: Any) -> Code:
    """Only the checker knows what an empty list would have held."""

    def summed(run: Run) -> Any:
        value = total(run)
        return zero if type(value) is int and not value else value

    return summed


def _logical(first: Code, second: Code, *, decisive: bool) -> Code:
    """`&&` or `||`: a side that decides the result also hides an error on the other side."""
    other = not decisive

    def logical(run: Run) -> bool:
        try:
            left = first(run)
        except EvaluationError as error:
            left = error
        if left is decisive:
            return bool(left)
        try:
            right = second(run)
        except EvaluationError as error:
            right = error
        if right is decisive or (left is other and right is other):
            return bool(right)
        usable(right if left is other else left)
        raise no_overload()

    return logical


def equality(function: str, first: Code, second: Code, minor: int) -> Code:
    """`!=` is true of values that `==` cannot compare."""
    wanted, charge = function == "_==_", equality_charge(function, minor)
    test = equal if wanted else surely_equal

    def code(run: Run) -> bool:
        left, right = _value_or_error(first, run), _value_or_error(second, run)
        if type(left) is int is type(right):
            run.cost += 1
            return bool((left == right) is wanted)
        run.charge(charge(left, right))
        return test(usable(left), usable(right)) is wanted

    return code


def _fallback(first: Code, second: Code, *, unwraps: bool) -> Code:
    def fallback(run: Run) -> Any:
        optional = first(run)
        if type(optional) is not Optional:
            return optional
        if optional.value is MISSING:
            return second(run)
        return usable(optional.value) if unwraps else optional

    return fallback


SPECIAL_FORMS: dict[str, Callable[[Code, Code], Code]] = {
    "_&&_": lambda left, right: _logical(left, right, decisive=False),
    "_||_": lambda left, right: _logical(left, right, decisive=True),
    "or": lambda left, right: _fallback(left, right, unwraps=False),
    "orValue": lambda left, right: _fallback(left, right, unwraps=True),
}


def choice(test: Code, then: Code, otherwise: Code) -> Code:
    def code(run: Run) -> Any:
        truth = test(run)
        if type(truth) is not bool:
            raise no_overload()
        return then(run) if truth else otherwise(run)

    return code


def among(wanted: Code, items: list[Any]) -> Code:
    """The server makes a set of a list of constants, and charges nothing for looking in it."""
    exact = frozenset(item for item in items if type(item) is not bool)

    def code(run: Run) -> bool:
        value = wanted(run)
        return value in exact if type(value) in (str, int) else contains(items, value)

    return code


def append(so_far: Code, addition: Code) -> Code:
    """The list that a macro is building is its own, so it grows in place."""

    def code(run: Run) -> Any:
        run.cost += 1
        items, more = _value_or_error(so_far, run), _value_or_error(addition, run)
        usable(items).extend(usable(more))
        return items

    return code


def _present(optional: Any) -> Any:
    if type(optional) is not Optional:
        raise EvaluationError(f"cannot initialize optional entry from a {type_name(optional)}")
    return optional.value


def list_of(items: list[Code], optional: frozenset[int]) -> Code:
    def build(run: Run) -> list[Any]:
        run.cost += NEW_LIST
        values = [item(run) for item in items]
        if not optional:
            return values
        values = [_present(value) if at in optional else value for at, value in enumerate(values)]
        return [value for value in values if value is not MISSING]

    return build


def map_of(keys: list[Code], values: list[Code], optional: frozenset[int]) -> Code:
    def build(run: Run) -> BuiltMap:
        run.cost += NEW_MAP
        built = BuiltMap()
        for at, (key, value) in enumerate(zip(keys, values, strict=True)):
            built.put(key(run), _present(value(run)) if at in optional else value(run))
        return built

    return build


class Rounds(NamedTuple):
    """What a macro loops over, and where its one or two variables are kept."""

    over: Code
    slot: int
    width: int
    steps: int

    def entries(self, run: Run) -> tuple[int | slice, Iterable[Any]]:
        """The place in the run's variables, and what to put there for each round."""
        source = self.over(run)
        if not isinstance(source, list | Map):
            raise EvaluationError(f"got '{go_type(source)}', expected iterable type")
        if self.width == 1:
            return self.slot, source if isinstance(source, list) else source.names()
        place = slice(self.slot, self.slot + 2)
        if isinstance(source, list):
            return place, enumerate(source)
        return place, source.entries()


def quantifier(rounds: Rounds, test: Code, *, decisive: bool) -> Code:
    """`all` or `exists`, at the cost of the loop that it expands to."""
    other, condition_cost, steps = not decisive, 2 + decisive, rounds.steps

    def code(run: Run) -> bool:
        place, entries = rounds.entries(run)
        variables = run.variables
        result: Any = other
        for variables[place] in entries:
            if result is decisive:
                run.cost += condition_cost
                break
            run.next_round(condition_cost + 1, steps)
            try:
                truth = test(run)
            except EvaluationError as error:
                truth = error
            if truth is decisive:
                result = truth
            elif truth is not other and result is other:
                result = truth if type(truth) is EvaluationError else no_overload()
        run.cost += 1
        return bool(usable(result))

    return code


def fold(rounds: Rounds, total: int, start: Code, step: Code, result: Code) -> Code:
    def code(run: Run) -> Any:
        place, entries = rounds.entries(run)
        variables = run.variables
        variables[total] = _value_or_error(start, run)
        for variables[place] in entries:
            run.next_round(0, rounds.steps + 2)
            variables[total] = _value_or_error(step, run)
        return result(run)

    return code


def _value_or_error(code: Code, run: Run) -> Any:
    try:
        return code(run)
    except EvaluationError as error:
        return error


def member(holder: Any, key: Any, minor: int, *, is_test: bool) -> Any:
    """The value at a key or an index, or MISSING."""
    if type(key) not in NUMBERS and type(key) not in (str, bool):
        raise EvaluationError(f"invalid qualifier type: {go_type(key)}")
    if isinstance(holder, Map):
        return usable(holder.find(key))
    if not isinstance(holder, list):
        if is_test and minor < _REWORKED:
            raise EvaluationError("invalid type for field selection.")
        return MISSING
    if minor < _REWORKED:
        if is_test:
            return True if contains(holder, key) else MISSING
        if isinstance(holder, CustomList):
            if type(key) is not int:
                raise EvaluationError(f"unsupported index: {key}")
        elif type(key) in NUMBERS and not 0 <= key < len(holder):
            raise EvaluationError(f"index '{key}' out of range in list size '{len(holder)}'")
    return _item(holder, key)


def _item(holder: list[Any], key: Any) -> Any:
    if type(key) not in NUMBERS:
        raise EvaluationError(f"unsupported index type '{type_name(key)}' in list")
    if type(key) is float and not key.is_integer():
        raise EvaluationError(f"unsupported index value {shortest(key)} in list")
    return usable(holder[int(key)]) if 0 <= key < len(holder) else MISSING


def absence(holder: Any, key: Any) -> EvaluationError:
    shown = shortest(key) if type(key) is float else str(key).lower() if type(key) is bool else key
    problem = "index out of bounds" if isinstance(holder, list) else "no such key"
    return EvaluationError(f"{problem}: {shown}")


def unwrapped(optional: Optional) -> Any:
    """An optional's value, or MISSING.

    On the way the server forgets the value's schema. With `optionalOldSelf`, a date inside
    `oldSelf` is therefore a string, and an escaped field name finds nothing.
    """
    return MISSING if optional.value is MISSING else optional.untyped()

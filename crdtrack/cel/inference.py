"""Whether one type fits another, and what that says of the type variables in them."""

from collections.abc import Sequence

from crdtrack.cel.environment import Environment
from crdtrack.cel.syntax import CannotJudge
from crdtrack.cel.types import DYN, NULL, Type

_NEVER_NULL = frozenset({"bool", "int", "uint", "double", "string", "bytes", "list", "map", "type"})
_MOST_PARTS = 2000


def is_variable(type_: Type) -> bool:
    return type_.name[0] == "?"


def has_variable(type_: Type) -> bool:
    return is_variable(type_) or any(map(has_variable, type_.params))


def more_general(one: Type, other: Type) -> Type:
    return one if _covers(one, other) else other


def _covers(one: Type, other: Type) -> bool:
    if one == DYN or is_variable(one):
        return True
    if one.name != other.name or one.fields is not other.fields:
        return False
    return one.name == "type" or all(map(_covers, one.params, other.params))


class Inference:
    """The type variables of one expression. A variable widens when a more general type meets it."""

    def __init__(self, environment: Environment) -> None:
        self._null_fits_both_ways = environment.server >= 29
        self._solved: dict[str, Type] = {}
        self._undo: list[tuple[str, Type | None]] = []
        self._variables = 0
        self._parts = 0

    def variable(self) -> Type:
        self._variables += 1
        return Type(f"?{self._variables}")

    def fresh(self, declared: Sequence[Type]) -> list[Type]:
        """The types of a signature, with variables that no other call shares."""
        self._variables += 1
        return [self._renamed(type_) for type_ in declared]

    def _renamed(self, type_: Type) -> Type:
        if type_.params:
            return Type(type_.name, tuple(map(self._renamed, type_.params)))
        return Type(f"{type_.name}{self._variables}") if is_variable(type_) else type_

    def fits(self, given: Sequence[Type], wanted: Sequence[Type]) -> bool:
        """If they do not, nothing is learned of any variable."""
        self._undo.clear()
        if all(map(self._fits, given, wanted)):
            return True
        for name, before in reversed(self._undo):
            if before is None:
                del self._solved[name]
            else:
                self._solved[name] = before
        return False

    def resolved(self, type_: Type, *, final: bool = False) -> Type:
        """With what is known of its variables. If `final`, those still unknown are dyn."""
        if not type_.params and type_.name[0] != "?":
            return type_
        self._parts = 0
        return self._resolved(type_, final)

    def _resolved(self, type_: Type, final: bool) -> Type:
        # A chain of macros can double a type at each step.
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise CannotJudge("its types are too involved")
        if type_.params:
            return Type(type_.name, tuple([self._resolved(one, final) for one in type_.params]))
        if type_.name in self._solved:
            return self._resolved(self._solved[type_.name], final)
        return DYN if final and is_variable(type_) else type_

    def _fits(self, given: Type, wanted: Type) -> bool:
        if is_variable(wanted):
            was_solved = wanted.name in self._solved
            if self._solve(wanted, given):
                return True
            if was_solved:
                return False
        if is_variable(given):
            return self._solve(given, wanted)
        if given == DYN or wanted == DYN:
            return True
        if given == NULL:
            return wanted.name not in _NEVER_NULL
        if wanted == NULL and self._null_fits_both_ways:
            return given.name not in _NEVER_NULL
        if given.name != wanted.name or given.fields is not wanted.fields:
            return False
        return given.name == "type" or all(map(self._fits, given.params, wanted.params))

    def _solve(self, variable: Type, type_: Type) -> bool:
        known = self._solved.get(variable.name)
        if type_ in (variable, known):
            return True
        if known is not None:
            if not self._fits(type_, known):
                return False
            type_ = more_general(type_, known)
        if self._occurs(variable, type_):
            return known is not None
        self._undo.append((variable.name, self._solved.get(variable.name)))
        self._solved[variable.name] = type_
        return True

    def _occurs(self, variable: Type, within: Type) -> bool:
        if within == variable:
            return True
        if within.name in self._solved:
            return self._occurs(variable, self._solved[within.name])
        return any(self._occurs(variable, one) for one in within.params)

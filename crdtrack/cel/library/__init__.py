"""The functions that a rule can call, chosen by the types that the arguments have at run time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from crdtrack.cel.values import Duration, EvaluationError, Timestamp, UInt, no_overload, type_name

Implementation = Callable[..., Any]
_F = TypeVar("_F", bound=Implementation)
_LIBRARIES = "standard times strings regexes urls addresses quantities semver formats"
_LIKE_OPERATORS = frozenset(("size", "matches", "contains", "startsWith", "endsWith"))


class _Overload(NamedTuple):
    parameters: tuple[type, ...]
    run: Implementation
    since: int
    until: tuple[int, int]


_OVERLOADS: defaultdict[str, list[_Overload]] = defaultdict(list)


def function(
    name: str, *parameters: type, since: int = 0, until: int = 9999, patch: int = 0
) -> Callable[[_F], _F]:
    """Registers an implementation, for Kubernetes 1.`since` up to but without 1.`until`.`patch`.

    Of those that fit a call, the first one runs.
    """

    def register(run: _F) -> _F:
        _OVERLOADS[name].append(_Overload(parameters, run, since, (until, patch)))
        return run

    return register


def succeeds(parse: Implementation) -> Callable[..., bool]:
    """The test that goes with a parser, as `isIP` goes with `ip`."""

    def test(*arguments: Any) -> bool:
        try:
            parse(*arguments)
        except EvaluationError:
            return False
        return True

    return test


class Function(dict[tuple[type, ...], Implementation]):
    """Maps the types of the arguments to what runs on them."""

    def __init__(self, name: str, release: tuple[int, int]) -> None:
        self._name = name
        self._release = release

    def _overloads(self) -> Iterator[_Overload]:
        """Loads each library only when those before it did not do. Few rules need the last."""
        registered, seen = _OVERLOADS[self._name], 0
        for library in _LIBRARIES.split():
            import_module(f"{__package__}.{library}")
            added = registered[seen:]
            seen += len(added)
            yield from (each for each in added if (each.since, 0) <= self._release < each.until)

    def __missing__(self, kinds: tuple[type, ...]) -> Implementation:
        fitting = (
            each.run
            for each in self._overloads()
            if len(each.parameters) == len(kinds) and all(map(_fits, kinds, each.parameters))
        )
        found = self[kinds] = next(fitting, self._refuse)
        return found

    def _refuse(self, *arguments: Any) -> Any:
        name, first = self._name, type(arguments[0])
        if name[0].isalpha() and name not in _LIKE_OPERATORS:
            types = ", ".join(map(type_name, arguments))
            raise EvaluationError(f"no such overload: {name}({types})")
        takes_first = any(_fits(first, each.parameters[0]) for each in self._overloads())
        is_named = name[0] in "_-" or name == "size"
        if is_named and not takes_first and first not in (str, Duration, Timestamp):
            raise EvaluationError(f"no such overload: {name}")
        raise no_overload()


def _fits(kind: type, parameter: type) -> bool:
    return issubclass(kind, parameter) and not (parameter is int and kind in (bool, UInt))


@cache
def function_named(name: str, minor: int, patch: int | None = None) -> Function:
    """Without a patch, as in the last one."""
    return Function(name, (minor, 9999 if patch is None else patch))

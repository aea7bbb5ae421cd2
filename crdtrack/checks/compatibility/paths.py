"""The places in a value that an expression reads, and what the value holds there."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import Any

from crdtrack.checks.compatibility.examples import ABSENT, Fields
from crdtrack.checks.compatibility.expressions import OLD_SELF, SELF, Expr


class Each(Enum):
    """A step to any member of a list or a map. Either one leads to a list's items."""

    KEY = auto()
    VALUE = auto()


Path = tuple[str | int | Each, ...]
"""It starts with `self` or `oldSelf`."""
_Scope = dict[str, Path | None]
_ROOTS: _Scope = {each.name: (each.name,) for each in (SELF, OLD_SELF)}
QUANTIFIERS = ("all", "exists")
COUNTERS = ("exists_one", "existsOne", "filter")
_TRANSFORMS = ("transformList", "transformMap", "transformMapEntry")
_OPTIONAL_MAPS = ("optMap", "optFlatMap")
_LOOPS = (*QUANTIFIERS, *COUNTERS, *_TRANSFORMS, *_OPTIONAL_MAPS, "map", "sortBy")


def paths_read(expr: Expr) -> list[Path]:
    """The deepest first."""
    return sorted(dict.fromkeys(_reads(expr, _ROOTS)), key=len, reverse=True)


def anywhere(path: Path) -> Path:
    """The same for one place of `self` and of `oldSelf`, and for any item of a list."""
    return tuple(step if isinstance(step, str) else Each.VALUE for step in path[1:])


def values_at(value: Any, path: Path) -> Iterator[Any]:
    if not path:
        yield value
    elif isinstance(value, dict) and path[0] is Each.KEY:
        yield from _ends(list(value))
    elif isinstance(value, dict | list):
        for key in keys_at(value, path[0]):
            yield from values_at(value[key], path[1:])


def keys_at(holder: Fields | list[Any], step: str | int | Each) -> list[Any]:
    """Those that the holder has, of the ones that a step leads to."""
    keys = list(holder) if isinstance(holder, dict) else range(len(holder))
    return _ends(keys) if isinstance(step, Each) else [step] * (step in keys)


def _ends(members: Sequence[Any]) -> list[Any]:
    return [*members[-1:], *members[:-1][:1]]


def put(holder: Any, key: Any, value: Any) -> Any:
    """A copy, with one member replaced or left out."""
    if isinstance(holder, list):
        return holder[:key] + [value] * (value is not ABSENT) + holder[key + 1 :]
    return {name: each for name, each in (holder | {key: value}).items() if each is not ABSENT}


def is_loop(expr: Expr) -> bool:
    return expr.op == "method" and expr.name in _LOOPS and len(expr.args) > 2


def _reads(expr: Expr, scope: _Scope) -> Iterator[Path]:
    if expr.op in ("name", "select", ".?", "[", "[?"):
        yield from filter(None, [_source(expr, scope)])
        while expr.op in ("select", ".?", "[", "[?"):
            yield from (path for index in expr.args[1:] for path in _reads(index, scope))
            expr = expr.args[0]
    if is_loop(expr):
        yield from _reads(expr.args[0], scope)
        variables = _variables(expr, _source(expr.args[0], scope))
        for each in expr.args[1:]:
            yield from _reads(each, scope | variables)
    else:
        yield from (path for each in expr.args for path in _reads(each, scope))


def _source(expr: Expr, scope: _Scope) -> Path | None:
    """The place that a value comes from. A function's result is taken to come from its subject."""
    if expr.op == "name":
        return scope.get(expr.name)
    if not expr.args or not (path := _source(expr.args[expr.op == "?"], scope)):
        return None
    if expr.op in ("select", ".?"):
        return (*path, expr.name)
    if expr.op in ("[", "[?"):
        key = expr.args[1]
        is_named = key.op == "literal" and type(key.value) in (str, int)
        return (*path, key.value if is_named else Each.VALUE)
    return path


def _variables(loop: Expr, over: Path | None) -> _Scope:
    if loop.name in _OPTIONAL_MAPS:
        return {loop.args[1].name: over}
    has_two = len(loop.args) > 3 and loop.name != "map"
    names = [each.name for each in loop.args[1 : 2 + has_two]]
    return {name: over and (*over, step) for name, step in zip(names, Each, strict=False)}

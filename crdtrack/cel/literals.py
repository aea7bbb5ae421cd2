"""What the server checks of the constants in an expression, once its types are right."""

import re
from collections.abc import Callable, Iterator

from crdtrack.cel.compiler import mixed_literal
from crdtrack.cel.declarations import CONVERSIONS
from crdtrack.cel.environment import Environment
from crdtrack.cel.syntax import (
    Call,
    CannotJudge,
    CompileError,
    ListOf,
    Literal,
    MapOf,
    Name,
    Node,
    children,
    walk,
)
from crdtrack.cel.types import (
    BOOL,
    BYTES,
    DOUBLE,
    DURATION,
    DYN,
    INT,
    STRING,
    TIMESTAMP,
    UINT,
    Type,
)

PatternProblem = Callable[[str], str | None]
"""Why the server would not compile a regular expression, or None."""

_SEARCHES = frozenset({"matches", "find", "findAll"})
_CLAUSE = r"(?s)%(?:%|(\.[0-9]*)?(.?))"
_CLAUSE_TYPES = {
    "d": (INT, UINT),
    "o": (INT, UINT),
    "b": (INT, UINT, BOOL),
    "e": (DOUBLE, STRING),
    "f": (DOUBLE, STRING),
    "x": (INT, UINT, STRING, BYTES),
    "X": (INT, UINT, STRING, BYTES),
}
_PRINTABLE = {one.name for one in (INT, UINT, DOUBLE, BOOL, STRING, BYTES, DURATION, TIMESTAMP)}
_PRINTABLE |= {"list", "map", "type", "null_type", "dyn"}


def check_literals(
    nodes: list[Node], environment: Environment, pattern_problem: PatternProblem
) -> None:
    """Raises CompileError. `nodes` are those of a checked tree, each after its children."""
    calls = [node for node in nodes if isinstance(node, Call)]
    formats = [call for call in calls if call.function == "format"]
    if environment.server >= 29:
        spared = {id(node) for call in formats for node in _formatted(call, environment)}
        for node in nodes:
            if isinstance(node, ListOf | MapOf) and id(node) not in spared:
                _check_members(node)
    for node in nodes:
        if isinstance(node, MapOf):
            _check_map(node, environment)
    for call in formats if environment.server >= 31 else ():
        _check_format(call, environment)
    for call in calls:
        if call.function in CONVERSIONS and _is_constant(call):
            _constant(call, environment)
        elif call.function in _SEARCHES:
            _check_patterns(call, environment, pattern_problem)
        elif call.function in ("_[_]", "_[?_]") and _is_constant(key := call.args[1]):
            _check_key(key, environment)
        elif environment.server < 28 and call.overloads == ("in_list",):
            _check_set(call.args[1], environment)


def _check_map(node: MapOf, environment: Environment) -> None:
    keys = [key for key in node.keys if key.type in (BYTES, DYN)]
    for key in keys if keys and _is_constant(node) else ():
        if isinstance(_constant(key, environment), bytes):
            raise CompileError("the server fails on a map with bytes for a key", key.at)


def _check_set(node: Node, environment: Environment) -> None:
    """Early servers put a constant list's scalars into a Go map, which cannot hold bytes."""
    for item in children(node) if isinstance(node, ListOf) and _is_constant(node) else ():
        value = _constant(item, environment)
        if isinstance(value, bytes):
            raise CompileError("the server fails on `in` with a list of bytes", item.at)
        if not isinstance(value, int | float | str):
            return


def _check_key(key: Node, environment: Environment) -> None:
    if not isinstance(_constant(key, environment), int | float | str):
        raise CompileError("a constant key must be a number, a string or a bool", key.at)


def _formatted(node: Node, environment: Environment) -> Iterator[Node]:
    """The nodes that may mix types, for being given to `format`."""
    if environment.server >= 31:
        yield from walk(node)
        return
    for child in children(node):
        if isinstance(child, ListOf | MapOf):
            yield child
            yield from _formatted(child, environment)


def _check_members(node: ListOf | MapOf) -> None:
    if isinstance(node, MapOf):
        _check_alike(node.keys, frozenset())
    _check_alike(node.values if isinstance(node, MapOf) else node.items, node.optional)


def _check_alike(members: tuple[Node, ...], optional: frozenset[int]) -> None:
    first = None
    for index, member in enumerate(members):
        if index in optional and not member.type.params:
            raise CompileError("the server fails on a value of type dyn after `?`", member.at)
        type_ = member.type.params[0] if index in optional else member.type
        first = first or type_
        if type_ != first:
            raise mixed_literal(str(first), str(type_), member.at)


def _check_format(call: Call, environment: Environment) -> None:
    template, given = call.args
    if environment.server == 31 and not isinstance(template, Literal):
        raise CompileError("the server fails on `format` of anything but a literal", template.at)
    if not isinstance(template, Literal) or not isinstance(given, ListOf):
        return
    clauses = [found for found in re.finditer(_CLAUSE, str(template.value)) if found[0] != "%%"]
    for clause, value in zip(clauses, given.items, strict=False):
        if clause[1] == "." or (clause[2] != "s" and clause[2] not in _CLAUSE_TYPES):
            raise CompileError(f"`{clause[0]}` is no clause of `format`", template.at)
        if unfit := _unfit(clause[2], value):
            raise CompileError(f"`{clause[0]}` cannot format a value of type {unfit}", value.at)
    if len(clauses) != len(given.items):
        message = (
            f"`format` needs as many values as clauses, {len(clauses)}, not {len(given.items)}"
        )
        raise CompileError(message, call.at)


def _unfit(letter: str, value: Node) -> Type | None:
    if letter != "s":
        return None if value.type in (DYN, *_CLAUSE_TYPES[letter]) else value.type
    if value.type.name not in _PRINTABLE:
        return value.type
    members = children(value) if isinstance(value, ListOf | MapOf) else ()
    return next(filter(None, (_unfit(letter, member) for member in members)), None)


def _check_patterns(call: Call, environment: Environment, pattern_problem: PatternProblem) -> None:
    patterns = [call.args[1]]
    # The server's check of literals takes the first argument for the pattern, even of
    # `matches(text, pattern)`.
    if not call.member and environment.libraries >= 29 and isinstance(call.args[0], Literal):
        patterns.append(call.args[0])
    for pattern in filter(_is_constant, patterns):
        text = _constant(pattern, environment)
        if isinstance(text, str) and (problem := pattern_problem(text)):
            raise CompileError(f"the regular expression is invalid: {problem[:120]}", pattern.at)


def _is_constant(node: Node) -> bool:
    """Whether the server works it out while it compiles."""
    if isinstance(node, Call):
        return node.function in CONVERSIONS and _is_constant(node.args[0])
    if isinstance(node, ListOf | MapOf):
        return all(map(_is_constant, children(node)))
    return isinstance(node, Literal) or (isinstance(node, Name) and node.type.name == "type")


def _constant(node: Node, environment: Environment) -> object:
    if isinstance(node, Literal):
        return node.value
    from crdtrack.cel.evaluation import Program
    from crdtrack.cel.limits import TooMuchWork
    from crdtrack.cel.values import EvaluationError, Panic

    try:
        return Program(node, environment).run().value
    except TooMuchWork as error:
        raise CannotJudge("this constant is too large", node.at) from error
    except (EvaluationError, Panic) as error:
        raise CompileError(f"this constant cannot be converted: {error}", node.at) from error

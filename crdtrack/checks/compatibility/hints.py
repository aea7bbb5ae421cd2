"""What rules and junctors mention, which is where a search for a value should look."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from crdtrack.checks.compatibility.expressions import Expr, descendants, fields_named
from crdtrack.checks.compatibility.regex.automaton import Undecidable
from crdtrack.checks.compatibility.regex.search import strings
from crdtrack.checks.compatibility.scalars import SAMPLES_BY_FUNCTION, samples_of
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.schema.crd import Schema
from crdtrack.schema.walk import Node, walk

_SEARCHES = ("matches", "find", "findAll")
_LIMITS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


class Hints(NamedTuple):
    names: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    numbers: tuple[float, ...] = ()

    def plus(self, other: "Hints") -> "Hints":
        values = [*self.texts, *self.numbers, *other.texts, *other.numbers]
        return _hints([*self.names, *other.names], values)


NO_HINTS = Hints()


def hints_of_shape(shape: Shape) -> Hints:
    rules = [rule.expr for rule in shape.rules if rule.runs_on_create]
    return hints_of_rules(rules).plus(hints_of_clauses(shape.junctors))


def hints_of_rules(rules: list[Expr]) -> Hints:
    def values(expr: Expr) -> Iterator[Any]:
        for each in descendants(expr):
            yield each.value if each.op == "literal" else None
            if each.name in _SEARCHES and each.args and isinstance(each.args[-1].value, str):
                yield from _matching(each.args[-1].value)
            yield from (
                SAMPLES_BY_FUNCTION.get(each.name, ()) if each.op in ("call", "method") else ()
            )

    names = [name for rule in rules for name in fields_named(rule)]
    return _hints(names, [value for rule in rules for value in values(rule)])


def hints_of_clauses(clauses: list[Schema]) -> Hints:
    names: list[str] = []
    values: list[Any] = []
    for schema in (node.schema for each in clauses for node in walk(Node(each), clauses=True)):
        values += samples_of(schema.get("format", ""))
        values += _matching(schema["pattern"]) if "pattern" in schema else []
        names += [*schema.get("required", ()), *schema.get("properties", ())]
        values += [*schema.get("enum", ()), *map(schema.get, _LIMITS)]
    return _hints(names, values)


def _matching(pattern: str) -> list[str]:
    with suppress(Undecidable):
        return list(islice(strings((pattern,), None, 1, math.inf), 1))
    return []


def _hints(names: Iterable[str], values: list[Any]) -> Hints:
    return Hints(
        tuple(dict.fromkeys(names)),
        tuple(dict.fromkeys(value for value in values if isinstance(value, str))),
        tuple(dict.fromkeys(value for value in values if type(value) in (int, float))),
    )

"""What rules and clauses say of the values that matter to them: names, texts and numbers."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from crdtrack.checks.compatibility.expressions import Expr, descendants, fields_named
from crdtrack.checks.compatibility.regex import Undecidable, strings
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.schema.crd import Schema
from crdtrack.schema.walk import Node, walk

_UUID = "123e4567-e89b-{}2d3-a456-426614174000"
_SAMPLES = {
    "bsonobjectid": ["507f1f77bcf86cd799439011"],
    "byte": ["ZXhhbXBsZQ==", "AAAA"],
    "cidr": ["192.0.2.0/24", "2001:db8::/32", "::/0"],
    "creditcard": ["4111111111111111"],
    "date": ["2020-01-31"],
    "datetime": ["2020-01-31T12:00:00Z", "2020-01-31T12:00:00.123456789+01:00"],
    "duration": ["1h", "1h30m10s"],
    "email": ["someone@example.com", "a@b"],
    "hexcolor": ["#ffffff", "fff"],
    "hostname": ["example.com", "a", "EXAMPLE.com"],
    "ipv4": ["192.0.2.1", "198.51.100.100", "0.0.0.0"],
    "ipv6": ["2001:db8::1", "::"],
    "isbn": ["0321751043", "978-0321751041"],
    "isbn10": ["0321751043"],
    "isbn13": ["978-0321751041"],
    "mac": ["00:00:5e:00:53:01", "0000.5e00.5301"],
    "rgbcolor": ["rgb(0,0,0)"],
    "ssn": ["000-00-0000"],
    "uri": ["https://example.com/a", "http://example.com", "/"],
    "uuid": [_UUID.format(1), _UUID.format(4).replace("-", "").upper()],
    "uuid3": [_UUID.format(3)],
    "uuid4": [_UUID.format(4)],
    "uuid5": [_UUID.format(5)],
}
_URLS = ["https://example.com", *_SAMPLES["uri"], "https://example.com/?a=b", "https://no host"]
_SAMPLES_BY_FUNCTION: dict[str, Sequence[str]] = {
    "isURL": _URLS,
    "url": _URLS,
    "isIP": _SAMPLES["ipv4"] + _SAMPLES["ipv6"],
    "ip": _SAMPLES["ipv4"] + _SAMPLES["ipv6"],
    "isCIDR": _SAMPLES["cidr"],
    "cidr": _SAMPLES["cidr"],
    **dict.fromkeys(("isQuantity", "quantity"), ("1", "0", "-1", "500m", "1Gi", "9Ei")),
    **dict.fromkeys(("isSemver", "semver"), ("1.0.0", "0.0.0", "1.0.0-rc.1", "99.0.0")),
    "duration": ["0s", "1s", "1h", "9999h"],
    "timestamp": ["1970-01-02T00:00:00Z", "2999-01-01T00:00:00Z"],
}
"""Strings on either side of what a rule that calls this function is likely to test."""
_SEARCHES = ("matches", "find", "findAll")
_LIMITS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


def format_name(stated: str) -> str:
    return stated.replace("-", "")


def samples_of(stated_format: str) -> list[str]:
    return _SAMPLES.get(format_name(stated_format), [])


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
                _SAMPLES_BY_FUNCTION.get(each.name, ()) if each.op in ("call", "method") else ()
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

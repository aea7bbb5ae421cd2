"""Strings and numbers worth trying for a shape, and the hints that its rules and junctors give."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count, islice
from typing import Any, NamedTuple

from crdtrack.checks.compatibility.expressions import Expr, descendants, fields_named
from crdtrack.checks.compatibility.regex import LONGEST, Undecidable, strings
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
SAMPLES_BY_FUNCTION: dict[str, Sequence[str]] = {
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
_PLAIN = ("example", "a", "", "Not an example!", "0")
_COMMON = ("example.com", "example.com/a", f"example.com/a@sha256:{'a' * 64}")
"""What rules often demand in ways that no pattern states."""
_FRACTIONS = (0.5, 0.25, 0.001)
_SEARCHES = ("matches", "find", "findAll")
_LIMITS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


def format_name(stated: str) -> str:
    return stated.replace("-", "")


def samples_of(stated_format: str) -> list[str]:
    return _SAMPLES.get(format_name(stated_format), [])


def some_strings(shape: Shape, hinted: Sequence[str], least: int, most: float) -> Iterator[str]:
    """Varied ones first, then as many more as the shape allows."""
    if least > LONGEST:
        return
    samples = [each for name in shape.stated("format") for each in samples_of(name)]
    seeds = [*samples, _PLAIN[0], *hinted, *_PLAIN[1:], *(_COMMON if shape.rules else ())]
    yield from (text for seed in seeds for text in _fitted(seed, least) if len(text) <= most)
    patterns = tuple(shape.stated("pattern"))
    if samples and not patterns:
        stem = samples[0]
        for number in range(2, 250):
            yield from (f"{stem[:-1]}{number}", f"{number}{stem}")
    with suppress(Undecidable):
        for stem in islice(strings(patterns, None, max(least, 1), most), bool(hinted)):
            yield from (text for hint in hinted for text in (stem + hint, hint + stem))
        yield from strings(patterns, None, least, most)


def some_integers(shape: Shape, near: Iterable[float]) -> Iterator[int]:
    least, most = shape.whole_range
    step = next((n for n in shape.stated("multipleOf") if type(n) is int and n > 0), 1)
    first = min(max(step, least), most)
    centres = [int(number) // step * step for number in near if abs(number) < 2**63]
    stated = [end for end in (least, most) if abs(end) < 2**62]
    varied = [first, *(centre + d * step for centre in centres for d in (0, 1, -1)), 0, -step]
    yield from (number for number in [*varied, *stated] if least <= number <= most)
    for distance in islice(count(step, step), 2000):
        yield from (n for n in (first + distance, first - distance) if least <= n <= most)


def some_fractions(shape: Shape, near: Iterable[float]) -> Iterator[float]:
    ends = [bound.limit for bound in (shape.lower, shape.upper)]
    centres = [number for number in (*near, 0, *ends) if abs(number) < 2**50]
    factors = [factor for factor in shape.stated("multipleOf") if 1e-9 < factor < 2**50]
    for centre in centres:
        for factor in factors:
            yield from ((math.floor(centre / factor) + n) * factor for n in (1, 0, -1, 2))
        yield from (centre + sign * offset for offset in _FRACTIONS for sign in (1, -1))
        yield centre
        yield from ((centre + other) / 2 for other in centres)


def _fitted(seed: str, least: int) -> Iterator[str]:
    if len(seed) >= least:
        yield seed
        return
    yield seed.ljust(least, "a")
    yield seed.rjust(least, "a")
    # Base64 comes in fours.
    yield seed.ljust(least + -least % 4, "a")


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

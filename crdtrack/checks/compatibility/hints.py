"""What rules and clauses say of the values that matter to them: names, texts and numbers."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

from crdtrack.checks.compatibility.expressions import Expr, descendants, fields_named
from crdtrack.checks.compatibility.regex import Undecidable, strings
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.schema.crd import Schema
from crdtrack.schema.walk import Node, walk

_UUID = "123e4567-e89b-{}2d3-a456-426614174000"
_SAMPLES = {
    "bsonobjectid": ["507f1f77bcf86cd799439011"],
    "byte": ["ZXhhbXBsZQ==", "AAAA", "+/+/"],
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
_URLS = [
    *("https://example.com", *_SAMPLES["uri"], "https://example.com/?a=b", "https://no host"),
    *("https://example.com:8443", "https://a:b@example.com/a%20b#c", "https://[2001:db8::1]"),
    "https://example.com/a/b?a=b&c=d&c=e",
    "https://example.com/?#%",  # `isURL` takes it, and `url` does not.
]
_ADDRESSES = [
    *(*_SAMPLES["ipv4"], *_SAMPLES["ipv6"], "127.0.0.1", "::1", "169.254.0.1", "fe80::1"),
    *("224.0.0.1", "ff02::1", "255.255.255.255", "2001:DB8:0::1"),
]
_NETWORKS = [
    *(*_SAMPLES["cidr"], "0.0.0.0/0", "192.0.2.1/24", "2001:db8::1/64", "127.0.0.0/8"),
    *("169.254.0.0/16", "224.0.0.0/24", "::ffff:192.0.2.0/120"),
]
_QUANTITIES = ["1", "0", "-1", "500m", "1Gi", "9Ei", "1n"]
_VERSIONS = ["1.0.0", "0.0.0", "1.0.0-rc.1", "99.0.0", "1.0.0+a", "v1"]
PARSERS: dict[str, Sequence[str]] = {
    "url": _URLS,
    "ip": _ADDRESSES,
    "cidr": _NETWORKS,
    "quantity": _QUANTITIES,
    "semver": _VERSIONS,
    "duration": ["0s", "1s", "1h", "9999h", "1m", "1ms", "-1s"],
    "timestamp": ["1970-01-02T00:00:00Z", "2999-01-01T00:00:00Z", *_SAMPLES["datetime"]],
    **dict.fromkeys(("int", "uint"), ("1", "0", "-1")),
    "double": ["1", "0.5", "-1", "NaN", "Inf"],
    "bool": ["true", "false", "1"],
}
"""For each function that reads a string, strings on either side of what a rule may test."""
_SAMPLES_BY_FUNCTION = PARSERS | {
    "isURL": _URLS,
    **dict.fromkeys(("isIP", "isCanonical", "containsIP"), _ADDRESSES),
    **dict.fromkeys(("isCIDR", "containsCIDR"), _NETWORKS),
    "isQuantity": _QUANTITIES,
    "isSemver": _VERSIONS,
    # As in `format.uuid()`.
    **{name: _SAMPLES[name] for name in ("uri", "uuid", "byte", "date", "datetime")},
    **dict.fromkeys(("dns1123Subdomain", "dns1123SubdomainPrefix"), ("a.b", "0", "a-", "a" * 64)),
    **dict.fromkeys(("dns1123Label", "dns1123LabelPrefix", "dns1035LabelPrefix"), ("0", "a-")),
    **dict.fromkeys(("qualifiedName", "labelValue"), ("example.com/a", "A_b.c", "")),
}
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
    samples: tuple[str, ...] = ()
    """Whole strings that the functions of a rule can read."""
    patterns: tuple[str, ...] = ()

    def plus(self, *others: "Hints") -> "Hints":
        return Hints._make(_once(chain(*each)) for each in zip(self, *others, strict=True))

    def with_values(self, values: list[Any]) -> "Hints":
        """A rule may test a value itself, or its size."""
        sizes = [len(each) for each in values if isinstance(each, str | list | dict)]
        return self.plus(_hints((), values + sizes))

    def common(self, other: "Hints") -> "Hints":
        pairs = zip(self, map(set, other), strict=True)
        return Hints._make(tuple(filter(theirs.__contains__, own)) for own, theirs in pairs)

    def ending_with(self, last: "Hints") -> "Hints":
        """The same hints, in another order."""
        pairs = zip(self, map(set, last), strict=True)
        return Hints._make(tuple(sorted(own, key=theirs.__contains__)) for own, theirs in pairs)


NO_HINTS = Hints()


def hints_of_shape(shape: Shape) -> Hints:
    rules = [rule.expr for rule in shape.rules if rule.runs_on_create]
    return hints_of_rules(rules).plus(hints_of_clauses(shape.junctors))


def hints_of_rules(rules: list[Expr]) -> Hints:
    """With a string that matches each pattern, which reads better than the pattern's own text."""
    hints = hints_of_tests(rules)
    return Hints(texts=tuple(text for p in hints.patterns for text in _matching(p))).plus(hints)


def hints_of_tests(tests: list[Expr]) -> Hints:
    return NO_HINTS.plus(*map(_stated_in, tests))


@lru_cache(maxsize=2048)
def _stated_in(test: Expr) -> Hints:
    parts = list(descendants(test))
    calls = [each for each in parts if each.op in ("call", "method")]
    patterns = [each.args[1].value for each in calls if each.name in _SEARCHES and each.args[1:]]
    literals = [each.value for each in parts if each.op == "literal"]
    return _hints(fields_named(test), literals)._replace(
        samples=_once(text for each in calls for text in _SAMPLES_BY_FUNCTION.get(each.name, ())),
        patterns=_once(each for each in patterns if isinstance(each, str)),
    )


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
        _once(names),
        _once(value for value in values if isinstance(value, str)),
        _once(value for value in values if type(value) in (int, float)),
    )


def _once(members: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(members))

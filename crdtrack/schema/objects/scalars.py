"""The keywords for strings and numbers: patterns, formats and bounds, as the server has them.

The server compares an integer with a bound that it has cut to an integer: `1` meets `minimum: 1.5`.
"""

import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from ipaddress import IPv6Address
from typing import Any, NamedTuple

from crdtrack.cel.go_patterns import re2_options
from crdtrack.cel.values import shortest
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import eras
from crdtrack.schema.crd import Schema
from crdtrack.schema.names import is_host_label, is_subdomain
from crdtrack.schema.objects.values import INT64, as_float, type_of
from crdtrack.schema.patterns import pattern_problem

Test = Callable[[str], object]
_HOST_CHARACTER = r"[0-9\pS\pL]"
_HOST_LABEL = rf"{_HOST_CHARACTER}(?:[-0-9\pS\pL]*{_HOST_CHARACTER})?"
_HOSTNAME = rf"^(?:{_HOST_CHARACTER}-?{_HOST_CHARACTER}*|(?:{_HOST_LABEL}\.)+\pL{{2,}})$"
_ATOM = r"[-!#$%&'*+/0-9=?A-Z^_`a-z{|}~\x{80}-\x{10ffff}]+"
_DOTTED = rf"{_ATOM}(?:\.{_ATOM})*"
_QUOTED = r'"(?:[^"\\\x00-\x08\x0a-\x1f\x7f]|\\[\t -~])+"'
_ADDRESS = rf"(?:{_DOTTED}|{_QUOTED})@[ \t]*{_DOTTED}"
_COMMENT = r"\([^()]*\)"
_PHRASE = rf'(?:(?:{_ATOM}|\.|""|{_QUOTED})[ \t]*)+(?:{_COMMENT}[ \t]*)*'
_EMAIL = rf"^[ \t]*(?:{_ADDRESS}|(?:{_PHRASE})?<[ \t]*{_ADDRESS}>)[ \t]*(?:{_COMMENT}[ \t]*)*$"
_CARD = (
    r"4\d{12}(?:\d{3})?|5[1-5]\d{14}|6(?:011|5\d\d)\d{12}|3[47]\d{13}|3(?:0[0-5]|[68]\d)\d{11}"
    r"|(?:2131|1800|35\d{3})\d{11}"
)
_CHANNEL = r"\s*(?:0|[1-9]\d?|1\d\d|2[0-4]\d|25[0-5])\s*"
_GO_DURATION = r"[-+]?(?:0|(?:(?:\d+\.?\d*|\.\d+)(?:ns|us|µs|μs|ms|s|m|h))+)"
_SHORT_UNITS = ("ns", "us", "µs", "ms", "s", "m", "h", "hr", "d", "w", "wk")
_LONG_UNITS = ("nano", "micro", "milli", "sec", "min", "hour", "day", "week")
_EXACT_FLOATS = 2**53 - 1
_TOLERANCE = 1e-9
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103
_INT32 = range(-(2**31), 2**31)
_SERVER_WORDS = {
    "more than": "greater than",
    "at least": "greater than or equal to",
    "at most": "less than or equal to",
}


def is_valid_pattern(pattern: str, era: KubernetesVersion) -> bool:
    return not pattern_problem(pattern, era.minor)


def search(pattern: str, text: str) -> bool | None:
    """Whether the pattern matches anywhere in the text; None if RE2 cannot compile it."""
    compiled = _compiled(pattern)
    return None if compiled is None else bool(compiled.search(text.encode(errors="replace")))


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    import re2

    try:
        return re2.compile(pattern.encode(errors="replace"), re2_options())
    except re2.error:
        return None


def format_test(name: str, era: KubernetesVersion) -> Test | None:
    """None for a format that this Kubernetes ignores."""
    name = name.replace("-", "")
    if name.startswith("k8s") and era < eras.NAME_FORMATS:
        return None
    return _TESTS.get(name)


def _is(pattern: str, text: str) -> bool:
    return bool(search(f"^(?:{pattern})$", text))


def _like(pattern: str) -> Test:
    return lambda text: _is(pattern, text)


def _as_in_rules(name: str) -> Test:
    """A format that CEL has too. Its library is loaded only when a value needs it."""

    def test(text: str) -> bool:
        from crdtrack.cel.library.formats import FORMATS

        return not FORMATS[name].problems(text)

    return test


def _uuid(version: str, variant: str = "[0-9a-f]") -> Test:
    digits = "[0-9a-f]"
    return _like(
        f"(?i){digits}{{8}}-?{digits}{{4}}-?{version}{digits}{{3}}-?"
        f"{variant}{digits}{{3}}-?{digits}{{12}}"
    )


def _is_hostname(text: str) -> bool:
    encoded = text.encode(errors="replace")
    fits = len(encoded) <= 255 and all(len(label) <= 63 for label in encoded.split(b"."))
    return fits and bool(search(_HOSTNAME, text))


def _address_bits(text: str, *, padded: bool) -> int | None:
    """The width of an IP address. `padded` allows leading zeros, as Go once did."""
    if padded:
        text = re.sub(r"(?<![0-9A-Fa-f])0+(?=[0-9A-Fa-f])", "", text)
    try:
        IPv6Address(text if ":" in text else f"::{text}")
    except ValueError:
        return None
    if "%" in text:
        return None
    return 128 if ":" in text else 32 if "." in text else None


def _is_ipv6(text: str) -> bool:
    return _address_bits(text, padded=False) == 128


def _is_cidr(text: str) -> bool:
    address, _, length = text.partition("/")
    bits = _address_bits(address, padded=True)
    return bits is not None and _is(r"0*\d{1,3}", length) and int(length[-3:]) <= bits


def _is_mac(text: str) -> bool:
    groups = ((2, ":"), (2, "-"), (4, r"\."))
    return any(
        _is(f"[[:xdigit:]]{{{width}}}(?:{mark}[[:xdigit:]]{{{width}}})+", text)
        and (len(text) + 1) // (width + 1) * width // 2 in (6, 8, 20)
        for width, mark in groups
    )


def _is_isbn10(text: str) -> bool:
    text = re.sub(r"[\t\n\f\r -]", "", text)
    if not _is(r"\d{9}[\dX]", text):
        return False
    return sum(place * "0123456789X".index(digit) for place, digit in enumerate(text, 1)) % 11 == 0


def _is_isbn13(text: str) -> bool:
    text = re.sub(r"[\t\n\f\r -]", "", text)
    if not _is(r"\d{13}", text):
        return False
    return (sum(map(int, text[::2])) + 3 * sum(map(int, text[1::2]))) % 10 == 0


def _is_credit_card(text: str) -> bool:
    digits = re.sub("[^0-9]", "", text)
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return _is(_CARD, digits) and (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0


def _is_duration(text: str) -> bool:
    """Go's own form, or any text that holds a number followed by a unit."""
    units = re.findall(r"(?<=[0-9])[\t\n\f\r ]*([A-Za-zµ]+)", text)
    return _is(_GO_DURATION, text) or any(
        unit in _SHORT_UNITS or unit.startswith(_LONG_UNITS) for unit in map(str.lower, units)
    )


_TESTS: dict[str, Test] = {
    "bsonobjectid": _like("[[:xdigit:]]{24}"),
    "byte": _as_in_rules("byte"),
    "cidr": _is_cidr,
    "creditcard": _is_credit_card,
    "date": _as_in_rules("date"),
    "datetime": _as_in_rules("datetime"),
    "duration": _is_duration,
    "email": lambda text: search(_EMAIL, text),
    "hexcolor": _like("#?(?:[[:xdigit:]]{3}){1,2}"),
    "hostname": _is_hostname,
    "ipv4": lambda text: "." in text and _address_bits(text, padded=True),
    "ipv6": _is_ipv6,
    "isbn": lambda text: _is_isbn10(text) or _is_isbn13(text),
    "isbn10": _is_isbn10,
    "isbn13": _is_isbn13,
    "k8slongname": is_subdomain,
    "k8sshortname": is_host_label,
    "mac": _is_mac,
    "password": lambda text: True,
    "rgbcolor": _like(rf"rgb\({_CHANNEL},{_CHANNEL},{_CHANNEL}\)"),
    "ssn": _like(r"\d{3}[- ]\d\d[- ]\d{4}"),
    "uri": _as_in_rules("uri"),
    "uuid": _as_in_rules("uuid"),
    "uuid3": _uuid("3"),
    "uuid4": _uuid("4", "[89ab]"),
    "uuid5": _uuid("5", "[89ab]"),
}


def is_nearly_whole(number: float) -> bool:
    if not abs(number) <= _EXACT_FLOATS:
        return False
    whole = math.trunc(number)
    return number == whole or (whole > 0 and (number - whole) / (number + whole) < _TOLERANCE)


class Problem(NamedTuple):
    keyword: str
    message: str
    detail: str = ""
    """The server's words, if they are known."""
    limit: str = ""


def number_problems(value: float, schema: Schema, era: KubernetesVersion) -> Iterator[Problem]:
    is_integer = type_of(value) == "integer"
    value = int(value) if is_integer else as_float(value)
    ranged = era >= eras.NUMBER_FORMATS
    if ranged and not _fits(value, schema):
        yield Problem("format", f"must fit {schema.get('format') or 'int64'}")
    for keyword in ("multipleOf", "minimum", "maximum"):
        if (stated := schema.get(keyword)) is None:
            continue
        limit = as_float(stated)
        if ranged and not _fits(limit, schema):
            yield Problem(
                keyword, f"cannot be valid, since `{keyword}` does not fit the field's type"
            )
            continue
        limit = _as_int64(limit) if is_integer else limit
        if wanted := _unmet(keyword, value, limit, schema):
            is_worded = keyword != "multipleOf" or limit > 0
            printed = str(limit) if is_integer else shortest(limit)
            detail = f"should be {_SERVER_WORDS.get(wanted, wanted)} {printed}"
            yield Problem(
                keyword, f"must be {wanted} {stated}", detail if is_worded else "", printed
            )


def _unmet(keyword: str, value: float, limit: float, schema: Schema) -> str | None:
    if keyword == "multipleOf":
        return None if _is_multiple(value, limit) else "a multiple of"
    if keyword == "minimum":
        if schema.get("exclusiveMinimum"):
            return None if value > limit else "more than"
        return None if value >= limit else "at least"
    if schema.get("exclusiveMaximum"):
        return None if value < limit else "less than"
    return None if value <= limit else "at most"


def _is_multiple(value: float, factor: float) -> bool:
    if factor <= 0:
        return False
    if isinstance(value, int):
        return value % factor == 0
    return is_nearly_whole(1 / factor * value if factor < 1 else value / factor)


def _fits(number: float, schema: Schema) -> bool:
    if schema.get("type") == "integer":
        within = _INT32 if schema.get("format") == "int32" else INT64
        return type_of(number) == "integer" and int(number) in within
    is_float32 = (schema.get("type"), schema.get("format")) == ("number", "float")
    return not is_float32 or abs(number) < _FLOAT32_OVERFLOW


def _as_int64(number: float) -> int:
    """On x86-64, Go turns a float that is out of range into the lowest integer."""
    return int(number) if INT64.start <= number < INT64.stop else INT64.start

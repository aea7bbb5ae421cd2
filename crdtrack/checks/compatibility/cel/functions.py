"""CEL's operators and the common functions of Kubernetes' libraries, on concrete values.

Each raises Unknown, TypeError or the like wherever its answer might not be the server's.
"""

import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from crdtrack.checks.compatibility.cel.values import Failure, Maybe, Opaque, Unknown
from crdtrack.checks.compatibility.regex.search import compiled
from crdtrack.schema.objects.matching import search

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
SUBDOMAIN = rf"^{_LABEL}(\.{_LABEL})*$"
NAME_FORMATS = {
    "dns1123Label": (f"^{_LABEL}$", 63),
    "dns1123Subdomain": (SUBDOMAIN, 253),
    "dns1035Label": ("^[a-z]([-a-z0-9]*[a-z0-9])?$", 63),
}
"""Of the `format` library: the pattern and the greatest length."""

_PLAIN_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9]*)://(?P<host>(?P<hostname>[a-z0-9.-]+)(?::(?P<port>\d+))?)"
    r"(?P<path>/[\w./-]*)?(?:\?(?P<key>\w+)=(?P<value>\w+))?",
    re.ASCII,
)
_SPACE_IN_HOST = re.compile(r"[a-z]+://[a-z.]* [a-z. ]*")
_LONGEST = 1_000_000
_TYPE_NAMES = {int: "int", float: "double", str: "string", bool: "bool", list: "list"}


class TypeName(NamedTuple):
    name: str


TYPES = {name: TypeName(name) for name in _TYPE_NAMES.values()}


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, Opaque) or isinstance(right, Opaque):
        raise Unknown
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_equal(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        if all(map(_equal, left, right)):
            return True
        if all(item in right for item in left):
            raise Unknown  # Sets and map lists are equal in any order.
        return False
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def _ordered(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(left: Any, right: Any) -> Any:
        if isinstance(left, str) != isinstance(right, str) or isinstance(left, list | tuple):
            raise Unknown
        return compare(left, right)

    return apply


def _arithmetic(compute: Callable[[Any, Any], Any], *types: type) -> Callable[[Any, Any], Any]:
    def apply(left: Any, right: Any) -> Any:
        if type(left) is not type(right) or type(left) not in types:
            raise Unknown
        result = compute(left, right)
        if type(result) is int and not -(2**63) <= result < 2**63:
            raise Unknown
        if isinstance(result, str | list) and len(result) > _LONGEST:
            raise Unknown
        return result

    return apply


def _divide(left: Any, right: Any) -> Any:
    if isinstance(left, float):
        return left / right
    if right == 0:
        raise Failure
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _index(container: Any, key: Any) -> Maybe:
    if isinstance(container, dict):
        return Maybe(key in container, container.get(key))
    if not isinstance(container, list):
        raise Unknown
    return Maybe(True, container[key]) if 0 <= key < len(container) else Maybe(False)


def value_of(optional: Maybe) -> Any:
    if not optional.present:
        raise Failure
    return optional.value


def _size(value: Any) -> int:
    if not isinstance(value, str | bytes | list | dict):
        raise Unknown
    return len(value)


def _ascii(text: str) -> str:
    if not text.isascii():
        raise Unknown
    return text


def _int(value: Any) -> int:
    if isinstance(value, str) and not re.fullmatch(r"[-+]?[0-9]+", value):
        raise Failure
    if abs(number := int(value)) >= 2**63:
        raise Unknown
    return number


def _string(value: Any) -> str:
    if type(value) not in (str, int, bytes):
        raise Unknown
    return value.decode() if isinstance(value, bytes) else str(value)


def _address(text: str) -> Any:
    from ipaddress import ip_address

    if "%" in text or (":" in text and "." in text) or text.lower().startswith("::ffff:"):
        raise Unknown
    try:
        return ip_address(text)
    except ValueError:
        return None


def _is_cidr(text: str) -> bool:
    host, _, bits = text.partition("/")
    address = _address(host)
    valid = address is not None and re.fullmatch("0|[1-9][0-9]{0,2}", bits)
    return bool(valid and int(bits) <= address.max_prefixlen)


def _url(text: str) -> re.Match[str] | None:
    parts = _PLAIN_URL.fullmatch(text)
    is_relative = ":" not in text and not text.startswith(("/", "*"))
    if not (parts or is_relative or _SPACE_IN_HOST.fullmatch(text)):
        raise Unknown
    return parts


def _parsed(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda text: value_of(Maybe((parsed := parse(text)) is not None, parsed))


def _url_part(name: str) -> Callable[[re.Match[str]], str]:
    return lambda url: url.group(name) or ""


def _validate(name_format: tuple[str, int], text: str) -> Maybe:
    pattern, longest = name_format
    return Maybe(len(text) > longest or not _matches(text, pattern), Opaque())


def _replace(text: str, old: str, new: str) -> str:
    if str.count(text, old) * len(new) > _LONGEST:
        raise Unknown
    return text.replace(old, new)


def _matches(text: str, pattern: str) -> bool:
    if (found := search(pattern, text)) is None:
        raise Unknown
    return found


def _find(text: str, pattern: str) -> str:
    match = compiled(pattern).search(text)
    return match.group(0) if match else ""


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "==": _equal,
    "!=": lambda left, right: not _equal(left, right),
    "<": _ordered(operator.lt),
    "<=": _ordered(operator.le),
    "in": lambda item, container: any(_equal(item, member) for member in container),
    "+": _arithmetic(operator.add, int, float, str, list),
    "-": _arithmetic(operator.sub, int, float),
    "*": _arithmetic(operator.mul, int, float),
    "/": _arithmetic(_divide, int, float),
    "%": _arithmetic(lambda left, right: left - right * _divide(left, right), int),
    "negate": operator.neg,
    "[": lambda container, key: value_of(_index(container, key)),
    "[?": _index,
    "list": lambda *items: list(items),
    "map": lambda *items: dict(zip(items[::2], items[1::2], strict=True)),
    "size": _size,
    "int": _int,
    "double": lambda number: number + 0.0,
    "string": _string,
    "dyn": lambda value: value,
    "type": lambda value: TYPES[_TYPE_NAMES[type(value)]],
    "contains": str.__contains__,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "indexOf": lambda text, part: str.find(text, part),
    "lowerAscii": lambda text: _ascii(text).lower(),
    "upperAscii": lambda text: _ascii(text).upper(),
    "trim": lambda text: _ascii(text).strip(" \t\n\v\f\r"),
    "replace": _replace,
    "split": lambda text, separator: str.split(text, separator),
    "matches": _matches,
    "find": _find,
    "findAll": lambda text, pattern: [m.group(0) for m in compiled(pattern).finditer(text)],
    "isIP": lambda text: _address(text) is not None,
    "isCIDR": _is_cidr,
    "ip": _parsed(_address),
    "family": lambda address: address.version,
    "isURL": lambda text: _url(text) is not None,
    "url": _parsed(_url),
    "getScheme": _url_part("scheme"),
    "getHost": _url_part("host"),
    "getHostname": _url_part("hostname"),
    "getPort": _url_part("port"),
    "getEscapedPath": _url_part("path"),
    "getQuery": lambda url: {url["key"]: [url["value"]]} if url["key"] else {},
    "validate": _validate,
    "hasValue": lambda optional: optional.present,
    "value": value_of,
    "orValue": lambda optional, other: optional.value if optional.present else other,
}

TOTAL = frozenset(
    ["==", "!=", "<", "<=", "in", "size", "contains", "startsWith", "endsWith", "matches"]
) | {"lowerAscii", "upperAscii", "trim", "isIP", "isCIDR", "isURL"}
"""Those that cannot fail in a rule that compiles, so that on a symbol they give a symbol."""

"""What the server charges for a call as it runs, from the sizes of the arguments."""

from collections.abc import Callable
from math import ceil
from typing import Any

from crdtrack.cel.limits import spend
from crdtrack.cel.values import Map, Opaque, Optional, Value

Charge = Callable[..., int]

NEW_LIST, NEW_MAP = 10, 30
# Minors of Kubernetes 1.
_QUANTITIES_CHARGED = 30
_OPAQUE_EQUALITY_FLAT = 32
_OPTIONALS_SIZED = 33

_READING = 0.1
_PATTERN = 0.25
_SIZED = (str, bytes, list, Map)


def _size(value: Any) -> int:
    if isinstance(value, _SIZED):
        return len(value)
    return value.metered_size() if isinstance(value, Value) else 1


def _reading(text: Any, *_: Any) -> int:
    return ceil(_size(text) * _READING)


def _rewriting(text: Any, *_: Any) -> int:
    return ceil(_size(text) * 2 * _READING)


def _comparing(left: Any, right: Any) -> int:
    return ceil(min(_size(left), _size(right)) * _READING)


def equality_charge(function: str, minor: int) -> Charge:
    """For `==` or `!=`."""
    is_flat = function == "_==_" and minor >= _OPAQUE_EQUALITY_FLAT

    def charge(left: Any, right: Any) -> int:
        if is_flat and isinstance(left, Opaque):
            return 1
        if minor >= _OPTIONALS_SIZED and Optional in (type(left), type(right)):
            left, right = (side.value if type(side) is Optional else side for side in (left, right))
        return _comparing(left, right)

    return charge


def _matching(text: Any, pattern_length: int) -> int:
    return ceil((1 + _size(text)) * _READING) * ceil(pattern_length * _PATTERN)


def _searching(text: Any, pattern: Any, *_: Any) -> int:
    return _matching(text, _size(pattern))


def _walking(value: Any, *_: Any) -> int:
    """Short strings are free."""
    if isinstance(value, str | bytes):
        data = value.encode(errors="replace") if isinstance(value, str) else value
        return int(len(data) * _READING)
    if isinstance(value, list):
        spend(8 + 2 * len(value))
        return sum(map(_walking, value))
    if isinstance(value, Map):
        spend(8 + 4 * len(value))
        return sum(_walking(key) + _walking(item) for key, item in value.entries())
    return 1


def _joining(items: Any, separator: Any = "") -> int:
    if not (isinstance(items, list) and items):
        return 0
    spend(len(items))
    return ceil((sum(map(_size, items)) + (len(items) - 1) * _size(separator)) * 2 * _READING)


def _containing_ip(cidr: Any, other: Any) -> int:
    return _rewriting(cidr) + (_reading(other) if isinstance(other, str) else 0)


def _building(length: float) -> int:
    return int(max(length, 0)) + 1 + NEW_LIST


def _slicing(items: Any, start: Any, end: Any) -> int:
    is_valid = type(start) is type(end) is int and 0 <= start <= end <= _size(items)
    return _building(end - start if is_valid else 1)


def _pairing(items: Any) -> int:
    is_text = isinstance(items, list) and items and isinstance(items[0], str | bytes)
    return _building(_size(items) ** 2 * (2 + _READING if is_text else 2))


def _count(number: Any) -> int:
    return number if type(number) is int else 1


_BY_FUNCTION: dict[str, Charge] = {
    **dict.fromkeys(("isSorted", "sum", "max", "min", "indexOf", "lastIndexOf"), _walking),
    **dict.fromkeys(("url", "lowerAscii", "upperAscii", "substring", "trim"), _reading),
    **dict.fromkeys(("ip", "cidr", "isIP", "isCIDR", "quantity", "isQuantity"), _reading),
    **dict.fromkeys(("semver", "isSemver"), _reading),
    **dict.fromkeys(("replace", "split", "ip.isCanonical"), _rewriting),
    **dict.fromkeys(("find", "findAll"), _searching),
    "includes": _walking,
    "join": _joining,
    "containsIP": _containing_ip,
    "containsCIDR": lambda cidr, other: _containing_ip(cidr, other) + _reading(cidr) + 1,
    "validate": lambda form, text: _matching(text, getattr(form, "pattern_length", 1)),
}
_BY_OVERLOAD: dict[str, Charge] = {
    **dict.fromkeys(("starts_with_string", "ends_with_string", "strings_quote"), _reading),
    **dict.fromkeys(("string_to_bytes", "bytes_to_string", "string_format"), _reading),
    **{
        f"{comparison}_{kind}": _comparing
        for comparison in ("less", "less_equals", "greater", "greater_equals")
        for kind in ("string", "bytes")
    },
    **dict.fromkeys(
        ("add_string", "add_bytes"),
        lambda left, right: ceil((_size(left) + _size(right)) * _READING),
    ),
    **dict.fromkeys(
        ("list_sets_contains_list", "list_sets_intersects_list"),
        lambda left, right: 1 + _size(left) * _size(right),
    ),
    **dict.fromkeys(
        ("list_flatten", "list_flatten_int"),
        lambda items, depth=1: _building(_size(items) * _count(depth)),
    ),
    "list_sets_equivalent_list": lambda left, right: 1 + 2 * _size(left) * _size(right),
    "in_list": lambda _, items: _size(items),
    "matches_string": _searching,
    "contains_string": lambda text, part: _reading(text) * _reading(part),
    "cidr_ip": lambda _: 1,
    "list_slice": _slicing,
    "lists_range": lambda length: _building(_count(length)),
    "list_reverse": lambda items: _building(_size(items)),
    "list_distinct": _pairing,
}


def charge_for(function: str, overloads: tuple[str, ...], minor: int) -> Charge | None:
    """None for a call that costs 1.

    When a value of type dyn leaves several overloads open, the server overlooks the sizes. The
    work is then counted as steps, so that it stays bounded.
    """
    if function in ("quantity", "isQuantity") and minor < _QUANTITIES_CHARGED:
        return None
    known = [_BY_OVERLOAD[each] for each in overloads if each in _BY_OVERLOAD]
    if function in ("sort", "@sortByAssociatedKeys"):
        known = [lambda *lists: _pairing(lists[-1])]
    if known and len(overloads) == 1:
        return known[0]
    if function == "matches":
        known = [_searching]
    if function in _BY_FUNCTION or not known:
        return _BY_FUNCTION.get(function)

    def overlooked(*arguments: Any) -> int:
        spend(known[0](*arguments))
        return 1

    return overlooked

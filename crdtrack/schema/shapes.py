"""Decoders that treat JSON as Go's typed structs do.

Each returns its value without unknown keys, or None for a value that Go cannot tell from an
absent one, and raises WrongType where Go would refuse the whole document.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

Decoder = Callable[[Any], Any]

_BASE64 = r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}(?:==|[A-Za-z0-9+/]=))?"
_TIME = r"(\d{4})-(\d\d)-(\d\d)T(\d\d?):(\d\d):(\d\d)(?:[.,]\d+)?(?:Z|[+-]\d\d:\d\d)"


class WrongType(Exception):
    def __init__(self, expected: str, value: Any) -> None:
        self.expected = expected
        self.value = value
        self.trail: list[str] = []
        """The steps to the value, innermost first: `.key` of a struct, `[key]` of a list or map."""


def stated(expected: str, *types: type) -> Decoder:
    """A Go pointer: even false, zero or an empty string counts as set."""

    def decode(value: Any) -> Any:
        if value is None or type(value) in types:
            return value
        raise WrongType(expected, value)

    return decode


def text(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value or None
    raise WrongType("a string", value)


def flag(value: Any) -> bool | None:
    if value is None or type(value) is bool:
        return value or None
    raise WrongType("true or false", value)


def integer(bits: int) -> Decoder:
    limit = 2 ** (bits - 1)

    def decode(value: Any) -> Any:
        whole = type(value) is int or (type(value) is float and value.is_integer())
        if value is None or (whole and -limit <= value < limit):
            return value
        raise WrongType(f"a whole number of at most {bits} bits", value)

    return decode


def timestamp(value: Any) -> Any:
    if value is None or (type(value) is str and _is_time(value)):
        return value
    raise WrongType("null or a time such as 2020-01-31T12:00:00Z", value)


def _is_time(value: str) -> bool:
    from datetime import UTC, datetime

    if not (match := re.fullmatch(_TIME, value, re.ASCII)):
        return False
    year, month, day, hour, minute, second = map(int, match.groups())
    try:
        # Go has a year 0, and it is a leap year.
        datetime(year or 4, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return False
    return True


def binary(value: Any) -> Any:
    """Go's bytes: base64, or a list of numbers."""
    if type(value) is str:
        is_valid = bool(re.fullmatch(_BASE64, value.replace("\n", "").replace("\r", "")))
    elif type(value) is list:
        is_valid = all(byte is None or (type(byte) is int and 0 <= byte < 256) for byte in value)
    else:
        is_valid = value is None
    if is_valid:
        return value or None
    raise WrongType("base64", value)


def anything(value: Any) -> Any:
    return value


def list_of(decode_item: Decoder) -> Decoder:
    def decode(value: Any) -> list[Any] | None:
        if value is None:
            return None
        if not isinstance(value, list):
            raise WrongType("a list", value)
        items = []
        try:
            for item in value:
                items.append(_member(decode_item, item))
        except WrongType as error:
            error.trail.append(f"[{len(items)}]")
            raise
        return items or None

    return decode


def map_of(decode_value: Decoder) -> Decoder:
    def decode(value: Any) -> dict[str, Any] | None:
        if value is None:
            return None
        if not isinstance(value, dict):
            raise WrongType("a mapping", value)
        decoded = {}
        try:
            for key, item in value.items():
                decoded[key] = _member(decode_value, item)
        except WrongType as error:
            error.trail.append(f"[{key}]")
            raise
        # A mapping that two CRDs share stays shared, so that comparing them can pass over it.
        return (value if decoded == value else decoded) or None

    return decode


class Struct:
    """A mapping with known keys. They can be added later, so that a struct can hold itself."""

    def __init__(self, fields: Mapping[str, Decoder], *, ignore_case: bool = False) -> None:
        self.fields = dict(fields)
        self._ignore_case = ignore_case

    def __call__(self, value: Any) -> dict[str, Any] | None:
        if value is None:
            return None
        if not isinstance(value, dict):
            raise WrongType("a mapping", value)
        fields, decoded = self.fields, {}
        try:
            for key, item in self._respelled(value) if self._ignore_case else value.items():
                if key in fields and (member := fields[key](item)) is not None:
                    decoded[key] = member
        except WrongType as error:
            error.trail.append(f".{key}")
            raise
        return decoded

    def _respelled(self, value: dict[str, Any]) -> list[tuple[str, Any]]:
        if value.keys() <= self.fields.keys():
            return list(value.items())
        spelling = {name.lower(): name for name in self.fields}
        # The last spelling wins, and the server gets the keys sorted.
        return [(spelling.get(key.lower(), key), value[key]) for key in sorted(value)]


def _member(decode: Decoder, value: Any) -> Any:
    """In a list or map, a null struct is an empty one, and an empty string is still there."""
    if value is None and isinstance(decode, Struct):
        return {}
    decoded = decode(value)
    return "" if decoded is None and decode is text else decoded

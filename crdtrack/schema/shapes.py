"""Decoders that treat JSON as Go's typed structs do.

Each returns its value without unknown keys, or None for a value that Go cannot tell from an
absent one, and raises WrongType where Go would refuse the whole document.
"""

from collections.abc import Callable, Mapping
from typing import Any

Decoder = Callable[[Any], Any]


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
        return decoded or None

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

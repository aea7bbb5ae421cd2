"""What rules compute with: JSON as CEL types it, and symbols for values that are left open."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from crdtrack.schema.crd import Schema

RETYPING_FORMATS = ("byte", "date", "date-time", "duration")
"""A string of one of these formats is no string to CEL."""


class Unknown(Exception):
    """The answer takes more CEL than is implemented. It may be any value, or an error."""


class Failure(Exception):
    """The server's evaluation fails too, and so rejects the object."""


class Maybe(NamedTuple):
    """CEL's optional value."""

    present: bool
    value: Any = None


class Opaque:
    """A value of a type that is not implemented, such as a timestamp."""


class Symbol:
    """Stands for many values at once. Symbols with equal keys stand for the same one."""

    def __init__(self, key: Hashable, choose: Callable[[Hashable, list[Any]], Any]) -> None:
        self.key = key
        self.choose = choose

    def truth(self) -> bool:
        return bool(self.choose(self.key, [True, False]))

    def lookup(self, name: str) -> Maybe:
        raise Unknown

    def for_any_member(self, question: Callable[[Any], bool | None]) -> set[bool | None]:
        """Every answer that an item of this list, or a key of this map, could give."""
        raise Unknown


def typed(value: Any, schema: Schema) -> Any:
    """A JSON value as a rule sees it."""
    if isinstance(value, dict):
        fields, rest = schema.get("properties", {}), schema.get("additionalProperties")
        rest = rest if isinstance(rest, dict) else {}
        return {
            name: typed(member, fields.get(name, rest))
            for name, member in value.items()
            if member is not None or name not in fields
        }
    if isinstance(value, list):
        items = schema.get("items")
        return [typed(item, items if isinstance(items, dict) else {}) for item in value]
    if isinstance(value, str) and schema.get("format") in RETYPING_FORMATS:
        return _decoded(value) if schema["format"] == "byte" else Opaque()
    return float(value) if type(value) is int and schema.get("type") == "number" else value


def _decoded(text: str) -> bytes | Opaque:
    from base64 import b64decode

    try:
        return b64decode(text, validate=True)
    except ValueError:
        return Opaque()

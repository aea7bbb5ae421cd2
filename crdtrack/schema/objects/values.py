"""JSON values as Go sees them, and places in an object."""

import json
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from crdtrack.schema.crd import Schema

INT64 = range(-(2**63), 2**63)
_TYPE_NAMES = {bool: "boolean", str: "string", list: "array", dict: "object", type(None): "null"}


class Invalid(NamedTuple):
    """One reason for which the server refuses an object."""

    path: str
    keyword: str
    """The schema's keyword that was broken, or the part of the object that has its own rules."""
    message: str
    """It reads on from the path: `must be at most 5`."""
    server: tuple[str, ...] = ()
    """The same in the server's words, which may take several errors. Empty if they are unknown."""
    blocks: bool = False
    """The server runs no CEL rule on an object with such an error."""
    rule: str = ""
    """The text of the CEL rule that was broken."""


class PlacedValue(NamedTuple):
    value: Any
    schema: Schema
    path: str
    field: str
    """The path with a map's keys in brackets, as some of the server's errors have it."""


def copy_of(value: Any) -> Any:
    """Unlike `deepcopy`, it parts what is shared, so a change in one place shows in no other."""
    if isinstance(value, dict):
        return {name: copy_of(item) for name, item in value.items()}
    return [copy_of(item) for item in value] if isinstance(value, list) else value


def child(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def schema_of_field(schema: Schema, name: str) -> Schema | None:
    """The schema of an object's field, whether it is a property or a map's value."""
    found = (schema.get("properties") or {}).get(name, schema.get("additionalProperties"))
    return found if isinstance(found, dict) else None


def schema_of_items(schema: Schema) -> Schema | None:
    items = schema.get("items")
    return items if isinstance(items, dict) else None


def placed_values(value: Any, schema: Schema, path: str = "") -> Iterator[tuple[Any, Schema, str]]:
    """The value and each one inside it that has a schema, with that schema and its path."""
    yield value, schema, path
    if isinstance(value, dict):
        for name, item in value.items():
            if (field := schema_of_field(schema, name)) is not None:
                yield from placed_values(item, field, child(path, name))
    elif isinstance(value, list) and (items := schema_of_items(schema)) is not None:
        for index, item in enumerate(value):
            yield from placed_values(item, items, f"{path}[{index}]")


def places_with(keyword: str, value: Any, schema: Schema) -> list[PlacedValue]:
    """The objects and lists, from `value` down, whose schemas set the keyword."""
    found = []

    def visit(value: Any, schema: Schema, path: str, field: str) -> None:
        if schema.get(keyword):
            found.append(PlacedValue(value, schema, path, field))
        if isinstance(value, dict):
            for name, item in value.items():
                if isinstance(item, dict | list) and (inner := schema_of_field(schema, name)):
                    is_key = inner is schema.get("additionalProperties")
                    spelled = f"{field}[{name}]" if is_key else child(field, name)
                    visit(item, inner, child(path, name), spelled)
        elif isinstance(value, list) and (items := schema_of_items(schema)):
            for index, item in enumerate(value):
                if isinstance(item, dict | list):
                    visit(item, items, f"{path}[{index}]", f"{field}[{index}]")

    visit(value, schema, "", "")
    return found


def type_of(value: Any) -> str:
    """A client sends `1.0` as `1`, and the server reads what overflows 64 bits as a float."""
    if type(value) in _TYPE_NAMES:
        return _TYPE_NAMES[type(value)]
    return "integer" if INT64.start <= value < INT64.stop and value == int(value) else "number"


def identity(value: Any) -> Any:
    """A hashable key that equal JSON values share: `1` equals `1.0`, but not `true`."""
    if isinstance(value, dict):
        return frozenset((key, identity(item)) for key, item in value.items())
    if isinstance(value, list):
        return ("array", *map(identity, value))
    return ("boolean", value) if isinstance(value, bool) else value


def same(left: Any, right: Any) -> bool:
    """Equal as JSON. To Python alone, `true` equals `1`."""
    return left is right or (left == right and _booleans_agree(left, right))


def _booleans_agree(left: Any, right: Any) -> bool:
    """Of two values that Python finds equal."""
    if left is right:
        return True
    if isinstance(left, dict):
        return all(map(_booleans_agree, left.values(), map(right.get, left)))
    if isinstance(left, list):
        return all(map(_booleans_agree, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def keyword_identity(keyword: str, value: Any) -> Any:
    """Like `identity`, for a keyword's value: some lists have no order, and bounds are floats."""
    if keyword in ("enum", "required") and isinstance(value, list):
        return ("set", frozenset(map(identity, value)))
    if keyword in ("minimum", "maximum", "multipleOf") and type(value) is int:
        return as_float(value)
    return identity(value)


def as_float(number: float) -> float:
    return float(max(-sys.float_info.max, min(number, sys.float_info.max)))


def shown(value: Any, width: int = 60) -> str:
    """For a message: as JSON, cut short."""
    text = json.dumps(value, ensure_ascii=False, sort_keys=True)
    return text if len(text) <= width else f"{text[: width - 3]}..."

"""The type and the size that the server derives from a schema, for `self` and all below it."""

import re
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

from crdtrack.cel import types
from crdtrack.cel.environment import Environment
from crdtrack.cel.parser import RESERVED
from crdtrack.cel.types import Type

MAX_REQUEST_BYTES = 3 * 1024 * 1024
_ROOM = MAX_REQUEST_BYTES - 2
"""What a request has left inside one pair of quotes or brackets."""
_BYTES_PER_CHARACTER = 4
_LONGEST_NAME = 253
_IMPLIED = "implied"

_SCALARS = {"boolean": types.BOOL, "integer": types.INT, "number": types.DOUBLE}
_FORMATS = {
    "byte": types.BYTES,
    "duration": types.DURATION,
    "date": types.TIMESTAMP,
    "date-time": types.TIMESTAMP,
}
# The least and the most bytes of JSON that the server assumes for a time.
_TIME_BYTES = {"duration": (3, 32), "date": (12, 12), "date-time": (21, 32)}
_LEAST_BYTES = {"bool": 4, "int": 1, "double": 1, "dyn": 1}
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}
_NAMEABLE = re.compile(r"[A-Za-z_./-][A-Za-z0-9_./-]*")
_ESCAPED = re.compile(r"__|[./-]")


def escape(name: str) -> str | None:
    """How a rule spells a property, or None if it cannot."""
    if name in RESERVED:
        return f"__{name}__"
    if name.isascii() and name.isalpha():
        return name
    if not _NAMEABLE.fullmatch(name):
        return None
    return _ESCAPED.sub(lambda found: _ESCAPES[found[0]], name)


def schema_type(
    schema: dict[str, Any], environment: Environment, is_resource: bool = False, place: str = ""
) -> "SchemaType | None":
    """None if rules cannot see the value, because it or its elements have no type."""
    if schema.get("x-kubernetes-int-or-string"):
        return SchemaType(schema, environment, place, types.DYN)
    stated = schema.get("type")
    if stated == "string":
        return SchemaType(
            schema, environment, place, _FORMATS.get(schema.get("format", ""), types.STRING)
        )
    if stated in _SCALARS:
        return SchemaType(schema, environment, place, _SCALARS[stated])
    if stated not in ("array", "object"):
        return None
    inner = schema.get("items" if stated == "array" else "additionalProperties")
    if isinstance(inner, dict):
        element = schema_type(inner, environment, place=f"{place}[*]")
        if element is None:
            return None
        if stated == "array":
            return SchemaType(schema, environment, place, types.list_of(element.type), element)
        return SchemaType(
            schema, environment, place, types.map_of(types.STRING, element.type), element
        )
    if stated == "array":
        return None
    if is_resource or schema.get("x-kubernetes-embedded-resource"):
        schema = _as_resource(schema, environment)
    return SchemaType(schema, environment, place, None)


class SchemaType:
    """One place in a schema. The fields of an object are derived only when a rule names them."""

    def __init__(
        self,
        schema: dict[str, Any],
        environment: Environment,
        place: str,
        type_: Type | None,
        element: "SchemaType | None" = None,
    ) -> None:
        self.schema = schema
        self.place = place
        """From the root of the schema: `.spec.ports[*].name`."""
        self.type = type_ or Type("object", fields=self)
        self.element = element
        self._environment = environment
        self._properties: dict[str, SchemaType | None] = {}

    def property_name(self, name: str) -> str | None:
        """The property that a rule means by `name`."""
        if self.type.fields is None:
            return None
        if "__" in name:
            return self._escaped_names.get(name)
        if name in RESERVED and self._environment.libraries < 31:
            return None
        return name if name in self.schema.get("properties", ()) else None

    def field(self, name: str) -> "SchemaType | None":
        """By the name in a rule."""
        stated = self.property_name(name)
        return None if stated is None else self.property(stated)

    def property(self, name: str) -> "SchemaType | None":
        """By the name in the schema."""
        if name not in self._properties:
            schema = self.schema.get("properties", {}).get(name, {})
            self._properties[name] = schema_type(
                schema, self._environment, place=f"{self.place}.{name}"
            )
        return self._properties[name]

    def field_type(self, name: str) -> Type | None:
        field = self.field(name)
        return field.type if field else None

    def field_names(self) -> list[str]:
        return [name for name, stated in self._escaped_names.items() if self.property(stated)]

    @cached_property
    def _escaped_names(self) -> dict[str, str]:
        names = self.schema.get("properties", ())
        return {escaped: name for name in names if (escaped := escape(name))}

    def outline(self, names: Sequence[str]) -> Hashable:
        """All that an expression made of these names can learn of this place, to compare by."""
        if self.element:
            return self.type.name, self.max_size(), self.element.outline(names)
        if self.type.fields is None:
            return self.type.name, self.max_size()
        return tuple(
            [(name, found.outline(names)) for name in names if (found := self.field(name))]
        )

    @cached_property
    def is_implied(self) -> bool:
        """Whether the server made this place up, so that no bound in the schema reaches it."""
        return _IMPLIED in self.schema

    def bound_keyword(self) -> str | None:
        """The keyword from which the server takes this value's size, if it is stated."""
        if self.element:
            return "maxItems" if self.type.name == "list" else "maxProperties"
        if self.type in (types.STRING, types.BYTES):
            return "maxLength"
        return "maxLength" if self.type == types.DYN and self._environment.server >= 34 else None

    def max_size(self, bound: int | None = None) -> int:
        """The most items, entries or bytes that the server assumes, or would with `bound`."""
        keyword = self.bound_keyword()
        if keyword and (bound := self.schema.get(keyword) if bound is None else bound) is not None:
            is_text = self.type in (types.STRING, types.DYN)
            return max(bound, 0) * (_BYTES_PER_CHARACTER if is_text else 1) % 2**64  # Go wraps.
        if self.element:
            return _ROOM // (self.element.min_bytes + (1 if keyword == "maxItems" else 6))
        if self.type == types.STRING and self.schema.get("enum") and self._environment.server >= 29:
            texts = (value for value in self.schema["enum"] if isinstance(value, str))
            return max((len(text.encode(errors="replace")) for text in texts), default=0)
        if self.type in (types.DURATION, types.TIMESTAMP):
            return _TIME_BYTES[self.schema["format"]][1]
        return _ROOM if keyword or self.type == types.DYN else 0

    @cached_property
    def min_bytes(self) -> int:
        """The least JSON that a value takes."""
        if self.type in (types.DURATION, types.TIMESTAMP):
            return _TIME_BYTES[self.schema["format"]][0]
        if self.type.fields is None:
            return _LEAST_BYTES.get(self.type.name, 2)
        return 2 + sum(
            len(name.encode(errors="replace")) + field.min_bytes + len('"":,')
            for name in set(self.schema.get("required", ()))
            if (field := self.property(name)) and field.schema.get("default") is None
        )


def _as_resource(schema: dict[str, Any], environment: Environment) -> dict[str, Any]:
    """Rules see a resource's kind, API version and two names, and no other metadata.

    A schema that declares all four is taken as it is.
    """
    fields = schema.get("properties", {})
    metadata = fields.get("metadata", {})
    names = [metadata.get("properties", {}).get(name, {}) for name in ("name", "generateName")]
    texts = [fields.get("kind", {}), fields.get("apiVersion", {}), *names]
    if metadata.get("type") == "object" and all(text.get("type") == "string" for text in texts):
        return schema
    name: dict[str, Any] = {"type": "string", _IMPLIED: True}
    prefix = dict(name)
    if environment.server >= 37:
        name["maxLength"] = min(names[0].get("maxLength", _LONGEST_NAME), _LONGEST_NAME)
        prefix["maxLength"] = min(names[1].get("maxLength", _LONGEST_NAME), _LONGEST_NAME - 1)
    implied = {
        "kind": {"type": "string", _IMPLIED: True},
        "apiVersion": {"type": "string", _IMPLIED: True},
        "metadata": {"type": "object", "properties": {"name": name, "generateName": prefix}},
    }
    return schema | {"properties": fields | implied}

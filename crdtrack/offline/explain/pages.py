"""What the client makes of a published schema: one page, about the resource or one field."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from crdtrack.offline.explain.standard_fields import TYPE_NAME
from crdtrack.schema.crd import Schema


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    """Empty where the older client can tell none."""
    required: bool
    description: str
    enum: list[Any]
    external_docs: dict[str, str]
    fields: list["Field"]
    """Empty unless the page is recursive."""


@dataclass(frozen=True)
class Page:
    name: str
    """The field's own name; empty for the resource."""
    type: str
    descriptions: list[str]
    """The field's own, then that of its elements, and so on down. Some may be empty."""
    enum: list[Any]
    external_docs: dict[str, str]
    fields: list[Field]


@dataclass(frozen=True)
class Client:
    reads_v3: bool
    recursive: bool

    def page(self, name: str, schema: Schema) -> Page:
        return Page(
            name,
            self._type(schema),
            [each.get("description", "") for each in self._layers(schema)],
            schema.get("enum", []),
            schema.get("externalDocs", {}),
            self._fields(schema),
        )

    def properties(self, schema: Schema) -> dict[str, Schema]:
        """The fields that a path can name next. Of two with one name, the first is found."""
        layers = reversed(list(self._layers(schema)))
        return {name: field for each in layers for name, field in self._own(each).items()}

    def _fields(self, schema: Schema) -> list[Field]:
        return [
            Field(
                name,
                self._type(field),
                name in holder.get("required", ()),
                field.get("description", ""),
                field.get("enum", []),
                field.get("externalDocs", {}),
                self._fields(field) if self.recursive else [],
            )
            for holder in self._layers(schema)
            for name, field in sorted(self._own(holder).items())
        ]

    def _own(self, schema: Schema) -> dict[str, Schema]:
        listed = self.reads_v3 or schema.get("type", "object") == "object"
        return schema.get("properties", {}) if listed else {}

    def _layers(self, schema: Schema) -> Iterator[Schema]:
        """The schema, and those that the client looks through it to."""
        yield schema
        inner = [*schema.get("allOf", ()), self._element(schema)]
        for each in inner:
            if each is not None:
                yield from self._layers(each)

    def _element(self, schema: Schema) -> Schema | None:
        items, values = schema.get("items"), schema.get("additionalProperties")
        if self.reads_v3:
            return items or (values if isinstance(values, dict) and values else None)
        if schema.get("type") == "object" and "properties" not in schema:
            # Any other object is a map, of values that have no type but the map's description.
            return values or {"description": schema.get("description", "")}
        return items if schema.get("type") == "array" else None

    def _type(self, schema: Schema) -> str:
        if (element := self._element(schema)) is not None:
            return ("[]" if element is schema.get("items") else "map[string]") + self._type(element)
        stated: str = schema.get("type", "")
        if not self.reads_v3:
            return "Object" if self._own(schema) else stated
        if len(schema.get("allOf", ())) == 1 and "properties" not in schema:
            return self._type(schema["allOf"][0])
        return schema.get(TYPE_NAME) or ("Object" if stated in ("", "object") else stated)

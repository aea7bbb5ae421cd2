"""The schema that the server publishes, and the page that the client makes of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import eras
from crdtrack.schema.crd import EMBEDDED, PRESERVE, Schema
from crdtrack.schema.walk import JUNCTORS

TYPE_NAME = "$name"
"""Marks a schema that the server publishes under a name, which the newer layout shows."""
_CLUSTER_NAME_REMOVED = KubernetesVersion.parse("1.25.0")
_SUBRESOURCE_ADDED = KubernetesVersion.parse("1.22.0")
UNPUBLISHED: Schema = {"type": "object"}
"""Stands in for a schema that the server will not publish."""
CUT_FOR = "$cut"
"""Marks a schema whose fields were left out, with the keyword that is to blame."""


def standard_fields(era: KubernetesVersion) -> dict[str, Schema]:
    return {
        "apiVersion": _text("The API group and version that the object is written in."),
        "kind": _text("The type of the object."),
        "metadata": _metadata(era),
    }


def _metadata(era: KubernetesVersion) -> Schema:
    texts = {"type": "object", "additionalProperties": {"type": "string"}}
    fields = {
        "annotations": texts | {"description": "Free-form notes, by key."},
        "creationTimestamp": _text("When the server created the object."),
        "deletionGracePeriodSeconds": _plain("integer", "How long it is given to shut down."),
        "deletionTimestamp": _text("When the object is due to go, once its deletion was asked."),
        "finalizers": _list({"type": "string"}, "Who must let go before the object is deleted."),
        "generateName": _text("A prefix from which the server makes a name, if there is none."),
        "generation": _plain("integer", "Counts the changes to the desired state."),
        "labels": texts | {"description": "Keys and values that selectors match."},
        "managedFields": _list(_manager(era), "Which client set which fields."),
        "name": _text("Identifies the object among those of its kind and namespace."),
        "namespace": _text("Where the object lives, unless it is cluster-scoped."),
        "ownerReferences": _list(_owner(), "The objects that this one is deleted with."),
        "resourceVersion": _text("Changes with every write."),
        "selfLink": _text("The object's URL. Deprecated."),
        "uid": _text("Identifies the object for all time."),
    }
    if era < _CLUSTER_NAME_REMOVED:
        fields["clusterName"] = _text("Unused.")
    description = "The object's name, namespace, labels and the like."
    return _named("ObjectMeta", fields) | {"description": description}


def _owner() -> Schema:
    identity = {
        name: _text(f"The owner's {name}.") for name in ("apiVersion", "kind", "name", "uid")
    }
    flags = {
        "blockOwnerDeletion": _plain("boolean", "The owner's deletion waits for this object."),
        "controller": _plain("boolean", "The owner manages this object."),
    }
    return _named("OwnerReference", identity | flags) | {"required": list(identity)}


def _manager(era: KubernetesVersion) -> Schema:
    fields = {
        "apiVersion": _text("The version that the fields are named in."),
        "fieldsType": _text("The format of the list of fields."),
        "fieldsV1": {"type": "object", "description": "The fields.", TYPE_NAME: "FieldsV1"},
        "manager": _text("The client."),
        "operation": _text("Apply or Update."),
        "time": _text("When the client last changed its fields."),
    }
    if era >= _SUBRESOURCE_ADDED:
        fields["subresource"] = _text("The subresource that the client wrote to.")
    return _named("ManagedFieldsEntry", fields)


def _named(name: str, fields: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": fields, TYPE_NAME: name}


def _list(items: Schema, description: str) -> Schema:
    return _plain("array", description) | {"items": items}


def _text(description: str) -> Schema:
    return _plain("string", description)


def _plain(type_: str, description: str) -> Schema:
    return {"type": type_, "description": description}


def published(schema: Schema, era: KubernetesVersion) -> Schema:
    root = _published(schema, era)
    return root | {"properties": root.get("properties", {}) | standard_fields(era)}


def _published(schema: Schema, era: KubernetesVersion) -> Schema:
    is_v2 = era < eras.EXPLAIN_READS_OPENAPI_V3
    shown = _for_v2(schema, era) if is_v2 else dict(schema)
    if "properties" in shown:
        fields = shown["properties"].items()
        shown["properties"] = {name: _published(field, era) for name, field in fields}
    for keyword in ("items", "additionalProperties"):
        if isinstance(inner := shown.pop(keyword, None), dict):
            shown[keyword] = _published(inner, era)
    if era < eras.EXAMPLES_ARE_STRUCTURE:
        shown.pop("externalDocs", None)
    if EMBEDDED in shown and not (is_v2 and PRESERVE in shown):
        shown["properties"] = shown.get("properties", {}) | standard_fields(era)
        shown["required"] = [*shown.get("required", ()), "apiVersion", "kind"]
    return shown


def _for_v2(schema: Schema, era: KubernetesVersion) -> Schema:
    """Without whatever would make an older client refuse a valid object."""
    dropped = set(JUNCTORS)
    blamed = next((keyword for keyword in ("nullable", PRESERVE) if keyword in schema), None)
    if blamed:
        dropped |= {"properties", "items"}
    untyped = era >= eras.PRESERVED_ARRAYS_MENDED and schema.get("type") in ("array", "object")
    if blamed == "nullable" or (blamed and untyped):
        dropped.add("type")
    shown = {keyword: value for keyword, value in schema.items() if keyword not in dropped}
    if blamed and not schema.keys().isdisjoint(("properties", "items", "additionalProperties")):
        shown[CUT_FOR] = blamed
    fields = schema.get("properties", {})
    required = schema.get("required", ())
    shown["required"] = [name for name in required if "nullable" not in fields.get(name, {})]
    return shown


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

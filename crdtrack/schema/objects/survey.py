"""One quick pass over an object: what a schema prunes and defaults, and whether it surely fits.

Most objects are valid, and a write in `admit` takes several passes and copies to say so.
"""

from functools import cached_property
from typing import Any, NamedTuple

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import EMBEDDED, LIST_KEYS, LIST_TYPE, PRESERVE, VALIDATIONS, Schema
from crdtrack.schema.objects.metadata import embedded_errors
from crdtrack.schema.objects.validation import Validator, duplicates
from crdtrack.schema.walk import RESOURCE_FIELDS, Node, Role

_INERT = {"type", "description", "title", "example", "externalDocs", "default", "nullable"}
_INERT |= {PRESERVE, VALIDATIONS, "x-kubernetes-map-type"}
_UNDERSTOOD = {
    "object": _INERT | {"properties", "additionalProperties", "required", EMBEDDED},
    "array": _INERT | {"items", "minItems", "maxItems", LIST_TYPE, LIST_KEYS},
}
"""A map or list whose schema has any other keyword is left to the validator."""
_SCALARS_REMEMBERED = 500
_LONGEST_REMEMBERED = 200


class Alteration(NamedTuple):
    holder: "Shape"
    name: str
    """Of the field. That of a pruned one comes from the object."""
    is_default: bool
    """If not, the field is pruned."""
    was_null: bool = False
    """The pruned field held nothing."""


class Shape:
    """A node of a schema, made ready for many objects when the first reaches it."""

    def __init__(
        self, node: Node, kubernetes: KubernetesVersion, *, prunes: bool, preserving: bool = False
    ) -> None:
        self.node = node
        self._schema = schema = node.schema
        self._kubernetes = kubernetes
        self._prunes = prunes
        self._preserving = preserving or bool(schema.get(PRESERVE))
        self._type = schema.get("type", "")
        self._is_understood = schema.keys() <= _UNDERSTOOD.get(self._type, _INERT)
        self._is_understood &= schema.get("additionalProperties") is not False
        self._free = {"string": str, "boolean": bool}.get(self._type * self._is_understood)
        self._is_resource = node.role is Role.ROOT or EMBEDDED in schema
        self._fields: dict[str, Shape] = {}
        self._scalars: dict[tuple[type, Any], bool] = {}

    def fits(self, value: Any, altered: list[Alteration]) -> bool:
        """False if it may be invalid once it is altered. No CEL rule is run."""
        kind, before = type(value), len(altered)
        if kind is dict:
            fits, stated = self._fields_fit(value, altered), "object"
        elif kind is list:
            fits, stated = self._items_fit(value, altered), "array"
        else:
            return self._scalar_fits(value)
        if not fits or (self._is_understood and self._type == stated):
            return fits
        return len(altered) == before and self._is_valid(value, self._schema)

    def _scalar_fits(self, value: Any) -> bool:
        if value is None and not self._schema.get("nullable"):
            return not self._schema  # It may be dropped, and then be missed.
        if (fits := self._scalars.get(key := (type(value), value))) is None:
            fits = self._is_valid(value, self._schema)
            is_short = type(value) is not str or len(value) <= _LONGEST_REMEMBERED
            if is_short and len(self._scalars) < _SCALARS_REMEMBERED:
                self._scalars[key] = fits
        return fits

    def _fields_fit(self, value: dict[str, Any], altered: list[Alteration]) -> bool:
        fits, fields = True, self._fields
        for name, item in value.items():
            if (field := fields.get(name)) is None:
                if self._is_resource and name in RESOURCE_FIELDS:
                    schema = self._resource_fields.get(name)
                    fits &= schema is None or self._is_valid(item, schema)
                    continue
                if (field := self._field(name)) is None:
                    if self._prunes and not self._preserving:
                        altered.append(Alteration(self, name, False, item is None))
                        fits &= name not in self._schema.get("required", ())
                    continue
            if type(item) is not field._free:
                fits &= field.fits(item, altered)
        for name, (field, default) in self._defaults.items():
            if value.get(name) is None and not (name in value and field._schema.get("nullable")):
                altered.append(Alteration(self, name, True))
                fits &= field.fits(default, altered)
        if EMBEDDED in self._schema:
            fits &= not any(embedded_errors(value, "", "", self._kubernetes))
        return fits and value.keys() >= self._required

    def _items_fit(self, value: list[Any], altered: list[Alteration]) -> bool:
        schema, items, before = self._schema, self._items, len(altered)
        fits: bool = schema.get("minItems", 0) <= len(value) <= schema.get("maxItems", len(value))
        for item in value:
            if type(item) is not items._free:
                fits &= items.fits(item, altered)
        if not fits or len(value) < 2 or schema.get(LIST_TYPE) not in ("set", "map"):
            return fits
        keys = schema.get(LIST_KEYS)
        if any(not keys or each.name in keys for each in altered[before:]):
            return False
        alone = {LIST_TYPE: schema[LIST_TYPE], LIST_KEYS: keys}
        return not any(duplicates(value, alone, self._kubernetes))

    def _is_valid(self, value: Any, schema: Schema) -> bool:
        validator = Validator(self._kubernetes)
        return not (validator.errors(value, schema) or validator.undecided)

    def _field(self, name: str) -> "Shape | None":
        if name not in self._schema.get("properties", ()):
            return self._map_values
        self._fields[name] = self._inner(self.node.property(name))
        return self._fields[name]

    def _inner(self, node: Node, *, preserving: bool = False) -> "Shape":
        return Shape(node, self._kubernetes, prunes=self._prunes, preserving=preserving)

    def _without_schema(self, role: Role) -> Node:
        return self.node._replace(schema={}, role=role, parent=self.node)

    @cached_property
    def _items(self) -> "Shape":
        node = self.node.item() or self._without_schema(Role.ITEM)
        return self._inner(node, preserving=self._preserving)

    @cached_property
    def _map_values(self) -> "Shape | None":
        if self._schema.get("additionalProperties") is None:
            return None
        return self._inner(self.node.map_value() or self._without_schema(Role.MAP_VALUE))

    @cached_property
    def _defaults(self) -> dict[str, tuple["Shape", Any]]:
        return {
            name: (self._inner(self.node.property(name)), schema["default"])
            for name, schema in self._schema.get("properties", {}).items()
            if schema.get("default") is not None
            and not (self._is_resource and name in RESOURCE_FIELDS)
        }

    @cached_property
    def _required(self) -> set[str]:
        return set(self._schema.get("required", ())) - self._defaults.keys()

    @cached_property
    def _resource_fields(self) -> dict[str, Schema]:
        """Those whose schemas ask for more than the server does anyway."""
        others = self._schema.get("additionalProperties")
        usual = {"apiVersion": "string", "kind": "string", "metadata": "object"}
        schemas = {name: self._schema.get("properties", {}).get(name, others) for name in usual}
        return {
            name: schema
            for name, schema in schemas.items()
            if isinstance(schema, dict)
            and not (schema.keys() <= _INERT and schema.get("type") == usual[name])
        }

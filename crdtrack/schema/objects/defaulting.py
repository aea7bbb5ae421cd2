"""Filling in a schema's defaults."""

from copy import deepcopy
from typing import Any

from crdtrack.schema.crd import Schema
from crdtrack.schema.objects.values import schema_of_field, schema_of_items


def apply_defaults(value: Any, schema: Schema, *, replace_nulls: bool = True) -> Any:
    """A copy with defaults for absent fields and, as from Kubernetes 1.20, for misplaced nulls."""

    def inside(item: Any, stated: Schema | None) -> Any:
        if stated is None:
            return deepcopy(item)
        if item is None and replace_nulls and not stated.get("nullable"):
            item = stated.get("default")
        return apply_defaults(item, stated, replace_nulls=replace_nulls)

    if isinstance(value, list):
        return [inside(item, schema_of_items(schema)) for item in value]
    if not isinstance(value, dict):
        return value
    absent = {
        name: field["default"]
        for name, field in (schema.get("properties") or {}).items()
        if name not in value and field.get("default") is not None
    }
    return {
        name: inside(item, schema_of_field(schema, name)) for name, item in (value | absent).items()
    }

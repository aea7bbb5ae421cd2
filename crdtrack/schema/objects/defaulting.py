"""Filling in a schema's defaults."""

from collections.abc import Iterator
from typing import Any

from crdtrack.schema.crd import Schema
from crdtrack.schema.objects.values import child, copy_of, schema_of_field, schema_of_items


def apply_defaults(value: Any, schema: Schema, *, replace_nulls: bool = True) -> Any:
    """A copy with defaults for absent fields and, as from Kubernetes 1.20, for misplaced nulls."""

    def inside(item: Any, stated: Schema | None) -> Any:
        if stated is None:
            return copy_of(item)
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


def defaulted_nulls(sent: Any, stored: Any, path: str = "") -> Iterator[str]:
    """Where a default replaced a null that is not allowed. Nothing lists that as pruned."""
    if sent is None and stored is not None:
        yield path
    elif isinstance(sent, dict) and isinstance(stored, dict):
        for name in filter(stored.__contains__, sent):
            yield from defaulted_nulls(sent[name], stored[name], child(path, name))
    elif isinstance(sent, list) and isinstance(stored, list):
        for index, pair in enumerate(zip(sent, stored, strict=True)):
            yield from defaulted_nulls(*pair, f"{path}[{index}]")

"""Dropping what a schema does not declare."""

from typing import Any

from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import EMBEDDED, PRESERVE
from crdtrack.schema.objects.values import (
    child,
    copy_of,
    placed_values,
    schema_of_field,
    schema_of_items,
)
from crdtrack.schema.walk import RESOURCE_FIELDS


def prune(value: Any, schema: Schema, *, is_resource: bool) -> tuple[Any, list[str]]:
    """A copy without unknown fields, and their paths. Nulls and `metadata` are left alone."""
    pruned = copy_of(value)
    dropped: list[str] = []
    _prune(pruned, schema | {EMBEDDED: True} if is_resource else schema, "", dropped)
    return pruned, dropped


def prune_nulls(value: Any, schema: Schema) -> tuple[Any, list[str]]:
    """A copy without the null fields that are neither nullable nor defaulted, and their paths."""
    pruned = copy_of(value)
    dropped = []
    for holder, stated, path in placed_values(pruned, schema):
        for name in list(holder) if isinstance(holder, dict) else ():
            field = schema_of_field(stated, name)
            if holder[name] is not None or field is None:
                continue
            if not field.get("nullable") and field.get("default") is None:
                del holder[name]
                dropped.append(child(path, name))
    return pruned, dropped


def _prune(
    value: Any, schema: Schema, path: str, dropped: list[str], *, preserving: bool = False
) -> None:
    preserving = preserving or bool(schema.get(PRESERVE))
    if isinstance(value, list):
        items = schema_of_items(schema) or {}
        for index, item in enumerate(value):
            _prune(item, items, f"{path}[{index}]", dropped, preserving=preserving)
    for name in list(value) if isinstance(value, dict) else ():
        if schema.get(EMBEDDED) and name in RESOURCE_FIELDS:
            continue
        field = schema_of_field(schema, name)
        # Even `additionalProperties: false` keeps the field, which validation then refuses.
        if field is not None or schema.get("additionalProperties") is not None:
            _prune(value[name], field or {}, child(path, name), dropped)
        elif not preserving:
            del value[name]
            dropped.append(child(path, name))

"""What the server changes in an object before it validates it: pruning and defaulting."""

from collections.abc import Iterator
from typing import Any

from crdtrack.schema.crd import EMBEDDED, PRESERVE, Schema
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


def dropped_fields(sent: Any, stored: Any, path: str = "") -> Iterator[str]:
    """Every field that is gone, with the empty metadata that nothing lists as pruned."""
    if isinstance(sent, dict) and isinstance(stored, dict):
        for name, value in sent.items():
            if name in stored:
                yield from dropped_fields(value, stored[name], child(path, name))
            else:
                yield child(path, name)
    elif isinstance(sent, list) and isinstance(stored, list):
        for index, pair in enumerate(zip(sent, stored, strict=True)):
            yield from dropped_fields(*pair, f"{path}[{index}]")

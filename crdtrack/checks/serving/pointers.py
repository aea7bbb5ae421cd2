"""Warnings for printer columns and subresources that point at what no object can hold."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from crdtrack.model.results import Finding, Severity
from crdtrack.schema.crd import Crd, Schema, Version
from crdtrack.schema.decoding import OBJECT_META
from crdtrack.schema.extensions import EMBEDDED, PRESERVE

_STEP = re.compile(r"\.((?:\\.|[^.\[\]\\*\s|{}$@,])+)|\['([^'.]+)'\]|\[(?:[-\d:*]+|\?\(.*?\))\]")
_ANYTHING: Schema = {PRESERVE: True}
_RESOURCE_FIELDS: dict[str, Schema] = {
    "apiVersion": {"type": "string"},
    "kind": {"type": "string"},
    "metadata": {"type": "object", "properties": dict.fromkeys(OBJECT_META.fields, _ANYTHING)},
}
# A `string` column prints any value. The others stay empty unless the value has their type.
_COLUMN_SHOWS = {
    "integer": ("integer", "number"),
    "number": ("integer", "number"),
    "boolean": ("boolean",),
    "date": ("string",),
}
_SCALE_TYPES = {
    "specReplicasPath": ("integer", "number"),
    "statusReplicasPath": ("integer", "number"),
    "labelSelectorPath": ("string",),
}


def pointer_findings(crd: Crd, version: Version, *, prunes: bool) -> Iterator[Finding]:
    root = (version.schema or _ANYTHING) | {EMBEDDED: True}
    columns, field = _stated(crd, version, "additionalPrinterColumns")
    yield from _columns(columns or [], field, root, prunes)
    subresources, field = _stated(crd, version, "subresources")
    if subresources and "status" in subresources and _at(root, ".status", prunes) is None:
        message = (
            "The schema has no `status`, so all that is written to `/status` is dropped; "
            "declare it, or remove the subresource."
        )
        yield _warning("status-undeclared", message, f"{field}.status", "status")
    for key, path in (subresources or {}).get("scale", {}).items():
        if problem := _problem(root, path, _SCALE_TYPES[key], prunes):
            message = f"`{key}` of `/scale` {problem}; point it at the right field."
            yield _warning("scale-points-nowhere", message, f"{field}.scale.{key}")


def _stated(crd: Crd, version: Version, key: str) -> tuple[Any, str]:
    """What holds for a version, and where the file says so: v1beta1 can for all at once."""
    spec = crd.document["spec"]
    for index, entry in enumerate(spec.get("versions", ())):
        if entry.get("name", "") == version.name and key in entry:
            return entry[key], f"spec.versions[{index}].{key}"
    return spec.get(key), f"spec.{key}"


def _columns(columns: list[Any], field: str, root: Schema, prunes: bool) -> Iterator[Finding]:
    for index, column in enumerate(columns):
        path = column.get("jsonPath") or column.get("JSONPath", "")
        if problem := _problem(root, path, _COLUMN_SHOWS.get(column.get("type")), prunes):
            name = column.get("name", "")[:80]
            message = f"The printer column {name!r} {problem}, so it is always empty; correct it."
            yield _warning("column-points-nowhere", message, f"{field}[{index}]")
    # kubectl prints headings in upper case, after a NAME of its own.
    headings = Counter(["NAME", *(column.get("name", "").upper() for column in columns)])
    for heading, times in headings.items():
        if times > 1:
            message = f"`kubectl get` shows {times} columns headed {heading[:80]!r}; rename one."
            yield _warning("name-repeated", message, field)


def _problem(root: Schema, path: str, types: tuple[str, ...] | None, prunes: bool) -> str | None:
    schema = _at(root, path, prunes)
    if schema is None:
        return f"reads {path[:120]!r}, which the schema does not have"
    if types and schema.get("type", types[0]) not in types:
        return f"reads {path[:120]!r}, whose type is {schema['type'][:20]}"
    return None


def _at(schema: Schema, path: str, prunes: bool) -> Schema | None:
    """The schema at a JSONPath, or None if no object has a value there."""
    position, keeps = 0, not prunes
    while position < len(path):
        step = _STEP.match(path, position)
        if step is None or schema is _ANYTHING:
            return _ANYTHING
        position, keeps = step.end(), keeps or PRESERVE in schema
        if name := step[1] or step[2]:
            found = _field(schema, name.replace("\\", ""), keeps)
            keeps = not prunes
        else:
            found = schema.get("items", _ANYTHING) if _may_be(schema, "array") else None
        if found is None:
            return None
        schema = found if isinstance(found, dict) else _ANYTHING
    return schema


def _field(schema: Schema, name: str, keeps_unknown: bool) -> Any:
    if EMBEDDED in schema and name in _RESOURCE_FIELDS:
        return _RESOURCE_FIELDS[name]
    if not _may_be(schema, "object"):
        return None
    if name in schema.get("properties", ()):
        return schema["properties"][name]
    rest = schema.get("additionalProperties", keeps_unknown)
    return None if rest is False else rest


def _may_be(schema: Schema, type_: str) -> bool:
    return bool(schema.get("type", type_) == type_)


def _warning(rule: str, message: str, field: str, path: str = "") -> Finding:
    return Finding(rule, Severity.WARNING, message, path, field)

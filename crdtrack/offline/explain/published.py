"""A schema as the server publishes it: whole in OpenAPI v3, cut down in OpenAPI v2."""

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.offline.explain.standard_fields import standard_fields
from crdtrack.schema import eras
from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import EMBEDDED, PRESERVE
from crdtrack.schema.walk import JUNCTORS

UNPUBLISHED: Schema = {"type": "object"}
"""Stands in for a schema that the server will not publish."""

CUT_FOR = "$cut"
"""Marks a schema whose fields were left out, with the keyword that is to blame."""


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

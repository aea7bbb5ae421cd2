"""Warnings: what the server accepts without a word, though the author cannot have meant it."""

from collections.abc import Iterator

from crdtrack.checks.admission.causes import quoted
from crdtrack.checks.admission.dropped import Steps, dropped_keys
from crdtrack.checks.admission.keywords import is_meta_field
from crdtrack.checks.admission.request import Request
from crdtrack.checks.server_view import nodes_with
from crdtrack.checks.violations import PRESERVE, VALIDATIONS, in_junctor
from crdtrack.model.results import Finding, Severity
from crdtrack.schema.decoding import schema_keywords
from crdtrack.schema.walk import Node, Role

CEL_NOT_COMPILED = "cel-not-compiled"
CONTENT_PRUNED = "content-pruned"

_SAY_WHAT_IT_HOLDS = frozenset({"properties", "additionalProperties", PRESERVE})
_MAPS_OF_SCHEMAS = ("properties", "patternProperties", "definitions", "dependencies")
_EMPTY: tuple[object, ...] = (None, False, "", [], {})


def advice(request: Request) -> Iterator[Finding]:
    if any(nodes_with(placed.schema, VALIDATIONS) for placed in request.schemas):
        message = (
            "CEL rules are not compiled offline, so the server may still refuse one; "
            "ask a real server with `--dry-run-on cluster:CONTEXT`."
        )
        yield Finding(CEL_NOT_COMPILED, Severity.WARNING, message)
    for steps, value in dropped_keys(request.written.document, request.crd.document):
        if steps[0] != "status" and value not in _EMPTY:
            yield _unknown_key(steps, request)
    if not request.crd.preserves_unknown_fields:
        yield from _pruned_content(request)


def _unknown_key(steps: Steps, request: Request) -> Finding:
    field, names, in_schema, in_map = "", [], False, ""
    for step in steps[:-1]:
        field += f"[{step}]" if in_map or isinstance(step, int) else f".{step}"
        if in_map == "properties":
            names.append(str(step))
        in_map = str(step) if in_schema and not in_map and step in _MAPS_OF_SCHEMAS else ""
        in_schema = in_schema or step == "openAPIV3Schema"
    key = str(steps[-1])
    if in_schema and key == "items":
        message = "The server ignores an `items` that is not a schema; write `items: {type: ...}`."
    else:
        hint = _spelling(key, request) if in_schema and not key.startswith("x-") else ""
        advice = hint or "; correct its spelling or its place, or remove it."
        message = f"The server drops the key {quoted(key)}, which it does not know here{advice}"
    field = f"{field}.{key}".removeprefix(".")
    return Finding("unknown-key", Severity.WARNING, message, ".".join(names), field)


def _spelling(key: str, request: Request) -> str:
    known = {keyword.lower(): keyword for keyword in schema_keywords(request.era)}
    nearest = known.get(key.lower())
    return f"; did you mean {nearest}?" if nearest not in (None, key) else ""


def _pruned_content(request: Request) -> Iterator[Finding]:
    for placed in request.schemas:
        for node in nodes_with(placed.schema, "type"):
            if node.schema["type"] == "object" and _keeps_nothing(node):
                wanted = "`labels` and `annotations`" if node.name == "metadata" else "its fields"
                message = (
                    "The object has no properties, so the server silently drops whatever it holds; "
                    f"declare {wanted}, or set `{PRESERVE}: true`."
                )
                field = placed.field + node.field
                yield placed.located(
                    Finding(CONTENT_PRUNED, Severity.WARNING, message, node.path, field)
                )


def _keeps_nothing(node: Node) -> bool:
    if not _SAY_WHAT_IT_HOLDS.isdisjoint(node.schema) or node.schema.get("maxProperties") == 0:
        return False
    if in_junctor(node) or any(map(is_meta_field, node.lineage())):
        return False
    # A list that preserves unknown fields does so for its items too.
    while node.role is Role.ITEM and node.parent:
        node = node.parent
        if PRESERVE in node.schema:
            return False
    return True

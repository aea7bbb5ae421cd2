"""Warnings: what the server accepts without a word, though the author cannot have meant it."""

from collections.abc import Iterator

from crdtrack.checks.admission.causes import quoted
from crdtrack.checks.admission.dropped import Dropped, dropped_keys
from crdtrack.checks.admission.request import Request
from crdtrack.checks.server_view import nodes_with
from crdtrack.model.results import Finding, Severity
from crdtrack.schema import eras
from crdtrack.schema.decoding import RULE_KEYS, schema_keywords
from crdtrack.schema.extensions import PRESERVE, VALIDATIONS
from crdtrack.schema.walk import Node, Role

_SAY_WHAT_IT_HOLDS = frozenset({"properties", "additionalProperties", PRESERVE})


def advice(request: Request) -> Iterator[Finding]:
    for dropped in dropped_keys(request.written.document, request.crd.document):
        # Decoding drops the empty values of known keys too, and `status` is the server's own.
        if dropped.value and dropped.steps[:1] != ("status",):
            yield _unknown_key(dropped, request)
    if not request.crd.preserves_unknown_fields:
        yield from _pruned_content(request)


def _unknown_key(dropped: Dropped, request: Request) -> Finding:
    key, in_schema = dropped.key, "openAPIV3Schema" in dropped.steps
    known = schema_keywords(request.era) if in_schema else []
    meant = [keyword for keyword in known if keyword.lower() == key.lower() and keyword != key]
    if in_schema and key == "items":
        message = "The server ignores an `items` that is not a schema; write `items: {type: ...}`."
    elif key == VALIDATIONS and in_schema and request.era < eras.VALIDATION_RULES:
        message = "Before Kubernetes 1.25 the server drops CEL rules, so none of these is enforced."
    elif VALIDATIONS in dropped.steps and request.era < RULE_KEYS.get(key, request.era):
        since = RULE_KEYS[key]
        message = f"The server drops `{key}`, which needs Kubernetes {since.major}.{since.minor}."
    else:
        mend = f"write `{meant[0]}`" if meant else "correct its spelling or place, or remove it"
        message = f"The server does not know the key {quoted(key)} here, and drops it; {mend}."
    field, path = dropped.place(in_schema=False)
    return Finding("unknown-key", Severity.WARNING, message, path, field.removeprefix("."))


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
                    Finding("content-pruned", Severity.WARNING, message, node.path, field)
                )


def _keeps_nothing(node: Node) -> bool:
    if not _SAY_WHAT_IT_HOLDS.isdisjoint(node.schema) or node.schema.get("maxProperties") == 0:
        return False
    if node.is_in_junctor() or any(map(Node.is_resource_field, node.lineage())):
        return False
    # A list that preserves unknown fields does so for its items too.
    while node.role is Role.ITEM and node.parent:
        node = node.parent
        if PRESERVE in node.schema:
            return False
    return True

"""`admission`: whether this Kubernetes version would create the CRD, and every reason why not."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from crdtrack.checks import server_view, structural
from crdtrack.checks.admission.names import name_causes
from crdtrack.checks.admission.request import NOT_JUDGED, Dropped, Request, dropped_keys, quoted
from crdtrack.checks.admission.schemas import schema_causes
from crdtrack.checks.admission.versions import conversion_causes, version_causes
from crdtrack.checks.base import Check, CheckInput, remember_last
from crdtrack.checks.server_view import (
    SCHEMAS_REMEMBERED,
    TOO_DEEP,
    every_node,
    judge_decoded,
    marshalled,
)
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.schema import eras
from crdtrack.schema.crd import PRESERVE, VALIDATIONS, Crd, Schema
from crdtrack.schema.decoding import RULE_KEYS, schema_keywords
from crdtrack.schema.walk import Node, Role

_CHANGES = (
    *server_view.CHANGES,
    *structural.RULE_CHANGES,
    eras.REVIEW_VERSIONS,
    eras.ATOMIC_SET_ITEMS,
    eras.LIST_KEYS_REQUIRED,
    eras.REQUIRED_DESPITE_DEFAULT,
    eras.OWNERS_DEDUPLICATED,
    eras.NULL_IN_ENUMS,
    eras.ITEMS_NUMBERED,
    *eras.OBJECT_CHANGES,
    *eras.CEL_RELEASES,
)
_SPARED = "The cluster keeps this CRD, but would not create it anew."
_REQUEST_BYTES = 3 * 2**20
_ETCD_BYTES = 3 * 2**19
_SAY_WHAT_IT_HOLDS = frozenset({"properties", "additionalProperties", PRESERVE})


@lru_cache
def _era(kubernetes: KubernetesVersion) -> KubernetesVersion:
    return eras.era_of(kubernetes, _CHANGES)


def _judge(given: CheckInput) -> Judgement:
    era = _era(given.kubernetes)
    judgement = judge_decoded(given.crd, era, lambda crd: _judgement(given.crd, crd, era))
    # What keeps the other checks from judging is itself the answer here.
    if judgement.outcome is Outcome.ERROR and TOO_DEEP not in judgement.findings:
        return replace(judgement, outcome=Outcome.FAIL)
    if NOT_JUDGED in (broken := {error.rule for error in judgement.errors}):
        outcome = Outcome.ERROR if len(broken) == 1 else Outcome.FAIL
        return Judgement(outcome, judgement.findings, complete=False)
    return judgement


def _judgement(written: Crd, decoded: Crd, era: KubernetesVersion) -> Judgement:
    request = Request(written, decoded, era)
    findings, complete = _causes(request)
    if findings and "uid" in request.metadata:
        lasting, complete = _causes(replace(request, is_new=False))
        still_refused = set(lasting)
        findings = lasting + [spared(found) for found in findings if found not in still_refused]
    findings += size_findings(request)
    refused = any(finding.severity is Severity.ERROR for finding in findings)
    findings += advice(request)
    return Judgement(Outcome.FAIL if refused else Outcome.PASS, tuple(findings), complete)


def _causes(request: Request) -> tuple[list[Finding], bool]:
    """What the server would list, and whether it got through all its stages."""
    in_schemas, complete = schema_causes(request)
    causes = [*name_causes(request), *version_causes(request)]
    if "conversion" in request.spec:
        causes += conversion_causes(request)
    return list(dict.fromkeys(causes + in_schemas)), complete


def spared(cause: Finding) -> Finding:
    """A cause that applies to creation only, as a warning for a CRD that exists already."""
    return replace(cause, severity=Severity.WARNING, message=f"{_SPARED} {cause.message}")


def is_spared(finding: Finding) -> bool:
    return finding.message.startswith(_SPARED)


CHECK = Check(
    name="admission",
    version=2,
    summary="The API server would create the CRD.",
    behaviour=lambda kubernetes: str(_era(kubernetes)),
    judge=_judge,
)


def size_findings(request: Request) -> Iterator[Finding]:
    if (rough := marshalled(request.written)) and sum(map(len, rough)) < _ETCD_BYTES // 3:
        return
    size = _json_bytes(request.written.document)
    if size > _REQUEST_BYTES and "uid" not in request.metadata:
        severity, limit = Severity.ERROR, "3 MiB that the API server accepts"
    elif size > _ETCD_BYTES:
        severity, limit = Severity.WARNING, "1.5 MiB that etcd stores by default"
    else:
        return
    message = f"The CRD has more than the {limit}; shorten descriptions, or drop old versions."
    yield Finding("too-large", severity, message)


def _json_bytes(document: dict[str, Any]) -> int:
    import json

    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    return len(text.encode(errors="replace"))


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
        for node in _emptied_objects(placed.schema):
            wanted = "`labels` and `annotations`" if node.name == "metadata" else "its fields"
            message = (
                "The object has no properties, so the server silently drops whatever it holds; "
                f"declare {wanted}, or set `{PRESERVE}: true`."
            )
            field = placed.field + node.field
            yield placed.located(
                Finding("content-pruned", Severity.WARNING, message, node.path, field)
            )


@remember_last(SCHEMAS_REMEMBERED)
def _emptied_objects(schema: Schema) -> list[Node]:
    objects = (node for node in every_node(schema) if node.schema.get("type") == "object")
    return list(filter(_keeps_nothing, objects))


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

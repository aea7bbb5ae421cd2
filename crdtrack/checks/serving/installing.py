"""Warnings for a CRD that can be created, but not in every way that people install one."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from crdtrack.checks.base import remember_last
from crdtrack.checks.server_view import SCHEMAS_REMEMBERED, marshalled, nodes_with, placed_schemas
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Severity
from crdtrack.schema.crd import VALIDATIONS, Crd, to_v1
from crdtrack.schema.documents import value_at

CA_BUNDLE_CHECKED = KubernetesVersion.parse("1.31.0")
CA_BUNDLE_FIELD = "spec.conversion.webhookClientConfig.caBundle"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

_ANNOTATION_BYTES = 256 * 1024
_LONGEST_ESCAPE = len(r"\u003c")
_CERTIFICATE = rb"(?m)^-----BEGIN CERTIFICATE-----\s*\n([\w+/=\s]*)^-----END CERTIFICATE-----\s*$"


def installing_findings(written: Crd, decoded: Crd, era: KubernetesVersion) -> Iterator[Finding]:
    if has_invalid_ca_bundle(decoded):
        fate = "the CRD is not established" if era >= CA_BUNDLE_CHECKED else "conversions fail"
        message = (
            f"The webhook's `caBundle` holds no certificate, so {fate} until one is injected; "
            "remove the placeholder."
        )
        yield Finding("ca-bundle-invalid", Severity.WARNING, message, field=CA_BUNDLE_FIELD)
    # A CRD from a cluster was installed somehow, and is not the file that people apply.
    if not value_at(decoded.document, "metadata", "uid"):
        yield from _too_large_to_apply(written)
    yield from _repeated_keys(decoded)


def has_invalid_ca_bundle(decoded: Crd) -> bool:
    """Like Go, it is content with one certificate that parses, whatever else is there."""
    if "conversion" not in decoded.document.get("spec", ()):
        return False
    conversion = to_v1(decoded).document["spec"]["conversion"]
    stated = value_at(conversion, "webhook", "clientConfig", "caBundle")
    if not stated:
        return False
    import ssl
    from base64 import b64decode

    bundle = b64decode(stated) if isinstance(stated, str) else bytes(byte or 0 for byte in stated)
    for block in re.findall(_CERTIFICATE, bundle):
        with suppress(ssl.SSLError, ValueError):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=b64decode(block))
            return False
    return bool(bundle)


def _too_large_to_apply(written: Crd) -> Iterator[Finding]:
    # A rough count rules out nearly every CRD.
    if (rough := marshalled(written)) and sum(map(_most_json_bytes, rough)) < _ANNOTATION_BYTES:
        return
    if (size := _annotation_bytes_when_applied(written.document)) > _ANNOTATION_BYTES:
        message = (
            f"Plain `kubectl apply` is refused: it copies the CRD into an annotation, which makes "
            f"{size} bytes where {_ANNOTATION_BYTES} are allowed; shorten descriptions, or install "
            "it with `kubectl apply --server-side`."
        )
        yield Finding("too-large-to-apply", Severity.WARNING, message)


@remember_last(SCHEMAS_REMEMBERED)
def _most_json_bytes(rough: bytes) -> float:
    escaped = len(rough) - len(rough.translate(None, b'<>&"\\\n\t'))
    return len(rough) * 1.25 + escaped * _LONGEST_ESCAPE


def _annotation_bytes_when_applied(document: dict[str, Any]) -> int:
    import json

    metadata = document.get("metadata") or {}
    stated = metadata.get("annotations") or {}
    annotations = {key: value or "" for key, value in stated.items() if key != LAST_APPLIED}
    copy = document | {"metadata": metadata | {"annotations": annotations}}
    text = json.dumps(copy, ensure_ascii=False, separators=(",", ":"), check_circular=False)
    # Go writes each of these as an escape, and ends with a newline.
    escapes = sum(
        text.count(mark) * (_LONGEST_ESCAPE - len(mark.encode())) for mark in "<>&\u2028\u2029"
    )
    whole = "".join([*annotations, *annotations.values(), LAST_APPLIED, text, "\n"])
    return len(whole.encode(errors="replace")) + escapes


def _repeated_keys(crd: Crd) -> Iterator[Finding]:
    """Server-side apply merges these lists by a key, and refuses a key that comes twice."""

    def finding(what: str, field: str, path: str = "") -> Finding:
        message = f"{what} is there twice, so `kubectl apply --server-side` is refused; remove one."
        return Finding("server-side-apply-refused", Severity.WARNING, message, path, field)

    metadata = crd.document.get("metadata", {})
    for name in _repeated(metadata.get("finalizers", [])):
        yield finding(f"The finalizer {name[:80]!r}", "metadata.finalizers")
    for uid in _repeated([each.get("uid", "") for each in metadata.get("ownerReferences", ())]):
        yield finding(f"The owner {uid[:80]!r}", "metadata.ownerReferences")
    for placed in placed_schemas(crd):
        for node in nodes_with(placed.schema, VALIDATIONS):
            for rule in _repeated([each.get("rule", "") for each in node.schema[VALIDATIONS]]):
                field = f"{placed.field}{node.field}.{VALIDATIONS}"
                yield placed.located(finding(f"The rule {rule[:80]!r}", field, node.path))


def _repeated(keys: list[str]) -> list[str]:
    return [key for key, times in Counter(keys).items() if times > 1] if len(keys) > 1 else []

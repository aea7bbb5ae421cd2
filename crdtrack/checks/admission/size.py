"""The limits on a CRD as a whole."""

from collections.abc import Iterator
from typing import Any

from crdtrack.checks.admission.request import Request
from crdtrack.checks.server_view import marshalled
from crdtrack.model.results import Finding, Severity

_REQUEST_BYTES = 3 * 2**20
_ETCD_BYTES = 3 * 2**19


def size_findings(request: Request) -> Iterator[Finding]:
    if (rough := marshalled(request.written)) and len(rough) < _ETCD_BYTES // 3:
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

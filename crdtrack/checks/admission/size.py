"""The limits on a CRD as a whole."""

import json
from collections.abc import Iterator

from crdtrack.checks.admission.request import Request
from crdtrack.model.results import Finding, Severity

_REQUEST_BYTES = 3 * 2**20
_ETCD_BYTES = 3 * 2**19


def size_findings(request: Request) -> Iterator[Finding]:
    size = _json_bytes(request.written.document)
    if size > _REQUEST_BYTES and "uid" not in request.metadata:
        severity, limit = Severity.ERROR, "3 MiB that the API server accepts"
    elif size > _ETCD_BYTES:
        severity, limit = Severity.WARNING, "1.5 MiB that etcd stores by default"
    else:
        return
    message = f"The CRD has more than the {limit}; shorten descriptions, or drop old versions."
    yield Finding("too-large", severity, message)


def _json_bytes(document: object) -> int:
    """As a client would send it, but for a few bytes in each character outside ASCII."""
    return len(json.dumps(document, separators=(",", ":"), check_circular=False))

"""What matters in a CRD that a cluster holds."""

import json
from datetime import datetime

from crdtrack.sources.clusters.snapshot import (
    CRD,
    Object,
    condition,
    created_at,
    mapping_at,
    objects_at,
    time_at,
)
from crdtrack.sources.documents import text_at

NON_STRUCTURAL = "NonStructuralSchema"
NOT_ESTABLISHED = "the cluster has not established it"

_BOOKKEEPING = ("kubectl.kubernetes.io/last-applied-configuration", "operatorframework.io/")
_INSTALLED_ALONGSIDE = "operatorframework.io/installed-alongside-"


def as_bytes(document: Object) -> bytes:
    return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()


def lasting_part(crd: Object) -> Object:
    """Without what differs between two clusters, or two days, that hold the same CRD."""
    metadata = mapping_at(crd, "metadata")
    annotations = {
        key: value
        for key, value in mapping_at(metadata, "annotations").items()
        if not key.startswith(_BOOKKEEPING)
    }
    # The checks take any uid to mean that the server has accepted the CRD.
    kept = {"name": metadata.get("name"), "uid": "installed", "annotations": annotations}
    status = {"storedVersions": mapping_at(crd, "status").get("storedVersions")}
    if verdict := condition(crd, NON_STRUCTURAL, True):
        message = text_at(verdict, "message") or ""
        status["conditions"] = [{"type": NON_STRUCTURAL, "status": "True", "message": message}]
    return {
        "apiVersion": crd["apiVersion"],
        "kind": CRD,
        "metadata": kept,
        "spec": _without_certificate(mapping_at(crd, "spec")),
        "status": {key: value for key, value in status.items() if value},
    }


def looks_installed(crd: Object) -> bool:
    """Generators write a null `creationTimestamp` and empty `conditions`."""
    marks = (text_at(crd, "metadata", key) for key in ("uid", "resourceVersion"))
    return any(marks) or bool(objects_at(crd, "status", "conditions"))


def why_not_served(crd: Object) -> str | None:
    if text_at(crd, "metadata", "deletionTimestamp") or condition(crd, "Terminating", True):
        return "the cluster is deleting it"
    if not condition(crd, "Established", False):
        return None
    clash = text_at(condition(crd, "NamesAccepted", False), "message")
    return NOT_ESTABLISHED + (f" ({clash[:200]})" if clash else "")


def last_written(crd: Object) -> datetime | None:
    """The latest time at which its `spec` is known to have been written."""
    times = [
        time_at(entry, "time")
        for entry in objects_at(crd, "metadata", "managedFields")
        if "f:spec" in mapping_at(entry, "fieldsV1")
    ]
    return max(filter(None, [created_at(crd), *times]), default=None)


def written_for(crd: Object, namespace: str, csv: str) -> bool:
    """An OLM that leaves this mark writes each CRD of a plan, whether or not it exists."""
    return any(
        key.startswith(_INSTALLED_ALONGSIDE) and value == f"{namespace}/{csv}"
        for key, value in mapping_at(crd, "metadata", "annotations").items()
    )


def _without_certificate(spec: Object) -> Object:
    """A conversion webhook's is renewed from time to time."""

    def stripped(value: Object) -> Object:
        return {
            key: stripped(item) if isinstance(item, dict) else item
            for key, item in value.items()
            if key != "caBundle"
        }

    conversion = mapping_at(spec, "conversion")
    return spec | {"conversion": stripped(conversion)} if conversion else spec

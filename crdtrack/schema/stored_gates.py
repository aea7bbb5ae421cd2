"""A build's feature gates as a document, which is stored by its hash as CRDs are."""

from crdtrack.schema.crd import Crd
from crdtrack.schema.payloads import GateList, Payload

_KIND = "FeatureGatesOfBuild"


def gates_document(payload: Payload) -> Crd | None:
    """None if the build does not say which gates are on."""
    lists = sorted(
        [each.feature_set, list(each.profiles), sorted(each.enabled)] for each in payload.gate_lists
    )
    return Crd({"kind": _KIND, "lists": lists}) if lists else None


def payload_in(stored: Crd | None) -> Payload:
    """Any other document says nothing of gates."""
    lists = stored.document["lists"] if stored and stored.document.get("kind") == _KIND else ()
    return Payload(tuple(GateList(name, tuple(on), frozenset(gates)) for name, on, gates in lists))

"""Telling a kustomize patch from a CRD that is broken. When in doubt, it is a CRD."""

import posixpath
import re
from typing import Any

from crdtrack.model.errors import BadInput
from crdtrack.schema.crd import Crd
from crdtrack.schema.documents import value_at
from crdtrack.schema.reader import read_documents

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml")

_WORD_PATCH = r"(?i)(?<![a-z])patch(?:es)?(?![a-z])"
_CA_INJECTION = ("/inject-ca-from", "/inject-ca-from-secret", "/inject-cabundle")


def is_partial(crd: Crd) -> bool:
    """It does not say what it defines. No single slip in a whole CRD does that."""
    identity = (("group",), ("names", "kind"), ("names", "plural"))
    return not any(value_at(crd.document, "spec", *keys) for keys in identity)


def looks_like_a_patch(crd: Crd, path: str) -> bool:
    """Whether a partial CRD is named as a patch is, or holds only what kubebuilder's patches do."""
    if any(re.search(_WORD_PATCH, name) for name in path.split("/")[-2:]):
        return True
    spec = crd.document.get("spec")
    if isinstance(spec, dict) and spec:
        return "conversion" in spec and spec.keys() <= {"conversion", "preserveUnknownFields"}
    annotations = value_at(crd.document, "metadata", "annotations")
    keys = list(annotations) if isinstance(annotations, dict) else []
    return not spec and bool(keys) and all(key.endswith(_CA_INJECTION) for key in keys)


def listed_patches(kustomization: bytes, path: str) -> set[str]:
    """The normalised paths of the files that the kustomization at `path` applies as patches."""
    try:
        documents = read_documents(kustomization, path)
    except BadInput:
        return set()
    entries: list[Any] = []
    for document in documents:
        for key in ("patches", "patchesStrategicMerge"):
            if isinstance(listed := value_at(document.value, key), list):
                entries += [value_at(entry, "path") or entry for entry in listed]
    folder = posixpath.dirname(path)
    return {posixpath.normpath(posixpath.join(folder, e)) for e in entries if isinstance(e, str)}

"""Telling a kustomize patch from a CRD that is broken. When in doubt, it is a CRD."""

import posixpath
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile
from crdtrack.schema.crd import Crd
from crdtrack.schema.documents import value_at
from crdtrack.schema.reader import read_documents

KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_KUSTOMIZATION = r"(.*[/:])?(?:kustomization\.ya?ml|Kustomization)"
_WORD_PATCH = r"(?i)(?<![a-z])patch(?:es)?(?![a-z])"
_CA_INJECTION = ("/inject-ca-from", "/inject-ca-from-secret", "/inject-cabundle")


def is_kustomization(path: str) -> bool:
    return path.endswith(KUSTOMIZATION_NAMES) and bool(re.fullmatch(_KUSTOMIZATION, path))


def is_patch(crd: Crd, path: str, listed: Container[str]) -> bool:
    """`listed` comes from `listed_patches`."""
    if listed and posixpath.normpath(path.replace(":", "/")) in listed:
        return True
    return _is_partial(crd) and (_is_named_as_a_patch(path) or _is_scaffolded(crd))


def listed_patches(files: Iterable[ManifestFile]) -> set[str]:
    """The files that the kustomizations among these apply as patches."""
    listed = set()
    for file in files:
        if "ustomization" in file.path and (match := re.fullmatch(_KUSTOMIZATION, file.path)):
            folder = (match[1] or "").replace(":", "/")
            with suppress(BadInput):  # It is reported with the other unreadable files.
                listed |= {posixpath.normpath(folder + path) for path in _patch_paths(file)}
    return listed


def _patch_paths(kustomization: ManifestFile) -> Iterator[str]:
    for document in read_documents(kustomization.data, kustomization.path):
        for key in ("patches", "patchesStrategicMerge"):
            entries = value_at(document.value, key)
            for entry in entries if isinstance(entries, list) else ():
                if isinstance(path := value_at(entry, "path") or entry, str):
                    yield path


def _is_partial(crd: Crd) -> bool:
    """It does not say what it defines, which no single slip in a CRD's spec brings about."""
    identity = (("group",), ("names", "kind"), ("names", "plural"))
    return not any(value_at(crd.document, "spec", *keys) for keys in identity)


def _is_named_as_a_patch(path: str) -> bool:
    return any(re.search(_WORD_PATCH, name) for name in re.split("[/:]", path)[-2:])


def _is_scaffolded(crd: Crd) -> bool:
    """It holds only what kubebuilder's patches do: a conversion webhook, or CA injection."""
    spec = crd.document.get("spec")
    if isinstance(spec, dict) and spec:
        return "conversion" in spec and spec.keys() <= {"conversion", "preserveUnknownFields"}
    annotations = value_at(crd.document, "metadata", "annotations")
    keys = list(annotations) if isinstance(annotations, dict) else []
    only_metadata = crd.document.keys() <= {"apiVersion", "kind", "metadata"}
    return only_metadata and bool(keys) and all(key.endswith(_CA_INJECTION) for key in keys)

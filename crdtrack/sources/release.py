"""What a release payload's files say: its name, its Kubernetes version and who owns each."""

import re
from collections.abc import Mapping
from typing import Any

from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.documents import value_at
from crdtrack.sources.common import json_object, quoted, text_at

RELEASE_FOLDER = "release-manifests"
BASE_FOLDER = "manifests"
"""The cluster-version operator's own manifests, which come with the base image."""

IMAGE_REFERENCES = "image-references"
RELEASE_METADATA = "release-metadata"
INDEX_FILES = (IMAGE_REFERENCES, RELEASE_METADATA)

_COMPONENT = re.compile(r"\d{4}_\d+_([A-Za-z0-9-]{1,128})[_.]")
_RELEASE_NAME = re.compile(r"[!-~]{1,200}")


def is_manifest(name: str) -> bool:
    # macOS adds a binary `._NAME` beside each file that it archives or copies.
    is_sidecar = name.rpartition("/")[2].startswith("._")
    return name.lower().endswith((".yaml", ".yml", ".json")) and not is_sidecar


def is_source(name: str) -> bool:
    """In a source tree, one file that matters has no suffix."""
    return is_manifest(name) or name.rpartition("/")[2] == "Kustomization"


def operator_of(folder: str, name: str) -> str | None:
    """`0000_50_cluster-ingress-operator_00-crd.yaml` is `ingress`'s."""
    if folder == BASE_FOLDER:
        return _operator("cluster-version-operator")
    match = _COMPONENT.match(name)
    return _operator(match[1]) if match else None


def release_name(files: Mapping[str, bytes], label: str | None = None) -> str:
    """From the index files among `files`, else from the image's label."""
    name = (
        text_at(_index(files, RELEASE_METADATA), "version")
        or text_at(_index(files, IMAGE_REFERENCES), "metadata", "name")
        or label
    )
    if not name:
        raise BadInput("it does not say which release it is")
    if not _RELEASE_NAME.fullmatch(name):
        raise BadInput(f"it calls itself {quoted(name)}, which is not a release name")
    return name


def kubernetes_version(files: Mapping[str, bytes]) -> KubernetesVersion | None:
    """The version that `image-references` states. hyperkube is the API server, so it goes first."""
    tags = value_at(_index(files, IMAGE_REFERENCES), "spec", "tags") or []
    if not isinstance(tags, list):
        raise BadInput(f"its {IMAGE_REFERENCES} holds no list of images")
    for tag in sorted(tags, key=lambda tag: text_at(tag, "name") != "hyperkube"):
        for pair in (text_at(tag, "annotations", "io.openshift.build.versions") or "").split(","):
            component, _, version = pair.strip().partition("=")
            if component == "kubernetes":
                return _parse_version(version)
    return None


def _parse_version(version: str) -> KubernetesVersion:
    try:
        return KubernetesVersion.parse(version)
    except BadInput as error:
        cause = f"its {IMAGE_REFERENCES} gives {quoted(version)} as the Kubernetes version"
        raise BadInput(cause) from error


def _operator(component: str) -> str:
    return component.removeprefix("cluster-").removesuffix("-operator") or component


def _index(files: Mapping[str, bytes], name: str) -> dict[str, Any]:
    # Going on without a broken index would judge the CRDs by the wrong Kubernetes version.
    document = json_object(files.get(name, b"{}"))
    if document is None:
        raise BadInput(f"its {name} is not a JSON object")
    return document

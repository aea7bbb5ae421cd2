"""Writes small operator bundles: as a folder, or as an image in an OCI layout."""

import gzip
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from crdtrack.demo.images import _replace, _tar, tag_image, write_blob
from crdtrack.schema.reader import Found, find_crds
from crdtrack.sources.blobs import digest_of
from crdtrack.sources.olm.labels import (
    BUNDLE_PREFIX,
    MANIFESTS_FOLDER,
    METADATA_FOLDER,
    PACKAGE_LABEL,
)

_MEDIA_TYPE = "application/vnd.oci.image"


def write_bundle_folder(
    folder: Path,
    package: str,
    version: str,
    files: Mapping[str, bytes],
    *,
    owned: Sequence[str] | None = None,
) -> Path:
    """Make `folder` a bundle. Its ClusterServiceVersion owns `owned`, by default every CRD."""
    for path, data in bundle_contents(package, version, files, owned).items():
        _replace(folder / path, data)
    return folder


def write_bundle_image(
    layout: Path,
    package: str,
    version: str,
    files: Mapping[str, bytes],
    *,
    owned: Sequence[str] | None = None,
    tag: str | None = None,
) -> str:
    """Add the same bundle under `tag` (by default its version), and return its digest."""
    tar = _tar(bundle_contents(package, version, files, owned))
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Labels": bundle_labels(package)},
        "rootfs": {"type": "layers", "diff_ids": [digest_of(tar)]},
    }
    manifest_type = f"{_MEDIA_TYPE}.manifest.v1+json"
    manifest = {
        "schemaVersion": 2,
        "mediaType": manifest_type,
        "config": write_blob(layout, f"{_MEDIA_TYPE}.config.v1+json", json.dumps(config).encode()),
        "layers": [
            write_blob(layout, f"{_MEDIA_TYPE}.layer.v1.tar+gzip", gzip.compress(tar, mtime=0))
        ],
    }
    descriptor = write_blob(layout, manifest_type, json.dumps(manifest).encode())
    tag_image(layout, tag or version, descriptor)
    return str(descriptor["digest"])


def bundle_contents(
    package: str, version: str, files: Mapping[str, bytes], owned: Sequence[str] | None = None
) -> dict[str, bytes]:
    if owned is None:
        entries = [entry for data in files.values() for entry in find_crds(data)]
        owned = sorted({entry.crd.name for entry in entries if isinstance(entry, Found)})
    manifests = {f"{package}.clusterserviceversion.yaml": csv(package, version, owned), **files}
    annotations = yaml.safe_dump({"annotations": bundle_labels(package)}).encode()
    return {
        f"{METADATA_FOLDER}/annotations.yaml": annotations,
        **{f"{MANIFESTS_FOLDER}/{name}": data for name, data in sorted(manifests.items())},
    }


def csv(package: str, version: str, owned: Sequence[str]) -> bytes:
    """A ClusterServiceVersion with no more than crdtrack reads."""
    document = {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": f"{package}.v{version}"},
        "spec": {
            "version": version,
            "customresourcedefinitions": {"owned": [{"name": name} for name in owned]},
        },
    }
    return yaml.safe_dump(document).encode()


def bundle_labels(package: str) -> dict[str, str]:
    return {
        f"{BUNDLE_PREFIX}mediatype.v1": "registry+v1",
        f"{BUNDLE_PREFIX}manifests.v1": f"{MANIFESTS_FOLDER}/",
        f"{BUNDLE_PREFIX}metadata.v1": f"{METADATA_FOLDER}/",
        f"{BUNDLE_PREFIX}channels.v1": "stable",
        PACKAGE_LABEL: package,
    }

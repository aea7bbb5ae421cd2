"""Writes small operator bundles: as a folder, or as an image in an OCI layout."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

import yaml

from crdtrack.demo.images import replace_file, tag_image, tar_of, write_image
from crdtrack.schema.crd import Crd
from crdtrack.schema.documents import value_at
from crdtrack.schema.reader import Found, find_crds
from crdtrack.sources.olm.names import (
    BUNDLE_PREFIX,
    MANIFESTS_FOLDER,
    METADATA_FOLDER,
    PACKAGE_LABEL,
)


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
        replace_file(folder / path, data)
    return folder


def write_bundle_image(
    layout: Path,
    package: str,
    version: str,
    files: Mapping[str, bytes],
    *,
    owned: Sequence[str] | None = None,
    tag: str | None = None,
    created: datetime | None = None,
) -> str:
    """Add the same bundle under `tag` (by default its version), and return its digest."""
    tar = tar_of(bundle_contents(package, version, files, owned))
    descriptor = write_image(layout, bundle_labels(package), created, [tar])
    tag_image(layout, tag or version, descriptor)
    return str(descriptor["digest"])


def bundle_contents(
    package: str, version: str, files: Mapping[str, bytes], owned: Sequence[str] | None = None
) -> dict[str, bytes]:
    entries = [entry for data in files.values() for entry in find_crds(data)]
    held = {entry.crd.name: entry.crd for entry in entries if isinstance(entry, Found)}
    described = csv(package, version, sorted(held) if owned is None else owned, held)
    manifests = {f"{package}.clusterserviceversion.yaml": described, **files}
    annotations = yaml.safe_dump({"annotations": bundle_labels(package)}).encode()
    return {
        f"{METADATA_FOLDER}/annotations.yaml": annotations,
        **{f"{MANIFESTS_FOLDER}/{name}": data for name, data in sorted(manifests.items())},
    }


def _owned_api(name: str, crd: Crd) -> dict[str, str]:
    usual_kind = name.partition(".")[0].removesuffix("s").capitalize()
    kind = value_at(crd.document, "spec", "names", "kind") or usual_kind
    return {"name": name, "version": crd.versions[0].name if crd.versions else "v1", "kind": kind}


def csv(
    package: str, version: str, owned: Sequence[str], held: Mapping[str, Crd] | None = None
) -> bytes:
    """A ClusterServiceVersion with no more than crdtrack reads."""
    apis = [_owned_api(name, (held or {}).get(name, Crd({}))) for name in owned]
    document = {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": f"{package}.v{version}"},
        "spec": {
            "version": version,
            "customresourcedefinitions": {"owned": apis},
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

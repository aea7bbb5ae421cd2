"""Writes small release images and operator bundles, laid out as the real tools do."""

import gzip
import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from types import MappingProxyType
from typing import Any

import yaml

from crdtrack.schema.crd import Crd
from crdtrack.schema.documents import value_at
from crdtrack.schema.reader import Found, find_crds
from crdtrack.sources.images.blobs import RELEASE_LABEL, TAG_ANNOTATION, digest_of
from crdtrack.sources.olm.names import (
    BUNDLE_PREFIX,
    MANIFESTS_FOLDER,
    METADATA_FOLDER,
    PACKAGE_LABEL,
)
from crdtrack.sources.release import BASE_FOLDER, IMAGE_REFERENCES, RELEASE_FOLDER, RELEASE_METADATA

_MEDIA_TYPE = "application/vnd.oci.image"
_NO_FILES: Mapping[str, bytes] = MappingProxyType({})


def write_release_image(
    layout: Path,
    name: str,
    files: Mapping[str, bytes],
    *,
    kubernetes: str | None,
    base_files: Mapping[str, bytes] = _NO_FILES,
    tag: str | None = None,
    created: datetime | None = None,
) -> str:
    """Add the release `name` under `tag` (by default its name), and return its digest.

    The same arguments give the same digest. Without `created`, the image states no time.
    """
    system = {"etc/os-release": b'NAME="crdtrack sample"\n'}
    operator = {
        "usr/bin/cluster-version-operator": b"A stand-in for the binary.\n",
        f"{BASE_FOLDER}/": b"",
        **{f"{BASE_FOLDER}/{file}": data for file, data in sorted(base_files.items())},
    }
    payload = {
        IMAGE_REFERENCES: _json(_image_references(name, kubernetes)),
        RELEASE_METADATA: _json({"kind": "cincinnati-metadata-v0", "version": name}),
        **dict(sorted(files.items())),
    }
    release = {f"{RELEASE_FOLDER}/{file}": data for file, data in payload.items()}
    manifest = write_image(
        layout, {RELEASE_LABEL: name}, created, [tar_of(system), tar_of(operator), tar_of(release)]
    )
    tag_image(layout, tag or name, manifest)
    return str(manifest["digest"])


def write_blob(layout: Path, media_type: str, data: bytes) -> dict[str, Any]:
    """Store `data` and return its descriptor."""
    digest = digest_of(data)
    replace_file(layout / "blobs" / digest.replace(":", "/"), data)
    return {"mediaType": media_type, "digest": digest, "size": len(data)}


def tag_image(layout: Path, tag: str, manifest: Mapping[str, Any]) -> None:
    """Point `tag` at a manifest's descriptor. An image that loses it stays, as in a registry."""
    index = layout / "index.json"
    images = json.loads(index.read_bytes())["manifests"] if index.exists() else []
    images = [image for image in images if image.get("annotations", {}).get(TAG_ANNOTATION) != tag]
    images.append({**manifest, "annotations": {TAG_ANNOTATION: tag}})
    replace_file(layout / "oci-layout", _json({"imageLayoutVersion": "1.0.0"}))
    replace_file(index, _json({"schemaVersion": 2, "manifests": images}))


def write_image(
    layout: Path, labels: Mapping[str, str], created: datetime | None, tars: Sequence[bytes]
) -> dict[str, Any]:
    config: dict[str, Any] = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Labels": dict(labels)},
        "rootfs": {"type": "layers", "diff_ids": [digest_of(tar) for tar in tars]},
    }
    if created:
        config["created"] = created.astimezone(UTC).isoformat().replace("+00:00", "Z")
    manifest_type = f"{_MEDIA_TYPE}.manifest.v1+json"
    manifest = {
        "schemaVersion": 2,
        "mediaType": manifest_type,
        "config": write_blob(layout, f"{_MEDIA_TYPE}.config.v1+json", _json(config)),
        "layers": [
            write_blob(layout, f"{_MEDIA_TYPE}.layer.v1.tar+gzip", gzip.compress(tar, 6, mtime=0))
            for tar in tars
        ],
    }
    return write_blob(layout, manifest_type, _json(manifest))


def _image_references(name: str, kubernetes: str | None) -> dict[str, Any]:
    image = f"registry.invalid/ocp/components@{digest_of(name.encode())}"
    versions = {"io.openshift.build.versions": f"kubernetes={kubernetes}"} if kubernetes else {}
    hyperkube = {
        "name": "hyperkube",
        "annotations": versions,
        "from": {"kind": "DockerImage", "name": image},
    }
    return {
        "kind": "ImageStream",
        "apiVersion": "image.openshift.io/v1",
        "metadata": {"name": name},
        "spec": {"tags": [hyperkube]},
    }


def tar_of(entries: Mapping[str, bytes]) -> bytes:
    """A path that ends in a slash is a folder."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for path, data in entries.items():
            member = tarfile.TarInfo(path)
            member.size = len(data)
            if path.endswith("/"):
                member.type, member.mode = tarfile.DIRTYPE, 0o755
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def _json(document: object) -> bytes:
    return json.dumps(document, indent=2).encode()


def replace_file(path: Path, data: bytes) -> None:
    """In one step, because a stream may be polling the layout."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(data)
    draft.replace(path)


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
    """Add a bundle under `tag` (by default its version), and return its digest."""
    tar = tar_of(bundle_contents(package, version, files, owned))
    descriptor = write_image(layout, bundle_labels(package), created, [tar])
    tag_image(layout, tag or version, descriptor)
    return str(descriptor["digest"])


def bundle_contents(
    package: str, version: str, files: Mapping[str, bytes], owned: Sequence[str] | None = None
) -> dict[str, bytes]:
    """Its ClusterServiceVersion owns `owned`, by default every CRD."""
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

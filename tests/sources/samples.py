"""Images put together layer by layer, for the shapes that `write_release_image` never makes."""

import gzip
import io
import json
import tarfile
from dataclasses import dataclass

from crdtrack.demo.images import tag_image, write_blob

OCI_IMAGE = "application/vnd.oci.image.manifest.v1+json"
OCI_LIST = "application/vnd.oci.image.index.v1+json"
DOCKER_IMAGE = "application/vnd.docker.distribution.manifest.v2+json"
DOCKER_LIST = "application/vnd.docker.distribution.manifest.list.v2+json"


@dataclass(frozen=True)
class Special:
    kind: bytes
    target: str = ""


FOLDER = Special(tarfile.DIRTYPE)


def symlink(target):
    return Special(tarfile.SYMTYPE, target)


def hardlink(target):
    return Special(tarfile.LNKTYPE, target)


def image_references(**versions):
    tags = [
        {"name": name, "annotations": {"io.openshift.build.versions": stated}}
        for name, stated in versions.items()
    ]
    return json.dumps({"spec": {"tags": tags}}).encode()


SYSTEM = {"etc/os-release": b"linux"}
OPERATOR = {"usr/bin/cluster-version-operator": b"binary", "manifests/version.yaml": b"version"}
INDEX = {
    "release-manifests/image-references": image_references(hyperkube="kubernetes=1.33.0"),
    "release-manifests/release-metadata": b'{"version": "4.20.0"}',
}
RELEASE = {**INDEX, "release-manifests/a.yaml": b"a", "release-manifests/b.yaml": b"b"}
WHOLE = {
    "manifests/version.yaml": b"version",
    "release-manifests/a.yaml": b"a",
    "release-manifests/b.yaml": b"b",
}


def tar(entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in entries.items():
            member = tarfile.TarInfo(path)
            if isinstance(content, Special):
                member.type, member.linkname, content = content.kind, content.target, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def add_layer(layout, layer):
    """From entries, or from the bytes of the blob itself."""
    data = layer if isinstance(layer, bytes) else gzip.compress(tar(layer), mtime=0)
    return write_blob(layout, "application/vnd.oci.image.layer.v1.tar+gzip", data)


def add_document(layout, document, media_type=OCI_IMAGE, tag="4.20.0"):
    data = document if isinstance(document, bytes) else json.dumps(document).encode()
    descriptor = write_blob(layout, media_type, data)
    tag_image(layout, tag, descriptor)
    return descriptor


def add_image(layout, *layers, config=None, media_type=OCI_IMAGE, tag="4.20.0"):
    """Layers go from the bottom up."""
    config = json.dumps(config or {}).encode()
    manifest = {
        "schemaVersion": 2,
        "mediaType": media_type,
        "config": write_blob(layout, "application/vnd.oci.image.config.v1+json", config),
        "layers": [add_layer(layout, layer) for layer in layers],
    }
    return add_document(layout, manifest, media_type, tag)


def add_list(layout, images, media_type=OCI_LIST):
    """`images` maps `os/architecture` to a descriptor."""
    manifests = [
        {**image, "platform": dict(zip(("os", "architecture"), platform.split("/"), strict=True))}
        for platform, image in images.items()
    ]
    document = {"schemaVersion": 2, "mediaType": media_type, "manifests": manifests}
    return add_document(layout, document, media_type, "4.20.0")


def contents(manifests):
    return {file.path: file.data for file in manifests.files}

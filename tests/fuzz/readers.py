"""The readers of other people's bytes, each with its seeds and what must hold for any input."""

import gzip
import io
import json
from collections.abc import Callable
from typing import NamedTuple

import zstandard

from crdtrack.bugs.policy import links as whiteboard
from crdtrack.checks.base import CheckInput
from crdtrack.checks.catalog import CHECKS
from crdtrack.model.bugs import Bug
from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.reader import Found, find_crds
from crdtrack.sources.images.layers import flatten, read_layer
from crdtrack.sources.images.names import RepositoryName, split_image
from crdtrack.trackers.bugzilla.site import BugzillaSite
from tests.sources import samples
from tests.support.crds import as_yaml, field, root, v1, v1beta1

VERSIONS = [KubernetesVersion.parse(text) for text in ("1.16.2", "1.34.0")]


class Reader(NamedTuple):
    read: Callable[[bytes], object]
    """Returns what it made of the input, and raises only on a fault."""
    seeds: list[bytes]


def read_yaml(data):
    crds = [entry.crd for entry in find_crds(data) if isinstance(entry, Found)]
    for judgement in (
        check.judge(CheckInput(crd, version))
        for crd in crds
        for check in CHECKS.values()
        for version in VERSIONS
    ):
        for finding in judgement.findings:
            assert b"\0" not in f"{finding.message}{finding.path}".encode()
    return crds


def read_tar(data):
    try:
        files = flatten([read_layer(io.BufferedReader(io.BytesIO(_with_checksums(data))))])
    except BadInput:
        return None
    for path in files:
        folder, name = path.split("/")
        assert folder in ("manifests", "release-manifests")
        assert b"\0" not in name.encode()
    return files


def _with_checksums(tar):
    """Or nearly every changed header would be turned away at the door."""
    blocks = [bytearray(tar[start : start + 512]) for start in range(0, len(tar), 512)]
    for block in blocks:
        if block[257:262] == b"ustar":
            block[148:156] = b" " * 8
            block[148:155] = b"%06o\0" % sum(block)
    return b"".join(blocks)


def read_reference(data):
    name, _, _ = split_image(data.decode(errors="surrogateescape"))
    try:
        repository = RepositoryName.parse(name)
    except BadInput:
        return None
    assert RepositoryName.parse(str(repository)) == repository
    assert str(repository).isascii()
    assert not set(str(repository)) & set("@?#%\\ \n")
    return repository


def read_whiteboard(data):
    def links_in(text):
        return whiteboard.token_links(1, BugzillaSite().tokens(Bug(1, whiteboard=text)))

    links = links_in(data.decode(errors="replace"))
    for link in links:
        assert links_in(whiteboard.token_for(link)) == [link]
    return links


_RICH = root(
    {
        "size": field("integer", default=3, minimum=1, enum=[1, 3]),
        "name": field(pattern="^[a-z]+$", format="hostname", nullable=True),
        "tags": field("array", items=field(), x_kubernetes_list_type="set", maxItems=4),
        "free": field("object", x_kubernetes_preserve_unknown_fields=True, anyOf=[{}]),
    }
)
_ALIASES = b"base: &a {x: 0o17, y: ~, z: !!binary aGk=}\nmore: {<<: *a, t: 2001-01-01}\n---\n"
_TAR = samples.tar(
    {**samples.OPERATOR, **samples.RELEASE}
    | {
        "manifests/.wh.old.yaml": b"",
        f"manifests/{'long' * 30}.yaml": samples.symlink("version.yaml"),
    }
)

READERS = {
    "yaml": Reader(
        read_yaml,
        [
            _ALIASES + as_yaml(v1(_RICH), v1beta1()),
            json.dumps({"apiVersion": "v1", "kind": "List", "items": [v1(_RICH)]}).encode(),
            as_yaml(v1()).decode().encode("utf-16"),
        ],
    ),
    "layer": Reader(read_tar, [_TAR, gzip.compress(_TAR, mtime=0), zstandard.compress(_TAR)]),
    "reference": Reader(
        read_reference,
        [b"docker://127.0.0.1:5000/ocp/release:4.3.0", b"[::1]:5000/a_b@sha256:" + b"0" * 64],
    ),
    "whiteboard": Reader(
        read_whiteboard,
        [b"[qe][crdtrack:widgets.example.com/explain]", b"crdtrack:a.b/expect:x/spec.a[*].b, ok"],
    ),
}

"""Clusters and their dumps as TARGETs. Every plain file passes through here, so little loads."""

import codecs

from crdtrack.model.manifests import Manifests
from crdtrack.sources.errors import reading

_HINTS = (b"ClusterVersion", b"serverVersion")
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def read_cluster(target: str) -> Manifests:
    """`cluster:CONTEXT`, or `cluster:` for the current context."""
    from crdtrack.sources.clusters.build import build_of
    from crdtrack.sources.clusters.connection import open_cluster
    from crdtrack.sources.clusters.live import take_snapshot

    with open_cluster(target) as cluster:
        snapshot = take_snapshot(cluster)
    with reading(target):
        return build_of(snapshot)


def as_dump(manifests: Manifests) -> Manifests:
    """The cluster that the files were saved from or, if they are no dump, the argument."""
    if manifests.image or not any(_has_a_hint(file.data) for file in manifests.files):
        return manifests
    from crdtrack.sources.clusters.dumps import is_dump, snapshot_of

    if not is_dump(manifests.files):
        return manifests
    from crdtrack.sources.clusters.build import build_of

    return build_of(snapshot_of(manifests.files))


def _has_a_hint(data: bytes) -> bool:
    return data.startswith(_UTF16_MARKS) or any(hint in data for hint in _HINTS)

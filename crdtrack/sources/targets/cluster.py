"""`cluster:CONTEXT`, or `cluster:` for the kubeconfig's current context."""

from crdtrack.model.manifests import Manifests
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.clusters.build import build_of
from crdtrack.sources.clusters.connection import open_cluster, take_snapshot
from crdtrack.sources.common import reading


def read(target: str, access: RegistryAccess) -> Manifests:
    with open_cluster(target) as cluster:
        snapshot = take_snapshot(cluster)
    with reading(target):
        return build_of(snapshot)

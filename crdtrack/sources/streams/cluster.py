"""A running cluster, read at each poll."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import model_validator

from crdtrack.config import fields
from crdtrack.config.fields import Section
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import BuildSource
from crdtrack.sources.clusters.connection import PREFIX, open_cluster, take_snapshot
from crdtrack.sources.clusters.snapshot import Snapshot
from crdtrack.sources.clusters.source import ClusterSource, Declared, declared_reader
from crdtrack.sources.streams import StreamWithSource


class ClusterConfig(Section):
    kubeconfig: fields.LocalPath | None = None
    context: str | None = None
    in_cluster: bool = False

    @model_validator(mode="after")
    def _names_its_credentials(self) -> Self:
        self.require_one_of("kubeconfig", "in_cluster")
        return self


class ClusterStream(StreamWithSource):
    cluster: ClusterConfig

    of_clusters = True

    def open(self, access: RegistryAccess) -> BuildSource:
        return LiveCluster(**dict(self.cluster), declared=declared_reader(self.declared, access))


STREAM = ClusterStream


class LiveCluster(ClusterSource):
    def __init__(
        self,
        *,
        kubeconfig: Path | None = None,
        context: str | None = None,
        in_cluster: bool = False,
        declared: Declared = None,
    ) -> None:
        super().__init__(declared)
        self._target = PREFIX + (context or "")
        self._kubeconfig, self._in_cluster = kubeconfig, in_cluster

    def _snapshots(self) -> Iterator[tuple[str, Snapshot]]:
        with open_cluster(self._target, self._kubeconfig, in_cluster=self._in_cluster) as cluster:
            yield self._target, take_snapshot(cluster)

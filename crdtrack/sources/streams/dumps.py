"""A folder of clusters' dumps."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from crdtrack.config import fields
from crdtrack.model.errors import Unreachable
from crdtrack.model.manifests import ManifestFile
from crdtrack.sources import files
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.archives import read_archive
from crdtrack.sources.base import BuildSource
from crdtrack.sources.clusters.dumps import may_tell_of_crds, snapshot_of
from crdtrack.sources.clusters.snapshot import Snapshot
from crdtrack.sources.clusters.source import ClusterSource, Declared, declared_reader
from crdtrack.sources.common import reading, reason
from crdtrack.sources.release import is_manifest
from crdtrack.sources.streams import StreamWithSource


class DumpsStream(StreamWithSource):
    dumps: fields.LocalPath

    of_clusters = True

    def open(self, access: RegistryAccess) -> BuildSource:
        return SavedClusters(self.dumps, declared_reader(self.declared, access))


STREAM = DumpsStream


class SavedClusters(ClusterSource):
    def __init__(self, path: Path, declared: Declared) -> None:
        super().__init__(declared)
        self._path = path

    def _snapshots(self) -> Iterator[tuple[str, Snapshot]]:
        with reading(str(self._path)):
            try:
                entries = sorted(self._path.iterdir())
            except OSError as error:
                raise Unreachable(reason(error)) from error
        for entry in entries:
            with reading(str(entry)):
                saved = None if entry.name.startswith(".") else _read_entry(entry)
                if saved is not None:
                    yield str(entry), snapshot_of(saved)


def _read_entry(path: Path) -> Sequence[ManifestFile] | None:
    """None for what is no dump by its name, such as a README."""
    if files.is_folder(path):
        return files.read_folder(path, may_tell_of_crds).files
    if is_manifest(path.name):
        return files.read_file(path).files
    return read_archive(path, may_tell_of_crds).files if files.is_archive(path.name) else None

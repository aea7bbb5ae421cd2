"""Clusters' dumps that people hand in."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.manifests import ManifestFile, Manifests
from crdtrack.sources import limits
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.archives import read_archive
from crdtrack.sources.base import BuildSource, Listing, Location
from crdtrack.sources.clusters.dumps import may_tell_of_crds, snapshot_of
from crdtrack.sources.clusters.snapshot import Snapshot, running_version
from crdtrack.sources.clusters.source import ClusterSource, Declared
from crdtrack.sources.common import reading
from crdtrack.sources.streams import StreamWithSource

_ZIP = b"PK\x03\x04"
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_TAR_MARK = slice(257, 262)


class UploadsStream(StreamWithSource):
    uploads: bool

    of_clusters = True
    takes_uploads = True

    def open(self, access: RegistryAccess) -> BuildSource:
        return _NothingToPoll()


STREAM = UploadsStream


class _NothingToPoll:
    def listings(self) -> list[Listing]:
        return []

    def locate(self, name: str) -> Location:
        raise NotFound(f"{name} has not been uploaded")

    def created(self, location: Location) -> datetime | None:
        return None

    def read(self, location: Location) -> Manifests:
        raise NotFound("its upload was cut short")

    def close(self) -> None:
        pass


class UploadedDump(ClusterSource):
    def __init__(self, data: bytes, name: str, declared: Declared) -> None:
        super().__init__(declared)
        self._data, self._name = data, name

    def _snapshots(self) -> Iterator[tuple[str, Snapshot]]:
        with reading(self._name):
            snapshot = snapshot_of(self._files())
            if unsettled := running_version(snapshot).unsettled:
                raise BadInput(unsettled)
        yield self._name, snapshot

    def _files(self) -> Sequence[ManifestFile]:
        suffix = _archive_suffix(self._data)
        if suffix is None:
            if len(self._data) > limits.FILE_BYTES:
                raise BadInput(limits.file_too_large())
            return [ManifestFile(self._name, self._data)]
        with tempfile.NamedTemporaryFile(suffix=suffix) as saved:
            saved.write(self._data)
            saved.flush()
            found = read_archive(Path(saved.name), may_tell_of_crds).files
        return [replace(f, path=self._name + f.path.removeprefix(saved.name)) for f in found]


def _archive_suffix(data: bytes) -> str | None:
    """An upload's name is only a label, so its bytes must tell."""
    if data.startswith(_ZIP):
        return ".zip"
    return ".tar" if data.startswith(_COMPRESSED) or data[_TAR_MARK] == b"ustar" else None

"""Clusters as the sources of a stream: a live one, a folder of dumps, and one uploaded dump."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.model.manifests import ManifestFile, Manifests
from crdtrack.sources import files, limits
from crdtrack.sources.archives import read_archive
from crdtrack.sources.base import Listing, Location
from crdtrack.sources.clusters.build import ClusterBuild, build_of
from crdtrack.sources.clusters.connection import PREFIX, open_cluster
from crdtrack.sources.clusters.dumps import snapshot_of
from crdtrack.sources.clusters.live import take_snapshot
from crdtrack.sources.clusters.pairing import Declaration, declarations
from crdtrack.sources.clusters.snapshot import CRD, INSTALL_PLAN, Snapshot, created_at
from crdtrack.sources.clusters.versions import running_version
from crdtrack.sources.errors import reading, reason
from crdtrack.sources.release import is_manifest

Declared = Callable[[], Manifests] | None

_UNSETTLED = "unsettled"
"""Stands for the digest of a dump that was taken during an upgrade."""
_UNDATED = datetime.min.replace(tzinfo=UTC)
_ZIP = b"PK\x03\x04"
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_TAR_MARK = slice(257, 262)


@dataclass(frozen=True)
class _Offer:
    name: str
    target: str
    build: ClusterBuild | str
    """Or why it is no evidence."""
    last_active: datetime = _UNDATED

    @property
    def location(self) -> Location:
        digest = _UNSETTLED if isinstance(self.build, str) else self.build.image.digest
        return Location(digest, self.target)


class _Clusters(ABC):
    """A cluster has no digest until it is read, so it is read once and kept for the scans."""

    def __init__(self, declared: Declared) -> None:
        self._read_declared = declared

    @abstractmethod
    def _snapshots(self) -> Iterator[tuple[str, Snapshot]]:
        """Each with its TARGET."""

    def listings(self) -> list[Listing]:
        return [Listing(name) for name in self._offers]

    def locate(self, name: str) -> Location:
        if name not in self._offers:
            raise NotFound(f"no cluster is at {name}")
        return self._offers[name].location

    def created(self, location: Location) -> datetime | None:
        return self._build_at(location).image.created

    def read(self, location: Location) -> Manifests:
        return self._build_at(location)

    def close(self) -> None:
        self.__dict__.pop("_offers", None)

    def _build_at(self, location: Location) -> ClusterBuild:
        for offer in self._offers.values():
            if isinstance(offer.build, str) and offer.location == location:
                raise BadInput(f"cannot read {offer.target}: {offer.build}")
            if isinstance(offer.build, ClusterBuild) and offer.location.digest == location.digest:
                return offer.build
        raise NotFound(f"{location.target} no longer holds what it did")

    @cached_property
    def _offers(self) -> dict[str, _Offer]:
        """Of several dumps of one version, the one in which something was installed last."""
        best: dict[str, _Offer] = {}
        for target, snapshot in self._snapshots():
            offer = self._offer(target, snapshot)
            rivals = (offer, best.get(offer.name, offer))
            best[offer.name] = max(
                rivals, key=lambda each: (not isinstance(each.build, str), each.last_active)
            )
        return best

    def _offer(self, target: str, snapshot: Snapshot) -> _Offer:
        with reading(target):
            version = running_version(snapshot)
            if version.unsettled:
                return _Offer(version.name, target, version.unsettled)
            build = build_of(snapshot)
        times = (created_at(each) for kind in (CRD, INSTALL_PLAN) for each in snapshot.all(kind))
        last_active = max(filter(None, times), default=_UNDATED)
        return _Offer(version.name, target, build.paired_with(self._declarations), last_active)

    @cached_property
    def _declarations(self) -> list[Declaration]:
        if self._read_declared is None:
            return []
        declared = self._read_declared()
        # It is not the cluster's build that is unreadable, and mending the file mends this.
        try:
            found = declarations(declared)
        except BadInput as error:
            raise Unreachable(f"declared: {error}") from error
        if not found:
            raise Unreachable("declared: it holds no CRD")
        return found


class LiveCluster(_Clusters):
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


class SavedClusters(_Clusters):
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


class UploadedDump(_Clusters):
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
            found = read_archive(Path(saved.name)).files
        return [replace(f, path=self._name + f.path.removeprefix(saved.name)) for f in found]


def _read_entry(path: Path) -> Sequence[ManifestFile] | None:
    """None for what is no dump by its name, such as a README."""
    if files.is_folder(path):
        return files.read_folder(path).files
    if is_manifest(path.name):
        return files.read_file(path).files
    is_archive = {".tar", ".tgz", ".zip"} & {suffix.lower() for suffix in path.suffixes[-2:]}
    return read_archive(path).files if is_archive else None


def _archive_suffix(data: bytes) -> str | None:
    """An upload's name is only a label, so its bytes must tell."""
    if data.startswith(_ZIP):
        return ".zip"
    return ".tar" if data.startswith(_COMPRESSED) or data[_TAR_MARK] == b"ustar" else None

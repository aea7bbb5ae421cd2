"""What the streams of clusters share: a live one, a folder of dumps, and uploaded dumps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property

from crdtrack.model.errors import BadInput, CrdtrackError, NotFound, Unreachable
from crdtrack.model.manifests import Manifests
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import Listing, Location
from crdtrack.sources.clusters.build import ClusterBuild, Declaration, build_of, declarations
from crdtrack.sources.clusters.snapshot import (
    CRD,
    INSTALL_PLAN,
    Snapshot,
    created_at,
    running_version,
)
from crdtrack.sources.common import reading
from crdtrack.sources.targets import read_target

Declared = Callable[[], Manifests] | None

_UNSETTLED = "unsettled"
"""Stands for the digest of a dump that was taken during an upgrade."""
_UNDATED = datetime.min.replace(tzinfo=UTC)


def declared_reader(target: str | None, access: RegistryAccess) -> Declared:
    """What reads a stream's `declared`: once, and only if it is needed."""
    if target is None:
        return None

    @cache
    def read() -> Manifests:
        try:
            return read_target(target, access)
        except CrdtrackError as error:
            # Whatever its kind, it is not the cluster's build that is gone or unreadable.
            raise Unreachable(f"declared: {error}") from error

    return read


@dataclass(frozen=True)
class _FoundBuild:
    """The build that one snapshot shows."""

    name: str
    target: str
    build: ClusterBuild | str
    """Text says why the snapshot cannot count as a build."""
    last_active: datetime = _UNDATED

    @property
    def location(self) -> Location:
        digest = _UNSETTLED if isinstance(self.build, str) else self.build.image.digest
        return Location(digest, self.target)


class ClusterSource(ABC):
    """A cluster has no digest until it is read, so it is read once and kept for the scans."""

    def __init__(self, declared: Declared) -> None:
        self._read_declared = declared

    @abstractmethod
    def _snapshots(self) -> Iterator[tuple[str, Snapshot]]:
        """Each snapshot, with the TARGET that names it."""

    def listings(self) -> list[Listing]:
        return [Listing(name) for name in self._builds]

    def locate(self, name: str) -> Location:
        if name not in self._builds:
            raise NotFound(f"no cluster is at {name}")
        return self._builds[name].location

    def created(self, location: Location) -> datetime | None:
        return self._build_at(location).image.created

    def read(self, location: Location) -> Manifests:
        return self._build_at(location)

    def close(self) -> None:
        self.__dict__.pop("_builds", None)

    def _build_at(self, location: Location) -> ClusterBuild:
        for found in self._builds.values():
            if isinstance(found.build, str) and found.location == location:
                raise BadInput(f"cannot read {found.target}: {found.build}")
            if isinstance(found.build, ClusterBuild) and found.location.digest == location.digest:
                return found.build
        raise NotFound(f"{location.target} no longer holds what it did")

    @cached_property
    def _builds(self) -> dict[str, _FoundBuild]:
        """Builds by name. Of several dumps of one version, the latest installation wins."""
        best: dict[str, _FoundBuild] = {}
        for target, snapshot in self._snapshots():
            found = self._found_in(target, snapshot)
            rivals = (found, best.get(found.name, found))
            best[found.name] = max(
                rivals, key=lambda each: (not isinstance(each.build, str), each.last_active)
            )
        return best

    def _found_in(self, target: str, snapshot: Snapshot) -> _FoundBuild:
        with reading(target):
            version = running_version(snapshot)
            if version.unsettled:
                return _FoundBuild(version.name, target, version.unsettled)
            build = build_of(snapshot)
        times = (created_at(each) for kind in (CRD, INSTALL_PLAN) for each in snapshot.all(kind))
        last_active = max(filter(None, times), default=_UNDATED)
        return _FoundBuild(version.name, target, build.paired_with(self._declarations), last_active)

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

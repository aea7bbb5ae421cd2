"""What a source hands over: files that are not yet parsed."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from crdtrack.model.kubernetes import KubernetesVersion


@dataclass(frozen=True)
class ManifestFile:
    path: str
    """As a user would name it: `crds/a.yaml`, or `release-manifests/a.yaml` inside an image."""
    data: bytes
    operator: str | None = None
    """Taken from the file's name or folder in a release image; unknown for plain files."""
    problem: str | None = None
    """Why the file could not be read, in which case `data` is empty."""
    version: str | None = None
    """The operator's, where a ClusterServiceVersion gives it one of its own."""
    is_rendered: bool = False
    """`data` is what a chart's template gave, so its lines are not those of the file."""

    @property
    def is_of_a_bundle(self) -> bool:
        return self.version is not None


class OriginKind(StrEnum):
    RELEASE = "release"
    BUNDLE = "bundle"
    CATALOG = "catalog"
    CLUSTER = "cluster"
    SOURCE = "source"
    """Plain files that a stream takes for a build."""


@dataclass(frozen=True)
class ReleaseImage:
    version: str
    """The release name, which is also the version of each operator in it."""
    digest: str
    """Of the single-architecture image that was read; empty for an extracted folder."""
    list_digest: str | None
    created: datetime | None
    kubernetes: KubernetesVersion | None
    kind: OriginKind = OriginKind.RELEASE


class OwnedCrd(NamedTuple):
    """A CRD that a ClusterServiceVersion says its bundle holds."""

    name: str
    operator: str
    version: str
    file: str
    apis: tuple[tuple[str, str], ...] = ()
    """The version and kind of each entry that it has for the CRD."""
    examples: str = ""
    """The ClusterServiceVersion's `alm-examples`, as JSON."""


class Installation(NamedTuple):
    """One CRD as it was installed or planned, and as it was declared. Each file holds it alone."""

    installed: ManifestFile
    declared: ManifestFile


@dataclass(frozen=True)
class Manifests:
    files: tuple[ManifestFile, ...]
    image: ReleaseImage | None = None
    owned: tuple[OwnedCrd, ...] = ()
    installations: tuple[Installation, ...] = ()
    referenced: tuple[ManifestFile, ...] = ()
    """Other files that its kustomizations name, such as a base in the folder beside it."""

"""The tags of a repository in a registry."""

import re
from datetime import datetime
from fnmatch import fnmatchcase

from crdtrack.config.streams import AccessConfig
from crdtrack.model.manifests import Manifests
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import BuildSource, Listing, Location
from crdtrack.sources.repositories import Repository, open_registry
from crdtrack.sources.streams import StreamWithSource

# Where cosign and OCI referrers keep signatures, attestations and bills of materials.
_ATTACHMENT = re.compile(r"sha256-[0-9a-f]{64}(\.\w+)?")


class TaggedImages:
    def __init__(self, repository: Repository, pattern: str) -> None:
        self._repository, self._pattern = repository, pattern

    def listings(self) -> list[Listing]:
        tags = (tag for tag in self._repository.tags() if not _ATTACHMENT.fullmatch(tag))
        return [Listing(tag) for tag in tags if fnmatchcase(tag, self._pattern)]

    def locate(self, name: str) -> Location:
        digest = self._repository.digest(name)
        return Location(digest, self._repository.reference(digest))

    def created(self, location: Location) -> datetime | None:
        return self._repository.created(location.digest)

    def read(self, location: Location) -> Manifests:
        return self._repository.read(location.digest)

    def close(self) -> None:
        self._repository.close()


class RegistryConfig(AccessConfig):
    repository: str
    tags: str = "*"


class RegistryStream(StreamWithSource):
    registry: RegistryConfig

    of_tags = True
    reads_without_listing = True

    @property
    def own_access(self) -> AccessConfig:
        return self.registry

    def open(self, access: RegistryAccess) -> BuildSource:
        return TaggedImages(open_registry(self.registry.repository, access), self.registry.tags)


STREAM = RegistryStream

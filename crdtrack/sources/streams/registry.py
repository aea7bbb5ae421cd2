"""The tags of a repository in a registry."""

from crdtrack.config.streams import AccessConfig
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import BuildSource
from crdtrack.sources.repositories import TaggedImages, open_registry
from crdtrack.sources.streams import StreamWithSource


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

"""The tags of an OCI image layout."""

from crdtrack.config import fields
from crdtrack.config.fields import Section
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import BuildSource
from crdtrack.sources.repositories import open_layout
from crdtrack.sources.streams import StreamWithSource
from crdtrack.sources.streams.registry import TaggedImages


class LayoutConfig(Section):
    path: fields.LocalPath
    tags: str = "*"


class LayoutStream(StreamWithSource):
    layout: LayoutConfig

    of_tags = True
    reads_without_listing = True

    def open(self, access: RegistryAccess) -> BuildSource:
        return TaggedImages(open_layout(self.layout.path, access), self.layout.tags)


STREAM = LayoutStream

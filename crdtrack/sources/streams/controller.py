"""A stream of a release controller."""

from pydantic import Field

from crdtrack.config import fields
from crdtrack.config.fields import Section
from crdtrack.model.builds import Phase
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import BuildSource
from crdtrack.sources.streams import StreamWithSource


class ControllerConfig(Section):
    url: fields.HttpUrl
    stream: str | None = None
    phases: frozenset[Phase] = Field(default=frozenset({Phase.ACCEPTED}), min_length=1)


class ControllerStream(StreamWithSource):
    controller: ControllerConfig

    reads_without_listing = True
    default_backfill = 10

    @property
    def phases(self) -> frozenset[Phase]:
        return self.controller.phases

    def open(self, access: RegistryAccess) -> BuildSource:
        # Commands that only read the database need not load requests.
        from crdtrack.sources.controller import ControllerSource

        return ControllerSource(self.controller.url, self.controller.stream or self.name, access)


STREAM = ControllerStream

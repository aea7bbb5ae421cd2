"""Where a stream's builds come from: `NAME.py` is the source with the key `NAME` in the config.

Its `STREAM` is a subclass of `StreamWithSource` that has that key as a field. A module is imported
only when a config uses it.
"""

from abc import abstractmethod
from functools import partial
from importlib import import_module
from pkgutil import iter_modules

from crdtrack.config.streams import StreamConfig, StreamSources
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import BuildSource


class StreamWithSource(StreamConfig):
    @abstractmethod
    def open(self, access: RegistryAccess) -> BuildSource:
        """Without contacting anyone yet."""


def stream_sources() -> StreamSources:
    return {module.name: partial(_stream_class, module.name) for module in iter_modules(__path__)}


def _stream_class(key: str) -> type[StreamWithSource]:
    found: type[StreamWithSource] = import_module(f"{__name__}.{key}").STREAM
    return found

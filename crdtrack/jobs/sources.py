"""Opening a stream's source, with the access that the config gives it."""

from dataclasses import replace

from crdtrack.config.settings import Config
from crdtrack.config.streams import StreamConfig
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import BuildSource
from crdtrack.sources.streams import StreamWithSource


def access_for(config: Config, settings: StreamConfig) -> RegistryAccess:
    own, common, usual = settings.own_access, config.registries, RegistryAccess.from_environment()
    return replace(
        usual,
        auth_file=own.auth_file or common.auth_file or usual.auth_file,
        ca_file=own.ca_file or common.ca_file,
        plain_http=own.plain_http or common.plain_http,
        mirrors=tuple(common.mirrors.items()),
        architecture=settings.architecture,
    )


def open_source(config: Config, settings: StreamConfig) -> BuildSource:
    assert isinstance(settings, StreamWithSource)
    return settings.open(access_for(config, settings))

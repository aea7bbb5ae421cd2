"""From a stream's settings to the source that it polls. Each kind loads on use."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import cache

from crdtrack.config.settings import Config
from crdtrack.config.streams import CatalogConfig, StreamConfig
from crdtrack.model.errors import CrdtrackError, NotFound, Unreachable
from crdtrack.model.manifests import Manifests
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import BuildSource, Listing, Location
from crdtrack.sources.images.repository import open_layout, open_registry
from crdtrack.sources.images.tagged import TaggedImages
from crdtrack.sources.targets import read_target


def access_for(config: Config, settings: StreamConfig) -> RegistryAccess:
    common = config.registries
    own = settings.registry or common
    usual = RegistryAccess.from_environment()
    return replace(
        usual,
        auth_file=own.auth_file or common.auth_file or usual.auth_file,
        ca_file=own.ca_file or common.ca_file,
        plain_http=own.plain_http or common.plain_http,
        mirrors=tuple(common.mirrors.items()),
        architecture=settings.architecture,
    )


def open_source(config: Config, settings: StreamConfig) -> BuildSource:
    access = access_for(config, settings)
    if registry := settings.registry:
        return TaggedImages(open_registry(registry.repository, access), registry.tags)
    if layout := settings.layout:
        return TaggedImages(open_layout(layout.path, access), layout.tags)
    if controller := settings.controller:
        from crdtrack.sources.controller import ControllerSource

        return ControllerSource(controller.url, controller.stream or settings.name, access)
    if settings.bundles:
        from crdtrack.sources.olm.streams import BundleFolders

        return BundleFolders(settings.bundles)
    if settings.catalog:
        return _open_catalog(settings.catalog, access)
    return _open_clusters(settings, declared_for(config, settings))


def reads_without_listing(settings: StreamConfig) -> bool:
    """Whether a build's digest is enough to read it. Other sources read what they just listed."""
    return bool(settings.registry or settings.layout or settings.controller)


def declared_for(config: Config, settings: StreamConfig) -> Callable[[], Manifests] | None:
    target = settings.declared
    if target is None:
        return None

    @cache
    def read() -> Manifests:
        try:
            return read_target(target, access_for(config, settings))
        except CrdtrackError as error:
            # Whatever its kind, it is not the cluster's build that is gone or unreadable.
            raise Unreachable(f"declared: {error}") from error

    return read


def _open_catalog(catalog: CatalogConfig, access: RegistryAccess) -> BuildSource:
    from crdtrack.sources.olm.streams import CatalogBundles, CatalogHeads

    target = catalog.image or str(catalog.path)
    if catalog.package:
        return CatalogBundles(target, catalog.package, catalog.channels, access)
    return CatalogHeads(target, catalog.packages, catalog.channels, access)


def _open_clusters(settings: StreamConfig, declared: Callable[[], Manifests] | None) -> BuildSource:
    from crdtrack.sources.clusters.streams import LiveCluster, SavedClusters

    if settings.cluster:
        return LiveCluster(**dict(settings.cluster), declared=declared)
    return SavedClusters(settings.dumps, declared) if settings.dumps else _UploadsOnly()


class _UploadsOnly:
    """There is nothing to poll: its builds are handed in."""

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

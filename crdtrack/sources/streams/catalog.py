"""A file-based catalog: one package's bundles, or the heads of several packages."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import model_validator

from crdtrack.config import fields
from crdtrack.config.fields import Section
from crdtrack.model.errors import NotFound
from crdtrack.model.manifests import Manifests
from crdtrack.sources import limits
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import BuildSource, Listing, Location
from crdtrack.sources.common import as_temporary, reading
from crdtrack.sources.olm.catalog import Catalog, ListedBundle
from crdtrack.sources.olm.catalog_files import catalog_at, catalog_in
from crdtrack.sources.olm.names import parse_choices
from crdtrack.sources.olm.pulling import (
    Puller,
    as_catalog,
    digest_of_all,
    digest_of_entry,
    distinct,
    entries_of,
    spend_on,
)
from crdtrack.sources.repositories import open_image
from crdtrack.sources.streams import StreamWithSource

HEADS = "heads"
"""One name for every state, as a moving tag has: a state that comes back is then a new build."""


class CatalogConfig(Section):
    image: fields.Target | None = None
    path: fields.LocalPath | None = None
    package: str | None = None
    packages: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        self.require_one_of("image", "path")
        self.require_one_of("package", "packages")
        return self


class CatalogStream(StreamWithSource):
    catalog: CatalogConfig

    of_bundles = True

    def open(self, access: RegistryAccess) -> BuildSource:
        catalog = self.catalog
        target = catalog.image or str(catalog.path)
        if catalog.package:
            return CatalogBundles(target, catalog.package, catalog.channels, access)
        return CatalogHeads(target, catalog.packages, catalog.channels, access)


STREAM = CatalogStream


class _State(NamedTuple):
    catalog: Catalog
    target: str
    """By digest, if it is an image."""
    created: datetime | None = None


class _CatalogSource:
    def __init__(
        self, target: str, packages: Sequence[str], channels: Sequence[str], access: RegistryAccess
    ) -> None:
        self._target, self._access = target, access
        self._packages, self._channels = packages, channels
        self._puller = Puller(access)
        self._listed: _State | None = None

    def close(self) -> None:
        self._puller.close()

    def _current(self, *, anew: bool = False) -> _State:
        if anew or self._listed is None:
            self._listed = self._open(self._target)
        return self._listed

    def _open(self, target: str) -> _State:
        opened = None if os.path.lexists(target) else open_image(target, self._access)
        if opened is None:
            return _State(catalog_at(Path(target), self._packages), str(Path(target).absolute()))
        repository, tag, digest = opened
        with closing(repository):
            image = repository.inspect(digest, tag)
            return _State(catalog_in(image, self._packages), image.reference, image.created)

    def _pinned(self, target: str) -> Iterator[list[ListedBundle]]:
        """What `target` chooses in the catalog that it names, then in the catalog as it is now.

        Registries drop a catalog's old images, while its bundles live on in the new one.
        """
        catalog, _, chosen = target.rpartition("#")
        for each in dict.fromkeys((catalog, self._target)):
            with suppress(NotFound), as_temporary():
                entries = entries_of(self._open(each).catalog, parse_choices(chosen))
                yield [self._puller.pin(entry) for entry in entries]


class CatalogBundles(_CatalogSource):
    """The bundles of one package, each named by its version."""

    def __init__(
        self, target: str, package: str, channels: Sequence[str], access: RegistryAccess
    ) -> None:
        super().__init__(target, [package], channels, access)
        self._package = package

    def listings(self) -> list[Listing]:
        with reading(self._target):
            versions = self._current(anew=True).catalog.versions(self._package, self._channels)
        return [Listing(version) for version in versions]

    def locate(self, name: str) -> Location:
        with reading(self._target):
            state = self._current()
            entry = self._puller.pin(state.catalog.bundle(self._package, name))
        return Location(digest_of_entry(entry), entry.image or _choosing(state, [entry]))

    def created(self, location: Location) -> datetime | None:
        return None

    def read(self, location: Location) -> Manifests:
        with reading(location.target):
            entry = self._entry(location)
        manifests = self._puller.bundle(entry).sound().manifests()
        assert manifests.image
        return replace(manifests, image=replace(manifests.image, digest=location.digest))

    def _entry(self, location: Location) -> ListedBundle:
        if "#" in location.target:
            found = (entry for entries in self._pinned(location.target) for entry in entries)
        else:
            with as_temporary():
                listed = self._current().catalog.versions(self._package).values()
            repository = location.target.partition("@")[0]
            # Pinning a tag asks the registry, so those that already name the digest go first.
            likely = sorted(listed, key=lambda entry: location.digest not in (entry.image or ""))
            found = (self._puller.pin(each) for each in likely if repository in (each.image or ""))
        for entry in found:
            if digest_of_entry(entry) == location.digest:
                return entry
        raise NotFound("the catalog no longer holds that bundle")


class CatalogHeads(_CatalogSource):
    """The heads of some packages' channels together, as one build that moves."""

    def listings(self) -> list[Listing]:
        with reading(self._target):
            self._heads(self._current(anew=True))
        return [Listing(HEADS)]

    def locate(self, name: str) -> Location:
        with reading(self._target):
            state = self._current()
            heads = [self._puller.pin(entry) for entry in self._heads(state)]
        return Location(digest_of_all(heads), _choosing(state, heads))

    def created(self, location: Location) -> datetime | None:
        with reading(self._target):
            return self._current().created

    def read(self, location: Location) -> Manifests:
        with reading(location.target):
            for heads in self._pinned(location.target):
                if digest_of_all(heads) == location.digest:
                    bundles, budget = [], limits.Budget()
                    for entry in heads:
                        bundles.append(self._puller.bundle(entry).sound())
                        spend_on(bundles[-1], budget)
                    return as_catalog(bundles, location.digest)
            raise NotFound("it no longer holds what it did")

    def _heads(self, state: _State) -> list[ListedBundle]:
        return distinct(state.catalog.heads(self._packages, self._channels))


def _choosing(state: _State, entries: Sequence[ListedBundle]) -> str:
    return f"{state.target}#{','.join(f'{each.package}@{each.version}' for each in entries)}"

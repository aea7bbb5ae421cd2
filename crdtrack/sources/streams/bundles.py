"""A folder of one operator's bundles."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from crdtrack.config import fields
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.manifests import Manifests
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import BuildSource, Listing, Location
from crdtrack.sources.common import as_temporary, reading
from crdtrack.sources.olm.bundles import LocatedBundle, bundles_at
from crdtrack.sources.streams import StreamWithSource


class BundlesStream(StreamWithSource):
    bundles: fields.LocalPath

    of_bundles = True

    def open(self, access: RegistryAccess) -> BuildSource:
        return BundleFolders(self.bundles)


STREAM = BundlesStream


class BundleFolders:
    """The bundles or package manifests of one package, each named by its version."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._locations: dict[str, Location] = {}

    def listings(self) -> list[Listing]:
        with reading(str(self._path)):
            found = bundles_at(self._path)
            packages = sorted({each.declared_package or "" for each in found} - {""})
            if len(packages) > 1:
                raise BadInput(f"a stream follows one package, and it holds {', '.join(packages)}")
        self._locations = {}
        for bundle, target, _ in sorted(found, key=lambda each: bool(each.bundle.problem)):
            name = bundle.version
            if name in self._locations:
                name += f"+{bundle.digest[-8:]}"
            self._locations[name] = Location(bundle.digest, target)
        return [Listing(name) for name in self._locations]

    def locate(self, name: str) -> Location:
        if not self._locations:
            self.listings()
        if name not in self._locations:
            raise NotFound(f"{self._path} holds no bundle {name}")
        return self._locations[name]

    def created(self, location: Location) -> datetime | None:
        return None

    def read(self, location: Location) -> Manifests:
        with reading(location.target):
            for bundle, _, _ in self._candidates(location.target):
                if bundle.digest == location.digest:
                    return bundle.sound().manifests()
            raise NotFound("it no longer holds what it did")

    def close(self) -> None:
        """Nothing stays open."""

    def _candidates(self, target: str) -> Iterator[LocatedBundle]:
        """Where it was, which is quick; then anywhere, since it may have been moved."""
        home = target if os.path.lexists(target) else target.rpartition("#")[0]
        with as_temporary():
            if home and os.path.lexists(home):
                yield from bundles_at(Path(home))
            yield from bundles_at(self._path)

"""The tags of an image repository, as a stream's builds."""

from datetime import datetime
from fnmatch import fnmatchcase

from crdtrack.model.manifests import Manifests
from crdtrack.sources.base import Listing, Location
from crdtrack.sources.repository import ImageRepository


class TaggedImages:
    def __init__(self, repository: ImageRepository, pattern: str) -> None:
        self._repository, self._pattern = repository, pattern

    def listings(self) -> list[Listing]:
        return [Listing(tag) for tag in self._repository.tags() if fnmatchcase(tag, self._pattern)]

    def locate(self, name: str) -> Location:
        digest = self._repository.digest(name)
        return Location(digest, self._repository.reference(digest))

    def created(self, location: Location) -> datetime | None:
        return self._repository.created(location.digest)

    def read(self, location: Location) -> Manifests:
        return self._repository.read(location.digest)

    def close(self) -> None:
        self._repository.close()

"""One stream of a release controller, with its images read from wherever it says they are."""

from datetime import datetime

from crdtrack.model.builds import Commit
from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.model.manifests import Manifests
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import Listing, Location
from crdtrack.sources.controller.client import Controller
from crdtrack.sources.errors import reading
from crdtrack.sources.images.names import RepositoryName, is_digest, is_tag, split_image
from crdtrack.sources.repositories import Repository, open_registry


class ControllerSource:
    """A `BuildSource`. A location names the image alone, so it outlives the controller's tag."""

    def __init__(self, url: str, stream: str, access: RegistryAccess) -> None:
        self._controller = Controller(url, access)
        self._stream = stream
        self._access = access
        self._pull_specs: dict[str, str] = {}
        self._repositories: dict[str, Repository] = {}

    def listings(self) -> list[Listing]:
        """Newest first. A controller never gives one name to two builds, so all are settled."""
        with reading(f"stream {self._stream} of {self._controller.url}"):
            tags = self._controller.tags(self._stream)
        self._pull_specs = {tag.name: tag.pull_spec for tag in tags if tag.pull_spec}
        return [Listing(tag.name, tag.phase, settled=True) for tag in tags]

    def locate(self, name: str) -> Location:
        with reading(f"{name} of {self._controller.url}"):
            if name not in self._pull_specs:
                raise NotFound("the release controller lists no image for it")
            repository_name, tag, digest = _parse_pull_spec(self._pull_specs[name])
            repository = self._repository(repository_name)
        digest = digest or repository.digest(tag)
        return Location(digest, repository.reference(digest))

    def created(self, location: Location) -> datetime | None:
        return self._repository_of(location).created(location.digest)

    def read(self, location: Location) -> Manifests:
        return self._repository_of(location).read(location.digest)

    def changelog(self, old_name: str, new_name: str) -> tuple[Commit, ...] | None:
        """Between two tags of any streams. None is blank or unknown, and proves nothing."""
        with reading(f"the changes from {old_name} to {new_name} at {self._controller.url}"):
            return self._controller.changelog(old_name, new_name)

    def close(self) -> None:
        self._controller.close()
        while self._repositories:
            self._repositories.popitem()[1].close()

    def _repository_of(self, location: Location) -> Repository:
        return self._repository(split_image(location.target)[0])

    def _repository(self, name: str) -> Repository:
        if name not in self._repositories:
            self._repositories[name] = open_registry(name, self._access)
        return self._repositories[name]


def _parse_pull_spec(pull_spec: str) -> tuple[str, str, str | None]:
    """Only ever an image in a registry: a controller cannot have a file or a folder read."""
    name, tag, digest = split_image(pull_spec)
    unusable = Unreachable("its pullSpec is not HOST/REPO:TAG or HOST/REPO@DIGEST")
    if not (is_tag(tag or "") if digest is None else is_digest(digest)):
        raise unusable
    try:
        return str(RepositoryName.parse(name)), tag or "", digest
    except BadInput:
        raise unusable from None

"""An OpenShift release controller: which builds a stream has, and what went into them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from http import HTTPStatus
from urllib.parse import SplitResult, quote, urlencode, urlsplit

from crdtrack.model.bugs import BugId, parse_bug_id, pull_request_url
from crdtrack.model.builds import MOST_COMMITS, Commit, Phase, commit_text
from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.model.manifests import Manifests
from crdtrack.model.text import did_you_mean
from crdtrack.schema.documents import value_at
from crdtrack.sources import limits
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import Listing, Location
from crdtrack.sources.common import json_object, quoted, reading, text_at
from crdtrack.sources.images.blobs import read_within
from crdtrack.sources.images.names import RepositoryName, is_digest, is_tag, split_image
from crdtrack.sources.repositories import Repository, open_registry
from crdtrack.sources.transport import Transport, body, status

IMAGES_OF_COMMIT = 200
BUGS_OF_COMMIT = 50
_PHASES = {phase.value: phase for phase in Phase}
_LINK = re.compile(r"https?://[\w.:-]{1,253}/[\w./~%+-]{1,500}", re.ASCII)
REPLY_BYTES = 16 * limits.MIB
# It clones repositories before it answers with a changelog.
CHANGELOG_SECONDS = 120.0
_NAME = "the release controller"


@dataclass(frozen=True)
class Tag:
    name: str
    phase: Phase
    pull_spec: str | None


def tags(data: bytes) -> list[Tag]:
    """Built tags, newest first. One without a pullSpec still has a phase to follow."""
    document = json_object(data) or {}
    entries = document.get("tags")
    if "tags" not in document or not isinstance(entries, list | None):
        raise Unreachable("the release controller's reply is not a list of tags")
    found: dict[str, Tag] = {}
    for entry in entries or ():
        name, pull_spec = text_at(entry, "name") or "", text_at(entry, "pullSpec")
        if not is_tag(name):
            raise Unreachable("the release controller lists a tag without a valid name")
        if phase := _PHASES.get(text_at(entry, "phase") or ""):
            found.setdefault(name, Tag(name, phase, pull_spec))
    return list(found.values())


def changelog(data: bytes, old: str, new: str) -> tuple[Commit, ...] | None:
    """None unless the reply tells what lies between these two."""
    if not data.strip():
        return None
    document = json_object(data)
    if document is None:
        raise Unreachable("the release controller's reply is not a changelog")
    # When the controller gives up, it sends the usual document with nothing filled in.
    if not (_is_about(document.get("from"), old) and _is_about(document.get("to"), new)):
        return None
    updated = document.get("updatedImages") or []
    if not isinstance(updated, list):
        return None

    # A repository is listed once for each range of it that some image was built from.
    commits: dict[Commit, dict[str, None]] = {}
    for image in updated:
        entries = value_at(image, "commits") or []
        if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
            return None
        names = dict.fromkeys(_image_names(image))
        for entry in entries:
            commits.setdefault(_commit(entry, image), {}).update(names)
            if len(commits) > MOST_COMMITS:
                return None
    if not commits and (updated or document.get("newImages") or document.get("removedImages")):
        return None  # Something changed, and the controller cannot say what.
    return tuple(
        replace(commit, images=tuple(names)[:IMAGES_OF_COMMIT]) for commit, names in commits.items()
    )


def _is_about(release: object, tag: str) -> bool:
    """The name is the image's own, to which a tag may add an architecture."""
    name = text_at(release, "name")
    return name is not None and name in (tag, tag.rpartition("-")[0])


def _image_names(image: object) -> Iterator[str]:
    names = (text_at(image, "name") or "").split(",")[:IMAGES_OF_COMMIT]
    return filter(None, map(commit_text, names))


def _commit(entry: object, image: object) -> Commit:
    """The end of the image's `path` is the commit that it was built from, not this one."""
    url = text_at(entry, "commitURL") or ""
    return Commit(
        images=(),
        subject=commit_text(text_at(entry, "subject") or ""),
        url=url if _LINK.fullmatch(url) else "",
        pull_request=_pull_request(entry, image) or "",
        bugs=_bugs(entry),
    )


def _pull_request(entry: object, image: object) -> str | None:
    if url := text_at(entry, "pullURL"):
        return pull_request_url(url)
    number = value_at(entry, "pullID")
    repository = (text_at(image, "path") or "").partition("/tree/")[0]
    return pull_request_url(f"{repository}/pull/{number}") if isinstance(number, int) else None


def _bugs(entry: object) -> tuple[BugId, ...]:
    """Bugzilla's are under `bugs`, and Jira's under `issues`."""
    found = set()
    for links in (value_at(entry, "bugs"), value_at(entry, "issues")):
        for name in links if isinstance(links, dict) else ():
            with suppress(BadInput):
                found.add(parse_bug_id(name))
    return tuple(sorted(found))[:BUGS_OF_COMMIT]


@dataclass(frozen=True)
class _Reply:
    code: int
    data: bytes | None
    """None if there is more than the limit."""
    complaint: str
    """The sentence for a reply that is not the one wanted."""


class Controller:
    def __init__(self, url: str, access: RegistryAccess) -> None:
        address = _address(url)
        self.url = f"{address.scheme}://{address.netloc}{address.path.rstrip('/')}"
        # The URL states its scheme, so the setting for registries has no say.
        access = access._replace(plain_http=address.scheme == "http")
        self._transport = Transport(address.netloc, access, _NAME)

    def tags(self, stream: str) -> list[Tag]:
        reply = self._get(f"api/v1/releasestream/{quote(stream, safe='')}/tags")
        if reply.code == HTTPStatus.NOT_FOUND and (streams := self._streams()) is not None:
            raise NotFound(f"{_NAME} has no such stream{did_you_mean(stream, streams)}")
        if reply.code != HTTPStatus.OK:
            raise Unreachable(reply.complaint)
        if reply.data is None:
            raise Unreachable(f"{_NAME} sent more than the limit of {limits.in_words(REPLY_BYTES)}")
        return tags(reply.data)

    def changelog(self, old: str, new: str) -> tuple[Commit, ...] | None:
        query = urlencode({"from": old, "to": new, "format": "json"})
        reply = self._get(f"changelog?{query}", CHANGELOG_SECONDS)
        if reply.code in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND):
            return None  # It no longer lists one of the two.
        if reply.code == HTTPStatus.INTERNAL_SERVER_ERROR:
            return None  # It fails on this pair, as when a commit is gone. Others may work.
        if reply.code != HTTPStatus.OK:
            raise Unreachable(reply.complaint)
        return None if reply.data is None else changelog(reply.data, old, new)

    def close(self) -> None:
        self._transport.close()

    def _streams(self) -> list[str] | None:
        """None if the server will not say, as when it is not a controller."""
        with suppress(Unreachable):
            reply = self._get("api/v1/releasestreams/all")
            streams = json_object(reply.data or b"")
            if reply.code == HTTPStatus.OK and streams is not None:
                return list(filter(is_tag, streams))
        return None

    def _get(self, path: str, patience: float | None = None) -> _Reply:
        response = self._transport.request("GET", f"{self.url}/{path}", {}, patience)
        data = read_within(body(response), REPLY_BYTES)
        complaint = f"{_NAME} answered {status(response)}"
        # Its own errors are plain text. A router's page of HTML would explain nothing.
        if data and response.headers.get("Content-Type", "").startswith("text/plain"):
            words = data[:1000].decode(errors="replace").split()
            complaint += f": {quoted(' '.join(words))}"
        return _Reply(response.status_code, data, complaint)


def _address(url: str) -> SplitResult:
    """Neither message repeats the URL: a wrong one is the likeliest to hold a secret."""
    with suppress(ValueError):
        address = urlsplit(url.strip())
        if "@" in address.netloc or address.query:
            raise BadInput("a release controller's URL must hold no user, password or query")
        if address.scheme in ("http", "https") and address.hostname and address.port != 0:
            return address
    raise BadInput(
        "a release controller's URL must look like https://amd64.ocp.releases.ci.openshift.org"
    )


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

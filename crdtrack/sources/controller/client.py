"""The controller's HTTP API. It needs no login, and is sent none."""

from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from urllib.parse import SplitResult, quote, urlencode, urlsplit

from crdtrack.model.builds import Commit
from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.model.text import did_you_mean
from crdtrack.sources import limits
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.controller import replies
from crdtrack.sources.documents import json_object
from crdtrack.sources.errors import quoted
from crdtrack.sources.images.blobs import read_within
from crdtrack.sources.images.names import is_tag
from crdtrack.sources.registry.transport import Transport, body, status

REPLY_BYTES = 16 * limits.MIB
# It clones repositories before it answers with a changelog.
CHANGELOG_SECONDS = 120.0

_NAME = "the release controller"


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
        access = replace(access, plain_http=address.scheme == "http")
        self._transport = Transport(address.netloc, access, _NAME)

    def tags(self, stream: str) -> list[replies.Tag]:
        reply = self._get(f"api/v1/releasestream/{quote(stream, safe='')}/tags")
        if reply.code == HTTPStatus.NOT_FOUND and (streams := self._streams()) is not None:
            raise NotFound(f"{_NAME} has no such stream{did_you_mean(stream, streams)}")
        if reply.code != HTTPStatus.OK:
            raise Unreachable(reply.complaint)
        if reply.data is None:
            raise Unreachable(f"{_NAME} sent more than the limit of {limits.in_words(REPLY_BYTES)}")
        return replies.tags(reply.data)

    def changelog(self, old: str, new: str) -> tuple[Commit, ...] | None:
        query = urlencode({"from": old, "to": new, "format": "json"})
        reply = self._get(f"changelog?{query}", CHANGELOG_SECONDS)
        if reply.code in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND):
            return None  # It no longer lists one of the two.
        if reply.code == HTTPStatus.INTERNAL_SERVER_ERROR:
            return None  # It fails on this pair, as when a commit is gone. Others may work.
        if reply.code != HTTPStatus.OK:
            raise Unreachable(reply.complaint)
        return None if reply.data is None else replies.changelog(reply.data, old, new)

    def close(self) -> None:
        self._transport.close()

    def _streams(self) -> list[str] | None:
        """None if it will not say, as when the URL is not a controller's."""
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

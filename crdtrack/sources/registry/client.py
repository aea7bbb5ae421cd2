"""Tags, manifests and blobs of one repository in a registry."""

from contextlib import closing
from dataclasses import replace
from http import HTTPStatus
from urllib.parse import urlsplit

from requests import Response

from crdtrack.model.errors import BadInput, CrdtrackError, NotFound, Unreachable
from crdtrack.sources import limits
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.common import Download, json_object, report
from crdtrack.sources.images.blobs import Chunks, digest_of, read_within, short
from crdtrack.sources.images.metadata import MANIFEST_TYPES
from crdtrack.sources.images.names import RepositoryName, is_digest, is_tag, mirror_of
from crdtrack.sources.registry.login import Login
from crdtrack.sources.registry.transport import (
    NoConnection,
    Transport,
    body,
    discard,
    origin,
    status,
)

# Without all four, a registry answers with schema 1, which has another digest, or with 404.
_ACCEPT = ", ".join(MANIFEST_TYPES)


class Registry:
    """With a mirror, only the mirror is asked, and `name` stays the original."""

    def __init__(self, name: RepositoryName, access: RegistryAccess) -> None:
        self.name = str(name)
        self.architecture = access.architecture
        self._mirror = mirror_of(name, access.mirrors)
        source = self._mirror or name
        self._repository = source.endpoint()
        self._transport = Transport(self._repository.host, access)
        self._login = Login(source, access, self._transport)
        self._scheme = None if self._transport.tries_plain_http else "https"

    def tags(self) -> list[str]:
        tags: list[str] = []
        path, allowance = "tags/list", limits.TAG_LIST_BYTES
        for _ in range(limits.TAG_PAGES):
            response = self._fetch("GET", path, NotFound("the registry has no such repository"))
            page = read_within(body(response), allowance)
            if page is None:
                break
            allowance -= len(page)
            tags += _tags_in(page)
            if "next" not in response.links:
                return tags
            path = f"tags/list?{_query(response.links['next']['url'])}"
        raise Unreachable("the registry's list of tags does not end within the limit")

    def resolve(self, tag: str | None) -> str:
        if tag is None:
            raise BadInput("an image needs :TAG or @DIGEST")
        if not is_tag(tag):
            raise BadInput("a tag has only letters, digits, '_', '.' and '-'")
        missing = NotFound("the registry has no such tag")
        response = self._fetch("HEAD", f"manifests/{tag}", missing)
        discard(response)
        digest = response.headers.get("Docker-Content-Digest", "")
        if is_digest(digest):
            return digest
        # The header is optional.
        data = read_within(
            body(self._fetch("GET", f"manifests/{tag}", missing)), limits.DOCUMENT_BYTES
        )
        if data is None or json_object(data) is None:
            raise Unreachable("the registry's reply is not a manifest")
        return digest_of(data)

    def manifest(self, digest: str) -> Chunks:
        missing = NotFound(f"the registry has no manifest {short(digest)}")
        yield from body(self._fetch("GET", f"manifests/{digest}", missing))

    def blob(self, digest: str) -> Chunks:
        missing = Unreachable(f"the registry lacks blob {short(digest)}")
        download = Download(self.name, digest)
        report(download)
        try:
            response = self._fetch("GET", f"blobs/{digest}", missing)
            download = replace(download, size=_length(response))
            with closing(body(response)) as chunks:
                for chunk in chunks:
                    download = replace(download, received=download.received + len(chunk))
                    report(download)
                    yield chunk
        finally:
            report(replace(download, ended=True))

    def close(self) -> None:
        self._transport.close()

    def _fetch(self, method: str, path: str, missing: CrdtrackError) -> Response:
        try:
            return self._ask(method, path, missing)
        except CrdtrackError as error:
            if self._mirror is None:
                raise
            raise type(error)(f"at its mirror {self._mirror}, {error}") from error

    def _ask(self, method: str, path: str, missing: CrdtrackError) -> Response:
        response = self._send(method, path) if self._scheme else self._find_scheme(method, path)
        # A challenge from a host that we were redirected to must not win our password.
        if response.status_code == HTTPStatus.UNAUTHORIZED and self._is_own(response):
            discard(response)
            self._login.renew(response.headers.get("WWW-Authenticate", ""))
            response = self._send(method, path)
        if response.status_code == HTTPStatus.OK:
            return response

        discard(response)
        if not self._is_own(response):
            raise Unreachable(f"the host that the registry points to answered {status(response)}")
        if response.status_code == HTTPStatus.NOT_FOUND:
            raise missing
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            raise self._login.refusal()
        raise Unreachable(f"the registry answered {status(response)}")

    def _find_scheme(self, method: str, path: str) -> Response:
        """Where plain HTTP is allowed it goes first. This request holds no credentials."""
        try:
            response = self._send(method, path, "http")
            # That is how Go and nginx answer plain HTTP on a TLS port.
            if response.status_code != HTTPStatus.BAD_REQUEST:
                upgraded = origin(response.url) == origin(self._url(path, "https"))
                self._scheme = "https" if upgraded else "http"
                return response
            discard(response)
            failure = Unreachable(f"the registry answered {status(response)}")
        except NoConnection as error:
            failure = error
        try:
            response = self._send(method, path, "https")
        except NoConnection:
            raise failure from None
        self._scheme = "https"
        return response

    def _send(self, method: str, path: str, scheme: str | None = None) -> Response:
        headers = dict(self._login.headers)
        if path.startswith("manifests/"):
            headers["Accept"] = _ACCEPT
        return self._transport.request(method, self._url(path, scheme), headers)

    def _url(self, path: str, scheme: str | None = None) -> str:
        return (
            f"{scheme or self._scheme}://{self._repository.host}/v2/{self._repository.path}/{path}"
        )

    def _is_own(self, response: Response) -> bool:
        return origin(response.url) == origin(self._url(""))


def _length(response: Response) -> int | None:
    length = response.headers.get("Content-Length", "")
    return int(length) if length.isdecimal() and len(length) < 20 else None


def _tags_in(page: bytes) -> list[str]:
    document = json_object(page) or {}
    tags = document.get("tags")
    if "tags" not in document or not isinstance(tags, list | None):
        raise Unreachable("the registry's reply is not a list of tags")
    return [tag for tag in tags or () if isinstance(tag, str) and is_tag(tag)]


def _query(link: str) -> str:
    """Only the query of a next page's link is used, so that it cannot lead to another host."""
    try:
        return urlsplit(link).query
    except ValueError as error:
        raise Unreachable("the registry's link to more tags is malformed") from error

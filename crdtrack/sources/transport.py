"""HTTP with timeouts, back-off and careful redirects. Every failure leaves as `Unreachable`."""

import math
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from http import HTTPStatus
from http.cookiejar import DefaultCookiePolicy
from urllib.parse import urljoin, urlsplit

import requests
from urllib3.exceptions import HTTPError

from crdtrack import __version__
from crdtrack.model.errors import Unreachable
from crdtrack.model.network import is_loopback, retry_after, with_retries
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.images.blobs import Chunks, read_within
from crdtrack.tls import TrustingAdapter

CONNECT_SECONDS = 10.0
READ_SECONDS = 30.0
DOWNLOAD_SECONDS = 30 * 60.0
BACK_OFF_SECONDS = (0.5, 1.0, 2.0)
LONGEST_WAIT_SECONDS = 15.0

_REDIRECTS = 5
_CHUNK_BYTES = 64 * 1024
# requests' own errors are OSErrors. A malformed URL or header is a ValueError.
_FAILURES = (OSError, HTTPError, ValueError)


@dataclass(frozen=True, repr=False)
class _Request:
    method: str
    url: str
    headers: Mapping[str, str]
    patience: float | None
    form: Mapping[str, str] | None

    def redirected(self, location: str) -> "_Request":
        """Credentials, in a header or in the form, stay with the origin that they were for."""
        url = urljoin(self.url, location)
        if origin(url) == origin(self.url):
            return replace(self, url=url)
        headers = {k: v for k, v in self.headers.items() if k != "Authorization"}
        return replace(self, url=url, headers=headers, form=None)


class Transport:
    def __init__(self, host: str, access: RegistryAccess, server: str = "the registry") -> None:
        self._access = access
        self._server = server
        self._session: requests.Session | None = None
        self._busy_until = -math.inf
        self.tries_plain_http = access.plain_http or is_loopback(_hostname(f"//{host}"))

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        patience: float | None = None,
        form: Mapping[str, str] | None = None,
    ) -> requests.Response:
        """The reply, its body unread, after any redirects and any waits for a busy server.

        `patience` is how many seconds the server may stay silent, if not the usual.
        """
        request = _Request(method, url, headers, patience, form)
        if time.monotonic() < self._busy_until:
            raise Unreachable(f"{self._server} is busy, and has asked not to be called yet")
        return with_retries(
            lambda: self._follow(request), self._wait_after, BACK_OFF_SECONDS, time.sleep
        )

    def close(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    def _wait_after(self, response: requests.Response, pause: float) -> float | None:
        if response.status_code != HTTPStatus.TOO_MANY_REQUESTS and response.status_code < 500:
            return None
        asked = retry_after(response.headers.get("Retry-After"), datetime.now(UTC))
        if asked is not None and asked > LONGEST_WAIT_SECONDS:
            # Too long to wait. The other builds of this poll must not come back early either.
            self._busy_until = time.monotonic() + asked
            return None
        discard(response)
        return pause if asked is None else asked

    def _follow(self, request: _Request) -> requests.Response:
        try:
            for _ in range(_REDIRECTS + 1):
                response = self._send(request)
                if not response.is_redirect:
                    return response
                discard(response)
                request = request.redirected(response.headers["Location"])
        except _FAILURES as error:
            # The cause is dropped: its text can hold a signed URL or a header.
            raise _translate(error, request.url, self._server) from None
        raise Unreachable(f"{self._server} redirects without end")

    def _send(self, request: _Request) -> requests.Response:
        url = request.url
        loopback = is_loopback(_hostname(url))
        plain_allowed = self._access.plain_http or (self.tries_plain_http and loopback)
        if urlsplit(url).scheme != "https" and not plain_allowed:
            raise Unreachable(f"{self._server} points to {_host(url)} without TLS")
        self._session = self._session or _Session(self._access)
        return self._session.request(
            request.method,
            url,
            headers=request.headers,
            data=request.form,
            proxies={"no_proxy": urlsplit(url).hostname or ""} if loopback else None,
            timeout=(CONNECT_SECONDS, request.patience or READ_SECONDS),
            allow_redirects=False,
            stream=True,
        )


class NoConnection(Unreachable):
    """The server said nothing that we understand, so it may speak the other scheme."""


def body(response: requests.Response) -> Chunks:
    deadline = time.monotonic() + DOWNLOAD_SECONDS
    download = f"the download from {_host(response.url)}"
    with response:
        try:
            for chunk in response.iter_content(_CHUNK_BYTES):
                if time.monotonic() > deadline:
                    raise Unreachable(f"{download} is too slow")
                yield chunk
        except _FAILURES as error:
            stalled = any(isinstance(cause, TimeoutError) for cause in _causes(error))
            raise Unreachable(f"{download} {'stalled' if stalled else 'was cut short'}") from None


def discard(response: requests.Response) -> None:
    """Read a short body to its end, so that the connection can be used again."""
    with suppress(Unreachable):
        read_within(body(response), _CHUNK_BYTES)


def status(response: requests.Response) -> str:
    """The status with its standard phrase, since the server's own could be any text."""
    try:
        return f"{response.status_code} {HTTPStatus(response.status_code).phrase}"
    except ValueError:
        return str(response.status_code)


def origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


class _Session(requests.Session):
    """Takes proxies from the environment, but no credentials from ~/.netrc, URLs or cookies."""

    def __init__(self, access: RegistryAccess) -> None:
        super().__init__()
        self.auth = lambda request: request
        self.cookies.set_policy(DefaultCookiePolicy(allowed_domains=()))
        self.headers["User-Agent"] = f"crdtrack/{__version__}"
        self.headers["Accept-Encoding"] = "identity"
        self.mount("https://", TrustingAdapter(access.ca_file))

    def get_redirect_target(self, resp: requests.Response) -> None:
        """Even when told not to follow, requests would read a redirect's body without limit."""


def _translate(error: Exception, url: str, server: str) -> Unreachable:
    host = _host(url)
    if isinstance(error, requests.exceptions.ProxyError):
        return Unreachable(f"the proxy did not connect to {host}")
    for cause in _causes(error):
        match cause:
            case ssl.SSLCertVerificationError():
                why = getattr(cause, "verify_message", "not verified")
                return Unreachable(f"the certificate of {host} is not trusted ({why})")
            case ssl.SSLError():
                return NoConnection(f"{host} does not complete a TLS handshake")
            case TimeoutError():
                return Unreachable(f"{host} did not answer in time")
            case socket.gaierror():
                return Unreachable(f"the name of {host} does not resolve")
            case ConnectionRefusedError():
                return NoConnection(f"{host} refused the connection")
    if isinstance(error, ValueError):
        return Unreachable(f"{server} sent a malformed address or header")
    return NoConnection(f"the connection to {host} failed")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _host(url: str) -> str:
    """Without the user, path and query, any of which can be secret."""
    try:
        return urlsplit(url).netloc.rpartition("@")[2][:100] or "an address"
    except ValueError:
        return "an address"


def _hostname(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None

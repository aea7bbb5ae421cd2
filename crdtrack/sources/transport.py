"""HTTP with timeouts, back-off and careful redirects. Every failure leaves as `Unreachable`.

It uses urllib3 itself, because importing requests would add a twentieth to checking an image.
"""

import math
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

from urllib3 import BaseHTTPResponse, PoolManager, Timeout
from urllib3.exceptions import HTTPError, ProxyError
from urllib3.util import parse_url

from crdtrack import __version__
from crdtrack.model.errors import Unreachable
from crdtrack.model.network import is_loopback, retry_after, with_retries
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.images.blobs import Chunks, read_within
from crdtrack.tls import trusting_context

CONNECT_SECONDS = 10.0
READ_SECONDS = 30.0
DOWNLOAD_SECONDS = 30 * 60.0
BACK_OFF_SECONDS = (0.5, 1.0, 2.0)
LONGEST_WAIT_SECONDS = 15.0

_REDIRECTS = 5
_REDIRECTING = (301, 302, 303, 307, 308)
_HEADERS = {"User-Agent": f"crdtrack/{__version__}", "Accept": "*/*", "Accept-Encoding": "identity"}
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}
_CHUNK_BYTES = 64 * 1024
# A malformed URL or header is a ValueError.
_FAILURES = (OSError, HTTPError, ValueError)


class Response:
    """A reply whose body is unread. `body` and `discard` read it."""

    def __init__(self, url: str, raw: BaseHTTPResponse) -> None:
        self.url = url
        self.raw = raw
        self.status_code = raw.status
        self.headers = raw.headers

    def close(self) -> None:
        """A connection whose reply was read to its end is back in the pool, and stays open."""
        self.raw.close()
        self.raw.release_conn()


@dataclass(repr=False, eq=False)
class _Request:
    """It has no `repr`, since it holds credentials."""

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
        self._pools: dict[tuple[str, str | None], PoolManager] = {}
        self._busy_until = -math.inf
        self.tries_plain_http = access.plain_http or is_loopback(_hostname(f"//{host}"))

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        patience: float | None = None,
        form: Mapping[str, str] | None = None,
    ) -> Response:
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
        while self._pools:
            self._pools.popitem()[1].clear()

    def _wait_after(self, response: Response, pause: float) -> float | None:
        if response.status_code != HTTPStatus.TOO_MANY_REQUESTS and response.status_code < 500:
            return None
        asked = retry_after(response.headers.get("Retry-After"), datetime.now(UTC))
        if asked is not None and asked > LONGEST_WAIT_SECONDS:
            # Too long to wait. The other builds of this poll must not come back early either.
            self._busy_until = time.monotonic() + asked
            return None
        discard(response)
        return pause if asked is None else asked

    def _follow(self, request: _Request) -> Response:
        try:
            for _ in range(_REDIRECTS + 1):
                response = self._send(request)
                if response.status_code not in _REDIRECTING or "Location" not in response.headers:
                    return response
                discard(response)
                request = request.redirected(response.headers["Location"])
        except _FAILURES as error:
            # The cause is dropped: its text can hold a signed URL or a header.
            raise _translate(error, request.url, self._server) from None
        raise Unreachable(f"{self._server} redirects without end")

    def _send(self, request: _Request) -> Response:
        url = request.url
        loopback = is_loopback(_hostname(url))
        plain_allowed = self._access.plain_http or (self.tries_plain_http and loopback)
        if urlsplit(url).scheme != "https" and not plain_allowed:
            raise Unreachable(f"{self._server} points to {_host(url)} without TLS")
        # A user and password in the address are not sent, even to a proxy.
        address = parse_url(url)._replace(auth=None, fragment=None)
        if address.scheme not in ("http", "https"):
            raise ValueError("no scheme")
        raw = self._pool(address.scheme, None if loopback else _proxy_for(address.url)).urlopen(
            request.method,
            address.url,
            headers={**_HEADERS, **request.headers, **(_FORM if request.form else {})},
            body=urlencode(request.form) if request.form else None,
            timeout=Timeout(connect=CONNECT_SECONDS, read=request.patience or READ_SECONDS),
            retries=False,
            redirect=False,
            preload_content=False,
        )
        return Response(address.url, raw)

    def _pool(self, scheme: str, proxy: str | None) -> PoolManager:
        if (scheme, proxy) not in self._pools:
            trust: dict[str, Any] = {"ssl_context": self._trust} if scheme == "https" else {}
            if proxy:
                from requests.adapters import HTTPAdapter

                if proxy.lower().startswith("https:"):
                    trust["proxy_ssl_context"] = self._trust
                self._pools[scheme, proxy] = HTTPAdapter().proxy_manager_for(proxy, **trust)
            else:
                self._pools[scheme, proxy] = PoolManager(**trust)
        return self._pools[scheme, proxy]

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        return trusting_context(self._access.ca_file)


def _proxy_for(url: str) -> str | None:
    """The one that the environment names. requests knows every form that `no_proxy` may take."""
    from urllib.request import getproxies

    if not getproxies():
        return None
    from requests.utils import get_environ_proxies, select_proxy

    proxy: str | None = select_proxy(url, get_environ_proxies(url))
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


class NoConnection(Unreachable):
    """The server said nothing that we understand, so it may speak the other scheme."""


def body(response: Response) -> Chunks:
    deadline = time.monotonic() + DOWNLOAD_SECONDS
    download = f"the download from {_host(response.url)}"
    try:
        for chunk in response.raw.stream(_CHUNK_BYTES):
            if time.monotonic() > deadline:
                raise Unreachable(f"{download} is too slow")
            yield chunk
    except _FAILURES as error:
        stalled = any(isinstance(cause, TimeoutError) for cause in _causes(error))
        raise Unreachable(f"{download} {'stalled' if stalled else 'was cut short'}") from None
    finally:
        response.close()


def discard(response: Response) -> None:
    """Read a short body to its end, so that the connection can be used again."""
    with suppress(Unreachable):
        read_within(body(response), _CHUNK_BYTES)


def status(response: Response) -> str:
    """The status with its standard phrase, since the server's own could be any text."""
    try:
        return f"{response.status_code} {HTTPStatus(response.status_code).phrase}"
    except ValueError:
        return str(response.status_code)


def origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _translate(error: Exception, url: str, server: str) -> Unreachable:
    host = _host(url)
    if isinstance(error, ProxyError):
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

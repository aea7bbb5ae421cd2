"""The one door to python-bugzilla. Neither its exceptions nor the API key come back out."""

import re
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

from crdtrack.model.errors import BadInput, CrdtrackError, Refused, Unreachable
from crdtrack.tracker.bugzilla import errors
from crdtrack.tracker.bugzilla.client import Client, Flavour, Protocol
from crdtrack.tracker.bugzilla.session import Session, library_logs_withheld

T = TypeVar("T")

# Seconds before each further try of a read. A longer outage is left to the next run.
_PAUSES = (0.5, 1.0)
_LONGEST_PAUSE = 5.0


class Connection:
    """An `operation` also parses its reply. A `purpose` completes "could not ..."."""

    def __init__(
        self,
        url: str,
        api_key: str | None,
        timeout: float,
        protocol: Protocol,
        flavour: Flavour,
        pause: Callable[[float], None],
    ) -> None:
        self._site = _site_url(url)
        self._api_key = _usable_key(api_key)
        self._protocol = protocol
        self._flavour = flavour
        self._pause = pause
        self._session = Session(timeout)
        self._client: Client | None = None

    def read(self, purpose: str, operation: Callable[[Client], T]) -> T:
        return self._call(purpose, operation, _PAUSES)

    def write(self, purpose: str, operation: Callable[[Client], T]) -> T:
        """Sent once: Bugzilla would apply a repeat again."""
        self.read(purpose, lambda _connected: None)
        return self._call(purpose, operation, ())

    def check_key(self) -> None:
        """Upstream takes a key in Red Hat's header for no key at all, and says nothing."""
        if self._api_key and not self.read("check the API key", lambda client: client.logged_in):
            raise Refused(f"Bugzilla at {self._site} ignored the API key; check bugzilla.flavour")

    def unusable(self, purpose: str, what_happened: str) -> Unreachable:
        return Unreachable(errors.could_not(purpose, self._site, what_happened))

    def close(self) -> None:
        self._client = None
        self._session.close()

    def _call(self, purpose: str, operation: Callable[[Client], T], pauses: tuple[float, ...]) -> T:
        try:
            with library_logs_withheld():
                return operation(self._connected())
        except CrdtrackError:
            raise
        except Exception as error:  # On an odd reply the library can raise nearly anything.
            failure = errors.translate(error, self._site, purpose)
            wait = errors.seconds_until_worth_retrying(error)
        if not pauses or wait > _LONGEST_PAUSE:
            # Raised out here, so that not even __context__ leads to a URL with the key in it.
            raise failure
        self._pause(max(wait, pauses[0]))
        return self._call(purpose, operation, pauses[1:])

    def _connected(self) -> Client:
        if self._client is None:
            self._client = Client(
                self._site, self._api_key, self._protocol, self._flavour, self._session
            )
        return self._client


def _usable_key(api_key: str | None) -> str | None:
    """One read from a file usually ends in a newline."""
    key = (api_key or "").strip()
    if not re.fullmatch("[!-~]*", key):
        raise BadInput("the Bugzilla API key must be one word of ASCII; copy it again")
    return key or None


def _site_url(url: str) -> str:
    """Bugzilla's front page, given that or one of its API addresses."""
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    # Neither message repeats the URL: a wrong one is the likeliest to hold a secret.
    if not usable:
        raise BadInput("the Bugzilla URL must look like https://bugzilla.example.com")
    if "@" in parts.netloc or parts.query:
        raise BadInput("the Bugzilla URL must hold no user, password or query: use an API key")
    path = parts.path.rstrip("/")
    for endpoint in ("/rest", "/rest.cgi", "/xmlrpc.cgi"):
        path = path.removesuffix(endpoint)
    return f"{parts.scheme}://{parts.netloc}{path}"

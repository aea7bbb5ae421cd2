"""The one door to python-bugzilla. Neither its exceptions nor the API key come back out."""

from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

from bugzilla import Bugzilla

from crdtrack.model.errors import BadInput, CrdtrackError
from crdtrack.tracker.bugzilla.failures import translate
from crdtrack.tracker.bugzilla.session import Session, library_logs_withheld

T = TypeVar("T")


class Connection:
    def __init__(self, url: str, api_key: str | None, timeout: float) -> None:
        self._site = _site_url(url)
        # A key read from a file usually ends in a newline.
        self._api_key = (api_key or "").strip() or None
        self._session = Session(timeout)
        self._client: Bugzilla | None = None

    def call(self, purpose: str, operation: Callable[[Bugzilla], T]) -> T:
        """Run `operation`, which also parses its reply. `purpose` completes "could not ..."."""
        try:
            with library_logs_withheld():
                return operation(self._connected())
        except CrdtrackError:
            raise
        except Exception as error:  # On an odd reply the library can raise nearly anything.
            failure = translate(error, self._site, purpose)
        # Raised out here, so that not even __context__ leads to a URL with the key in it.
        raise failure

    def close(self) -> None:
        self._client = None
        self._session.close()

    def _connected(self) -> Bugzilla:
        if self._client is None:
            self._client = Bugzilla(
                f"{self._site}/rest/",
                api_key=self._api_key,
                force_rest=True,
                use_creds=False,
                requests_session=self._session,
            )
        return self._client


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

"""Calling python-bugzilla, and retelling its exceptions as ours.

The words are always our own. The library's hold URLs with the API key in them, and Bugzilla's can
quote a restricted bug.
"""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from math import inf
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlsplit
from xmlrpc.client import Fault

import requests
from bugzilla import Bugzilla, BugzillaError

from crdtrack.model.bugs import BugId
from crdtrack.model.errors import BadInput, CrdtrackError, Refused, Unreachable
from crdtrack.model.network import retry_after, with_retries
from crdtrack.model.text import one_line
from crdtrack.tls.adapter import TrustingAdapter, why_unanswered

INVALID_BUG = 100
NO_SUCH_BUG = 101
PRIVATE_BUG = 102

# Other codes are crashes, which can come after the commit: while sending mail, for one.
_REFUSAL_CODES = range(1, 100_000)

_ADVICE = {
    50: (
        "it demands a field that was not sent: give a sub-component, or any other field in "
        "bugzilla.new_bug_fields"
    ),
    51: (
        "it does not know a value that was sent; check the status against its workflow, or a "
        "new bug's component, version, target, severity and keywords against the product's"
    ),
    53: "it does not know a field that was sent; check bugzilla.release_field and new_bug_fields",
    INVALID_BUG: "that is not a bug number",
    NO_SUCH_BUG: "there is no such bug; check the number",
    PRIVATE_BUG: "the bug is private; add crdtrack's account to its groups or its CC list",
    106: "that product does not exist, or crdtrack's account may not file bugs in it",
    109: "crdtrack's account may not edit that product's bugs; add it to the product's groups",
    113: "crdtrack's account may not write private comments; add it to the insider group",
    114: "the comment is longer than this server allows",
    115: "crdtrack's account may not make that change; give it the editbugs group",
    120: "crdtrack's account may not put a bug of that product in that group",
    123: (
        "the status change is not allowed; check that crdtrack's account has the editbugs group "
        "and that the workflow permits the move"
    ),
    301: "crdtrack's account is disabled; ask a Bugzilla administrator",
    306: "the API key is wrong or revoked; put a valid one in CRDTRACK_BUGZILLA_API_KEY",
    410: "it requires a login; put an API key in CRDTRACK_BUGZILLA_API_KEY",
    32000: "if this is Red Hat's Bugzilla under another name, set bugzilla.flavour to redhat",
    32614: "its REST API has no such route; check bugzilla.url",
}


class CodedError(CrdtrackError):
    """An error of Bugzilla's own. The HTTP status says too little to branch on."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class Refusal(CodedError, Refused):
    pass


class Crash(CodedError, Unreachable):
    pass


def translate(error: Exception, site: str, purpose: str) -> CrdtrackError:
    is_bugzillas = isinstance(error, BugzillaError | Fault)
    code = BugzillaError.get_bugzilla_error_code(error) if is_bugzillas else None
    if not isinstance(code, int):
        return Unreachable(could_not(purpose, site, _what_happened(error)))
    if code not in _REFUSAL_CODES:
        return Crash(could_not(purpose, site, f"reported an internal error ({code})"), code)
    advice = _ADVICE.get(code, "try the same in its web pages to see why")
    return Refusal(f"Bugzilla at {site} refused to {purpose} (error {code}): {advice}", code)


def could_not(purpose: str, site: str, what_happened: str) -> str:
    return f"could not {purpose}: Bugzilla at {site} {what_happened}"


def seconds_until_worth_retrying(error: Exception) -> float:
    """Infinite for what will not pass by itself, and for a timeout, which was wait enough."""
    match error:
        case requests.HTTPError(response=requests.Response() as response):
            busy = response.status_code == requests.codes.too_many_requests
            return _retry_after(response) if busy or response.status_code >= 500 else inf
        case requests.Timeout() | requests.exceptions.SSLError():
            return inf
        case requests.ConnectionError() | requests.exceptions.ChunkedEncodingError():
            return 0
        case _:
            return inf


def _retry_after(response: requests.Response) -> float:
    return retry_after(response.headers.get("Retry-After"), datetime.now(UTC)) or 0


def _what_happened(error: Exception) -> str:
    match error:
        case Fault():
            return "reported an internal error"
        case requests.HTTPError(response=requests.Response() as response):
            return _describe_status(response)
        case requests.RequestException():
            return why_unanswered(error)
        case _:
            return "sent something other than its API's reply; check bugzilla.url if this persists"


def _describe_status(response: requests.Response) -> str:
    answered = f"answered HTTP {response.status_code}"
    if response.is_redirect:
        return f"{answered}, a redirect{_destination(response)}; put its own URL in bugzilla.url"
    if response.status_code == requests.codes.not_found:
        return f"{answered}; check bugzilla.url"
    return answered


def _destination(redirect: requests.Response) -> str:
    """Only the origin: a login page's address often repeats ours, key and all."""
    try:
        target = urlsplit(redirect.headers["Location"])
    except ValueError:
        return ""
    return f" to {target.scheme}://{one_line(target.hostname)}" if target.hostname else ""


log = logging.getLogger(__name__)
# urllib3 logs whole URLs, where upstream Bugzilla wants the key. python-bugzilla logs what it
# sends and what it cannot parse, for restricted bugs too.
_TALKATIVE_LOGGERS = (
    "bugzilla._backendrest",
    "bugzilla._backendxmlrpc",
    "bugzilla.base",
    "bugzilla.bug",
    "urllib3.connection",
    "urllib3.connectionpool",
    "urllib3.poolmanager",
    "urllib3.response",
    "urllib3.util.retry",
)
# Bugzilla sends control characters as it stored them, which no XML parser takes. One in anybody's
# comment would hide all of that bug's comments, and one in a whiteboard a whole page of bugs.
_NOT_XML = re.compile(
    rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]|&#x0*(?i:[0-8bcef]|1[0-9a-f]);"
)
_calling_bugzilla = ContextVar("calling_bugzilla", default=False)
Protocol = Literal["rest", "xmlrpc"]
Flavour = Literal["auto", "upstream", "redhat"]
Params = dict[str, Any]
_ENDPOINTS = {"rest": "rest/", "xmlrpc": "xmlrpc.cgi"}
T = TypeVar("T")
# Seconds before each further try of a read. A longer outage is left to the next run.
_PAUSES = (0.5, 1.0)
_LONGEST_PAUSE = 5.0


@contextmanager
def library_logs_withheld() -> Iterator[None]:
    """Drop the libraries' records from this thread. Other threads log as before."""
    for name in _TALKATIVE_LOGGERS:
        logging.getLogger(name).addFilter(_not_calling_bugzilla)
    token = _calling_bugzilla.set(True)
    try:
        yield
    finally:
        _calling_bugzilla.reset(token)


def _not_calling_bugzilla(_record: logging.LogRecord) -> bool:
    return not _calling_bugzilla.get()


class Session(requests.Session):
    """Proxies and CA bundles still come from the environment; credentials never do."""

    def __init__(self, timeout: float) -> None:
        super().__init__()
        self._timeout = timeout
        self.mount("https://", TrustingAdapter())
        # With no auth of its own, requests would look for one in ~/.netrc.
        self.auth = lambda request: request

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        options["timeout"] = self._timeout
        response = super().send(request, **options)
        log.debug("%s %s: %s", request.method, urlsplit(request.url).path, response.status_code)
        if response.is_redirect:
            raise requests.HTTPError(response=response)
        if request.headers.get("Content-Type") == "text/xml":
            response._content = _NOT_XML.sub(b"", response.content)
        return response

    def get_redirect_target(self, resp: requests.Response) -> None:
        """Follow none: it could take the key to another host, or turn an update into a GET."""


class Client(Bugzilla):  # type: ignore[misc]
    """Bugs come as Bugzilla sent them.

    The library's own reads rename Red Hat's fields, cut its lists to one item, fetch every comment
    and fail a whole page for one odd bug.
    """

    def __init__(
        self,
        site: str,
        api_key: str | None,
        protocol: Protocol,
        flavour: Flavour,
        session: requests.Session,
    ) -> None:
        self._flavour = flavour
        super().__init__(
            f"{site}/{_ENDPOINTS[protocol]}",
            api_key=api_key,
            force_rest=protocol == "rest",
            force_xmlrpc=protocol == "xmlrpc",
            use_creds=False,
            requests_session=session,
        )

    @property
    def is_red_hat(self) -> bool:
        return bool(self._is_redhat_bugzilla)

    def raw_bug(self, bug_id: BugId, fields: list[str]) -> Any:
        return self._backend.bug_get([bug_id], [], {"include_fields": fields})

    def raw_search(self, params: Params) -> Any:
        return self._backend.bug_search({name: self._sent(each) for name, each in params.items()})

    def raw_products(self, params: Params) -> Any:
        if self.is_rest():
            return self._backend._get("/product", params)
        return self._proxy.Product.get(params)

    def raw_time(self) -> Any:
        return self._backend._get("/time") if self.is_rest() else self._proxy.Bugzilla.time()

    def _sent(self, value: object) -> object:
        """A time in any other form would be read in the server's zone."""
        if not isinstance(value, datetime):
            return value
        moment = value.astimezone(UTC)
        return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if self.is_rest() else moment

    def _detect_is_redhat_bugzilla(self) -> bool:
        if self._flavour == "auto":
            return bool(super()._detect_is_redhat_bugzilla())
        return self._flavour == "redhat"


class _Failure(NamedTuple):
    error: CrdtrackError
    wait: float


def _wait_after(outcome: object, pause: float) -> float | None:
    if isinstance(outcome, _Failure) and outcome.wait <= _LONGEST_PAUSE:
        return max(outcome.wait, pause)
    return None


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
        return Unreachable(could_not(purpose, self._site, what_happened))

    def close(self) -> None:
        self._client = None
        self._session.close()

    def _call(self, purpose: str, operation: Callable[[Client], T], pauses: tuple[float, ...]) -> T:
        def attempt() -> T | _Failure:
            try:
                with library_logs_withheld():
                    return operation(self._connected())
            except CrdtrackError:
                raise
            except Exception as error:  # On an odd reply the library can raise nearly anything.
                wait = seconds_until_worth_retrying(error)
                return _Failure(translate(error, self._site, purpose), wait)

        outcome = with_retries(attempt, _wait_after, pauses, self._pause)
        if isinstance(outcome, _Failure):
            # Raised out here, so that not even __context__ leads to a URL with the key in it.
            raise outcome.error
        return outcome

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

"""HTTP for python-bugzilla, without the defaults that would hang us or spill the API key."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

import requests

from crdtrack.tls import TrustingAdapter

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

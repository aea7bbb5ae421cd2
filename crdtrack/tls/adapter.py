"""The same trust for a session of requests, which `check` and `diff` take too long to import."""

import ssl
from functools import cached_property
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from crdtrack.tls import client_context


class TrustingAdapter(HTTPAdapter):
    """Adds the system's authorities to those that requests brings."""

    @cached_property
    def _context(self) -> ssl.SSLContext:
        return client_context()

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **kwargs)
        return host, {**pool, "ssl_context": self._context} if host["scheme"] == "https" else pool


def why_unanswered(error: requests.RequestException) -> str:
    """Completes "the server ...". The library's own words hold the URL, and any secret in it."""
    match error:
        case requests.Timeout():
            return "did not answer in time"
        case requests.exceptions.SSLError():
            return "failed the TLS handshake; a private CA goes in REQUESTS_CA_BUNDLE"
        case requests.exceptions.ProxyError():
            return "could not be reached through the proxy"
        case _:
            return "could not be reached, or hung up before it had answered"

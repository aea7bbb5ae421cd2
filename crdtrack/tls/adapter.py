"""The same trust for a session of requests, which `check` and `diff` take too long to import."""

import ssl
from functools import cached_property
from typing import Any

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

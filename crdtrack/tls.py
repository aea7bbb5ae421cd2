"""Which servers are trusted: those that Go's clients, such as kubectl and podman, trust."""

import ssl
from functools import cached_property
from pathlib import Path
from typing import Any

from requests.adapters import HTTPAdapter

from crdtrack.model.errors import Unreachable


def client_context(only_ca_file: str | None = None) -> ssl.SSLContext:
    """Verifies the chain and the host name, against the system's authorities or only these."""
    context = ssl.create_default_context(cafile=only_ca_file)
    # Go ends a chain at any certificate that it was given, even an intermediate.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # From 3.13, Python also demands extensions that Go does not, such as a root's key usage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


class TrustingAdapter(HTTPAdapter):
    """Adds the system's authorities and `ca_file` to those that requests brings.

    `verify=FILE` would replace those, and a private registry's storage is often public.
    """

    def __init__(self, ca_file: Path | None = None) -> None:
        super().__init__()
        self._ca_file = ca_file

    @cached_property
    def _context(self) -> ssl.SSLContext:
        context = client_context()
        if self._ca_file:
            try:
                context.load_verify_locations(self._ca_file)
            except OSError as error:
                raise Unreachable(f"{self._ca_file} is not a readable PEM certificate") from error
        return context

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **kwargs)
        return host, {**pool, "ssl_context": self._context} if host["scheme"] == "https" else pool

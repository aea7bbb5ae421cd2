"""Which servers are trusted: those that Go's clients, such as kubectl and podman, trust."""

import os
import ssl
from pathlib import Path

from crdtrack.model.errors import Unreachable


def client_context(only_ca_file: str | None = None) -> ssl.SSLContext:
    """Verifies the chain and the host name, against the system's authorities or only these."""
    context = ssl.create_default_context(cafile=only_ca_file)
    # Go ends a chain at any certificate that it was given, even an intermediate.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # From 3.13, Python also demands extensions that Go does not, such as a root's key usage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def trusting_context(ca_file: Path | None) -> ssl.SSLContext:
    """Trusts the system's authorities, those that requests would, and `ca_file`.

    `ca_file` does not replace the others, since a private registry's storage is often public.
    """
    import certifi

    context = client_context()
    bundle = os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("CURL_CA_BUNDLE") or certifi.where()
    for path in (Path(each) for each in (bundle, ca_file) if each):
        try:
            if path.is_dir():
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(path)
        except OSError as error:
            raise Unreachable(f"{path} is not a readable PEM certificate") from error
    return context

"""How to reach a registry."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RegistryAccess:
    auth_file: Path | None = None
    """A pull secret. Without one, requests are anonymous."""
    ca_file: Path | None = None
    """PEM certificates to trust beside the usual ones."""
    plain_http: bool = False
    """Allow HTTP without TLS to hosts other than loopback."""

    @classmethod
    def from_environment(cls) -> "RegistryAccess":
        auth_file = os.environ.get("REGISTRY_AUTH_FILE")
        return cls(auth_file=Path(auth_file) if auth_file else None)

"""Finds a repository's credentials in a pull secret."""

import base64
from pathlib import Path

from crdtrack.model.errors import Unreachable
from crdtrack.sources.documents import json_object, text_at, value_at
from crdtrack.sources.errors import reason
from crdtrack.sources.references import RepositoryName


def basic_authorization(auth_file: Path, repository: RepositoryName) -> str | None:
    """The header's value. A faulty secret is `Unreachable`: it can be mended, the image is fine."""
    try:
        auths = value_at(json_object(auth_file.read_bytes()), "auths")
    except OSError as error:
        raise Unreachable(f"the pull secret {auth_file} is unreadable ({reason(error)})") from error
    if not isinstance(auths, dict):
        raise Unreachable(f'the pull secret {auth_file} is not JSON with an "auths" object')

    for key in _keys_for(repository, list(auths)):
        try:
            credentials = _credentials(auths[key])
        except ValueError:
            cause = f"the entry for {key} in {auth_file} is not base64 of USER:PASSWORD"
            raise Unreachable(cause) from None
        if credentials:
            return f"Basic {base64.b64encode(credentials).decode()}"
    return None


def _keys_for(repository: RepositoryName, keys: list[str]) -> list[str]:
    """The longest path first, then the host, then Docker's old `https://HOST/v1/`."""
    parts = str(repository).split("/")
    scopes = ["/".join(parts[:length]) for length in range(len(parts), 0, -1)]
    scoped = [key for scope in scopes for key in keys if key.rstrip("/") == scope]
    urls = [key for key in keys if key.partition("://")[2].partition("/")[0] == repository.host]
    return scoped + urls


def _credentials(entry: object) -> bytes | None:
    if encoded := text_at(entry, "auth"):
        credentials = base64.b64decode(encoded)
        if b":" not in credentials:
            raise ValueError("no password")
        return credentials
    user, password = text_at(entry, "username"), text_at(entry, "password")
    return f"{user}:{password}".encode() if user and password else None

"""Finds a repository's credentials in pull secrets.

A faulty secret is `Unreachable`: it can be mended, and the image is fine.
"""

import base64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crdtrack.model.errors import Unreachable
from crdtrack.schema.documents import value_at
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.documents import json_object, text_at
from crdtrack.sources.errors import reason
from crdtrack.sources.images.names import RepositoryName, usual_host


@dataclass(frozen=True)
class Credentials:
    authorization: str | None = field(repr=False)
    """The header's value, if any were found."""
    refusal: str
    """What to say if the registry does not let us in."""


def find_credentials(access: RegistryAccess, repository: RepositoryName) -> Credentials:
    """From the first file that has an entry for the repository."""
    lacks = []
    for path in (access.auth_file,) if access.auth_file else access.usual_auth_files:
        secret = _read(path, required=access.auth_file is not None)
        if secret is None:
            continue
        if authorization := _authorization(secret.get("auths") or {}, repository, path):
            return Credentials(authorization, f"the registry refused the credentials in {path}")
        if secret.get("credsStore") or value_at(secret, "credHelpers", repository.host):
            lacks.append(f"{path} leaves it to a credential helper, which crdtrack does not run")
        else:
            lacks.append(f"{path} has none for it")
    lack = ", and ".join(lacks) or "no pull secret was given; REGISTRY_AUTH_FILE can name one"
    return Credentials(None, f"the registry wants a login, and {lack}")


def _read(path: Path, *, required: bool) -> dict[str, Any] | None:
    try:
        data = path.read_bytes()
    except OSError as error:
        # In a container, the usual places are often another user's.
        if not required and isinstance(
            error, FileNotFoundError | NotADirectoryError | PermissionError
        ):
            return None
        raise Unreachable(f"the pull secret {path} is unreadable ({reason(error)})") from error
    secret = json_object(data if required or data.strip() else b"{}")
    # Docker's file holds its other settings too, and need have no logins.
    if secret is None or not isinstance(secret.get("auths"), dict if required else dict | None):
        raise Unreachable(f'the pull secret {path} is not JSON with an "auths" object')
    return secret


def _authorization(auths: dict[str, Any], repository: RepositoryName, path: Path) -> str | None:
    for key in _keys_for(repository, list(auths)):
        try:
            credentials = _credentials(auths[key])
        except ValueError:
            cause = f"the entry for {key} in {path} is not base64 of USER:PASSWORD"
            raise Unreachable(cause) from None
        if credentials:
            return f"Basic {base64.b64encode(credentials).decode()}"
    return None


def _keys_for(repository: RepositoryName, keys: list[str]) -> list[str]:
    """The longest path first, then the host, then Docker's old `https://HOST/v1/`."""
    scoped = [key for scope in repository.prefixes() for key in keys if key.rstrip("/") == scope]
    host = usual_host(repository.host)
    urls = [key for key in keys if usual_host(key.partition("://")[2].partition("/")[0]) == host]
    return scoped + urls


def _credentials(entry: object) -> bytes | None:
    if encoded := text_at(entry, "auth"):
        credentials = base64.b64decode(encoded)
        if b":" not in credentials:
            raise ValueError("no password")
        return credentials
    user, password = text_at(entry, "username"), text_at(entry, "password")
    return f"{user}:{password}".encode() if user and password else None

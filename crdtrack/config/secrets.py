"""Secrets, from the environment or from files. No message here ever quotes one."""

import base64
import os
from pathlib import Path

from crdtrack.model.errors import BadInput

BUGZILLA_KEY_VARIABLE = "CRDTRACK_BUGZILLA_API_KEY"
_SHORTEST_SIGNING_KEY = 16


def read_secret(variable: str | None, file: Path | None) -> str | None:
    if file is None:
        return os.environ.get(variable or "", "").strip() or None
    try:
        return file.read_text(encoding="utf-8-sig").strip() or None
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from None
    except UnicodeError:
        raise BadInput(f"{file}: not UTF-8 text") from None


def signing_key(secret: str, origin: str) -> bytes:
    """Decode a Standard Webhooks secret strictly: the library would skip what is not base64."""
    encoded = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_SIGNING_KEY:
        raise BadInput(
            f"the webhook secret in {origin} is not the base64 of at least "
            f'{_SHORTEST_SIGNING_KEY} bytes; make one with: echo "whsec_$(openssl rand -base64 32)"'
        )
    return key

"""Looking into other people's JSON, which may have any shape."""

import json
from typing import Any

from crdtrack.schema.documents import value_at


def json_object(data: bytes) -> dict[str, Any] | None:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def text_at(document: object, *keys: str) -> str | None:
    value = value_at(document, *keys)
    return value if isinstance(value, str) and value else None

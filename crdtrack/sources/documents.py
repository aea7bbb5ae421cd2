"""Looking into other people's JSON, which may have any shape."""

import json
from typing import Any

from crdtrack.model.errors import BadInput
from crdtrack.schema.documents import MAX_VALUES, TOO_MANY_VALUES, value_at


def json_object(data: bytes) -> dict[str, Any] | None:
    """None if it is none. Raises BadInput rather than parse more values than memory holds."""
    if sum(map(data.count, b",[{")) > MAX_VALUES:
        raise BadInput(TOO_MANY_VALUES)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def text_at(document: object, *keys: str) -> str | None:
    value = value_at(document, *keys)
    return value if isinstance(value, str) and value else None

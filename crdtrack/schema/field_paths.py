"""The paths into a schema that selectable fields and CEL rules give: `.spec.size`, `['a.b']`."""

import re

from crdtrack.schema.crd import Schema

_TOKEN = r"(?s)'.*?(?:(?<!\\)'|\Z)|[.\[\]]|[^.\[\]]+"
_ESCAPES = dict(zip("abfnrtv'\\", "\a\b\f\n\r\t\v'\\", strict=True))


def field_names(path: str, *, brackets: bool) -> list[str] | None:
    """None if the path is malformed."""
    tokens = iter(re.findall(_TOKEN, path))
    names = []
    for token in tokens:
        name = next(tokens, None)
        if token == "[" and brackets and name and next(tokens, None) == "]":
            name = _unquoted(name)
        elif token != ".":
            return None
        if name is None:
            return None
        names.append(name)
    return names


def schema_at(schema: Schema, names: list[str]) -> Schema | None:
    """None if the schema has no such field."""
    for name in names:
        if "properties" in schema:
            if name not in schema["properties"]:
                return None
            schema = schema["properties"][name]
        elif "additionalProperties" in schema:
            values = schema["additionalProperties"]
            schema = values if isinstance(values, dict) else {}
        else:
            return None
    return schema


def _unquoted(token: str) -> str | None:
    if len(token) < 2 or token[0] != "'" or token[-1] != "'":
        return None
    try:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES[escape[1]], token[1:-1])
    except KeyError:
        return None

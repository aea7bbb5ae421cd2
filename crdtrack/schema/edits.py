"""Where two documents differ, whatever their layout and key order."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

ABSENT: Any = object()


@dataclass(frozen=True)
class Edit:
    field: str
    before: Any
    """`ABSENT` if the field was added."""
    after: Any
    """`ABSENT` if it was removed."""


def edits_between(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Edit]:
    pending: list[tuple[str, Any, Any]] = [("", old, new)]
    while pending:
        field, before, after = pending.pop()
        was, now = _parts(before), _parts(after)
        if was is not None and now is not None and type(before) is type(after):
            pending += [
                (field + step, was.get(step, ABSENT), now.get(step, ABSENT))
                for step in sorted(was.keys() | now.keys(), reverse=True)
            ]
        elif before is ABSENT or after is ABSENT or _spelt(before) != _spelt(after):
            yield Edit(field.removeprefix("."), before, after)


def _parts(value: Any) -> dict[str, Any] | None:
    """A list of named things, such as versions, is paired by name. Other lists count as whole."""
    if isinstance(value, dict):
        return {f".{key}": part for key, part in value.items()}
    if not isinstance(value, list):
        return None
    named = {
        f"[{part['name']}]": part for part in value if isinstance(part, dict) and "name" in part
    }
    return named if named and len(named) == len(value) else None


def _spelt(value: Any) -> str:
    """In Python, 1 equals True."""
    return json.dumps(value, sort_keys=True)

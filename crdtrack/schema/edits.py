"""Edits to JSON documents: finding where two differ, and applying a JSON Patch."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from crdtrack.schema.objects.values import same, shown

ABSENT: Any = object()
_OPERATIONS = ("add", "remove", "replace", "test")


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


class PatchError(Exception):
    pass


def patched(document: Any, patches: Any) -> Any:
    """A copy that shares all it can with `document`, so that work cached for a part is kept."""
    if not isinstance(patches, list):
        raise PatchError("it must be a list of operations")
    for patch in patches:
        if not (isinstance(patch, dict) and patch.get("op") in _OPERATIONS):
            raise PatchError(f"each operation needs an `op`, one of {', '.join(_OPERATIONS)}")
        path = patch.get("path")
        if not (isinstance(path, str) and path.startswith("/")):
            raise PatchError(f"the path {shown(path)} must start with a slash")
        steps = [step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:]]
        document = _applied(document, steps, patch)
    return document


def _applied(holder: Any, steps: list[str], patch: dict[str, Any]) -> Any:
    step, *rest = steps
    adds = patch["op"] == "add" and not rest
    key = _key(holder, step, adds=adds)
    if key is None:
        raise PatchError(f"there is no {shown(step)} on the way to {shown(patch['path'], 300)}")
    copy = holder.copy()
    if rest:
        copy[key] = _applied(holder[key], rest, patch)
    elif patch["op"] == "remove":
        del copy[key]
    elif patch["op"] == "test":
        if not same(holder[key], patch.get("value")):
            raise PatchError(f"{shown(patch['path'], 300)} has another value")
    elif adds and isinstance(holder, list):
        copy.insert(key, patch.get("value"))
    else:
        copy[key] = patch.get("value")
    return copy


def _key(holder: Any, step: str, *, adds: bool) -> str | int | None:
    if isinstance(holder, dict):
        return step if adds or step in holder else None
    if not (isinstance(holder, list) and re.fullmatch("-|[0-9]{1,9}", step)):
        return None
    index = len(holder) if step == "-" else int(step)
    return index if index < len(holder) + adds else None

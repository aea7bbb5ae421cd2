"""JSON Patch as OpenShift's tests use it: `add`, `remove`, `replace` and `test`."""

import re
from typing import Any

from crdtrack.schema.objects.values import same, shown

_OPERATIONS = ("add", "remove", "replace", "test")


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

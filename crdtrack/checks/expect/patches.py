"""`initialCRDPatches`, as the yaml-patch library of OpenShift's runner applies them.

They are JSON patches, but a step of a path may be `name=v1`. That stands for every object,
at any depth from there, whose `name` is `v1`.
"""

from collections.abc import Iterator
from typing import Any

from crdtrack.schema.edits import PatchError, patched
from crdtrack.schema.objects.values import shown

_Place = tuple[str, Any]
"""A JSON pointer, and the value there, or None."""


def with_patches(document: Any, patches: Any) -> Any:
    """Raises PatchError."""
    if not isinstance(patches, list):
        raise PatchError("it must be a list of operations")
    for patch in patches:
        document = patched(document, _expanded(patch, document))
    return document


def _expanded(patch: Any, document: Any) -> list[Any]:
    path = patch.get("path") if isinstance(patch, dict) else None
    if not (isinstance(path, str) and path.startswith("/") and "=" in path):
        return [patch]
    places: list[_Place] = [("", document)]
    for step in path.split("/")[1:]:
        places = [found for place in places for found in _followed(place, step)]
    if not places:
        raise PatchError(f"nothing matches {shown(path, 300)}")
    # From the end, so that removing an item does not move those that are yet to be patched.
    return [patch | {"path": pointer} for pointer, _ in reversed(places)]


def _followed(place: _Place, step: str) -> Iterator[_Place]:
    if step.count("=") == 1:
        key, _, wanted = step.replace("~1", "/").replace("~0", "~").partition("=")
        yield from _matching(place, key, wanted)
    else:
        pointer = f"{place[0]}/{step}"
        yield pointer, dict(_inside(place)).get(pointer)


def _matching(place: _Place, key: str, wanted: str) -> Iterator[_Place]:
    if isinstance(place[1], dict) and place[1].get(key) == wanted:
        yield place
    else:
        for inner in _inside(place):
            yield from _matching(inner, key, wanted)


def _inside(place: _Place) -> Iterator[_Place]:
    pointer, value = place
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}", item

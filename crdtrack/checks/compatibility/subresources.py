"""The status and scale subresources of one version."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from crdtrack.checks.compatibility.changes import Change, Impact, remark, transition
from crdtrack.checks.compatibility.examples import Examples
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.checks.compatibility.site import Site
from crdtrack.schema.objects.values import type_of


def subresource_changes(
    root: Site, old: dict[str, Any], new: dict[str, Any], field_of: Callable[[str], str]
) -> Iterator[Change]:
    for key in ("status", "scale"):
        field = field_of(key)
        if key in old and key not in new:
            text = f"The {key} subresource was removed, so requests to `/{key}` get 404."
            yield Change("subresource-removed", Impact.BREAKING, text, field=field)
        elif key in old:
            yield from _scale_changes(old[key], new[key], field)
        elif key == "status" and key in new and root.old.field(key):
            text = "The status subresource was added, so a status sent with the object is lost."
            victims = root.victims(partial(_with_status, root.old))
            change = root.change("status-subresource-added", Impact.BREAKING, text, victims=victims)
            yield replace(change, path="status", field=field)
        elif key in new:
            yield remark(f"The {key} subresource was added", field)
    for setting, path in new.get("scale", {}).items():
        if setting not in old.get("scale", {}):
            yield from _scale_conflicts(root, setting, path, field_of("scale"))


def _scale_changes(old: dict[str, str], new: dict[str, str], field: str) -> Iterator[Change]:
    for key in old | new:
        change = transition(f"scale.{key}", old.get(key), new.get(key))
        if key not in old:
            yield remark(change, f"{field}.{key}")
        elif old[key] != new.get(key):
            text = f"{change}, so `/scale` no longer means the same."
            yield Change("scale-changed", Impact.BREAKING, text, field=f"{field}.{key}")


def _scale_conflicts(site: Site, setting: str, path: str, field: str) -> Iterator[Change]:
    """Every write is held to the type that `/scale` needs, whatever the schema allows."""
    for name in path.removeprefix(".").split("."):
        if name not in site.old.fields:
            return
        site = site.at(site.place.of_field(name, site.old.fields[name]), site.old.fields[name])
    needed = "string" if setting == "labelSelectorPath" else "integer"
    victims = site.victims(
        lambda examples: examples.likely(site.old),
        lambda value: value is not None and type_of(value) != needed,
    )
    if site.finds(victims):
        text = f"`scale.{setting}` now names the field, so only {needed}s are accepted."
        change = site.change("scale-conflicts", Impact.BREAKING, text, victims=victims)
        yield replace(change, field=f"{field}.{setting}")


def _with_status(root: Shape, examples: Examples) -> Iterator[Any]:
    for status in sorted(examples.some(root.field("status"), 2), key=lambda value: not value):
        yield from examples.objects(root, {"status": status})

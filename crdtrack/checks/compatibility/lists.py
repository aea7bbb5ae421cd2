"""List and map types: which items may repeat, and how server-side apply merges them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from crdtrack.checks.compatibility.changes import Change, Impact, transition
from crdtrack.checks.compatibility.examples import Examples
from crdtrack.checks.compatibility.hints import Hints
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.checks.compatibility.site import Site
from crdtrack.schema.extensions import LIST_KEYS, LIST_TYPE, MAP_TYPE
from crdtrack.schema.objects.list_types import duplicates
from crdtrack.schema.objects.values import identity

_MERGES = "so server-side apply merges it differently; whether a client minds cannot be decided."


def list_changes(site: Site) -> Iterator[Change]:
    old, new = site.old, site.new
    before, after = _list_type(old), _list_type(new)
    if before != after:
        keyword = LIST_TYPE
        change = transition(keyword, before, after)
    elif set(old.list_keys or ()) != set(new.list_keys or ()):
        keyword = LIST_KEYS
        change = transition(keyword, old.list_keys, new.list_keys)
    elif old.list_keys is None and new.list_keys is not None:
        keyword = "uniqueItems"
        change = transition(keyword, None, True)
    else:
        return
    if _may_repeat(old, new):
        victims = site.victims(partial(_lists_with_twins, old, new), partial(_has_twins, site))
        if site.is_plain or site.finds(victims):
            twins = "items with the same keys" if new.list_keys else "repeated items"
            text = f"{change}, so lists with {twins} are rejected."
            yield site.change("duplicates-rejected", Impact.BREAKING, text, keyword, victims)
        else:
            text = f"{change}; whether an old list could hold duplicates cannot be decided."
            yield site.change("duplicates-rejected", Impact.UNDECIDED, text, keyword)
    elif keyword != "uniqueItems":
        yield site.change("merge-changed", Impact.UNDECIDED, f"{change}, {_MERGES}", keyword)


def map_changes(site: Site) -> Iterator[Change]:
    before, after = (shape.schema.get(MAP_TYPE, "granular") for shape in (site.old, site.new))
    if before != after:
        text = f"{transition(MAP_TYPE, before, after)}, {_MERGES}"
        yield site.change("merge-changed", Impact.UNDECIDED, text, MAP_TYPE)


def _list_type(shape: Shape) -> str:
    return str(shape.schema.get(LIST_TYPE, "atomic"))


def _may_repeat(old: Shape, new: Shape) -> bool:
    """Whether two items of an old list can be the same to the new one."""
    if new.list_keys is None or old.sizes("array")[1] < 2:
        return False
    if old.list_keys is None:
        return True
    if not new.list_keys:
        return False
    telling = old.list_keys or (old.items.fields if old.items.rest is None else None)
    return telling is None or not set(telling) <= set(new.list_keys)


def _lists_with_twins(old: Shape, new: Shape, examples: Examples) -> Iterator[list[Any]]:
    others = tuple(
        name for name in old.list_keys or old.items.fields if name not in (new.list_keys or ())
    )
    for item in examples.some(old.items):
        for twin in examples.some(old.items, 8, Hints(others)):
            yield from examples.lists(old, 2, [item, twin])


def _has_twins(site: Site, items: list[Any]) -> bool:
    stored = site.stored(items)
    return any(duplicates(stored, site.new.schema)) or len(set(map(identity, stored))) < len(stored)

"""Which stored value an update's value replaces, and whether it changed."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import LIST_KEYS, LIST_TYPE
from crdtrack.schema.objects.values import identity, same, schema_of_field, schema_of_items


def old_items(old: Any, schema: Schema) -> Callable[[Any], Any]:
    """Finds the old item with a new item's keys. Only the items of a map list have one."""
    names = schema.get(LIST_KEYS) if schema.get(LIST_TYPE) == "map" else None
    if not (names and isinstance(old, list)):
        return lambda item: None
    by_key = {_key(item, names): item for item in reversed(old)}
    by_key.pop(None, None)
    return lambda item: by_key.get(_key(item, names))


def _key(item: Any, names: list[str]) -> Hashable:
    if not isinstance(item, dict):
        return None
    values = [item.get(name) for name in names]
    return (
        None if any(isinstance(each, dict | list | None) for each in values) else identity(values)
    )


class Pair:
    """A new value with the old one at its place."""

    def __init__(self, new: Any, old: Any, schema: Schema) -> None:
        self.new = new
        self.old = old
        self._schema = schema
        self._inside: dict[str | int, Pair | None] = {}

    def field(self, name: str) -> "Pair | None":
        if name not in self._inside:
            sides = self.new, self.old
            in_both = all(isinstance(side, dict) and name in side for side in sides)
            schema = schema_of_field(self._schema, name) if in_both else None
            found = None if schema is None else Pair(self.new[name], self.old[name], schema)
            self._inside[name] = found
        return self._inside[name]

    def item(self, index: int) -> "Pair | None":
        if index not in self._inside:
            new, schema = self.new[index], schema_of_items(self._schema)
            old = self._old_item(new)
            self._inside[index] = None if old is None or schema is None else Pair(new, old, schema)
        return self._inside[index]

    @cached_property
    def unchanged(self) -> bool:
        """A map list may change its order. A field without a schema always counts as changed."""
        new, old = self.new, self.old
        if isinstance(new, dict) and isinstance(old, dict):
            inside = map(self.field, new)
        elif type(new) is type(old) is list and self._schema.get(LIST_TYPE) == "map":
            inside = map(self.item, range(len(new)))
        else:
            return same(new, old)
        return len(new) == len(old) and all(pair and pair.unchanged for pair in inside)

    @cached_property
    def _old_item(self) -> Callable[[Any], Any]:
        return old_items(self.old, self._schema)

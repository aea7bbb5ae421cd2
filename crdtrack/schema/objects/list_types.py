"""Lists that are sets, or maps by some keys, hold nothing twice."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import LIST_KEYS, LIST_TYPE
from crdtrack.schema.objects.values import Invalid, identity, placed_values, shown


def duplicates(value: Any, schema: Schema) -> Iterator[Invalid]:
    for items, stated, path in placed_values(value, schema):
        if not isinstance(items, list):
            continue
        if stated.get(LIST_TYPE) == "set":
            yield from _repeats(items, path, "item")
        elif stated.get(LIST_TYPE) == "map":
            yield from _map_errors(items, stated.get(LIST_KEYS) or [], path)


def _map_errors(items: list[Any], names: list[str], path: str) -> Iterator[Invalid]:
    for index, item in enumerate(items):
        if not isinstance(item, dict | None):
            yield Invalid(f"{path}[{index}]", LIST_TYPE, "must be an object, as in any map list")
            return
    keys = [{name: item[name] for name in names if item and name in item} for item in items]
    yield from _repeats(keys, path, "key")


def _repeats(items: list[Any], path: str, noun: str) -> Iterator[Invalid]:
    seen: Counter[Any] = Counter()
    for index, item in enumerate(items):
        seen[key := identity(item)] += 1
        if seen[key] == 2:
            yield Invalid(f"{path}[{index}]", LIST_TYPE, f"repeats the {noun} {shown(item)}")

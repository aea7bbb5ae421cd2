"""Lists that are sets, or maps by some keys, hold nothing twice."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import eras
from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import LIST_KEYS, LIST_TYPE
from crdtrack.schema.objects import changes
from crdtrack.schema.objects.values import Invalid, Place, identity, places_with, shown
from crdtrack.schema.objects.wording import INVALID, field_error


def duplicates(
    value: Any, schema: Schema, kubernetes: KubernetesVersion = eras.NEWEST
) -> Iterator[Invalid]:
    if changes.era_of(kubernetes) < changes.LIST_TYPES_ENFORCED:
        return
    for place in places_with(LIST_TYPE, value, schema):
        if not isinstance(place.value, list):
            continue
        if place.schema[LIST_TYPE] == "set":
            yield from _repeats(place.value, place, "item", kubernetes)
        elif place.schema[LIST_TYPE] == "map":
            yield from _map_errors(place, kubernetes)


def _map_errors(place: Place, kubernetes: KubernetesVersion) -> Iterator[Invalid]:
    for index, item in enumerate(place.value):
        if not isinstance(item, dict | None):
            detail = "must be an object for an array of list-type map"
            said = field_error(f"{place.field}[{index}]", INVALID, item, detail, kubernetes)
            message = "must be an object, as in any map list"
            yield Invalid(f"{place.path}[{index}]", LIST_TYPE, message, (said,))
            return
    names = place.schema.get(LIST_KEYS) or []
    keys = [{name: item[name] for name in names if item and name in item} for item in place.value]
    yield from _repeats(keys, place, "key", kubernetes)


def _repeats(
    items: list[Any], place: Place, noun: str, kubernetes: KubernetesVersion
) -> Iterator[Invalid]:
    seen: Counter[Any] = Counter()
    for index, item in enumerate(items):
        seen[key := identity(item)] += 1
        if seen[key] == 2:
            said = field_error(f"{place.field}[{index}]", "Duplicate value", item, "", kubernetes)
            message = f"repeats the {noun} {shown(item)}"
            yield Invalid(f"{place.path}[{index}]", LIST_TYPE, message, (said,))

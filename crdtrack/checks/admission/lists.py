"""The extensions that say how lists and maps are merged."""

from collections.abc import Iterator

from crdtrack.checks.admission.causes import choice_problem, quoted
from crdtrack.checks.admission.request import Demands
from crdtrack.checks.violations import Violation, violation_at
from crdtrack.schema import eras
from crdtrack.schema.extensions import LIST_KEYS, LIST_TYPE, MAP_TYPE
from crdtrack.schema.walk import Node

LIST_KEYWORDS = frozenset({LIST_TYPE, MAP_TYPE, LIST_KEYS})

_CHOICES = (
    (LIST_TYPE, "array", ("atomic", "set", "map"), "list-type-invalid"),
    (MAP_TYPE, "object", ("atomic", "granular"), "map-type-invalid"),
)


def list_causes(node: Node, demands: Demands) -> Iterator[Violation]:
    yield from _choices(node)
    list_type = node.schema.get(LIST_TYPE)
    if list_type == "map":
        yield from _map_list(node, demands)
    elif node.schema.get(LIST_KEYS):
        message = f"Only a map list has keys; set `{LIST_TYPE}: map`, or remove `{LIST_KEYS}`."
        yield violation_at(node, LIST_TYPE, "list-type-invalid", message)
    if list_type not in ("set", "map") or not demands.is_new or not (item := node.item()):
        return
    is_set = list_type == "set" and node.schema.get("type") == "array"
    if is_set and demands.era >= eras.ATOMIC_SET_ITEMS:
        yield from _set_item(item, demands)
    if demands.era >= eras.LIST_KEYS_REQUIRED:
        keys = node.schema.get(LIST_KEYS, []) if list_type == "map" else []
        yield from _always_present(item, keys)


def _choices(node: Node) -> Iterator[Violation]:
    for keyword, wanted, choices, rule in _CHOICES:
        if keyword not in node.schema:
            continue
        if node.schema.get("type") != wanted:
            message = f"`{keyword}` is only for an {wanted}; set `type: {wanted}`, or remove it."
            yield violation_at(node, "type", rule, message)
        for message in choice_problem(f"`{keyword}`", node.schema[keyword], choices):
            yield violation_at(node, keyword, rule, message)


def _map_list(node: Node, demands: Demands) -> Iterator[Violation]:
    keys, item = node.schema.get(LIST_KEYS, []), node.item()
    if not keys:
        message = f"A map list needs keys; name the fields that identify an item in `{LIST_KEYS}`."
        yield violation_at(node, LIST_KEYS, "list-keys-invalid", message)
    if item is None or item.schema.get("type") != "object":
        message = "The items of a map list must be objects; give `items` one such schema."
        yield violation_at(node, "items.type" if item else "items", "list-items-invalid", message)
        return
    if len(set(keys)) < len(keys):
        message = "A key is listed twice; remove one."
        yield violation_at(node, LIST_KEYS, "list-keys-invalid", message)
    for name in keys:
        key = item.property(name)
        if name not in item.schema.get("properties", ()):
            message = f"The key {quoted(name)} is not a property of the items; add or correct it."
            yield violation_at(node, LIST_KEYS, "list-keys-invalid", message)
        elif key.schema.get("type") in ("array", "object"):
            if demands.era < eras.MAP_TYPES:
                key = key._replace(field=f"{item.field}.properties.{name}")
            message = "A list's key must be a scalar; choose another field."
            yield violation_at(key, "type", "list-keys-invalid", message)


def _set_item(item: Node, demands: Demands) -> Iterator[Violation]:
    stated, rule = item.schema.get("type"), "list-items-invalid"
    if stated == "array" and item.schema.get(LIST_TYPE, "atomic") != "atomic":
        message = f"The lists in a set must be atomic; give them `{LIST_TYPE}: atomic`."
        yield violation_at(item, LIST_TYPE, rule, message)
    elif stated == "object" and demands.era < eras.MAP_TYPES:
        message = "A set cannot hold objects before Kubernetes 1.17; make it a map list."
        yield violation_at(item, "type", rule, message)
    elif stated == "object" and item.schema.get(MAP_TYPE) != "atomic":
        message = f"The objects in a set must be atomic; give them `{MAP_TYPE}: atomic`."
        yield violation_at(item, MAP_TYPE, rule, message)


def _always_present(item: Node, keys: list[str]) -> Iterator[Violation]:
    """Whatever tells one item from another."""
    if "nullable" in item.schema:
        message = "The items of a set or map list cannot be nullable; remove that."
        yield violation_at(item, "nullable", "list-items-invalid", message)
    required = set(item.schema.get("required", ()))
    for name in item.schema.get("properties", {}).keys() & keys:
        key = item.property(name)
        if name not in required and "default" not in key.schema:
            message = "A list's key must always be there; make it required, or give it a default."
            yield violation_at(key, "default", "list-key-optional", message)
        if "nullable" in key.schema:
            message = "A list's key cannot be nullable; remove that."
            yield violation_at(key, "nullable", "list-key-optional", message)

"""Lists, sets, and the building of maps."""

from collections.abc import Iterable
from functools import cmp_to_key, partial
from itertools import pairwise
from typing import Any

from crdtrack.cel.library.registry import function, function_named
from crdtrack.cel.limits import spend
from crdtrack.cel.values import (
    MISSING,
    BuiltMap,
    Duration,
    EvaluationError,
    Map,
    UInt,
    contains,
    is_ordered,
    no_overload,
    order,
    surely_equal,
    type_name,
    usable,
)

ZEROS = {"int": 0, "uint": UInt(0), "double": 0.0, Duration.type_name: Duration(0)}
"""What an empty list adds up to, by the type of its items."""


def _ordered(name: str, items: list[Any]) -> list[Any]:
    spend(4 * len(items))
    for position, item in enumerate(items):
        if not is_ordered(usable(item)):
            raise no_overload() if position else EvaluationError(f"no such overload: {name}(list)")
    return items


def _order_or_tie(left: Any, right: Any) -> int:
    try:
        return order(left, right)
    except EvaluationError:
        return 0


@function("isSorted", list)
def _is_sorted(items: list[Any]) -> bool:
    return all(_order_or_tie(*pair) < 1 for pair in pairwise(_ordered("isSorted", items)))


def _extreme(name: str, beaten: int, items: list[Any]) -> Any:
    if not _ordered(name, items):
        raise EvaluationError(f"{name} called on empty list")
    best = items[0]
    for item in items:
        if _order_or_tie(best, item) == beaten:
            best = item
    return best


function("min", list)(partial(_extreme, "min", 1))
function("max", list)(partial(_extreme, "max", -1))


@function("sum", list)
def _sum(items: list[Any]) -> Any:
    total = ZEROS.get(type_name(items[0])) if items else 0
    add = function_named("_+_", 0)
    if total is None:
        raise EvaluationError("no such overload: sum(list)")
    for item in items:
        total = add[type(total), type(item)](total, usable(item))
    return total


def _first_equal(items: list[Any], value: Any, positions: Iterable[int]) -> int:
    spend(2 * len(items))
    return next((at for at in positions if surely_equal(items[at], value)), -1)


@function("indexOf", list, object)
def _index_of(items: list[Any], value: Any) -> int:
    return _first_equal(items, value, range(len(items)))


@function("lastIndexOf", list, object)
def _last_index_of(items: list[Any], value: Any) -> int:
    return _first_equal(items, value, reversed(range(len(items))))


@function("includes", object, object)
def _includes(holder: Any, value: Any) -> bool:
    return _index_of(holder if isinstance(holder, list) else [holder], value) >= 0


@function("sets.contains", list, list)
def _contains_all(items: list[Any], wanted: list[Any]) -> bool:
    return all(contains(items, usable(each)) for each in wanted)


@function("sets.equivalent", list, list)
def _equivalent(left: list[Any], right: list[Any]) -> bool:
    return _contains_all(left, right) and _contains_all(right, left)


@function("sets.intersects", list, list)
def _intersects(left: list[Any], right: list[Any]) -> bool:
    for item in left if right else ():
        try:
            if contains(right, item):
                return True
        except EvaluationError:
            continue
    return False


function("lists.range", int)(lambda length: list(range(length)))
function("reverse", list)(lambda items: items[::-1])


@function("slice", list, int, int)
def _slice(items: list[Any], start: int, end: int) -> list[Any]:
    if start < 0 or end < 0:
        problem = "negative indexes not supported"
    elif start > end:
        problem = "start index must be less than or equal to end index"
    elif end > len(items):
        problem = f"list is length {len(items)}"
    else:
        return items[start:end]
    raise EvaluationError(f"cannot slice({start}, {end}), {problem}")


@function("flatten", list)
@function("flatten", list, int)
def _flatten(items: list[Any], depth: int = 1) -> list[Any]:
    if depth < 0:
        raise EvaluationError("level must be non-negative")
    flat = []
    for item in items:
        flat += _flatten(item, depth - 1) if depth and isinstance(item, list) else [item]
    spend(4 + len(items) + len(flat))
    return flat


@function("distinct", list)
def _distinct(items: list[Any]) -> list[Any]:
    kept: list[Any] = []
    for item in items:
        if not any(surely_equal(item, each) for each in kept):
            kept.append(item)
    return kept


@function("@sortByAssociatedKeys", list, list)
def _sort_by(items: list[Any], keys: list[Any]) -> list[Any]:
    if keys and not is_ordered(keys[0]):
        raise EvaluationError("list elements must be comparable")
    if len(set(map(type, keys))) > 1:
        raise EvaluationError("list elements must have the same type")
    rank = cmp_to_key(_order_or_tie)
    return [items[at] for at in sorted(range(len(keys)), key=lambda at: rank(keys[at]))]


function("sort", list)(lambda items: _sort_by(items, items))


@function("cel.@mapInsert", BuiltMap, object, object)
def _insert(building: BuiltMap, key: Any, value: Any) -> BuiltMap:
    """Only macros call it, on a map that is still theirs alone."""
    if building.find(key) is not MISSING:
        raise EvaluationError(f"insert failed: key {key} already exists")
    building.put(key, value)
    return building


@function("cel.@mapInsert", BuiltMap, Map)
def _insert_all(building: BuiltMap, entries: Map) -> BuiltMap:
    spend(len(entries))
    for key, value in entries.entries():
        _insert(building, key, value)
    return building

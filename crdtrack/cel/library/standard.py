"""Operators, conversions, optionals, lists and sets."""

import math
import operator
import re
from collections.abc import Callable, Iterable
from functools import cmp_to_key, partial
from itertools import pairwise
from typing import Any

from crdtrack.cel.library import function, function_named
from crdtrack.cel.limits import spend
from crdtrack.cel.values import (
    INT_MAX,
    INT_MIN,
    MISSING,
    NONE,
    UINT_MAX,
    BuiltMap,
    CustomList,
    Duration,
    EvaluationError,
    Map,
    Optional,
    Timestamp,
    TypeValue,
    UInt,
    contains,
    is_ordered,
    no_overload,
    order,
    shortest,
    surely_equal,
    type_name,
    usable,
    utf8,
)

_WHOLE = re.compile(r"([-+]?)(?=[0-9])0*+([0-9]{0,20})")
_DECIMAL = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[-+]?[0-9]++)?", re.I)
_HEXADECIMAL = re.compile(r"[-+]?0x(?:[0-9a-f]++\.?[0-9a-f]*+|\.[0-9a-f]++)p[-+]?[0-9]++", re.I)
_SEPARATOR = re.compile("(?<=[0-9])_(?=[0-9])"), re.compile("(?<=[0-9a-fx])_(?=[0-9a-f])", re.I)
"""Between decimal digits, and between hexadecimal ones."""
_NOT_FINITE = re.compile(r"[-+]?inf(?:inity)?|nan", re.I | re.ASCII)
_TRUTHS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True) | dict.fromkeys(
    ("0", "f", "F", "false", "False", "FALSE"), False
)
ZEROS = {"int": 0, "uint": UInt(0), "double": 0.0, Duration.type_name: Duration(0)}
"""What an empty list adds up to, by the type of its items."""


def as_int(number: int) -> int:
    if INT_MIN <= number <= INT_MAX:
        return number
    raise EvaluationError("integer overflow")


def _as_uint(number: int) -> UInt:
    if 0 <= number <= UINT_MAX:
        return UInt(number)
    raise EvaluationError("unsigned integer overflow")


def not_convertible(target: str) -> EvaluationError:
    return EvaluationError(f"type conversion error from 'string' to '{target}'")


def quotient(left: int, right: int) -> int:
    """Rounded towards zero."""
    if not right:
        raise EvaluationError("division by zero")
    whole = abs(left) // abs(right)
    return whole if (left < 0) == (right < 0) else -whole


def _remainder(left: int, right: int) -> int:
    if not right:
        raise EvaluationError("modulus by zero")
    if (left, right) == (INT_MIN, -1):
        raise EvaluationError("integer overflow")
    return left - right * quotient(left, right)


def _arithmetic(name: str, compute: Callable[[int, int], int]) -> None:
    function(name, int, int)(lambda left, right: as_int(compute(left, right)))
    function(name, UInt, UInt)(lambda left, right: _as_uint(compute(left, right)))


def _comparison(name: str, holds: Callable[[Any, Any], bool]) -> None:
    for kind in (int, str):
        function(name, kind, kind)(holds)
    for ordered in (int, UInt, float, bool, bytes, Duration, Timestamp):
        function(name, ordered, object)(lambda left, right: holds(order(left, right), 0))


for _name, _compute in (("_+_", operator.add), ("_-_", operator.sub), ("_*_", operator.mul)):
    _arithmetic(_name, _compute)
    function(_name, float, float)(_compute)
_arithmetic("_/_", quotient)
_arithmetic("_%_", _remainder)
_comparison("_<_", operator.lt)
_comparison("_<=_", operator.le)
_comparison("_>_", operator.gt)
_comparison("_>=_", operator.ge)
function("-_", int)(lambda number: as_int(-number))
function("-_", float)(operator.neg)
function("!_", bool)(operator.not_)
function("_+_", str, str)(operator.add)
function("_+_", bytes, bytes)(operator.add)
function("@in", object, list)(lambda value, items: contains(items, value))
function("@in", object, Map)(lambda key, entries: usable(entries.find(key)) is not MISSING)
for _sized in (str, bytes, list, Map):
    function("size", _sized)(len)


@function("_/_", float, float)
def _divide(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


@function("_+_", list, list)
def _concatenate(left: list[Any], right: list[Any]) -> list[Any]:
    spend(len(left) + len(right))
    if isinstance(left, CustomList):
        return left.plus(right)
    return [*left, *right] if left else right


function("dyn", object)(lambda value: value)
function("type", object)(lambda value: TypeValue(type_name(value)))
for _name, _kind in {
    "int": int,
    "uint": UInt,
    "double": float,
    "bool": bool,
    "string": str,
    "bytes": bytes,
    "duration": Duration,
    "timestamp": Timestamp,
}.items():
    function(_name, _kind)(lambda value: value)
function("int", UInt)(lambda number: as_int(int(number)))
function("uint", int)(_as_uint)
for _kind in (int, UInt):
    function("double", _kind)(float)
    function("string", _kind)(str)
function("string", float)(shortest)
function("string", bool)(lambda truth: "true" if truth else "false")
function("bytes", str)(utf8)


@function("int", float)
def _int_of_double(number: float) -> int:
    if not -(2.0**63) < number < 2.0**63:
        raise EvaluationError("integer overflow")
    return int(number)


@function("uint", float)
def _uint_of_double(number: float) -> UInt:
    return _as_uint(int(number) if 0 <= number < math.inf else -1)


def whole_number(text: str) -> int | None:
    """Decimal digits with an optional sign, if they fit 20 places."""
    spend(len(text) >> 6)
    match = _WHOLE.fullmatch(text)
    return int(f"{match[1]}0{match[2]}") if match else None


@function("int", str)
def _int_of_string(text: str) -> int:
    number = whole_number(text)
    if number is None or not INT_MIN <= number <= INT_MAX:
        raise not_convertible("int")
    return number


@function("uint", str)
def _uint_of_string(text: str) -> UInt:
    number = whole_number(text)
    if number is None or text[0] in "+-" or number > UINT_MAX:
        raise not_convertible("uint")
    return UInt(number)


@function("double", str)
def _double_of_string(text: str) -> float:
    spend(len(text) >> 4)
    text = _SEPARATOR[text.lstrip("+-")[:2].lower() == "0x"].sub("", text)
    if _NOT_FINITE.fullmatch(text) or (_DECIMAL.fullmatch(text) and math.isfinite(float(text))):
        return float(text)
    if _HEXADECIMAL.fullmatch(text):
        try:
            return float.fromhex(text)
        except OverflowError:
            pass
    raise not_convertible("double")


@function("bool", str)
def _bool_of_string(text: str) -> bool:
    if text not in _TRUTHS:
        raise not_convertible("bool")
    return _TRUTHS[text]


@function("string", bytes)
def string_of_bytes(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise EvaluationError("invalid UTF-8 in bytes, cannot convert to string") from None


function("optional.of", object)(Optional)
function("optional.none")(lambda: NONE)
function("hasValue", Optional)(lambda optional: optional.value is not MISSING)
function("first", list)(lambda items: Optional(items[0]) if items else NONE)
function("last", list)(lambda items: Optional(items[-1]) if items else NONE)


@function("optional.ofNonZeroValue", object)
def _of_non_zero(value: Any) -> Optional:
    if isinstance(value, Duration):
        is_zero = not value.nanos
    elif isinstance(value, Timestamp):
        is_zero = value.nanos == -62135596800 * 10**9
    else:
        # The lists and maps of an object do not know that they are empty.
        is_zero = not value and (
            isinstance(value, BuiltMap) or not isinstance(value, Map | CustomList)
        )
    return NONE if is_zero else Optional(value)


@function("value", Optional)
def _value(optional: Optional) -> Any:
    if optional.value is MISSING:
        raise EvaluationError("optional.none() dereference")
    return usable(optional.value)


@function("optional.unwrap", list)
@function("unwrapOpt", list)
def _unwrap(items: list[Any]) -> list[Any]:
    spend(len(items))
    if any(type(item) is not Optional for item in items):
        raise no_overload()
    return [item.value for item in items if item.value is not MISSING]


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

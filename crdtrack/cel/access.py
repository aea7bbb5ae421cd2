"""Reaching into a value: `a.b`, `a[b]`, `a.?b`, `a[?b]` and `has(a.b)`."""

from typing import Any

from crdtrack.cel.library.printing import shortest
from crdtrack.cel.values import (
    MISSING,
    NUMBERS,
    CustomList,
    EvaluationError,
    Map,
    Optional,
    contains,
    go_type,
    type_name,
    usable,
)

_REWORKED = 28
"""Before Kubernetes 1.28, `has` and the indexes of lists were stricter, and had other errors."""


def member(holder: Any, key: Any, minor: int, *, is_test: bool) -> Any:
    """The value at a key or an index, or MISSING."""
    if type(key) not in NUMBERS and type(key) not in (str, bool):
        raise EvaluationError(f"invalid qualifier type: {go_type(key)}")
    if isinstance(holder, Map):
        return usable(holder.find(key))
    if not isinstance(holder, list):
        if is_test and minor < _REWORKED:
            raise EvaluationError("invalid type for field selection.")
        return MISSING
    if minor < _REWORKED:
        if is_test:
            return True if contains(holder, key) else MISSING
        if isinstance(holder, CustomList):
            if type(key) is not int:
                raise EvaluationError(f"unsupported index: {key}")
        elif type(key) in NUMBERS and not 0 <= key < len(holder):
            raise EvaluationError(f"index '{key}' out of range in list size '{len(holder)}'")
    return _item(holder, key)


def _item(holder: list[Any], key: Any) -> Any:
    if type(key) not in NUMBERS:
        raise EvaluationError(f"unsupported index type '{type_name(key)}' in list")
    if type(key) is float and not key.is_integer():
        raise EvaluationError(f"unsupported index value {shortest(key)} in list")
    return usable(holder[int(key)]) if 0 <= key < len(holder) else MISSING


def absence(holder: Any, key: Any) -> EvaluationError:
    shown = shortest(key) if type(key) is float else str(key).lower() if type(key) is bool else key
    problem = "index out of bounds" if isinstance(holder, list) else "no such key"
    return EvaluationError(f"{problem}: {shown}")


def unwrapped(optional: Optional) -> Any:
    """An optional's value, or MISSING.

    On the way the server forgets the value's schema. With `optionalOldSelf`, a date inside
    `oldSelf` is therefore a string, and an escaped field name finds nothing.
    """
    return MISSING if optional.value is MISSING else optional.untyped()

"""Work that several checks need, done once. All checks judge one CRD before any sees the next."""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

_Value = TypeVar("_Value")
_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Same:
    """A key that stands for one very object. Holding that keeps its id from being reused."""

    def __init__(self, subject: object) -> None:
        self.subject = subject

    def __hash__(self) -> int:
        return id(self.subject)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.subject is self.subject


def first_with(key: bytes, value: _Value) -> _Value:
    """The value that first came with this key, if that was lately. Nobody may change it."""
    return cast("_Value", _slot(key).setdefault("value", value))


@lru_cache(maxsize=4)
def _slot(key: bytes) -> dict[str, object]:
    return {}


def remember_last(number: int) -> Callable[[_Function], _Function]:
    """Cache a pure function of an unhashable first argument. Nobody may change it or the answer."""

    def decorate(function: _Function) -> _Function:
        @lru_cache(maxsize=number)
        def cached(same: _Same, *rest: Hashable) -> Any:
            return function(same.subject, *rest)

        @wraps(function)
        def recall(subject: object, *rest: Hashable) -> Any:
            return cached(_Same(subject), *rest)

        return cast("_Function", recall)

    return decorate

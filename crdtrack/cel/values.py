"""The values that a rule computes with, and the ways in which it can fail.

Null, bool, int, double, string, bytes and list are Python's own. A list may hold an
`EvaluationError` in place of an item that could not be read: it is raised when the item is used.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from crdtrack.cel.limits import spend

INT_MIN, INT_MAX, UINT_MAX = -(2**63), 2**63 - 1, 2**64 - 1
MISSING: Any = object()
ESCAPES = dict(zip('\a\b\f\n\r\t\v\\"', (f"\\{letter}" for letter in 'abfnrtv\\"'), strict=True))


class EvaluationError(Exception):
    """A CEL error, in the server's words. `true || error` is true, as is `error || true`."""

    def __init__(self, message: str) -> None:
        spend(len(message) >> 5)  # It may quote a long value.
        super().__init__(message)


class Panic(Exception):
    """A crash in the server's Go code. It fails the rule, and no `||` absorbs it."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"internal error: runtime error: {problem}")


def go_type(value: object) -> str:
    """Go's `%T`, of what is neither a list nor a map."""
    if isinstance(value, Optional):
        return "*types.Optional"
    name = type_name(value).rpartition(".")[2].removesuffix("_type")
    return f"types.{name.title()}"


def no_overload() -> EvaluationError:
    return EvaluationError("no such overload")


def usable(value: Any) -> Any:
    """The value, unless it is an error that was kept for later."""
    if type(value) is EvaluationError:
        raise value.with_traceback(None)
    return value


class UInt(int):
    __slots__ = ()
    __str__ = int.__repr__


class Value:
    """What Python has no type for."""

    __slots__ = ()
    type_name: ClassVar[str]

    def metered_size(self) -> int:
        """The size by which the server charges for a call."""
        return 1

    def equals(self, other: Any) -> bool:
        return bool(self == other)

    def untyped(self) -> Any:
        """What is left of the value once the server has turned it into a Go value and back."""
        return self


class Opaque(Value):
    """A value of one of Kubernetes' libraries, which compares only with its own kind."""

    __slots__ = ()

    def equals(self, other: Any) -> bool:
        if type(other) is not type(self):
            raise no_overload()
        return self == other

    def untyped(self) -> Any:
        return EvaluationError(f"unsupported conversion to ref.Val: {self.type_name}")


@dataclass(frozen=True, slots=True)
class TypeValue(Value):
    type_name = "type"
    name: str


@dataclass(frozen=True, slots=True)
class Duration(Value):
    type_name = "google.protobuf.Duration"
    nanos: int


@dataclass(frozen=True, slots=True)
class Timestamp(Value):
    type_name = "google.protobuf.Timestamp"
    nanos: int
    """Since 1970."""
    offset: int = 0
    """The seconds east of UTC in which it was written, and is written again."""

    def equals(self, other: Any) -> bool:
        return type(other) is Timestamp and self.nanos == other.nanos


@dataclass(frozen=True, slots=True)
class Optional(Value):
    type_name = "optional_type"
    value: Any = MISSING

    def equals(self, other: Any) -> bool:
        if type(other) is not Optional:
            return False
        if self.value is MISSING or other.value is MISSING:
            return self.value is other.value
        return equal(self.value, other.value)

    def untyped(self) -> Any:
        if self.value is MISSING:
            return None
        return self.value.untyped() if isinstance(self.value, Value) else self.value


NONE = Optional()


class CustomList(list[Any], Value):
    """A list with an equality and a concatenation of its own, as a schema gives it."""

    type_name = "list"

    def plus(self, other: list[Any]) -> list[Any]:
        raise NotImplementedError

    def holds(self, value: Any) -> bool:
        raise NotImplementedError


class Map(Value):
    """A map or an object."""

    __slots__ = ()
    type_name = "map"

    def find(self, key: Any) -> Any:
        """The value at the key, or MISSING."""
        raise NotImplementedError

    def names(self) -> Iterable[Any]:
        """The keys."""
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def entries(self) -> Iterator[tuple[Any, Any]]:
        """An object's null field has a name but no value, and so comes with an error."""
        for key in self.names():
            value = self.find(key)
            yield key, EvaluationError(f"no such key: {key}") if value is MISSING else value


class BuiltMap(Map):
    """A map that no schema describes."""

    __slots__ = ("_entries",)

    def __init__(self, entries: Iterable[tuple[Any, Any]] = ()) -> None:
        self._entries = {_slot(key): (key, value) for key, value in entries}

    def put(self, key: Any, value: Any) -> None:
        """MISSING takes the key out."""
        if value is MISSING:
            self._entries.pop(_slot(key), None)
        else:
            self._entries[_slot(key)] = key, value

    def find(self, key: Any) -> Any:
        entry = self._entries.get(_slot(key)) if self._entries else None
        return MISSING if entry is None else entry[1]

    def names(self) -> Iterable[Any]:
        return (key for key, _ in self._entries.values())

    def __len__(self) -> int:
        return len(self._entries)

    def equals(self, other: Any) -> bool:
        if not isinstance(other, Map) or len(self) != len(other):
            return False
        spend(8 + 4 * len(self))
        return all(
            (theirs := other.find(key)) is not MISSING and not _differ(value, theirs)
            for key, value in self._entries.values()
        )


def _slot(key: Any) -> Any:
    """To Python `true` is `1`, and a list is no key. Go files a list under its address."""
    kind = type(key)
    if kind is str:
        return key
    if kind is bytes:
        raise Panic("hash of unhashable type types.Bytes")
    return (id(key),) if kind is bool or isinstance(key, list | Map | Optional) else key


NUMBERS = frozenset((int, UInt, float))
_SCALARS = frozenset((int, UInt, float, bool, str, bytes))
_TYPE_NAMES: dict[type, str] = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    UInt: "uint",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    EvaluationError: "error",
}


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value)) or str(value.type_name)


def equal(left: Any, right: Any) -> bool:
    kind, other = type(left), type(right)
    if kind in _SCALARS:
        if kind is other:
            return bool(left == right)
        return kind in NUMBERS and other in NUMBERS and _number_order(left, right) == 0
    if left is None or right is None:
        return left is right
    if kind is list:
        if not isinstance(right, list) or len(left) != len(right):
            return False
        spend(8 + 2 * len(left))
        return not any(map(_differ, left, right))
    return bool(usable(left).equals(right))


def surely_equal(left: Any, right: Any) -> bool:
    """Values that cannot be compared count as different."""
    try:
        return equal(left, right)
    except EvaluationError:
        return False


def _differ(left: Any, right: Any) -> bool:
    """Inside a list or a map that a rule built, values that cannot be compared count as equal."""
    try:
        return not equal(left, right)
    except EvaluationError:
        return False


def contains(items: list[Any], value: Any) -> bool:
    if isinstance(items, CustomList):
        return items.holds(value)
    if type(value) is str:
        spend(len(items) >> 4)
        return value in items
    spend(2 * len(items))
    return any(surely_equal(value, item) for item in items)


def is_ordered(value: Any) -> bool:
    return type(value) in _SCALARS or type(value) in (Duration, Timestamp)


def order(left: Any, right: Any) -> int:
    """-1, 0 or 1."""
    kind, other = type(left), type(right)
    if kind in NUMBERS and other in NUMBERS:
        if (found := _number_order(left, right)) is None:
            raise EvaluationError("NaN values cannot be ordered")
        return found
    if kind is not other or not is_ordered(left):
        raise no_overload()
    if kind not in _SCALARS:
        left, right = left.nanos, right.nanos
    return int(left > right) - int(left < right)


def _number_order(left: float, right: float) -> int | None:
    if type(left) is float or type(right) is float:
        left, right = float(left), float(right)
    return 0 if left == right else -1 if left < right else 1 if left > right else None


def utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def quoted(text: str) -> str:
    """Go's `%q`."""
    if text.isprintable():
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return '"' + text.translate({ord(each): _escaped(each) for each in set(text)}) + '"'


def _escaped(character: str) -> str:
    if character in ESCAPES or character.isprintable():
        return ESCAPES.get(character, character)
    code = ord(character)
    return (
        f"\\x{code:02x}" if code < 0x80 else f"\\u{code:04x}" if code < 2**16 else f"\\U{code:08x}"
    )


def shortest(number: float) -> str:
    """Go's `%g`: the fewest digits that read back as the number."""
    from decimal import Decimal

    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
    exact = Decimal(repr(number)).normalize()
    if -4 <= exact.adjusted() < 6:
        return f"{exact:f}"
    digits, _, exponent = f"{exact:e}".partition("e")
    return f"{digits}e{int(exponent):+03d}"

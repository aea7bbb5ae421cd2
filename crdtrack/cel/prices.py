"""What a call costs on the server, and how large its result can be, from its operands' sizes.

The server counts in 64 bits without sign. Sums and products stop at the top, except where noted.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from crdtrack.cel import declarations
from crdtrack.cel.environment import Environment
from crdtrack.cel.syntax import Literal, Node
from crdtrack.cel.types import BYTES, STRING

ENDLESS = 2**64 - 1
NEW_LIST = 10
NEW_MAP = 30
_PER_CHARACTER = 0.1
_PER_PATTERN_CHARACTER = 0.25
_ADDRESSES_COMPARED = 4


class Size(NamedTuple):
    least: int
    most: int

    def plus(self, other: "Size") -> "Size":
        return Size(min(self.least + other.least, ENDLESS), min(self.most + other.most, ENDLESS))

    def times(self, other: "Size") -> "Size":
        return Size(min(self.least * other.least, ENDLESS), min(self.most * other.most, ENDLESS))

    def either(self, other: "Size") -> "Size":
        return Size(min(self.least, other.least), max(self.most, other.most))


ONE = Size(1, 1)
UNKNOWN = Size(0, ENDLESS)


class Operand(Protocol):
    node: Node

    def size(self) -> Size: ...

    def size_if_known(self) -> Size | None: ...

    def stated_size(self) -> Size | None:
        """If the server has worked it out already."""

    def item_size(self) -> Size: ...


class Price(NamedTuple):
    """Of a call alone, without its operands."""

    cost: int
    size: Size | None = None


Operands = Sequence[Operand]
_Pricing = Callable[[Operands], Price]


def price(function: str, overload: str, operands: Operands, environment: Environment) -> Price:
    """The receiver is the first operand."""
    if pricing := _BY_OVERLOAD.get(overload):
        if overload in ("string_to_bytes", "bytes_to_string") and not environment.sizes_results:
            return Price(pricing(operands).cost)
        return pricing(operands)
    if function in ("_==_", "_!=_"):
        return _equality(operands, special=function == "_==_" and environment.server >= 32)
    if function in ("sort", "@sortByAssociatedKeys"):
        keys = operands[-1].size()
        is_text = overload.startswith(("list_string", "list_bytes"))
        return _new_list(keys.times(keys), 2 + _PER_CHARACTER if is_text else 2)
    if function in _BY_FUNCTION and environment.server >= _PRICED_SINCE.get(function, 0):
        cost, size = _BY_FUNCTION[function](operands)
        is_sized = environment.server >= 32 if function == "url" else environment.sizes_results
        return Price(cost, size if is_sized else None)
    return Price(1)


def _scaled(amount: int, factor: float) -> int:
    return min(math.ceil(float(amount) * factor), ENDLESS)


def _reading(operand: Operand, passes: int = 1) -> int:
    return _scaled(operand.size().most, passes * _PER_CHARACTER)


def _comparison(operands: Operands) -> Price:
    known = [size.most for operand in operands if (size := operand.size_if_known())]
    return Price(_scaled(min(known or [operands[0].size().most]), _PER_CHARACTER))


def _equality(operands: Operands, *, special: bool) -> Price:
    left, right = operands[0].node.type, operands[1].node.type
    if special and left == right:
        if left in (declarations.IP, declarations.CIDR, declarations.QUANTITY, declarations.SEMVER):
            return Price(1)
        if left == declarations.FORMAT:
            return Price(_scaled(64, _PER_CHARACTER))
        if left == declarations.URL:
            return Price(_scaled((operands[1].stated_size() or ONE).most, _PER_CHARACTER))
    return _comparison(operands)


def _joined_text(operands: Operands) -> Price:
    size = operands[0].size().plus(operands[1].size())
    return Price(_scaled(size.most, _PER_CHARACTER), size)


def _resized(resize: Callable[[Size], tuple[int, int]]) -> _Pricing:
    """One pass over the text. The new size wraps around, as on the server."""

    def pricing(operands: Operands) -> Price:
        least, most = resize(operands[0].size())
        return Price(_reading(operands[0]), Size(least & ENDLESS, most & ENDLESS))

    return pricing


def _matching(operands: Operands) -> int:
    text = _scaled(operands[0].size().plus(ONE).most, _PER_CHARACTER)
    return text * _scaled(operands[1].size().most, _PER_PATTERN_CHARACTER)


def _scan(operands: Operands) -> Price:
    """One pass over a list, or over a string, which has `indexOf` too."""
    target = operands[0]
    if not target.node.type.params:
        return Price(_reading(target))
    is_text = target.node.type.params[0] in (STRING, BYTES)
    each = 1 + (_scaled(target.item_size().most, _PER_CHARACTER) if is_text else 0)
    return Price(target.size().most * each)


def _replace(operands: Operands) -> Price:
    text, old, new = (operand.size() for operand in operands[:3])

    def length(whole: int, found: int, put: int) -> int:
        if found == 0:
            return min(min(whole + 1, ENDLESS) * put + whole, ENDLESS)
        return min(math.ceil(float(whole) / float(found)) * put, ENDLESS)

    shrinks = old.least > 0 and new.most <= old.least
    grows = 0 < old.most <= new.least
    least = text.least if grows else length(text.least, old.most, new.least)
    most = text.most if shrinks else length(text.most, old.least, new.most)
    return Price(_reading(operands[0], 2), Size(least, most))


def _split(operands: Operands) -> Price:
    limit = _written_int(operands[2]) if len(operands) > 2 else None
    most = operands[0].size().most if limit is None else limit & ENDLESS
    return Price(_reading(operands[0], 2), Size(0, most))


def _join(operands: Operands) -> Price:
    items = operands[0].size()
    size = items.times(operands[0].item_size()) if operands[0].node.type.params else Size(0, 0)
    if len(operands) > 1:
        gaps = Size(max(items.least - 1, 0), max(items.most - 1, 0))
        size = size.plus(operands[1].size().times(gaps))
    return Price(_scaled(size.most, _PER_CHARACTER), size)


def _written_int(operand: Operand) -> int | None:
    node = operand.node
    return node.value if isinstance(node, Literal) and isinstance(node.value, int) else None


def _count(operand: Operand, otherwise: int) -> int:
    written = _written_int(operand)
    return otherwise if written is None else max(written, 0)


def _new_list(size: Size, factor: float = 1) -> Price:
    return Price(_scaled(size.most, factor) + 1 + NEW_LIST, size)


def _slice(operands: Operands) -> Price:
    length = (_count(operands[2], operands[0].size().most) - _count(operands[1], 0)) & ENDLESS
    return _new_list(Size(length, length))


def _range(operands: Operands) -> Price:
    length = _count(operands[0], ENDLESS)
    return _new_list(Size(length, length))


def _sets(passes: int) -> _Pricing:
    return lambda sets: Price(_scaled(sets[0].size().times(sets[1].size()).most, passes) + 1)


def _selector(operands: Operands) -> Price:
    requirements = _scaled(operands[1].size().most, 0.5)
    return Price(NEW_LIST + _reading(operands[1]) + _scaled(requirements, 50))


_BY_OVERLOAD: dict[str, _Pricing] = {
    **{
        f"{comparison}_{text}": _comparison
        for comparison in ("less", "less_equals", "greater", "greater_equals")
        for text in ("string", "bytes")
    },
    "add_string": _joined_text,
    "add_bytes": _joined_text,
    "add_list": lambda lists: Price(1, lists[0].size().plus(lists[1].size())),
    "in_list": lambda operands: Price(_scaled(operands[1].size().most, 1)),
    "string_to_bytes": _resized(lambda size: (size.least, size.most * 4)),
    "bytes_to_string": _resized(lambda size: (size.least // 4, size.most)),
    "strings_quote": _resized(lambda size: (size.least + 2, size.most * 2 + 2)),
    "string_format": lambda texts: Price(_reading(texts[0])),
    "starts_with_string": lambda texts: Price(_reading(texts[1])),
    "ends_with_string": lambda texts: Price(_reading(texts[1])),
    "contains_string": lambda texts: Price(_reading(texts[0]) * _reading(texts[1])),
    "matches_string": lambda texts: Price(_matching(texts)),
    "list_sets_contains_list": _sets(1),
    "list_sets_intersects_list": _sets(1),
    "list_sets_equivalent_list": _sets(2),
    "list_slice": _slice,
    "lists_range": _range,
    "list_reverse": lambda lists: _new_list(lists[0].size()),
    "list_flatten": lambda lists: _new_list(lists[0].size()),
    "list_flatten_int": lambda lists: _new_list(lists[0].size(), float(_count(lists[1], ENDLESS))),
    "list_distinct": lambda lists: _new_list(lists[0].size().times(lists[0].size()), 2),
    "list_includes_dyn_dyn": lambda lists: (
        _scan(lists) if lists[0].node.type.params else Price(lists[0].size().most)
    ),
    "cidr_ip": lambda _: Price(1),
    "cidr_contains_ip_ip": lambda _: Price(_ADDRESSES_COMPARED),
    "cidr_contains_ip_string": lambda given: Price(_ADDRESSES_COMPARED + _reading(given[1])),
    "cidr_contains_cidr": lambda _: Price(_ADDRESSES_COMPARED + 3),
    "cidr_contains_cidr_string": lambda given: Price(_ADDRESSES_COMPARED + 3 + _reading(given[1])),
}
_BY_FUNCTION: dict[str, _Pricing] = {
    **dict.fromkeys(("isSorted", "sum", "max", "min", "indexOf", "lastIndexOf"), _scan),
    **dict.fromkeys(
        ("url", "lowerAscii", "upperAscii", "substring", "trim"), _resized(lambda size: size)
    ),
    **dict.fromkeys(
        ("ip", "isIP", "cidr", "isCIDR", "quantity", "isQuantity", "semver", "isSemver"),
        lambda texts: Price(_reading(texts[0])),
    ),
    **dict.fromkeys(
        ("find", "findAll"), lambda texts: Price(_matching(texts), Size(0, texts[0].size().most))
    ),
    **dict.fromkeys(("fieldSelector", "labelSelector"), _selector),
    "replace": _replace,
    "split": _split,
    "join": _join,
    "ip.isCanonical": lambda texts: Price(_reading(texts[0], 2)),
    "validate": lambda given: Price(_scaled(_reading(given[1]), 128 * _PER_PATTERN_CHARACTER)),
    "check": lambda _: Price(350_000),
}
_PRICED_SINCE = {"quantity": 30, "isQuantity": 30}

"""Kubernetes quantities, such as `500m` and `1.5Gi`."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from crdtrack.cel.library import function, succeeds
from crdtrack.cel.library.standard import whole_number
from crdtrack.cel.limits import TooMuchWork, spend
from crdtrack.cel.values import INT_MAX, INT_MIN, EvaluationError, Opaque, no_overload

_FORM = re.compile(r"([-+]?)(0*+)([0-9]*+)(?:\.([0-9]*+))?+([eEinumkKMGTP]*+[-+]?[0-9]*+)")
_MALFORMED = (
    "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"
)
_DECIMAL = dict(zip(("n", "u", "m", "", *"kMGTPE"), range(-9, 19, 3), strict=True))
_BINARY = {f"{letter}i": 10 * power for power, letter in enumerate("KMGTPE", 1)}
_NANO = -9
_MOST_DIGITS = 4000


@dataclass(slots=True, eq=False)
class Quantity(Opaque):
    """`digits` times ten to the `exponent`. As on the server, using one can change it."""

    type_name = "kubernetes.Quantity"
    digits: int
    exponent: int = 0
    is_compact: bool = True
    """The server holds it in 64 bits. No other quantity is an integer to it, whatever its value."""
    is_sum: bool = False
    """The server cannot compare with a sum that stands on the right of `==`."""

    def equals(self, other: Any) -> bool:
        if type(other) is not Quantity or other.is_sum:
            raise no_overload()
        return _compare(self, other) == 0


def _power_of_ten(exponent: int) -> int:
    spend(exponent + (exponent * exponent >> 14))
    return int(10**exponent)


def _fits(number: int) -> bool:
    return INT_MIN <= number <= INT_MAX


def _scale(suffix: str) -> tuple[int, int]:
    """The powers of ten and of two that a suffix stands for."""
    if suffix in _DECIMAL or suffix in _BINARY:
        return _DECIMAL.get(suffix, 0), _BINARY.get(suffix, 0)
    exponent = whole_number(suffix[1:]) if suffix[0] in "eE" else None
    if exponent is None or not _fits(exponent):
        raise EvaluationError("unable to parse quantity's suffix")
    return (exponent + 2**31) % 2**32 - 2**31, 0


@function("quantity", str)
def _quantity(text: str) -> Quantity:
    spend(len(text) >> 4)
    if not (text and (match := _FORM.fullmatch(text))):
        raise EvaluationError(_MALFORMED)
    sign, zeros, whole, fraction, suffix = match.groups("")
    tens, twos = _scale(suffix)
    if len(text) - len(zeros) > _MOST_DIGITS:
        raise TooMuchWork
    places = len(whole or "0") + len(fraction)
    size, exponent = int(f"0{whole}{fraction}") << twos, tens - len(fraction)
    is_short = not fraction and places + twos * 3 // 10 <= 14 if twos else places <= 18
    is_compact = is_short and exponent >= _NANO and _fits(size)
    if not is_compact and not (zeros or whole or fraction):
        raise EvaluationError("unable to parse numeric part of quantity")
    if not is_compact and size:
        size, exponent = _in_nanos(size, exponent), _NANO
        if twos and size > INT_MAX * 10**9:
            size, exponent = INT_MAX, 0
    return Quantity(-size if sign == "-" else size, exponent, is_compact)


def _in_nanos(size: int, exponent: int) -> int:
    """Rounded up."""
    if exponent >= _NANO:
        return size * _power_of_ten(exponent - _NANO)
    return -(-size // _power_of_ten(_NANO - exponent))


def _aligned(left: Quantity, right: Quantity) -> tuple[int, int, int]:
    exponent = min(left.exponent, right.exponent)
    first, second = (
        each.digits * _power_of_ten(each.exponent - exponent) for each in (left, right)
    )
    return first, second, exponent


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)


@function("compareTo", Quantity, Quantity)
def _compare(left: Quantity, right: Quantity) -> int:
    first, second, _ = _aligned(left, right)
    left.is_compact &= right.is_compact
    return _sign(first - second)


@function("add", Quantity, Quantity)
def _add(left: Quantity, right: Quantity) -> Quantity:
    is_compact = left.is_compact and right.is_compact
    if is_compact and not (left.digits and right.digits):
        return replace(right if right.digits else left, is_sum=True)
    first, second, exponent = _aligned(left, right)
    if not left.is_compact:
        left.digits, left.exponent = first + second, exponent
    is_compact = is_compact and all(map(_fits, (first, second, first + second)))
    return Quantity(first + second, exponent, is_compact, is_sum=True)


@function("sub", Quantity, Quantity)
def _subtract(left: Quantity, right: Quantity) -> Quantity:
    """In 64 bits, the smallest integer is its own negative."""
    if left.is_compact and right.is_compact and right.digits == INT_MIN:
        overflowed = _add(left, right)
        if overflowed.is_compact:
            return overflowed
    return _add(left, replace(right, digits=-right.digits))


@function("asInteger", Quantity)
def _as_integer(quantity: Quantity) -> int:
    if quantity.is_compact and quantity.exponent >= 0:
        number: int = quantity.digits * 10 ** min(quantity.exponent, 20)
        if _fits(number):
            return number
    raise EvaluationError("cannot convert value to integer")


@function("asApproximateFloat", Quantity)
def _as_float(quantity: Quantity) -> float:
    digits, exponent = quantity.digits, quantity.exponent
    base = float(digits) if digits.bit_length() < 1024 else math.inf * _sign(digits)
    # Go divides for a small power of ten, which can differ from the literal in the last place.
    return base * (float(f"1e{exponent}") if exponent >= 0 else 1 / float(f"1e{-exponent}"))


function("isQuantity", str)(succeeds(_quantity))
function("isInteger", Quantity)(succeeds(_as_integer))
function("sign", Quantity)(lambda quantity: _sign(quantity.digits))
function("isGreaterThan", Quantity, Quantity)(lambda left, right: _compare(left, right) > 0)
function("isLessThan", Quantity, Quantity)(lambda left, right: _compare(left, right) < 0)
function("add", Quantity, int)(lambda quantity, number: _add(quantity, Quantity(number)))
function("sub", Quantity, int)(lambda quantity, number: _subtract(quantity, Quantity(number)))

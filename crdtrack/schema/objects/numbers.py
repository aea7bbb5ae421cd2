"""Numeric keywords, with the arithmetic of the API server.

It compares an integer with a bound that it has cut to an integer too: `1` meets `minimum: 1.5`.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from crdtrack.cel.library.printing import shortest
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Schema
from crdtrack.schema.objects import changes
from crdtrack.schema.objects.values import INT64, as_float, type_of

_EXACT_FLOATS = 2**53 - 1
_TOLERANCE = 1e-9
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103
_INT32 = range(-(2**31), 2**31)
_SERVER_WORDS = {
    "more than": "greater than",
    "at least": "greater than or equal to",
    "at most": "less than or equal to",
}


def is_nearly_whole(number: float) -> bool:
    if not abs(number) <= _EXACT_FLOATS:
        return False
    whole = math.trunc(number)
    return number == whole or (whole > 0 and (number - whole) / (number + whole) < _TOLERANCE)


class Problem(NamedTuple):
    keyword: str
    message: str
    detail: str = ""
    """The server's words, if they are known."""
    limit: str = ""


def number_problems(value: float, schema: Schema, era: KubernetesVersion) -> Iterator[Problem]:
    is_integer = type_of(value) == "integer"
    value = int(value) if is_integer else as_float(value)
    ranged = era >= changes.NUMBER_FORMATS
    if ranged and not _fits(value, schema):
        yield Problem("format", f"must fit {schema.get('format') or 'int64'}")
    for keyword in ("multipleOf", "minimum", "maximum"):
        if (stated := schema.get(keyword)) is None:
            continue
        limit = as_float(stated)
        if ranged and not _fits(limit, schema):
            yield Problem(
                keyword, f"cannot be valid, since `{keyword}` does not fit the field's type"
            )
            continue
        limit = _as_int64(limit) if is_integer else limit
        if wanted := _unmet(keyword, value, limit, schema):
            is_worded = keyword != "multipleOf" or limit > 0
            printed = str(limit) if is_integer else shortest(limit)
            detail = f"should be {_SERVER_WORDS.get(wanted, wanted)} {printed}"
            yield Problem(
                keyword, f"must be {wanted} {stated}", detail if is_worded else "", printed
            )


def _unmet(keyword: str, value: float, limit: float, schema: Schema) -> str | None:
    if keyword == "multipleOf":
        return None if _is_multiple(value, limit) else "a multiple of"
    if keyword == "minimum":
        if schema.get("exclusiveMinimum"):
            return None if value > limit else "more than"
        return None if value >= limit else "at least"
    if schema.get("exclusiveMaximum"):
        return None if value < limit else "less than"
    return None if value <= limit else "at most"


def _is_multiple(value: float, factor: float) -> bool:
    if factor <= 0:
        return False
    if isinstance(value, int):
        return value % factor == 0
    return is_nearly_whole(1 / factor * value if factor < 1 else value / factor)


def _fits(number: float, schema: Schema) -> bool:
    if schema.get("type") == "integer":
        within = _INT32 if schema.get("format") == "int32" else INT64
        return type_of(number) == "integer" and int(number) in within
    is_float32 = (schema.get("type"), schema.get("format")) == ("number", "float")
    return not is_float32 or abs(number) < _FLOAT32_OVERFLOW


def _as_int64(number: float) -> int:
    """On x86-64, Go turns a float that is out of range into the lowest integer."""
    return int(number) if INT64.start <= number < INT64.stop else INT64.start

"""Searching, cutting, joining and formatting strings. Positions count code points."""

import math
import operator
import re
from collections.abc import Callable
from functools import partial
from itertools import count
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from crdtrack.cel.library import function
from crdtrack.cel.library.standard import string_of_bytes
from crdtrack.cel.library.times import duration_text, timestamp_text
from crdtrack.cel.limits import spend
from crdtrack.cel.values import (
    ESCAPES,
    Duration,
    EvaluationError,
    Map,
    Panic,
    Timestamp,
    TypeValue,
    UInt,
    quoted,
    shortest,
    type_name,
    usable,
    utf8,
)
from crdtrack.model.text import SPACES

_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
_UPPER = str.maketrans(ascii_lowercase, ascii_uppercase)
_QUOTED = str.maketrans(ESCAPES)
_SEARCH_PAST_END = 32
"""Before Kubernetes 1.32, a search from the end of a string fails, even in an empty one."""
_TIMES_UNSPACED = 33
_LONGER_PART_NOT_FOUND = 34
_CLAUSE = re.compile(r"%(?:%|(?:\.([0-9]*))?(.?))", re.DOTALL)
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_PLAIN: dict[type, Callable[[Any], str]] = {
    type(None): lambda _: "null",
    bool: lambda truth: "true" if truth else "false",
    int: str,
    UInt: str,
    float: shortest,
    str: str,
    bytes: string_of_bytes,
    Duration: duration_text,
    Timestamp: timestamp_text,
    TypeValue: lambda value: value.name,
}
_TAKES = {
    "s": "string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists,"
    " types, durations, and timestamps",
    "d": "decimal clause can only be used on integers",
    "f": "fixed-point clause can only be used on doubles",
    "e": "scientific clause can only be used on doubles",
    "b": "only integers and bools can be formatted as binary",
    "x": "only integers, byte buffers, and strings can be formatted as hex",
    "o": "octal clause can only be used on integers",
}

function("contains", str, str)(operator.contains)
function("startsWith", str, str)(str.startswith)
function("endsWith", str, str)(str.endswith)
function("lowerAscii", str)(lambda text: text.translate(_LOWER))
function("upperAscii", str)(lambda text: text.translate(_UPPER))
function("trim", str)(lambda text: text.strip(SPACES))
function("strings.quote", str)(lambda text: f'"{text.translate(_QUOTED)}"')


def _within(position: int, last: float) -> int:
    if not 0 <= position <= last:
        raise EvaluationError(f"index out of range: {position}")
    return position


@function("charAt", str, int)
def _char_at(text: str, position: int) -> str:
    return text[_within(position, len(text)) : position + 1]


function("substring", str, int)(lambda text, start: text[_within(start, len(text)) :])


@function("substring", str, int, int)
def _substring(text: str, start: int, end: int) -> str:
    if start > end:
        raise EvaluationError(f"invalid substring range. start: {start}, end: {end}")
    return text[_within(start, len(text)) : _within(end, len(text))]


def _index_of(text: str, part: str, start: int = 0, *, strict: bool) -> int:
    if not part:
        return start
    return text.find(part, _within(start, len(text) - 1 if strict else float("inf")))


def _last_index_of(text: str, part: str, start: int | None = None, *, strict: bool) -> int:
    if not part:
        return len(text) if start is None else start
    start = len(text) - 1 if start is None else start
    if _within(start, len(text) - 1 if strict else float("inf")) >= len(text):
        return -1
    # Python searches backwards in quadratic time, and forwards in linear time.
    searched = text[: start + len(part)]
    found = searched[::-1].find(part[::-1])
    return found if found < 0 else len(searched) - len(part) - found


@function("lastIndexOf", str, str, since=_LONGER_PART_NOT_FOUND)
def _last_index_of_any_part(text: str, part: str) -> int:
    return -1 if len(utf8(text)) < len(utf8(part)) else _last_index_of(text, part, strict=False)


for _name, _search in (("indexOf", _index_of), ("lastIndexOf", _last_index_of)):
    for _parameters in ((str, str), (str, str, int)):
        function(_name, *_parameters, until=_SEARCH_PAST_END)(partial(_search, strict=True))
        function(_name, *_parameters, since=_SEARCH_PAST_END)(partial(_search, strict=False))


@function("replace", str, str, str)
@function("replace", str, str, str, int)
def _replace(text: str, old: str, new: str, limit: int = -1) -> str:
    found = text.count(old)
    spend((found if limit < 0 else min(found, limit)) * len(new) >> 2)
    return text.replace(old, new, max(limit, -1))


@function("split", str, str)
@function("split", str, str, int)
def _split(text: str, separator: str, limit: int = -1) -> list[str]:
    if limit == 0:
        return []
    if separator:
        return text.split(separator, max(limit - 1, -1))
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)


@function("join", list)
@function("join", list, str)
def _join(items: list[Any], separator: str = "") -> str:
    if items and type(usable(items[0])) is not str:
        raise EvaluationError(f"no such overload: join(list{', string' if separator else ''})")
    for item in items:
        if type(item) is not str:
            raise EvaluationError(f"join: invalid input: {type_name(item)}")
    return separator.join(items)


def _format(template: str, arguments: list[Any], *, times: str) -> str:
    """`times` is the sign that `%e` puts before its power of ten."""
    positions = count()

    def fill(clause: re.Match[str]) -> str:
        spend(4)
        if clause[0] == "%%":
            return "%"
        if (position := next(positions)) >= len(arguments):
            raise EvaluationError(f"index {position} out of range")
        verb, precision = _read(clause)
        try:
            text = _formatted(usable(arguments[position]), verb, precision, times)
        except EvaluationError as error:
            raise EvaluationError(f"error during formatting: {error}") from None
        spend(len(text) >> 2)
        return text

    return _CLAUSE.sub(fill, template)


function("format", str, list, until=_TIMES_UNSPACED)(partial(_format, times="\u202f\xd7\u202f"))
function("format", str, list)(partial(_format, times="\xd7"))


def _read(clause: re.Match[str]) -> tuple[str, int]:
    digits, verb = clause.groups()
    if clause[0] == "%":
        raise EvaluationError("unexpected end of string")
    if not verb:
        problem = "error while parsing precision: could not find end of precision specifier"
    elif digits is not None and not 0 < len(digits) < 19:
        problem = (
            "error while parsing precision: error while converting precision to integer: "
            f"strconv.Atoi: parsing {quoted(digits)}: "
            + ("value out of range" if digits else "invalid syntax")
        )
    elif verb not in "sdfebxXo":
        problem = f'unrecognized formatting clause "{verb}"'
    else:
        return verb, int(digits or 6)
    raise EvaluationError(f"could not parse formatting clause: {problem}")


def _formatted(value: Any, verb: str, precision: int, times: str) -> str:
    kind = type(value)
    if verb == "s" and kind in _PLAIN:
        return _PLAIN[kind](value)
    if verb == "s" and isinstance(value, list | Map):
        return _literal(value)
    if (verb in "dbxXo" and kind in (int, UInt)) or (verb == "b" and kind is bool):
        return format(int(value), verb)
    if verb in "xX" and kind in (str, bytes):
        digits: str = (value if kind is bytes else utf8(value)).hex()
        return digits.upper() if verb == "X" else digits
    if verb in "fe" and (kind is float or value in ("NaN", "Infinity", "-Infinity")):
        spend(precision)
        return _american(float(value), verb, precision, times)
    raise EvaluationError(f"{_TAKES[verb.lower()]}, was given {type_name(value)}")


def _american(number: float, verb: str, precision: int, times: str) -> str:
    """The server prints doubles for readers of US English."""
    if not math.isfinite(number):
        text = "NaN" if math.isnan(number) else "∞" if number > 0 else "-∞"
    elif verb == "f":
        text = f"{number + 0.0:,.{precision}f}"
    else:
        digits, _, exponent = f"{number + 0.0:e}".partition("e")
        text = f"{digits}{times}10{exponent.lstrip('+').translate(_RAISED)}"
    # For `%e`, the server takes the precision for a width.
    return text.rjust(precision) if verb == "e" else text


def _literal(value: Any) -> str:
    """A value inside a list or a map, written much as in a rule."""
    kind = type(value)
    if isinstance(value, list):
        text = f"[{', '.join(map(_literal, value))}]"
    elif isinstance(value, Map):
        if len(list(value.names())) < len(value):  # An object with fields that have no schema.
            raise Panic("invalid memory address or nil pointer dereference")
        for key in value.names():
            if type(key) not in (str, bool, int, UInt):
                raise EvaluationError(
                    f"no formatting function for map key of type {type_name(key)}"
                )
        entries = sorted((_literal(key), _literal(item)) for key, item in value.entries())
        text = "{" + ", ".join(map(":".join, entries)) + "}"
    elif kind is float:
        text = f"{value:f}" if math.isfinite(value) else quoted(shortest(value))
    elif kind not in _PLAIN:
        raise EvaluationError(f"no formatting function for {type_name(value)}")
    else:
        text = _PLAIN[kind](value)
        shape = {str: "{}", bytes: "b{}", Duration: "duration({})", Timestamp: "timestamp({})"}
        text = shape[kind].format(quoted(text)) if kind in shape else text
    spend(4 + (len(text) >> 2))
    return text

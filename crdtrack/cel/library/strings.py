"""Searching, cutting and joining strings. Positions count code points."""

import operator
from functools import partial
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from crdtrack.cel.library.printing import ESCAPES, SPACES, utf8
from crdtrack.cel.library.registry import function
from crdtrack.cel.limits import spend
from crdtrack.cel.values import EvaluationError, type_name, usable

_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
_UPPER = str.maketrans(ascii_lowercase, ascii_uppercase)
_QUOTED = str.maketrans(ESCAPES)
_SEARCH_PAST_END = 32
"""Before Kubernetes 1.32, a search from the end of a string fails, even in an empty one."""
_LONGER_PART_NOT_FOUND = 34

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

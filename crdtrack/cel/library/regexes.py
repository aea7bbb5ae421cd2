"""Go's regular expressions, run by RE2 in linear time."""

import re
from functools import lru_cache, partial
from typing import Any

from crdtrack.cel.go_patterns import has_inexact_class, re2_options, with_short_classes
from crdtrack.cel.library import function
from crdtrack.cel.limits import TooMuchWork, spend
from crdtrack.cel.values import EvaluationError, utf8

_LONG_CLASSES = 34
_ESCAPE = re.compile(r"\\Q.*?(?:\\E|\Z)|\\.", re.DOTALL)
_GO_WORDS = {
    "missing )": "missing closing )",
    "missing ]": "missing closing ]",
    "no argument for repetition operator": "missing argument to repetition operator",
    "bad repetition operator": "invalid nested repetition operator",
    "invalid repetition size": "invalid repeat count",
    "invalid perl operator": "invalid or unsupported Perl syntax",
    "invalid named capture group": "invalid named capture",
    "trailing \\": "trailing backslash at end of expression",
}


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    """RE2's program, Go's words for what is wrong with the pattern, or None if it is too large."""
    import re2

    try:
        return re2.compile(utf8(pattern), re2_options())
    except re2.error as error:
        problem, _, part = error.args[0].decode(errors="replace").partition(": ")
        if problem.startswith("pattern too large"):
            return None
        return f"error parsing regexp: {_GO_WORDS.get(problem, problem)}: `{part}`"


def _regex(pattern: str, text: str, long_classes: bool, context: str = "") -> Any:
    if "\\" in pattern:
        spend(len(pattern) >> 3)
        if any(token[0] == r"\C" for token in _ESCAPE.finditer(pattern)):
            raise EvaluationError(rf"{context}error parsing regexp: invalid escape sequence: `\C`")
        if long_classes and has_inexact_class(pattern):
            raise TooMuchWork("its pattern has a character class that only Go knows")
        pattern = with_short_classes(pattern) if long_classes else pattern
    misses = _compiled.cache_info().misses
    regex = _compiled(pattern)
    if regex is None:
        raise TooMuchWork
    if isinstance(regex, str):
        spend(len(pattern))
        raise EvaluationError(context + regex)
    if _compiled.cache_info().misses != misses:
        spend(2 * regex.programsize)
    # The server charges by the pattern's length, which says little of `a{1000}`.
    spend(len(text) * regex.programsize >> 7)
    return regex


def _matches(text: str, pattern: str, *, long_classes: bool) -> bool:
    return _regex(pattern, text, long_classes).search(utf8(text)) is not None


def _find(text: str, pattern: str, *, long_classes: bool) -> str:
    return "".join(_find_all(text, pattern, 1, long_classes=long_classes))


def _find_all(text: str, pattern: str, limit: int = -1, *, long_classes: bool) -> list[str]:
    regex, data = _regex(pattern, text, long_classes, "Illegal regex: "), utf8(text)
    found: list[str] = []
    position, last_end = 0, -1
    while len(found) != limit and position <= len(data):
        # Each search may read on to the end of the text.
        spend(8 + (len(data) - position >> 6))
        if not (match := regex.search(data, position)):
            break
        start, end = match.span()
        is_inside_character = start < len(data) and data[start] & 0xC0 == 0x80
        if end != last_end and not is_inside_character:
            found.append(data[start:end].decode(errors="replace"))
        position, last_end = max(end, position + 1), end
    return found


for _since in (_LONG_CLASSES, 0):
    function("matches", str, str, since=_since)(partial(_matches, long_classes=bool(_since)))
    function("find", str, str, since=_since)(partial(_find, long_classes=bool(_since)))
    for _parameters in ((str, str), (str, str, int)):
        function("findAll", *_parameters, since=_since)(
            partial(_find_all, long_classes=bool(_since))
        )

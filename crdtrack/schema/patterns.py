"""Whether Go's regexp package, and so the API server, would compile a pattern."""

import re
from functools import lru_cache

from crdtrack.cel.unicode_classes import with_short_classes

# Splits a pattern so that quoted text, escapes and character classes are not taken for groups.
_TOKEN = re.compile(
    r"""\\Q.*?(?:\\E|\Z)
      | \\.
      | \[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+\]
      | \(\?(?P<marker>P?)<(?P<name>[^>]*)>""",
    re.VERBOSE | re.DOTALL,
)
_TOO_LARGE = "pattern too large"
_COMPILER_BYTES = 1024


@lru_cache(maxsize=1024)
def pattern_problem(
    pattern: str, *, short_named_groups: bool, long_class_names: bool = False
) -> str | None:
    r"""Why the pattern is invalid, or None. The flags allow `(?<name>...)` and `\p{Letter}`."""
    for_re2 = with_short_classes(pattern) if long_class_names else pattern
    return _re2_problem(for_re2) or _go_only_problem(pattern, short_named_groups)


def _re2_problem(pattern: str) -> str | None:
    import re2

    options = re2.Options()
    options.log_errors = False
    # Only the syntax matters, and RE2 reports on that before it runs out of room.
    options.max_mem = _COMPILER_BYTES
    try:
        re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        problem: str = error.args[0].decode(errors="replace")
        return None if problem.startswith(_TOO_LARGE) else problem
    return None


def _go_only_problem(pattern: str, short_named_groups: bool) -> str | None:
    for token in _TOKEN.finditer(pattern):
        if token[0] == r"\C":
            return r"invalid escape sequence: \C"
        if token["name"] is None:
            continue
        if not token["marker"] and not short_named_groups:
            return f"{token[0]} needs Kubernetes 1.30; write (?P<{token['name']}>"
        if not token["name"].isascii():
            return f"invalid named capture group: {token[0]}"
    return None

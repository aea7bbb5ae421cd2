"""Whether Go's regexp package, and so the API server, would compile a pattern."""

import re
from functools import lru_cache
from typing import NamedTuple

from crdtrack.cel.go_patterns import new_script_in, re2_options, with_short_classes
from crdtrack.schema.eras import LONG_CLASS_NAMES, NEW_SCRIPTS, SHORT_NAMED_GROUPS

# Splits a pattern so that quoted text, escapes and character classes are not taken for groups.
_TOKEN = re.compile(
    r"""\\Q.*?(?:\\E|\Z)
      | \\.
      | \[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+\]
      | \(\?(?P<marker>P?)<(?P<name>[^>]*)>""",
    re.VERBOSE | re.DOTALL,
)
_PIECE = rf"""\\[pPx]\{{[^}}]*\}} | {_TOKEN.pattern} | \(\?[a-zA-Z-]*[:)] | [*+?]\??
      | \{{(?P<least>[0-9]+)(?:,(?P<most>[0-9]*))?\}}\?? | ."""
_TOO_LARGE = "pattern too large"
_COMPILER_BYTES = 1024
# Go's limits, which RE2 does not share. No short pattern reaches them.
_MOST_LEVELS = 1000
_MOST_INSTRUCTIONS = 128 * 2**20 // 40
_SHORT = 1000


class _Extent(NamedTuple):
    instructions: int = 1
    levels: int = 1


@lru_cache(maxsize=1024)
def pattern_problem(pattern: str, minor: int = SHORT_NAMED_GROUPS.minor) -> str | None:
    """Why the Go of Kubernetes 1.`minor` finds the pattern invalid, or None."""
    for_re2 = with_short_classes(pattern) if minor >= LONG_CLASS_NAMES.minor else pattern
    problem = _re2_problem(for_re2) or _go_only_problem(pattern, minor)
    if problem or len(pattern) < _SHORT:
        return problem
    instructions, levels = _extent(pattern)
    if levels > _MOST_LEVELS:
        return "expression nests too deeply"
    return "expression too large" if instructions > _MOST_INSTRUCTIONS else None


def _re2_problem(pattern: str) -> str | None:
    import re2

    # Only the syntax matters, and RE2 reports on that before it runs out of room.
    options = re2_options(_COMPILER_BYTES, captures=True)
    try:
        re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        problem: str = error.args[0].decode(errors="replace")
        return None if problem.startswith(_TOO_LARGE) else problem
    return None


def _go_only_problem(pattern: str, minor: int) -> str | None:
    if minor < NEW_SCRIPTS.minor and (script := new_script_in(pattern)):
        return f"{script} needs Kubernetes 1.29"
    for token in _TOKEN.finditer(pattern):
        if token[0] == r"\C":
            return r"invalid escape sequence: \C"
        if token["name"] is None:
            continue
        if not token["marker"] and minor < SHORT_NAMED_GROUPS.minor:
            return f"{token[0]} needs Kubernetes 1.30; write (?P<{token['name']}>"
        if not token["name"].isascii():
            return f"invalid named capture group: {token[0]}"
    return None


def _extent(pattern: str) -> _Extent:
    """Of a well-formed pattern, as Go measures it but for the pieces that Go would merge."""
    branches: list[list[_Extent]] = [[]]
    open_groups: list[tuple[bool, list[list[_Extent]]]] = []
    for piece in re.finditer(_PIECE, pattern, _TOKEN.flags):
        text = piece[0]
        if text == "|":
            branches.append([])
        elif text == ")":
            captures, outer = open_groups.pop()
            instructions, levels = _alternation(branches)
            branches = outer
            branches[-1].append(_Extent(instructions + 2 * captures, levels + captures))
        elif text[0] == "(":
            if text[-1] != ")":
                open_groups.append((text[-1] != ":", branches))
                branches = [[]]
        elif text[0] in "*+?" or piece["least"]:
            instructions, levels = branches[-1].pop() if branches[-1] else _Extent()
            least = int((piece["least"] or "1")[:4])
            most = int(piece["most"][:4]) if piece["most"] else max(least, 1)
            branches[-1].append(_Extent(most * instructions + most - least, levels + 1))
        else:
            branches[-1].append(_Extent(len(text) if text.startswith(r"\Q") else 1))
    return _alternation(branches)


def _alternation(branches: list[list[_Extent]]) -> _Extent:
    return _joined([_joined(branch) for branch in branches], len(branches) - 1)


def _joined(parts: list[_Extent], joints: int = 0) -> _Extent:
    instructions, levels = zip(*parts or [_Extent()], strict=True)
    return _Extent(sum(instructions) + joints, max(levels) + (len(parts) > 1))

"""Findings in the making. A cause is one entry in the server's list of reasons to refuse."""

from collections.abc import Collection, Iterator

from crdtrack.model.results import Finding, Severity

# How a message describes each form of name.
LABEL = "at most 63 lower-case letters, digits and hyphens, with a letter first and no hyphen last"
SUBDOMAIN = "lower-case letters, digits and inner hyphens, in parts joined by dots"
QUALIFIED_NAME = (
    "at most 63 letters, digits and inner `-`, `_` or `.`, after an optional domain and `/`"
)

NOT_JUDGED = "cel-not-judged"
"""The one rule that is no cause: the server may accept what it is about."""

_LONGEST_QUOTE = 80


def cause(field: str, rule: str, message: str) -> Finding:
    """One outside the schemas. One inside starts as a `Violation`."""
    return Finding(rule, Severity.ERROR, message, field=field)


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}...")


def choice_problem(what: str, stated: str | None, choices: Collection[str]) -> Iterator[str]:
    """A message, unless `stated` is one of the choices."""
    if stated not in choices:
        *others, last = choices
        problem = "is missing" if stated is None else f"cannot be {quoted(stated)}"
        yield f"{what} {problem}; use {', '.join(others)} or {last}."

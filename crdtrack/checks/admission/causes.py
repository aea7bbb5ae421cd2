"""Findings in the making. A cause is one entry in the server's list of reasons to refuse."""

from collections.abc import Collection, Iterator

from crdtrack.model.results import Finding, Severity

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

"""Findings in the making. A cause is one entry in the server's list of reasons to refuse."""

from collections.abc import Collection, Iterator

from crdtrack.checks.violations import Violation
from crdtrack.model.results import Finding, Severity
from crdtrack.schema.walk import Node

_LONGEST_QUOTE = 80


def cause(field: str, rule: str, message: str) -> Finding:
    """One outside the schemas."""
    return Finding(rule, Severity.ERROR, message, field=field)


def cause_at(node: Node, keyword: str, rule: str, message: str) -> Violation:
    """One inside a schema, which does not know yet where that schema is kept."""
    return Violation(f"{node.field}.{keyword}" if keyword else node.field, rule, node.path, message)


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}...")


def choice_problem(what: str, stated: str | None, choices: Collection[str]) -> Iterator[str]:
    """A message, unless `stated` is one of the choices."""
    if stated not in choices:
        *others, last = choices
        problem = "is missing" if stated is None else f"cannot be {quoted(stated)}"
        yield f"{what} {problem}; use {', '.join(others)} or {last}."

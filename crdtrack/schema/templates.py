"""Telling a Helm template that nobody rendered from a CRD that only talks about templates."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from crdtrack.schema.documents import Steps

UNRENDERED = "this is an unrendered Helm or Go template; render it first, as with `helm template`"

# Patterns are compiled on first use, since most runs meet no template.
_ACTION = r"\{\{-?\s*(?:[.$(\"]|/\*|[a-z]\w*[ }])"
_HELM_ACTION = r"\{\{[^{}]{0,200}(?:\.(?:Values|Release|Chart)\.|\b(?:include|template) \")"
_OPENS_A_VALUE = r"[ \t]*(?:- +)*(?:[^\s#:][^\n#:]{0,200}:[ \t]+)?"
_PROSE = frozenset({"description", "example", "message", "managedFields", "status"})
_FREE_TEXT = frozenset({"annotations", "openAPIV3Schema", "deprecationWarning"})


class Action(NamedTuple):
    steps: Steps
    harmless: bool
    """It is in free text, such as an annotation, where the server would take it as it is."""


def action_that_broke(text: str, error_line: int) -> int | None:
    """The line of the template action that explains a syntax error, if one does."""
    if "{{" not in text:
        return None
    for number, line in enumerate(text.split("\n"), start=1):
        if "{{" not in line or line.lstrip().startswith("#"):
            continue
        # Descriptions quote templates too, so a line that parsed must be plainly Helm's.
        is_near = error_line - 2 <= number <= error_line
        is_suspect = is_near or "{{-" in line or re.search(_HELM_ACTION, line)
        start = ".*" if number == error_line else _OPENS_A_VALUE
        if is_suspect and re.match(start + _ACTION, line):
            return number
    return None


def action_in(document: dict[str, Any]) -> Action | None:
    """The worst action that is left in a CRD that parsed."""
    return min(_actions(document, ()), key=lambda action: action.harmless, default=None)


def _actions(value: Any, steps: Steps) -> Iterator[Action]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in _PROSE and not key.endswith("/last-applied-configuration"):
                yield from _actions(item, (*steps, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _actions(item, (*steps, index))
    elif isinstance(value, str) and "{{" in value:
        is_free = not _FREE_TEXT.isdisjoint(steps)
        if re.search(_HELM_ACTION if is_free else _ACTION, value):
            yield Action(steps, harmless=is_free)

"""From a field as the API server spells it to the place in the CRD as its file has it."""

import re
from collections.abc import Iterator
from typing import Any

from crdtrack.schema.documents import Steps

_PER_VERSION = "subresources|additionalPrinterColumns|selectableFields"
# The server moves what all versions share to the top, where only v1beta1 files can have it.
_RESPELLINGS = (
    (r"spec\.validation\b", "spec.versions[0].schema"),
    (r"spec\.versions\[\d+\]\.schema\b", "spec.validation"),
    (rf"spec\.({_PER_VERSION})\b", r"spec.versions[0].\1"),
    (rf"spec\.versions\[\d+\]\.({_PER_VERSION})\b", r"spec.\1"),
    (r"spec\.version$", "spec.versions[0].name"),
    (r"spec\.versions(?:\[0\](?:\.name)?)?$", "spec.version"),
    (r"spec\.conversion\.webhookClientConfig\b", "spec.conversion.webhook.clientConfig"),
    (r"spec\.conversion\.webhook\.clientConfig\b", "spec.conversion.webhookClientConfig"),
    (r"spec\.conversion\.(conversionReviewVersions)\b", r"spec.conversion.webhook.\1"),
    (r"spec\.conversion\.webhook\.(conversionReviewVersions)\b", r"spec.conversion.\1"),
)
_INDEX = re.compile(r"\[(\d{1,9})\]")


def steps_to(field: str, document: dict[str, Any]) -> Steps:
    """The way to the field, or to the nearest value around it that the document has."""
    attempts = [_follow(f".{spelling}", document) for spelling in _spellings(field)]
    return min(attempts, key=lambda attempt: attempt[0])[1]


def _spellings(field: str) -> Iterator[str]:
    yield field
    for server, file in _RESPELLINGS:
        if match := re.match(server, field):
            yield match.expand(file) + field[match.end() :]


def _follow(field: str, value: Any) -> tuple[int, Steps]:
    """How much of the field is left over at best, and the steps that get so far."""
    best: tuple[int, Steps] = len(field), ()
    for step, rest in _first_steps(field, value):
        left, steps = _follow(rest, value[step])
        if left < best[0]:
            best = left, (step, *steps)
    return best


def _first_steps(field: str, value: Any) -> Iterator[tuple[str | int, str]]:
    """A key may itself hold dots and brackets, so the field can be cut in several ways."""
    if isinstance(value, list):
        if (index := _INDEX.match(field)) and int(index[1]) < len(value):
            yield int(index[1]), field[index.end() :]
    elif isinstance(value, dict) and field:
        bracketed = field[0] == "["
        for end in re.finditer(r"\](?=[.\[]|$)" if bracketed else r"(?<=.)(?=[.\[]|$)", field):
            name = field[1 : end.start()]
            if name not in value and not bracketed:
                # Such as JSONPath, which v1 files call jsonPath.
                name = next((key for key in value if key.lower() == name.lower()), name)
            if name in value:
                yield name, field[end.end() :]

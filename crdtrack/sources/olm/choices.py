"""What follows the `#` of a TARGET: `PACKAGE`, `PACKAGE:CHANNEL` or `PACKAGE@VERSION`."""

import re
from typing import NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.sources.olm.names import NAME

_CHOICE = re.compile(rf"({NAME})(?::([^@]+)|@({NAME}))?")


class Choice(NamedTuple):
    package: str
    channel: str | None = None
    version: str | None = None


def parse_choices(text: str) -> list[Choice]:
    choices = []
    for item in text.split(","):
        match = _CHOICE.fullmatch(item.strip())
        if not match:
            raise BadInput("after # write PACKAGE, PACKAGE:CHANNEL or PACKAGE@VERSION, with commas")
        choices.append(Choice(*match.groups()))
    return choices

"""libyaml's events, corrected where Kubernetes' parser, go-yaml, scans the text otherwise."""

import re
from collections.abc import Callable
from typing import Any

import yaml

# Private-use characters stand in for text that libyaml would take amiss.
_COLON, _SLASH, _BACKSLASH = "\U0010fff0", "\U0010fff1", "\U0010fff2"
_STAND_INS = {
    # go-yaml reads `[fd00::]` as a list of one string.
    b":": _COLON.encode(),
    # Between double quotes, it refuses `\/` and allows `\'`.
    b"\\/": f"\\{_SLASH}".encode(),
    b"\\'": f"{_BACKSLASH}'".encode(),
    b"\\\\": b"\\\\",
}
_COLON_ENDING_A_WORD = re.compile(rb""":(?=[,\]}])(?<![\s"'\[\]{},]:)""")
_ESCAPE = re.compile(rb"\\[\\/']")
_RESTORED = str.maketrans({_COLON: ":", _SLASH: "/", _BACKSLASH: "\\"})


def prepared(data: bytes) -> bytes:
    """The text to give to `event_reader`. Its lines are those of `data`."""
    for pattern in (_COLON_ENDING_A_WORD, _ESCAPE):
        data = pattern.sub(lambda match: _STAND_INS[match[0]], data)
    return data


def event_reader(data: bytes) -> Callable[[], Any]:
    """Each call gives the next event of `prepared` text."""
    next_event: Callable[[], Any] = yaml.CSafeLoader(data).get_event
    if _COLON.encode()[:-1] not in data:  # All stand-ins start with these bytes.
        return next_event

    def restoring() -> Any:
        event = next_event()
        if type(event) is yaml.ScalarEvent and not event.value.isascii():
            text = event.value.replace(_BACKSLASH, "") if event.style == '"' else event.value
            event.value = text.translate(_RESTORED)
        return event

    return restoring

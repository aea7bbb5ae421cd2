"""libyaml's events, corrected where Kubernetes' parser, go-yaml, scans the text otherwise."""

import re
from collections.abc import Callable
from typing import Any

import yaml

# Private-use characters stand in for text that libyaml would take amiss.
_COLON, _SLASH, _BACKSLASH = "\U0010fff0", "\U0010fff1", "\U0010fff2"
_COLON_ENDING_A_WORD = re.compile(rb""":(?=[,\]}])(?<![\s"'\[\]{},]:)""")
_RESTORED = str.maketrans({_COLON: ":", _SLASH: "/", _BACKSLASH: "\\"})


def prepared(data: bytes) -> bytes:
    """The text to give to `event_reader`. Its lines are those of `data`."""
    # go-yaml reads `[fd00::]` as a list of one string.
    data = _COLON_ENDING_A_WORD.sub(_COLON.encode(), data)
    if b"\\" not in data:
        return data
    # Between double quotes, it refuses `\/` and allows `\'`. No UTF-8 holds the byte FF.
    data = data.replace(b"\\\\", b"\xff")
    data = data.replace(b"\\/", f"\\{_SLASH}".encode()).replace(b"\\'", f"{_BACKSLASH}'".encode())
    return data.replace(b"\xff", b"\\\\")


def event_reader(data: bytes) -> Callable[[], Any]:
    """Each call gives the next event of `prepared` text."""
    next_event: Callable[[], Any] = yaml.CSafeLoader(data).get_event
    if data.isascii() or _COLON.encode()[:-1] not in data:  # All stand-ins start with these bytes.
        return next_event

    def restoring() -> Any:
        event = next_event()
        if type(event) is yaml.ScalarEvent and not event.value.isascii():
            text = event.value.replace(_BACKSLASH, "") if event.style == '"' else event.value
            event.value = text.translate(_RESTORED)
        return event

    return restoring

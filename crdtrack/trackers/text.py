"""Text that goes to any tracker, or comes from one."""

import re
from collections.abc import Callable
from typing import TypeVar

from crdtrack.model.bugs import TOKEN_PREFIX
from crdtrack.model.text import one_line, printable

T = TypeVar("T")

SUMMARY_LIMIT = 255
MOST_ANCESTORS = 50
WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError)
"""What parsing a reply of the wrong shape raises."""
_CUT_NOTICE = "\n[cut to fit the tracker's limit]\n"
_TERMINAL_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Not the host in http://crdtrack:8080/.
_TOKEN = re.compile(rf"(?<![\w-])(?<!//){TOKEN_PREFIX}[^\s,;]*", re.IGNORECASE)
# Whiteboards are full of [tags], and sentences end in a full stop.
_AROUND = ".])\"'`"

Length = Callable[[str], int]
"""How a server counts characters. It counts no fewer than `len`."""


def postable(text: str) -> str:
    """Free of colours and control characters, which would break Bugzilla's XML-RPC replies."""
    return printable(_TERMINAL_SEQUENCE.sub("", re.sub(r"\r\n?", "\n", text))).rstrip()


def cut(text: str, limit: int, length: Length = len) -> str:
    """Within the limit, with its last line intact."""
    if length(text) <= limit:
        return text
    body, _, last_line = text.rpartition("\n")
    ending = (_CUT_NOTICE + last_line)[-limit:]
    return _start(_start(body, limit - length(ending), length) + ending, limit, length)


def summary_line(text: str, length: Length = len) -> str:
    line = one_line(_TERMINAL_SEQUENCE.sub("", text))
    fits = length(line) <= SUMMARY_LIMIT
    return line if fits else f"{_start(line, SUMMARY_LIMIT - 3, length)}..."


def tokens_in(text: str) -> list[str]:
    return [token.rstrip(_AROUND) for token in _TOKEN.findall(text.replace("][", "] ["))]


def expect(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value


def free_text(value: object) -> str:
    """People can store a NUL, and PostgreSQL cannot search JSON that holds one."""
    return expect(str, value).replace("\0", "\ufffd")


def _start(text: str, limit: int, length: Length) -> str:
    text = text[: max(limit, 0)]
    while text and (excess := length(text) - limit) > 0:
        text = text[: -max(excess // 2, 1)]
    return text

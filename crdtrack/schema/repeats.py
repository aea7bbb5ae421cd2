"""Reading text that repeats only once.

The files of one CRD, across variants and releases, are mostly the same text, and PyYAML is slow to
hand over each key and value. So each large `properties` block is cut out by its indentation, parsed
by itself and remembered. Nothing is refused here: text that does not come apart cleanly is left to
be parsed whole, which also gives its mistakes their lines.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from crdtrack.schema.documents import (
    AliasBudget,
    Unparsable,
    YamlBuilder,
    has_too_many_values,
    may_be_json,
)

_SMALLEST_BLOCK = 1000
"""In bytes. To parse a smaller one again costs less than to cut it out."""
_DEEPEST_INDENT = 60
"""Bounds how often one line is scanned, and how deep the cutting recurses."""
_SAMPLED = 61
"""A block is looked up by one in so many of its bytes, and then compared whole."""

_KEY = b" properties:\n"
_PLACEHOLDER = b" !block |\n"
"""An empty block scalar, which is valid exactly where an indented mapping is."""
_OTHER_LINE_BREAKS = "\r\x85\u2028\u2029"


class _ParseItWhole(Exception):
    pass


class RepeatReader:
    """Equal blocks in the texts that it is given share one value, which nobody may change."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int, bytes], tuple[memoryview, dict[str, Any]]] = {}

    def values(self, data: bytes, text: str) -> list[Any] | None:
        """The value of each document in a file and its text, or None if it must be parsed whole."""
        if may_be_json(text) or has_too_many_values(text):
            return None
        # The known blocks keep these bytes alive, so the file's own are better than a copy.
        if not data.isascii() and (encoded := text.encode()) != data:
            data = encoded
        if _KEY not in data or any(each in text for each in _OTHER_LINE_BREAKS):
            return None
        try:
            return _Skeleton(self, data, slice(0, len(data))).values(depth=0)
        except (_ParseItWhole, Unparsable):
            return None

    def block(self, data: bytes, span: slice, depth: int) -> dict[str, Any]:
        key = depth, span.stop - span.start, data[span.start : span.stop : _SAMPLED]
        if (known := self._known.get(key)) and data.startswith(known[0], span.start):
            return known[1]
        match _Skeleton(self, data, span).values(depth):
            case [dict() as mapping]:
                self._known[key] = memoryview(data)[span], mapping
                return mapping
        raise _ParseItWhole


class _Skeleton(YamlBuilder):
    """Builds one span of a file, with a placeholder for each of its outermost blocks."""

    def __init__(self, reader: RepeatReader, data: bytes, span: slice) -> None:
        self._reader = reader
        self._file = data
        self._blocks_by_line: dict[int, slice] = {}
        parts, line, start = [], 0, span.start
        for block in _outermost_blocks(data, span):
            parts.append(data[start : block.start - 1] + _PLACEHOLDER)
            line += parts[-1].count(b"\n")
            self._blocks_by_line[line - 1] = block
            start = block.stop
        # An alias could refer to another block, so none is allowed.
        super().__init__(b"".join([*parts, data[start : span.stop]]), AliasBudget(bytes_left=0))

    def values(self, depth: int) -> list[Any]:
        documents = self.documents(depth)
        if self._blocks_by_line:  # What looked like a key was inside a string.
            raise _ParseItWhole
        return [document.value for document in documents]

    def tagged(self, event: Any, depth: int) -> Any:
        if (block := self._blocks_by_line.pop(event.start_mark.line, None)) is None:
            raise _ParseItWhole  # The file's own tag, whose meaning a directive can change.
        return self._reader.block(self._file, block, depth)


def _outermost_blocks(data: bytes, span: slice) -> Iterator[slice]:
    """The lines under each `properties:` that stands alone on its line."""
    position = span.start
    while (found := data.find(_KEY, position, span.stop)) >= 0:
        indent = data[data.rfind(b"\n", 0, found) + 1 : found + 1]
        start = position = found + len(_KEY)
        if len(indent) > _DEEPEST_INDENT or indent.strip(b" "):
            continue
        after = _line_within(len(indent)).search(data, start - 1, span.stop)
        position = after.start() + 1 if after else span.stop
        if position - start >= _SMALLEST_BLOCK:
            yield slice(start, position)


@cache
def _line_within(indent: int) -> re.Pattern[bytes]:
    """Finds the break before a line that is indented by no more than this."""
    return re.compile(rb"\n {0,%d}+[^ \n]" % indent)

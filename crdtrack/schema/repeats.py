"""Reading text that repeats only once.

The files of one CRD, across variants and releases, are mostly the same text, and PyYAML is slow to
hand over each key and value. So each large `properties` block is cut out by its indentation, parsed
by itself and remembered. Nothing is refused here: text that does not come apart cleanly is left to
be parsed whole, which also gives its mistakes their lines.
"""

import re
from collections import deque
from functools import cache
from typing import Any, NamedTuple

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
"""Bounds how deep the cutting recurses."""
_MOST_ALIKE = 8
"""So many blocks that open alike are tried, before the end of another is searched for."""
_SAMPLED = 61
"""A block is looked up by one in so many of its bytes, and then compared whole."""

_KEY = b" properties:\n"
_PLACEHOLDER = b" !block |\n"
"""An empty block scalar, which is valid exactly where an indented mapping is."""
_OTHER_LINE_BREAKS = "\r\x85\u2028\u2029"


class _ParseItWhole(Exception):
    pass


class _Block(NamedTuple):
    span: slice
    inner: list["_Block"]
    """The outermost blocks in it that are to be cut out."""


class RepeatReader:
    """Equal blocks in the texts that it is given share one value, which nobody may change."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int, bytes], tuple[memoryview, dict[str, Any]]] = {}
        self._outliner = _Outliner()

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
            return _Skeleton(self, data, self._outliner.outline(data)).values(depth=0)
        except (_ParseItWhole, Unparsable):
            return None

    def block(self, data: bytes, block: _Block, depth: int) -> dict[str, Any]:
        span = block.span
        key = depth, span.stop - span.start, data[span.start : span.stop : _SAMPLED]
        if (known := self._known.get(key)) and data.startswith(known[0], span.start):
            return known[1]
        match _Skeleton(self, data, block).values(depth):
            case [dict() as mapping]:
                self._known[key] = memoryview(data)[span], mapping
                return mapping
        raise _ParseItWhole


class _Skeleton(YamlBuilder):
    """Builds a file or a block, with a placeholder for each of its inner blocks."""

    def __init__(self, reader: RepeatReader, data: bytes, whole: _Block) -> None:
        self._reader = reader
        self._file = data
        self._blocks_by_line: dict[int, _Block] = {}
        parts, line, start = [], 0, whole.span.start
        for block in whole.inner:
            parts.append(data[start : block.span.start - 1] + _PLACEHOLDER)
            line += parts[-1].count(b"\n")
            self._blocks_by_line[line - 1] = block
            start = block.span.stop
        parts.append(data[start : whole.span.stop])
        # An alias could refer to another block, so none is allowed.
        super().__init__(b"".join(parts), AliasBudget(bytes_left=0))

    def values(self, depth: int) -> list[Any]:
        documents = self.documents(depth)
        if self._blocks_by_line:  # What looked like a key was inside a string.
            raise _ParseItWhole
        return [document.value for document in documents]

    def tagged(self, event: Any, depth: int) -> Any:
        if (block := self._blocks_by_line.pop(event.start_mark.line, None)) is None:
            raise _ParseItWhole  # The file's own tag, whose meaning a directive can change.
        return self._reader.block(self._file, block, depth)


class _Outliner:
    """Finds the lines under each `properties:` that stands alone on its line.

    It reads a line once, and passes over a block that it has met before.
    """

    def __init__(self) -> None:
        self._by_opening: dict[tuple[int, bytes], deque[memoryview]] = {}

    def outline(self, data: bytes, start: int = 0, indent: int = 0) -> _Block:
        """Up to the first line that is within `indent`. With none, up to the end."""
        inner: list[_Block] = []
        position = start
        while True:
            found = data.find(_KEY, position)
            reach = found + len(_KEY) if found >= 0 else len(data)
            after = _line_within(indent).search(data, position - 1, reach) if indent else None
            if after or found < 0:
                return _Block(slice(start, after.start() + 1 if after else reach), inner)
            margin, position = data[data.rfind(b"\n", 0, found) + 1 : found + 1], reach
            if len(margin) <= _DEEPEST_INDENT and not margin.strip(b" "):
                block = self._under_key(data, reach, len(margin))
                position = block.span.stop
                if position - reach >= _SMALLEST_BLOCK:
                    inner.append(block)

    def _under_key(self, data: bytes, start: int, indent: int) -> _Block:
        opening = indent, data[start : start + _SMALLEST_BLOCK]
        for text in self._by_opening.get(opening, ()):
            stop = start + len(text)
            ends_here = stop == len(data) or _line_within(indent).match(data, stop - 1)
            if ends_here and data.startswith(text, start):
                return _Block(slice(start, stop), [])
        block = self.outline(data, start, indent)
        if block.span.stop - start >= _SMALLEST_BLOCK:
            alike = self._by_opening.setdefault(opening, deque(maxlen=_MOST_ALIKE))
            alike.appendleft(memoryview(data)[block.span])
        return block


@cache
def _line_within(indent: int) -> re.Pattern[bytes]:
    """Finds the break before a line that is indented by no more than this."""
    return re.compile(rb"\n {0,%d}+[^ \n]" % indent)

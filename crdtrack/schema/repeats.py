"""Reading text that repeats only once.

The files of one CRD, across variants and releases, are mostly the same text, and PyYAML is slow to
hand over each key and value. So each large `spec` or `properties` block is found by its
indentation. The first time, it gets an anchor, by which its value is remembered; after that it is
cut out. Nothing is refused here: text that does not come apart cleanly is left to be parsed whole,
which also gives its mistakes their lines.
"""

import re
from collections import deque
from enum import Enum
from functools import cache
from typing import Any

from crdtrack.schema.documents import (
    AliasBudget,
    Unparsable,
    YamlBuilder,
    has_too_many_values,
    may_be_json,
)

_SMALLEST_BLOCK = 250
"""In bytes. To parse a smaller one again costs less than to remember it."""
_DEEPEST_INDENT = 60
"""Bounds how deep the outline recurses."""
_MOST_ALIKE = 8
"""So many blocks that open alike are tried, before the end of another is searched for."""
_SAMPLED = 61
"""A block is looked up by one in so many of its bytes, and then compared whole."""

_KEY = b" properties:\n"
_OUTERMOST_KEY = re.compile(rb"\nspec:\n| properties:\n")
_OTHER_LINE_BREAKS = "\r\x85\u2028\u2029"


class _ParseItWhole(Exception):
    pass


class _Block:
    """The lines under a key. Once they are parsed it has their value, and how deep that lay."""

    def __init__(self, text: memoryview) -> None:
        self.text = text
        self.value: dict[str, Any] = {}
        self.depth = -1


class _Mark(bytes, Enum):
    """What takes the place of the line break before a block, or at its end."""

    OPENING = b" &block\n"
    END = b"\n"
    REPEAT = b" !block |\n"
    """An empty block scalar, which is valid exactly where an indented mapping is."""


_Marks = list[tuple[int, _Mark, _Block]]
"""Each with the offset after its line break, in the order of the file."""


class RepeatReader:
    """Equal blocks in the texts that it is given share one value, which nobody may change."""

    def __init__(self) -> None:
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
            return _MarkedFile(data, self._outliner.outline(data)).values()
        except (_ParseItWhole, Unparsable):
            self._outliner = _Outliner()  # Some of its blocks now have no value.
            return None


class _MarkedFile(YamlBuilder):
    """Builds a file in which new blocks have anchors, and repeats have placeholders."""

    def __init__(self, data: bytes, marks: _Marks) -> None:
        self._openings: dict[int, _Block] = {}
        self._repeats: dict[int, _Block] = {}
        self._lines_after: dict[_Block, int] = {}
        parts: list[bytes] = []
        line = start = 0
        for offset, mark, block in marks:
            if offset > start:  # Blocks often end together.
                parts += data[start : offset - 1], mark
                line += parts[-2].count(b"\n") + 1
            start = offset
            if mark is _Mark.OPENING:
                self._openings[line - 1] = block
            elif mark is _Mark.END:
                self._lines_after[block] = line
            else:
                self._repeats[line - 1] = block
                start += len(block.text)
        # An alias could refer to what was cut out, so none is allowed.
        super().__init__(b"".join([*parts, data[start:]]), AliasBudget(bytes_left=0))

    def values(self) -> list[Any]:
        documents = self.documents()
        if self._openings or self._repeats:  # What looked like a key was inside a string.
            raise _ParseItWhole
        return [document.value for document in documents]

    def anchored(self, event: Any, value: Any, depth: int) -> None:
        if (block := self._openings.pop(event.start_mark.line, None)) is None:
            return
        # A comment or a quoted text can leave the margin where the mapping does not end.
        is_mapping = type(value) is dict and not event.flow_style
        if not is_mapping or self.mapping_end.start_mark.line != self._lines_after[block]:
            raise _ParseItWhole
        block.value, block.depth = value, depth

    def tagged(self, event: Any, depth: int) -> Any:
        # The file's own tags have no block, and a directive can change their meaning.
        block = self._repeats.pop(event.start_mark.line, None)
        if block is None or block.depth < depth:
            raise _ParseItWhole
        return block.value


class _Outliner:
    """Finds the lines under each such key that stands alone on its line.

    It reads a line once, and passes over a block that it has met before.
    """

    def __init__(self) -> None:
        self._by_opening: dict[tuple[int, bytes], deque[_Block]] = {}
        self._by_sample: dict[tuple[int, int, bytes], _Block] = {}

    def outline(self, data: bytes) -> _Marks:
        marks: _Marks = []
        position = 0
        while key := _OUTERMOST_KEY.search(data, max(position - 1, 0)):
            inner, position = self._at_key(data, key.start() + 1, key.end())
            marks += inner
        return marks

    def _inside(self, data: bytes, start: int, indent: int) -> tuple[_Marks, int]:
        """The marks up to the first line that is within `indent`, and where that is."""
        marks: _Marks = []
        position = start
        while True:
            found = data.find(_KEY, position)
            reach = found + len(_KEY) if found >= 0 else len(data)
            after = _line_within(indent).search(data, position - 1, reach)
            if after or found < 0:
                return marks, after.start() + 1 if after else reach
            inner, position = self._at_key(data, found + 1, reach)
            marks += inner

    def _at_key(self, data: bytes, key: int, start: int) -> tuple[_Marks, int]:
        """The marks of the block that begins at `start`, and where it stops."""
        margin = data[data.rfind(b"\n", 0, key) + 1 : key]
        if len(margin) > _DEEPEST_INDENT or margin.strip(b" "):
            return [], start
        return self._under_key(data, start, len(margin))

    def _under_key(self, data: bytes, start: int, indent: int) -> tuple[_Marks, int]:
        opening = indent, data[start : start + _SMALLEST_BLOCK]
        for known in self._by_opening.get(opening, ()):
            stop = start + len(known.text)
            ends_here = stop == len(data) or _line_within(indent).match(data, stop - 1)
            if ends_here and data.startswith(known.text, start):
                return [(start, _Mark.REPEAT, known)], stop
        inner, stop = self._inside(data, start, indent)
        if stop - start < _SMALLEST_BLOCK or not data.endswith(b"\n", start, stop):
            return inner, stop
        sample = indent, stop - start, data[start:stop:_SAMPLED]
        block = self._by_sample.get(sample)
        if block and data.startswith(block.text, start):
            marks = [(start, _Mark.REPEAT, block)]
        else:
            block = self._by_sample[sample] = _Block(memoryview(data)[start:stop])
            marks = [(start, _Mark.OPENING, block), *inner, (stop, _Mark.END, block)]
        self._by_opening.setdefault(opening, deque(maxlen=_MOST_ALIKE)).appendleft(block)
        return marks, stop


@cache
def _line_within(indent: int) -> re.Pattern[bytes]:
    """Finds the break before a line that is indented by no more than this."""
    return re.compile(rb"\n {0,%d}+[^ \n]" % indent)

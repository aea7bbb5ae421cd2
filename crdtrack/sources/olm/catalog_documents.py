"""The documents of one catalog file, one at a time: the file may be larger than we can hold."""

import io
import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import IO, Any

from crdtrack.model.errors import BadInput
from crdtrack.schema.documents import (
    TOO_MANY_VALUES,
    UTF16_MARKS,
    Unparsable,
    has_too_many_values,
    parse_documents,
)
from crdtrack.sources import limits
from crdtrack.sources.olm.labels import SQLITE_MARK

_CHUNK = 256 * 1024
_LARGEST_CHUNK = 8 * limits.MIB
"""It is parsed before its values are counted."""
_GAP = re.compile(r"[\s\ufeff]*")
_SEPARATOR = re.compile(r"\n\ufeff?---(?=\s)")
_AROUND_A_VALUE = r"""[\s"':,}]"""


class SqliteCatalog(BadInput):
    @classmethod
    def refusal(cls) -> "SqliteCatalog":
        return cls(
            "it is a SQLite catalog, which is not read; make it file-based with `opm migrate`"
        )


def documents(stream: io.BufferedReader, packages: Collection[str] = ()) -> Iterator[Any]:
    """Every document, or at least those that name one of `packages`.

    A fault raises only if it could hide such a document.
    """
    head = stream.peek(len(SQLITE_MARK))
    if head.startswith(SQLITE_MARK):
        raise SqliteCatalog.refusal()
    encoding = "utf-16" if head.startswith(UTF16_MARKS) else "utf-8-sig"
    with io.TextIOWrapper(stream, encoding=encoding, errors="replace") as text:
        window = _Window(text)
        window.extend()
        reader = _json_documents if window.text.lstrip().startswith("{") else _yaml_documents
        yield from reader(window, _mentioning(packages))


class _Window:
    """The part of a file that has been read and not yet used."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._first_line = 1
        self.text = ""
        self.start = 0

    def line(self, position: int) -> int:
        return self._first_line + self.text.count("\n", 0, position)

    def extend(self) -> bool:
        """False at the end of the file. It grows fast, so a long document is tried few times."""
        held = len(self.text) - self.start
        if held > limits.FILE_BYTES:
            limit = limits.in_words(limits.FILE_BYTES)
            raise BadInput(f"line {self.line(self.start)}: no document ends within {limit}")
        if has_too_many_values(self.text[self.start :]):
            raise BadInput(f"line {self.line(self.start)}: {TOO_MANY_VALUES}")
        more = self._stream.read(min(max(held, _CHUNK), _LARGEST_CHUNK))
        if more:
            self._first_line = self.line(self.start)
            self.text, self.start = self.text[self.start :] + more, 0
        return bool(more)


def _json_documents(window: _Window, is_wanted: Callable[[str], bool]) -> Iterator[Any]:
    decoder = json.JSONDecoder()
    while True:
        gap = _GAP.match(window.text, window.start)
        window.start = gap.end() if gap else window.start
        try:
            value, window.start = decoder.raw_decode(window.text, window.start)
        except (ValueError, RecursionError) as error:
            if window.extend():
                continue
            rest = window.text[window.start :]
            if not rest or not is_wanted(rest):
                return
            line = window.line(getattr(error, "pos", window.start))
            cause = getattr(error, "msg", "a value is too large or too deep")
            raise BadInput(f"line {line}: not valid JSON: {cause}") from error
        yield value


def _yaml_documents(window: _Window, is_wanted: Callable[[str], bool]) -> Iterator[Any]:
    while True:
        separator = _SEPARATOR.search(window.text, window.start)
        if not separator and window.extend():
            continue
        end = separator.start() + 1 if separator else len(window.text)
        if is_wanted(text := window.text[window.start : end]):
            try:
                yield from (each.value for each in parse_documents(text.lstrip("\ufeff")))
            except Unparsable as error:
                line = window.line(window.start) + max(error.line - 1, 0)
                raise BadInput(f"line {line}: {error.cause}") from error
        if not separator:
            return
        window.start = end


def _mentioning(packages: Collection[str]) -> Callable[[str], bool]:
    # Each pattern opens with the name itself, which `re` finds far faster than an alternation.
    patterns = [
        re.compile(rf"{name}(?<={_AROUND_A_VALUE}{name})(?={_AROUND_A_VALUE}|\Z)")
        for name in map(re.escape, packages)
    ]
    return lambda text: not patterns or any(pattern.search(text) for pattern in patterns)

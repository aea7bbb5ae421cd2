"""A file of objects, read and parsed a part at a time so that it is never all in memory."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TextIO

from crdtrack.model.text import encoding_of
from crdtrack.schema.documents import Unparsable, may_be_json, parse_documents, refuse_packed

PART_LENGTH = 2**18
LONGEST_PART = 2**26
"""What cannot be cut, such as one object, may be this long."""
_HEAD_BYTES = 512
_DOCUMENT = re.compile(r"---\s")
_ITEMS = re.compile(r"items:\s*")
_ITEM = re.compile(r" *-(?=\s)")
_KEY = re.compile(r"[^\s#-]")
_ANCHOR = re.compile(r"[:-] &[\w-]+\s")
_JSON_GAP = re.compile(r"[\s,:]*")

_Part = tuple[int, str]
"""What to add to its line numbers to get the file's, and text that parses by itself."""


def documents_in_parts(stream: io.BufferedReader) -> Iterator[Any]:
    """A long list comes as many short ones, and once with its own keys and its last items."""
    refuse_packed(head := stream.peek(_HEAD_BYTES))
    encoding = encoding_of(head)
    try:
        with io.TextIOWrapper(stream, encoding) as file:
            yield from _documents(file)
    except UnicodeError:
        raise Unparsable(0, f"the text is not {encoding.upper()}; save it as UTF-8") from None


def _documents(file: TextIO) -> Iterator[Any]:
    start = file.read(PART_LENGTH).removeprefix("\ufeff")
    for offset, part in (_json_parts if may_be_json(start) else _yaml_parts)(start, file):
        try:
            # Files that were joined with `cat` each bring their byte order mark.
            documents = parse_documents(part.replace("\n\ufeff", "\n"))
        except Unparsable as error:
            raise Unparsable(error.line and max(error.line + offset, 1), error.cause) from None
        yield from (document.value for document in documents)


def _yaml_parts(start: str, file: TextIO) -> Iterator[_Part]:
    """Cut between documents, and between the `items` of a list."""
    rest = iter(lambda: file.readline(LONGEST_PART + 1), "")
    held: list[str] = []
    offset = length = before_items = 0
    first_item = margin = 0  # Where in `held` the items start, and the column of their dashes.
    has_anchor = False
    for line in chain(io.StringIO(start + file.readline(LONGEST_PART)), rest):
        if _KEY.match(line):
            first_item = 0
        elif _DOCUMENT.match(line):
            first_item, has_anchor = 0, False
            if length > PART_LENGTH:
                yield offset, "".join(held)
                offset, length, held = offset + len(held), 0, []
        elif item := _ITEM.match(line):
            if held and _ITEMS.fullmatch(held[-1]):
                first_item, margin, before_items = len(held), item.end(), length
            # An alias may refer to an anchor in any item before it.
            may_cut = first_item and item.end() == margin and not has_anchor
            if may_cut and length - before_items > PART_LENGTH:
                yield offset + first_item - 2, "".join(["kind: List\nitems:\n", *held[first_item:]])
                offset += len(held) - first_item
                length, held = before_items, held[:first_item]
        has_anchor = has_anchor or ("&" in line and bool(_ANCHOR.search(line)))
        held.append(line)
        _require_short(length := length + len(line))
    yield offset, "".join(held)


def _json_parts(text: str, file: TextIO) -> Iterator[_Part]:
    offset = 0
    while True:
        whole, first, last = _json_extent(text)
        if whole:
            yield offset, text[:whole]
            offset, text = offset + text.count("\n", 0, whole), text[whole:]
        elif last - first > PART_LENGTH:
            items = text[first:last].rstrip().removesuffix(",")
            yield offset + text.count("\n", 0, first), f'{{"kind": "List", "items": [{items}]}}'
            offset, text = offset + text.count("\n", first, last), text[:first] + text[last:]
        _require_short(len(text))
        if not (more := file.read(max(len(text), 2 * PART_LENGTH))):
            yield offset, text  # If it is not JSON, the parser will say where, or take it as YAML.
            return
        text += more


def _json_extent(text: str) -> tuple[int, int, int]:
    """Where the whole objects end, and the span of the items, but the last, of one that is cut."""
    read = json.JSONDecoder().raw_decode
    whole = first = last = 0
    with suppress(ValueError, RecursionError):
        while text.startswith("{", at := _next_token(text, whole)):
            at += 1
            while not text.startswith("}", at := _next_token(text, at)):
                key, at = read(text, at)
                if not (text.startswith("[", at := _next_token(text, at)) and key == "items"):
                    at = read(text, at)[1]
                    continue
                first = last = at = at + 1
                while not text.startswith("]", at := _next_token(text, at)):
                    last, at = at, read(text, at)[1]
                at += 1
            whole = at + 1
    return whole, first, last


def _next_token(text: str, position: int) -> int:
    gap = _JSON_GAP.match(text, position)
    return gap.end() if gap else position


def _require_short(length: int) -> None:
    if length > LONGEST_PART:
        size = f"{LONGEST_PART >> 20} MiB"
        raise Unparsable(0, f"more than {size} of it cannot be parsed in parts")

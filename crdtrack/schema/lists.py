"""A large file of objects, parsed a part at a time so that its values are never all in memory."""

import json
import re
from collections.abc import Iterator
from typing import Any

from crdtrack.schema.documents import Unparsable, may_be_json, parse_documents

PART_LENGTH = 2**18
_DOCUMENT = re.compile(r"^---(?=\s)", re.MULTILINE)
_ITEMS = re.compile(r"^items:[ \t]*\r?\n(?= *- )", re.MULTILINE)
_KEY = re.compile(r"^[^\s#-]", re.MULTILINE)
_ALIAS = re.compile(r"[:-] \*[\w-]+\r?$", re.MULTILINE)
_JSON_GAP = re.compile(r"[\s,:]*")
_LIST = "kind: List\nitems:\n"

_Part = tuple[int, str]
"""Where it starts in the file, and text that parses by itself."""


def documents_in_parts(text: str) -> Iterator[Any]:
    """A long list comes as many short ones, and once with its own keys and no items."""
    parts = _json_parts if may_be_json(text) else _yaml_parts
    for start, part in parts(text) if len(text) > PART_LENGTH else [(0, text)]:
        try:
            documents = parse_documents(part)
        except Unparsable as error:
            added = _LIST.count("\n") if part.startswith(_LIST) and start else 0
            line = error.line and error.line + text.count("\n", 0, start) - added
            raise Unparsable(line, error.cause) from None
        yield from (document.value for document in documents)


def _yaml_parts(text: str) -> Iterator[_Part]:
    start = 0
    while start < len(text):
        following = _DOCUMENT.search(text, start + 1)
        end = following.start() if following else len(text)
        items = _ITEMS.search(text, start, end) if end - start > PART_LENGTH else None
        # An alias may refer to an anchor in any item before it.
        if items and not _ALIAS.search(text, start, end):
            after = _KEY.search(text, items.end(), end)
            last = after.start() if after else end
            yield from _yaml_items(text, items.end(), last)
            yield start, f"{text[start : items.start()]}items: []\n{text[last:end]}"
        else:
            yield start, text[start:end]
        start = end


def _yaml_items(text: str, start: int, end: int) -> Iterator[_Part]:
    item = "\n" + text[start : text.index("- ", start) + 2]
    while start < end:
        cut = text.find(item, start + PART_LENGTH, end) + 1 or end
        yield start, _LIST + text[start:cut]
        start = cut


def _json_parts(text: str) -> Iterator[_Part]:
    start = 0
    while (start := _next_token(text, start)) < len(text):
        try:
            end, cuts = _json_extent(text, start)
        except (ValueError, RecursionError):
            end, cuts = len(text), []  # The parser will say where, or will take it as YAML.
        for first, last in cuts:
            yield first, f'{{"kind": "List", "items": [{text[first:last]}]}}'
        yield start, text[start : cuts[0][0]] + text[cuts[-1][1] : end] if cuts else text[start:end]
        start = end


def _json_extent(text: str, start: int) -> tuple[int, list[tuple[int, int]]]:
    """Where the object at `start` ends and, if it has many `items`, where each run of them lies."""
    read, cuts = json.JSONDecoder().raw_decode, list[tuple[int, int]]()
    at = start + 1
    while not text.startswith("}", at := _next_token(text, at)):
        key, at = read(text, at)
        if not (text.startswith("[", at := _next_token(text, at)) and key == "items"):
            at = read(text, at)[1]
            continue
        at += 1
        while not text.startswith("]", first := _next_token(text, at)):
            at = read(text, first)[1]
            if cuts and at - cuts[-1][0] < PART_LENGTH:
                first = cuts.pop()[0]
            cuts.append((first, at))
        at = first + 1
    return at + 1, cuts if len(cuts) > 1 else []


def _next_token(text: str, position: int) -> int:
    gap = _JSON_GAP.match(text, position)
    return gap.end() if gap else position

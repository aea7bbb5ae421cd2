"""The line on which each value of a file is written. A second pass, made only when one is wanted."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from crdtrack.schema.documents import Steps, decode_text
from crdtrack.schema.scalars import json_key, plain_scalar

_Outline = dict[str | int, tuple[int, "_Outline | None"]]
"""For each key or index, its line and the outline of its value."""

_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[{}\[\]\n]|[^\s,:{}\[\]"]+')


class Lines:
    """Of a file that is known to parse, and so to be within the limits."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def of(self, steps: Steps) -> int:
        """Steps start with a document's number. One that leads nowhere gives the line before it."""
        line = 1
        outline: _Outline | None = self._documents
        for step in steps:
            if not outline or step not in outline:
                break
            line, outline = outline[step]
        return line

    @cached_property
    def _documents(self) -> _Outline:
        text = decode_text(self._data)
        if _is_json(text):
            return _json_outline(_json_tokens(text), is_object=False)
        return _YamlOutliner(text).documents()


class _YamlOutliner:
    def __init__(self, text: str) -> None:
        self._next_event: Callable[[], Any] = yaml.CSafeLoader(text.encode()).get_event
        self._anchors: dict[str, _Outline | None] = {}

    def documents(self) -> _Outline:
        documents: _Outline = {}
        while event := self._next_event():
            if isinstance(event, yaml.DocumentStartEvent):
                root = self._next_event()
                documents[len(documents)] = root.start_mark.line + 1, self._outline(root)
        return documents

    def _outline(self, event: Any) -> _Outline | None:
        kind = type(event)
        if kind is AliasEvent:
            return self._anchors.get(event.anchor)
        outline = None
        if kind is not ScalarEvent:
            outline = self._mapping() if kind is MappingStartEvent else self._sequence()
        if event.anchor:
            self._anchors[event.anchor] = outline
        return outline

    def _sequence(self) -> _Outline:
        items: _Outline = {}
        while type(event := self._next_event()) is not SequenceEndEvent:
            items[len(items)] = event.start_mark.line + 1, self._outline(event)
        return items

    def _mapping(self) -> _Outline:
        entries: _Outline = {}
        while type(event := self._next_event()) is not MappingEndEvent:
            key, inner = _key(event), self._outline(self._next_event())
            if key == "<<" and inner and not event.style:
                merged = [each for _, each in inner.values()] if 0 in inner else [inner]
                for source in reversed(merged):
                    entries.update(source or {})
            else:
                entries[key] = event.start_mark.line + 1, inner
        return entries


def _key(event: Any) -> str:
    if type(event) is not ScalarEvent:
        return ""
    key = event.value if event.style or event.tag else plain_scalar(event.value)
    return key if type(key) is str else json_key(key)


def _is_json(text: str) -> bool:
    decoder = json.JSONDecoder()
    rest = text.lstrip()
    if not rest.startswith("{"):
        return False
    try:
        end = 0
        while start := re.compile(r"\S").search(rest, end):
            _, end = decoder.raw_decode(rest, start.start())
    except json.JSONDecodeError:
        return False
    return True


def _json_tokens(text: str) -> Iterator[tuple[int, str]]:
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        if match[0] == "\n":
            line += 1
        else:
            yield line, match[0]


def _json_outline(tokens: Iterator[tuple[int, str]], *, is_object: bool) -> _Outline:
    """Takes the tokens up to the bracket that closes the value."""
    outline: _Outline = {}
    for line, token in tokens:
        if token in ("}", "]"):
            break
        key, value = (json.loads(token), next(tokens)[1]) if is_object else (len(outline), token)
        inner = _json_outline(tokens, is_object=value == "{") if value in ("{", "[") else None
        outline[key] = line, inner
    return outline

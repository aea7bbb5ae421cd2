"""The line on which a value is written: a second pass over a file, made only on demand."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from crdtrack.schema.documents import Steps, decode_text, is_json
from crdtrack.schema.scalars import json_key, plain_scalar
from crdtrack.schema.yaml_events import event_reader, prepared

_Outline = dict[str | int, tuple[int, "_Outline | None"]]
"""For each key or index, its line and the outline of its value."""

_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[{}\[\]\n]|[^\s,:{}\[\]"]+')


def line_at(data: bytes, steps: Steps) -> int:
    """`data` must be known to parse, and so to be within the limits.

    Steps start with a document's number. Those that lead nowhere are left out.
    """
    line = 1
    outline: _Outline | None = _outline_of(data)
    for step in steps:
        if not outline or step not in outline:
            break
        line, outline = outline[step]
    return line


def repeated_key(data: bytes) -> tuple[str, int] | None:
    """The first key that a mapping states twice, and its line. `data` must parse."""
    outliner = _YamlOutliner(decode_text(data))
    with suppress(yaml.YAMLError):  # JSON that is not YAML, which only programs write.
        outliner.documents()
    return next(iter(outliner.repeated), None)


@lru_cache(maxsize=1)  # Findings come file by file.
def _outline_of(data: bytes) -> _Outline:
    text = decode_text(data)
    if is_json(text):
        return _json_outline(_json_tokens(text), is_object=False)
    return _YamlOutliner(text).documents()


class _YamlOutliner:
    def __init__(self, text: str) -> None:
        self._next_event = event_reader(prepared(text.encode()))
        self._anchors: dict[str, _Outline | None] = {}
        self.repeated: list[tuple[str, int]] = []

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
        written = set()
        while type(event := self._next_event()) is not MappingEndEvent:
            key, line = _key(event), event.start_mark.line + 1
            inner = self._outline(self._next_event())
            if key in written:
                self.repeated.append((key, line))
            written.add(key)
            if key == "<<" and inner and not event.style:
                merged = [each for _, each in inner.values()] if 0 in inner else [inner]
                for source in reversed(merged):
                    entries.update(source or {})
            else:
                entries[key] = line, inner
        return entries


def _key(event: Any) -> str:
    if type(event) is not ScalarEvent:
        return ""
    key = event.value if event.style or event.tag else plain_scalar(event.value)
    return key if type(key) is str else json_key(key)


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

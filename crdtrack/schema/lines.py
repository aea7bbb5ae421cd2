"""Where a field is written in its file: a second pass, made only when a finding needs its line."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from crdtrack.schema.documents import (
    Steps,
    decode_text,
    event_reader,
    is_json,
    json_key,
    plain_scalar,
    prepared,
    restore,
)

_Outline = dict[str | int, tuple[int, "_Outline | None"]]
"""For each key or index, its line and the outline of its value."""
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[{}\[\]\n]|[^\s,:{}\[\]"]+')
_PER_VERSION = "subresources|additionalPrinterColumns|selectableFields"
# The server moves what all versions share to the top, where only v1beta1 files can have it.
_RESPELLINGS = (
    (r"spec\.validation\b", "spec.versions[0].schema"),
    (r"spec\.versions\[\d+\]\.schema\b", "spec.validation"),
    (rf"spec\.({_PER_VERSION})\b", r"spec.versions[0].\1"),
    (rf"spec\.versions\[\d+\]\.({_PER_VERSION})\b", r"spec.\1"),
    (r"spec\.version$", "spec.versions[0].name"),
    (r"spec\.versions(?:\[0\](?:\.name)?)?$", "spec.version"),
    (r"spec\.conversion\.webhookClientConfig\b", "spec.conversion.webhook.clientConfig"),
    (r"spec\.conversion\.webhook\.clientConfig\b", "spec.conversion.webhookClientConfig"),
    (r"spec\.conversion\.(conversionReviewVersions)\b", r"spec.conversion.webhook.\1"),
    (r"spec\.conversion\.webhook\.(conversionReviewVersions)\b", r"spec.conversion.\1"),
)
_INDEX = re.compile(r"\[(\d{1,9})\]")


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
    restore(event)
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


def steps_to(field: str, document: dict[str, Any]) -> Steps:
    """The way to the field, or to the nearest value around it that the document has."""
    attempts = [_follow(f".{spelling}", document) for spelling in _spellings(field)]
    return min(attempts, key=lambda attempt: attempt[0])[1]


def _spellings(field: str) -> Iterator[str]:
    yield field
    for server, file in _RESPELLINGS:
        if match := re.match(server, field):
            yield match.expand(file) + field[match.end() :]


def _follow(field: str, value: Any) -> tuple[int, Steps]:
    """How much of the field is left over at best, and the steps that get so far."""
    best: tuple[int, Steps] = len(field), ()
    for step, rest in _first_steps(field, value):
        left, steps = _follow(rest, value[step])
        if left < best[0]:
            best = left, (step, *steps)
    return best


def _first_steps(field: str, value: Any) -> Iterator[tuple[str | int, str]]:
    """A key may itself hold dots and brackets, so the field can be cut in several ways."""
    if isinstance(value, list):
        if (index := _INDEX.match(field)) and int(index[1]) < len(value):
            yield int(index[1]), field[index.end() :]
    elif isinstance(value, dict) and field:
        bracketed = field[0] == "["
        for end in re.finditer(r"\](?=[.\[]|$)" if bracketed else r"(?<=.)(?=[.\[]|$)", field):
            name = field[1 : end.start()]
            if name not in value and not bracketed:
                # Such as JSONPath, which v1 files call jsonPath.
                name = next((key for key in value if key.lower() == name.lower()), name)
            if name in value:
                yield name, field[end.end() :]

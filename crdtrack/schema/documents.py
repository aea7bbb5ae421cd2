"""YAML or JSON text to the JSON values that Kubernetes would make of it."""

import json
import math
import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from crdtrack.model.text import as_text, encoding_of

Scalar = str | int | float | bool | None
_TAG = "tag:yaml.org,2002:"
_WORDS: dict[str, Scalar] = {
    spelling: value
    for value, words in (
        (True, ("y", "yes", "on", "true")),
        (False, ("n", "no", "off", "false")),
        (None, ("", "~", "null")),
    )
    for word in words
    for spelling in (word, word.capitalize(), word.upper())
}
_SCHEMA_WORDS = frozenset(
    {"description", "type", "properties", "items", "required", "format", "enum", "pattern", "rule"}
    | {"message", "maxLength", "minLength", "string", "object", "array", "integer", "boolean"}
    | {"x-kubernetes-validations", "x-kubernetes-list-type", "atomic", "default", "maxItems"}
    | {"apiVersion", "kind", "metadata", "spec", "status", "name", "jsonPath", "nullable"}
)
_NUMBER_START = frozenset("+-.0123456789")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_PREFIXED = re.compile(r"[-+]?0(?:[xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)")
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_DECIMAL = re.compile(r"[-+]?[1-9][0-9]{0,19}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_TAGGED_TYPES = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}
_LARGEST_WITHOUT_EXPONENT = 1e21
# Private-use characters stand in for text that libyaml would take amiss.
_COLON, _SLASH, _BACKSLASH = "\U0010fff0", "\U0010fff1", "\U0010fff2"
_COLON_ENDING_A_WORD = re.compile(rb""":(?=[,\]}])(?<![\s"'\[\]{},]:)""")
_ODD_ESCAPE = re.compile(rb"\\[/']")
_RESTORED = str.maketrans({_COLON: ":", _SLASH: "/", _BACKSLASH: "\\"})
MAX_DEPTH = 200
MAX_VALUES = 2_000_000
"""64 MiB of OpenShift's CRDs count as 1.0 million in YAML, and 1.6 million in compact JSON."""
MAX_DOCUMENTS = 200_000
MAX_ALIASED_BYTES = 16 * 2**20
_BYTES_PER_VALUE = 32
_TOO_DEEP = f"values are nested more than {MAX_DEPTH} levels deep"
TOO_MANY_VALUES = f"it holds more than the limit of {MAX_VALUES:,} values"
_TOO_MANY_DOCUMENTS = f"it holds more than the limit of {MAX_DOCUMENTS:,} documents"
_JSON_MARKS = (",", "[", "{")
_YAML_MARKS = (*_JSON_MARKS, ":", "- ", "-\n", "-\r", "? ", "---")
_JSON_START = re.compile(r'\s*+\{\s*+"')
_JSON_SPACE = re.compile(r"[ \t\r\n]*")
_PACKED = re.compile(
    rb"\x1f\x8b|BZh\d1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd|PK\x03\x04|.{257}ustar *\0", re.DOTALL
)
_KINDS_WITH_CRDS = ("CustomResourceDefinition", "List", "InstallPlan", "Template")
Steps = tuple[str | int, ...]
"""The keys and indexes that lead from one value to another inside it."""


def plain_scalar(text: str) -> Scalar:
    """The value of an unquoted scalar. Raises ValueError for one that JSON cannot hold."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_START:
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} has no JSON form; quote it or use a finite number")
    number = _number(text.replace("_", ""))
    return text if number is None else number


def tagged_scalar(tag: str, text: str) -> Scalar:
    """The value of a scalar such as `!!str 1`. A tag that Kubernetes does not know gives text."""
    name = tag.removeprefix(_TAG) if tag.startswith(_TAG) else ""
    if name == "binary":
        return b64decode(text).decode(errors="replace")
    if name not in _TAGGED_TYPES:
        return text
    value = plain_scalar(text)
    if type(value) not in _TAGGED_TYPES[name]:
        raise ValueError(f"{text[:40]!r} is not a !!{name}")
    return value


def json_key(key: object) -> str:
    """A mapping key as it reaches the API server: always a string."""
    if isinstance(key, bool):
        return str(key).lower()
    if isinstance(key, str | int | float):
        return str(key)
    raise ValueError(
        "a key is null; quote it" if key is None else "a key is a list or a mapping, not text"
    )


def json_number(number: float) -> int | float:
    """`1e3` and `1.0` reach the API server as integers."""
    whole = number.is_integer() and abs(number) < _LARGEST_WITHOUT_EXPONENT
    return int(number) if whole else number


def _number(text: str) -> int | float | None:
    for pattern, base in ((_DECIMAL, 10), (_OCTAL, 8), (_PREFIXED, 0)):
        if pattern.fullmatch(text) and -(2**63) <= (whole := int(text, base)) < 2**64:
            return whole
    if _FLOAT.fullmatch(text) and math.isfinite(number := float(text)):
        return json_number(number)
    return None


def prepared(data: bytes) -> bytes:
    """The text to give to `event_reader`. Its lines are those of `data`."""
    # go-yaml reads `[fd00::]` as a list of one string.
    data = _COLON_ENDING_A_WORD.sub(_COLON.encode(), data)
    if not _ODD_ESCAPE.search(data):
        return data
    # Between double quotes, it refuses `\/` and allows `\'`. No UTF-8 holds the byte FF.
    data = data.replace(b"\\\\", b"\xff")
    data = data.replace(b"\\/", f"\\{_SLASH}".encode()).replace(b"\\'", f"{_BACKSLASH}'".encode())
    return data.replace(b"\xff", b"\\\\")


def event_reader(data: bytes) -> Callable[[], Any]:
    """Each call gives the next event of `prepared` text. Scalars beyond ASCII need `restore`."""
    next_event: Callable[[], Any] = yaml.CSafeLoader(data).get_event
    return next_event


def restore(scalar: Any) -> None:
    """Undo `prepared` in the value of this event."""
    if _COLON in scalar.value or _SLASH in scalar.value or _BACKSLASH in scalar.value:
        text = scalar.value.replace(_BACKSLASH, "") if scalar.style == '"' else scalar.value
        scalar.value = text.translate(_RESTORED)


class Document(NamedTuple):
    line: int
    value: Any


class Unparsable(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line
        self.cause = cause


class AliasBudget:
    """What aliases may still add. Documents embedded in a file share the file's."""

    def __init__(self, bytes_left: int = MAX_ALIASED_BYTES) -> None:
        self.bytes_left = bytes_left


def refuse_packed(data: bytes) -> None:
    if _PACKED.match(data):
        advice = "unpack it first, or give the path of a .tar, .tar.gz or .zip file"
        raise Unparsable(0, f"it is compressed or is an archive; {advice}")


def decode_text(data: bytes) -> str:
    refuse_packed(data)
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unparsable(
            line, f"the text is not {encoding.upper()}; save the file as UTF-8"
        ) from error
    # Files that were joined with `cat` each bring their byte order mark.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def parse_documents(
    text: str, budget: AliasBudget | None = None, dialect: "type[YamlBuilder] | None" = None
) -> list[Document]:
    """Like kubectl, try text that opens with a brace as JSON first, and all else as YAML."""
    budget, builder = budget or AliasBudget(), dialect or YamlBuilder
    if has_too_many_values(text):
        raise Unparsable(0, TOO_MANY_VALUES)
    if not may_be_json(text):
        return builder(text.encode(), budget).documents()
    try:
        return list(_json_documents(text))
    except json.JSONDecodeError as not_json:
        try:
            if count_values(text, as_yaml=True) > MAX_VALUES:
                raise Unparsable(0, TOO_MANY_VALUES)
            return builder(text.encode(), budget).documents()
        except Unparsable:
            raise Unparsable(not_json.lineno, f"not valid JSON: {not_json.msg}") from not_json


def may_be_json(text: str) -> bool:
    return text.startswith("{", _after_space(text, 0))


def count_values(text: str, *, as_yaml: bool = False) -> int:
    """By the marks that precede one, since parsing takes too long. It stops past the limit."""
    marks = _JSON_MARKS if _JSON_START.match(text) and not as_yaml else _YAML_MARKS
    total = 0
    for start in range(0, len(text), MAX_VALUES):
        total += sum(text.count(mark, start, start + MAX_VALUES) for mark in marks)
        if total > MAX_VALUES:
            break
    return total


def has_too_many_values(text: str) -> bool:
    return len(text) > MAX_VALUES and count_values(text) > MAX_VALUES


def is_json(text: str) -> bool:
    """Whether `parse_documents`, which must accept the text, reads it as JSON."""
    try:
        return may_be_json(text) and bool(list(_json_documents(text)))
    except json.JSONDecodeError:
        return False


def _json_documents(text: str) -> Iterator[Document]:
    decoder = json.JSONDecoder()
    line, counted, end = 1, 0, 0
    for _ in range(MAX_DOCUMENTS + 1):
        if (start := _after_space(text, end)) == len(text):
            return
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
            yield Document(line, _normalised(value, depth=0))
        except json.JSONDecodeError:
            raise
        except RecursionError:
            raise Unparsable(line, _TOO_DEEP) from None
        except ValueError as error:
            raise Unparsable(line, str(error)) from error
    raise Unparsable(0, _TOO_MANY_DOCUMENTS)


def _after_space(text: str, position: int) -> int:
    space = _JSON_SPACE.match(text, position)
    return space.end() if space else position


def _normalised(value: Any, depth: int) -> Any:
    """Undo what Python's JSON reader allows and Go's does not."""
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError("the document that starts here holds a number that is not finite")
        return json_number(value)
    if not isinstance(value, dict | list):
        return value
    if depth >= MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, list):
        return [_normalised(item, depth + 1) for item in value]
    return {_normalised(key, 0): _normalised(item, depth + 1) for key, item in value.items()}


class YamlBuilder:
    """Builds values from libyaml's events, which show quoting, key order and aliases."""

    plain = staticmethod(plain_scalar)

    def __init__(self, data: bytes, budget: AliasBudget) -> None:
        self._data = prepared(data)
        self._next_event = event_reader(self._data)
        self._in_brackets = False
        self._anchors: dict[str, Any] = {}
        self._budget = budget
        self.mapping_end: Any = None
        """The event that ended the latest mapping."""

    def documents(self) -> list[Document]:
        documents: list[Document] = []
        try:
            while event := self._next_event():
                if isinstance(event, yaml.DocumentStartEvent):
                    if len(documents) == MAX_DOCUMENTS:
                        raise Unparsable(0, _TOO_MANY_DOCUMENTS)
                    self._anchors.clear()
                    root = self._next_event()
                    documents.append(Document(_line(root), self._value(root, depth=0)))
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise Unparsable(line, _syntax_error(error)) from error
        except yaml.reader.ReaderError as error:
            line = self._data.count(b"\n", 0, error.position) + 1
            raise Unparsable(line, f"not valid YAML: {error.reason}") from error
        except UnicodeDecodeError as error:
            raise Unparsable(1, "not valid YAML: a tag is not UTF-8") from error
        return documents

    def tagged(self, event: Any, depth: int) -> Any:
        return tagged_scalar(event.tag, event.value)

    def anchored(self, event: Any, value: Any, depth: int) -> None:
        self._anchors[event.anchor] = value

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        value: Any
        try:
            if kind is ScalarEvent:
                if not event.value.isascii():
                    restore(event)
                if event.tag:
                    value = self.tagged(event, depth)
                elif event.style:
                    value = event.value
                elif self._in_brackets and "?" in event.value:
                    raise ValueError("between brackets or braces, quote text that holds a `?`")
                else:
                    value = self.plain(event.value)
            elif kind is AliasEvent:
                return self._alias(event.anchor, depth)
            elif depth >= MAX_DEPTH:
                raise ValueError(_TOO_DEEP)
            else:
                outer, self._in_brackets = self._in_brackets, event.flow_style
                value = (self._mapping if kind is MappingStartEvent else self._sequence)(depth + 1)
                self._in_brackets = outer
        except ValueError as error:
            raise Unparsable(_line(event), str(error)) from error
        if event.anchor:
            self.anchored(event, value, depth)
        return value

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next_event()) is not SequenceEndEvent:
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        kinds: list[str] = []
        repeated: dict[str, int] = {}
        next_event = self._next_event
        while type(event := next_event()) is not MappingEndEvent:
            # Most of a CRD is a few keywords, and prose. Taking those here saves many calls.
            is_word = type(event) is ScalarEvent and event.value in _SCHEMA_WORDS
            if is_word and not (event.tag or event.anchor):
                key = event.value
            else:
                key = self._value(event, depth)
            inner = next_event()
            is_text = type(inner) is ScalarEvent and (inner.style or inner.value in _SCHEMA_WORDS)
            if is_text and inner.value.isascii() and not (inner.tag or inner.anchor):
                value = inner.value
            else:
                value = self._value(inner, depth)
            if depth == 1 and type(key) is str:
                if key == "kind":
                    kinds.append(str(value))
                if key in mapping:
                    repeated.setdefault(key, _line(event))
            try:
                if key == "<<" and type(event) is ScalarEvent and not event.style:
                    _merge(value, into=mapping)
                else:
                    mapping[key if type(key) is str else json_key(key)] = value
            except ValueError as error:
                raise Unparsable(_line(event), str(error)) from error
        if len(kinds) > 1:
            _refuse_joined(kinds, repeated)
        self.mapping_end = event
        return mapping

    def _alias(self, anchor: str, depth: int) -> Any:
        if anchor not in self._anchors:
            raise ValueError(f"the alias *{anchor} has no complete anchor before it")
        return self._copy(self._anchors[anchor], depth)

    def _copy(self, value: Any, depth: int) -> Any:
        self._budget.bytes_left -= _BYTES_PER_VALUE + (len(value) if isinstance(value, str) else 0)
        if self._budget.bytes_left < 0:
            raise ValueError(f"aliases expand to more than {MAX_ALIASED_BYTES >> 20} MiB")
        if not isinstance(value, dict | list):
            return value
        if depth >= MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        if isinstance(value, list):
            return [self._copy(item, depth + 1) for item in value]
        return {self._copy(key, 0): self._copy(item, depth + 1) for key, item in value.items()}


def _refuse_joined(kinds: list[str], repeated: dict[str, int]) -> None:
    """The last of a repeated key wins, so of two objects in one document the first would vanish."""
    if len(repeated) > 1 and any(kind.endswith(_KINDS_WITH_CRDS) for kind in kinds):
        cause = "a second object starts here, and would replace the first; missing `---`?"
        raise Unparsable(min(repeated.values()), cause)


def _merge(value: Any, into: dict[str, Any]) -> None:
    """A merge overrides the keys written before it; in a list, the first mapping wins."""
    for source in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(source, dict):
            raise ValueError("<< must be given a mapping or a list of mappings")
        into.update(source)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _syntax_error(error: yaml.MarkedYAMLError) -> str:
    problem = f"not valid YAML: {error.problem}"
    if "nesting depth" in problem:  # Newer parsers look far enough ahead to meet their own limit.
        return _TOO_DEEP
    if error.context and error.context_mark:
        return f"{problem} {error.context} that starts on line {error.context_mark.line + 1}"
    return problem


def value_at(value: Any, *keys: str) -> Any:
    """What lies under these keys, or None if any is missing or not in a mapping."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value

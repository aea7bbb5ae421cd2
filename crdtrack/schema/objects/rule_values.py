"""An object's values as its rules see them: typed by the schema, and read only when used."""

import binascii
import re
from base64 import b64decode
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from crdtrack.cel.environment import Environment
from crdtrack.cel.library.times import SECOND, UNITS, read_duration, read_timestamp
from crdtrack.cel.limits import spend
from crdtrack.cel.parser import RESERVED
from crdtrack.cel.schemas import escape, schema_type
from crdtrack.cel.values import (
    MISSING,
    BuiltMap,
    CustomList,
    Duration,
    EvaluationError,
    Map,
    Panic,
    Timestamp,
    Value,
    equal,
    no_overload,
    quoted,
    type_name,
    usable,
)
from crdtrack.schema.crd import EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, PRESERVE, Schema
from crdtrack.schema.objects.values import as_float, same, type_of

# Minors of Kubernetes 1.
_EMPTY_OBJECTS_READ = 29
_NULL_FIELDS_EQUAL = 34
_LISTS_KEEP_TYPES = 37

_UNESCAPED = {"underscores": "__", "dot": ".", "dash": "-", "slash": "/"}
_EXPECTED = {"string": "string", "integer": "int", "number": "float", "boolean": "bool"}
_GO_TYPES = {
    "bool": "bool",
    "int": "int64",
    "uint": "uint64",
    "double": "float64",
    "string": "string",
    "bytes": "[]uint8",
    "list": "[]ref.Val",
    "map": "map[ref.Val]ref.Val",
    "null_type": "structpb.NullValue",
    Duration.type_name: "time.Duration",
    Timestamp.type_name: "time.Time",
}
_LOOSE_UNITS = {
    "ns|nano.*": 1,
    "us|\xb5s|micro.*": UNITS["us"],
    "ms|milli.*": UNITS["ms"],
    "s|sec.*": SECOND,
    "m|min.*": UNITS["m"],
    "h|hr|hour.*": UNITS["h"],
    "d|day.*": 24 * UNITS["h"],
    "w|wk|week.*": 7 * 24 * UNITS["h"],
}


class _Computed(NamedTuple):
    """In place of JSON: a value that a rule has added to one of the object's lists."""

    value: Any


def variable(value: Any, schema: Schema, minor: int, *, is_resource: bool) -> Any:
    """`self` or `oldSelf`, for all the rules of one place. Null is MISSING."""
    if value is None:
        return MISSING
    typed = _typed(value, schema, minor, is_resource=is_resource)
    if isinstance(typed, _SetList) and minor < _LISTS_KEEP_TYPES:
        typed.added = set()
    return typed


def _typed(value: Any, schema: Schema, minor: int, *, is_resource: bool = False) -> Any:
    """What cannot be read becomes an EvaluationError, which is raised only if a rule uses it."""
    stated = schema.get("type")
    kind = type(value)
    if kind is str and stated == "string":
        return _formatted(value, schema["format"]) if "format" in schema else value
    if kind is dict and stated == "object":
        return _object(value, schema, minor, is_resource)
    if kind is list and stated == "array" and isinstance(schema.get("items"), dict):
        return _LISTS.get(schema.get(LIST_TYPE, ""), _List)(value, schema, minor)
    if kind is _Computed and minor >= _LISTS_KEEP_TYPES:
        return value.value
    if value is None:
        problem = "invalid data, got null for schema with nullable=false"
        return None if schema.get("nullable") else EvaluationError(problem)
    return _scalar(value, schema)


def _scalar(value: Any, schema: Schema) -> Any:
    stated = schema.get("type", "")
    if type(value) is _Computed:
        # The server takes Go's own form of the value for JSON.
        value = value.value
        found = {str: "string", int: "integer", float: "number", bool: "boolean"}.get(type(value))
    else:
        found = type_of(value)
    if schema.get(INT_OR_STRING):
        if found in ("integer", "string"):
            return value if found == "string" else int(value)
        problem = "XIntOrString value to be either a string or integer"
    elif stated == "number" and found in ("integer", "number"):
        return as_float(value)
    elif stated == found and stated in _EXPECTED:
        return int(value) if found == "integer" else value
    elif stated in _EXPECTED:
        problem = f"{_EXPECTED[stated]}, got {_GO_TYPES.get(type_name(_plain(value)))}"
    elif stated:
        shape = "a map" if stated == "object" else "an array"
        problem = f"{shape} for the provided schema with type={stated}"
    else:
        return _Preserved(value)
    return EvaluationError(f"invalid data, expected {problem}")


def _formatted(text: str, name: str) -> Any:
    value: Any = text
    if name == "duration":
        unread = EvaluationError(f"Invalid duration {text}: unable to parse {text} as duration")
        value = read_duration(text) or _loose_duration(text) or unread
    elif name == "date":
        value = read_timestamp(f"{text}T00:00:00Z")
    elif name == "date-time":
        value = read_timestamp(text) or read_timestamp(f"{text}Z") if text else Timestamp(0)
    elif name == "byte":
        return _decoded(text)
    if value is None:
        return EvaluationError(
            f"Invalid {name} formatted string {text}: cannot parse {quoted(text)}"
        )
    return value


def _loose_duration(text: str) -> Duration | None:
    """Any numbers with units, as in `1 day and 2 hours`."""
    parts = [
        int(number) * nanos
        for number, unit in re.findall(r"(?<![0-9])0*([0-9]{1,19})\s*+([A-Za-z\xb5]++)", text)
        for names, nanos in _LOOSE_UNITS.items()
        if re.fullmatch(names, unit.lower())
    ]
    return Duration((sum(parts) + 2**63) % 2**64 - 2**63) if parts else None


def _decoded(text: str) -> bytes | EvaluationError:
    """The format demands the standard alphabet, but rules read the one for URLs."""
    bad = re.search(r"[^-\w=\r\n]", text, re.ASCII)
    try:
        if not bad:
            return b64decode(re.sub("[\r\n]", "", text), b"-_", validate=True)
    except binascii.Error:
        pass
    at = bad.start() if bad else len(text) // 4 * 4
    problem = f"illegal base64 data at input byte {at}"
    return EvaluationError(f"Invalid byte formatted string {text}: {problem}")


def _plain(value: Any) -> Any:
    """JSON as a rule sees it without a schema."""
    if type(value) is dict:
        spend(2 * len(value))
        return _PlainMap(value)
    if type(value) is list:
        spend(len(value))
        return _PlainList(value)
    if type(value) in (int, float):
        return int(value) if type_of(value) == "integer" else as_float(value)
    return value.value if type(value) is _Computed else value


class _Stored(Value):
    """A value that still has its JSON."""

    json: Any
    _untyped: Any = None

    def untyped(self) -> Any:
        if self._untyped is None:
            self._untyped = _plain(self.json)
        return self._untyped


class _PlainMap(_Stored, BuiltMap):
    def __init__(self, value: dict[str, Any]) -> None:
        super().__init__((name, _plain(item)) for name, item in value.items())
        self.json = value


class _PlainList(_Stored, list[Any]):
    type_name = "list"

    def __init__(self, value: list[Any]) -> None:
        super().__init__(map(_plain, value))
        self.json = value

    def equals(self, other: Any) -> bool:
        spend(len(self) >> 4)
        return equal(list(self), other)


def _json_of(value: Any) -> Any:
    return value.json if isinstance(value, _Stored) else _Computed(usable(value))


def _same_json(left: Any, right: Any) -> bool:
    spend(len(repr(left)) >> 4 if isinstance(left, dict | list) else 1)
    return same(left, right)


class _Preserved(_Stored):
    """A value without a type, which a rule can only compare."""

    type_name = "unknown"

    def __init__(self, value: Any) -> None:
        self.json = value

    def equals(self, other: Any) -> bool:
        return _same_json(self.json, other.json if isinstance(other, _Stored) else other)


def _object(value: dict[str, Any], schema: Schema, minor: int, is_resource: bool) -> Any:
    fields, values = schema.get("properties"), schema.get("additionalProperties")
    if is_resource or schema.get(EMBEDDED):
        resource = schema_type(schema, Environment(minor, minor), is_resource=True)
        fields = resource.schema.get("properties") if resource else None
    if fields:
        return _Object(value, fields, None, minor)
    if isinstance(values, dict):
        return _Object(value, {}, values, minor)
    if minor < _EMPTY_OBJECTS_READ and not schema.get(PRESERVE):
        return EvaluationError(
            "invalid object type, expected either Properties or AdditionalProperties"
            " with Allows=true and non-empty Schema"
        )
    return _Object(value, {}, None, minor)


def _unescaped(name: str) -> str | None:
    if name[2:-2] in RESERVED and name == f"__{name[2:-2]}__":
        return name[2:-2]
    try:
        return re.sub("__([^_]+)__", lambda word: _UNESCAPED[word[1]], name)
    except KeyError:
        return None


class _Object(_Stored, Map):
    """An object if it has `fields`, and a map if it has `values`."""

    json: dict[str, Any]

    def __init__(
        self, value: dict[str, Any], fields: dict[str, Schema], values: Schema | None, minor: int
    ) -> None:
        self.json = value
        self._fields = fields
        self._values = values
        self._minor = minor
        self._found: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.json)

    def names(self) -> Iterable[str]:
        if self._values is not None:
            return self.json
        return (escape(name) or name for name in self.json if name in self._fields)

    def find(self, key: Any) -> Any:
        if type(key) is not str:
            raise no_overload()
        if key not in self._found:
            self._found[key] = self._read(key)
        return self._found[key]

    def _read(self, key: str) -> Any:
        if self._values is not None:
            return (
                _typed(self.json[key], self._values, self._minor) if key in self.json else MISSING
            )
        name = _unescaped(key) if "__" in key else key
        if name not in self._fields or self.json.get(name) is None:
            return MISSING
        return _typed(self.json[name], self._fields[name], self._minor)

    def equals(self, other: Any) -> bool:
        if not isinstance(other, Map):
            raise no_overload()
        spend(2 * len(self))
        return len(self) == len(other) and all(self._agrees(name, other) for name in self.json)

    def _agrees(self, name: str, other: Map) -> bool:
        if self._values is None and name not in self._fields:
            if not isinstance(other, _Object):
                raise no_overload()
            # An unknown field that the other side lacks goes unnoticed.
            return name not in other.json or _same_json(self.json[name], other.json[name])
        ours, theirs = self.find(name), other.find(name)
        if ours is MISSING or theirs is MISSING:
            return ours is theirs and self._minor >= _NULL_FIELDS_EQUAL
        return equal(ours, theirs)


class _List(_Stored, CustomList):
    def __init__(self, value: list[Any], schema: Schema, minor: int) -> None:
        items = schema["items"]
        super().__init__([_typed(item, items, minor) for item in value])
        self.json = value
        self._schema = schema
        self._minor = minor

    def equals(self, other: Any) -> bool:
        if not isinstance(other, list):
            raise no_overload()
        if len(self) != len(other):
            return False
        spend(2 * len(self))
        return self._has_the_items(other)

    def _has_the_items(self, other: list[Any]) -> bool:
        return all(map(equal, self, other))

    def plus(self, other: list[Any]) -> list[Any]:
        spend(3 * (len(self) + len(other)))
        return type(self)(self._merged(other), self._schema, self._minor)

    def _merged(self, other: list[Any]) -> list[Any]:
        return [*self.json, *map(_json_of, other)]

    def holds(self, value: Any) -> bool:
        if type(value) is str and value in self:
            spend(len(self) >> 4)
            return True
        spend(len(self))
        problem = None
        for item in self:
            try:
                if equal(item, value):
                    return True
            except EvaluationError as error:
                problem = problem or error
        return bool(usable(problem))


class _MapList(_List):
    """Items are told apart by their keys, and their order does not count."""

    def _key(self, item: Any) -> Hashable:
        if not isinstance(item, dict):
            return object()
        # The server looks for the escaped names, so it does not see a key such as `namespace`.
        return repr([item.get(escape(name) or name) for name in self._schema.get(LIST_KEYS, ())])

    def _has_the_items(self, other: list[Any]) -> bool:
        ours = dict(zip(map(self._key, self.json), self, strict=True))
        keys = (self._key(_json_of(item)) for item in other)
        return all(
            key in ours and equal(ours[key], item) for key, item in zip(keys, other, strict=True)
        )

    def _merged(self, other: list[Any]) -> list[Any]:
        merged = list(self.json)
        places = {self._key(item): at for at, item in enumerate(merged)}
        for item in map(_json_of, other):
            at = places.get(self._key(item), len(merged))
            merged[at : at + 1] = [item]
        return merged


class _SetList(_List):
    """The server compares its own side's JSON with the other side's typed values.

    So a set of dates differs even from itself, and a set of objects crashes the rule.
    """

    added: set[Hashable] | None = None
    """A variable remembers what `+` has added to it, and from then on takes that for its own."""

    def _members(self) -> set[Hashable]:
        spend(len(self.added or ()))
        if self._minor >= _LISTS_KEEP_TYPES:
            return set(map(self._member, self))
        return {self._member(_plain(item)) for item in self.json} | (self.added or set())

    def _member(self, value: Any) -> Hashable:
        if isinstance(value, list | Map) or (
            type(value) is bytes and self._minor < _LISTS_KEEP_TYPES
        ):
            name = {"list": "[]interface {}", "map": "map[string]interface {}", "bytes": "[]uint8"}
            raise Panic(f"hash of unhashable type {name[type_name(value)]}")
        return type_name(value), value.nanos if type(value) is Timestamp else value

    def _has_the_items(self, other: list[Any]) -> bool:
        return self._members().issuperset(map(self._member, other))

    def _merged(self, other: list[Any]) -> list[Any]:
        members, merged = self._members(), list(self.json)
        for item in other:
            if (member := self._member(item)) not in members:
                members.add(member)
                merged.append(_json_of(item))
        if self.added is not None:
            self.added = members
        return merged


_LISTS: dict[str, type[_List]] = {"map": _MapList, "set": _SetList}

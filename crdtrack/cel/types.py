"""The types of CEL values."""

from typing import NamedTuple, Protocol


class Fields(Protocol):
    """What the checker needs to know of an object."""

    def field_type(self, name: str) -> "Type | None": ...

    def field_names(self) -> list[str]: ...


class Type(NamedTuple):
    """`name` is what `type(value)` prints. Objects from two places in a schema differ in type."""

    name: str
    params: tuple["Type", ...] = ()
    fields: Fields | None = None

    def __str__(self) -> str:
        name = _SPOKEN.get(self.name, self.name)
        return f"{name}({', '.join(map(str, self.params))})" if self.params else name


_SPOKEN = {
    "google.protobuf.Duration": "duration",
    "google.protobuf.Timestamp": "timestamp",
    "null_type": "null",
    "optional_type": "optional",
}

DYN = Type("dyn")
NULL = Type("null_type")
BOOL = Type("bool")
INT = Type("int")
UINT = Type("uint")
DOUBLE = Type("double")
STRING = Type("string")
BYTES = Type("bytes")
DURATION = Type("google.protobuf.Duration")
TIMESTAMP = Type("google.protobuf.Timestamp")


def list_of(item: Type) -> Type:
    return Type("list", (item,))


def map_of(key: Type, value: Type) -> Type:
    return Type("map", (key, value))


def optional_of(value: Type) -> Type:
    return Type("optional_type", (value,))


def type_of(value: Type) -> Type:
    return Type("type", (value,))

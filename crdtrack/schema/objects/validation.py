"""A value against a schema, as the API server's OpenAPI validation judges it. No CEL."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.text import count
from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import INT_OR_STRING
from crdtrack.schema.objects import changes
from crdtrack.schema.objects.formats import format_test
from crdtrack.schema.objects.list_types import duplicates
from crdtrack.schema.objects.matching import is_valid_pattern, search
from crdtrack.schema.objects.numbers import is_nearly_whole, number_problems
from crdtrack.schema.objects.values import (
    Invalid,
    child,
    identity,
    schema_of_field,
    schema_of_items,
    shown,
    type_of,
)

_SIZES = {
    "string": ("minLength", "maxLength", "character"),
    "array": ("minItems", "maxItems", "item"),
    "object": ("minProperties", "maxProperties", "field"),
}


def validate(
    value: Any, schema: Schema, kubernetes: KubernetesVersion, *, list_types: bool = True
) -> list[Invalid]:
    """Why the value is invalid. The server skips `list_types` when the value is a default."""
    era = changes.era_of(kubernetes)
    errors = list(_Validator(era).errors(value, schema, ""))
    if list_types and era >= changes.LIST_TYPES_ENFORCED:
        errors += duplicates(value, schema)
    return list(dict.fromkeys(errors))


@dataclass(frozen=True)
class _Validator:
    era: KubernetesVersion

    def errors(self, value: Any, schema: Schema, path: str) -> Iterator[Invalid]:
        for keyword, message in self._own_problems(value, schema):
            yield Invalid(path, keyword, message)
        if value is not None:
            yield from self._junctors(value, schema, path)
        if isinstance(value, dict):
            yield from self._fields(value, schema, path)
        elif isinstance(value, list):
            yield from self._items(value, schema, path)

    def _own_problems(self, value: Any, schema: Schema) -> Iterator[tuple[str, str]]:
        kind = type_of(value)
        if wanted := self._wanted_type(value, kind, schema):
            yield "type", f"must be of type {wanted}, not {kind}"
        allowed = schema.get("enum")
        if allowed and not any(_is_enum_member(value, member) for member in allowed):
            yield "enum", f"must be one of {shown(allowed, 120)}"
        if kind in _SIZES:
            yield from _size_problems(len(value), schema, *_SIZES[kind])
        if kind == "string":
            yield from self._text_problems(value, schema)
        elif kind in ("integer", "number"):
            yield from number_problems(value, schema, self.era)

    def _wanted_type(self, value: Any, kind: str, schema: Schema) -> str | None:
        """What the value should have been, unless its type will do."""
        stated = [schema["type"]] if schema.get("type") else []
        types = ["integer", "string"] if schema.get(INT_OR_STRING) else stated
        if value is None:
            nullable = schema.get("nullable") and self.era >= changes.NULLABLE
            return None if nullable or not types or "null" in types else " or ".join(types)
        formatted = format_test(schema.get("format") or "", self.era) is not None
        if self.era >= changes.NUMBER_FORMATS and types not in ([], ["string"]):
            formatted = formatted and len(types) > 1
        # Once there is a format, the server does not tell a string from an array.
        if formatted and kind in ("string", "array") and {"integer", "number"}.isdisjoint(types):
            return None
        if kind in types or (kind == "integer" and "number" in types):
            return None
        if kind == "number" and "integer" in types and is_nearly_whole(value):
            return None
        return " or ".join(types) or ("string" if formatted else None)

    def _text_problems(self, text: str, schema: Schema) -> Iterator[tuple[str, str]]:
        if pattern := schema.get("pattern"):
            if not is_valid_pattern(pattern, self.era):
                yield "pattern", f"cannot be valid, since the pattern {shown(pattern)} is not"
            elif search(pattern, text) is False:
                yield "pattern", f"must match {shown(pattern, 120)}"
        test = format_test(schema.get("format") or "", self.era)
        if test and not test(text):
            yield "format", f"must be a valid {schema['format']}"

    def _junctors(self, value: Any, schema: Schema, path: str) -> Iterator[Invalid]:
        for clause in schema.get("allOf") or ():
            yield from self.errors(value, clause, path)
        for junctor, wanted in (("anyOf", "at least one"), ("oneOf", "exactly one")):
            results = [list(self.errors(value, each, path)) for each in schema.get(junctor) or ()]
            met = results.count([])
            if results and (met == 0 or (met > 1 and junctor == "oneOf")):
                yield Invalid(path, junctor, f"must meet {wanted} schema of `{junctor}`, not {met}")
        if schema.get("not") is not None and not any(self.errors(value, schema["not"], path)):
            yield Invalid(path, "not", "must not meet the schema under `not`")

    def _fields(self, value: dict[str, Any], schema: Schema, path: str) -> Iterator[Invalid]:
        for name in schema.get("required") or ():
            if name not in value:
                yield Invalid(child(path, name), "required", "is required")
        for name, item in value.items():
            if (field := schema_of_field(schema, name)) is not None:
                yield from self.errors(item, field, child(path, name))
            elif schema.get("additionalProperties") is False:
                yield Invalid(child(path, name), "additionalProperties", "is not allowed")

    def _items(self, value: list[Any], schema: Schema, path: str) -> Iterator[Invalid]:
        if (items := schema_of_items(schema)) is not None:
            for index, item in enumerate(value):
                yield from self.errors(item, items, f"{path}[{index}]")
        if schema.get("uniqueItems") and len(set(map(identity, value))) < len(value):
            yield Invalid(path, "uniqueItems", "must not hold the same item twice")


def _size_problems(
    size: int, schema: Schema, least: str, most: str, noun: str
) -> Iterator[tuple[str, str]]:
    if schema.get(least) is not None and size < schema[least]:
        yield least, f"must have at least {count(schema[least], noun)}"
    if schema.get(most) is not None and size > schema[most]:
        yield most, f"must have at most {count(schema[most], noun)}"


def _is_enum_member(value: Any, member: Any) -> bool:
    """The server first converts the value to the member's Go type. Null is never a member."""
    kinds = type_of(value), type_of(member)
    if kinds == ("number", "integer"):
        return bool(int(value) == member)
    if kinds == ("integer", "string"):
        return len(member) == 1 and ord(member) == value
    return value is not None and bool(identity(value) == identity(member))

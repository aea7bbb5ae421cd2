"""A value against a schema, as the API server's OpenAPI validation judges and words it. No CEL."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import Any

from crdtrack.cel.values import quoted
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.text import count
from crdtrack.schema import eras
from crdtrack.schema.crd import INT_OR_STRING, LIST_KEYS, LIST_TYPE, Schema
from crdtrack.schema.objects import wording
from crdtrack.schema.objects.scalars import (
    format_test,
    is_nearly_whole,
    is_valid_pattern,
    number_problems,
    search,
)
from crdtrack.schema.objects.values import (
    Invalid,
    PlacedValue,
    child,
    identity,
    places_with,
    same,
    schema_of_field,
    schema_of_items,
    shown,
    type_of,
)
from crdtrack.schema.objects.wording import INVALID, Printed, field_error, go_json

_GO_FORMATS = {"integer": "int64", "number": "float64"}
_JUNCTORS = frozenset({"anyOf", "oneOf", "allOf", "not"})
_SIZES = {
    "string": ("Length", "character", "should be at {} {} chars long"),
    "array": ("Items", "item", "should have at {} {} items"),
    "object": ("Properties", "field", "should have at {} {} properties"),
}


def old_items(old: Any, schema: Schema) -> Callable[[Any], Any]:
    """Finds the old item with a new item's keys. Only the items of a map list have one."""
    names = schema.get(LIST_KEYS) if schema.get(LIST_TYPE) == "map" else None
    if not (names and isinstance(old, list)):
        return lambda item: None
    by_key = {_key(item, names): item for item in reversed(old)}
    by_key.pop(None, None)
    return lambda item: by_key.get(_key(item, names))


def _key(item: Any, names: list[str]) -> Hashable:
    if not isinstance(item, dict):
        return None
    values = [item.get(name) for name in names]
    return (
        None if any(isinstance(each, dict | list | None) for each in values) else identity(values)
    )


class CorrelatedValue:
    """A new value with the old one at its place."""

    def __init__(self, new: Any, old: Any, schema: Schema) -> None:
        self.new = new
        self.old = old
        self._schema = schema
        self._inside: dict[str | int, CorrelatedValue | None] = {}

    def field(self, name: str) -> "CorrelatedValue | None":
        if name not in self._inside:
            sides = self.new, self.old
            in_both = all(isinstance(side, dict) and name in side for side in sides)
            schema = schema_of_field(self._schema, name) if in_both else None
            found = (
                None if schema is None else CorrelatedValue(self.new[name], self.old[name], schema)
            )
            self._inside[name] = found
        return self._inside[name]

    def item(self, index: int) -> "CorrelatedValue | None":
        if index not in self._inside:
            new, schema = self.new[index], schema_of_items(self._schema)
            old = self._old_item(new)
            self._inside[index] = (
                None if old is None or schema is None else CorrelatedValue(new, old, schema)
            )
        return self._inside[index]

    @cached_property
    def unchanged(self) -> bool:
        """A map list may change its order. A field without a schema always counts as changed."""
        new, old = self.new, self.old
        if isinstance(new, dict) and isinstance(old, dict):
            inside = map(self.field, new)
        elif type(new) is type(old) is list and self._schema.get(LIST_TYPE) == "map":
            inside = map(self.item, range(len(new)))
        else:
            return same(new, old)
        return len(new) == len(old) and all(pair and pair.unchanged for pair in inside)

    @cached_property
    def _old_item(self) -> Callable[[Any], Any]:
        return old_items(self.old, self._schema)


def validate(
    value: Any, schema: Schema, kubernetes: KubernetesVersion, *, list_types: bool = True
) -> list[Invalid]:
    """Why the value is invalid. The server skips `list_types` when the value is a default."""
    errors = Validator(kubernetes).errors(value, schema)
    return errors + list(duplicates(value, schema, kubernetes)) if list_types else errors


class Validator:
    """`below` is the field whose value is validated alone, as `status` is."""

    def __init__(self, kubernetes: KubernetesVersion, below: str = "") -> None:
        self._kubernetes = kubernetes
        self._era = eras.object_era_of(kubernetes)
        self._below = below
        self._found: list[Invalid] = []
        self.undecided: list[str] = []
        """Where a value met a pattern that Go can compile and RE2 cannot."""

    def errors(
        self, value: Any, schema: Schema, pair: CorrelatedValue | None = None
    ) -> list[Invalid]:
        """With a `pair`, errors are ratcheted: a value that is unchanged may stay invalid."""
        self._found = []
        self._visit(value, schema, "", pair)
        return list(dict.fromkeys(self._found))

    def _visit(self, value: Any, schema: Schema, name: str, pair: CorrelatedValue | None) -> int:
        """Returns the server's score, by which it picks the clause of a junctor to report."""
        before = len(self._found)
        kind = type_of(value)
        score = 0 if kind == schema.get("type") else self._type(value, kind, schema, name)
        if value is not None:
            score += 4 + 2 * ("type" in schema or INT_OR_STRING in schema)
            if not _JUNCTORS.isdisjoint(schema):
                score += self._junctors(value, schema, name)
        if kind == "string":
            score += self._text(value, schema, name)
        elif kind == "array":
            score += self._items(value, schema, name, pair)
        elif kind in _GO_FORMATS:
            score += 2
            for keyword, message, detail, limit in number_problems(value, schema, self._era):
                self._in_body(name, keyword, message, self._either(Printed(limit), value), detail)
        if "enum" in schema:
            self._enum(value, schema["enum"], name)
        if kind == "object":
            score += self._fields(value, schema, name, pair)
        if pair and len(self._found) > before and pair.unchanged:
            del self._found[before:]
        return score

    def _type(self, value: Any, kind: str, schema: Schema, name: str) -> int:
        stated = [schema["type"]] if schema.get("type") else []
        types = ["integer", "string"] if schema.get(INT_OR_STRING) else stated
        formatted = format_test(schema.get("format") or "", self._era) is not None
        if self._era >= eras.NUMBER_FORMATS and types not in ([], ["string"]):
            formatted = formatted and len(types) > 1
        if value is None:
            nullable = schema.get("nullable") and self._era >= eras.NULLABLE
            if nullable or not types or "null" in types:
                return 1
        elif _has_type(value, kind, types, formatted=formatted):
            return 0
        message = f"must be of type {' or '.join(types) or 'string'}, not {kind}"
        if formatted and kind not in ("string", "array", "null"):
            self._mistyped(name, "type", message, schema["format"], _GO_FORMATS.get(kind, ""))
        else:
            self._mistyped(name, "type", message, ",".join(types), kind)
        return 0 if value is None else -1

    def _enum(self, value: Any, allowed: list[Any] | None, name: str) -> None:
        if not allowed or (type(value) is str and value in allowed):
            return
        if not any(_is_enum_member(value, member) for member in allowed):
            texts = (each if isinstance(each, str) else go_json(each) for each in allowed)
            detail = f"supported values: {', '.join(map(quoted, texts))}"
            said = self._said(name, "Unsupported value", value, detail)
            blocks = self._kubernetes >= eras.ENUMS_BLOCK_RULES
            self._add(name, "enum", f"must be one of {shown(allowed, 120)}", said, blocks=blocks)

    def _text(self, text: str, schema: Schema, name: str) -> int:
        # The server reports only the first of the lengths and the pattern.
        if self._size(text, "string", schema, name) and (pattern := schema.get("pattern")):
            if not is_valid_pattern(pattern, self._era):
                message = f"cannot be valid, since the pattern {shown(pattern)} is not"
                self._add(name, "pattern", message)
            elif (matches := search(pattern, text)) is None:
                self.undecided.append(self._path(name))
            elif not matches:
                message = f"must match {shown(pattern, 120)}"
                self._in_body(
                    name, "pattern", message, self._either("", text), f"should match '{pattern}'"
                )
        if not ((stated := schema.get("format")) and (test := format_test(stated, self._era))):
            return 1
        if not test(text):
            self._mistyped(name, "format", f"must be a valid {stated}", stated, text)
        return 2

    def _size(self, value: Any, kind: str, schema: Schema, name: str) -> bool:
        suffix, noun, detail = _SIZES[kind]
        size, most, least = len(value), schema.get(f"max{suffix}"), schema.get(f"min{suffix}")
        if most is not None and size > most:
            keyword, side, bound = f"max{suffix}", "most", most
        elif least is not None and size < least:
            keyword, side, bound = f"min{suffix}", "least", least
        else:
            return True
        message = f"must have at {side} {count(bound, noun)}"
        if side == "least" or self._kubernetes < eras.KINDS_OF_ERRORS:
            found = self._either("", value if kind == "string" else size)
            if kind == "object" and self._kubernetes < eras.KINDS_OF_ERRORS:
                found = bound
            self._in_body(name, keyword, message, found, detail.format(side, bound))
        else:
            title, word = ("Too long", wording.too_long)
            if kind != "string":
                title, word = ("Too many", wording.too_many)
            said = self._said(name, title, size, word(bound, self._kubernetes))
            self._add(name, keyword, message, said, blocks=True)
        return False

    def _items(
        self, value: list[Any], schema: Schema, name: str, pair: CorrelatedValue | None
    ) -> int:
        score = 2
        if (items := schema_of_items(schema)) is not None:
            for index, item in enumerate(value):
                score += self._visit(item, items, f"{name}[{index}]", pair and pair.item(index))
        self._size(value, "array", schema, name)
        if schema.get("uniqueItems") and len(set(map(identity, value))) < len(value):
            message = "must not hold the same item twice"
            self._in_body(name, "uniqueItems", message, "", "shouldn't contain duplicates")
        return score

    def _fields(
        self, value: dict[str, Any], schema: Schema, name: str, pair: CorrelatedValue | None
    ) -> int:
        score = 1
        fits = self._size(value, "object", schema, name)
        if not fits and self._kubernetes < eras.STATUS_VALIDATED_ALONE:
            return score
        properties, others = schema.get("properties") or {}, schema.get("additionalProperties")
        for key, item in value.items():
            is_ratcheted = pair and (name or key not in ("apiVersion", "kind"))
            inner = pair.field(key) if pair and is_ratcheted else None
            if key in properties:
                score += self._visit(item, properties[key], child(name, key), inner)
            elif isinstance(others, dict):
                score += self._visit(item, others, f"{name}.{key}", inner)
            elif others is False:
                detail = f"{self._spelled(name)}.{key} in body is a forbidden property"
                said = self._said(name, INVALID, key, detail)
                self._add(child(name, key), "additionalProperties", "is not allowed", said)
        for key in schema.get("required") or ():
            if key not in value:
                said = self._said(child(name, key), "Required value", None, "")
                self._add(child(name, key), "required", "is required", said, blocks=True)
        return score

    def _junctors(self, value: Any, schema: Schema, name: str) -> int:
        score = 0
        for junctor in ("anyOf", "oneOf"):
            if clauses := schema.get(junctor):
                score += self._choice(junctor, [self._try(value, c, name) for c in clauses], name)
        tried = [self._try(value, clause, name) for clause in schema.get("allOf") or ()]
        if unmet := [errors for errors, _ in tried if errors]:
            *errors, last = (error for each in unmet for error in each)
            none = ". None validated" if len(unmet) == len(tried) else ""
            summary = self._summary(name, f"must validate all the schemas (allOf){none}")
            self._found += [*errors, last._replace(server=last.server and (*last.server, summary))]
        if schema.get("not") is not None and not self._try(value, schema["not"], name)[0]:
            summary = self._summary(name, "must not validate the schema (not)")
            self._add(name, "not", "must not meet the schema under `not`", summary)
        return score + sum(each for _, each in tried)

    def _choice(self, junctor: str, tried: list[tuple[list[Invalid], int]], name: str) -> int:
        met = [score for errors, score in tried if not errors]
        if len(met) == 1 or (met and junctor == "anyOf"):
            return met[0]
        nearest, score = ([], 0) if met else max(tried, key=lambda each: each[1])
        wanted, detail = "at least one", "must validate at least one schema (anyOf)"
        if junctor == "oneOf":
            found = f"{len(met)} valid alternatives" if met else "none valid"
            wanted = "exactly one"
            detail = f"must validate one and only one schema (oneOf). Found {found}"
        message = f"must meet {wanted} schema of `{junctor}`, not {len(met)}"
        said = (self._summary(name, detail), *(text for each in nearest for text in each.server))
        self._add(name, junctor, message, *said, blocks=any(each.blocks for each in nearest))
        return score

    def _try(self, value: Any, clause: Schema, name: str) -> tuple[list[Invalid], int]:
        """Nothing inside a clause is ratcheted."""
        outer, self._found = self._found, []
        score = self._visit(value, clause, name, None)
        inner, self._found = self._found, outer
        return inner, score

    def _add(self, name: str, keyword: str, message: str, *said: str, blocks: bool = False) -> None:
        self._found.append(Invalid(self._path(name), keyword, message, said, blocks))

    def _in_body(self, name: str, keyword: str, message: str, value: Any, detail: str) -> None:
        if not detail:
            self._add(name, keyword, message)
            return
        said = self._said(name, INVALID, value, f"{self._spelled(name)} in body {detail}")
        self._add(name, keyword, message, said)

    def _either(self, of_old: Any, value: Any) -> Any:
        """What an error quotes as the invalid value."""
        return value if self._kubernetes >= eras.ERRORS_REWORDED else of_old

    def _mistyped(self, name: str, keyword: str, message: str, wanted: str, found: str) -> None:
        detail = f"{self._spelled(name)} in body must be of type {wanted}: {quoted(found)}"
        self._add(name, keyword, message, self._said(name, INVALID, found, detail), blocks=True)

    def _summary(self, name: str, detail: str) -> str:
        return self._said("", INVALID, "", f"{quoted(self._spelled(name))} {detail}")

    def _said(self, name: str, kind: str, value: Any, detail: str) -> str:
        in_full = self._kubernetes >= eras.STATUS_IN_PATHS
        path = self._path(name) if in_full else self._spelled(name).removeprefix(".")
        return wording.field_error(path, kind, value, detail, self._kubernetes)

    def _spelled(self, name: str) -> str:
        return name if self._kubernetes >= eras.ITEMS_NUMBERED else re.sub(r"\[\d+\]", "", name)

    def _path(self, name: str) -> str:
        return child(self._below, name.removeprefix(".")) if name else self._below


def _has_type(value: Any, kind: str, types: list[str], *, formatted: bool) -> bool:
    # Once there is a format, the server does not tell a string from an array.
    if formatted and kind in ("string", "array") and {"integer", "number"}.isdisjoint(types):
        return True
    if kind in types or (kind == "integer" and "number" in types):
        return True
    if kind == "number" and "integer" in types and is_nearly_whole(value):
        return True
    return not (types or formatted)


def _is_enum_member(value: Any, member: Any) -> bool:
    """The server first converts the value to the member's Go type. Null is never a member."""
    kinds = type_of(value), type_of(member)
    if kinds == ("number", "integer"):
        return bool(int(value) == member)
    if kinds == ("integer", "string"):
        return len(member) == 1 and ord(member) == value
    return value is not None and bool(identity(value) == identity(member))


def duplicates(
    value: Any, schema: Schema, kubernetes: KubernetesVersion = eras.NEWEST
) -> Iterator[Invalid]:
    if eras.object_era_of(kubernetes) < eras.LIST_TYPES_ENFORCED:
        return
    for place in places_with(LIST_TYPE, value, schema):
        if not isinstance(place.value, list):
            continue
        if place.schema[LIST_TYPE] == "set":
            yield from _repeats(place.value, place, "item", kubernetes)
        elif place.schema[LIST_TYPE] == "map":
            yield from _map_errors(place, kubernetes)


def _map_errors(place: PlacedValue, kubernetes: KubernetesVersion) -> Iterator[Invalid]:
    for index, item in enumerate(place.value):
        if not isinstance(item, dict | None):
            detail = "must be an object for an array of list-type map"
            said = field_error(f"{place.field}[{index}]", INVALID, item, detail, kubernetes)
            message = "must be an object, as in any map list"
            yield Invalid(f"{place.path}[{index}]", LIST_TYPE, message, (said,))
            return
    names = place.schema.get(LIST_KEYS) or []
    keys = [{name: item[name] for name in names if item and name in item} for item in place.value]
    yield from _repeats(keys, place, "key", kubernetes)


def _repeats(
    items: list[Any], place: PlacedValue, noun: str, kubernetes: KubernetesVersion
) -> Iterator[Invalid]:
    seen: Counter[Any] = Counter()
    for index, item in enumerate(items):
        seen[key := identity(item)] += 1
        if seen[key] == 2:
            said = field_error(f"{place.field}[{index}]", "Duplicate value", item, "", kubernetes)
            message = f"repeats the {noun} {shown(item)}"
            yield Invalid(f"{place.path}[{index}]", LIST_TYPE, message, (said,))

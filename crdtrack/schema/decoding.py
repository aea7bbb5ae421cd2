"""A CRD as one Kubernetes version decodes it: unknown keys dropped, wrong types refused.

The decoders treat JSON as Go's typed structs do. Each returns its value without unknown keys, or
None for a value that Go cannot tell from an absent one, and raises WrongType where Go would refuse
the whole document.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache
from itertools import pairwise
from typing import Any

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import eras
from crdtrack.schema.crd import V1BETA1, Crd

Decoder = Callable[[Any], Any]
_BASE64 = r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}(?:==|[A-Za-z0-9+/]=))?"
_TIME = r"(\d{4})-(\d\d)-(\d\d)T(\d\d?):(\d\d):(\d\d)(?:[.,]\d+)?"
_ZONE = r"(?:Z|[+-](?:[01]\d|2[0-4]):(?:[0-5]\d|60))"
CHANGES = frozenset(
    {
        eras.STRUCTURAL_SCHEMAS,
        eras.V1_SERVED,
        eras.MAP_TYPES,
        eras.DEPRECATION_WARNINGS,
        eras.KEYS_ALWAYS_CASE_SENSITIVE,
        eras.RULES_READ,
        eras.VALIDATION_RULES,
        eras.MESSAGE_EXPRESSIONS,
        eras.RULE_REASONS,
        eras.OPTIONAL_OLD_SELF_READ,
        eras.OPTIONAL_OLD_SELF,
        eras.SELECTABLE_FIELDS,
    }
)
"""Every change that decoding depends on."""
RULE_KEYS = {
    "messageExpression": eras.MESSAGE_EXPRESSIONS,
    "reason": eras.RULE_REASONS,
    "fieldPath": eras.RULE_REASONS,
    "optionalOldSelf": eras.OPTIONAL_OLD_SELF,
}
"""The later keys of a CEL rule, and from when the server keeps each."""
_JSON_TYPES = {str: "a string", bool: "a boolean", list: "a list", dict: "a mapping"}


class WrongType(Exception):
    def __init__(self, expected: str, value: Any) -> None:
        self.expected = expected
        self.value = value
        self.trail: list[str] = []
        """The steps to the value, innermost first: `.key` of a struct, `[key]` of a list or map."""


def stated(expected: str, *types: type) -> Decoder:
    """A Go pointer: even false, zero or an empty string counts as set."""

    def decode(value: Any) -> Any:
        if value is None or type(value) in types:
            return value
        raise WrongType(expected, value)

    return decode


def text(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value or None
    raise WrongType("a string", value)


def flag(value: Any) -> bool | None:
    if value is None or type(value) is bool:
        return value or None
    raise WrongType("true or false", value)


def integer(bits: int) -> Decoder:
    limit = 2 ** (bits - 1)

    def decode(value: Any) -> Any:
        whole = type(value) is int or (type(value) is float and value.is_integer())
        if value is None or (whole and -limit <= value < limit):
            return value
        raise WrongType(f"a whole number of at most {bits} bits", value)

    return decode


def timestamp(value: Any) -> Any:
    if is_time(value):
        return value
    raise WrongType("null or a time such as 2020-01-31T12:00:00Z", value)


def is_time(value: Any) -> bool:
    """Null, or RFC 3339 as leniently as Go reads it."""
    if type(value) is not str or not (match := re.fullmatch(_TIME + _ZONE, value, re.ASCII)):
        return value is None
    from datetime import UTC, datetime

    year, month, day, hour, minute, second = map(int, match.groups())
    try:
        # Go has a year 0, and it is a leap year.
        datetime(year or 4, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return False
    return True


def binary(value: Any) -> Any:
    """Go's bytes: base64, or a list of numbers."""
    if type(value) is str:
        is_valid = bool(re.fullmatch(_BASE64, value.replace("\n", "").replace("\r", "")))
    elif type(value) is list:
        is_valid = all(byte is None or (type(byte) is int and 0 <= byte < 256) for byte in value)
    else:
        is_valid = value is None
    if is_valid:
        return value or None
    raise WrongType("base64", value)


def anything(value: Any) -> Any:
    return value


def list_of(decode_item: Decoder) -> Decoder:
    def decode(value: Any) -> list[Any] | None:
        if value is None:
            return None
        if not isinstance(value, list):
            raise WrongType("a list", value)
        items = []
        try:
            for item in value:
                items.append(_member(decode_item, item))
        except WrongType as error:
            error.trail.append(f"[{len(items)}]")
            raise
        return items or None

    return decode


def map_of(decode_value: Decoder) -> Decoder:
    def decode(value: Any) -> dict[str, Any] | None:
        if value is None:
            return None
        if not isinstance(value, dict):
            raise WrongType("a mapping", value)
        decoded = {}
        try:
            for key, item in value.items():
                decoded[key] = _member(decode_value, item)
        except WrongType as error:
            error.trail.append(f"[{key}]")
            raise
        # A mapping that two CRDs share stays shared, so that comparing them can pass over it.
        return (value if decoded == value else decoded) or None

    return decode


class Struct:
    """A mapping with known keys. They can be added later, so that a struct can hold itself."""

    def __init__(self, fields: Mapping[str, Decoder], *, ignore_case: bool = False) -> None:
        self.fields = dict(fields)
        self._ignore_case = ignore_case

    def __call__(self, value: Any) -> dict[str, Any] | None:
        if value is None:
            return None
        if not isinstance(value, dict):
            raise WrongType("a mapping", value)
        fields, decoded = self.fields, {}
        try:
            for key, item in self._respelled(value) if self._ignore_case else value.items():
                if key in fields and (member := fields[key](item)) is not None:
                    decoded[key] = member
        except WrongType as error:
            error.trail.append(f".{key}")
            raise
        return decoded

    def _respelled(self, value: dict[str, Any]) -> list[tuple[str, Any]]:
        if value.keys() <= self.fields.keys():
            return list(value.items())
        spelling = {name.lower(): name for name in self.fields}
        # The last spelling wins, and the server gets the keys sorted.
        return [(spelling.get(key.lower(), key), value[key]) for key in sorted(value)]


def _member(decode: Decoder, value: Any) -> Any:
    """In a list or map, a null struct is an empty one, and an empty string is still there."""
    if value is None and isinstance(decode, Struct):
        return {}
    decoded = decode(value)
    return "" if decoded is None and decode is text else decoded


_TEXTS = list_of(text)
_STATED_TEXT = stated("a string", str)
_STATED_FLAG = stated("true or false", bool)
_NUMBER = stated("a number", int, float)


class Undecodable(Exception):
    """The server would answer 400, without validating anything."""

    def __init__(self, problem: str, *, field: str = "", path: str = "") -> None:
        super().__init__(problem)
        self.field = field
        self.path = path


def decode(crd: Crd, era: KubernetesVersion) -> Crd:
    """In the result every value has its proper type, and a key with a zero value is absent."""
    try:
        return Crd(_document(era, crd.api_version == V1BETA1)(crd.document) or {})
    except WrongType as error:
        steps = error.trail[::-1]
        field = "".join(steps).removeprefix(".")
        names = [step[1:-1] for before, step in pairwise(steps) if before == ".properties"]
        raise Undecodable(_problem(field, error), field=field, path=".".join(names)) from error


def schema_keywords(era: KubernetesVersion) -> list[str]:
    return list(_schema(era, ignore_case=False).fields)


def _problem(field: str, error: WrongType) -> str:
    found = _JSON_TYPES.get(type(error.value)) or f"the number {error.value}"
    if isinstance(error.value, str):
        found = f"a string, {error.value[:40]!r}"
    problem = f"{field} must be {error.expected}, but is {found}"
    if error.expected == "a string" and isinstance(error.value, bool):
        return f"{problem}: quote it, since YAML reads a bare y, n, yes, no, on or off as a boolean"
    return problem


def _texts(*names: str) -> dict[str, Decoder]:
    return dict.fromkeys(names, text)


_OWNER = Struct(
    _texts("apiVersion", "kind", "name", "uid") | {"controller": flag, "blockOwnerDeletion": flag}
)
_MANAGER = Struct(
    _texts("manager", "operation", "apiVersion", "fieldsType", "subresource")
    | {"time": timestamp, "fieldsV1": anything}
)
OBJECT_META = Struct(
    _texts("name", "generateName", "namespace", "selfLink", "uid", "resourceVersion")
    | dict.fromkeys(("creationTimestamp", "deletionTimestamp"), timestamp)
    | dict.fromkeys(("generation", "deletionGracePeriodSeconds"), integer(64))
    | {"labels": map_of(text), "annotations": map_of(text), "finalizers": _TEXTS}
    | {"ownerReferences": list_of(_OWNER), "managedFields": list_of(_MANAGER)}
)


@cache
def _document(era: KubernetesVersion, is_v1beta1: bool) -> Struct:
    names = Struct(
        _texts("plural", "singular", "kind", "listKind")
        | {"shortNames": _TEXTS, "categories": _TEXTS}
    )
    condition = Struct(
        _texts("type", "status", "reason", "message") | {"lastTransitionTime": timestamp}
    )
    status = Struct(
        {"acceptedNames": names, "conditions": list_of(condition), "storedVersions": _TEXTS}
    )
    spec = Struct(_texts("group", "scope") | {"names": names} | _versioning(era, is_v1beta1))
    return Struct(
        _texts("apiVersion", "kind") | {"metadata": OBJECT_META, "spec": spec, "status": status}
    )


def _versioning(era: KubernetesVersion, is_v1beta1: bool) -> dict[str, Decoder]:
    validation = Struct({"openAPIV3Schema": _schema(era, ignore_case=False)})
    scale = Struct(_texts("specReplicasPath", "statusReplicasPath", "labelSelectorPath"))
    column = Struct(
        _texts("name", "type", "format", "description", "JSONPath" if is_v1beta1 else "jsonPath")
        | {"priority": integer(32)}
    )
    per_version: dict[str, Decoder] = {
        "subresources": Struct({"status": Struct({}), "scale": scale}),
        "additionalPrinterColumns": list_of(column),
    }
    if era >= eras.SELECTABLE_FIELDS:
        per_version["selectableFields"] = list_of(Struct(_texts("jsonPath")))
    version = Struct(
        per_version | {"name": text, "served": flag, "storage": flag, "schema": validation}
    )
    if era >= eras.DEPRECATION_WARNINGS:
        version.fields |= {"deprecated": flag, "deprecationWarning": _STATED_TEXT}
    fields = {"versions": list_of(version), "conversion": _conversion(is_v1beta1)}
    if era >= eras.STRUCTURAL_SCHEMAS:
        fields["preserveUnknownFields"] = _STATED_FLAG
    if is_v1beta1:
        fields |= per_version | {"version": text, "validation": validation}
    return fields


def _conversion(is_v1beta1: bool) -> Decoder:
    service = Struct(_texts("namespace", "name", "path") | {"port": integer(32)})
    client = Struct({"url": _STATED_TEXT, "caBundle": binary, "service": service})
    review = {"conversionReviewVersions": _TEXTS}
    if is_v1beta1:
        return Struct({"strategy": text, "webhookClientConfig": client, **review})
    return Struct({"strategy": text, "webhook": Struct({"clientConfig": client, **review})})


@cache
def _schema(era: KubernetesVersion, *, ignore_case: bool) -> Struct:
    schema = Struct(_plain_keywords(era), ignore_case=ignore_case)
    # Keywords that take one of two JSON types were read by a decoder that ignored case.
    switches = not ignore_case and era < eras.KEYS_ALWAYS_CASE_SENSITIVE
    inner = _schema(era, ignore_case=True) if switches else schema
    inner_list = list_of(inner)

    def items(value: Any) -> Any:
        if isinstance(value, list):
            return inner_list(value)
        return inner(value) if isinstance(value, dict) else None

    def schema_or_flag(value: Any) -> Any:
        if not isinstance(value, dict | bool | None):
            raise WrongType("a schema, true or false", value)
        return value if isinstance(value, bool) else inner(value)

    def dependency(value: Any) -> Any:
        if isinstance(value, list):
            return _TEXTS(value)
        return inner(value) if isinstance(value, dict) else None

    schema.fields |= {"items": items, "not": schema, "dependencies": map_of(dependency)}
    schema.fields |= dict.fromkeys(("additionalProperties", "additionalItems"), schema_or_flag)
    schema.fields |= dict.fromkeys(("allOf", "anyOf", "oneOf"), list_of(schema))
    schema.fields |= dict.fromkeys(
        ("properties", "patternProperties", "definitions"), map_of(schema)
    )
    return schema


def _rules(era: KubernetesVersion) -> Decoder:
    keys = _texts("rule", "message", "messageExpression", "fieldPath")
    keys |= {"reason": _STATED_TEXT, "optionalOldSelf": _STATED_FLAG}
    keys = {key: decoder for key, decoder in keys.items() if era >= RULE_KEYS.get(key, era)}
    if eras.OPTIONAL_OLD_SELF_READ <= era < eras.OPTIONAL_OLD_SELF:
        keys["optionalOldSelf"] = _dropped(_STATED_FLAG)
    rules = list_of(Struct(keys))
    return rules if era >= eras.VALIDATION_RULES else _dropped(rules)


def _dropped(decoder: Decoder) -> Decoder:
    """For a key whose feature is off by default: a wrong type is still refused."""

    def decode(value: Any) -> None:
        decoder(value)

    return decode


def _plain_keywords(era: KubernetesVersion) -> dict[str, Decoder]:
    """The keywords that hold no schema."""
    keywords = _texts("id", "$schema", "$ref", "description", "type", "format", "title", "pattern")
    keywords |= dict.fromkeys(("maximum", "minimum", "multipleOf"), _NUMBER)
    keywords |= dict.fromkeys(
        ("exclusiveMaximum", "exclusiveMinimum", "uniqueItems", "nullable"), flag
    )
    keywords |= dict.fromkeys(
        ("maxLength", "minLength", "maxItems", "minItems", "maxProperties", "minProperties"),
        integer(64),
    )
    keywords |= {"default": anything, "example": anything, "enum": list_of(anything)}
    keywords |= {"required": _TEXTS, "externalDocs": Struct(_texts("description", "url"))}
    extensions = (
        (eras.STRUCTURAL_SCHEMAS, "preserve-unknown-fields", _STATED_FLAG),
        (eras.STRUCTURAL_SCHEMAS, "embedded-resource", flag),
        (eras.STRUCTURAL_SCHEMAS, "int-or-string", flag),
        (eras.V1_SERVED, "list-type", _STATED_TEXT),
        (eras.V1_SERVED, "list-map-keys", _TEXTS),
        (eras.MAP_TYPES, "map-type", _STATED_TEXT),
        (eras.RULES_READ, "validations", _rules(era)),
    )
    return keywords | {
        f"x-kubernetes-{name}": decoder for since, name, decoder in extensions if era >= since
    }

"""A CRD as one Kubernetes version decodes it: unknown keys dropped, wrong types refused."""

from functools import cache
from itertools import pairwise
from typing import Any

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import eras
from crdtrack.schema.crd import V1BETA1, Crd
from crdtrack.schema.shapes import (
    Decoder,
    Struct,
    WrongType,
    anything,
    flag,
    integer,
    list_of,
    map_of,
    stated,
    text,
)

CHANGES = (
    eras.STRUCTURAL_SCHEMAS,
    eras.V1_SERVED,
    eras.MAP_TYPES,
    eras.KEYS_ALWAYS_CASE_SENSITIVE,
    eras.VALIDATION_RULES,
)
"""Every change that decoding depends on."""

_TEXTS = list_of(text)
_STATED_TEXT = stated("a string", str)
_STATED_FLAG = stated("true or false", bool)
_NUMBER = stated("a number", int, float)
_JSON_TYPES = {str: "a string", bool: "a boolean", list: "a list", dict: "a mapping"}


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


def _problem(field: str, error: WrongType) -> str:
    found = _JSON_TYPES.get(type(error.value)) or f"the number {error.value}"
    problem = f"{field} must be {error.expected}, but is {found}"
    if error.expected == "a string" and isinstance(error.value, bool):
        return f"{problem}: quote it, since YAML reads a bare y, n, yes, no, on or off as a boolean"
    return problem


def _texts(*names: str) -> dict[str, Decoder]:
    return dict.fromkeys(names, text)


@cache
def _document(era: KubernetesVersion, is_v1beta1: bool) -> Struct:
    names = Struct(
        _texts("plural", "singular", "kind", "listKind")
        | {"shortNames": _TEXTS, "categories": _TEXTS}
    )
    metadata = Struct(
        _texts("name", "generateName", "namespace", "uid", "resourceVersion", "creationTimestamp")
        | {"labels": map_of(text), "annotations": map_of(text)}
        | {"finalizers": _TEXTS, "generation": integer(64)}
    )
    condition = Struct(_texts("type", "status", "reason", "message", "lastTransitionTime"))
    status = Struct(
        {"acceptedNames": names, "conditions": list_of(condition), "storedVersions": _TEXTS}
    )
    spec = Struct(_texts("group", "scope") | {"names": names} | _versioning(era, is_v1beta1))
    return Struct(
        _texts("apiVersion", "kind") | {"metadata": metadata, "spec": spec, "status": status}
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
    version = Struct(
        per_version | {"name": text, "served": flag, "storage": flag, "schema": validation}
    )
    fields = {"versions": list_of(version), "conversion": _conversion(is_v1beta1)}
    if era >= eras.STRUCTURAL_SCHEMAS:
        fields["preserveUnknownFields"] = _STATED_FLAG
    if is_v1beta1:
        fields |= per_version | {"version": text, "validation": validation}
    return fields


def _conversion(is_v1beta1: bool) -> Decoder:
    service = Struct(_texts("namespace", "name", "path") | {"port": integer(32)})
    client = Struct({"url": _STATED_TEXT, "caBundle": text, "service": service})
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

    schema.fields |= {"items": items, "not": schema, "dependencies": map_of(anything)}
    schema.fields |= dict.fromkeys(("additionalProperties", "additionalItems"), schema_or_flag)
    schema.fields |= dict.fromkeys(("allOf", "anyOf", "oneOf"), list_of(schema))
    schema.fields |= dict.fromkeys(
        ("properties", "patternProperties", "definitions"), map_of(schema)
    )
    return schema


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
    rule = Struct(
        _texts("rule", "message", "messageExpression", "reason", "fieldPath")
        | {"optionalOldSelf": _STATED_FLAG}
    )
    extensions = (
        (eras.STRUCTURAL_SCHEMAS, "preserve-unknown-fields", _STATED_FLAG),
        (eras.STRUCTURAL_SCHEMAS, "embedded-resource", flag),
        (eras.STRUCTURAL_SCHEMAS, "int-or-string", flag),
        (eras.V1_SERVED, "list-type", _STATED_TEXT),
        (eras.V1_SERVED, "list-map-keys", _TEXTS),
        (eras.MAP_TYPES, "map-type", _STATED_TEXT),
        (eras.VALIDATION_RULES, "validations", list_of(rule)),
    )
    return keywords | {
        f"x-kubernetes-{name}": decoder for since, name, decoder in extensions if era >= since
    }

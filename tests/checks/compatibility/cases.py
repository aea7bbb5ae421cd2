"""Pairs of CRDs and their findings. Real servers are given the witnesses of these too."""

from pathlib import Path
from typing import NamedTuple

import yaml

from tests.support.crds import v1, v1beta1, version

_SHORT = {
    "preserve": "x-kubernetes-preserve-unknown-fields",
    "embedded": "x-kubernetes-embedded-resource",
    "intOrString": "x-kubernetes-int-or-string",
    "listType": "x-kubernetes-list-type",
    "listKeys": "x-kubernetes-list-map-keys",
    "mapType": "x-kubernetes-map-type",
}
_TYPE_BY_KEYWORD = {"properties": "object", "additionalProperties": "object", "items": "array"}


class Case(NamedTuple):
    name: str
    old: dict
    new: dict
    findings: list

    @property
    def kubernetes(self):
        return "1.18" if "v1beta1" in self.old["apiVersion"] + self.new["apiVersion"] else "1.34"


def schema(short, *, in_junctor=False):
    """Spell out the shorthand that cases.yaml describes."""
    if isinstance(short, str):
        return {"type": short}
    if not isinstance(short, dict):
        return short
    full = {_SHORT.get(key, key): value for key, value in short.items()}
    for keyword, type_ in _TYPE_BY_KEYWORD.items():
        if keyword in full and not in_junctor:
            full.setdefault("type", type_)
    for keyword in full.keys() & {"items", "additionalProperties", "not"}:
        full[keyword] = schema(full[keyword], in_junctor=in_junctor or keyword == "not")
    for keyword in full.keys() & {"allOf", "anyOf", "oneOf"}:
        full[keyword] = [schema(clause, in_junctor=True) for clause in full[keyword]]
    if "properties" in full:
        fields = full["properties"].items()
        full["properties"] = {name: schema(each, in_junctor=in_junctor) for name, each in fields}
    if "rules" in full:
        rules = [{"rule": rule} if isinstance(rule, str) else rule for rule in full.pop("rules")]
        full["x-kubernetes-validations"] = rules
    return full


def with_spec(short):
    return v1(schema({"properties": {"spec": short}}))


def _document(side, shared):
    side = shared | side if isinstance(side, dict) else shared or side
    if not (isinstance(side, dict) and side.keys() & {"root", "crd", "v1beta1", "versions"}):
        return with_spec(side)
    root = schema(side.get("root", {"properties": {"spec": "string"}}))
    if "v1beta1" in side:
        return v1beta1(root, **side["v1beta1"])
    versions = [
        version(name, root, storage=index == 0) | _version(entry)
        for index, (name, entry) in enumerate(side.get("versions", {"v1": {}}).items())
    ]
    return v1(versions=versions, **side.get("crd", {}))


def _version(entry):
    own = {"schema": {"openAPIV3Schema": schema(entry["root"])}} if "root" in entry else {}
    return {key: value for key, value in entry.items() if key != "root"} | own


def _case(name, stated):
    old, new = (_document(stated.get(side, {}), stated.get("both", {})) for side in ("old", "new"))
    return Case(name, old, new, stated.get("finds", []))


_STATED = yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), yaml.CSafeLoader)
CASES = [_case(name, stated) for name, stated in _STATED.items()]

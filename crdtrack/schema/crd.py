"""One model for v1beta1 and v1 CRDs. A value of the wrong JSON type reads as absent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from crdtrack.model.results import Variant
from crdtrack.schema.documents import value_at

V1 = "apiextensions.k8s.io/v1"
V1BETA1 = "apiextensions.k8s.io/v1beta1"
Schema = dict[str, Any]
FEATURE_SETS = "release.openshift.io/feature-set"
GATES = "release.openshift.io/feature-gate"
PROFILE_PREFIX = "include.release.openshift.io/"
_DELETE = "release.openshift.io/delete"
_ABSENT = "AbsentCustomResourceDefinition"
PRESERVE = "x-kubernetes-preserve-unknown-fields"
EMBEDDED = "x-kubernetes-embedded-resource"
INT_OR_STRING = "x-kubernetes-int-or-string"
LIST_TYPE = "x-kubernetes-list-type"
LIST_KEYS = "x-kubernetes-list-map-keys"
MAP_TYPE = "x-kubernetes-map-type"
VALIDATIONS = "x-kubernetes-validations"
_PER_VERSION = {
    "validation": "schema",
    "subresources": "subresources",
    "additionalPrinterColumns": "additionalPrinterColumns",
    "selectableFields": "selectableFields",
}
"""What v1beta1 can state once for all versions, and its name in a version."""


class Version(NamedTuple):
    """One version of the custom resource, with the schema that applies to it."""

    name: str
    served: bool
    schema: Schema | None


@dataclass(frozen=True)
class Crd:
    document: dict[str, Any]

    @classmethod
    def absent(cls, name: str, variant: Variant) -> "Crd":
        """Stands for a CRD that is not there, so that its absence can be judged and stored."""
        annotations = _annotations_of(variant)
        return cls({"kind": _ABSENT, "metadata": {"name": name, "annotations": annotations}})

    def in_variant(self, variant: Variant) -> "Crd":
        """The same CRD, with annotations that say where it applies."""
        if variant == self.variant:
            return self
        kept = {k: v for k, v in self.annotations.items() if not k.startswith(PROFILE_PREFIX)}
        metadata = self.document["metadata"] | {"annotations": kept | _annotations_of(variant)}
        return Crd(self.document | {"metadata": metadata})

    @property
    def is_absent(self) -> bool:
        return self.document.get("kind") == _ABSENT

    @cached_property
    def name(self) -> str:
        return _text(value_at(self.document, "metadata", "name"))

    @cached_property
    def api_version(self) -> str:
        return _text(value_at(self.document, "apiVersion"))

    @cached_property
    def variant(self) -> Variant:
        annotations = self.annotations
        # In OpenShift 4.10 and 4.11, the gate annotation named the feature set.
        former = annotations.get(GATES) if annotations.get(GATES) == "TechPreviewNoUpgrade" else ""
        stated = _text(annotations.get(FEATURE_SETS, former))
        feature_sets = {name.strip() for name in stated.split(",")}
        profiles = {
            key.removeprefix(PROFILE_PREFIX)
            for key, value in annotations.items()
            if key.startswith(PROFILE_PREFIX) and value == "true"
        }
        return Variant(tuple(sorted(feature_sets - {""})), tuple(sorted(profiles - {""})))

    @property
    def deleted(self) -> bool:
        """The manifest tells the cluster to remove the CRD, so there is nothing to check."""
        return self.annotations.get(_DELETE) == "true"

    @property
    def preserves_unknown_fields(self) -> bool:
        """`spec.preserveUnknownFields`, which defaults to true in v1beta1 only."""
        stated = value_at(self.document, "spec", "preserveUnknownFields")
        return stated if isinstance(stated, bool) else self.api_version == V1BETA1

    @cached_property
    def shared_schema(self) -> Schema | None:
        """The schema that v1beta1 can state once for all versions."""
        if self.api_version != V1BETA1:
            return None
        return _schema(value_at(self.document, "spec", "validation"))

    @cached_property
    def versions(self) -> tuple[Version, ...]:
        listed = value_at(self.document, "spec", "versions")
        if isinstance(listed, list) and listed:
            return tuple(self._version(entry) for entry in listed)
        only = _text(value_at(self.document, "spec", "version"))
        if only and self.api_version == V1BETA1:
            return (Version(only, served=True, schema=self.shared_schema),)
        return ()

    def has_path(self, path: str) -> bool:
        """Whether a served version declares this field, spelled as `explain` spells it."""
        return any(
            version.served and (not path or _declares(version.schema, path))
            for version in self.versions
        )

    @cached_property
    def annotations(self) -> dict[str, Any]:
        return _mapping(value_at(self.document, "metadata", "annotations"))

    def _version(self, entry: Any) -> Version:
        own = _schema(value_at(entry, "schema"))
        return Version(
            name=_text(value_at(entry, "name")),
            served=value_at(entry, "served") is True,
            schema=self.shared_schema if own is None else own,
        )


def _annotations_of(variant: Variant) -> dict[str, str]:
    profiles = {f"{PROFILE_PREFIX}{profile}": "true" for profile in variant.profiles}
    return profiles | {FEATURE_SETS: ",".join(variant.feature_sets)}


def _declares(schema: Any, path: str) -> bool:
    # A field's own name may hold dots, so the path cannot simply be split.
    pending = [(schema, path)]
    while pending:
        node, rest = pending.pop()
        if not isinstance(node, dict):
            continue
        pending += [(node.get("items"), rest), (node.get("additionalProperties"), rest)]
        for name, field in _mapping(node.get("properties")).items():
            if rest == name:
                return True
            if rest.startswith(f"{name}."):
                pending.append((field, rest.removeprefix(f"{name}.")))
    return False


def _schema(validation: Any) -> Schema | None:
    schema = value_at(validation, "openAPIV3Schema")
    return schema if isinstance(schema, dict) else None


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def to_v1(crd: Crd) -> Crd:
    """Any other CRD is returned as it is. The result shares its schemas with the original.

    Defaults that differ between the two APIs are spelled out. A value of the wrong type is
    carried over, for decoding to refuse.
    """
    spec = crd.document.get("spec")
    if crd.api_version != V1BETA1:
        return crd
    if not isinstance(spec, dict):
        return Crd(crd.document | {"apiVersion": V1})
    converted = _without(spec, "version", *_PER_VERSION)
    converted["scope"] = spec.get("scope") or "Namespaced"
    if spec.get("preserveUnknownFields") is None:
        converted["preserveUnknownFields"] = True
    if versions := _versions(spec):
        converted["versions"] = versions
    if isinstance(spec.get("conversion"), dict):
        converted["conversion"] = _conversion(spec["conversion"])
    return Crd(crd.document | {"apiVersion": V1, "spec": converted})


def _versions(spec: dict[str, Any]) -> Any:
    listed = spec.get("versions")
    if listed in (None, []) and spec.get("version"):
        listed = [{"name": spec["version"], "served": True, "storage": True}]
    if not isinstance(listed, list):
        return listed
    return [_version(entry, spec) if isinstance(entry, dict) else entry for entry in listed]


def _version(entry: dict[str, Any], spec: dict[str, Any]) -> dict[str, Any]:
    version = dict(entry)
    for shared, own in _PER_VERSION.items():
        if not version.get(own) and spec.get(shared) is not None:
            version[own] = spec[shared]
    if isinstance(columns := version.get("additionalPrinterColumns"), list):
        version["additionalPrinterColumns"] = [_column(column) for column in columns]
    return version


def _column(column: Any) -> Any:
    if not isinstance(column, dict):
        return column
    path = {"jsonPath": column["JSONPath"]} if "JSONPath" in column else {}
    return _without(column, "JSONPath", "jsonPath") | path


def _conversion(conversion: dict[str, Any]) -> dict[str, Any]:
    converted = _without(conversion, "webhookClientConfig", "conversionReviewVersions", "webhook")
    by_default = ["v1beta1"] if conversion.get("strategy") == "Webhook" else None
    webhook = {
        "clientConfig": conversion.get("webhookClientConfig"),
        "conversionReviewVersions": conversion.get("conversionReviewVersions") or by_default,
    }
    stated = {key: value for key, value in webhook.items() if value is not None}
    return converted | {"webhook": stated} if stated else converted


def _without(mapping: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}

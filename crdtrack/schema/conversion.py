"""A v1beta1 CRD as the API server shows it in v1."""

from typing import Any

from crdtrack.schema.crd import V1, V1BETA1, Crd

_PER_VERSION = {
    "validation": "schema",
    "subresources": "subresources",
    "additionalPrinterColumns": "additionalPrinterColumns",
    "selectableFields": "selectableFields",
}
"""What v1beta1 can state once for all versions, and its name in a version."""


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

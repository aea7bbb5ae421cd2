"""Shorthand for a healthy CRD with one thing changed."""

from typing import NamedTuple

from tests.support.crds import field, root, v1, version

SCHEMA = "spec.validation.openAPIV3Schema"
FIELD = f"{SCHEMA}.properties[spec].properties[a]"
CLIENT = "spec.conversion.webhookClientConfig"
REVIEWS = "spec.conversion.conversionReviewVersions"
STATUS = {"status": {}}
EMBEDDED = {"x-kubernetes-embedded-resource": True, "x-kubernetes-preserve-unknown-fields": True}


class Sample(NamedTuple):
    document: dict
    rule: str = ""
    """Empty if the CRD is accepted."""
    fields: tuple = ()

    @property
    def kubernetes(self):
        return "1.18" if self.document["apiVersion"].endswith("beta1") else "1.34"


def refused(document, rule, *fields):
    return Sample(document, rule, fields)


def with_field(schema, build=v1, **spec):
    return build(root({"a": schema}), **spec)


def bad_field(schema, rule, *suffixes):
    return refused(with_field(schema), rule, *(FIELD + suffix for suffix in suffixes))


def with_metadata(document=None, **metadata):
    document = document or v1()
    return document | {"metadata": document["metadata"] | metadata}


def with_names(**names):
    return v1(names={"plural": "widgets", "kind": "Widget"} | names)


def with_version(schema=None, **keys):
    return v1(versions=[version("v1", schema or root(), storage=True) | keys])


def with_column(**keys):
    column = {"name": "Size", "type": "integer", "jsonPath": ".spec.replicas"} | keys
    return with_version(additionalPrinterColumns=[column])


def with_scale(**paths):
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    return with_version(subresources={"scale": scale | paths})


def selecting(*paths, schema=None):
    return with_version(schema, selectableFields=[{"jsonPath": path} for path in paths])


def with_webhook(reviews=("v1beta1",), **client):
    webhook = {"clientConfig": client, "conversionReviewVersions": list(reviews)}
    return v1(conversion={"strategy": "Webhook", "webhook": webhook})


def with_service(**keys):
    return with_webhook(service={"name": "convert", "namespace": "widgets"} | keys)


def listing(list_type, items, keys=None, **keywords):
    keywords |= {"x_kubernetes_list_type": list_type, "x_kubernetes_list_map_keys": keys}
    return field("array", items=items, **keywords)


def item(key=None, **keywords):
    return field("object", properties={"k": key or field()}, **({"required": ["k"]} | keywords))


def ruled(rule="true", schema=None, **keys):
    return (schema or item()) | {"x-kubernetes-validations": [{"rule": rule} | keys]}


def bad_rule(schema, rule, key):
    return bad_field(schema, rule, f".x-kubernetes-validations[0].{key}")


def embedded(**metadata_fields):
    metadata = field("object", properties=metadata_fields)
    return field("object", properties={"metadata": metadata}) | EMBEDDED


def owner(**keys):
    return {"apiVersion": "v1", "kind": "Node", "name": "a", "uid": "1"} | keys

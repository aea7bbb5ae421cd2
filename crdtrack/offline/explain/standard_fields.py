"""The fields that the server adds to every resource's schema, described in our own words."""

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Schema

TYPE_NAME = "$name"
"""Marks a schema that the server publishes under a name, which the newer layout shows."""

_CLUSTER_NAME_REMOVED = KubernetesVersion.parse("1.25.0")
_SUBRESOURCE_ADDED = KubernetesVersion.parse("1.22.0")


def standard_fields(era: KubernetesVersion) -> dict[str, Schema]:
    return {
        "apiVersion": _text("The API group and version that the object is written in."),
        "kind": _text("The type of the object."),
        "metadata": _metadata(era),
    }


def _metadata(era: KubernetesVersion) -> Schema:
    texts = {"type": "object", "additionalProperties": {"type": "string"}}
    fields = {
        "annotations": texts | {"description": "Free-form notes, by key."},
        "creationTimestamp": _text("When the server created the object."),
        "deletionGracePeriodSeconds": _plain("integer", "How long it is given to shut down."),
        "deletionTimestamp": _text("When the object is due to go, once its deletion was asked."),
        "finalizers": _list({"type": "string"}, "Who must let go before the object is deleted."),
        "generateName": _text("A prefix from which the server makes a name, if there is none."),
        "generation": _plain("integer", "Counts the changes to the desired state."),
        "labels": texts | {"description": "Keys and values that selectors match."},
        "managedFields": _list(_manager(era), "Which client set which fields."),
        "name": _text("Identifies the object among those of its kind and namespace."),
        "namespace": _text("Where the object lives, unless it is cluster-scoped."),
        "ownerReferences": _list(_owner(), "The objects that this one is deleted with."),
        "resourceVersion": _text("Changes with every write."),
        "selfLink": _text("The object's URL. Deprecated."),
        "uid": _text("Identifies the object for all time."),
    }
    if era < _CLUSTER_NAME_REMOVED:
        fields["clusterName"] = _text("Unused.")
    description = "The object's name, namespace, labels and the like."
    return _named("ObjectMeta", fields) | {"description": description}


def _owner() -> Schema:
    identity = {
        name: _text(f"The owner's {name}.") for name in ("apiVersion", "kind", "name", "uid")
    }
    flags = {
        "blockOwnerDeletion": _plain("boolean", "The owner's deletion waits for this object."),
        "controller": _plain("boolean", "The owner manages this object."),
    }
    return _named("OwnerReference", identity | flags) | {"required": list(identity)}


def _manager(era: KubernetesVersion) -> Schema:
    fields = {
        "apiVersion": _text("The version that the fields are named in."),
        "fieldsType": _text("The format of the list of fields."),
        "fieldsV1": {"type": "object", "description": "The fields.", TYPE_NAME: "FieldsV1"},
        "manager": _text("The client."),
        "operation": _text("Apply or Update."),
        "time": _text("When the client last changed its fields."),
    }
    if era >= _SUBRESOURCE_ADDED:
        fields["subresource"] = _text("The subresource that the client wrote to.")
    return _named("ManagedFieldsEntry", fields)


def _named(name: str, fields: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": fields, TYPE_NAME: name}


def _list(items: Schema, description: str) -> Schema:
    return _plain("array", description) | {"items": items}


def _text(description: str) -> Schema:
    return _plain("string", description)


def _plain(type_: str, description: str) -> Schema:
    return {"type": type_, "description": description}

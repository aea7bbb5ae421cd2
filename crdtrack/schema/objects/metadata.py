"""The rules for `apiVersion`, `kind` and `metadata`, which no schema states."""

from collections.abc import Iterator
from typing import Any

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import eras
from crdtrack.schema.decoding import is_time
from crdtrack.schema.names import (
    is_host_label,
    is_label,
    is_label_value,
    is_qualified_name,
    is_subdomain,
)
from crdtrack.schema.objects.scalars import search
from crdtrack.schema.objects.values import Invalid, child, shown, type_of
from crdtrack.schema.objects.wording import INVALID, field_error

_TIMES = ("creationTimestamp", "deletionTimestamp")
_TEXTS = ("name", "generateName", "namespace", "selfLink", "uid", "resourceVersion", *_TIMES)
_TYPES = dict.fromkeys(_TEXTS, ("string", "")) | {
    "generation": ("integer", ""),
    "deletionGracePeriodSeconds": ("integer", ""),
    "labels": ("object", "string"),
    "annotations": ("object", "string"),
    "finalizers": ("array", "string"),
    "ownerReferences": ("array", "object"),
    "managedFields": ("array", "object"),
}
"""Each field's type, and that of what it holds."""
_ENTRY_TYPES = {
    "ownerReferences": dict.fromkeys(("apiVersion", "kind", "name", "uid"), "string")
    | dict.fromkeys(("controller", "blockOwnerDeletion"), "boolean"),
    "managedFields": dict.fromkeys(
        ("manager", "operation", "apiVersion", "fieldsType", "subresource"), "string"
    ),
}
_MAX_ANNOTATION_BYTES = 256 * 2**10
_MANAGER_BYTES = {"manager": 128, "subresource": 256}
_DELETION = ("deletionTimestamp", "deletionGracePeriodSeconds")
_KEPT_EMPTY = (*_TIMES, "deletionGracePeriodSeconds")
_VERSION_SET = "resourceVersion should not be set on objects to be created"


def prune_metadata(resource: dict[str, Any], path: str) -> list[str]:
    """Drop, in place, the fields that metadata does not have and those that are empty."""
    metadata = resource.get("metadata")
    if "metadata" in resource and metadata is None:
        resource["metadata"] = {}
    if not isinstance(metadata, dict):
        return []
    kept = resource["metadata"] = {name: metadata[name] for name in metadata if name in _TYPES}
    for name, value in list(kept.items()):
        if not _is_typed(name, value):
            continue
        if isinstance(value, dict):
            kept[name] = {key: text or "" for key, text in value.items()}
        if not value and (value is None or name not in _KEPT_EMPTY):
            del kept[name]
    return [child(path, f"metadata.{name}") for name in metadata if name not in _TYPES]


def root_errors(
    resource: dict[str, Any], kubernetes: KubernetesVersion, *, namespaced: bool
) -> Iterator[Invalid]:
    if mistyped := list(_mistyped(resource, "")):
        yield from mistyped
        return
    metadata = resource.get("metadata") or {}
    name, prefix = metadata.get("name"), metadata.get("generateName")
    if prefix and not _starts_a_name(prefix):
        said = _said("metadata.generateName", prefix, "subdomain", kubernetes)
        yield _invalid("", "generateName", "must start a lower-case DNS name", said)
    if not (name or prefix):
        said = ("metadata.name: Required value: name or generateName is required",)
        yield _invalid("", "name", "is required, unless there is a `generateName`", said, True)
    elif name and not is_subdomain(name):
        said = _said("metadata.name", name, "subdomain", kubernetes)
        yield _invalid("", "name", "must be a lower-case DNS name", said)
    # The namespace of a cluster-scoped object is cleared, and a missing one is the request's.
    own = metadata if namespaced else metadata | {"namespace": ""}
    yield from _common_errors(own, "", "", kubernetes)


def _starts_a_name(prefix: str) -> bool:
    """It may end in a dash, though not in one that would start a label."""
    ends_in_dash = prefix.endswith("-") and not f".{prefix}".endswith(".-")
    return is_subdomain(f"{prefix[:-1]}a" if ends_in_dash else prefix)


def as_created(resource: dict[str, Any]) -> dict[str, Any]:
    """Without what the server clears, or chooses itself, in a new object."""
    return without_metadata(resource, "uid", "resourceVersion", *_DELETION)


def without_metadata(resource: dict[str, Any], *names: str) -> dict[str, Any]:
    metadata = metadata_of(resource)
    if metadata.keys().isdisjoint(names):
        return resource
    return resource | {"metadata": {key: metadata[key] for key in metadata if key not in names}}


def storage_error(resource: dict[str, Any]) -> Invalid | None:
    """Why a valid object cannot be created. A version that is no number is overlooked."""
    stated = metadata_of(resource).get("resourceVersion")
    if isinstance(stated, str) and search("^0*[1-9][0-9]{0,18}$", stated):
        return _invalid("", "resourceVersion", "must not be set in a new object", (_VERSION_SET,))
    return None


def conflicts(new: dict[str, Any], old: dict[str, Any]) -> Iterator[Invalid]:
    """An update that names another object, or another state of it, is not even validated."""
    now, was = metadata_of(new), metadata_of(old)
    for name in ("uid", "resourceVersion"):
        if name in now and now[name] != was.get(name):
            yield _invalid("", name, "must be that of the stored object, or be left out")


def deletion_errors(new: dict[str, Any], old: dict[str, Any]) -> Iterator[Invalid]:
    """Only a request to delete an object can mark it as deleted."""
    now, was = metadata_of(new), metadata_of(old)
    if "deletionTimestamp" in was:
        now = now | {"deletionTimestamp": was["deletionTimestamp"]}
        added, kept = now.get("finalizers"), was.get("finalizers")
        if isinstance(added, list) and not all(isinstance(kept, list) and f in kept for f in added):
            yield _invalid("", "finalizers", "must not grow while the object is being deleted")
    for name in _DELETION:
        if name in now and now[name] != was.get(name):
            yield _invalid("", name, "cannot be changed by an update")


def metadata_of(resource: dict[str, Any]) -> dict[str, Any]:
    metadata = resource.get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def embedded_errors(
    resource: dict[str, Any],
    path: str,
    field: str = "",
    kubernetes: KubernetesVersion = eras.NEWEST,
) -> Iterator[Invalid]:
    """`field` is the path as the server spells it."""
    for name in ("apiVersion", "kind"):
        value, here = resource.get(name), child(path, name)
        if name not in resource:
            detail = "must not be empty" if kubernetes < eras.VALUES_AS_JSON else ""
            said = (field_error(child(field, name), "Required value", None, detail, kubernetes),)
            yield Invalid(here, name, "is required in an embedded resource", said, blocks=True)
        elif not (value and isinstance(value, str)):
            yield Invalid(here, name, "is required in an embedded resource")
        elif name == "apiVersion" and value.count("/") > 1:
            yield Invalid(here, name, "must be VERSION or GROUP/VERSION")
        elif name == "kind" and not is_label(value.lower()):
            yield Invalid(here, name, "must be a DNS label that starts with a letter")
    if mistyped := list(_mistyped(resource, path)):
        yield from mistyped
        return
    metadata = resource.get("metadata") or {}
    for name, unfit in (("name", r"[/%]|^\.\.?$"), ("generateName", "[/%]")):
        if search(unfit, metadata.get(name) or ""):
            yield _invalid(path, name, "must be fit for one segment of a URL")
    if (metadata.get("generation") or 0) < 0:
        yield _invalid(path, "generation", "must not be negative")
    yield from _common_errors(metadata, path, field, kubernetes)


def decoding_errors(resource: dict[str, Any], path: str) -> Iterator[Invalid]:
    """What keeps the server from reading an embedded resource at all, before any validation."""
    for name in ("apiVersion", "kind"):
        if not isinstance(resource.get(name, ""), str):
            yield Invalid(child(path, name), name, "must be a string in an embedded resource")
    if mistyped := list(_mistyped(resource, path)):
        yield from mistyped
        return
    for name, types in _ENTRY_TYPES.items():
        for entry in filter(None, metadata_of(resource).get(name) or ()):
            for key, wanted in types.items():
                if type_of(entry.get(key)) not in (wanted, "null"):
                    yield _invalid(path, f"{name}.{key}", f"must be a {wanted}")
            if name == "managedFields" and not is_time(entry.get("time")):
                yield _invalid(path, "managedFields.time", "must be a time")


def _mistyped(resource: dict[str, Any], path: str) -> Iterator[Invalid]:
    metadata = resource.get("metadata")
    if not isinstance(metadata, dict | None):
        yield Invalid(child(path, "metadata"), "metadata", "must be an object", blocks=True)
        return
    for name, value in (metadata or {}).items():
        if name in _TYPES and not _is_typed(name, value):
            wanted = " of ".join(filter(None, _TYPES[name]))
            yield _invalid(path, name, f"must be of type {wanted}", blocks=True)
        elif name in _TIMES and not is_time(value):
            yield _invalid(path, name, "must be a time such as 2020-01-31T12:00:00Z", blocks=True)


def _is_typed(name: str, value: Any) -> bool:
    own, held = _TYPES[name]
    if type_of(value) != own:
        return value is None
    inside = value.values() if own == "object" else value if own == "array" else ()
    return all(type_of(item) in (held, "null") for item in inside)


def _common_errors(
    metadata: dict[str, Any], path: str, field: str, kubernetes: KubernetesVersion
) -> Iterator[Invalid]:
    field = child(field, "metadata")
    if (namespace := metadata.get("namespace")) and not is_host_label(namespace):
        said = _said(f"{field}.namespace", namespace, "label", kubernetes)
        yield _invalid(path, "namespace", "must be a lower-case DNS label", said)
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    finalizers = metadata.get("finalizers") or []
    keys = {"labels": labels, "annotations": annotations, "finalizers": finalizers}
    for name, stated in keys.items():
        for key in stated:
            judged = key.lower() if name == "annotations" else key or ""
            if not is_qualified_name(judged):
                said = _said(f"{field}.{name}", key or "", "qualified name", kubernetes, judged)
                yield _invalid(path, name, f"must not hold the name {shown(key)}", said)
    for value in labels.values():
        if not is_label_value(value or ""):
            said = _said(f"{field}.labels", value, "label value", kubernetes)
            yield _invalid(path, "labels", f"must not hold the value {shown(value)}", said)
    text = "".join(key + (value or "") for key, value in annotations.items())
    if len(text.encode(errors="replace")) > _MAX_ANNOTATION_BYTES:
        yield _invalid(path, "annotations", "must have at most 256 KiB", blocks=True)
    if {"orphan", "foregroundDeletion"} <= set(finalizers):
        yield _invalid(path, "finalizers", "must not hold both orphan and foregroundDeletion")
    yield from _owner_errors([owner or {} for owner in metadata.get("ownerReferences") or ()], path)
    for entry in filter(None, metadata.get("managedFields") or ()):
        yield from _manager_errors(entry, path)


def _owner_errors(owners: list[dict[str, Any]], path: str) -> Iterator[Invalid]:
    for name in ("apiVersion", "kind", "name", "uid"):
        if not all(owner.get(name) and isinstance(owner[name], str) for owner in owners):
            yield _invalid(path, f"ownerReferences.{name}", "is required")
    if sum(owner.get("controller") is True for owner in owners) > 1:
        yield _invalid(path, "ownerReferences", "must have at most one controller")
    for owner in owners:
        api_version = str(owner.get("apiVersion"))
        if api_version.count("/") > 1 or api_version.endswith("/"):
            yield _invalid(path, "ownerReferences.apiVersion", "must be VERSION or GROUP/VERSION")
        elif (api_version.removeprefix("/"), owner.get("kind")) == ("v1", "Event"):
            yield _invalid(path, "ownerReferences", "must not name an Event")
        for name in ("controller", "blockOwnerDeletion"):
            if not isinstance(owner.get(name), bool | None):
                yield _invalid(path, f"ownerReferences.{name}", "must be a boolean", blocks=True)


def _manager_errors(entry: dict[str, Any], path: str) -> Iterator[Invalid]:
    for name, most in _MANAGER_BYTES.items():
        text = "" if entry.get(name) is None else entry[name]
        if not (isinstance(text, str) and text.isprintable() and len(text.encode()) <= most):
            message = f"must be printable text of at most {most} bytes"
            yield _invalid(path, f"managedFields.{name}", message, blocks=True)
    if not is_time(entry.get("time")):
        yield _invalid(path, "managedFields.time", "must be a time", blocks=True)


def _invalid(
    path: str, name: str, message: str, said: tuple[str, ...] = (), blocks: bool = False
) -> Invalid:
    return Invalid(child(path, f"metadata.{name}"), "metadata", message, said, blocks)


def _said(
    field: str, text: str, form: str, kubernetes: KubernetesVersion, judged_as: str | None = None
) -> tuple[str, ...]:
    """The server words these as CEL's library of formats does, which is slow to load."""
    from crdtrack.cel.library import formats

    problems = {
        "subdomain": formats.subdomain_problems,
        "label": formats.label_problems,
        "label value": formats.label_value_problems,
        "qualified name": formats.qualified_name_problems,
    }[form](judged_as or text)
    if kubernetes < eras.ERRORS_REWORDED:
        problems = [each.replace("lowercase RFC 1123", "DNS-1123") for each in problems]
    return tuple(field_error(field, INVALID, text, each, kubernetes) for each in problems)

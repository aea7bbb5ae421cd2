"""What a CRD is called: its group, names and scope, and the rest of its metadata."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from crdtrack.checks.admission.request import (
    LABEL,
    QUALIFIED_NAME,
    SUBDOMAIN,
    Request,
    Struct,
    cause,
    choice_problem,
    quoted,
)
from crdtrack.model.results import Finding
from crdtrack.schema import eras
from crdtrack.schema.names import is_label, is_label_value, is_qualified_name, is_subdomain

_APPROVAL = "api-approved.kubernetes.io"
_PROTECTED = (".k8s.io", ".kubernetes.io")
_ANNOTATION_BYTES = 256 * 1024
_OWNERS = "metadata.ownerReferences"
_URL = r"([A-Za-z][-+.A-Za-z0-9]*)://([^/?]*)([^?]*)\??(.*)"
_USER = r"[-A-Za-z0-9_.:~!$&'()*+,;=%@]*"
_HOST = r"(?:[-A-Za-z0-9_.:~!$&'()*+,;=\[\]<>\"]|[^\x00-\x7f]|%(?:25|[89A-Fa-f].))++"
_CONTROL = r"[\x00-\x1f\x7f]"
_BAD_ESCAPE = r"%(?![0-9A-Fa-f]{2})"


def name_causes(request: Request) -> Iterator[Finding]:
    spec = request.spec
    group, names = spec.get("group", ""), spec.get("names", {})
    yield from _own_name(request.metadata, f"{names.get('plural', '')}.{group}")
    yield from metadata_causes(request)
    yield from _group(group)
    if request.is_strict and f".{group}".endswith(_PROTECTED):
        yield from _approval(request.metadata.get("annotations", {}).get(_APPROVAL, ""))
    yield from _names(names)
    scope = spec.get("scope", None if request.is_v1 else "Namespaced")
    for message in choice_problem("The scope", scope, ("Namespaced", "Cluster")):
        yield cause("spec.scope", "scope-invalid", message)


def _own_name(metadata: Struct, wanted: str) -> Iterator[Finding]:
    name = metadata.get("name", "")
    if name != wanted:
        message = f"The CRD must be named after its plural and group; name it {quoted(wanted)}."
        yield cause("metadata.name", "name-mismatch", message)
    elif not is_subdomain(name):
        message = f"{quoted(name)} cannot be a CRD's name; use at most 253 {SUBDOMAIN}."
        yield cause("metadata.name", "name-invalid", message)
    if metadata.get("generateName", wanted) != wanted:
        message = "A CRD's name cannot be generated; remove `generateName`."
        yield cause("metadata.generateName", "name-mismatch", message)


def _group(group: str) -> Iterator[Finding]:
    if not is_subdomain(group) or "." not in group:
        problem = f"cannot be {quoted(group)}" if group else "is missing"
        message = f"The group {problem}; use a lower-case domain with a dot, such as example.com."
        yield cause("spec.group", "group-invalid", message)


def _approval(annotation: str) -> Iterator[Finding]:
    if not annotation.startswith("unapproved") and not parse_url(annotation):
        message = (
            f"The group belongs to Kubernetes; use your own, or set the annotation `{_APPROVAL}` "
            "to the URL of the approval or to a reason that starts with `unapproved`."
        )
        yield cause(f"metadata.annotations[{_APPROVAL}]", "group-protected", message)


def _names(stated: Struct) -> Iterator[Finding]:
    kind = stated.get("kind", "")
    names = {"singular": kind.lower(), "listKind": kind and f"{kind}List"} | stated
    for key in ("plural", "singular", "kind", "listKind"):
        name, is_kind = names.get(key, ""), key in ("kind", "listKind")
        follows_kind = key in ("singular", "listKind") and key not in stated
        subject = f"`{key}`, which is made from `kind`," if follows_kind else f"`{key}`"
        if not name:
            advice = "add `kind`" if follows_kind else "add it"
            yield cause(f"spec.names.{key}", "name-missing", f"{subject} is missing; {advice}.")
        elif not is_label(name.lower() if is_kind else name):
            form = LABEL.replace("lower-case ", "") if is_kind else LABEL
            message = f"{subject} cannot be {quoted(name)}; use {form}."
            yield cause(f"spec.names.{key}", "name-invalid", message)
    if kind and kind == names["listKind"]:
        message = "`listKind` is the same as `kind`; remove it, or add `List` to it."
        yield cause("spec.names.listKind", "name-invalid", message)
    for key in ("shortNames", "categories"):
        for index, name in enumerate(names.get(key, ())):
            if not is_label(name):
                message = f"`{key}` cannot hold {quoted(name)}; use {LABEL}."
                yield cause(f"spec.names.{key}[{index}]", "name-invalid", message)


def metadata_causes(request: Request) -> Iterator[Finding]:
    metadata = request.metadata
    owners = metadata.get("ownerReferences", [])
    if request.era >= eras.OWNERS_DEDUPLICATED:
        owners = list({frozenset(owner.items()): owner for owner in owners}.values())
    yield from _labels(metadata.get("labels", {}))
    yield from _annotations(metadata.get("annotations", {}))
    yield from _finalizers(metadata.get("finalizers", []))
    yield from _owners(owners)


def _labels(labels: dict[str, str]) -> Iterator[Finding]:
    for key, value in labels.items():
        if not is_qualified_name(key):
            message = f"{quoted(key)} cannot be a label's key; use {QUALIFIED_NAME}."
            yield cause("metadata.labels", "label-invalid", message)
        if not is_label_value(value):
            message = (
                f"{quoted(value)} cannot be a label's value; use at most 63 letters, digits "
                "and inner `-`, `_` or `.`, or make it an annotation."
            )
            yield cause("metadata.labels", "label-invalid", message)


def _annotations(annotations: dict[str, str]) -> Iterator[Finding]:
    for key in annotations:
        if not is_qualified_name(key.lower()):
            message = f"{quoted(key)} cannot be an annotation's key; use {QUALIFIED_NAME}."
            yield cause("metadata.annotations", "annotation-invalid", message)
    text = "".join([*annotations, *annotations.values()])
    if len(text.encode(errors="replace")) > _ANNOTATION_BYTES:
        message = "The annotations are larger than 256 KiB together; remove the large ones."
        yield cause("metadata.annotations", "annotation-invalid", message)


def _finalizers(finalizers: list[str]) -> Iterator[Finding]:
    for finalizer in finalizers:
        if not is_qualified_name(finalizer):
            message = f"{quoted(finalizer)} cannot be a finalizer; use {QUALIFIED_NAME}."
            yield cause("metadata.finalizers", "finalizer-invalid", message)
    if "orphan" in finalizers and "foregroundDeletion" in finalizers:
        message = "The finalizers `orphan` and `foregroundDeletion` contradict; remove one."
        yield cause("metadata.finalizers", "finalizer-invalid", message)


def _owners(owners: list[dict[str, Any]]) -> Iterator[Finding]:
    for owner in owners:
        group, _, version = owner.get("apiVersion", "").rpartition("/")
        stated = owner | {"apiVersion": "" if "/" in group else version}
        for key in ("apiVersion", "kind", "name", "uid"):
            if not stated.get(key):
                message = f"An owner reference has no valid `{key}`; add it, or remove the owner."
                yield cause(f"{_OWNERS}.{key}", "owner-invalid", message)
        if (group, version, owner.get("kind")) == ("", "v1", "Event"):
            yield cause(_OWNERS, "owner-invalid", "An Event cannot be an owner; remove it.")
    if sum("controller" in owner for owner in owners) > 1:
        message = "Several owners have `controller: true`; keep it on one."
        yield cause(_OWNERS, "owner-invalid", message)


class Url(NamedTuple):
    scheme: str
    has_user: bool
    query: str


def parse_url(text: str) -> Url | None:
    """None unless Go finds a scheme and a host in it. A fragment must be cut off first."""
    match = re.fullmatch(_URL, text)
    if not match or re.search(_CONTROL, text):
        return None
    scheme, authority, path, query = match.groups()
    user, at, host = authority.rpartition("@")
    if re.search(_BAD_ESCAPE, authority + path) or not re.fullmatch(_USER, user):
        return None
    return Url(scheme.lower(), bool(at), query) if _is_host(host) else None


def _is_host(host: str) -> bool:
    if host.startswith("["):
        port = host.rpartition("]")[2]
    else:
        port = host[host.rfind(":") :] if ":" in host else ""
    return bool(re.fullmatch(_HOST, host) and re.fullmatch("(?::[0-9]*)?", port))

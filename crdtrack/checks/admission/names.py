"""What a CRD is called: its metadata, group, names and scope."""

from collections.abc import Iterator

from crdtrack.checks.admission.causes import LABEL, SUBDOMAIN, cause, choice_problem, quoted
from crdtrack.checks.admission.metadata import metadata_causes
from crdtrack.checks.admission.request import Request, Struct
from crdtrack.checks.admission.urls import parse_url
from crdtrack.model.results import Finding
from crdtrack.schema.names import is_label, is_subdomain

_APPROVAL = "api-approved.kubernetes.io"
_PROTECTED = (".k8s.io", ".kubernetes.io")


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

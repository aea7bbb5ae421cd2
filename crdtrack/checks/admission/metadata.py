"""A CRD's labels, annotations, finalizers and owners."""

from collections.abc import Iterator
from typing import Any

from crdtrack.checks.admission.causes import QUALIFIED_NAME, cause, quoted
from crdtrack.checks.admission.request import Request
from crdtrack.model.results import Finding
from crdtrack.schema import eras
from crdtrack.schema.names import is_label_value, is_qualified_name

_ANNOTATION_BYTES = 256 * 1024
_OWNERS = "metadata.ownerReferences"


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

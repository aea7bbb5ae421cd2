"""What a kustomization does to the objects that it has gathered.

CRDs are changed in full. Other objects are followed only as far as a CRD can copy from them.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from crdtrack.model.errors import BadInput
from crdtrack.schema.documents import plain_scalar, value_at
from crdtrack.schema.edits import PatchError, patched
from crdtrack.schema.kustomize.files import Object, mapping_in, mappings_in, text_in, texts_in
from crdtrack.schema.kustomize.resources import (
    CRD,
    Identity,
    Resource,
    as_text,
    dotted,
    edited,
    merged,
    replaced,
    values_at,
)

_NEVER_RENAMED = (CRD, "APIService", "Namespace")
_VARIABLE = re.compile(r"\$\$|\$\(([^)]*)\)")
_BUILT_IN_FIELDS: dict[str, list[Object]] = {
    "namespace": [{"path": "spec/conversion/webhook/clientConfig/service/namespace"}],
    "namePrefix": [{"path": "metadata/name"}],
    "commonLabels": [{"path": "metadata/labels", "create": True}],
    "commonAnnotations": [{"path": "metadata/annotations", "create": True}],
    "varReference": [{"path": "metadata/labels"}, {"path": "metadata/annotations"}],
}


@dataclass
class Build:
    resources: list[Resource] = field(default_factory=list)
    configurations: list[Object] = field(default_factory=list)
    variables: dict[str, tuple[Resource, str]] = field(default_factory=dict)
    """Each with the object and the path of its value."""

    def fields(self, use: str) -> list[Object]:
        configured = (spec for each in self.configurations for spec in mappings_in(each, use))
        return [*configured, *_BUILT_IN_FIELDS.get(use, ())]

    def patch(self, documents: Sequence[Any], target: Object | None, options: Object) -> None:
        """A JSON patch is a list, and a strategic merge patch is one or more objects."""
        patches = [each for each in documents if each is not None]
        if not all(isinstance(each, list | dict) for each in patches):
            raise BadInput("it is neither a strategic merge patch nor a JSON patch")
        if target is None and any(isinstance(each, list) for each in patches):
            raise BadInput("a JSON patch needs a target")
        if target is not None and len(patches) > 1:
            raise BadInput("a patch with a target must be one document")
        for patch in patches:
            for resource in [self._named_by(patch)] if target is None else self._selected(target):
                if isinstance(patch, list):
                    _apply_operations(resource, patch)
                elif patch.get("$patch") == "delete":
                    self.resources.remove(resource)
                else:
                    _merge_into(resource, patch, options)

    def set_namespace(self, namespace: str, fields: Sequence[Object]) -> None:
        for each in self.resources:
            if not each.is_crd:
                key = "name" if each.identity.kind == "Namespace" else "namespace"
                each.become(merged(each.document, {"metadata": {key: namespace}}))
        _edit(self._crds, fields, lambda _: namespace)

    def rename(self, prefix: str, suffix: str, fields: Sequence[Object]) -> None:
        if prefix or suffix:
            named = (each for each in self.resources if each.identity.kind not in _NEVER_RENAMED)
            _edit(named, fields, lambda name: f"{prefix}{name or ''}{suffix}")

    def add_pairs(self, pairs: Object, fields: Sequence[Object]) -> None:
        """Labels or annotations."""
        if pairs:
            _edit(
                self.resources,
                fields,
                partial(merged, patch={key: text_in(pairs, key) for key in pairs}),
            )

    def replace(self, replacement: Object) -> None:
        source = mapping_in(replacement, "source")
        if "sourceValue" in replacement:
            value, is_known = replacement["sourceValue"], True
        else:
            origin, path = self._only(source), text_in(source, "fieldPath")
            value, is_known = _value_of(origin, path), _is_known(origin, path)
        for target in mappings_in(replacement, "targets"):
            options, rejects = mapping_in(target, "options"), mappings_in(target, "reject")
            for each in self._selected(mapping_in(target, "select")):
                if any(map(each.is_selected_by, rejects)):
                    continue
                for path in texts_in(target, "fieldPaths") or ["metadata.name"]:
                    if each.is_crd or (is_known and dotted(path)[:1] == ["metadata"]):
                        _require_known(is_known, source)
                        _write(each, path, _part_of(value, mapping_in(source, "options")), options)
                    else:
                        each.is_exact = False

    def declare(self, variable: Object) -> None:
        reference = mapping_in(variable, "objref")
        group, _, version = text_in(reference, "apiVersion").rpartition("/")
        found = self._selected({"group": group, "version": version} | reference)
        if len(found) != 1:
            raise BadInput(f"var {text_in(variable, 'name')} matches {len(found)} objects")
        fields = {key.lower(): path for key, path in mapping_in(variable, "fieldref").items()}
        self.variables[text_in(variable, "name")] = found[0], text_in(fields, "fieldpath")

    def finish(self) -> None:
        """References follow the objects that were renamed, and then variables are filled in."""
        for reference in (
            r for each in self.configurations for r in mappings_in(each, "nameReference")
        ):
            follow = partial(self._current_name, reference)
            fields = [spec | {"create": False} for spec in mappings_in(reference, "fieldSpecs")]
            _edit(self._crds, fields, follow)
        if self.variables:
            fields = [spec | {"create": False} for spec in self.fields("varReference")]
            _edit(self._crds, fields, self._expanded)

    def _selected(self, selector: Object) -> list[Resource]:
        return [each for each in self.resources if each.is_selected_by(selector)]

    def _only(self, selector: Object) -> Resource:
        parts = {key: text_in(selector, key) for key in Identity._fields}
        found = self._selected({key: re.escape(text) for key, text in parts.items()})
        if len(found) != 1:
            named = " ".join(filter(None, parts.values()))
            raise BadInput(f"the source of a replacement, {named}, matches {len(found)} objects")
        return found[0]

    def _named_by(self, patch: Object) -> Resource:
        wanted = Identity.of(patch).effective
        found = [r for r in self.resources if wanted in (each.effective for each in r.identities)]
        if not found and wanted.kind != CRD:  # It may be of a kind that has no namespace.
            found = [r for r in self.resources if wanted[:4] in (each[:4] for each in r.identities)]
        if len(found) != 1:
            raise BadInput(f"it patches {wanted}, which matches {len(found)} resources")
        return found[0]

    @property
    def _crds(self) -> list[Resource]:
        return [each for each in self.resources if each.is_crd]

    def _current_name(self, reference: Object, name: Any) -> Any:
        names = {
            each.identity.name
            for each in self.resources
            if _is_of_kind(each, reference) and any(old.name == name for old in each.former)
        }
        if len(names) > 1:
            raise BadInput(f"the name {name} could refer to {' or '.join(sorted(names))}")
        return names.pop() if names else name

    def _expanded(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._expanded(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._expanded(each) for each in value]
        return _VARIABLE.sub(self._variable, value) if isinstance(value, str) else value

    def _variable(self, match: re.Match[str]) -> str:
        if match[1] not in self.variables:
            return "$" if match[1] is None else match[0]
        origin, path = self.variables[match[1]]
        _require_known(_is_known(origin, path), {"fieldPath": path})
        return as_text(_value_of(origin, path))


def _edit(
    resources: Iterable[Resource], fields: Sequence[Object], edit: Callable[[Any], Any]
) -> None:
    for each in resources:
        for path, create in dict.fromkeys(_paths_for(each, fields)):
            each.become(edited(each.document, path, edit, create=create))


def _is_of_kind(resource: Resource, spec: Object) -> bool:
    identity = resource.identity
    return all(text_in(spec, k) in ("", getattr(identity, k)) for k in ("group", "version", "kind"))


def _paths_for(
    resource: Resource, fields: Sequence[Object]
) -> Iterator[tuple[tuple[str, ...], bool]]:
    for spec in fields:
        if _is_of_kind(resource, spec):
            parts = re.split(r"(?<!\\)/", text_in(spec, "path").strip("/"))
            yield tuple(part.replace("\\/", "/") for part in parts), spec.get("create") is True


def _merge_into(resource: Resource, patch: Object, options: Object) -> None:
    old = resource.document
    if not resource.is_crd:
        resource.is_exact &= patch.keys() <= {"apiVersion", "kind", "metadata"}
        patch = {key: patch[key] for key in patch.keys() & {"kind", "metadata"}}
    kept = {
        "apiVersion": old.get("apiVersion"),
        **({} if options.get("allowKindChange") else {"kind": old["kind"]}),
        "metadata": {
            "namespace": old["metadata"].get("namespace"),
            **({} if options.get("allowNameChange") else {"name": old["metadata"]["name"]}),
        },
    }
    resource.become(merged(merged(old, patch), kept))


def _apply_operations(resource: Resource, operations: list[Any]) -> None:
    if not resource.is_crd:
        names = ("/metadata/name", "/metadata/namespace")
        followed = [each for each in operations if value_at(each, "path") in names]
        resource.is_exact &= len(followed) == len(operations)
        operations = followed
    document = resource.document
    try:
        for operation in operations:
            document = patched(document, _in_plain_steps(operation, document))
    except PatchError as error:
        raise BadInput(f"it does not apply to {resource.identity.name}: {error}") from error
    resource.become(document)


def _in_plain_steps(operation: Any, document: Object) -> list[Any]:
    """kustomize also moves and copies, and lets `replace` add a key."""
    match operation:
        case {"op": "replace", "path": str(path)}:
            holder = next(values_at(document, _pointer(path)[:-1]), None)
            return [operation | {"op": "add"} if isinstance(holder, dict) else operation]
        case {"op": "move" | "copy" as verb, "from": str(source)}:
            if not (found := list(values_at(document, _pointer(source)))):
                raise PatchError(f"there is no {source}")
            add = operation | {"op": "add", "value": found[0]}
            return [{"op": "remove", "path": source}, add] if verb == "move" else [add]
    return [operation]


def _pointer(path: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:]]


def _is_known(origin: Resource, path: str) -> bool:
    return origin.is_exact or dotted(path) in ([], ["metadata", "name"], ["metadata", "namespace"])


def _require_known(is_known: bool, source: Object) -> None:
    if not is_known:
        raise BadInput(
            f"a CRD takes {source.get('fieldPath')} from an object that is itself patched or "
            "generated, which only kustomize can follow"
        )


def _value_of(origin: Resource, path: str) -> Any:
    value = next(values_at(origin.document, dotted(path or "metadata.name")), None)
    if value is None and _is_known(origin, path):
        raise BadInput(f"{origin.identity} has no {path}")
    return value


def _index_in(options: Object) -> int:
    if not isinstance(index := options.get("index", 0), int):
        raise BadInput("an index is not a number")
    return index


def _part_of(value: Any, options: Object) -> Any:
    if not (delimiter := text_in(options, "delimiter")):
        return value
    parts, index = as_text(value).split(delimiter), _index_in(options)
    if not 0 <= index < len(parts):
        raise BadInput(f"the source of a replacement has no part {index}")
    return parts[index]


def _write(resource: Resource, path: str, value: Any, options: Object) -> None:
    is_found = False

    def edit(old: Any) -> Any:
        nonlocal is_found
        is_found = True
        if delimiter := text_in(options, "delimiter"):
            parts, index = (
                ("" if old is None else as_text(old)).split(delimiter),
                _index_in(options),
            )
            parts[max(index, 0) : max(index + 1, 0)] = [as_text(value)]
            return delimiter.join(parts)
        if isinstance(old, dict | list) or isinstance(value, dict | list):
            return value
        # A scalar is copied as text, and a field that was a string stays one.
        return as_text(value) if isinstance(old, str) else plain_scalar(as_text(value))

    steps = dotted(path)
    document = replaced(resource.document, steps, edit, create=options.get("create") is True)
    if not (steps and is_found):
        raise BadInput(f"a replacement finds no {path} in {resource.identity}")
    resource.become(document)

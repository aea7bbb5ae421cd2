"""What creating a custom resource does, from the request's body to the stored object."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import eras
from crdtrack.schema.crd import Crd, Schema, Version
from crdtrack.schema.extensions import EMBEDDED, VALIDATIONS
from crdtrack.schema.objects import changes
from crdtrack.schema.objects.defaulting import apply_defaults
from crdtrack.schema.objects.matching import search
from crdtrack.schema.objects.metadata import embedded_errors, prune_metadata, root_errors
from crdtrack.schema.objects.pruning import prune, prune_nulls
from crdtrack.schema.objects.validation import validate
from crdtrack.schema.objects.values import Invalid, copy_of, placed_values, type_of
from crdtrack.schema.walk import Node, walk

_MAX_REPLICAS = 2**31 - 1
_GENERATED_SUFFIX = "bcdfg"


@dataclass(frozen=True)
class Admitted:
    served: bool
    """False if the CRD serves no such apiVersion and kind. Nothing else is then known."""
    errors: list[Invalid] = field(default_factory=list)
    stored: Any = None
    """The object as it was validated, without the metadata that the server adds."""
    pruned: list[str] = field(default_factory=list)
    """What was sent and dropped: unknown fields, nulls, and a `status` that is a subresource."""
    undecided: list[str] = field(default_factory=list)
    """Where a CEL rule would run, or a pattern that only Go can compile. Neither is evaluated."""
    dropped_status: bool = False
    """A `status` was sent, but is a subresource, which creation cannot set."""


def admit(crd: Crd, obj: Any, kubernetes: KubernetesVersion) -> Admitted:
    """`crd` is decoded, and is taken to be one that the server accepted."""
    version = _serving(crd, obj)
    if version is None:
        return Admitted(served=False)
    era = changes.era_of(kubernetes)
    schema = version.schema or {}
    subresources = _subresources(crd, version)
    stored, pruned = _decoded(crd, obj, schema, era)
    if "status" in subresources:
        stored.pop("status", None)
    if dropped_status := "status" in subresources and "status" in obj:
        others = [path for path in pruned if not f"{path}.".startswith(("status.", "status["))]
        pruned = [*others, "status"]
    errors = [
        *root_errors(stored, namespaced=crd.document["spec"].get("scope") != "Cluster"),
        *validate(_named(stored), schema, era),
        *_scale_errors(stored, subresources.get("scale") or {}),
    ]
    for resource, path in _embedded(stored, schema):
        errors += embedded_errors(resource, path)
    undecided = list(_undecided(stored, schema, era))
    return Admitted(True, errors, stored, pruned, undecided, dropped_status)


def _serving(crd: Crd, obj: Any) -> Version | None:
    if not (isinstance(obj, dict) and crd.versions):
        return None
    spec = crd.document["spec"]
    if obj.get("kind") != (spec.get("names") or {}).get("kind"):
        return None
    served = {f"{spec.get('group')}/{each.name}": each for each in crd.versions if each.served}
    return served.get(str(obj.get("apiVersion")))


def _subresources(crd: Crd, version: Version) -> dict[str, Any]:
    spec = crd.document["spec"]
    own = [entry for entry in spec.get("versions") or () if entry.get("name") == version.name]
    stated = (own[0].get("subresources") if own else None) or spec.get("subresources") or {}
    return {name: value for name, value in stated.items() if value is not None}


def _decoded(
    crd: Crd, obj: dict[str, Any], schema: Schema, era: KubernetesVersion
) -> tuple[dict[str, Any], list[str]]:
    prunes = era >= eras.STRUCTURAL_SCHEMAS and not crd.preserves_unknown_fields
    stored, pruned = prune(obj, schema, is_resource=True) if prunes else (copy_of(obj), [])
    if prunes and era >= changes.NULLS_PRUNED:
        stored, nulls = prune_nulls(stored, schema)
        pruned += nulls
    pruned += prune_metadata(stored, "")
    for resource, path in _embedded(stored, schema):
        pruned += prune_metadata(resource, path)
    if era >= eras.V1_SERVED:
        stored = apply_defaults(stored, schema, replace_nulls=era >= changes.NULLS_PRUNED)
    return stored, pruned


def _embedded(obj: dict[str, Any], schema: Schema) -> list[tuple[dict[str, Any], str]]:
    return [
        (value, path)
        for value, stated, path in placed_values(obj, schema)
        if stated.get(EMBEDDED) and isinstance(value, dict)
    ]


def _named(obj: dict[str, Any]) -> dict[str, Any]:
    """A name is generated before the schema sees it."""
    metadata = obj.get("metadata")
    if not isinstance(metadata, dict) or not isinstance(metadata.get("generateName"), str):
        return obj
    return obj | {
        "metadata": {"name": metadata["generateName"][:58] + _GENERATED_SUFFIX} | metadata
    }


def _scale_errors(obj: dict[str, Any], scale: dict[str, str]) -> Iterator[Invalid]:
    for setting, stated in scale.items():
        path = (stated or "").removeprefix(".")
        value: Any = obj
        for name in path.split("."):
            if value is None or (isinstance(value, dict) and name not in value):
                break
            value = value[name] if isinstance(value, dict) else []
        else:
            if setting == "labelSelectorPath":
                if not isinstance(value, str):
                    yield Invalid(path, "scale", "must be a string, for the scale subresource")
            elif type_of(value) != "integer" or not 0 <= value <= _MAX_REPLICAS:
                yield Invalid(path, "scale", f"must be a replica count, from 0 to {_MAX_REPLICAS}")


def _undecided(obj: dict[str, Any], schema: Schema, era: KubernetesVersion) -> Iterator[str]:
    for value, stated, path in placed_values(obj, schema):
        rules = stated.get(VALIDATIONS) or ()
        is_ruled = era >= eras.VALIDATION_RULES and any(map(_runs_on_create, rules))
        if value is not None and (is_ruled or _has_pattern_beyond_re2(stated)):
            yield path


def _has_pattern_beyond_re2(schema: Schema) -> bool:
    inside = (node.schema for each in Node(schema).clauses() for node in walk(each, clauses=True))
    patterns = filter(None, (each.get("pattern") for each in (schema, *inside)))
    return any(search(pattern, "") is None for pattern in patterns)


def _runs_on_create(rule: dict[str, Any]) -> bool:
    """A rule that reads `oldSelf` runs on updates only. In doubt, it is taken to run."""
    # Text after the first quote or comment might only mention the word.
    reads_old_self = search(r"""^(?:[^"'/]*[^\w."'/])?oldSelf\b""", rule.get("rule") or "")
    return bool(rule.get("optionalOldSelf")) or not reads_old_self

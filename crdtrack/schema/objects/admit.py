"""What a write of a custom resource does, from the request's body to the stored object."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import eras
from crdtrack.schema.crd import EMBEDDED, VALIDATIONS, Crd, Version
from crdtrack.schema.documents import value_at
from crdtrack.schema.objects import rules
from crdtrack.schema.objects.metadata import (
    as_created,
    conflicts,
    decoding_errors,
    deletion_errors,
    embedded_errors,
    metadata_of,
    prune_metadata,
    root_errors,
    storage_error,
)
from crdtrack.schema.objects.pruning import (
    apply_defaults,
    defaulted_nulls,
    dropped_fields,
    prune,
    prune_nulls,
)
from crdtrack.schema.objects.survey import Alteration, Shape
from crdtrack.schema.objects.validation import CorrelatedValue, Validator, duplicates
from crdtrack.schema.objects.values import Invalid, PlacedValue, copy_of, places_with, type_of
from crdtrack.schema.objects.wording import INVALID, field_error, refusal
from crdtrack.schema.walk import JUNCTORS, Node

CHANGES = (*eras.OBJECT_CHANGES, *eras.OF_WRITES, *rules.CHANGES)
"""Every change that a write depends on."""

_MAX_REPLICAS = 2**31 - 1
_GENERATED_SUFFIX = "bcdfg"
_RULES_NOT_RUN = (
    "some validation rules were not checked because the object was invalid; "
    "correct the existing errors to complete validation"
)


@dataclass(frozen=True)
class Admitted:
    served: bool
    """False if the CRD serves no such apiVersion, kind or subresource. Nothing else is known."""
    errors: list[Invalid] = field(default_factory=list)
    stored: Any = None
    """The object as it was validated. Of the metadata that the server adds, it has the name."""
    pruned: list[str] = field(default_factory=list)
    """What was sent and dropped: unknown fields, nulls, and a `status` that is a subresource."""
    undecided: list[str] = field(default_factory=list)
    """Where a rule or a pattern could not be evaluated, so that there may be more errors."""
    message: str = ""
    """The server's whole reply to an invalid object, as far as its words are known."""
    rules_not_run: bool = False
    """An error kept the server from running the schema's CEL rules."""


def admit(crd: Crd, obj: Any, kubernetes: KubernetesVersion) -> Admitted:
    """Create the object. `crd` is decoded, and is taken to be one that the server accepted."""
    for version in crd.versions:
        if version.served and (resource := Resource(crd, version, kubernetes)).takes(obj):
            return resource.create(obj)
    return Admitted(served=False)


class Resource:
    """The endpoints of one version of a decoded CRD. None changes what it is given."""

    def __init__(self, crd: Crd, version: Version, kubernetes: KubernetesVersion) -> None:
        spec = crd.document["spec"]
        self._group = spec.get("group")
        self._namespaced = spec.get("scope") != "Cluster"
        self._kubernetes = kubernetes
        self._era = eras.object_era_of(kubernetes)
        self._schema = version.schema or {}
        self._prunes = self._era >= eras.STRUCTURAL_SCHEMAS and not crd.preserves_unknown_fields
        subresources = _subresources(crd, version)
        self._scale = subresources.get("scale") or {}
        self.has_status = subresources.get("status") is not None
        self.api_version = f"{self._group}/{version.name}"
        self.kind: str = (spec.get("names") or {}).get("kind", "")
        storage = _storage_version(crd) or version
        is_converted = storage.name != version.name
        self.stored_as = storage.name
        self.needs_webhook = is_converted and value_at(spec, "conversion", "strategy") == "Webhook"
        """A webhook decides what is stored and read back. The methods act as if it kept all."""
        self._storage = None
        if is_converted and not self.needs_webhook:
            self._storage = Resource(crd, storage, kubernetes)

    def takes(self, obj: Any) -> bool:
        stated = (obj.get("apiVersion"), obj.get("kind")) if isinstance(obj, dict) else None
        return stated == (self.api_version, self.kind)

    def decode(self, obj: dict[str, Any]) -> dict[str, Any]:
        """The body of a request, pruned and defaulted by this version's schema."""
        return self._decoded(obj)[0]

    def read(self, stored: dict[str, Any]) -> dict[str, Any]:
        """The storage version prunes and defaults a stored object. Any other only prunes it."""
        if self._storage:
            return self._pruned(self._storage.decode(stored))[0]
        return self.decode(stored)

    def reread(self, stored: dict[str, Any]) -> dict[str, Any]:
        """As `read`, but quicker for what this resource has just validated."""
        default = value_at(self._schema, "properties", "status", "default")
        is_settled = not self._storage and ("status" in stored or default is None)
        return stored if is_settled else self.read(stored)

    def lost_in_storage(self, obj: dict[str, Any]) -> list[str]:
        """What this version keeps of the object, and the storage version drops."""
        if not self._storage:
            return []
        kept = self._pruned(obj)[0]
        stored = self._storage._pruned(kept)[0]
        return [*dropped_fields(kept, stored), *defaulted_nulls(kept, self.read(kept))]

    def create(self, obj: Any) -> Admitted:
        if not self.takes(obj):
            return Admitted(served=False)
        new, pruned = self._decoded(obj)
        if errors := self._decoding_errors(new):
            return Admitted(True, errors, new, pruned)
        if self.has_status:
            new.pop("status", None)
        if self.has_status and "status" in obj:
            pruned = [*(path for path in pruned if not _is_in_status(path)), "status"]
        errors = list(root_errors(new, self._kubernetes, namespaced=self._namespaced))
        _generate_name(new)
        validator = Validator(self._kubernetes)
        errors += validator.errors(new, self._schema)
        errors += self._scale_errors(new)
        errors += self._embedded_errors(new)
        errors += duplicates(new, self._schema, self._kubernetes)
        created = self._with_rules(as_created(new), None, errors, validator, pruned, ratchet=False)
        if not created.errors and (error := storage_error(new)):
            return replace(created, errors=[error], message=error.server[0])
        return created

    def update(self, old: dict[str, Any], obj: Any) -> Admitted:
        """`old` is what an earlier write stored, or what `read` gave. `obj` has its name."""
        if not self.takes(obj):
            return Admitted(served=False)
        new, pruned = self._decoded(obj)
        if errors := self._decoding_errors(new):
            return Admitted(True, errors, new, pruned)
        if self.has_status:
            new = _with_status_of(old, new)
            pruned = [path for path in pruned if not _is_in_status(path)]
        if errors := list(conflicts(new, old)):
            return Admitted(True, errors, new, pruned)
        ratchet = self._kubernetes >= eras.RATCHETING
        errors += root_errors(new, self._kubernetes, namespaced=self._namespaced)
        errors += deletion_errors(new, old)
        validator = Validator(self._kubernetes)
        errors += validator.errors(new, self._schema, self._pair(new, old) if ratchet else None)
        errors += self._scale_errors(new)
        errors += self._embedded_errors(new)
        errors += self._new_duplicates(new, old)
        return self._with_rules(new, old, errors, validator, pruned, ratchet=ratchet)

    def update_status(self, old: dict[str, Any], obj: Any) -> Admitted:
        """A write to the subresource, which takes nothing from `obj` but its `status`."""
        if not (self.has_status and self.takes(obj)):
            return Admitted(served=False)
        sent, pruned = self._decoded(obj)
        new, pruned = _with_status_of(sent, old), list(filter(_is_in_status, pruned))
        # This write decodes embedded resources as any other does, but does not validate them.
        if errors := self._decoding_errors(sent):
            return Admitted(True, errors, new, pruned)
        ratchet = self._kubernetes >= eras.STATUS_RATCHETING
        if self._kubernetes < eras.STATUS_VALIDATED_ALONE:
            validator = Validator(self._kubernetes)
            errors = validator.errors(new, self._schema)
        else:
            validator, errors = Validator(self._kubernetes, below="status"), []
            if "status" in new and (schema := self._schema.get("properties", {}).get("status")):
                pair = self._pair(new, old).field("status") if ratchet else None
                errors = validator.errors(new["status"], schema, pair)
        errors += self._scale_errors(new, skip="specReplicasPath")
        if self._kubernetes >= eras.STATUS_LISTS_CHECKED:
            errors += self._new_duplicates(new, old)
        return self._with_rules(new, old, errors, validator, pruned, ratchet=ratchet)

    def save(self, old: dict[str, Any] | None, obj: Any) -> Admitted:
        """Create or update the object, then write its status if that is a subresource."""
        first = self.create(obj) if old is None else self.update(old, obj)
        if not (first.served and self.has_status and "status" in obj):
            return first
        pruned = [path for path in first.pruned if not _is_in_status(path)]
        if first.errors:
            return replace(first, pruned=pruned)
        second = self.update_status(self.reread(first.stored), obj)
        undecided = first.undecided + second.undecided
        return replace(second, pruned=pruned + second.pruned, undecided=undecided)

    def survey(self, obj: dict[str, Any]) -> tuple[list[Alteration], bool]:
        """What is pruned or defaulted, and whether it is sure to be taken, new or unchanged."""
        altered: list[Alteration] = []
        is_valid = (
            self._shape.fits(obj, altered)
            and not self._root_minds_status
            and bool(value_at(obj, "metadata", "name"))
            and not any(root_errors(obj, self._kubernetes, namespaced=self._namespaced))
            and not any(self._scale_errors(obj))
            and not self._storage_errors(obj)
        )
        if is_valid and rules.has_rules(self._schema, self._kubernetes):
            is_valid = self._keeps_rules(self.decode(obj) if altered else obj)
        return altered, is_valid

    @cached_property
    def _shape(self) -> Shape:
        return Shape(Node(self._schema), self._kubernetes, prunes=self._prunes)

    @cached_property
    def _root_minds_status(self) -> bool:
        """An object is created without its status, so that the whole may be valid in vain."""
        counts = not self._schema.keys().isdisjoint({*JUNCTORS, "minProperties", "enum"})
        return self.has_status and (counts or "status" in self._schema.get("required", ()))

    def _keeps_rules(self, obj: dict[str, Any]) -> bool:
        """The root's own rules are also run on the object as it is created, without its status."""
        schema, kubernetes = self._schema, self._kubernetes
        created = _with_status_of({}, obj)
        own = schema.get(VALIDATIONS, ()) if self.has_status and "status" in obj else ()
        if rules.refuses_unchanged(obj, schema, kubernetes):
            return False
        return not rules.broken_rules(obj, schema, kubernetes) and all(
            rules.holds(rule, created, schema, kubernetes, is_root=True) for rule in own
        )

    def _decoded(self, obj: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        new, pruned = self._pruned(obj)
        if self._era >= eras.V1_SERVED:
            new = apply_defaults(new, self._schema, replace_nulls=self._era >= eras.NULLS_PRUNED)
        return new, pruned

    def _pruned(self, obj: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        schema, prunes_nulls = self._schema, self._era >= eras.NULLS_PRUNED
        new, pruned = prune(obj, schema, is_resource=True) if self._prunes else (copy_of(obj), [])
        if self._prunes and prunes_nulls and _holds_null(new):
            new, nulls = prune_nulls(new, schema)
            pruned += nulls
        pruned += prune_metadata(new, "")
        for place in self._embedded(new):
            pruned += prune_metadata(place.value, place.path)
        return new, pruned

    def _pair(self, new: dict[str, Any], old: dict[str, Any]) -> CorrelatedValue:
        return CorrelatedValue(_with_uid(new), _with_uid(old), self._schema)

    def _embedded(self, obj: dict[str, Any]) -> list[PlacedValue]:
        places = places_with(EMBEDDED, obj, self._schema)
        return [place for place in places if isinstance(place.value, dict)]

    def _embedded_errors(self, obj: dict[str, Any]) -> Iterator[Invalid]:
        for place in self._embedded(obj):
            yield from embedded_errors(place.value, place.path, place.field, self._kubernetes)

    def _decoding_errors(self, obj: dict[str, Any]) -> list[Invalid]:
        places = self._embedded(obj)
        return [error for place in places for error in decoding_errors(place.value, place.path)]

    def _storage_errors(self, obj: dict[str, Any]) -> list[Invalid]:
        """The storage version decodes its own embedded resources, and does not validate them."""
        if not (self._storage and self._storage._embedded(obj)):
            return []
        errors = self._storage._decoding_errors(self._storage._pruned(obj)[0])
        reason = f"to be stored as {self.stored_as}"
        return [error._replace(message=f"{error.message}, {reason}") for error in errors]

    def _new_duplicates(self, new: dict[str, Any], old: dict[str, Any]) -> list[Invalid]:
        """One duplicate anywhere in the old object excuses all in the new."""
        found = list(duplicates(new, self._schema, self._kubernetes))
        return [] if found and any(duplicates(old, self._schema, self._kubernetes)) else found

    def _scale_errors(self, obj: dict[str, Any], skip: str = "") -> Iterator[Invalid]:
        for setting in ("specReplicasPath", "statusReplicasPath", "labelSelectorPath"):
            if setting != skip and (path := self._scale.get(setting)):
                is_count = setting != "labelSelectorPath"
                yield from _scale_error(obj, path, self._kubernetes, is_count=is_count)

    def _with_rules(
        self,
        new: dict[str, Any],
        old: dict[str, Any] | None,
        errors: list[Invalid],
        validator: Validator,
        pruned: list[str],
        *,
        ratchet: bool,
    ) -> Admitted:
        undecided = validator.undecided
        if undecided:  # A pattern that was taken to match may have broken these.
            errors = [error for error in errors if error.keyword not in ("oneOf", "not")]
        said = [text for error in errors for text in error.server]
        is_blocked = any(error.blocks for error in errors)
        rules_not_run = is_blocked and rules.has_rules(self._schema, self._kubernetes)
        if rules_not_run:
            said.append(field_error("", INVALID, None, _RULES_NOT_RUN, self._kubernetes))
        elif not is_blocked:
            sides = (_with_uid(new), _with_uid(old)) if old else (new, None)
            for each in rules.broken_rules(
                sides[0], self._schema, self._kubernetes, sides[1], ratchet=ratchet
            ):
                if each.judged:
                    error = Invalid(each.path, VALIDATIONS, each.message, (each.server,))
                    errors.append(error._replace(rule=each.rule))
                    said.append(each.server)
                else:
                    undecided.append(each.path)
        message = refusal(self.kind, self._group, _name_of(new), said) if said else ""
        errors = errors or self._storage_errors(new)
        return Admitted(True, errors, new, pruned, undecided, message, rules_not_run)


def _storage_version(crd: Crd) -> Version | None:
    """None for v1beta1's single `spec.version`, or if no version is marked."""
    entries = zip(crd.document["spec"].get("versions") or (), crd.versions, strict=False)
    return next((version for entry, version in entries if entry.get("storage")), None)


def _subresources(crd: Crd, version: Version) -> dict[str, Any]:
    """A version's own or, as v1beta1 allows, those for all versions."""
    spec = crd.document["spec"]
    own = [entry for entry in spec.get("versions") or () if entry.get("name") == version.name]
    return (own[0].get("subresources") if own else None) or spec.get("subresources") or {}


def _holds_null(value: Any) -> bool:
    inside = value.values() if isinstance(value, dict) else value
    return any(
        each is None or (isinstance(each, (dict, list)) and _holds_null(each)) for each in inside
    )


def _is_in_status(path: str) -> bool:
    return f"{path}.".startswith(("status.", "status["))


def _with_status_of(source: dict[str, Any], obj: dict[str, Any]) -> dict[str, Any]:
    rest = {name: value for name, value in obj.items() if name != "status"}
    return rest | {"status": source["status"]} if "status" in source else rest


def _with_uid(obj: dict[str, Any]) -> dict[str, Any]:
    """No schema covers what the server adds to metadata, so a whole object is never unchanged."""
    metadata = obj.get("metadata")
    return obj | {"metadata": metadata | {"uid": "uid"}} if isinstance(metadata, dict) else obj


def _generate_name(obj: dict[str, Any]) -> None:
    metadata = obj.get("metadata")
    if isinstance(metadata, dict) and isinstance(prefix := metadata.get("generateName"), str):
        metadata.setdefault("name", prefix[:58] + _GENERATED_SUFFIX)


def _name_of(obj: dict[str, Any]) -> str:
    return str(metadata_of(obj).get("name", ""))


def _scale_error(
    obj: dict[str, Any], stated: str, kubernetes: KubernetesVersion, *, is_count: bool
) -> Iterator[Invalid]:
    path = stated.removeprefix(".")
    value: Any = obj
    for name in path.split("."):
        if value is None or (isinstance(value, dict) and name not in value):
            return
        value = value[name] if isinstance(value, dict) else []
    message = f"must be a replica count, from 0 to {_MAX_REPLICAS}"
    if not is_count:
        if not isinstance(value, str):
            yield Invalid(path, "scale", "must be a string, for the scale subresource")
    elif type_of(value) != "integer":
        yield Invalid(path, "scale", message)
    elif not 0 <= value <= _MAX_REPLICAS:
        wanted = "a non-negative integer" if value < 0 else f"less than or equal to {_MAX_REPLICAS}"
        said = field_error(stated, INVALID, value, f"should be {wanted}", kubernetes)
        yield Invalid(path, "scale", message, (said,))

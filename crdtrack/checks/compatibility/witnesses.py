"""From a value at one place to a whole object that shows a break."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from crdtrack.checks.compatibility.acceptance import accepts_update
from crdtrack.checks.compatibility.changes import Witness
from crdtrack.checks.compatibility.examples import Examples, Exhausted, unused_names
from crdtrack.checks.compatibility.searches import Search
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.conversion import to_v1
from crdtrack.schema.crd import Crd, Schema
from crdtrack.schema.extensions import PRESERVE
from crdtrack.schema.objects.admit import admit
from crdtrack.schema.objects.defaulting import defaulted_nulls
from crdtrack.schema.objects.pruning import prune
from crdtrack.schema.objects.values import child
from crdtrack.schema.walk import RESOURCE_FIELDS

MAX_BYTES = 100_000

_VALUES_TRIED = 6
_HOLDERS_TRIED = 2


@dataclass(frozen=True)
class Place:
    """A place in the old schema, and the way down to it."""

    old: Shape
    field: str
    path: str = ""
    parent: "Place | None" = None
    name: str | None = None
    """Its key in the parent; None for the items of a list."""

    def of_field(self, name: str, old: Shape) -> "Place":
        return Place(old, f"{self.field}.properties[{name}]", child(self.path, name), self, name)

    def of_rest(self, old: Shape, new_parent: Shape) -> "Place":
        name = next(unused_names(self.old, new_parent))
        return Place(old, f"{self.field}.additionalProperties", self.path, self, name)

    def of_items(self) -> "Place":
        return Place(self.old.items, f"{self.field}.items", self.path, self)


@dataclass(frozen=True)
class Witnesses:
    """For one version of two decoded CRDs."""

    old: Crd
    new: Crd
    version: str
    kubernetes: KubernetesVersion

    def find(self, place: Place, search: Search) -> Witness | None:
        """`search` gives values for the place that the old shape takes and the new does not."""
        examples = Examples(self.kubernetes)
        with suppress(Exhausted, RecursionError):
            for value in islice(search(examples), _VALUES_TRIED):
                for obj in _objects_around(value, place, examples):
                    if examples.budget.steps < 0:
                        return None
                    if self._shows_a_break(obj):
                        return {**{key: obj[key] for key in RESOURCE_FIELDS}, **obj}
        return None

    @property
    def new_root_preserves(self) -> bool:
        return bool(self._schema(self.new).get(PRESERVE))

    def _shows_a_break(self, obj: Any) -> bool:
        if not isinstance(obj, dict) or len(json.dumps(obj)) > MAX_BYTES:
            return False
        return (
            self._takes_whole(self.old, obj) is True and self._takes_whole(self.new, obj) is False
        )

    def _takes_whole(self, crd: Crd, obj: Witness) -> bool | None:
        admitted = admit(crd, obj, self.kubernetes)
        if not admitted.served or admitted.errors or admitted.pruned or _lost_in_storage(crd, obj):
            return False
        if any(defaulted_nulls(obj, admitted.stored)):
            return False
        return None if admitted.undecided else True

    def _schema(self, crd: Crd) -> Schema:
        return next((each.schema or {} for each in crd.versions if each.name == self.version), {})


def is_update_allowed(place: Place, before: Any, after: Any, examples: Examples) -> bool:
    """Whether the old rules, here and further up, let one value of the place become another."""
    root = place
    while root.parent:
        root = root.parent
    objects = [next(_objects_around(value, place, examples), None) for value in (before, after)]
    if None in objects:
        return False
    return (
        accepts_update(root.old, objects[0], objects[1], examples.kubernetes, examples.budget)
        is True
    )


def _objects_around(value: Any, place: Place, examples: Examples) -> Iterator[Any]:
    if place.parent is None:
        yield value
        return
    shape = place.parent.old
    holders: Iterator[Any]
    if place.name is None:
        holders = examples.lists(shape, 1, [value])
    else:
        holders = examples.objects(shape, {place.name: value})
    for holder in islice(examples.valid(shape, holders), _HOLDERS_TRIED):
        yield from _objects_around(holder, place.parent, examples)


def _lost_in_storage(crd: Crd, obj: Witness) -> bool:
    """Without a webhook, the storage version's schema prunes an object of any version."""
    spec = to_v1(crd).document["spec"]
    if crd.preserves_unknown_fields or spec.get("conversion", {}).get("strategy") == "Webhook":
        return False
    return any(
        prune(obj, version.schema or {}, is_resource=True)[1]
        for entry, version in zip(spec["versions"], crd.versions, strict=False)
        if entry.get("storage")
    )

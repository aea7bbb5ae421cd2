"""Two CRDs of one name: their names, scope and versions, and what each version holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from crdtrack.checks.compatibility.changes import (
    Change,
    Impact,
    Witness,
    listed,
    remark,
    transition,
)
from crdtrack.checks.compatibility.schemas import schema_changes
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.checks.compatibility.site import Site
from crdtrack.checks.compatibility.storage import storage_changes, storage_demands
from crdtrack.checks.compatibility.subresources import subresource_changes
from crdtrack.checks.compatibility.witnesses import Place, Witnesses
from crdtrack.checks.server_view import placed_schemas
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.conversion import to_v1
from crdtrack.schema.crd import V1, Crd, Schema
from crdtrack.schema.extensions import PRESERVE
from crdtrack.schema.objects.values import shown

_BREAKING, _UNDECIDED, _COMPATIBLE = Impact
_HARMLESS_IN_A_VERSION = ("additionalPrinterColumns", "deprecated", "deprecationWarning")

Entry = dict[str, Any]


@dataclass(frozen=True)
class Definition:
    """A decoded CRD, read the same way whichever API it was written for."""

    crd: Crd

    @cached_property
    def spec(self) -> dict[str, Any]:
        spec: dict[str, Any] = to_v1(self.crd).document.get("spec", {})
        return spec

    @cached_property
    def names(self) -> dict[str, Any]:
        stated = self.spec.get("names", {})
        kind = stated.get("kind", "")
        return {"kind": kind, "singular": kind.lower(), "listKind": f"{kind}List", **stated}

    @cached_property
    def versions(self) -> dict[str, Entry]:
        return {entry.get("name", ""): entry for entry in self.spec.get("versions", ())}

    @property
    def served(self) -> list[str]:
        return [name for name, entry in self.versions.items() if entry.get("served")]

    @property
    def storage(self) -> str | None:
        return next((name for name, entry in self.versions.items() if entry.get("storage")), None)

    @property
    def strategy(self) -> str:
        return str(self.spec.get("conversion", {}).get("strategy", "None"))

    def schema(self, version: str) -> Schema:
        schema: Schema = self.versions[version].get("schema", {}).get("openAPIV3Schema", {})
        return schema or {PRESERVE: True}

    def field(self, version: str, key: str) -> str:
        """Where the CRD states this for a version: v1beta1 can do so for all at once."""
        stated = self.crd.document.get("spec", {})
        if self.crd.api_version != V1 and key.partition(".")[0] in stated:
            return f"spec.{key}"
        return f"spec.versions[{list(self.versions).index(version)}].{key}"

    def schema_field(self, version: str) -> str:
        placed = [each for each in placed_schemas(self.crd) if each.version in ("", version)]
        return placed[-1].field if placed else self.field(version, "schema.openAPIV3Schema")


@dataclass(frozen=True)
class Pair:
    old: Definition
    new: Definition
    kubernetes: KubernetesVersion

    def changes(self) -> Iterator[Change]:
        yield from self._names()
        yield from self._version_list()
        kept = [name for name in self.old.served if name in self.new.served]
        in_versions = list(_across_versions({name: list(self._version(name)) for name in kept}))
        yield from in_versions
        yield from self._storage(kept)
        yield from self._storage_demands(in_versions)

    def any_object(self, version: str) -> Witness | None:
        """For a break that hits every object of a version."""
        site = self._root(version, self.old.schema(version), self.old.schema(version))
        return site.witnesses.find(site.place, site.victims(lambda each: each.likely(site.old)))

    def _names(self) -> Iterator[Change]:
        old, new = self.old, self.new
        if (before := old.spec.get("scope")) != (after := new.spec.get("scope")):
            text = f"{transition('scope', before, after)}, so the URL of every object changes."
            yield Change("scope-changed", _BREAKING, text, field="spec.scope")
        renames = [("spec.group", old.spec.get("group"), new.spec.get("group"))]
        keys = (
            ("plural", "kind") if old.names["kind"] != new.names["kind"] else ("plural", "listKind")
        )
        renames += [(f"spec.names.{key}", old.names.get(key), new.names.get(key)) for key in keys]
        for field, before, after in renames:
            if before != after:
                text = f"{transition(field, before, after)}, so clients that use the old name fail."
                change = Change("name-changed", _BREAKING, text, field=field)
                if old.served and field in ("spec.group", "spec.names.kind"):
                    change = replace(change, find_witness=partial(self.any_object, old.served[0]))
                yield change
        yield from self._aliases()

    def _aliases(self) -> Iterator[Change]:
        old, new = self.old.names, self.new.names
        # The kind, in any case, also names the resource.
        known = [
            new["singular"],
            new.get("plural"),
            new["kind"].lower(),
            *new.get("shortNames", ()),
        ]
        for key, before, still in (
            ("singular", [old["singular"]] if old["kind"] == new["kind"] else [], known),
            ("shortNames", old.get("shortNames", []), known),
            ("categories", old.get("categories", []), new.get("categories", ())),
        ):
            field = f"spec.names.{key}"
            if lost := [name for name in before if name not in still]:
                text = f"`{field}` lost {listed(lost)}, so `kubectl get` no longer finds it so."
                yield Change("alias-removed", _BREAKING, text, field=field)
            elif key != "singular" and set(before) != set(new.get(key, ())):
                yield remark(transition(field, old.get(key), new.get(key)), field)

    def _version_list(self) -> Iterator[Change]:
        old, new = self.old, self.new
        for name in old.served:
            if name not in new.served:
                listed_still = name in new.versions
                fate = "is no longer served" if listed_still else "was removed"
                text = f"Version {shown(name)} {fate}, so its clients get 404."
                field = new.field(name, "served") if listed_still else "spec.versions"
                find = partial(self.any_object, name)
                yield Change("version-removed", _BREAKING, text, "", field, find)
        for name in new.served:
            if name not in old.served:
                text = f"Version {shown(name)} is now served."
                yield Change("version-added", _COMPATIBLE, text, field=new.field(name, "name"))

    def _version(self, name: str) -> Iterator[Change]:
        old, new = self.old.versions[name], self.new.versions[name]
        root = self._root(name, self.old.schema(name), self.new.schema(name))
        subresources = old.get("subresources", {}), new.get("subresources", {})
        yield from subresource_changes(
            root, *subresources, lambda key: self.new.field(name, f"subresources.{key}")
        )
        before, after = (
            [f.get("jsonPath") for f in v.get("selectableFields", ())] for v in (old, new)
        )
        field = self.new.field(name, "selectableFields")
        if lost := [path for path in before if path not in after]:
            text = f"`selectableFields` lost {listed(lost)}, so field selectors that use it fail."
            yield Change("selectable-field-removed", _BREAKING, text, field=field)
        elif set(before) != set(after):
            yield remark(transition("selectableFields", before or None, after), field)
        for key in _HARMLESS_IN_A_VERSION:
            if old.get(key) != new.get(key):
                yield remark(f"`{key}` changed", self.new.field(name, key))
        yield from schema_changes(root)

    def _storage(self, kept: list[str]) -> Iterator[Change]:
        old, new = self.old, self.new
        if old.strategy != new.strategy:
            change = transition("conversion.strategy", old.strategy, new.strategy)
            if len(old.versions) > 1 and len(new.versions) > 1:
                text = f"{change}; whether objects convert as before cannot be decided."
                yield Change("conversion-changed", _UNDECIDED, text, field="spec.conversion")
            else:
                yield remark(change, "spec.conversion")
        if old.storage is None or new.storage is None:
            return
        if old.storage != new.storage:
            change = f"The storage version went from {shown(old.storage)} to {shown(new.storage)}"
            yield remark(change, new.field(new.storage, "storage"))
        prunes = new.strategy == "None" and not new.crd.preserves_unknown_fields
        if prunes and not (old.storage == new.storage and new.storage in kept):
            others = [name for name in kept if name != new.storage]
            yield from _across_versions(
                {name: self._in_storage(name, old.storage, new.storage) for name in others}
            )

    def _storage_demands(self, reported: list[Change]) -> Iterator[Change]:
        before, after = self.old.storage, self.new.storage
        # If the old one is gone, the update is refused before any object is read.
        if before is None or after is None or before == after or before not in self.new.versions:
            return
        if self.new.strategy == "None" and after in self.new.served:
            site = self._root(before, self.old.schema(before), self.new.schema(after), after)
            yield from storage_demands(site, after, reported)

    def _in_storage(self, version: str, before: str, after: str) -> list[Change]:
        served = self.old.schema(version)
        was_stored = self.old.schema(before) if self.old.strategy == "None" else served
        site = self._root(version, served, self.new.schema(after), field_of=after)
        # That the whole CRD starts to prune is reported once, with the version itself.
        site = site.at(replace(site.place, old=replace(site.old, unpruned=False)), site.new)
        return list(storage_changes(site, self._root(version, was_stored, served).old, after))

    def _root(self, version: str, old: Schema, new: Schema, field_of: str | None = None) -> Site:
        # Both shapes get the old names: a rename is one change, not one in every schema.
        api_version = f"{self.old.spec.get('group')}/{version}"
        shape = partial(Shape.of_resource, api_version=api_version, kind=self.old.names["kind"])
        before = shape(old, unpruned=self.old.crd.preserves_unknown_fields, trusts_rules=True)
        after = shape(new, unpruned=self.new.crd.preserves_unknown_fields, trusts_rules=False)
        named = field_of or version
        field = self.new.schema_field(named) if named in self.new.versions else ""
        witnesses = Witnesses(self.old.crd, self.new.crd, version, self.kubernetes)
        return Site(Place(before, field), after, witnesses)


def _across_versions(changes: dict[str, list[Change]]) -> Iterator[Change]:
    """Each change once, naming its versions unless it is in all."""
    versions: dict[Change, list[str]] = {}
    for name, found in changes.items():
        for change in dict.fromkeys(found):
            versions.setdefault(change, []).append(name)
    for change, names in versions.items():
        where = f"In version{'s' * (len(names) > 1)} {', '.join(names)}: "
        yield change if len(names) == len(changes) else replace(change, text=where + change.text)

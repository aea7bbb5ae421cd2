"""Two CRDs of one name: their names, scope, versions, subresources and storage.

Without a webhook, the storage version prunes and defaults the objects of every other version. It
validates only what is written through it, which includes edits of the objects stored before.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from crdtrack.checks.compatibility.changes import (
    Change,
    Impact,
    Witness,
    as_edit,
    listed,
    remark,
    transition,
)
from crdtrack.checks.compatibility.examples import Examples, Search, likely, with_unknown_field
from crdtrack.checks.compatibility.hints import NO_HINTS
from crdtrack.checks.compatibility.schemas import schema_changes
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.checks.compatibility.stored_fields import uneven_fields
from crdtrack.checks.compatibility.witnesses import ComparedPlace, OldPlace, Witnesses
from crdtrack.checks.server_view import placed_schemas
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import PRESERVE, V1, Crd, Schema, to_v1
from crdtrack.schema.objects.values import same, shown, type_of

_BREAKING, _UNDECIDED, _COMPATIBLE = Impact
_HARMLESS_IN_A_VERSION = ("additionalPrinterColumns", "deprecated", "deprecationWarning")
StatedVersion = dict[str, Any]
_DEMANDS = (
    *("required-added", "type-changed", "enum-narrowed", "bound-tightened", "pattern-narrowed"),
    *("format-narrowed", "duplicates-rejected", "junctor-narrowed", "rule-added", "rule-changed"),
    *("embedded-resource-added", "default-conflicts"),
)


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
    def versions(self) -> dict[str, StatedVersion]:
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

    def has_status(self, version: str) -> bool:
        return "status" in self.versions.get(version, {}).get("subresources", {})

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
class DefinitionPair:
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
        yield from self._uneven_fields(name, root)

    def _uneven_fields(self, version: str, root: ComparedPlace) -> Iterator[Change]:
        """Until they are migrated, objects are also read as the old storage version."""
        if (before := self.old.storage) is None:
            return
        for name in self.new.versions:
            if name != version and name in (before, self.new.storage):
                stored = self._root(version, self.old.schema(before), self.new.schema(name))
                yield from uneven_fields(root, stored.old, stored.new, name)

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

    def _root(
        self, version: str, old: Schema, new: Schema, field_of: str | None = None
    ) -> ComparedPlace:
        # Both shapes get the old names: a rename is one change, not one in every schema.
        api_version = f"{self.old.spec.get('group')}/{version}"
        shape = partial(Shape.of_resource, api_version=api_version, kind=self.old.names["kind"])
        before = shape(old, unpruned=self.old.crd.preserves_unknown_fields, trusts_rules=True)
        after = shape(new, unpruned=self.new.crd.preserves_unknown_fields, trusts_rules=False)
        named = field_of or version
        before = replace(before, has_status_apart=self.old.has_status(version))
        after = replace(after, has_status_apart=self.new.has_status(named))
        field = self.new.schema_field(named) if named in self.new.versions else ""
        witnesses = Witnesses(self.old.crd, self.new.crd, version, self.kubernetes)
        return ComparedPlace(OldPlace(before, field), after, witnesses, (old, new))


def _across_versions(changes: dict[str, list[Change]]) -> Iterator[Change]:
    """Each change once, naming its versions unless it is in all."""
    versions: dict[Change, list[str]] = {}
    for name, found in changes.items():
        for change in dict.fromkeys(found):
            versions.setdefault(change, []).append(name)
    for change, names in versions.items():
        if len(names) < len(changes):
            # To accept a break in one version is not to accept it in the others.
            where = f"In version{'s' * (len(names) > 1)} {', '.join(names)}: "
            edit = as_edit(change.edit or change.text, sorted(names))
            change = replace(change, text=where + change.text, edit=edit)
        yield change


def subresource_changes(
    root: ComparedPlace, old: dict[str, Any], new: dict[str, Any], field_of: Callable[[str], str]
) -> Iterator[Change]:
    for key in ("status", "scale"):
        field = field_of(key)
        if key in old and key not in new:
            text = f"The {key} subresource was removed, so requests to `/{key}` get 404."
            yield Change("subresource-removed", Impact.BREAKING, text, field=field)
        elif key in old:
            yield from _scale_changes(old[key], new[key], field)
        elif key == "status" and key in new and root.old.field(key):
            text = "The status subresource was added, so a status sent with the object is lost."
            victims = root.victims(partial(_with_status, root.old))
            change = root.change("status-subresource-added", Impact.BREAKING, text, victims=victims)
            yield replace(change, path="status", field=field)
        elif key in new:
            yield remark(f"The {key} subresource was added", field)
    for setting, path in new.get("scale", {}).items():
        if setting not in old.get("scale", {}):
            yield from _scale_conflicts(root, setting, path, field_of("scale"))


def _scale_changes(old: dict[str, str], new: dict[str, str], field: str) -> Iterator[Change]:
    for key in old | new:
        change = transition(f"scale.{key}", old.get(key), new.get(key))
        if key not in old:
            yield remark(change, f"{field}.{key}")
        elif old[key] != new.get(key):
            text = f"{change}, so `/scale` no longer means the same."
            yield Change("scale-changed", Impact.BREAKING, text, field=f"{field}.{key}")


def _scale_conflicts(site: ComparedPlace, setting: str, path: str, field: str) -> Iterator[Change]:
    """Every write is held to the type that `/scale` needs, whatever the schema allows."""
    for name in path.removeprefix(".").split("."):
        if name not in site.old.fields:
            return
        site = site.at(site.place.of_field(name, site.old.fields[name]), site.old.fields[name])
    needed = "string" if setting == "labelSelectorPath" else "integer"
    victims = site.victims(
        lambda examples: examples.likely(site.old),
        lambda value: value is not None and type_of(value) != needed,
    )
    if site.finds(victims):
        text = f"`scale.{setting}` now names the field, so only {needed}s are accepted."
        change = site.change("scale-conflicts", Impact.BREAKING, text, victims=victims)
        yield replace(change, field=f"{field}.{setting}")


def _with_status(root: Shape, examples: Examples) -> Iterator[Any]:
    for status in sorted(examples.some(root.field("status"), 2), key=lambda value: not value):
        yield from examples.objects(root, {"status": status})


def storage_demands(site: ComparedPlace, storage: str, reported: list[Change]) -> Iterator[Change]:
    """`site` pairs the old storage version with the new one, which has another name."""
    known = {(change.rule, change.path, change.impact) for change in reported}
    for change in schema_changes(site):
        is_new = (change.rule, change.path, change.impact) not in known
        if is_new and change.rule in _DEMANDS and not change.is_about_updates:
            text = (
                f"Stored objects are not converted, and must meet the new storage version "
                f"{shown(storage)} to be edited through it or migrated. {change.text}"
            )
            yield Change(
                "storage-demands",
                change.impact,
                text,
                change.path,
                change.field,
                edit=as_edit(storage, change.rule, change.edit),
                shared_by=change.shared_by,
            )


def storage_changes(site: ComparedPlace, stored: Shape, storage: str) -> Iterator[Change]:
    """`site` pairs an old served version with the new storage version. `stored` is the old one."""
    served, new = site.old, site.new
    if new.is_anything:
        return
    if served.takes_null and _keeps_null(stored) and not _keeps_null(new):
        yield _pruned(site, storage, "a null", lambda _: [None])
    if "object" in served.kinds and served.sizes("object")[1] > 0:
        yield from _fields(site, stored, storage)
    has_items = "array" in served.kinds and served.sizes("array")[1] > 0
    if has_items and (served.stated("items") or new.stated("items")):
        yield from storage_changes(site.at(site.place.of_items(), new.items), stored.items, storage)


def _keeps_null(shape: Shape) -> bool:
    return shape.unpruned or "nullable" in shape.schema


def _fields(site: ComparedPlace, stored: Shape, storage: str) -> Iterator[Change]:
    served, new = site.old, site.new
    for name in served.fields | stored.fields | new.fields:
        sent, before, after = served.field(name), stored.field(name), new.field(name)
        if sent is None:
            continue
        field = site.at(site.place.of_field(name, sent), after or sent)
        if before and after:
            found = list(storage_changes(field, before, storage))
            # Of a value that could be anything, one loss says it all.
            yield from found[-1:] if sent.is_anything else found
        elif before:
            yield _pruned(field, storage, "the field", partial(likely, sent, NO_HINTS))
        if after and served.default_of(name) is None and name not in served.required:
            yield from _defaults(field, stored.default_of(name), new.default_of(name), storage)
    if served.rest and stored.rest:
        if new.rest:
            rest = site.at(site.place.of_rest(served.rest, new), new.rest)
            yield from storage_changes(rest, stored.rest, storage)
        else:
            unknown = partial(with_unknown_field, served, new)
            yield _pruned(site, storage, "fields that it does not declare", unknown)


def _pruned(site: ComparedPlace, storage: str, what: str, search: Search) -> Change:
    text = (
        f"The storage version {shown(storage)} does not keep {what}, "
        "and no webhook converts objects, so that is pruned from every version."
    )
    victims = site.victims(search)
    return site.change(
        "storage-prunes", Impact.BREAKING, text, victims=victims, edit=(storage, what)
    )


def _defaults(site: ComparedPlace, before: object, after: object, storage: str) -> Iterator[Change]:
    if same(before, after):
        return
    change = f"In the storage version {shown(storage)}, {transition('default', before, after)}"
    if before is None:
        text = (
            f"{change}, so objects that leave the field out are read with a value; "
            "whether that changes their meaning cannot be decided."
        )
        yield site.change("default-added", Impact.UNDECIDED, text, "default", edit=(before, after))
    else:
        text = f"{change}, so objects that leave the field out change their meaning."
        rule = "default-removed" if after is None else "default-changed"
        yield site.change(rule, Impact.BREAKING, text, edit=(before, after))

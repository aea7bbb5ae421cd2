"""Without a webhook, the storage version prunes and defaults the objects of every other version.

It validates only what is written through it, which includes edits of the objects stored before.
"""

from collections.abc import Iterator
from functools import partial

from crdtrack.checks.compatibility.changes import Change, Impact, transition
from crdtrack.checks.compatibility.hints import NO_HINTS
from crdtrack.checks.compatibility.schemas import schema_changes
from crdtrack.checks.compatibility.searches import Search, likely, with_unknown_field
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.checks.compatibility.site import Site
from crdtrack.schema.objects.values import same, shown

_DEMANDS = (
    *("required-added", "type-changed", "enum-narrowed", "bound-tightened", "pattern-narrowed"),
    *("format-narrowed", "duplicates-rejected", "junctor-narrowed", "rule-added", "rule-changed"),
    *("embedded-resource-added", "default-conflicts"),
)


def storage_demands(site: Site, storage: str, reported: list[Change]) -> Iterator[Change]:
    """`site` pairs the old storage version with the new one, which has another name."""
    known = {(change.rule, change.path, change.impact) for change in reported}
    for change in schema_changes(site):
        is_new = (change.rule, change.path, change.impact) not in known
        if is_new and change.rule in _DEMANDS and not change.is_about_updates:
            text = (
                f"Stored objects are not converted, and must meet the new storage version "
                f"{shown(storage)} to be edited through it or migrated. {change.text}"
            )
            yield Change("storage-demands", change.impact, text, change.path, change.field)


def storage_changes(site: Site, stored: Shape, storage: str) -> Iterator[Change]:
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


def _fields(site: Site, stored: Shape, storage: str) -> Iterator[Change]:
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


def _pruned(site: Site, storage: str, what: str, search: Search) -> Change:
    text = (
        f"The storage version {shown(storage)} does not keep {what}, "
        "and no webhook converts objects, so that is pruned from every version."
    )
    return site.change("storage-prunes", Impact.BREAKING, text, victims=site.victims(search))


def _defaults(site: Site, before: object, after: object, storage: str) -> Iterator[Change]:
    if same(before, after):
        return
    change = f"In the storage version {shown(storage)}, {transition('default', before, after)}"
    if before is None:
        text = (
            f"{change}, so objects that leave the field out are read with a value; "
            "whether that changes their meaning cannot be decided."
        )
        yield site.change("default-added", Impact.UNDECIDED, text, "default")
    else:
        text = f"{change}, so objects that leave the field out change their meaning."
        rule = "default-removed" if after is None else "default-changed"
        yield site.change(rule, Impact.BREAKING, text)

"""Defaults: what an object that leaves a field out comes to hold."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from crdtrack.checks.compatibility.changes import Change, Impact, listed, transition
from crdtrack.checks.compatibility.examples import ABSENT, Examples
from crdtrack.checks.compatibility.hints import hints_of_shape
from crdtrack.checks.compatibility.searches import without
from crdtrack.checks.compatibility.shape import Shape, differing_places
from crdtrack.checks.compatibility.site import Site
from crdtrack.schema.objects.defaulting import apply_defaults
from crdtrack.schema.objects.validation import validate
from crdtrack.schema.objects.values import identity


def default_changes(owner: Site, name: str, field: Site) -> Iterator[Change]:
    """Of a field that both sides keep."""
    before, after = field.old.default, field.new.default
    if before is None and after is None:
        return
    change = transition("default", before, after)
    if after is None:
        text = f"{change}, so objects that leave the field out no longer get a value."
        found = field.change("default-removed", Impact.BREAKING, text)
        if name in owner.new.required:
            text = f"{change} from a required field, so objects without it are rejected."
            victims = owner.victims(partial(without, owner.old, name))
            find = partial(owner.witnesses.find, owner.place, victims)
            found = Change(found.rule, found.impact, text, found.path, found.field, find)
        yield found
    elif before is None:
        if name not in owner.old.required:
            text = (
                f"{change}, so objects that leave the field out now get a value; "
                "whether that changes their meaning cannot be decided."
            )
            yield field.change("default-added", Impact.UNDECIDED, text, "default")
    elif _filled_in(before, field.new) != _filled_in(after, field.new):
        text = f"{change}, so objects that leave the field out change their meaning."
        yield field.change("default-changed", Impact.BREAKING, text, "default")
    elif field.new.takes_null and not field.old.takes_null:
        text = (
            "`nullable` was added, so a null is kept where it used to get the default; "
            "whether a client sends one cannot be decided."
        )
        yield field.change("default-changed", Impact.UNDECIDED, text, "nullable")


def member_default_changes(site: Site) -> Iterator[Change]:
    """The default of a list's items or a map's values stands in only for a null."""
    before, after = site.old.default, site.new.default
    if before is None or site.old.takes_null:
        return
    change = transition("default", before, after)
    if after is None:
        text = f"{change}, so a null no longer gets a value."
        yield site.change("default-removed", Impact.BREAKING, text)
    elif _filled_in(before, site.new) != _filled_in(after, site.new):
        text = f"{change}, so a null changes its meaning."
        yield site.change("default-changed", Impact.BREAKING, text, "default")


def default_conflicts(site: Site) -> Iterator[Change]:
    """A new default can make an object fail a demand that has not changed."""
    old, new = site.old, site.new
    clauses = [junctor for junctor in new.junctors if junctor in old.junctors]
    for keyword in ("maxProperties", "enum"):
        clauses += [{keyword: each} for each in new.stated(keyword) if each in old.stated(keyword)]
    rules = [rule for rule in new.rules if rule in old.rules]
    if not (clauses or rules):
        return
    gained = [
        name
        for name, field in new.fields.items()
        if field.default is not None and old.default_of(name) is None
    ]
    deeper = list(_deeper_defaults(old, new))
    if not (gained or deeper):
        return

    def fails(value: Any) -> bool:
        return bool(validate(site.stored(value), {"allOf": clauses}, site.kubernetes))

    defaulted = {*gained, *(path.rpartition(".")[2] for path in deeper)}
    if not clauses and defaulted.isdisjoint(hints_of_shape(old).names) and old.rest is None:
        return
    victims = site.victims(partial(_objects_without, old, gained), fails, rules)
    if site.finds(victims):
        names = listed(gained + deeper)
        text = f"The new default of {names} makes objects invalid that were valid."
        yield site.change("default-conflicts", Impact.BREAKING, text, victims=victims)


def _deeper_defaults(old: Shape, new: Shape) -> Iterator[str]:
    for names, before, after in differing_places(old, new):
        for name, field in after.fields.items() if before is not old else ():
            if field.default is not None and before.default_of(name) is None:
                yield ".".join([*names, name])


def _objects_without(old: Shape, names: list[str], examples: Examples) -> Iterator[Any]:
    yield from (each for enum in old.stated("enum") for each in enum)
    most = old.sizes("object")[1]
    for name in names:
        size = int(most) if old.stated("maxProperties") else 0
        yield next(examples.objects(old, {name: ABSENT}, size=size))
    for name in names:
        yield from examples.objects(old, {name: ABSENT})
    yield from examples.likely(old)


def _filled_in(default: Any, shape: Shape) -> Any:
    """A default is itself defaulted, so `{}` can equal one that spells its fields out."""
    return identity(apply_defaults(default, shape.schema))

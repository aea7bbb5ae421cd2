"""Defaults that come, go or change, and the objects that a new one makes invalid."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from crdtrack.cel.limits import Budget
from crdtrack.checks.compatibility.changes import Change, Impact, listed, transition
from crdtrack.checks.compatibility.examples import ABSENT, Examples, without
from crdtrack.checks.compatibility.hints import hints_of_shape
from crdtrack.checks.compatibility.shape import (
    Answer,
    Shape,
    accepts,
    accepts_update,
    differing_places,
)
from crdtrack.checks.compatibility.witnesses import ComparedPlace
from crdtrack.schema.objects.pruning import apply_defaults
from crdtrack.schema.objects.validation import validate
from crdtrack.schema.objects.values import identity, shown

_NULL_IS_KEPT = (
    "`nullable` was added, so a null is kept where it used to get the default; "
    "whether a client sends one cannot be decided."
)


def default_changes(owner: ComparedPlace, name: str, field: ComparedPlace) -> Iterator[Change]:
    """Of a field that both sides keep."""
    before, after = field.old.default, field.new.default
    if before is None and after is None:
        return
    change = transition("default", before, after)
    report = partial(field.change, edit=(before, after))
    if after is None:
        text = f"{change}, so objects that leave the field out no longer get a value."
        found = report("default-removed", Impact.BREAKING, text)
        if name in owner.new.required:
            text = f"{change} from a required field, so objects without it are rejected."
            victims = owner.victims(partial(without, owner.old, name))
            find = partial(owner.witnesses.find, owner.place, victims)
            found = replace(found, text=text, find_witness=find)
        yield found
    elif before is None:
        if name not in owner.old.required:
            text = (
                f"{change}, so objects that leave the field out now get a value; "
                "whether that changes their meaning cannot be decided."
            )
            yield report("default-added", Impact.UNDECIDED, text, "default")
    elif _filled_in(before, field.new) != _filled_in(after, field.new):
        text = f"{change}, so objects that leave the field out change their meaning."
        yield report("default-changed", Impact.BREAKING, text, "default")
    elif field.new.takes_null and not field.old.takes_null:
        yield report("default-changed", Impact.UNDECIDED, _NULL_IS_KEPT, "nullable")


def member_default_changes(site: ComparedPlace) -> Iterator[Change]:
    """The default of a list's items or a map's values stands in only for a null."""
    before, after = site.old.default, site.new.default
    if site.old.takes_null or (before is None and after is None):
        return
    change = transition("default", before, after)
    if before is None:
        # A map drops a null that has no default. A list refuses it.
        is_in_map = site.place.name is not None
        if is_in_map and not site.new.takes_null and _takes_its_default(site, site.new) is False:
            text = f"{change}. It is not valid there, so a null that was dropped is now rejected."
            yield site.change("default-conflicts", Impact.BREAKING, text, "default", edit=after)
    elif after is None:
        text = f"{change}, so a null no longer gets a value."
        yield site.change("default-removed", Impact.BREAKING, text, edit=before)
    elif _filled_in(before, site.new) != _filled_in(after, site.new):
        text = f"{change}, so a null changes its meaning."
        yield site.change("default-changed", Impact.BREAKING, text, "default", edit=(before, after))
    elif site.new.takes_null:
        yield site.change(
            "default-changed", Impact.UNDECIDED, _NULL_IS_KEPT, "nullable", edit=after
        )


def invalid_defaults(site: ComparedPlace) -> Iterator[Change]:
    """The server admits a default without filling it in, and one inside a map without a look."""
    for name, after in site.new.fields.items():
        if after.default is None or site.old.default_of(name) is not None:
            continue
        if name in site.old.required or (is_valid := _takes_its_default(site, after)):
            continue
        field = site.at(site.place.of_field(name, site.old.field(name) or after), after)
        report = partial(field.change, "default-conflicts", keyword="default", edit=after.default)
        filled = shown(apply_defaults(after.default, after.schema), 100)
        change = f"Objects that leave the field out now get {filled}"
        victims = site.victims(partial(without, site.old, name))
        if is_valid is False and (site.is_plain or site.finds(victims)):
            found = report(Impact.BREAKING, f"{change}, which its own schema rejects.")
            yield replace(found, find_witness=partial(site.witnesses.find, site.place, victims))
        else:
            yield report(Impact.UNDECIDED, f"{change}; whether they stay valid cannot be decided.")


def _takes_its_default(site: ComparedPlace, shape: Shape) -> Answer:
    """In a new object, and in an update that leaves it alone."""
    value, kubernetes, budget = shape.default, site.kubernetes, Budget()
    return accepts(shape, value, kubernetes, budget) and accepts_update(
        shape, value, value, kubernetes, budget
    )


def default_conflicts(site: ComparedPlace) -> Iterator[Change]:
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
    change, edit = f"The new default of {listed(gained + deeper)}", sorted(gained + deeper)
    if site.finds(victims):
        text = f"{change} makes objects invalid that were valid."
        yield site.change("default-conflicts", Impact.BREAKING, text, victims=victims, edit=edit)
    elif gained and _may_overflow(old, new):
        text = f"{change} counts towards `maxProperties`; whether it always fits cannot be decided."
        yield site.change("default-conflicts", Impact.UNDECIDED, text, edit=edit)


def _may_overflow(old: Shape, new: Shape) -> bool:
    most = new.sizes("object")[1]
    possible = old.fields.keys() | {n for n in new.fields if new.default_of(n) is not None}
    return most in old.stated("maxProperties") and (old.rest is not None or len(possible) > most)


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

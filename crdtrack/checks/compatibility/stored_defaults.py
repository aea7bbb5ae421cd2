"""Defaults on which a served version and a stored one newly disagree.

In an update, `self` has the defaults of the version that is written, and `oldSelf` those of the
version that was stored. If only one has a default, `self == oldSelf` fails though nothing changed.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from crdtrack.checks.compatibility.changes import Change, Impact
from crdtrack.checks.compatibility.examples import without
from crdtrack.checks.compatibility.expressions import Rule, is_transition
from crdtrack.checks.compatibility.reads import Depth, Steps, reads, shape_at
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.checks.compatibility.witnesses import ComparedPlace
from crdtrack.schema.objects.pruning import apply_defaults
from crdtrack.schema.objects.values import same, shown


def uneven_defaults(
    root: ComparedPlace, was_stored: Shape, stored: Shape, storage: str
) -> Iterator[Change]:
    """`root` pairs the old and new served version. The shapes are the old and new stored one."""
    for steps, field, defaults in _newly_uneven(root, was_stored, stored, ()):
        # The field's own rules compare it only if both sides have it.
        holders = range(len(steps) + (None not in defaults))
        rules = (rule for depth in holders for rule in _rules_reading(root.new, steps, depth))
        if rule := next(rules, None):
            yield _conflict(field, rule, defaults, storage)


def _conflict(field: ComparedPlace, rule: Rule, defaults: list[Any], storage: str) -> Change:
    own, other = ("no default" if each is None else shown(each, 100) for each in defaults)
    change = (
        f"Left out, the field gets {own} in a request and {other} in an object stored as "
        f"{shown(storage)}, so the rule {rule.quoted}"
    )
    report = partial(field.change, "default-conflicts", edit=(storage, *defaults))
    holder, name = field.place.parent, field.place.name
    if holder and name:
        search = field.at(holder, field.new).victims(partial(without, holder.old, name))
        if field.witnesses.refuses_unchanged(rule, holder, search):
            found = report(Impact.BREAKING, f"{change} rejects an update that changes nothing.")
            return replace(found, is_about_updates=True)
    text = f"{change} sees a change where none was made; whether it minds cannot be decided."
    return replace(report(Impact.UNDECIDED, text), is_about_updates=True)


def _newly_uneven(
    site: ComparedPlace, was_stored: Shape, stored: Shape, steps: Steps
) -> Iterator[tuple[Steps, ComparedPlace, list[Any]]]:
    """Each such field, with its served and its stored default."""
    old, new = site.old, site.new
    is_unchanged = (old.schema, was_stored.schema) == (new.schema, stored.schema)
    if is_unchanged or new.schema == stored.schema:
        return
    for name in new.fields | stored.fields | old.fields:
        if not (after := new.field(name)):
            continue
        before, to_field = old.field(name), (*steps, name if name in new.fields else None)
        field = site.at(site.place.of_field(name, before or after), after)
        defaults = [_default(each, name) for each in (new, stored)]
        is_new = not same(defaults, [_default(each, name) for each in (old, was_stored)])
        is_always_sent = name in old.required and old.default_of(name) is None
        if is_new and not same(*defaults) and not is_always_sent:
            yield to_field, field, defaults
        if before and (inner := stored.field(name)):
            yield from _newly_uneven(field, was_stored.field(name) or old.anything, inner, to_field)
    if old.rest and new.rest and stored.rest:
        rest = site.at(site.place.of_rest(old.rest, new), new.rest)
        yield from _newly_uneven(rest, was_stored.rest or old.anything, stored.rest, (*steps, None))
    if "items" in new.schema:
        items = site.at(site.place.of_items(), new.items)
        yield from _newly_uneven(items, was_stored.items, stored.items, (*steps, None))


def _default(holder: Shape, name: str) -> Any:
    field = holder.fields.get(name)
    return apply_defaults(field.default, field.schema) if field else None


def _rules_reading(root: Shape, steps: Steps, depth: int) -> Iterator[Rule]:
    """The rules on `oldSelf`, so far down the steps, that read the value at their end."""
    rest = steps[depth:]
    if holder := shape_at(root, steps[:depth]):
        for rule in holder.rules:
            if is_transition(rule.expr) and any(
                read.steps[: len(rest)] == rest
                or (read.depth is Depth.WHOLE and rest[: len(read.steps)] == read.steps)
                for read in reads(rule.expr, holder)
            ):
                yield rule

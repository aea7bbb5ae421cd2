"""Fields on which a served version and a stored one newly disagree.

In an update, `self` has the defaults of the version that is written, and `oldSelf` those of the
version that was stored. If only one has a default, `self == oldSelf` fails though nothing changed.
And a field that is new to a version may have a value in storage already, which its schema now sees.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from crdtrack.checks.compatibility.changes import Change, Impact
from crdtrack.checks.compatibility.examples import without
from crdtrack.checks.compatibility.expressions import Rule, is_transition
from crdtrack.checks.compatibility.reads import Depth, Steps, reads, shape_at
from crdtrack.checks.compatibility.schemas import schema_changes
from crdtrack.checks.compatibility.shape import JUNCTORS, Shape
from crdtrack.checks.compatibility.witnesses import ComparedPlace
from crdtrack.schema.objects.pruning import apply_defaults
from crdtrack.schema.objects.values import same, shown

_OF_FIELDS = ("maxProperties", "enum", *JUNCTORS)
_NOTHING = Shape({})


class _Uneven(NamedTuple):
    steps: Steps
    field: ComparedPlace
    defaults: list[Any]
    """The served one and the stored one."""
    defaults_differ: bool
    held: Shape | None
    """What a stored object may have there, if the served version used to prune it."""
    is_counted: bool
    """The served object limits which fields it has, in a way that the stored one did not."""


def uneven_fields(
    root: ComparedPlace, was_stored: Shape, stored: Shape, storage: str
) -> Iterator[Change]:
    """`root` pairs the old and new served version. The shapes are the old and new stored one."""
    for each in _newly_uneven(root, was_stored, stored, ()):
        depths = range(len(each.steps))
        above = [rule for depth in depths for rule in _rules_reading(root.new, each.steps, depth)]
        own = [rule for rule in each.field.new.rules if is_transition(rule.expr)]
        # The field's own rules compare it only if both sides have it.
        compared = [r for r in above if is_transition(r.expr)] + own * (None not in each.defaults)
        if each.defaults_differ and compared:
            yield _conflict(each.field, compared[0], each.defaults, storage)
        elif each.held:
            yield from _revelation(each, each.held, above, storage)


def _revelation(found: _Uneven, held: Shape, above: list[Rule], storage: str) -> Iterator[Change]:
    """A client now reads the stored value, and sends it back or leaves it out."""
    field = found.field
    on_updates = (rule for rule in field.new.rules_within if is_transition(rule.expr))
    from_storage = schema_changes(field.at(replace(field.place, old=held), field.new))
    if rule := next(chain(above, on_updates), None):
        name, judge, edit = "rule-changed", f"the rule {rule.quoted}", rule.text.split()
    elif found.is_counted or any(each.impact is not Impact.COMPATIBLE for each in from_storage):
        name, judge, edit = "field-constrained", "a narrower schema", []
    else:
        return
    text = (
        f"The field is new here, but an object stored as {shown(storage)} may have it, so "
        f"{judge} now sees it; whether that rejects an update cannot be decided."
    )
    change = field.change(name, Impact.UNDECIDED, text, edit=(storage, edit))
    yield replace(change, is_about_updates=True, is_ratcheted=False)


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
) -> Iterator[_Uneven]:
    old, new = site.old, site.new
    is_unchanged = (old.schema, was_stored.schema) == (new.schema, stored.schema)
    if is_unchanged or (old.schema, new.schema) == (was_stored.schema, stored.schema):
        return
    is_counted = any(new.stated(key) not in ([], was_stored.stated(key)) for key in _OF_FIELDS)
    for name in new.fields | stored.fields | old.fields:
        if not (after := new.field(name)):
            continue
        before, to_field = old.field(name), (*steps, name if name in new.fields else None)
        field = site.at(site.place.of_field(name, before or after), after)
        defaults = [_default(each, name) for each in (new, stored)]
        is_as_before = before and same(defaults, [_default(s, name) for s in (old, was_stored)])
        is_always_sent = name in old.required and old.default_of(name) is None
        differ = not (is_as_before or is_always_sent or same(*defaults))
        was, inner = was_stored.field(name), stored.field(name)
        by_default = inner if differ and defaults[1] is not None else None
        held = (was or by_default) if inner and not before else None
        if differ or held:
            yield _Uneven(to_field, field, defaults, differ, held, is_counted)
        if before and inner:
            yield from _newly_uneven(field, was or _NOTHING, inner, to_field)
    if old.rest and new.rest and stored.rest:
        rest = site.at(site.place.of_rest(old.rest, new), new.rest)
        yield from _newly_uneven(rest, was_stored.rest or _NOTHING, stored.rest, (*steps, None))
    if "items" in new.schema:
        items = site.at(site.place.of_items(), new.items)
        yield from _newly_uneven(items, was_stored.items, stored.items, (*steps, None))


def _default(holder: Shape, name: str) -> Any:
    field = holder.fields.get(name)
    return apply_defaults(field.default, field.schema) if field else None


def _rules_reading(root: Shape, steps: Steps, depth: int) -> Iterator[Rule]:
    """The rules, so far down the steps, that read the value at their end."""
    rest = steps[depth:]
    if holder := shape_at(root, steps[:depth]):
        for rule in holder.rules:
            if any(
                read.steps[: len(rest)] == rest
                or (read.depth is Depth.WHOLE and rest[: len(read.steps)] == read.steps)
                for read in reads(rule.expr, holder)
            ):
                yield rule

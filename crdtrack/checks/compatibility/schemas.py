"""Walking two schemas side by side: their fields, and list and map types."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from crdtrack.checks.compatibility.changes import (
    DESCRIPTION_CHANGED,
    Change,
    Impact,
    as_edit,
    listed,
    transition,
)
from crdtrack.checks.compatibility.defaults import (
    default_changes,
    default_conflicts,
    invalid_defaults,
    member_default_changes,
)
from crdtrack.checks.compatibility.examples import (
    ABSENT,
    Examples,
    finite_values,
    with_unknown_field,
)
from crdtrack.checks.compatibility.expressions import as_keywords
from crdtrack.checks.compatibility.hints import Hints
from crdtrack.checks.compatibility.junctors import junctor_changes
from crdtrack.checks.compatibility.moves import conditions_above, was_refused_above
from crdtrack.checks.compatibility.narrowing import Narrowing, Narrowings
from crdtrack.checks.compatibility.nulls import null_changes
from crdtrack.checks.compatibility.proofs import clause_holds
from crdtrack.checks.compatibility.rules import kept_rule_changes, rule_changes
from crdtrack.checks.compatibility.shape import KINDS, Shape
from crdtrack.checks.compatibility.witnesses import ComparedPlace
from crdtrack.schema.crd import EMBEDDED, LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVE, VALIDATIONS
from crdtrack.schema.objects.validation import duplicates
from crdtrack.schema.objects.values import identity, same

_PROSE = ("description", "title", "example", "externalDocs")
_REPORTED_APART = {*_PROSE, "properties", "items", "additionalProperties", "allOf", VALIDATIONS}
_NOT_A_DEMAND = {*_PROSE, "properties", "items", "additionalProperties"}
_MERGES = "so server-side apply merges it differently; whether a client minds cannot be decided."


def schema_changes(site: ComparedPlace) -> Iterator[Change]:
    old, new = site.old, site.new
    prunes_alike = (old.unpruned, old.preserves) == (new.unpruned, new.preserves)
    if prunes_alike and old.is_nullable == new.is_nullable and same(old.schema, new.schema):
        return
    if new.schema.get(EMBEDDED) and not old.schema.get(EMBEDDED) and "object" in old.kinds:
        yield from _newly_embedded(site)
        old = replace(old, schema=old.schema | {EMBEDDED: True})
        site = site.at(replace(site.place, old=old), new)
    own = [] if same(_demands(old), _demands(new)) else list(_own_changes(site))
    yield from own
    if any(change.rule == "type-changed" for change in own) and not set(old.kinds) & set(new.kinds):
        return
    yield from _remarks(site, own)
    yield from kept_rule_changes(site)
    yield from null_changes(site)
    if "object" in old.kinds and "object" in new.kinds:
        yield from _object_changes(site)
    has_items = "array" in old.kinds and "array" in new.kinds and old.sizes("array")[1] > 0
    if has_items and (old.stated("items") or new.stated("items")):
        yield from _member_changes(site.at(site.place.of_items(), new.items))


def _member_changes(site: ComparedPlace) -> Iterator[Change]:
    """Of a list's items or a map's values."""
    yield from member_default_changes(site)
    yield from schema_changes(site)


def _demands(shape: Shape) -> list[Any]:
    return [shape.takes_null, {k: v for k, v in shape.schema.items() if k not in _NOT_A_DEMAND}]


def _own_changes(site: ComparedPlace) -> Iterator[Change]:
    old, new = site.old, site.new
    narrowings = list(Narrowings(old, new, site.kubernetes))
    for narrowing in _beyond_rules_above(site, narrowings):
        yield from _judged(site, narrowing)
    retyped = any(narrowing.rule == "type-changed" for narrowing in narrowings)
    if retyped and not set(old.kinds) & set(new.kinds):
        return
    # Where null was only one of any values, the new type says it all.
    if old.takes_null and not new.takes_null and not (retyped and old.kinds == KINDS):
        text = "Null is no longer allowed, so it is dropped or rejected."
        yield site.change("nullable-removed", Impact.BREAKING, text, victims=lambda _: [None])
    if "array" in old.kinds:
        yield from list_changes(site)
    yield from map_changes(site)
    yield from junctor_changes(site)
    yield from rule_changes(site)


def _beyond_rules_above(site: ComparedPlace, narrowings: list[Narrowing]) -> list[Narrowing]:
    """Without those that old rules further up demanded already."""
    if not (narrowings and (above := conditions_above(site))):
        return narrowings
    old, new, kubernetes = site.old, site.new, site.kubernetes
    # A new field's default can take a map past the size that a rule allowed.
    as_before = above if new.fields.keys() <= old.fields.keys() else []
    keywords = filter(None, (as_keywords(each, old.schema) for each in as_before))
    ruled = replace(old, schema=old.schema | {"allOf": [*old.schema.get("allOf", ()), *keywords]})
    left = Narrowings(ruled, new, kubernetes)
    return [each for each in left if not clause_holds(each.clause, old, new, kubernetes, above)]


def _judged(site: ComparedPlace, narrowing: Narrowing) -> Iterator[Change]:
    rejects = partial(Narrowings(site.old, site.new, site.kubernetes).rejects, narrowing.clause)
    victims, edit = site.victims(narrowing.search, rejects), _edit_of(site, narrowing)
    is_hit = (narrowing.certain and site.is_plain) or site.finds(victims)
    if is_hit and not was_refused_above(site, victims):
        text = f"{narrowing.change}, which rejects {narrowing.victims}."
        change = site.change(
            narrowing.rule, Impact.BREAKING, text, narrowing.keyword, victims, edit
        )
    elif clause_holds(narrowing.clause, site.old, site.new, site.kubernetes):
        return
    else:
        text = f"{narrowing.change}; whether that rejects an old value cannot be decided."
        change = site.change(narrowing.rule, Impact.UNDECIDED, text, narrowing.keyword, edit=edit)
    if narrowing.field is not None:
        field = site.place.of_field(narrowing.field, site.old.fields.get(narrowing.field, site.old))
        change = replace(change, path=field.path, shared_by=field.traits)
    yield change


def _edit_of(site: ComparedPlace, narrowing: Narrowing) -> Any:
    """Without what can change around it: other required fields, an enum's order or gains."""
    if narrowing.keyword == "required":
        return None
    before = site.old.stated(narrowing.keyword)
    if narrowing.keyword == "enum":
        allowed = narrowing.clause["enum"]
        values = _missing(before[0], allowed) if before else allowed
        return bool(before), sorted(map(as_edit, values))
    return before, narrowing.clause


def _remarks(site: ComparedPlace, reported: list[Change]) -> Iterator[Change]:
    """What else differs, and does no harm."""
    old, new = site.old.schema, site.new.schema
    if any(old.get(keyword) != new.get(keyword) for keyword in _PROSE):
        text, edit = "The description changed.", list(map(new.get, _PROSE))
        yield site.change(DESCRIPTION_CHANGED, Impact.COMPATIBLE, text, edit=edit)
    if any(change.impact is not Impact.COMPATIBLE for change in reported):
        return
    for keyword in old | new:
        before, after = old.get(keyword), new.get(keyword)
        # Defaults, and keywords that stop keeping fields, are judged with the object.
        judged_elsewhere = keyword == "default" or (keyword in (PRESERVE, EMBEDDED) and not after)
        if same(before, after) or keyword in _REPORTED_APART or judged_elsewhere:
            continue
        texts = [transition(keyword, before, after)]
        if keyword in ("enum", "required") and before and after:
            sides = (("gained", after, before), ("lost", before, after))
            moves = [(verb, _missing(values, others)) for verb, values, others in sides]
            texts = [f"`{keyword}` {verb} {listed(values)}" for verb, values in moves if values]
        for text in texts:
            edit = [text, before, after]
            yield site.change("keyword-changed", Impact.COMPATIBLE, f"{text}.", keyword, edit=edit)


def _missing(values: list[Any], others: list[Any]) -> list[Any]:
    known = set(map(identity, others))
    return [value for value in values if identity(value) not in known]


def _newly_embedded(site: ComparedPlace) -> Iterator[Change]:
    victims = site.victims(lambda examples: examples.objects(site.old, {"kind": ABSENT}))
    if {"apiVersion", "kind"} <= set(site.old.required):
        text = (
            "The object became an embedded resource, so its `apiVersion`, `kind` and `metadata` "
            "are validated; whether old values pass cannot be decided."
        )
        yield site.change("embedded-resource-added", Impact.UNDECIDED, text, EMBEDDED)
    else:
        text = "The object became an embedded resource, which needs `apiVersion` and `kind`."
        yield site.change("embedded-resource-added", Impact.BREAKING, text, EMBEDDED, victims)


def _object_changes(site: ComparedPlace) -> Iterator[Change]:
    old, new = site.old, site.new
    if old.sizes("object")[1] > 0:
        for name, before in old.fields.items():
            yield from _old_field_changes(site, name, before)
        for name, after in new.fields.items():
            if name not in old.fields:
                yield from _new_field_changes(site, name, after)
        yield from _rest_changes(site)
        yield from invalid_defaults(site)
    yield from default_conflicts(site)


def _old_field_changes(site: ComparedPlace, name: str, before: Shape) -> Iterator[Change]:
    after = site.new.field(name)
    field = site.at(site.place.of_field(name, before), after or before)
    if after is None:
        fate = "rejected" if site.new.rejects_unknown_fields else "pruned"
        text = f"The field was removed, so its value is {fate}."
        victims = field.victims(lambda examples: examples.likely(before))
        yield field.change("field-removed", Impact.BREAKING, text, victims=victims)
        return
    yield from default_changes(site, name, field)
    if name in site.new.fields:
        yield from schema_changes(field)
        return
    text = "The field is no longer declared, and is kept as an unknown one."
    harms = _harms(field)
    yield from harms or [field.change("keyword-changed", Impact.COMPATIBLE, text)]


def _new_field_changes(site: ComparedPlace, name: str, after: Shape) -> Iterator[Change]:
    before = site.old.rest
    field = site.at(site.place.of_field(name, before or after), after)
    harms = _harms(field) if before else []
    if not harms:
        yield field.change("field-added", Impact.COMPATIBLE, "The field was added.")
    elif not field.old.is_anything:
        yield from harms
    elif site.old.unpruned and "properties" in site.old.schema and PRESERVE not in site.old.schema:
        # Its author listed the fields; only the default of v1beta1 kept others.
        text = (
            "The field was added where unknown fields were kept unchecked; "
            "whether an object already uses its name cannot be decided."
        )
        yield _in_place_of(harms, field.change("field-constrained", Impact.UNDECIDED, text))
    else:
        text = "The field could hold anything, and now has a schema that rejects or prunes values."
        yield _in_place_of(harms, field.change("field-constrained", harms[0].impact, text))


def _harms(site: ComparedPlace) -> list[Change]:
    harms = [change for change in schema_changes(site) if change.impact is not Impact.COMPATIBLE]
    return sorted(harms, key=lambda change: change.impact is not Impact.BREAKING)


def _in_place_of(details: list[Change], summary: Change) -> Change:
    edit = as_edit(
        sorted((each.rule, each.path.removeprefix(summary.path), each.edit) for each in details)
    )
    return replace(summary, find_witness=details[0].find_witness, edit=edit)


def _rest_changes(site: ComparedPlace) -> Iterator[Change]:
    old, new = site.old, site.new
    if old.rest is None:
        return
    if new.rest is not None:
        if "additionalProperties" in old.schema or "additionalProperties" in new.schema:
            yield from _member_changes(site.at(site.place.of_rest(old.rest, new), new.rest))
        return
    values = finite_values(old, site.kubernetes)
    if values is not None and all(
        set(each) <= set(new.fields) for each in values if isinstance(each, dict)
    ):
        return
    victims = site.victims(partial(with_unknown_field, old, new))
    if new.rejects_unknown_fields:
        text = "Fields that are not declared were kept, and are now rejected."
        yield site.change("unknown-fields-rejected", Impact.BREAKING, text, victims=victims)
    elif not (old.unpruned and not new.unpruned and _is_covered_by_root(site)):
        text = "Fields that are not declared were kept, and are now pruned."
        if site.place.parent is None and old.unpruned:
            text = "The CRD no longer preserves unknown fields, so they are pruned at every level."
        yield site.change("unknown-fields-pruned", Impact.BREAKING, text, victims=victims)


def _is_covered_by_root(site: ComparedPlace) -> bool:
    """When a CRD starts pruning, only free-form objects get a finding beside the root's."""
    if site.place.parent is None or not site.old.schema.get("properties"):
        return False
    stated = site.old.schema.keys() & {PRESERVE, "additionalProperties"}
    return not stated and not site.witnesses.new_root_preserves


def list_changes(site: ComparedPlace) -> Iterator[Change]:
    old, new = site.old, site.new
    before, after = _list_type(old), _list_type(new)
    if before != after:
        keyword = LIST_TYPE
        change = transition(keyword, before, after)
    elif set(old.list_keys or ()) != set(new.list_keys or ()):
        keyword = LIST_KEYS
        change = transition(keyword, old.list_keys, new.list_keys)
    elif old.list_keys is None and new.list_keys is not None:
        keyword = "uniqueItems"
        change = transition(keyword, None, True)
    else:
        return
    report = partial(site.change, edit=(change, new.list_keys))
    if _may_repeat(old, new):
        victims = site.victims(partial(_lists_with_twins, old, new), partial(_has_twins, site))
        if (site.is_plain or site.finds(victims)) and not was_refused_above(site, victims):
            twins = "items with the same keys" if new.list_keys else "repeated items"
            text = f"{change}, so lists with {twins} are rejected."
            yield report("duplicates-rejected", Impact.BREAKING, text, keyword, victims)
        else:
            text = f"{change}; whether an old list could hold duplicates cannot be decided."
            yield report("duplicates-rejected", Impact.UNDECIDED, text, keyword)
    elif keyword != "uniqueItems":
        yield report("merge-changed", Impact.UNDECIDED, f"{change}, {_MERGES}", keyword)


def map_changes(site: ComparedPlace) -> Iterator[Change]:
    before, after = (shape.schema.get(MAP_TYPE, "granular") for shape in (site.old, site.new))
    if before != after:
        text = f"{transition(MAP_TYPE, before, after)}, {_MERGES}"
        yield site.change("merge-changed", Impact.UNDECIDED, text, MAP_TYPE, edit=after)


def _list_type(shape: Shape) -> str:
    return str(shape.schema.get(LIST_TYPE, "atomic"))


def _may_repeat(old: Shape, new: Shape) -> bool:
    """Whether two items of an old list can be the same to the new one."""
    if new.list_keys is None or old.sizes("array")[1] < 2:
        return False
    if old.list_keys is None:
        return True
    if not new.list_keys:
        return False
    telling = old.list_keys or (old.items.fields if old.items.rest is None else None)
    return telling is None or not set(telling) <= set(new.list_keys)


def _lists_with_twins(old: Shape, new: Shape, examples: Examples) -> Iterator[list[Any]]:
    others = tuple(
        name for name in old.list_keys or old.items.fields if name not in (new.list_keys or ())
    )
    for item in examples.some(old.items):
        for twin in examples.some(old.items, 8, Hints(others)):
            yield from examples.lists(old, 2, [item, twin])


def _has_twins(site: ComparedPlace, items: list[Any]) -> bool:
    stored = site.stored(items)
    return any(duplicates(stored, site.new.schema)) or len(set(map(identity, stored))) < len(stored)

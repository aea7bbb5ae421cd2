"""A null used to be dropped or defaulted before validation. Once kept, it can fail a keyword.

There is no witness, since the old CRD does not store such an object whole.
"""

from collections.abc import Iterator
from typing import NamedTuple

from crdtrack.checks.compatibility.changes import Change, Impact
from crdtrack.checks.compatibility.hints import hints_of_clauses
from crdtrack.checks.compatibility.reads import keeps_more_nulls
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.checks.compatibility.witnesses import ComparedPlace
from crdtrack.schema.crd import Schema
from crdtrack.schema.objects.values import shown
from crdtrack.schema.walk import Node, walk

_UNKNOWN = "whether a client sends one cannot be decided."


class _Member(NamedTuple):
    names: tuple[str, ...]
    """A field's name; none for a list's items or a map's values."""
    old: Shape
    new: Shape
    may_be_absent: bool


def null_changes(site: ComparedPlace) -> Iterator[Change]:
    old, new, place = site.old, site.new, site.place
    if new.is_nullable and not new.takes_null and place.parent:
        may_be_absent = place.name is not None and place.name not in place.parent.old.required
        if _replaces_null(old, may_be_absent=may_be_absent):
            text = f"A null used to be dropped or defaulted, and now fails `enum`; {_UNKNOWN}"
            yield site.change("enum-narrowed", Impact.UNDECIDED, text, "nullable", edit="null")
    if new.stated("enum") and _kept_nulls(old, new):
        text = f"A null inside used to be dropped or defaulted, and `enum` now sees it; {_UNKNOWN}"
        yield site.change("enum-narrowed", Impact.UNDECIDED, text, "enum", edit="null inside")
    if new.stated("maxProperties") and _nulls_may_overflow(old, new):
        text = (
            f"A null value used to be dropped, and now counts towards `maxProperties`; {_UNKNOWN}"
        )
        yield site.change("bound-tightened", Impact.UNDECIDED, text, "maxProperties", edit="null")
    for junctor in new.junctors:
        yield from _under_junctor(site, junctor)


def _replaces_null(shape: Shape, *, may_be_absent: bool) -> bool:
    """With its default, or with nothing."""
    is_kept = shape.is_nullable or shape.unpruned
    return not is_kept and (may_be_absent or shape.default is not None)


def _members(old: Shape, new: Shape) -> Iterator[_Member]:
    for name in old.fields | new.fields:
        if (before := old.field(name)) and (after := new.field(name)):
            yield _Member((name,), before, after, name not in old.required)
    if old.rest and new.rest:
        yield _Member((), old.rest, new.rest, may_be_absent=True)
    if "items" in old.schema and "array" in new.kinds:
        yield _Member((), old.items, new.items, may_be_absent=False)


def _kept_nulls(old: Shape, new: Shape) -> list[tuple[str, ...]]:
    """The fields that lead to each place further down where a null now stays."""
    if old.is_anything or old.schema == new.schema:
        return []
    found = []
    for names, before, after, may_be_absent in _members(old, new):
        if after.takes_null and _replaces_null(before, may_be_absent=may_be_absent):
            found.append(names)
        found += [names + deeper for deeper in _kept_nulls(before, after)]
    return list(dict.fromkeys(found))


def _nulls_may_overflow(old: Shape, new: Shape) -> bool:
    has_room = new.rest is None and len(new.fields) <= new.sizes("object")[1]
    return not has_room and any(
        each.may_be_absent and keeps_more_nulls(each.old, each.new)
        # A new default of a declared field is counted with the other defaults.
        for each in _members(old, new)
        if each.new.takes_null or each.new is new.rest
    )


def _under_junctor(site: ComparedPlace, junctor: Schema) -> Iterator[Change]:
    """A null that is kept makes its field present."""
    if _only_asks_for_fields(junctor) or not (kept := _kept_nulls(site.old, site.new)):
        return
    (keyword,) = junctor
    named, sees_all = set(hints_of_clauses([junctor]).names), _sees_unnamed_fields(junctor)
    for names in kept:
        if sees_all or (names and named.issuperset(names)):
            text = (
                f"{shown('.'.join(names)) if names else 'A member'} became nullable, so "
                f"`{keyword}` sees a null that used to be dropped; {_UNKNOWN}"
            )
            yield site.change("junctor-narrowed", Impact.UNDECIDED, text, keyword, edit=names)


def _only_asks_for_fields(junctor: Schema) -> bool:
    return "anyOf" in junctor and all(each.keys() <= {"required"} for each in junctor["anyOf"])


def _sees_unnamed_fields(junctor: Schema) -> bool:
    """It counts fields, goes through items, or compares whole objects or lists."""
    return any(
        node.schema.keys() & {"minProperties", "maxProperties"}
        or "enum" in node.schema.get("items", ())
        or any(isinstance(member, dict | list) for member in node.schema.get("enum", ()))
        for node in walk(Node(junctor), clauses=True)
    )

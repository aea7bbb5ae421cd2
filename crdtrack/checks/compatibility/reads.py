"""Which values a rule reads, and whether the new schema shows them to it in another way.

The same JSON can look different: `9s < 10s` holds of durations and not of strings, `3 / 2 == 1`
only of integers, and a null that used to be dropped makes a map larger.
"""

from collections.abc import Iterator
from enum import IntEnum, StrEnum, auto
from typing import NamedTuple

from crdtrack.cel.limits import Budget
from crdtrack.checks.compatibility.expressions import (
    OLD_SELF,
    RETYPING_FORMATS,
    SELF,
    Expr,
    Rule,
    descendants,
    parse,
)
from crdtrack.checks.compatibility.shape import Shape, differing_places, rule_passes
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE
from crdtrack.schema.objects.pruning import apply_defaults

Steps = tuple[str | None, ...]
"""The way down from a place: a field's name, or None for a list's item or a map's value."""
_Scope = dict[str, Steps | None]

UNCHANGED = Rule("self == oldSelf", parse("self == oldSelf"), "", optional_old_self=False)
_LOOPS = ("all", "exists", "exists_one", "existsOne", "filter", "map")


class Depth(IntEnum):
    PRESENCE = auto()
    MEMBERS = auto()
    """It picks, counts or goes through what the value holds."""
    WHOLE = auto()


class Read(NamedTuple):
    steps: Steps
    depth: Depth


class Novelty(StrEnum):
    """What a rule now sees."""

    TYPE = "values of another type"
    NULLS = "nulls that used to be dropped or defaulted"
    FIELDS = "other fields in the objects that it compares"
    LIST_TYPE = "lists of another type"


def reads(expr: Expr, shape: Shape) -> list[Read]:
    """A value that goes into anything but a selection, a count or a loop is read whole."""
    found: list[Read] = []

    def read(each: Expr, scope: _Scope, depth: Depth) -> Steps | None:
        if (steps := place(each, scope)) is not None:
            found.append(Read(steps, depth))
        return steps

    def place(each: Expr, scope: _Scope) -> Steps | None:
        """Of the value that it gives, if that is one of the object's own."""
        op, args, name = each.op, each.args, each.name
        if op == "name":
            return scope.get(name)
        if op in ("select", ".?"):
            # The server selects from an optional `oldSelf` without its schema.
            depth = Depth.WHOLE if (op, args[0]) == (".?", OLD_SELF) else Depth.MEMBERS
            return _inside(shape, read(args[0], scope, depth), name)
        if op in ("[", "[?"):
            read(args[1], scope, Depth.WHOLE)
            return _inside(shape, read(args[0], scope, Depth.MEMBERS), None)
        if op == "method" and name == "value":
            return place(args[0], scope)
        if (op, name) in (("call", "has"), ("method", "hasValue")) and args:
            read(args[0], scope, Depth.PRESENCE)
        elif (op, name) == ("method", "size"):
            read(args[0], scope, Depth.MEMBERS)
        elif op == "method" and name in _LOOPS and len(args) == 3:
            over = read(args[0], scope, Depth.MEMBERS)
            is_list = over is not None and (at := shape_at(shape, over)) and "items" in at.schema
            member = _inside(shape, over, None) if is_list else None
            read(args[2], scope | {args[1].name: member}, Depth.WHOLE)
            return over if is_list and name == "filter" else None
        else:
            for argument in args:
                read(argument, scope, Depth.WHOLE)
        return None

    read(expr, {SELF.name: (), OLD_SELF.name: ()}, Depth.WHOLE)
    return list(dict.fromkeys(found))


def _inside(root: Shape, steps: Steps | None, name: str | None) -> Steps | None:
    if steps is None or (holder := shape_at(root, steps)) is None:
        return None
    return (*steps, name if name in holder.fields else None)


def shape_at(shape: Shape, steps: Steps) -> Shape | None:
    for step in steps:
        member = shape.items if "items" in shape.schema else shape.rest
        if (inner := member if step is None else shape.field(step)) is None:
            return None
        shape = inner
    return shape


def novelties(expr: Expr, old: Shape, new: Shape, kubernetes: KubernetesVersion) -> list[Novelty]:
    """Of the changes that loosen a schema. The others are reported as breaks in any case."""
    is_dynamic = any((each.op, each.name) == ("call", "dyn") for each in descendants(expr))
    found: set[Novelty] = set()
    for steps, depth in reads(expr, new):
        before, after = shape_at(old, steps), shape_at(new, steps)
        if before and after and depth is Depth.MEMBERS:
            found.update(_in_members(before, after))
        elif before and after and depth is Depth.WHOLE:
            for _, was, now in differing_places(before, after):
                found.update(_in_members(was, now), _in_whole(was, now))
                if any(is_dynamic or _is_odd(each, kubernetes) for each in _new_defaults(was, now)):
                    found.add(Novelty.FIELDS)
    return [each for each in Novelty if each in found]


def keeps_more_nulls(old: Shape, new: Shape) -> bool:
    """Of a map's values: a null was dropped, and now stays or gets a default."""
    return (
        not old.takes_null and old.default is None and (new.takes_null or new.default is not None)
    )


def _in_members(old: Shape, new: Shape) -> Iterator[Novelty]:
    # A type that only narrows may lose no value, and then has no finding of its own.
    if set(old.kinds).isdisjoint(new.kinds):
        return
    if _type_in_rules(old) != _type_in_rules(new):
        yield Novelty.TYPE
    if old.rest and new.rest and keeps_more_nulls(old.rest, new.rest):
        yield Novelty.NULLS
    for was, now in ((old.rest, new.rest), (old.items, new.items)):
        if was and now and was.default is not None and now.takes_null and not was.takes_null:
            yield Novelty.NULLS


def _in_whole(old: Shape, new: Shape) -> Iterator[Novelty]:
    if old.kinds == ("array",) == new.kinds:
        if _list_type(old) != _list_type(new):
            yield Novelty.LIST_TYPE
    elif old.kinds == ("object",) == new.kinds:
        kept = old.fields.keys() & new.fields.keys()
        if any(new.fields[name].takes_null and not old.fields[name].takes_null for name in kept):
            yield Novelty.NULLS
        # A field that is kept without being declared is compared as JSON, null or not.
        if (
            (new.preserves and not old.preserves)
            or (new.rest and old.fields.keys() - kept)
            or (old.rest and new.fields.keys() - kept)
            or (old.schema.get(EMBEDDED) and not new.schema.get(EMBEDDED))
        ):
            yield Novelty.FIELDS


def _type_in_rules(shape: Shape) -> object:
    """A string or an integer stays what it is when its field takes both."""
    stated, format_ = shape.schema.get("type"), shape.schema.get("format")
    if stated == "string" and format_ in RETYPING_FORMATS:
        return format_
    if stated in ("string", "integer") or shape.schema.get(INT_OR_STRING):
        return INT_OR_STRING
    # A map's keys are not escaped as fields are, and a null in it counts as present.
    return stated, isinstance(shape.schema.get("additionalProperties"), dict)


def _list_type(shape: Shape) -> object:
    return shape.schema.get(LIST_TYPE, "atomic"), set(shape.schema.get(LIST_KEYS, ()))


def _new_defaults(old: Shape, new: Shape) -> list[Shape]:
    """Every old object gains the same value, so two that were equal usually stay so.

    `stored_fields` judges the updates in which another version defaults `oldSelf`.
    """
    added = (field for name, field in new.fields.items() if name not in old.fields)
    return [field for field in added if field.default is not None]


def _is_odd(field: Shape, kubernetes: KubernetesVersion) -> bool:
    """Its default differs from itself, as a set of dates does."""
    value = apply_defaults(field.default, field.schema)
    return rule_passes(UNCHANGED, value, field, kubernetes, Budget(), value) is False

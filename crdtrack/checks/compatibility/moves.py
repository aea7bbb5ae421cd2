"""Rules that move up or down: `isIP(self)` on items is `self.all(x, isIP(x))` on their list.

The rule further down is restated at the place of the other, where a proof can compare them.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from crdtrack.cel.schemas import escape
from crdtrack.checks.compatibility.examples import Examples, Exhausted, Search
from crdtrack.checks.compatibility.expressions import (
    OLD_SELF,
    SELF,
    Expr,
    Rule,
    conjuncts,
    descendants,
    is_transition,
    parse,
)
from crdtrack.checks.compatibility.proofs import Claim
from crdtrack.checks.compatibility.reads import UNCHANGED, Depth, Read, Steps, reads, shape_at
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.checks.compatibility.witnesses import ComparedPlace, OldPlace, is_update_allowed
from crdtrack.schema.crd import EMBEDDED

_VALUES_PLACED = 6
_HERE = Expr("name", name="@")
_IMMUTABLE = (UNCHANGED, UNCHANGED._replace(text="oldSelf == self", expr=parse("oldSelf == self")))
"""They differ, since `==` overlooks an unknown field that only its left side has."""


class _Ancestor(NamedTuple):
    old: Shape
    new: Shape
    steps: Steps
    """From it down to the place."""


class Premise(NamedTuple):
    """An old rule further down, restated at the place."""

    rule: Rule
    is_ratcheted_apart: bool
    """The server forgave its value while that stayed the same, whatever changed beside it."""


def claims_above(site: ComparedPlace, rule: Rule, part: Expr) -> Iterator[Claim]:
    """Any of which, if it holds, shows that every old value of the place passes the part."""
    for old, new, steps in _ancestors(site):
        rules = [each for each in old.rules if _concerns(each.expr, old, steps)]
        if rules and (claim := _restated(rule, part, new, steps)):
            yield Claim(claim, claim.expr, old, new, rules)
        # `==` takes a name with `__` for an escaped one, and may then overlook its field.
        is_compared = not any(step and "__" in step for step in steps)
        parts = {each for rule in rules for each in conjuncts(rule.expr)}
        frozen = [each for each in _IMMUTABLE if each.expr in parts]
        if frozen and is_compared and site.place.is_paired_in_updates:
            yield Claim(rule, part, site.old, site.new, [*frozen, *site.old.rules])


def premises_below(site: ComparedPlace, part: Expr) -> Iterator[Premise]:
    has_pairs = "items" not in site.old.schema or bool(site.old.list_keys)
    is_apart = has_pairs and site.place.is_paired_in_updates
    for steps, shape in _read_below(site, part):
        if _passes_nullable_member(site.old, steps):
            continue
        for rule in shape.rules:
            if restated := _restated(rule, rule.expr, site.old, steps):
                yield Premise(restated, is_apart and not is_transition(rule.expr))


def _passes_nullable_member(shape: Shape, steps: Steps) -> bool:
    """A null is given to no rule. Unlike a null field, it counts as present in a list or map."""
    if not steps or (inner := shape_at(shape, steps[:1])) is None:
        return False
    is_member = steps[0] not in shape.fields
    return (is_member and inner.takes_null) or _passes_nullable_member(inner, steps[1:])


def may_have_moved_down(site: ComparedPlace, rule: Rule) -> bool:
    """A place above has lost a rule that read all that this one reads."""
    own = [read for read in reads(rule.expr, site.new) if read.depth is Depth.WHOLE]
    of_updates = is_transition(rule.expr)
    return any(
        all(_concerns(part, old, steps + read.steps) for read in own)
        and _concerns(part, old, steps)
        for old, new, steps in _ancestors(site)
        for part in lost_parts(old, new, of_updates=of_updates)
    )


def conditions_above(site: ComparedPlace) -> list[Expr]:
    """What old rules further up say of this value alone, as conditions of its own."""
    return [
        each
        for old, _, steps in _ancestors(site)
        for condition in old.conditions
        for each in _pushed_down(condition, old, steps)
    ]


def _pushed_down(condition: Expr, holder: Shape, steps: Steps) -> Iterator[Expr]:
    if not steps:
        yield condition
    elif (inner := shape_at(holder, steps[:1])) and (said := _of_step(condition, holder, steps[0])):
        for part in conjuncts(said):
            yield from _pushed_down(part, inner, steps[1:])


def _of_step(condition: Expr, holder: Shape, name: str | None) -> Expr | None:
    """The condition with a field, or each member, as `self`. None if it reads anything else."""
    outer = {SELF}
    if name is not None:
        value = Expr("select", (SELF,), name, escape(name))
        has = Expr("call", (value,), "has")
        branches = condition.args if condition.op == "||" else (condition,)
        rest = tuple(each for each in branches if each != Expr("!", (has,)))
        optional = value._replace(op=".?")
        fallbacks = (e for e in descendants(condition) if e.name == "orValue")
        known = {has: parse("true")} | {e: value for e in fallbacks if e.args[:1] == (optional,)}
        body = _replaced(rest[0] if len(rest) == 1 else Expr("||", rest), known)
    elif condition.name == "all" and len(condition.args) == 3 and condition.args[0] == SELF:
        _, variable, body = condition.args
        value = variable if "items" in holder.schema else Expr("[", (SELF, variable))
        outer.add(variable)
    else:
        return None
    marked = set(descendants(_replaced(body, {value: _HERE})))
    said = _replaced(body, {value: SELF})
    return said if _HERE in marked and not (outer & marked or _rebinds_self(said)) else None


def was_refused_above(site: ComparedPlace, victims: Search) -> bool:
    """A rule is gone from further up, and no old object is found to hold one of these values."""
    if not any(
        _concerns(part, old, steps)
        for old, new, steps in _ancestors(site)
        for part in lost_parts(old, new, of_updates=False)
    ):
        return False
    examples = Examples(site.kubernetes)
    with suppress(Exhausted):
        if values := list(islice(victims(examples), _VALUES_PLACED)):
            return not any(is_update_allowed(site.place, each, each, examples) for each in values)
    return False


def lost_parts(old: Shape, new: Shape, *, of_updates: bool) -> list[Expr]:
    """The parts of rules that are gone: of those on `oldSelf`, or of the others."""
    kept = {part for rule in new.rules for part in conjuncts(rule.expr)}
    rules = (rule for rule in old.rules if is_transition(rule.expr) == of_updates)
    return [part for rule in rules for part in conjuncts(rule.expr) if part not in kept]


def _ancestors(site: ComparedPlace) -> Iterator[_Ancestor]:
    """Those with rules, as long as both schemas lead to the place in the same way."""
    lineage: list[OldPlace] = [site.place]
    while parent := lineage[0].parent:
        lineage.insert(0, parent)
    steps = tuple(
        place.name if place.name in parent.old.fields else None
        for parent, place in pairwise(lineage)
    )
    schema = site.roots[1] | {EMBEDDED: True}
    root = Shape(schema, site.new.unpruned, has_status_apart=lineage[0].old.has_status_apart)
    for depth, place in enumerate(lineage[:-1]):
        new = shape_at(root, steps[:depth]) if place.old.rules else None
        if new and (end := shape_at(new, steps[depth:])) and end.rules == site.new.rules:
            yield _Ancestor(place.old, new, steps[depth:])


def _concerns(expr: Expr, shape: Shape, steps: Steps) -> bool:
    """It reads the value at the end of the steps, a part of it, or all of one that holds it."""
    return any(
        (read.steps[: len(steps)] == steps and read != Read(steps, Depth.PRESENCE))
        or (read.depth is Depth.WHOLE and steps[: len(read.steps)] == read.steps)
        for read in reads(expr, shape)
    )


def _read_below(site: ComparedPlace, expr: Expr) -> Iterator[tuple[Steps, Shape]]:
    """The old places with rules that it reads, and the members of those that it reads whole."""
    found = [read for read in reads(expr, site.new) if read.depth is not Depth.PRESENCE]
    members = [(*read.steps, None) for read in found if read.depth is Depth.WHOLE]
    for steps in dict.fromkeys([*(read.steps for read in found), *members]):
        if steps and (shape := shape_at(site.old, steps)) and shape.rules:
            yield steps, shape


def _restated(rule: Rule, part: Expr, holder: Shape, steps: Steps) -> Rule | None:
    """A part of a rule at the end of the steps, as a rule of the holder, for proofs only."""
    is_paired = is_transition(rule.expr)
    if rule.optional_old_self or (is_paired and None in steps) or _rebinds_self(part):
        return None
    for depth in reversed(range(len(steps))):
        if (name := steps[depth]) is not None:
            part = _on_field(part, name, (SELF, OLD_SELF) if is_paired else (SELF,))
        elif (shape := shape_at(holder, steps[:depth])) and not shape.fields:
            part = _on_members(part, f"@{depth}", is_list="items" in shape.schema)
        else:
            return None
    return rule._replace(expr=part)


def _on_field(expr: Expr, name: str, variables: tuple[Expr, ...]) -> Expr:
    fields = {each: Expr("select", (each,), name, escape(name) or name) for each in variables}
    guards = (Expr("!", (Expr("call", (each,), "has"),)) for each in fields.values())
    return Expr("||", (*guards, _replaced(expr, fields)))


def _on_members(expr: Expr, name: str, *, is_list: bool) -> Expr:
    variable = Expr("name", name=name)
    member = variable if is_list else Expr("[", (SELF, variable))
    return Expr("method", (SELF, variable, _replaced(expr, {SELF: member})), "all")


def _replaced(expr: Expr, parts: dict[Expr, Expr]) -> Expr:
    return parts.get(expr) or expr._replace(args=tuple(_replaced(e, parts) for e in expr.args))


def _rebinds_self(expr: Expr) -> bool:
    """A macro's variables stand between its receiver and its last argument."""
    methods = (each for each in descendants(expr) if each.op == "method")
    return any(arg in (SELF, OLD_SELF) for each in methods for arg in each.args[1:-1])

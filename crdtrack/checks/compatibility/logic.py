"""Junctors and CEL rules: compatible if that can be proved, breaking if a value shows it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from crdtrack.checks.compatibility.changes import Change, Impact, as_edit
from crdtrack.checks.compatibility.examples import (
    Examples,
    Exhausted,
    Hints,
    Search,
    hints_of_clauses,
    hints_of_rules,
)
from crdtrack.checks.compatibility.expressions import (
    RETYPING_FORMATS,
    Expr,
    Rule,
    as_keywords,
    conjuncts,
    descendants,
    fields_named,
    is_transition,
    rewording,
)
from crdtrack.checks.compatibility.narrowing import Narrowing, Narrowings
from crdtrack.checks.compatibility.proofs import clause_holds, rule_holds
from crdtrack.checks.compatibility.shape import Shape, accepts_update, differing_places
from crdtrack.checks.compatibility.witnesses import ComparedPlace, is_update_allowed
from crdtrack.schema.crd import VALIDATIONS, Schema
from crdtrack.schema.objects.validation import validate
from crdtrack.schema.objects.values import identity, shown
from crdtrack.schema.walk import Node, walk

_UNORDERED = ("allOf", "anyOf", "oneOf", "required", "enum")
_UPDATED = 40
"""So many values are tried as updates of one another."""
_UPDATES_PLACED = 6
"""So many of those are tried inside a whole object."""
_UPDATE_SHOWN = 200


def junctor_changes(site: ComparedPlace) -> Iterator[Change]:
    before = [_unordered(junctor) for junctor in site.old.junctors]
    for junctor in site.new.junctors:
        if _unordered(junctor) in before or clause_holds(
            junctor, site.old, site.new, site.kubernetes
        ):
            continue
        (keyword,) = junctor
        verb = "changed" if site.old.stated(keyword) else "was added"
        victims = _junctor_victims(site, junctor)
        if site.finds(victims):
            text = f"`{keyword}` {verb}, so values that were valid are rejected."
            yield site.change("junctor-narrowed", Impact.BREAKING, text, keyword, victims, junctor)
        else:
            text = f"`{keyword}` {verb}; whether it rejects an old value cannot be decided."
            yield site.change("junctor-narrowed", Impact.UNDECIDED, text, keyword, edit=junctor)


def _junctor_victims(site: ComparedPlace, junctor: Schema) -> Search:
    hints = hints_of_clauses([junctor])
    return site.victims(
        lambda examples: examples.likely(site.old, hints),
        lambda value: validate(site.stored(value), junctor, site.kubernetes),
    )


def _unordered(clause: Schema) -> Any:
    """Equal for clauses that differ only in order and descriptions."""

    def of(keyword: str, stated: Any) -> Any:
        if keyword == "properties":
            return frozenset((name, _unordered(each)) for name, each in stated.items())
        if keyword in ("not", "items") and isinstance(stated, dict):
            return _unordered(stated)
        if keyword not in _UNORDERED:
            return identity(stated)
        members = list(map(_unordered if keyword.endswith("Of") else identity, stated))
        return frozenset((member, members.count(member)) for member in members)

    return frozenset((key, of(key, value)) for key, value in clause.items() if key != "description")


def rule_changes(site: ComparedPlace) -> Iterator[Change]:
    old, new = site.old.rules, site.new.rules
    gone = [rule for rule in old if _meaning(rule) not in map(_meaning, new)]
    added = [(i, rule) for i, rule in enumerate(new) if _meaning(rule) not in map(_meaning, old)]
    forerunners = _paired([rule for _, rule in added], gone)
    for index, rule in added:
        change = _judged(site, rule, forerunners.get(rule), f"{VALIDATIONS}[{index}].rule")
        yield _about_rule(change, rule, forerunners.get(rule))
    for rule in gone:
        if rule not in forerunners.values():
            text = f"The rule {rule.quoted} was removed."
            change = site.change("keyword-changed", Impact.COMPATIBLE, text, VALIDATIONS)
            yield _about_rule(change, None, rule)


def _about_rule(change: Change, new: Rule | None, old: Rule | None) -> Change:
    """A rule that names fields belongs to their type, under whatever name that is used."""
    rules = [rule for rule in (old, new) if rule]
    edit = [rule and (rule.text.split(), rule.optional_old_self) for rule in (old, new)]
    is_of_type = change.path and fields_named(rules[-1].expr)
    return replace(
        change,
        edit=as_edit(edit),
        shared_by=("type",) if is_of_type else change.shared_by,
        is_ratcheted=change.is_ratcheted and not is_transition(rules[-1].expr),
    )


def _meaning(rule: Rule) -> tuple[Expr, bool]:
    return rule.expr, rule.optional_old_self


def _paired(added: list[Rule], gone: list[Rule]) -> dict[Rule, Rule]:
    """The rule that each new one replaces: one with its message, or else about the same fields."""

    def likeness(pair: tuple[Rule, Rule]) -> tuple[bool, float]:
        new, old = pair
        names, others = set(fields_named(new.expr)), set(fields_named(old.expr))
        shared = len(names & others) / len(names | others) if names or others else 1
        alike = is_transition(new.expr) == is_transition(old.expr)
        return bool(new.message) and new.message == old.message, shared * alike

    pairs: dict[Rule, Rule] = {}
    for new, old in sorted(((n, o) for n in added for o in gone), key=likeness, reverse=True):
        if any(likeness((new, old))) and new not in pairs and old not in pairs.values():
            pairs[new] = old
    return pairs


def _judged(site: ComparedPlace, rule: Rule, forerunner: Rule | None, keyword: str) -> Change:
    from crdtrack.checks.compatibility.costs import compiles, overrun

    name, change = "rule-added", f"The rule {rule.quoted} was added"
    if forerunner:
        name, change = "rule-changed", f"The rule {rewording(forerunner, rule)}"
    if not compiles(rule, site.new.schema, site.roots[1], site.kubernetes):
        text = f"{change}. It could not be compiled, so what it rejects cannot be decided."
        return site.change(name, Impact.UNDECIDED, text, keyword)
    open_parts = [part for part in conjuncts(rule.expr) if not _holds(site, rule, part)]
    if not open_parts:
        if limit := overrun(rule, forerunner, site.new.schema, site.roots, site.kubernetes):
            text = (
                f"{change}. It holds of every old value, but may cost more to run; whether a large "
                f"one now exceeds the server's limit of {limit} cannot be decided."
            )
            return site.change(name, Impact.UNDECIDED, text, keyword)
        text = f"{change}; every old value passes it."
        return site.change("keyword-changed", Impact.COMPATIBLE, text, keyword)
    hints = hints_of_rules([*open_parts, *([forerunner.expr] if forerunner else [])])
    victims = _victims(site, rule, partial(_rule_suspects, site, open_parts, hints))
    # A new rule on old fields is taken to be meant to reject something, even if nothing is found.
    is_presumed = not forerunner and not _concerns_new_fields_only(site, rule)
    if (is_presumed and not is_transition(rule.expr)) or (
        rule.runs_on_create and site.finds(victims)
    ):
        text = f"{change}, so values that were valid can be rejected."
        return site.change(name, Impact.BREAKING, text, keyword, victims)
    if is_transition(rule.expr) and (update := _refused_update(site, rule, hints)):
        before, after = (shown(value, _UPDATE_SHOWN) for value in update)
        text, impact = (
            f"{change}, which rejects the update from {before} to {after}.",
            Impact.BREAKING,
        )
    elif is_presumed:
        text, impact = f"{change}, so updates that were valid can be rejected.", Impact.BREAKING
    else:
        text = f"{change}; whether it rejects what was valid cannot be decided."
        impact = Impact.UNDECIDED
    is_about_updates = is_transition(rule.expr)
    return replace(site.change(name, impact, text, keyword), is_about_updates=is_about_updates)


def _victims(site: ComparedPlace, rule: Rule, suspects: Search) -> Search:
    """The old values that the rule refuses in a new object."""
    if site.new.on_creation is not site.new:
        site = site.at(replace(site.place, old=site.old.on_creation), site.new.on_creation)
    return site.victims(suspects, rules=[rule])


def _holds(site: ComparedPlace, rule: Rule, part: Expr) -> bool:
    return _as_narrowings(site, part) == [] or rule_holds(
        rule, part, site.old, site.new, site.kubernetes
    )


def _refused_update(site: ComparedPlace, rule: Rule, hints: Hints) -> tuple[Any, Any] | None:
    """The plainest update between old values that only the new rule refuses."""
    examples = Examples(site.kubernetes)

    def refused() -> Iterator[tuple[Any, Any]]:
        values = []
        for value in islice(examples.valid(site.old, examples.likely(site.old, hints)), _UPDATED):
            values.append(newest := (value, site.stored(value)))
            for other in values:
                for (before, was), (after, now) in ((other, newest), (newest, other)):
                    if site.refuses(rule, now, examples, was) and accepts_update(
                        site.old, before, after, site.kubernetes, examples.budget
                    ):
                        yield before, after

    with suppress(Exhausted):
        for before, after in islice(refused(), _UPDATES_PLACED):
            if is_update_allowed(site.place, before, after, examples):
                return before, after
    return None


def _as_narrowings(site: ComparedPlace, part: Expr) -> list[Narrowing] | None:
    if (keywords := as_keywords(part, site.new.schema)) is None:
        return None
    # The new fields come along for their defaults, which count towards an object's size.
    fields = {"properties": site.new.schema.get("properties", {})}
    return list(Narrowings(site.old, Shape(keywords | fields), site.kubernetes))


def _rule_suspects(
    site: ComparedPlace, parts: list[Expr], hints: Hints, examples: Examples
) -> Iterator[Any]:
    for part in parts:
        for narrowing in _as_narrowings(site, part) or ():
            yield from narrowing.search(examples)
    yield from examples.likely(site.old, hints)


def _concerns_new_fields_only(site: ComparedPlace, rule: Rule) -> bool:
    """It names a new field, and of the old ones only those that lead to other fields."""
    old_fields = [
        (name, field)
        for node in walk(Node(site.old.schema))
        for name, field in node.schema.get("properties", {}).items()
    ]
    named = set(fields_named(rule.expr))
    leaves = {name for name, field in old_fields if not any(map(_has_fields, walk(Node(field))))}
    return bool(named - {name for name, _ in old_fields}) and not named & leaves


def _has_fields(node: Node) -> bool:
    return "properties" in node.schema


def reinterpretations(site: ComparedPlace) -> Iterator[Change]:
    yield from _retyped_under_rules(site)
    yield from _nulls_under_junctors(site)


def _retyped_under_rules(site: ComparedPlace) -> Iterator[Change]:
    """`9s < 10s` holds of durations and not of strings; `3 / 2 == 1` only of integers."""
    known = {part for rule in site.old.rules for part in conjuncts(rule.expr)}
    if not known:
        return
    places = differing_places(site.old, site.new)
    retyped = [set(names) for names, old, new in places if _is_retyped(old, new)]
    for index, rule in enumerate(site.new.rules if retyped else ()):
        kept = known.intersection(conjuncts(rule.expr))
        if any(_may_see(part, names) for part in kept for names in retyped):
            text = (
                f"The rule {rule.quoted} now sees values of another type; "
                "whether it passes the same ones cannot be decided."
            )
            keyword = f"{VALIDATIONS}[{index}].rule"
            yield site.change(
                "rule-changed", Impact.UNDECIDED, text, keyword, edit=rule.text.split()
            )


def _may_see(rule: Expr, names: set[str]) -> bool:
    """It names the way to a place, or compares a whole value on that way: `self == oldSelf`."""
    return names <= set(fields_named(rule)) or any(
        each.op in ("==", "!=", "in")
        and all(side.op != "literal" for side in each.args)
        and any(set(fields_named(side)) <= names for side in each.args)
        for each in descendants(rule)
    )


def _is_retyped(old: Shape, new: Shape) -> bool:
    """In one of the ways that count as loosening. The others are reported as breaks."""
    if (old.schema.get("type"), new.schema.get("type")) == ("integer", "number"):
        return True
    # A map's keys are not escaped as fields are, and a null in it counts as present.
    if "properties" in old.schema and "additionalProperties" in new.schema:
        return "additionalProperties" not in old.schema
    stated = old.schema.get("format")
    return stated in RETYPING_FORMATS and stated != new.schema.get("format")


def _nulls_under_junctors(site: ComparedPlace) -> Iterator[Change]:
    """A null used to be dropped before a junctor saw it. Kept, it makes its field present."""
    kept = [each for each in site.new.junctors if each in site.old.junctors]
    for junctor in kept:
        if _only_asks_for_fields(junctor):
            continue
        (keyword,) = junctor
        named = set(hints_of_clauses([junctor]).names)
        for names, old, new in differing_places(site.old, site.new):
            if names and named.issuperset(names) and new.takes_null and not old.takes_null:
                text = (
                    f"{shown('.'.join(names))} became nullable, so `{keyword}` sees a null that "
                    "used to be dropped; whether a client sends one cannot be decided."
                )
                yield site.change("junctor-narrowed", Impact.UNDECIDED, text, keyword, edit=names)


def _only_asks_for_fields(junctor: Schema) -> bool:
    return "anyOf" in junctor and all(each.keys() <= {"required"} for each in junctor["anyOf"])

"""Junctors and CEL rules: compatible if that can be proved, breaking if a value shows it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from crdtrack.checks.compatibility.acceptance import rule_passes
from crdtrack.checks.compatibility.cel.keywords import as_keywords
from crdtrack.checks.compatibility.cel.syntax import Expr, conjuncts, fields_named, is_transition
from crdtrack.checks.compatibility.changes import Change, Impact
from crdtrack.checks.compatibility.examples import Examples
from crdtrack.checks.compatibility.hints import hints_of_clauses, hints_of_rules
from crdtrack.checks.compatibility.narrowing import Narrowing, Narrowings
from crdtrack.checks.compatibility.proofs import clause_holds, rule_holds
from crdtrack.checks.compatibility.searches import Search
from crdtrack.checks.compatibility.shape import Rule, Shape
from crdtrack.checks.compatibility.site import Site
from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import VALIDATIONS
from crdtrack.schema.objects.validation import validate
from crdtrack.schema.objects.values import identity
from crdtrack.schema.walk import Node, walk

_UNORDERED = ("allOf", "anyOf", "oneOf", "required", "enum")


def junctor_changes(site: Site) -> Iterator[Change]:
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
            yield site.change("junctor-narrowed", Impact.BREAKING, text, keyword, victims)
        else:
            text = f"`{keyword}` {verb}; whether it rejects an old value cannot be decided."
            yield site.change("junctor-narrowed", Impact.UNDECIDED, text, keyword)


def _junctor_victims(site: Site, junctor: Schema) -> Search:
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


def rule_changes(site: Site) -> Iterator[Change]:
    old, new = site.old.rules, site.new.rules
    gone = [rule for rule in old if _meaning(rule) not in map(_meaning, new)]
    added = [(i, rule) for i, rule in enumerate(new) if _meaning(rule) not in map(_meaning, old)]
    forerunners = _paired([rule for _, rule in added], gone)
    for index, rule in added:
        yield _judged(site, rule, forerunners.get(rule), f"{VALIDATIONS}[{index}].rule")
    for rule in gone:
        if rule not in forerunners.values():
            text = f"The rule {rule.quoted} was removed."
            yield site.change("keyword-changed", Impact.COMPATIBLE, text, VALIDATIONS)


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


def _judged(site: Site, rule: Rule, forerunner: Rule | None, keyword: str) -> Change:
    change = f"The rule {rule.quoted} was added"
    if forerunner:
        change = f"The rule {forerunner.quoted} became {rule.quoted}"
    open_parts = [part for part in conjuncts(rule.expr) if not _holds(site, rule, part)]
    if not open_parts:
        text = f"{change}; every old value passes it."
        return site.change("keyword-changed", Impact.COMPATIBLE, text, keyword)
    victims = site.victims(
        partial(_rule_suspects, site, open_parts),
        lambda value: rule_passes(rule, site.stored(value), site.new.schema) is False,
    )
    if forerunner:
        text = f"{change}; a changed rule cannot be decided in general, and may reject more."
        return site.change("rule-changed", Impact.UNDECIDED, text, keyword, victims)
    if _concerns_new_fields_only(site, rule) and not site.finds(victims):
        text = f"{change}. It concerns new fields; whether old objects pass it cannot be decided."
        return site.change("rule-added", Impact.UNDECIDED, text, keyword)
    if not rule.runs_on_create:
        text = f"{change}, so updates that were valid can be rejected."
        return replace(
            site.change("rule-added", Impact.BREAKING, text, keyword), is_about_updates=True
        )
    text = f"{change}, so values that were valid can be rejected."
    return site.change("rule-added", Impact.BREAKING, text, keyword, victims)


def _holds(site: Site, rule: Rule, part: Expr) -> bool:
    if part in site.old.conditions:
        return True
    alike = (
        old
        for old in site.old.rules
        if (old.runs_on_create, old.optional_old_self)
        == (rule.runs_on_create, rule.optional_old_self)
    )
    if any(part in conjuncts(old.expr) for old in alike):
        return True
    if _as_narrowings(site, part) == []:
        return True
    optional = rule.optional_old_self
    return rule_holds(part, site.old, site.new, site.kubernetes, optional_old_self=optional)


def _as_narrowings(site: Site, part: Expr) -> list[Narrowing] | None:
    if (keywords := as_keywords(part, site.new.schema)) is None:
        return None
    # The new fields come along for their defaults, which count towards an object's size.
    fields = {"properties": site.new.schema.get("properties", {})}
    return list(Narrowings(site.old, Shape(keywords | fields), site.kubernetes))


def _rule_suspects(site: Site, parts: list[Expr], examples: Examples) -> Iterator[Any]:
    for part in parts:
        for narrowing in _as_narrowings(site, part) or ():
            yield from narrowing.search(examples)
    yield from examples.likely(site.old, hints_of_rules(parts))


def _concerns_new_fields_only(site: Site, rule: Rule) -> bool:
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

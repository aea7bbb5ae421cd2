"""CEL rules: compatible if that can be proved, breaking if a value shows it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from operator import itemgetter
from typing import Any, NamedTuple

from crdtrack.checks.compatibility.changes import Change, Impact, as_edit
from crdtrack.checks.compatibility.effort import within
from crdtrack.checks.compatibility.examples import Examples, Search
from crdtrack.checks.compatibility.expressions import (
    Expr,
    Rule,
    fields_named,
    is_transition,
    rewording,
)
from crdtrack.checks.compatibility.hints import Hints, hints_of_rules
from crdtrack.checks.compatibility.moves import was_refused_above
from crdtrack.checks.compatibility.prover import Prover, as_narrowings
from crdtrack.checks.compatibility.purpose import is_meant_to_reject
from crdtrack.checks.compatibility.reads import Novelty, novelties
from crdtrack.checks.compatibility.witnesses import ComparedPlace
from crdtrack.schema.crd import VALIDATIONS
from crdtrack.schema.objects.values import shown

_UPDATE_SHOWN = 200
_STEPS_FOR_A_VALUE = 10
_CHARACTERS_FOR_A_STEP = 200
_REJECTS = "so values that were valid can be rejected."
_Report = Callable[..., Change]
"""`ComparedPlace.change`, with the rule's name and place filled in."""


def rule_changes(site: ComparedPlace) -> Iterator[Change]:
    old, new = site.old.rules, site.new.rules
    before, after = set(map(_meaning, old)), set(map(_meaning, new))
    gone = [rule for rule in old if _meaning(rule) not in after]
    added = [(index, rule) for index, rule in enumerate(new) if _meaning(rule) not in before]
    forerunners = _paired([rule for _, rule in added], gone)
    prover = Prover(site)
    for index, rule in added:
        change = _judged(prover, rule, forerunners.get(rule), f"{VALIDATIONS}[{index}].rule")
        yield _about_rule(change, rule, forerunners.get(rule))
    replaced = set(forerunners.values())
    for rule in gone:
        if rule not in replaced:
            text = f"The rule {rule.quoted} was removed."
            change = site.change("keyword-changed", Impact.COMPATIBLE, text, VALIDATIONS)
            yield _about_rule(change, None, rule)


def kept_rule_changes(site: ComparedPlace) -> Iterator[Change]:
    """A rule that stays can refuse more, once the values that it reads look different."""
    before = set(map(_meaning, site.old.rules))
    for index, rule in enumerate(site.new.rules):
        if _meaning(rule) not in before:
            continue
        if not (seen := novelties(rule.expr, site.old, site.new, site.kubernetes)):
            continue
        change = f"The rule {rule.quoted} now sees {seen[0]}"
        keyword, edit = f"{VALIDATIONS}[{index}].rule", rule.text.split()
        report = partial(site.change, "rule-changed", keyword=keyword, edit=edit)
        hints = hints_of_rules([rule.expr])
        victims = _victims(site, rule, [], hints)
        if found := _refutation(site, rule, victims, change, report):
            yield replace(found, is_ratcheted=found.is_ratcheted and not is_transition(rule.expr))
        elif seen != [Novelty.LIST_TYPE]:  # That has a finding of its own.
            text = f"{change}; whether it passes the same ones cannot be decided."
            yield report(Impact.UNDECIDED, text)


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


class _Outline(NamedTuple):
    message: str
    names: set[str]
    is_transition: bool

    @classmethod
    def of(cls, rule: Rule) -> "_Outline":
        return cls(rule.message, set(fields_named(rule.expr)), is_transition(rule.expr))

    def likeness(self, other: "_Outline") -> tuple[bool, float]:
        either = len(self.names | other.names)
        shared = len(self.names & other.names) / either if either else 1
        is_alike = self.is_transition == other.is_transition
        return bool(self.message) and self.message == other.message, shared * is_alike


def _paired(added: list[Rule], gone: list[Rule]) -> dict[Rule, Rule]:
    """The rule that each new one replaces: one with its message, or else about the same fields."""
    news, olds = (enumerate(map(_Outline.of, rules)) for rules in (added, gone))
    scores = ((new.likeness(old), i, j) for (i, new), (j, old) in product(news, olds))
    pairs: dict[int, int] = {}
    for likeness, i, j in sorted(scores, key=itemgetter(0), reverse=True):
        if any(likeness) and i not in pairs and j not in pairs.values():
            pairs[i] = j
    return {added[i]: gone[j] for i, j in pairs.items()}


def _judged(prover: Prover, rule: Rule, forerunner: Rule | None, keyword: str) -> Change:
    from crdtrack.checks.compatibility.costs import compiles, overrun

    site = prover.site
    name, change = "rule-added", f"The rule {rule.quoted} was added"
    if forerunner:
        name, change = "rule-changed", f"The rule {rewording(forerunner, rule)}"
    report = partial(site.change, name, keyword=keyword)
    if not compiles(rule, site.new.schema, site.roots[1], site.kubernetes):
        text = f"{change}. It could not be compiled, so what it rejects cannot be decided."
        return report(Impact.UNDECIDED, text)
    open_parts, loses_ratcheting = prover.proof(rule)
    if open_parts:
        return _unproved(site, rule, forerunner, open_parts, change, report)
    if limit := overrun(rule, forerunner, site.new.schema, site.roots, site.kubernetes):
        text = (
            f"{change}. It holds of every old value, but may cost more to run; whether a large "
            f"one now exceeds the server's limit of {limit} cannot be decided."
        )
        return report(Impact.UNDECIDED, text)
    if loses_ratcheting:
        text = (
            f"{change}. It holds of every valid value, but may refuse updates of an invalid one "
            "that ratcheting let stay; whether one is stored cannot be decided."
        )
        return replace(report(Impact.UNDECIDED, text), is_about_updates=True, is_ratcheted=False)
    text = f"{change}; every old value passes it."
    return site.change("keyword-changed", Impact.COMPATIBLE, text, keyword)


def _unproved(
    site: ComparedPlace,
    rule: Rule,
    forerunner: Rule | None,
    parts: list[Expr],
    change: str,
    report: _Report,
) -> Change:
    hints = hints_of_rules([*parts, *([forerunner.expr] if forerunner else [])])
    victims = _victims(site, rule, parts, hints)
    is_presumed = not forerunner and is_meant_to_reject(site, rule)
    is_about_updates = is_transition(rule.expr)
    if is_presumed and not is_about_updates:
        return report(Impact.BREAKING, f"{change}, {_REJECTS}", victims=victims)
    if found := _refutation(site, rule, victims, change, report):
        return found
    if is_presumed:
        found = report(Impact.BREAKING, f"{change}, so updates that were valid can be rejected.")
    else:
        text = f"{change}; whether it rejects what was valid cannot be decided."
        found = report(Impact.UNDECIDED, text)
    return replace(found, is_about_updates=is_about_updates)


def _refutation(
    site: ComparedPlace, rule: Rule, victims: Search, change: str, report: _Report
) -> Change | None:
    """The break, if an object or an update shows one."""
    if rule.runs_on_create and site.finds(victims) and not was_refused_above(site, victims):
        return report(Impact.BREAKING, f"{change}, {_REJECTS}", victims=victims)
    tries_updates = is_transition(rule.expr) or site.old.limits_creation
    if tries_updates and (update := site.refused_update(rule)):
        before, after = (shown(value, _UPDATE_SHOWN) for value in update)
        text = f"{change}, which rejects the update from {before} to {after}."
        return replace(report(Impact.BREAKING, text), is_about_updates=True)
    return None


def _victims(site: ComparedPlace, rule: Rule, parts: list[Expr], hints: Hints) -> Search:
    """The old values that the rule refuses in a new object."""
    if site.new.on_creation is not site.new:
        site = site.at(replace(site.place, old=site.old.on_creation), site.new.on_creation)

    def suspects(examples: Examples) -> Iterator[Any]:
        for part in parts:
            for narrowing in as_narrowings(site, part) or ():
                yield from narrowing.search(examples)
        yield from examples.likely(site.old, hints)

    steps = _steps_to_try(site, rule)
    return site.victims(lambda each: within(suspects(each), steps, each.budget), rules=[rule])


def _steps_to_try(site: ComparedPlace, rule: Rule) -> int:
    """For one value, which the old rules may be run on too."""
    length = sum(len(each.text) for each in (rule, *site.old.rules))
    return _STEPS_FOR_A_VALUE + length // _CHARACTERS_FOR_A_STEP

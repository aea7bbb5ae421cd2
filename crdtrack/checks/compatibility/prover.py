"""Which parts of a new rule pass every old value, by the cheapest argument that shows it."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from crdtrack.checks.compatibility.effort import Effort
from crdtrack.checks.compatibility.expressions import (
    Expr,
    Rule,
    as_keywords,
    conjuncts,
    is_transition,
)
from crdtrack.checks.compatibility.moves import claims_above, premises_below
from crdtrack.checks.compatibility.narrowing import Narrowing, Narrowings
from crdtrack.checks.compatibility.proofs import Claim, rule_holds
from crdtrack.checks.compatibility.reads import Novelty, novelties
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.checks.compatibility.symbols import look_alike
from crdtrack.checks.compatibility.witnesses import ComparedPlace
from crdtrack.schema.crd import VALIDATIONS
from crdtrack.schema.eras import RATCHETING

_OPEN_PARTS = 4
"""One open part settles that the rule is not proved. A few more give the search its hints."""
_STEPS_FOR_A_PART = 50
_CHARACTERS_FOR_A_STEP = 50


class Proof(NamedTuple):
    open_parts: list[Expr]
    loses_ratcheting: bool
    """A stored value that broke an old rule could stay through an update, and now may not."""


class Prover:
    """For the new rules of one place."""

    def __init__(self, site: ComparedPlace) -> None:
        self.site = site

    def proof(self, rule: Rule) -> Proof:
        open_parts: list[Expr] = []
        loses_ratcheting, effort = False, Effort()
        for part in conjuncts(rule.expr):
            if (part, _when(rule)) in self._kept:
                continue
            is_tried = len(open_parts) < _OPEN_PARTS and effort.affords(self._steps_for_a_part)
            if is_tried and self._holds(rule, part):
                loses_ratcheting = loses_ratcheting or self._needs_valid_values(rule, part)
            elif is_tried and self._holds_by_all_below(rule, part):
                loses_ratcheting = True
            else:
                open_parts.append(part)
        return Proof(open_parts, loses_ratcheting and self.site.kubernetes >= RATCHETING)

    @cached_property
    def _kept(self) -> set[tuple[Expr, object]]:
        """The parts of the old rules, if they still mean the same."""
        old, new = self.site.old, self.site.new
        rules = old.rules if look_alike(old, new) else ()
        return {(part, _when(rule)) for rule in rules for part in conjuncts(rule.expr)}

    @cached_property
    def _steps_for_a_part(self) -> int:
        """Before any case is tried, every old rule is read."""
        length = sum(len(rule.text) for rule in self.site.old.rules)
        return _STEPS_FOR_A_PART + length // _CHARACTERS_FOR_A_STEP

    def _holds(self, rule: Rule, part: Expr) -> bool:
        site = self.site
        if self._sees_new_nulls(part):
            return False
        if as_narrowings(site, part) == []:
            return True
        below = [each.rule for each in premises_below(site, part) if not each.is_ratcheted_apart]
        claim = Claim(rule, part, site.old, site.new, site.old.rules + below)
        return rule_holds(claim, site.kubernetes) or any(
            rule_holds(each, site.kubernetes) for each in claims_above(site, rule, part)
        )

    def _holds_by_all_below(self, rule: Rule, part: Expr) -> bool:
        """With the rules that the server ratcheted apart from the rest of the place."""
        site = self.site
        below = list(premises_below(site, part))
        if not any(each.is_ratcheted_apart for each in below) or self._sees_new_nulls(part):
            return False
        premises = site.old.rules + [each.rule for each in below]
        return rule_holds(Claim(rule, part, site.old, site.new, premises), site.kubernetes)

    def _sees_new_nulls(self, part: Expr) -> bool:
        """A proof knows only the values that the old schema stored."""
        site = self.site
        return Novelty.NULLS in novelties(part, site.old, site.new, site.kubernetes)

    def _needs_valid_values(self, rule: Rule, part: Expr) -> bool:
        """A rule that reads `oldSelf` is never ratcheted. Nor is any rule of the root."""
        site = self.site
        if not is_transition(rule.expr) or site.place.parent is None:
            return False
        schema = {key: value for key, value in site.old.schema.items() if key != VALIDATIONS}
        stored = replace(site.old, schema=schema, trusts_rules=False)
        if as_narrowings(site.at(replace(site.place, old=stored), site.new), part) == []:
            return False
        claim = Claim(rule, part, stored, site.new, site.old.rules, is_unchanged=True)
        return not rule_holds(claim, site.kubernetes)


def _when(rule: Rule) -> object:
    """Equal for rules that run on the same writes."""
    return is_transition(rule.expr), rule.optional_old_self


def as_narrowings(site: ComparedPlace, part: Expr) -> list[Narrowing] | None:
    """None unless the part equals some keywords."""
    if (keywords := as_keywords(part, site.new.schema)) is None:
        return None
    # The new fields come along for their defaults, which count towards an object's size.
    fields = {"properties": site.new.schema.get("properties", {})}
    return list(Narrowings(site.old, Shape(keywords | fields), site.kubernetes))

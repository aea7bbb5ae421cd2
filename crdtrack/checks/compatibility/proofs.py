"""Proving that a new CEL rule or junctor passes every old value, by trying every case.

A case counts against it unless the old rules and junctors, on the value as they saw it, refuse it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from crdtrack.cel.values import MISSING, NONE, Optional
from crdtrack.checks.compatibility.expressions import (
    Expr,
    Rule,
    compounds,
    fields_named,
    is_transition,
)
from crdtrack.checks.compatibility.narrowing import Narrowings
from crdtrack.checks.compatibility.reasoning import Reasoning
from crdtrack.checks.compatibility.shape import Answer, Shape, all_of
from crdtrack.checks.compatibility.symbols import Cases, Impossible, OldValue
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import LIST_TYPE, Schema
from crdtrack.schema.objects.validation import validate
from crdtrack.schema.walk import Node, walk

_STRUCTURE = ("properties", "required", "allOf", "anyOf", "oneOf", "not")


class Claim(NamedTuple):
    """That every old value passes `part`, one of the conditions that a new rule joins with `&&`."""

    rule: Rule
    part: Expr
    old: Shape
    new: Shape
    premises: list[Rule]
    """What the old schema's rules say of the place."""
    is_unchanged: bool = False
    """It is only about updates that leave the value alone, in which ratcheting spares it."""


def rule_holds(claim: Claim, kubernetes: KubernetesVersion) -> bool:
    rule, part, old, new = claim[:4]
    pieces = compounds(part)
    if _may_crash(pieces, new):
        return False
    # The rule that it replaces settles most cases, so that one is asked first.
    premises = sorted(
        _bearing_on(part, claim.premises), key=lambda p: -len(pieces & compounds(p.expr))
    )
    cases = Cases(kubernetes)

    def passes(case: _Case) -> bool:
        return case.passes(rule, part, is_new=True)

    def follows(case: _Case) -> bool:
        return not case.passes(premises[0], premises[0].expr, is_new=False) or passes(case)

    def holds(question: Callable[[_Case], bool], atoms: frozenset[Expr] = frozenset()) -> bool:
        case = partial(_Case, cases, old, new, atoms, is_unchanged=claim.is_unchanged)
        return cases.always(lambda: case().bears_out(question, premises))

    # Taking what has not changed as a whole needs far fewer cases, and is usually enough.
    kept = frozenset().union(*(pieces & compounds(each.expr) for each in premises))
    is_coarse = bool(kept) and cases.look_alike(("self",), old, new)
    return (is_coarse and holds(follows, kept)) or holds(passes)


def _bearing_on(part: Expr, rules: list[Rule]) -> list[Rule]:
    """Those that share a field with it, or with one that does. Others only multiply the cases."""
    if not (names := set(fields_named(part))):
        return rules
    named = [(rule, fields_named(rule.expr)) for rule in rules]
    near = names.union(*(fields for _, fields in named if not names.isdisjoint(fields)))
    return [rule for rule, fields in named if not (fields and near.isdisjoint(fields))]


def clause_holds(
    clause: Schema, old: Shape, new: Shape, kubernetes: KubernetesVersion, also: Sequence[Expr] = ()
) -> bool:
    """`also` is what else every old value passed, besides its own rules."""
    cases = Cases(kubernetes)
    premises = [rule for rule in old.rules if not is_transition(rule.expr)]
    premises += [Rule("", each, "", optional_old_self=False) for each in also]
    return cases.always(
        lambda: _Case(cases, old, new).bears_out(
            lambda case: case.meets(case.value("self", is_new=True), clause), premises
        )
    )


def _may_crash(pieces: frozenset[Expr], shape: Shape) -> bool:
    """Comparing or joining sets of objects crashes a rule, and no `||` makes up for that."""
    return any(
        each.op in ("==", "!=", "+") and all(arg.op != "literal" for arg in each.args)
        for each in pieces
    ) and any(
        node.schema.get(LIST_TYPE) == "set"
        and (items := node.item())
        and (
            items.schema.get("type") in ("object", "array") or items.schema.get("format") == "byte"
        )
        for node in walk(Node(shape.schema))
    )


class _Case:
    """One write of an old value: a creation, or an update of another old value."""

    def __init__(
        self,
        cases: Cases,
        old: Shape,
        new: Shape,
        atoms: frozenset[Expr] = frozenset(),
        *,
        is_unchanged: bool = False,
    ) -> None:
        self._cases, self._old, self._new = cases, old, new
        self._is_unchanged = is_unchanged
        self._reasoning = Reasoning(cases, atoms, is_reflexive=is_unchanged)
        if is_unchanged and cases.is_so("created"):
            raise Impossible

    def bears_out(self, claim: Callable[["_Case"], Answer], premises: list[Rule]) -> bool:
        value = self.value("self", is_new=False)
        if value is None or claim(self):
            return True
        is_consistent = self._reasoning.is_consistent
        return (
            not is_consistent()
            or not all(
                self.passes(rule, rule.expr, is_new=False) and is_consistent() for rule in premises
            )
            or any(self.meets(value, junctor) is False for junctor in self._old.junctors)
        )

    def value(self, name: str, *, is_new: bool) -> Any:
        return self._cases.value((name,), self._old, self._new, is_new=is_new)

    def passes(self, rule: Rule, part: Expr, *, is_new: bool) -> bool:
        shape, seen = self._new if is_new else self._old, self._reasoning.seen
        scope = {"self": seen(self.value("self", is_new=is_new), shape)}
        if is_transition(rule.expr):
            name = "self" if self._is_unchanged else "oldSelf"
            before = None if self._cases.is_so("created") else self.value(name, is_new=is_new)
            if rule.optional_old_self:
                scope["oldSelf"] = NONE if before is None else Optional(seen(before, shape))
            elif before is None:
                return True
            else:
                scope["oldSelf"] = seen(before, shape)
        elif self._is_unchanged and self._reasoning.gives(part, False, scope):
            return True  # Ratcheting forgives a rule that is false, but not one that fails.
        return self._reasoning.gives(part, True, scope)

    def meets(self, value: Any, clause: Schema) -> Answer:
        if not isinstance(value, OldValue):
            return not validate(value, clause, self._cases.kubernetes)
        return all_of(self._meets_keyword(value, *entry, clause) for entry in clause.items())

    def _meets_keyword(self, value: OldValue, keyword: str, stated: Any, clause: Schema) -> Answer:
        if keyword not in _STRUCTURE:
            return self._meets_plain(value, keyword, clause)
        if keyword == "not":
            answer = self.meets(value, stated)
            return None if answer is None else not answer
        if keyword in ("required", "properties"):
            if value.old.kinds != ("object",):
                return None if "object" in value.old.kinds else True
            fields = ((name, value.field(name)[0]) for name in stated)
            if keyword == "required":
                return all(field is not MISSING for _, field in fields)
            return all_of(self.meets(f, stated[name]) for name, f in fields if f is not MISSING)
        answers = (self.meets(value, branch) for branch in stated)
        if keyword == "allOf":
            return all_of(answers)
        if keyword == "anyOf":
            failed = all_of(None if answer is None else not answer for answer in answers)
            return None if failed is None else not failed
        settled = list(answers)
        return None if None in settled else settled.count(True) == 1

    def _meets_plain(self, value: OldValue, keyword: str, clause: Schema) -> Answer:
        if keyword in ("description", "title", "exclusiveMinimum", "exclusiveMaximum"):
            return True
        if keyword in ("items", "additionalProperties", "type"):
            return None
        flag = f"exclusive{keyword.title()}"
        alone = {name: clause[name] for name in (keyword, flag) if name in clause}
        is_about_members = keyword.endswith("Properties") or keyword == "uniqueItems"
        kubernetes = self._cases.kubernetes
        if not is_about_members and not any(Narrowings(value.old, Shape(alone), kubernetes)):
            return True
        if keyword == "enum":
            return any(self._reasoning.equals(value, member) for member in clause[keyword])
        return self._cases.is_so(value.key if is_about_members else value.place, repr(alone))

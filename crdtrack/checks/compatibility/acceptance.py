"""Whether a value, or a change of one, is valid, CEL rules included.

The values of one search share a budget, so that a slow rule is not run hundreds of times.
"""

from collections.abc import Iterable
from typing import Any

from crdtrack.cel.limits import OBJECT_COST_LIMIT, Budget
from crdtrack.checks.compatibility.expressions import Rule
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.objects import rules
from crdtrack.schema.objects.defaulting import apply_defaults
from crdtrack.schema.objects.validation import validate

Answer = bool | None
"""None is "cannot tell"."""


def all_of(answers: Iterable[Answer]) -> Answer:
    result: Answer = True
    for answer in answers:
        if answer is False:
            return False
        result = result and answer
    return result


def accepts(shape: Shape, value: Any, kubernetes: KubernetesVersion, budget: Budget) -> Answer:
    if value is None:
        return shape.takes_null
    stored = apply_defaults(value, shape.schema)
    if validate(stored, shape.schema, kubernetes):
        return False
    if shape.implied and validate(stored, shape.implied, kubernetes, list_types=False):
        return False
    return _rules_pass(shape, stored, None, kubernetes, budget)


def accepts_update(
    shape: Shape, before: Any, after: Any, kubernetes: KubernetesVersion, budget: Budget
) -> Answer:
    """Of two values that the shape accepts."""
    before, after = (apply_defaults(each, shape.schema) for each in (before, after))
    return _rules_pass(shape, after, before, kubernetes, budget)


def _rules_pass(
    shape: Shape, stored: Any, before: Any, kubernetes: KubernetesVersion, budget: Budget
) -> Answer:
    if not shape.has_rules:
        return True
    old = None if before is None else {"value": before}
    broken = rules.broken_rules(
        {"value": stored}, shape.in_a_resource, kubernetes, old, budget=_renewed(budget)
    )
    return all_of(False if each.judged else None for each in broken)


def rule_passes(
    rule: Rule,
    stored: Any,
    shape: Shape,
    kubernetes: KubernetesVersion,
    budget: Budget,
    before: Any = None,
) -> Answer:
    stated = {"rule": rule.text, "optionalOldSelf": rule.optional_old_self}
    return rules.holds(stated, stored, shape.schema, kubernetes, before, budget=_renewed(budget))


def _renewed(budget: Budget) -> Budget:
    """Each value may cost as much as the server allows. Only the steps add up."""
    budget.cost = OBJECT_COST_LIMIT
    return budget

"""The budgets for the estimated cost of rules, and the bounds with which a rule would fit."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from crdtrack.cel.cost import RULE_BUDGET, SCHEMA_BUDGET, Bounds
from crdtrack.cel.prices import ENDLESS
from crdtrack.cel.syntax import Call, excerpt, position
from crdtrack.checks.admission.cel_expressions import Bound, Expression
from crdtrack.checks.violations import Violation, violation_at
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.walk import Node

_SUGGESTED = [2**power for power in range(21)]
_TOO_TIGHT = 8
"""Rather than suggest a new bound below this, lower those that the schema has."""
_MOST_TUNED = 20_000
"""Bounds times characters. Past this all bounds get one value: tuning each means costing again."""
_MOST_NAMED = 4
"""The server names this many of the rules that take at least a hundredth of the schema's budget."""
_WAYS_AROUND = {
    "string": " (from Kubernetes 1.30, one `'... %s'.format([...])` can make a whole message)",
    "orValue": " (test the field with `has()` instead)",
}


def over_budget(expression: Expression, fits_from: KubernetesVersion | None) -> Violation:
    runs = expression.runs({})
    repeated = f", for up to {runs:,} values," if runs > 1 else ""
    message = (
        f"The estimated cost of the {expression.key} {excerpt(expression.text, 0)}{repeated} is "
        f"{_amount(expression.cost)}, over the budget of {RULE_BUDGET:,}; "
        f"{_fitting([expression], RULE_BUDGET) or _unbounded(expression)}."
    )
    if fits_from:
        message += f" As it is, it fits from Kubernetes {fits_from}."
    return violation_at(expression.node, expression.field, "cel-cost", message)


def total_causes(expressions: list[Expression], root: Node) -> Iterator[Violation]:
    total = sum(expression.cost for expression in expressions)
    if total <= SCHEMA_BUDGET:
        return
    ranked = sorted(expressions, key=lambda expression: -expression.cost)
    for one in ranked[:_MOST_NAMED]:
        if one.cost >= SCHEMA_BUDGET // 100:
            message = (
                f"This {one.key} is among the costliest of a schema that is over its budget: "
                f"its estimated cost is {_amount(one.cost)}."
            )
            yield violation_at(one.node, one.field, "cel-total-cost", message)
    # Only the costliest get bounds: as many as it takes to leave them half of the budget.
    count, others = 0, total
    while others > SCHEMA_BUDGET // 2:
        count, others = count + 1, others - ranked[count].cost
    advice = _fitting(ranked[:count], SCHEMA_BUDGET - others)
    message = (
        f"The estimated cost of all the schema's rules is {_amount(total)}, over the budget of "
        f"{SCHEMA_BUDGET:,}; {advice or 'simplify or remove the costliest'}."
    )
    yield violation_at(root, "", "cel-total-cost", message)


def _amount(cost: int) -> str:
    return f"{cost:,}" if cost < ENDLESS // 1000 else "unlimited"


def _unbounded(expression: Expression) -> str:
    unsized = expression.once({}).unsized
    if not unsized:
        return "no bound that the schema can state would help, so simplify or split it"
    where = position(expression.text, unsized[0].at)
    way = _WAYS_AROUND.get(unsized[0].function, "") if isinstance(unsized[0], Call) else ""
    return f"the server knows no size for the value at {where}, so write it without that value{way}"


def _fitting(expressions: list[Expression], budget: int) -> str | None:
    """Advice on the bounds with which the expressions fit, found by costing them again."""

    def fits(bounds: Bounds) -> bool:
        costs = [expression.cost_with(bounds) for expression in expressions]
        return sum(costs) <= budget and max(costs) <= RULE_BUDGET

    every = list({one.place: one for each in expressions for one in each.bounds()}.values())
    chosen = [one for one in every if one.stated is None]
    value = _largest(chosen, {}, fits)
    if value < _TOO_TIGHT and (looser := _largest(every, {}, fits)) > value:
        chosen, value = every, looser
    if not value:
        return None
    bounds = {one.place: one.near(value) for one in chosen}
    work = len(chosen) * sum(len(expression.text) for expression in expressions)
    for one in reversed(chosen) if work <= _MOST_TUNED else ():
        others = {place: bound for place, bound in bounds.items() if place != one.place}
        if fits(others):
            bounds = others
        else:
            bounds[one.place] = one.near(_largest([one], bounds, fits) or value)
    changes = [
        _change(one, bounds[one.place])
        for one in chosen
        if bounds.get(one.place, one.stated) != one.stated
    ]
    return f"it fits if you {' and '.join(changes)}"


def _largest(varied: Sequence[Bound], fixed: Bounds, fits: Callable[[Bounds], bool]) -> int:
    """The greatest value that fits when all the varied bounds have it, or 0."""

    def is_too_large(value: int) -> bool:
        return not fits({**fixed, **{one.place: one.near(value) for one in varied}})

    fitting = bisect_left(_SUGGESTED, True, key=is_too_large)
    return _SUGGESTED[fitting - 1] if fitting else 0


def _change(bound: Bound, value: int) -> str:
    place = f"`{bound.place.removeprefix('.')}`" if bound.place else "the root"
    if bound.stated is None:
        return f"set `{bound.keyword}: {value}` on {place}"
    return f"lower to `{bound.keyword}: {value}` on {place}"

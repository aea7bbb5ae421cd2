"""The budgets for the estimated cost of rules, and the bounds with which a rule would fit."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from crdtrack.cel.compiler import Compiled
from crdtrack.cel.cost import RULE_BUDGET, SCHEMA_BUDGET, Bounds, Estimate, estimate
from crdtrack.cel.environment import Environment
from crdtrack.cel.prices import ENDLESS
from crdtrack.cel.schemas import MAX_REQUEST_BYTES, SchemaType
from crdtrack.cel.syntax import excerpt, position
from crdtrack.checks.violations import Violation, violation_at
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import VALIDATIONS
from crdtrack.schema.walk import Node

_SUGGESTED = [2**power for power in range(21)]
_TOO_TIGHT = 8
"""Rather than suggest a new bound below this, lower those that the schema has."""
_MOST_TUNED = 12
"""More bounds than this all get one value, since tuning each means costing every rule again."""
_MOST_NAMED = 4
"""The server names this many of the rules that take at least a hundredth of the schema's budget."""


class _Bound(NamedTuple):
    """A `maxItems`, `maxLength` or `maxProperties` that a cost depends on, stated or not."""

    place: str
    keyword: str
    schema: Schema

    @property
    def stated(self) -> int | None:
        return self.schema.get(self.keyword)

    def near(self, value: int) -> int:
        """No more than is stated, and no less than the schema's minimum and default need."""
        default = self.schema.get("default")
        needed = len(default) if isinstance(default, str | list | dict) else 0
        least: int = self.schema.get(self.keyword.replace("max", "min"), 0)
        value = max(value, needed, least)
        return value if self.stated is None else min(value, self.stated)


class Expression:
    """A compiled `rule` or `messageExpression`, with its cost."""

    def __init__(
        self,
        node: Node,
        index: int,
        key: str,
        compiled: Compiled,
        self_type: SchemaType,
        environment: Environment,
    ) -> None:
        self.node = node
        self.key = key
        self.text: str = node.schema[VALIDATIONS][index][key]
        self.field = f"{VALIDATIONS}[{index}].{key}"
        self.uses_old_self = compiled.uses_old_self
        self._root = compiled.root
        self._self_type = self_type
        self._environment = environment
        # The server costs a message once, however often its rule can run.
        self._containers = list(_containers(node)) if key == "rule" else []
        self.cost = self.cost_with({})

    def once(self, bounds: Bounds) -> Estimate:
        return estimate(self._root, self._self_type, self._environment, bounds)

    def runs(self, bounds: Bounds) -> int:
        """How many values the rule may be run on."""
        counts = [bounds.get(one.place, one.stated) for one in self._containers]
        if None in counts:
            return MAX_REQUEST_BYTES // (self._self_type.min_bytes + 1)
        return math.prod(max(count or 0, 0) for count in counts)

    def cost_with(self, bounds: Bounds) -> int:
        return min(self.once(bounds).cost * self.runs(bounds), ENDLESS)

    def bounds(self) -> Iterator[_Bound]:
        yield from reversed(self._containers)
        for found in self.once({}).measured:
            if (keyword := found.bound_keyword()) and not found.is_implied:
                yield _Bound(found.place, keyword, found.schema)


def _containers(node: Node) -> Iterator[_Bound]:
    for above in node.parent.lineage() if node.parent else ():
        if above.schema.get("type") == "array":
            yield _Bound(above.place(), "maxItems", above.schema)
        elif above.schema.get("type") == "object" and "additionalProperties" in above.schema:
            yield _Bound(above.place(), "maxProperties", above.schema)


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
    return f"the server knows no size for the value at {where}, so write it without that value"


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
    for one in reversed(chosen) if len(chosen) <= _MOST_TUNED else ():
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


def _largest(varied: Sequence[_Bound], fixed: Bounds, fits: Callable[[Bounds], bool]) -> int:
    """The greatest value that fits when all the varied bounds have it, or 0."""

    def is_too_large(value: int) -> bool:
        return not fits({**fixed, **{one.place: one.near(value) for one in varied}})

    fitting = bisect_left(_SUGGESTED, True, key=is_too_large)
    return _SUGGESTED[fitting - 1] if fitting else 0


def _change(bound: _Bound, value: int) -> str:
    place = f"`{bound.place.removeprefix('.')}`" if bound.place else "the root"
    if bound.stated is None:
        return f"set `{bound.keyword}: {value}` on {place}"
    return f"lower to `{bound.keyword}: {value}` on {place}"

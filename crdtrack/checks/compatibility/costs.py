"""Whether a rule that passes every old value could still run one out of the server's budget.

The server admits a rule whose worst case costs ten times what it lets one run cost, and likewise
for all the rules of an object. So a rule that is logically weaker can refuse a large old value.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from crdtrack.cel.limits import CALL_COST_LIMIT, OBJECT_COST_LIMIT
from crdtrack.checks.admission.cel import Expression, costed_rule
from crdtrack.checks.base import remember_last
from crdtrack.checks.compatibility.expressions import Expr, Rule, conjuncts, descendants
from crdtrack.checks.server_view import every_node, nodes_with
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import VALIDATIONS, Schema
from crdtrack.schema.walk import Node

_SIMPLE_TEST = 10
"""What a guard such as `!has(self.a.b)` or `self.mode == 'Off'` costs at most."""
_NOTICEABLE = 0.01
"""Of a budget. Less than this tips over only an object that had all but used it up."""


class _WorstCase(NamedTuple):
    once: int = 0
    runs: int = 0


def overrun(
    rule: Rule,
    forerunner: Rule | None,
    schema: Schema,
    roots: tuple[Schema, Schema],
    kubernetes: KubernetesVersion,
) -> str | None:
    """Which limit an old value could now exceed. `schema` holds the rule, in the new root."""
    if forerunner and rule.runs_on_create and not forerunner.runs_on_create:
        forerunner = None  # It did not run when an object was created.
    if forerunner and _runs_no_further(rule.expr, forerunner.expr):
        return None
    for node in _nodes_of(schema, roots[1]):
        once, runs = _worst_case(node, _stated(rule), roots[0], kubernetes)
        growth = once
        if forerunner and _extends(rule.expr, forerunner.expr):
            growth -= _worst_case(node, _stated(forerunner), roots[0], kubernetes).once
        if once > CALL_COST_LIMIT and growth > CALL_COST_LIMIT * _NOTICEABLE:
            return f"{CALL_COST_LIMIT:,} for one run of a rule"
        is_noticeable = growth > _SIMPLE_TEST and growth * runs > OBJECT_COST_LIMIT * _NOTICEABLE
        if is_noticeable and _cost_of_all(roots, kubernetes) > OBJECT_COST_LIMIT:
            return f"{OBJECT_COST_LIMIT:,} for all the rules of an object"
    return None


def compiles(rule: Rule, schema: Schema, root: Schema, kubernetes: KubernetesVersion) -> bool:
    """`schema` holds the rule, in this root."""
    return all(costed_rule(node, _stated(rule), kubernetes) for node in _nodes_of(schema, root))


def _nodes_of(schema: Schema, root: Schema) -> list[Node]:
    nodes = nodes_with(root, VALIDATIONS)
    return [node for node in nodes if node.schema[VALIDATIONS] is schema[VALIDATIONS]]


def _runs_no_further(new: Expr, old: Expr) -> bool:
    """It only lost conditions, or gained last branches, which no value that passed gets to."""
    kept = _branches(old)
    return _branches(new)[: len(kept)] == kept or set(conjuncts(new)) <= set(conjuncts(old))


@lru_cache(maxsize=4096)
def _extends(new: Expr, old: Expr) -> bool:
    """On a value that the old one holds of, it runs the old one's costly parts no further.

    Only then do the worst cases differ by what was added. `a || b` and `b || a` have the same one,
    and so have `n > 0 || b` and `n > 1 || b`, of which only the second runs `b` when `n` is 1.
    """
    if _is_as_costly(new, old):
        return True
    parts = iter(new.args)
    if new.op == "||":
        *guards, last = _branches(old)
        return all(guard in parts for guard in guards) and any(_extends(p, last) for p in parts)
    if new.op == "&&":
        wanted = old.args if old.op == "&&" else (old,)
        return all(any(_extends(part, each) for part in parts) for each in wanted)
    if new.op == "?":
        condition, *branches = new.args
        if old.op == "?" and condition == old.args[0]:
            return all(map(_extends, branches, old.args[1:]))
        # Only the costlier branch shows in the worst case, so the other must add nothing.
        return all(_is_cheap(each) or _extends(each, old) for each in branches) and any(
            _extends(each, old) for each in branches
        )
    if _form(new) != _form(old):
        return False
    if (new.op, new.name) == ("method", "all"):
        return new.args[:-1] == old.args[:-1] and _extends(new.args[-1], old.args[-1])
    return all(map(_is_as_costly, new.args, old.args))


def _is_as_costly(new: Expr, old: Expr) -> bool:
    return new == old or (_is_cheap(new) and _is_cheap(old))


def _form(expr: Expr) -> object:
    return "<" if expr.op == "<=" else expr.op, expr.name, len(expr.args)


def _is_cheap(expr: Expr) -> bool:
    """It has no loop, and calls nothing that reads a whole value."""
    calls = (each for each in descendants(expr) if each.op in ("call", "method"))
    return all(each.name in ("has", "size", "hasValue", "value", "orValue") for each in calls)


def _branches(expr: Expr) -> tuple[Expr, ...]:
    return expr.args if expr.op == "||" else (expr,)


def _stated(rule: Rule) -> Schema:
    return {"rule": rule.text, "optionalOldSelf": rule.optional_old_self}


@remember_last(1)
def _cost_of_all(roots: tuple[Schema, Schema], kubernetes: KubernetesVersion) -> int:
    cases = (
        _worst_case(node, stated, roots[0], kubernetes)
        for node in nodes_with(roots[1], VALIDATIONS)
        for stated in node.schema[VALIDATIONS]
    )
    return sum(once * runs for once, runs in cases)


def _worst_case(
    node: Node, stated: Schema, old_root: Schema, kubernetes: KubernetesVersion
) -> _WorstCase:
    """On the values of the old schema. A rule that does not compile is `admission`'s to report."""
    if (expression := costed_rule(node, stated, kubernetes)) is None:
        return _WorstCase()
    bounds = dict(_old_bounds(expression, _by_place(old_root)))
    return _WorstCase(expression.once(bounds).cost, expression.runs(bounds))


def _old_bounds(expression: Expression, old: dict[str, Schema]) -> Iterator[tuple[str, int]]:
    """An old value is within the old bounds, and has only a default where a field is new."""
    for bound in expression.bounds():
        most = old[bound.place].get(bound.keyword) if bound.place in old else 0
        if most is not None and (bound.stated is None or most < bound.stated):
            yield bound.place, max(most, bound.needed)


@remember_last(1)
def _by_place(root: Schema) -> dict[str, Schema]:
    return {node.place(): node.schema for node in every_node(root) if not node.is_in_junctor()}

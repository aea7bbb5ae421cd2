"""CEL rules: what the server asks of each entry, what its compiler finds, and the cost budgets."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

from crdtrack.cel import types
from crdtrack.cel.compiler import Compiled, compile_expression
from crdtrack.cel.cost import RULE_BUDGET, SCHEMA_BUDGET, Bounds, Estimate, estimate
from crdtrack.cel.environment import LAST_MINOR, Environment, for_new_rules, for_stored_rules
from crdtrack.cel.literals import check_literals
from crdtrack.cel.parser import parse
from crdtrack.cel.prices import ENDLESS
from crdtrack.cel.schemas import MAX_REQUEST_BYTES, SchemaType, escape, schema_type
from crdtrack.cel.syntax import Call, CannotJudge, CompileError, excerpt, position, room_to_recurse
from crdtrack.checks.admission.request import NOT_JUDGED, Demands, choice_problem, quoted
from crdtrack.checks.server_view import nodes_with
from crdtrack.checks.structural import Violation, violation_at
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.text import SPACES
from crdtrack.schema import eras
from crdtrack.schema.crd import LIST_TYPE, VALIDATIONS, Schema
from crdtrack.schema.patterns import pattern_problem
from crdtrack.schema.walk import Node, Role, field_names, schema_at, walk

RESULTS = {"rule": types.BOOL, "messageExpression": types.STRING}
"""The keys of a rule that hold an expression, and what each must give."""
_MOST_REMEMBERED = 4096
_LONGEST_REMEMBERED = 2000
_JUDGED: dict[Hashable, tuple[bool, int]] = {}
_REASONS = ("FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate")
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


class Bound(NamedTuple):
    """A `maxItems`, `maxLength` or `maxProperties` that a cost depends on, stated or not."""

    place: str
    keyword: str
    schema: Schema
    needed: int
    """The size of the largest value that a default puts there."""

    @property
    def stated(self) -> int | None:
        return self.schema.get(self.keyword)

    def near(self, value: int) -> int:
        """No more than is stated, and no less than the schema's minimum and defaults need."""
        least: int = self.schema.get(self.keyword.replace("max", "min"), 0)
        value = max(value, self.needed, least)
        return value if self.stated is None else min(value, self.stated)


class Expression:
    """A `rule` or `messageExpression` that compiles, with its cost. Raises CompileError."""

    def __init__(
        self,
        node: Node,
        index: int,
        key: str,
        self_type: SchemaType,
        environment: Environment,
    ) -> None:
        rule = node.schema[VALIDATIONS][index]
        self.node = node
        self.key = key
        self.text: str = rule[key]
        self.field = f"{VALIDATIONS}[{index}].{key}"
        self._is_optional: bool = rule.get("optionalOldSelf", False)
        self._self_type = self_type
        self._environment = environment
        # The server costs a message once, however often its rule can run.
        self._containers = _containers(node) if key == "rule" else []
        self.uses_old_self, cost = self._judged()
        self.cost = min(cost * self.runs({}), ENDLESS)

    def _judged(self) -> tuple[bool, int]:
        """A release repeats most rules many times, on types that look alike to them."""
        if len(self.text) > _LONGEST_REMEMBERED:
            return self._compiled.uses_old_self, self.once({}).cost
        seen = self._self_type.outline(_words(self.text))
        outline = self.text, self.key, self._is_optional, self._environment, seen
        if (judged := _JUDGED.get(outline)) is None:
            judged = self._compiled.uses_old_self, self.once({}).cost
            if len(_JUDGED) >= _MOST_REMEMBERED:
                _JUDGED.clear()
            _JUDGED[outline] = judged
        return judged

    @cached_property
    def _compiled(self) -> Compiled:
        environment = self._environment
        compiled = compile_expression(self.text, self._self_type, environment, self._is_optional)
        problem = partial(pattern_problem, minor=environment.server)
        with room_to_recurse():
            check_literals(compiled.nodes, environment, problem)
        wanted, given = RESULTS[self.key], compiled.root.type
        if given != wanted:
            hint = f"; convert it with `{wanted}()`" if given == types.DYN else ""
            raise CompileError(f"it must give a {wanted}, not {given}{hint}", compiled.root.at)
        return compiled

    def once(self, bounds: Bounds) -> Estimate:
        return estimate(self._compiled.root, self._self_type, self._environment, bounds)

    def runs(self, bounds: Bounds) -> int:
        """How many values the rule may be run on."""
        counts = [above.schema.get(keyword) for above, keyword in self._containers]
        if bounds:
            places = (above.place() for above, _ in self._containers)
            counts = list(map(bounds.get, places, counts))
        if None in counts:
            return MAX_REQUEST_BYTES // (self._self_type.min_bytes + 1)
        return math.prod(max(count or 0, 0) for count in counts)

    def cost_with(self, bounds: Bounds) -> int:
        return min(self.once(bounds).cost * self.runs(bounds), ENDLESS)

    def bounds(self) -> Iterator[Bound]:
        needed: dict[str, int] = defaultdict(int)
        for node in (*self.node.lineage(), *walk(self.node)):
            for place, size in _sizes(node.schema.get("default"), node):
                needed[place] = max(needed[place], size)
        for above, keyword in reversed(self._containers):
            yield Bound(above.place(), keyword, above.schema, needed[above.place()])
        for found in self.once({}).measured:
            if (bounding := found.bound_keyword()) and not found.is_implied:
                yield Bound(found.place, bounding, found.schema, needed[found.place])


def _sizes(value: object, node: Node) -> Iterator[tuple[str, int]]:
    """Of a value at the node, and of each inside it, by place."""
    if isinstance(value, str | list | dict):
        yield node.place(), len(value)
    if isinstance(value, list) and (item := node.item()):
        for each in value:
            yield from _sizes(each, item)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from _sizes(each, node.map_value() or node.property(name))


@lru_cache(maxsize=1024)
def _words(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\w+", text)))


def _containers(node: Node) -> list[tuple[Node, str]]:
    """The lists and maps above the node, each with the keyword that bounds it."""
    found = []
    while (above := node.parent) is not None:
        if above.schema.get("type") == "array":
            found.append((above, "maxItems"))
        elif "additionalProperties" in above.schema and above.schema.get("type") == "object":
            found.append((above, "maxProperties"))
        node = above
    return found


def rule_causes(node: Node) -> Iterator[Violation]:
    """What the server checks before it compiles anything."""
    for index, rule in enumerate(node.schema[VALIDATIONS]):
        for key, message in _rule_problems(rule, node.schema):
            yield violation_at(node, f"{VALIDATIONS}[{index}].{key}", "cel-rule-invalid", message)


def _rule_problems(rule: dict[str, Any], schema: Schema) -> Iterator[tuple[str, str]]:
    text, message = (rule.get(key, "").strip(SPACES) for key in ("rule", "message"))
    if not text:
        yield "rule", "The rule is empty; write it, or remove the entry."
    elif "message" in rule and (not message or _has_line_break(message)):
        yield "message", "The rule's message is blank or has a line break; make it one line."
    elif not message and _has_line_break(text):
        yield "message", "A rule of several lines needs a `message`; add one."
    if rule.get("messageExpression", "").isspace():
        yield "messageExpression", "The rule's `messageExpression` is blank; remove it."
    if "reason" in rule:
        for problem in choice_problem("The rule's reason", rule["reason"], _REASONS):
            yield "reason", problem
    if path := rule.get("fieldPath"):
        names = field_names(path, brackets=True)
        if names is None or _has_line_break(path) or schema_at(schema, names) is None:
            yield "fieldPath", f"{quoted(path)} is no field below the rule; write `.a` or `['a']`."


def _has_line_break(text: str) -> bool:
    return "\n" in text or "\r" in text


def compiler_causes(schema: Schema, earlier: list[Violation], demands: Demands) -> list[Violation]:
    """The compiler passes over a node with an error in or below it."""
    compiler = _Compiler(demands.era, is_new=demands.is_new)
    causes: list[Violation] = []
    for node in nodes_with(schema, VALIDATIONS):
        if not any(found.field.startswith(f"{node.field}.") for found in earlier if found.field):
            causes += compiler.causes(node)
    return [*causes, *total_causes(compiler.compiled, Node(schema))]


def costed_rule(node: Node, rule: Schema, kubernetes: KubernetesVersion) -> Expression | None:
    """As if it were the node's, in a stored CRD. None if it does not compile."""
    node = node._replace(schema=node.schema | {VALIDATIONS: [{"rule": ""} | rule]})
    compiler = _Compiler(kubernetes, is_new=False)
    try:
        return compiler.compile(node, 0, "rule") if compiler.type_at(node) else None
    except CompileError:
        return None


class _Compiler:
    """One server at work on one schema."""

    def __init__(self, kubernetes: KubernetesVersion, *, is_new: bool) -> None:
        self.compiled: list[Expression] = []
        self._environment = (for_new_rules if is_new else for_stored_rules)(kubernetes)
        self._limits_each_rule = is_new or kubernetes < eras.STORED_COSTS_SPARED
        self._types: dict[str, SchemaType | None] = {}

    def causes(self, node: Node) -> Iterator[Violation]:
        if self.type_at(node) is None:
            message = (
                "CEL cannot see a value without a type, nor what is inside one that has rules; "
                "give it one, or remove the rules."
            )
            yield violation_at(node, VALIDATIONS, "cel-untyped", message)
            return
        for index, rule in enumerate(node.schema[VALIDATIONS]):
            uses_old_self = False
            for key in filter(rule.__contains__, RESULTS):
                try:
                    expression = self.compile(node, index, key)
                except CompileError as error:
                    yield self._refusal(node, index, key, error)
                    if isinstance(error, CannotJudge):
                        return
                    break
                self.compiled.append(expression)
                uses_old_self |= key == "rule" and expression.uses_old_self
                if self._limits_each_rule and expression.cost > RULE_BUDGET:
                    yield over_budget(expression, self._first_to_accept(node, index, key, fit=True))
            yield from _old_self_causes(node, index, uses_old_self)

    def compile(self, node: Node, index: int, key: str) -> Expression:
        self_type = self.type_at(node)
        assert self_type is not None
        return Expression(node, index, key, self_type, self._environment)

    def type_at(self, node: Node) -> SchemaType | None:
        if node.field not in self._types:
            self._types[node.field] = self._derived(node)
        return self._types[node.field]

    def _derived(self, node: Node) -> SchemaType | None:
        """Below another rule, a value has the type that this rule sees, which may lack bounds."""
        parent = node.parent
        if parent and any(VALIDATIONS in above.schema for above in parent.lineage()):
            outer = self.type_at(parent)
            if outer is None:
                return None
            if node.role is not Role.PROPERTY:
                inner = outer.element
            else:
                inner = outer.field(escape(node.name) or "")
            if inner:
                return inner
        return schema_type(node.schema, self._environment, parent is None, node.place())

    def _refusal(self, node: Node, index: int, key: str, error: CompileError) -> Violation:
        text = node.schema[VALIDATIONS][index][key]
        where = f"In the {key} {excerpt(text, error.at)}, at {position(text, error.at)}"
        if isinstance(error, CannotJudge):
            rule = NOT_JUDGED
            message = (
                f"{where}: crdtrack cannot judge it, because {error.message}; "
                "ask a real server with `--dry-run-on cluster:CONTEXT`."
            )
        elif not _parses(text):
            rule, message = "cel-malformed", f"{where}: {error.message}"
        elif needed := self._first_to_accept(node, index, key, fit=False):
            rule = "cel-too-new"
            cause = error.message.partition(";")[0]
            message = f"{where}: {cause}. A new CRD can use this from Kubernetes {needed}."
        else:
            rule, message = "cel-invalid", f"{where}: {error.message}"
        message += "" if message.endswith((".", "?")) else "."
        return violation_at(node, f"{VALIDATIONS}[{index}].{key}", rule, message)

    def _first_to_accept(
        self, node: Node, index: int, key: str, *, fit: bool
    ) -> KubernetesVersion | None:
        """The first later Kubernetes that compiles the expression, and if asked, finds it cheap."""

        def accepts(kubernetes: KubernetesVersion) -> bool:
            try:
                expression = _Compiler(kubernetes, is_new=True).compile(node, index, key)
            except CompileError:
                return False
            return not fit or expression.cost <= RULE_BUDGET

        minors = range(self._environment.server + 1, LAST_MINOR + 1)
        later = [KubernetesVersion(1, minor) for minor in minors]
        return next(filter(accepts, later)) if later and accepts(later[-1]) else None


def _parses(text: str) -> bool:
    try:
        parse(text)
    except CompileError:
        return False
    return True


def _old_self_causes(node: Node, index: int, uses_old_self: bool) -> Iterator[Violation]:
    field = f"{VALIDATIONS}[{index}]"
    if uses_old_self and any(map(_is_unkeyed_item, node.lineage())):
        message = (
            "`oldSelf` cannot be used inside a list whose items have no keys; "
            f"set `{LIST_TYPE}: map` there, or move the rule above the list."
        )
        yield violation_at(node, f"{field}.rule", "cel-old-self", message)
    elif not uses_old_self and "optionalOldSelf" in node.schema[VALIDATIONS][index]:
        message = "`optionalOldSelf` needs a valid rule that uses `oldSelf`; mend or remove it."
        yield violation_at(node, f"{field}.optionalOldSelf", "cel-old-self", message)


def _is_unkeyed_item(node: Node) -> bool:
    is_item = node.role is Role.ITEM
    return is_item and node.parent is not None and node.parent.schema.get(LIST_TYPE) != "map"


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

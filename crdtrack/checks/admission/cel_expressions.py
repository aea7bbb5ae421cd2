"""One expression of a rule, compiled and costed for its place in the schema."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from crdtrack.cel import types
from crdtrack.cel.compiler import Compiled, compile_expression
from crdtrack.cel.cost import Bounds, Estimate, estimate
from crdtrack.cel.environment import Environment
from crdtrack.cel.literals import check_literals
from crdtrack.cel.prices import ENDLESS
from crdtrack.cel.schemas import MAX_REQUEST_BYTES, SchemaType
from crdtrack.cel.syntax import CompileError, room_to_recurse
from crdtrack.schema import eras
from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import VALIDATIONS
from crdtrack.schema.patterns import pattern_problem
from crdtrack.schema.walk import Node, walk

RESULTS = {"rule": types.BOOL, "messageExpression": types.STRING}
"""The keys of a rule that hold an expression, and what each must give."""

_MOST_REMEMBERED = 4096
_LONGEST_REMEMBERED = 2000
_JUDGED: dict[Hashable, tuple[bool, int]] = {}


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
        with room_to_recurse():
            check_literals(compiled.nodes, environment, partial(_pattern_problem, environment))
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


def _pattern_problem(environment: Environment, pattern: str) -> str | None:
    return pattern_problem(
        pattern,
        short_named_groups=environment.server >= eras.SHORT_NAMED_GROUPS.minor,
        long_class_names=environment.server >= eras.LONG_CLASS_NAMES.minor,
    )

"""One place in a schema, read for what it means, and whether it takes a value or an update.

The values of one search share a budget, so that a slow CEL rule is not run hundreds of times.
"""

import math
from collections.abc import Iterable, Iterator, KeysView
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from crdtrack.cel.limits import OBJECT_COST_LIMIT, Budget
from crdtrack.checks.compatibility.expressions import (
    SUBDOMAIN,
    Expr,
    Rule,
    as_keywords,
    conjuncts,
    is_transition,
    parse,
)
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import (
    EMBEDDED,
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    PRESERVE,
    VALIDATIONS,
    Schema,
)
from crdtrack.schema.objects.pruning import apply_defaults
from crdtrack.schema.objects.validation import validate
from crdtrack.schema.objects.values import as_float
from crdtrack.schema.walk import Node, walk

if TYPE_CHECKING:
    from crdtrack.schema.objects.rules import BrokenRule

JUNCTORS = ("anyOf", "oneOf", "not")
KINDS = ("string", "integer", "number", "boolean", "object", "array")
"""Of values. Here a number is one that is not whole."""
SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
_ANYTHING = {PRESERVE: True, "nullable": True}
_TEXT = {"type": "string"}
_OBJECT_NAME = {"type": "string", "pattern": SUBDOMAIN, "maxLength": 253}
_RESOURCE: Schema = {
    "required": ["apiVersion", "kind"],
    "properties": {
        "apiVersion": _TEXT | {"minLength": 1},
        "kind": _TEXT | {"minLength": 1},
        "metadata": {"type": "object"},
    },
}
Answer = bool | None
"""None is "cannot tell"."""


class Bound(NamedTuple):
    limit: float
    exclusive: bool = False

    @property
    def whole(self) -> int:
        """To compare an integer with it, the server cuts the fraction off a double."""
        return int(as_float(self.limit))


@dataclass(frozen=True)
class Shape:
    schema: Schema
    """Decoded."""
    unpruned: bool = False
    """The whole CRD keeps unknown fields, as v1beta1 does by default."""
    trusts_rules: bool = False
    """Simple CEL rules count as the keywords that they equal. So it is on the old side."""
    in_preserving_list: bool = False
    has_status_apart: bool = False
    """It is a resource whose `status` is a subresource, which creation drops after defaulting."""
    hides_nullable: bool = False
    """`nullable` was taken out of the schema, because an enum further up refuses null."""

    @classmethod
    def of_resource(
        cls, schema: Schema, api_version: str, kind: str, *, unpruned: bool, trusts_rules: bool
    ) -> "Shape":
        """With what the server demands of every resource, whatever its schema says."""
        name = {"required": ["name"], "properties": {"name": _OBJECT_NAME, "generateName": _TEXT}}
        identity = {"apiVersion": {"enum": [api_version]}, "kind": {"enum": [kind]}}
        implicit = {
            "type": "object",
            "required": ["apiVersion", "kind", "metadata"],
            "properties": identity | {"metadata": name},
        }
        whole = schema | {EMBEDDED: True, "allOf": [implicit, *schema.get("allOf", ())]}
        return cls(whole, unpruned, trusts_rules)

    @cached_property
    def parts(self) -> list[Schema]:
        """Every schema that a value must meet here."""
        parts = list(_conjoined(self.schema))
        if self.schema.get(EMBEDDED):
            parts.append(_RESOURCE)
        if self.trusts_rules:
            parts += filter(None, (as_keywords(each, self.schema) for each in self.conditions))
        return parts

    @cached_property
    def implied(self) -> Schema | None:
        """What validating by the schema itself leaves out: the demands on any resource."""
        return _RESOURCE if self.schema.get(EMBEDDED) else None

    @cached_property
    def in_a_resource(self) -> Schema:
        """The schema of a resource whose only field, `value`, has this shape."""
        return {"type": "object", "properties": {"value": self.schema}}

    @cached_property
    def has_rules(self) -> bool:
        """Here or further down."""
        return any(VALIDATIONS in node.schema for node in walk(Node(self.schema)))

    @cached_property
    def rules_within(self) -> list[Rule]:
        """Here and further down."""
        return [rule for node in walk(Node(self.schema)) for rule in Shape(node.schema).rules]

    @property
    def limits_creation(self) -> bool:
        """A rule within can refuse in a new object what it allows in an update."""
        return any(rule.optional_old_self for rule in self.rules_within)

    @cached_property
    def on_creation(self) -> "Shape":
        """Without the default of a `status` that creation drops."""
        if not self.has_status_apart or self.default_of("status") is None:
            return self
        fields = self.schema["properties"]
        status = {key: value for key, value in fields["status"].items() if key != "default"}
        return replace(self, schema=self.schema | {"properties": fields | {"status": status}})

    def stated(self, keyword: str) -> list[Any]:
        return [part[keyword] for part in self.parts if keyword in part]

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        allowed = set(KINDS).intersection(*map(_kinds, self.parts))
        if any(type(factor) is int for factor in self.stated("multipleOf")):
            allowed.discard("number")
        return tuple(kind for kind in KINDS if kind in allowed)

    @property
    def is_nullable(self) -> bool:
        """A null reaches validation, which may still refuse it."""
        return self.hides_nullable or "nullable" in self.schema

    @property
    def takes_null(self) -> bool:
        untyped = not (self.stated("type") or self.stated(INT_OR_STRING))
        nullable = "nullable" in self.schema or (untyped and self.unpruned)
        return nullable and "enum" not in self.schema

    @property
    def default(self) -> Any:
        return self.schema.get("default")

    def sizes(self, kind: str) -> tuple[int, float]:
        least = max([0, *self.stated(f"min{SIZES[kind]}")])
        return int(least), min(self.stated(f"max{SIZES[kind]}"), default=math.inf)

    def bounds(self, keyword: str) -> list[Bound]:
        """Each `minimum`, or each `maximum`."""
        flag = f"exclusive{keyword.title()}"
        return [
            Bound(part[keyword], bool(part.get(flag))) for part in self.parts if keyword in part
        ]

    @cached_property
    def lower(self) -> Bound:
        return max(self.bounds("minimum"), default=Bound(-math.inf))

    @cached_property
    def upper(self) -> Bound:
        bounds = self.bounds("maximum")
        return min(bounds, key=lambda each: (each.limit, -each.exclusive), default=Bound(math.inf))

    @cached_property
    def whole_range(self) -> tuple[int, int]:
        """The least and greatest integer."""
        factor = next((n for n in self.stated("multipleOf") if type(n) is int and n > 0), 1)
        least = max([-(2**63), *(each.whole + each.exclusive for each in self.bounds("minimum"))])
        most = min([2**63 - 1, *(each.whole - each.exclusive for each in self.bounds("maximum"))])
        return least + -least % factor, most - most % factor

    @cached_property
    def required(self) -> KeysView[str]:
        return dict.fromkeys(name for names in self.stated("required") for name in names).keys()

    @cached_property
    def junctors(self) -> list[Schema]:
        """Each as a schema of its own. One that only lists types is part of `kinds` instead."""
        return [
            {junctor: part[junctor]}
            for part in self.parts
            for junctor in JUNCTORS
            if junctor in part and not (junctor == "anyOf" and _lists_types(part))
        ]

    @cached_property
    def rules(self) -> list[Rule]:
        return [
            Rule(text, parse(text), each.get("message", ""), bool(each.get("optionalOldSelf")))
            for each in self.schema.get(VALIDATIONS, ())
            if (text := each.get("rule", "").strip())
        ]

    @cached_property
    def conditions(self) -> list[Expr]:
        """What the rules say of every value, however it was written."""
        lasting = (rule.expr for rule in self.rules if not is_transition(rule.expr))
        return [condition for expr in lasting for condition in conjuncts(expr)]

    @property
    def list_keys(self) -> tuple[str, ...] | None:
        """What tells items apart: some fields, the whole item if empty, or nothing if None."""
        if self.schema.get(LIST_TYPE) == "map":
            return tuple(self.schema.get(LIST_KEYS, ()))
        return () if self.schema.get(LIST_TYPE) == "set" or self.stated("uniqueItems") else None

    @property
    def preserves(self) -> bool:
        return self.unpruned or self.in_preserving_list or bool(self.schema.get(PRESERVE))

    @cached_property
    def fields(self) -> dict[str, "Shape"]:
        """The declared ones. Naming a field inside `allOf` does not keep it from being pruned."""
        declared = dict(self.schema.get("properties", {}))
        if self.schema.get(EMBEDDED):
            declared = {name: {} for name in _RESOURCE["properties"]} | declared
            declared["metadata"] = declared["metadata"] | {PRESERVE: True}
        further = [part["properties"] for part in self.parts[1:] if "properties" in part]
        if self.preserves:
            declared |= {name: {} for each in further for name in each if name not in declared}
        return {
            name: self._child(schema, [each[name] for each in further if name in each])
            for name, schema in declared.items()
        }

    @cached_property
    def rest(self) -> "Shape | None":
        """Of the fields that are not declared; None if they are pruned or rejected."""
        stated = self.schema.get("additionalProperties")
        if self.rejects_unknown_fields:
            return None
        if stated is not None:
            return self._child({"nullable": True} if stated is True else stated, [])
        return self.anything if self.preserves else None

    @property
    def rejects_unknown_fields(self) -> bool:
        return self.schema.get("additionalProperties") is False

    @property
    def is_anything(self) -> bool:
        return self.schema is _ANYTHING

    @property
    def anything(self) -> "Shape":
        return self._child(_ANYTHING, [])

    def default_of(self, name: str) -> Any:
        """What an absent field gets. The default of a map's values replaces only nulls."""
        return self.fields[name].default if name in self.fields else None

    def field(self, name: str) -> "Shape | None":
        return self.fields.get(name) or self.rest

    @cached_property
    def items(self) -> "Shape":
        stated = [each for each in self.stated("items") if isinstance(each, dict)]
        if not stated:
            return self.anything if self.preserves else self._child({"nullable": True}, [])
        return replace(self._child(stated[0], stated[1:]), in_preserving_list=self.preserves)

    def _child(self, schema: Schema, further: list[Schema]) -> "Shape":
        # An enum refuses null, even when it comes from a junctor further up.
        if hides_nullable := "nullable" in schema and any("enum" in each for each in further):
            schema = {keyword: value for keyword, value in schema.items() if keyword != "nullable"}
        if further:
            schema = schema | {"allOf": [*schema.get("allOf", ()), *further]}
        return Shape(schema, self.unpruned, self.trusts_rules, hides_nullable=hides_nullable)


def differing_places(
    old: Shape, new: Shape, names: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Shape, Shape]]:
    """The unequal places from here down that both sides declare, each with the fields to it."""
    if old.schema == new.schema and old.unpruned == new.unpruned:
        return
    yield names, old, new
    for name, field in old.fields.items():
        if name in new.fields:
            yield from differing_places(field, new.fields[name], (*names, name))
    if "items" in old.schema and "items" in new.schema:
        yield from differing_places(old.items, new.items, names)
    if "additionalProperties" in old.schema and old.rest and new.rest:
        yield from differing_places(old.rest, new.rest, names)


def _conjoined(schema: Schema) -> Iterator[Schema]:
    yield schema
    for clause in schema.get("allOf", ()):
        yield from _conjoined(clause)


def _lists_types(schema: Schema) -> bool:
    return "anyOf" in schema and all(each.keys() == {"type"} for each in schema["anyOf"])


def _kinds(schema: Schema) -> set[str]:
    if schema.get(INT_OR_STRING):
        kinds = {"integer", "string"}
    elif "type" in schema:
        kinds = {"integer", "number"} if schema["type"] == "number" else {schema["type"]}
    else:
        kinds = set(KINDS)
    return kinds & set().union(*map(_kinds, schema["anyOf"])) if _lists_types(schema) else kinds


def all_of(answers: Iterable[Answer]) -> Answer:
    result: Answer = True
    for answer in answers:
        if answer is False:
            return False
        result = result and answer
    return result


def accepts(
    shape: Shape, value: Any, kubernetes: KubernetesVersion, budget: Budget, *, is_new: bool = True
) -> Answer:
    """In a new object, or else after some update: a rule on `oldSelf` may allow more then."""
    if value is None:
        return shape.takes_null
    stored = apply_defaults(value, shape.schema)
    if validate(stored, shape.schema, kubernetes):
        return False
    if shape.implied and validate(stored, shape.implied, kubernetes, list_types=False):
        return False
    broken = _broken_rules(shape, stored, None, kubernetes, budget)
    return _verdict(each for each in broken if is_new or not is_transition(parse(each.rule)))


def accepts_update(
    shape: Shape, before: Any, after: Any, kubernetes: KubernetesVersion, budget: Budget
) -> Answer:
    """Of two values that the shape accepts."""
    before, after = (apply_defaults(each, shape.schema) for each in (before, after))
    return _verdict(_broken_rules(shape, after, before, kubernetes, budget))


def _broken_rules(
    shape: Shape, stored: Any, before: Any, kubernetes: KubernetesVersion, budget: Budget
) -> "list[BrokenRule]":
    if not shape.has_rules:
        return []
    from crdtrack.schema.objects.rules import broken_rules

    old = None if before is None else {"value": before}
    return broken_rules(
        {"value": stored}, shape.in_a_resource, kubernetes, old, budget=_renewed(budget)
    )


def _verdict(broken: "Iterable[BrokenRule]") -> Answer:
    return all_of(False if each.judged else None for each in broken)


def rule_passes(
    rule: Rule,
    stored: Any,
    shape: Shape,
    kubernetes: KubernetesVersion,
    budget: Budget,
    before: Any = None,
) -> Answer:
    from crdtrack.schema.objects.rules import holds

    stated = {"rule": rule.text, "optionalOldSelf": rule.optional_old_self}
    return holds(stated, stored, shape.schema, kubernetes, before, budget=_renewed(budget))


def _renewed(budget: Budget) -> Budget:
    """Each value may cost as much as the server allows. Only the steps add up."""
    budget.cost = OBJECT_COST_LIMIT
    return budget

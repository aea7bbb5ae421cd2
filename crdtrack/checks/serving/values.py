"""Places in a schema that no value can satisfy, so that every object which has one is refused."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from crdtrack.checks.base import remember_last
from crdtrack.checks.server_view import SCHEMAS_REMEMBERED, every_node
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Severity
from crdtrack.model.text import did_you_mean
from crdtrack.schema.crd import EMBEDDED, INT_OR_STRING, PRESERVE, VALIDATIONS, Schema
from crdtrack.schema.eras import NUMBER_FORMATS, VALIDATION_RULES
from crdtrack.schema.objects.values import as_float, child, identity, shown, type_of
from crdtrack.schema.walk import RESOURCE_FIELDS, Node, Role, walk

_LIMITS = ("minimum", "maximum", "multipleOf")
_NUMBER_KEYWORDS = ("type", "format", *_LIMITS, "exclusiveMinimum", "exclusiveMaximum")
_SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
_SIZE_KEYWORDS = frozenset(end + size for end in ("min", "max") for size in _SIZES.values())
_VALUE_KEYWORDS = (*_NUMBER_KEYWORDS, *sorted(_SIZE_KEYWORDS), "pattern", INT_OR_STRING)
_DEMANDS = frozenset(
    {"required", "enum", "allOf", "anyOf", "oneOf", EMBEDDED, *_LIMITS, *_SIZE_KEYWORDS}
)
_PLAIN_NUMBER = 2**31 - 1
_REFUSED = "so every object that has this field is refused"


@remember_last(SCHEMAS_REMEMBERED)
def value_findings(
    schema: Schema, field: str, era: KubernetesVersion, prunes: bool
) -> list[Finding]:
    findings = list(_rule_findings(Node(schema), field, era))
    for node in every_node(schema):
        demands = _DEMANDS.intersection(node.schema)
        if demands and not _is_plainly_sound(node.schema, demands) and not _is_in_junctor(node):
            findings += _Constraints(node, field, era, prunes).findings()
    return findings


def _rule_findings(resource: Node, field: str, era: KubernetesVersion) -> Iterator[Finding]:
    if era < VALIDATION_RULES:
        return
    inside = (node for name in sorted(RESOURCE_FIELDS) for node in walk(resource.property(name)))
    for node in (each for each in inside if VALIDATIONS in each.schema):
        # Hardly any resource has a rule here.
        from crdtrack.checks.serving.rules import unrunnable_rules

        yield from unrunnable_rules(node, resource, field)


def _is_plainly_sound(schema: Schema, demands: frozenset[str]) -> bool:
    """A quick answer for the commonest places: a list of declared names, or limits on a size."""
    if demands == {"required"}:
        required = schema["required"]
        return len(schema.get("properties", {}).keys() & required) == len(required)
    size = _SIZES.get(schema.get("type", ""))
    if size == "Properties" or not demands <= _SIZE_KEYWORDS:
        return False
    return bool(max(schema.get(f"min{size}", 0), 0) <= schema.get(f"max{size}", math.inf))


def _is_in_junctor(node: Node) -> bool:
    """Only a name in the field's path can look like a junctor without being one."""
    return ("Of[" in node.field or ".not" in node.field) and node.is_in_junctor()


class _Constraints:
    def __init__(self, node: Node, root_field: str, era: KubernetesVersion, prunes: bool) -> None:
        self.node = node
        self.root_field = root_field
        self.era = era
        self.prunes = prunes
        self.schema = node.schema
        self.type: str = self.schema.get("type", "")
        self.parts = list(_conjoined(self.schema))

    def findings(self) -> Iterator[Finding]:
        if self.type == "object" or (not self.type and self.node.role is Role.ROOT):
            yield from self._required()
        if self.type in _SIZES:
            yield from self._sizes()
        elif self.type in ("integer", "number"):
            yield from self._numbers()
        if enums := self._stated("enum"):
            yield from self._enum(enums[0])
        if self.schema.get(EMBEDDED) and self.node.parent:
            yield from _rule_findings(self.node, self.root_field, self.era)

    def _stated(self, keyword: str) -> list[Any]:
        return [part[keyword] for part in self.parts if keyword in part]

    def _finding(
        self, rule: str, keyword: str, message: str, severity: Severity = Severity.ERROR
    ) -> Finding:
        field = f"{self.root_field}{self.node.field}.{keyword}"
        return Finding(rule, severity, message, self.node.path, field)

    def _required(self) -> Iterator[Finding]:
        for name in dict.fromkeys(name for names in self._stated("required") for name in names):
            if not self._declares(name):
                yield from self._undeclared(name)
        yield from self._repeats("required")
        for junctor in ("anyOf", "oneOf"):
            for branches in self._stated(junctor):
                yield from self._dead_branches(junctor, branches)

    def _undeclared(self, name: str) -> Iterator[Finding]:
        declared = self.schema.get("properties", {})
        problem = f"`required` names {shown(name)}, which is not among the properties"
        mend = did_you_mean(name, declared) or "; declare it, or stop requiring it."
        if not self._keeps_unknown_fields():
            message = (
                f"{problem} and so cannot be stored: every object that has its parent is refused"
            )
            severity = Severity.ERROR
        elif declared and not self.prunes and "additionalProperties" not in self.schema:
            message, severity = problem, Severity.WARNING
        else:
            return
        field = f"{self.root_field}{self.node.field}.required"
        path = child(self.node.path, name)
        yield Finding("required-undeclared", severity, message + mend, path, field)

    def _dead_branches(self, junctor: str, branches: list[Schema]) -> Iterator[Finding]:
        lacking = [
            [name for name in branch.get("required", ()) if not self._declares(name)]
            for branch in branches
        ]
        if any(lacking) and not self._keeps_unknown_fields():
            names = ", ".join(dict.fromkeys(shown(name) for each in lacking for name in each))
            fate = _REFUSED if all(lacking) else "so that choice can never be made"
            message = (
                f"`{junctor}` requires {names}, which the properties lack, {fate}; declare it."
            )
            severity = Severity.ERROR if all(lacking) else Severity.WARNING
            yield self._finding("required-undeclared", junctor, message, severity)

    def _declares(self, name: str) -> bool:
        return name in self.schema.get("properties", ()) or (
            name in RESOURCE_FIELDS and self._is_resource()
        )

    def _is_resource(self) -> bool:
        return self.node.role is Role.ROOT or EMBEDDED in self.schema

    def _keeps_unknown_fields(self) -> bool:
        if "additionalProperties" in self.schema:
            return self.schema["additionalProperties"] is not False
        if not self.prunes or any(map(Node.is_resource_field, self.node.lineage())):
            return True
        # A list that preserves unknown fields does so for its items too.
        node = self.node
        while PRESERVE not in node.schema and node.role is Role.ITEM and node.parent:
            node = node.parent
        return PRESERVE in node.schema

    def _sizes(self) -> Iterator[Finding]:
        low, high = f"min{_SIZES[self.type]}", f"max{_SIZES[self.type]}"
        least, most = max([0, *self._stated(low)]), min(self._stated(high), default=math.inf)
        problem = None
        if least > most:
            problem = f"`{high}: {most}` is below " + (f"`{low}: {least}`" if least else "zero")
        elif self.type == "object":
            required = {name for names in self._stated("required") for name in names}
            declared = {*self.schema.get("properties", ())}
            declared.update(RESOURCE_FIELDS if self._is_resource() else ())
            if len(required) > most:
                problem = f"{len(required)} fields are required beside `{high}: {most}`"
            elif least > len(declared) and not self._keeps_unknown_fields():
                problem = f"`{low}: {least}` is more than the {len(declared)} that are declared"
        if problem:
            message = f"{problem}, {_REFUSED}; correct the limit."
            yield self._finding("bounds-contradict", low if least else high, message)

    def _numbers(self) -> Iterator[Finding]:
        limits = {keyword: self._stated(keyword) for keyword in _LIMITS}
        lows, highs, factors = limits.values()
        least, most = max(lows, default=-_PLAIN_NUMBER), min(highs, default=_PLAIN_NUMBER)
        is_plain = all(type(each) is int and abs(each) <= _PLAIN_NUMBER for each in lows + highs)
        if is_plain and not factors and most - least > 1:
            return
        outside = [each for keyword in _LIMITS for each in self._outside_format(keyword)]
        yield from outside
        if any(finding.severity is Severity.ERROR for finding in outside):
            return
        numeric = {"allOf": [_only(part, _NUMBER_KEYWORDS) for part in self.parts]}
        candidates = _likeliest_numbers(lows + highs, factors)
        if self.type == "integer":
            candidates = [each for each in candidates if type_of(each) == "integer"]
        if all(_problems(each, numeric, self.era) for each in candidates):
            stated = [f"`{key}: {each}`" for key, values in limits.items() for each in values]
            message = (
                f"The server finds no {self.type} that meets {' and '.join(stated)}, {_REFUSED}; "
                "correct the limit."
            )
            keyword = next(keyword for keyword in _LIMITS if limits[keyword])
            yield self._finding("bounds-contradict", keyword, message)

    def _outside_format(self, keyword: str) -> Iterator[Finding]:
        if keyword not in self.schema:
            return
        limit, kind = self.schema[keyword], _only(self.schema, ("type", "format"))
        if not _problems(as_float(limit), kind, NUMBER_FORMATS):
            return
        name = kind["format"] if kind.get("format") in ("int32", "float") else "int64"
        is_enforced = self.era >= NUMBER_FORMATS
        fate = _REFUSED if is_enforced else f"{_REFUSED} from Kubernetes 1.36"
        message = f"`{keyword}: {limit}` is no {name}, {fate}; change the limit or the format."
        severity = Severity.ERROR if is_enforced else Severity.WARNING
        yield self._finding("bound-outside-format", keyword, message, severity)

    def _enum(self, members: list[Any]) -> Iterator[Finding]:
        yield from self._repeats("enum")
        # Null is listed for other tools' sake, and the server never matches it.
        members = [member for member in members if member is not None]
        others = [_only(part, _VALUE_KEYWORDS) for part in self.parts]
        if others == [{"type": "string"}] and set(map(type, members)) == {str}:
            return
        allowed = [set(map(identity, each)) for each in self._stated("enum")[1:]]
        unusable = {
            index: problems[0]
            for index, member in enumerate(members)
            if (
                problems := _problems(member, {"allOf": others}, self.era)
                or ["is not in the other enum" for each in allowed if identity(member) not in each]
            )
        }
        reason = next(
            (f"{shown(members[i])} {text}" for i, text in unusable.items()), "null is not"
        )
        if len(unusable) == len(members):
            message = f"No value of the enum is valid ({reason}), {_REFUSED}; "
            is_list = self.type == "array"
            mend = "move the enum to `items`." if is_list else "correct the enum or the type."
            yield self._finding("enum-unusable", "enum", message + mend)
        elif unusable and not allowed:
            message = f"A value of the enum can never be used: {reason}; correct or remove it."
            yield self._finding("enum-unusable", "enum", message, Severity.WARNING)

    def _repeats(self, keyword: str) -> Iterator[Finding]:
        values = self.schema.get(keyword, ())
        keys = [each if type(each) is str else identity(each) for each in values]
        if len(set(keys)) < len(keys):
            times = Counter(keys)
            repeated = next(v for v, key in zip(values, keys, strict=True) if times[key] > 1)
            message = f"`{keyword}` repeats {shown(repeated)}; remove one, or write what was meant."
            yield self._finding("name-repeated", keyword, message, Severity.WARNING)


def _conjoined(schema: Schema) -> Iterator[Schema]:
    yield schema
    for clause in schema.get("allOf", ()):
        yield from _conjoined(clause)


def _only(schema: Schema, keywords: tuple[str, ...]) -> Schema:
    return {keyword: schema[keyword] for keyword in keywords if keyword in schema}


def _problems(value: Any, schema: Schema, era: KubernetesVersion) -> list[str]:
    # Most schemas need none of this.
    from crdtrack.schema.objects.validation import validate

    return [each.message for each in validate(value, schema, era, list_types=False)]


def _likeliest_numbers(bounds: list[float], factors: list[float]) -> list[float]:
    """If any number meets the limits, one of these does: they lie at, beside and between bounds."""
    ends = sorted(map(as_float, bounds))
    near = [0.0, *ends, *(low / 2 + high / 2 for low, high in pairwise(ends))]
    near += [math.nextafter(end, way) for end in ends for way in (-math.inf, math.inf)]
    steps = [1, *(each for each in factors if each > 0)]
    steps.append(math.lcm(*(int(each) for each in steps if each >= 1)))
    multiples = [
        (math.floor(end / step) + offset) * step
        for end in ends
        for step in map(as_float, steps)
        if math.isfinite(end / step)
        for offset in (-1, 0, 1, 2)
    ]
    whole = [int(end) + offset for end in ends for offset in (-1, 1)]
    return [each for each in near + multiples + whole if abs(each) < math.inf]

"""`structural`: what makes a schema structural, and which violations the API server lists."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crdtrack.checks import server_view
from crdtrack.checks.base import Check, CheckInput, remember_last
from crdtrack.checks.server_view import (
    SCHEMAS_REMEMBERED,
    PlacedSchema,
    every_node,
    judge_decoded,
    must_be_structural,
    per_version_schemas,
    placed_schemas,
)
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.schema import eras
from crdtrack.schema.crd import (
    EMBEDDED,
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    PRESERVE,
    V1BETA1,
    VALIDATIONS,
    Crd,
    Schema,
)
from crdtrack.schema.patterns import pattern_problem
from crdtrack.schema.walk import JUNCTORS, Node, Role

RULE_CHANGES = frozenset(
    {
        eras.NEW_SCRIPTS,
        eras.SHORT_NAMED_GROUPS,
        eras.CLAUSES_MAY_CLOSE_OBJECTS,
        eras.LONG_CLASS_NAMES,
        eras.EXAMPLES_ARE_STRUCTURE,
    }
)
"""Every change that the rules depend on."""

UNSUPPORTED_KEYWORD = "unsupported-keyword"

_UNSUPPORTED = {
    "$ref": "write out the schema that it refers to",
    "$schema": "remove it",
    "id": "remove it",
    "definitions": "write each definition out where it is used",
    "dependencies": "remove it, or say the same with anyOf and required",
    "patternProperties": "use additionalProperties",
    "additionalItems": "remove it",
}
_MAYBE_UNSUPPORTED = frozenset({*_UNSUPPORTED, PRESERVE})
_HAVE_RULES = JUNCTORS | {"pattern", EMBEDDED, INT_OR_STRING}
_OUTSIDE_CLAUSES_ONLY = frozenset(
    {"type", "title", "description", "default", "nullable", "additionalProperties"}
    | {PRESERVE, EMBEDDED, INT_OR_STRING, VALIDATIONS}
    | {LIST_TYPE, LIST_KEYS, MAP_TYPE}
)
_TYPE_MISSING = {
    Role.ROOT: "The root of the schema has no type; add `type: object`.",
    Role.PROPERTY: f"The field has no type; add one, or `{PRESERVE}: true` to allow any value.",
    Role.ITEM: "The array's items have no type; add one under `items`.",
    Role.MAP_VALUE: "The map's values have no type; add one under `additionalProperties`.",
}
_IMPLICIT_FIELDS = {"apiVersion": "string", "kind": "string", "metadata": "object"}
_INT_OR_STRING_CLAUSES = [{"type": "integer"}, {"type": "string"}]
_CHANGES = frozenset(
    {
        *server_view.CHANGES,
        *RULE_CHANGES,
        eras.CONDITION_PER_VERSION,
        eras.CONDITION_NEEDS_PRUNING,
    }
)


class Violation(NamedTuple):
    field: str
    """From the root schema, as `Node.field` is."""
    rule: str
    path: str
    message: str

    @property
    def is_schema_keyword(self) -> bool:
        """The server stumbles over `$schema` only later, and cannot say where it was."""
        return self.rule == UNSUPPORTED_KEYWORD and self.field.endswith(".$schema")

    @property
    def always_refused(self) -> bool:
        """Even a CRD that need not be structural is refused for it."""
        return self.rule == UNSUPPORTED_KEYWORD and not self.is_schema_keyword

    def as_finding(self, placed: PlacedSchema) -> Finding:
        field = placed.field + self.field
        return placed.located(Finding(self.rule, Severity.ERROR, self.message, self.path, field))


def find_violations(schema: Schema, era: KubernetesVersion) -> list[Violation]:
    """Sorted by field. Like the server, it looks no further if a keyword is unsupported."""
    return list(_violations(schema, eras.era_of(era, RULE_CHANGES)))


@remember_last(SCHEMAS_REMEMBERED)
def _violations(schema: Schema, era: KubernetesVersion) -> list[Violation]:
    nodes = every_node(schema)
    unsupported = [found for node in nodes for found in unsupported_keywords(node)]
    # The server names `$schema` only if it has no other keyword to name.
    named = [found for found in unsupported if found.always_refused]
    return sorted(named or unsupported or _Rules(era).violations(nodes))


def violation_at(node: Node, keyword: str, rule: str, message: str) -> Violation:
    return Violation(f"{node.field}.{keyword}" if keyword else node.field, rule, node.path, message)


def unsupported_keywords(node: Node) -> Iterable[Violation]:
    schema = node.schema
    is_plain = _MAYBE_UNSUPPORTED.isdisjoint(schema) and type(schema.get("items")) is not list
    return () if is_plain else _unsupported(node)


def _unsupported(node: Node) -> Iterator[Violation]:
    for keyword in node.schema.keys() & _UNSUPPORTED.keys():
        message = f"Kubernetes does not support `{keyword}`; {_UNSUPPORTED[keyword]}."
        yield violation_at(node, keyword, UNSUPPORTED_KEYWORD, message)
    if isinstance(node.schema.get("items"), list):
        message = "Kubernetes does not support a list under `items`; give one schema for all items."
        yield violation_at(node, "items", UNSUPPORTED_KEYWORD, message)
    if node.schema.get(PRESERVE) is False:
        message = f"Kubernetes does not support `{PRESERVE}: false`; remove it."
        yield violation_at(node, PRESERVE, UNSUPPORTED_KEYWORD, message)


class _Rules:
    def __init__(self, era: KubernetesVersion) -> None:
        self._minor = era.minor
        self._clauses_may_close_objects = era >= eras.CLAUSES_MAY_CLOSE_OBJECTS
        self._ignored = set() if era >= eras.EXAMPLES_ARE_STRUCTURE else {"example", "externalDocs"}

    def violations(self, nodes: tuple[Node, ...]) -> Iterator[Violation]:
        root = nodes[0]
        yield from _root(root)
        yield from self._root_metadata(root.property("metadata"))
        # The server asks this of the root's junctors only.
        for clause in root.clauses():
            yield from _undeclared(clause, root)
        for node in nodes:
            if (node is not root and _is_plain(node.schema)) or node.is_in_junctor():
                continue
            yield from _type(node)
            yield from _extensions(node)
            yield from self._pattern(node)
            if clauses := node.clauses():
                exempt = self._int_or_string_clauses(node)
                for clause in clauses:
                    yield from self._inside_junctor(clause, exempt)

    def _root_metadata(self, metadata: Node) -> Iterator[Violation]:
        extra = metadata.schema.keys() - {"type", "default", "properties"} - self._ignored
        fields = metadata.schema.get("properties", {}).keys() - {"name", "generateName"}
        if extra or fields:
            first, *others = sorted(extra) + sorted(fields)
            names = f"`{first}` and {len(others)} more" if others else f"`{first}`"
            message = f"`metadata` may only restrict `name` and `generateName`; remove {names}."
            yield violation_at(metadata, "", "metadata-overspecified", message)

    def _pattern(self, node: Node) -> Iterator[Violation]:
        pattern = node.schema.get("pattern")
        problem = pattern and pattern_problem(pattern, self._minor)
        if problem:
            message = f"The pattern is not valid ({problem[:120]}); rewrite it in Go's RE2 syntax."
            yield violation_at(node, "pattern", "pattern-invalid", message)

    def _int_or_string_clauses(self, node: Node) -> set[str]:
        """The fields of the only clauses that may state a type: anyOf integer or string."""
        first_of_all = node.schema.get("allOf", [{}])[0]
        return {
            f"{field}.anyOf[{index}]"
            for field, schema in (
                (node.field, node.schema),
                (f"{node.field}.allOf[0]", first_of_all),
            )
            if [self._structure(clause) for clause in schema.get("anyOf", ())]
            == _INT_OR_STRING_CLAUSES
            for index in (0, 1)
        }

    def _structure(self, schema: Schema) -> Schema:
        ignored = set(self._ignored)
        if self._clauses_may_close_objects and schema.get("additionalProperties") is False:
            ignored.add("additionalProperties")
        return {keyword: value for keyword, value in schema.items() if keyword not in ignored}

    def _inside_junctor(self, node: Node, exempt: set[str]) -> Iterator[Violation]:
        if node.field in exempt:
            return
        for keyword in self._structure(node.schema).keys() & _OUTSIDE_CLAUSES_ONLY:
            message = (
                f"`{keyword}` cannot be used inside allOf, anyOf, oneOf or not; "
                "move it to the field itself, or remove it."
            )
            yield violation_at(node, keyword, "keyword-in-junctor", message)
        if "metadata" in node.schema.get("properties", ()):
            message = "`metadata` cannot be named inside allOf, anyOf, oneOf or not; remove it."
            yield violation_at(node.property("metadata"), "", "metadata-in-junctor", message)
        yield from self._pattern(node)
        for inner in node.clauses() + node.children():
            if inner.role is not Role.MAP_VALUE:
                yield from self._inside_junctor(inner, exempt)


def _is_plain(schema: Schema) -> bool:
    """Most fields are, and no rule needs to look at them."""
    stated = schema.get("type")
    is_typed = stated is not None and (stated != "array" or "items" in schema)
    return is_typed and _HAVE_RULES.isdisjoint(schema)


def _root(root: Node) -> Iterator[Violation]:
    if root.schema.get("type", "object") != "object":
        message = f"The root's type is `{root.schema['type']}`; make it `object`."
        yield violation_at(root, "type", "root-not-object", message)
    if "additionalProperties" in root.schema:
        message = f"The root cannot have `additionalProperties`; remove it, or use `{PRESERVE}`."
        yield violation_at(root, "additionalProperties", "root-is-map", message)


def _type(node: Node) -> Iterator[Violation]:
    schema = node.schema
    if EMBEDDED in schema:
        if schema.get("type") != "object":
            message = "An embedded resource must be an object; set `type: object`."
            yield violation_at(node, "type", "embedded-not-object", message)
    elif "type" not in schema and PRESERVE not in schema and INT_OR_STRING not in schema:
        yield violation_at(node, "type", "type-missing", _TYPE_MISSING[node.role])
    if schema.get("type") == "array" and "items" not in schema:
        message = "The array has no `items`; add their schema."
        yield violation_at(node, "items", "items-missing", message)
    if node.role is Role.ROOT or EMBEDDED in schema:
        for name, wanted in _IMPLICIT_FIELDS.items():
            implicit = node.property(name)
            if name in schema.get("properties", ()) and implicit.schema.get("type") != wanted:
                message = f"A resource's `{name}` must have `type: {wanted}`; set that."
                yield violation_at(implicit, "type", "implicit-field-type", message)


def _extensions(node: Node) -> Iterator[Violation]:
    schema = node.schema
    if INT_OR_STRING in schema:
        for keyword in schema.keys() & {PRESERVE, EMBEDDED}:
            message = f"`{keyword}` contradicts `{INT_OR_STRING}`; remove one of them."
            yield violation_at(node, keyword, "int-or-string-conflict", message)
    if EMBEDDED in schema and "additionalProperties" in schema:
        message = "An embedded resource cannot have `additionalProperties`; remove it."
        yield violation_at(node, "additionalProperties", "embedded-is-map", message)
    if EMBEDDED in schema and PRESERVE not in schema and "properties" not in schema:
        message = f"The embedded resource has no fields; add `properties` or `{PRESERVE}: true`."
        yield violation_at(node, "properties", "embedded-without-fields", message)


def _undeclared(clause: Node, declared: Node) -> Iterator[Violation]:
    """What a clause names, and the schema outside the junctor lacks."""
    for inner in clause.clauses():
        yield from _undeclared(inner, declared)
    if item := clause.item():
        if declared_item := declared.item():
            yield from _undeclared(item, declared_item)
        else:
            yield violation_at(declared, "items", "undeclared-in-junctor", _only_in(item))
    for name in clause.schema.get("properties", ()):
        named, counterpart = clause.property(name), declared.property(name)
        if name in declared.schema.get("properties", ()):
            yield from _undeclared(named, counterpart)
        else:
            yield violation_at(counterpart, "", "undeclared-in-junctor", _only_in(named))


def _only_in(node: Node) -> str:
    return f"It is specified only in `{node.field[1:]}`; declare it outside the junctor too."


def _judge(given: CheckInput) -> Judgement:
    era = eras.era_of(given.kubernetes, _CHANGES)
    return judge_decoded(given.crd, era, lambda crd: _judgement(crd, era, given.kubernetes_assumed))


def _judgement(crd: Crd, era: KubernetesVersion, assumed: bool) -> Judgement:
    if era < eras.STRUCTURAL_SCHEMAS:
        return _skip("not-applicable", "Kubernetes before 1.15 has no structural schemas.")
    if not placed_schemas(crd):
        return _skip("no-schema", "The CRD has no schema to judge; add an `openAPIV3Schema`.")
    listed = _listed_violations(crd, era)
    findings = [violation.as_finding(placed) for placed, violation in listed]
    findings += _pruning(crd, era, assumed)
    bare = [version.name for version in crd.versions if version.served and version.schema is None]
    if any(finding.severity is Severity.ERROR for finding in findings):
        hides_others = any(violation.rule == UNSUPPORTED_KEYWORD for _, violation in listed)
        return Judgement(Outcome.FAIL, tuple(findings), complete=not (hides_others or bare))
    if bare:
        return _skip("no-schema", f"Version {bare[0]} has no schema; add an `openAPIV3Schema`.")
    return Judgement(Outcome.PASS, tuple(findings))


def _listed_violations(crd: Crd, era: KubernetesVersion) -> list[tuple[PlacedSchema, Violation]]:
    """The causes of the server's refusal, or else the NonStructuralSchema condition."""
    found = _violations_in(placed_schemas(crd), era)
    unsupported = [pair for pair in found if pair[1].rule == UNSUPPORTED_KEYWORD]
    refused = any(violation.always_refused for _, violation in found)
    if not found or refused or not crd.versions or must_be_structural(crd):
        return [
            (placed, violation._replace(field="") if violation.is_schema_keyword else violation)
            for placed, violation in found
        ]
    if unsupported:
        # The condition then names no field, and lists nothing else.
        return [
            (placed._replace(field=""), violation._replace(field=""))
            for placed, violation in unsupported
        ]
    return _violations_in(_condition_layout(crd, era), era)


def _condition_layout(crd: Crd, era: KubernetesVersion) -> list[PlacedSchema]:
    if era >= eras.CONDITION_PER_VERSION:
        return per_version_schemas(crd)
    if era >= eras.MAP_TYPES or crd.shared_schema is not None:
        return placed_schemas(crd)
    names = [version.name for version in crd.versions if version.schema is not None]
    return [
        placed._replace(field=f"spec.version[{name}].schema.openAPIV3Schema")
        for name, placed in zip(names, per_version_schemas(crd), strict=True)
    ]


def _violations_in(
    schemas: list[PlacedSchema], era: KubernetesVersion
) -> list[tuple[PlacedSchema, Violation]]:
    return [(placed, found) for placed in schemas for found in find_violations(placed.schema, era)]


def _pruning(crd: Crd, era: KubernetesVersion, assumed: bool) -> list[Finding]:
    if era < eras.CONDITION_NEEDS_PRUNING or not crd.preserves_unknown_fields:
        return []
    # Most servers that take v1beta1 do not mind, so a guess at the version must not fail it.
    severity = Severity.WARNING if assumed and crd.api_version == V1BETA1 else Severity.ERROR
    message = (
        "From Kubernetes 1.20 a CRD that preserves unknown fields counts as not structural; "
        "set `spec.preserveUnknownFields: false`."
    )
    return [
        Finding("unknown-fields-preserved", severity, message, "", "spec.preserveUnknownFields")
    ]


def _skip(rule: str, message: str) -> Judgement:
    return Judgement(Outcome.SKIP, (Finding(rule, Severity.WARNING, message),), complete=False)


CHECK = Check(
    name="structural",
    version=3,
    summary="The API server finds the schema structural.",
    behaviour=lambda kubernetes: str(eras.era_of(kubernetes, _CHANGES)),
    judge=_judge,
)

"""CEL rules: what the server asks of each entry, and what its compiler then finds."""

from collections.abc import Iterator
from typing import Any

from crdtrack.cel.cost import RULE_BUDGET
from crdtrack.cel.environment import LAST_MINOR, for_new_rules, for_stored_rules
from crdtrack.cel.library.printing import SPACES
from crdtrack.cel.parser import parse
from crdtrack.cel.schemas import SchemaType, escape, schema_type
from crdtrack.cel.syntax import CannotJudge, CompileError, excerpt, position
from crdtrack.checks.admission.causes import NOT_JUDGED, choice_problem, quoted
from crdtrack.checks.admission.cel_budget import over_budget, total_causes
from crdtrack.checks.admission.cel_expressions import RESULTS, Expression
from crdtrack.checks.admission.request import Demands
from crdtrack.checks.server_view import nodes_with
from crdtrack.checks.violations import Violation, violation_at
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import eras
from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import LIST_TYPE, VALIDATIONS
from crdtrack.schema.field_paths import field_names, schema_at
from crdtrack.schema.walk import Node, Role

_REASONS = ("FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate")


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


class _Compiler:
    """One server at work on one schema."""

    def __init__(self, kubernetes: KubernetesVersion, *, is_new: bool) -> None:
        self.compiled: list[Expression] = []
        self._environment = (for_new_rules if is_new else for_stored_rules)(kubernetes)
        self._limits_each_rule = is_new or kubernetes < eras.STORED_COSTS_SPARED
        self._types: dict[str, SchemaType | None] = {}

    def causes(self, node: Node) -> Iterator[Violation]:
        if self._type_at(node) is None:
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
                    expression = self._compile(node, index, key)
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

    def _compile(self, node: Node, index: int, key: str) -> Expression:
        self_type = self._type_at(node)
        assert self_type is not None
        return Expression(node, index, key, self_type, self._environment)

    def _type_at(self, node: Node) -> SchemaType | None:
        if node.field not in self._types:
            self._types[node.field] = self._derived(node)
        return self._types[node.field]

    def _derived(self, node: Node) -> SchemaType | None:
        """Below another rule, a value has the type that this rule sees, which may lack bounds."""
        parent = node.parent
        if parent and any(VALIDATIONS in above.schema for above in parent.lineage()):
            outer = self._type_at(parent)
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
                expression = _Compiler(kubernetes, is_new=True)._compile(node, index, key)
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

"""Runs a schema's `x-kubernetes-validations` on an object, as the server does."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from crdtrack.cel.compiler import compile_expression
from crdtrack.cel.environment import for_stored_rules
from crdtrack.cel.evaluation import Outcome, Program
from crdtrack.cel.limits import Budget, CostExceeded, TooMuchWork
from crdtrack.cel.schemas import SchemaType, escape, schema_type
from crdtrack.cel.syntax import CannotJudge, CompileError, excerpt, position
from crdtrack.cel.values import (
    MISSING,
    NONE,
    EvaluationError,
    Optional,
    Panic,
    quoted,
    utf8,
)
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.text import SPACES
from crdtrack.schema import eras
from crdtrack.schema.crd import VALIDATIONS, Schema
from crdtrack.schema.objects.rule_values import variable
from crdtrack.schema.objects.validation import CorrelatedValue, old_items
from crdtrack.schema.objects.values import child, schema_of_field
from crdtrack.schema.objects.wording import INVALID, OMITTED, field_error
from crdtrack.schema.walk import field_names, schema_at

CHANGES = eras.CEL_RELEASES
"""The versions at which an answer can change."""

# Minors of Kubernetes 1.
_FIELD_PATHS_APART = 30
"""Before it, one rule's `fieldPath` stayed in the path of the rules after it."""
_VALUES_SHOWN = 35
"""Before it, an error showed the type of the value."""

_STEPS_FOR_A_RULE = 6
_LONGEST_MESSAGE = 5 * 1024
_INVALID = "FieldValueInvalid"
_KINDS = {
    "FieldValueForbidden": "Forbidden",
    "FieldValueRequired": "Required value",
    "FieldValueDuplicate": "Duplicate value",
}
_NO_MORE = "no further validation rules will be run"
_NO_BUDGET = f"failed due to running out of cost budget, {_NO_MORE}"


class BrokenRule(NamedTuple):
    path: str
    message: str
    """It reads on from the path."""
    server: str
    """The server's own words, with its path."""
    field: str
    """The server's path, which has a map's keys in brackets."""
    reason: str
    rule: str
    failed: bool = False
    """It ended in an error or cost too much, and so was neither true nor false."""
    judged: bool = True
    """False if crdtrack cannot tell what the server makes of the rule."""
    compiles: bool = True
    """False if the server would have refused the CRD for this rule."""


def has_rules(schema: Schema, kubernetes: KubernetesVersion) -> bool:
    return kubernetes >= eras.VALIDATION_RULES and _root(schema, kubernetes, True).has_rules


def refuses_unchanged(obj: Any, schema: Schema, kubernetes: KubernetesVersion) -> bool:
    """Whether a rule that reads `oldSelf` may refuse the object as an update of itself."""
    check = _Check(kubernetes, Budget(), only_transitions=True)
    return bool(check.of(_root(schema, kubernetes, True), _At(obj, obj)))


def broken_rules(
    obj: Any,
    schema: Schema,
    kubernetes: KubernetesVersion,
    old: Any = None,
    *,
    ratchet: bool = False,
    budget: Budget | None = None,
) -> list[BrokenRule]:
    """Of a whole object, pruned and defaulted. With `ratchet`, unchanged values may be wrong."""
    if not has_rules(schema, kubernetes):
        return []
    pair = CorrelatedValue(obj, old, schema) if ratchet and old is not None else None
    check = _Check(kubernetes, budget or Budget())
    return check.of(_root(schema, kubernetes, True), _At(obj, old, pair))


def broken_by_default(
    schema: Schema, kubernetes: KubernetesVersion, budget: Budget, *, is_root: bool = False
) -> list[BrokenRule]:
    """A default must pass as an update of itself and, where `oldSelf` can be optional, as new.

    The defaults of one schema share a budget.
    """
    if kubernetes < eras.VALIDATION_RULES or budget.cost < 0:
        return []
    place, value, before = _root(schema, kubernetes, is_root), schema["default"], budget.cost
    broken = _Check(kubernetes, budget).of(place, _At(value, value))
    if broken or kubernetes < eras.OPTIONAL_OLD_SELF:
        return broken
    left, budget.cost = budget.cost, before
    broken = _Check(kubernetes, budget).of(place, _At(value, None))
    budget.cost = min(budget.cost, left)
    return broken


def holds(
    rule: dict[str, Any],
    value: Any,
    schema: Schema,
    kubernetes: KubernetesVersion,
    old: Any = None,
    *,
    is_root: bool = False,
    budget: Budget | None = None,
) -> bool | None:
    """Whether one rule lets a value of the schema pass. None if that cannot be told."""
    if kubernetes < eras.VALIDATION_RULES or value is None:
        return True
    place, check = _root(schema, kubernetes, is_root), _Check(kubernetes, budget or Budget())
    with suppress(_Stop):
        check.run_rules([rule], place, _At(value, old))
    return not check.broken if all(each.judged for each in check.broken) else None


class _Expression(NamedTuple):
    program: Program
    uses_old_self: bool


class _Unusable(NamedTuple):
    why: str
    compiles: bool = True


class _RuleNode:
    """A node of a schema, which compiles a rule when a value first reaches it."""

    def __init__(
        self, schema: Schema, type_: SchemaType | None, kubernetes: KubernetesVersion, is_root: bool
    ) -> None:
        self.schema = schema
        self.is_root = is_root
        self.rules: list[dict[str, Any]] = schema.get(VALIDATIONS) or []
        self._type = type_
        self._kubernetes = kubernetes
        self._environment = for_stored_rules(kubernetes)
        self._expressions: dict[tuple[str, bool], _Expression | _Unusable] = {}
        self._fields: dict[str, _RuleNode | None] = {}

    @cached_property
    def has_rules(self) -> bool:
        return _has_rules(self.schema)

    @cached_property
    def has_transitions(self) -> bool:
        return any(map(_is_transition, _rules_in(self.schema)))

    @cached_property
    def element(self) -> "_RuleNode | None":
        """For a list's items or a map's values."""
        schema = self.schema.get("items") or self.schema.get("additionalProperties")
        return self._inner(schema, self._type and self._type.element)

    def field(self, name: str) -> "_RuleNode | None":
        if name not in self._fields:
            schema = self.schema["properties"].get(name)
            type_ = self._type.property(name) if self._type and schema else None
            if schema and not self._type and escape(name) is None:
                type_ = schema_type(schema, self._environment)
            # A resource's metadata has a type of its own, which hides all but its names.
            self._fields[name] = self._inner(schema, type_) if type_ else None
        return self._fields[name]

    def _inner(self, schema: Any, type_: SchemaType | None) -> "_RuleNode | None":
        return _RuleNode(schema, type_, self._kubernetes, False) if _has_rules(schema) else None

    def expression(self, text: str, optional_old_self: bool) -> _Expression | _Unusable:
        key = text, optional_old_self
        if key not in self._expressions:
            self._expressions[key] = self._compiled(*key)
        return self._expressions[key]

    def _compiled(self, text: str, optional_old_self: bool) -> _Expression | _Unusable:
        if self._type is None:
            return _Unusable("the value has no type", compiles=False)
        try:
            compiled = compile_expression(text, self._type, self._environment, optional_old_self)
            return _Expression(
                Program(compiled.root, self._environment, self._kubernetes.patch),
                compiled.uses_old_self,
            )
        except CompileError as error:
            why = f"in {excerpt(text, error.at)}, at {position(text, error.at)}, {error.message}"
            return _Unusable(why, compiles=isinstance(error, CannotJudge))
        except (EvaluationError, Panic, TooMuchWork) as error:
            return _Unusable(str(error), compiles=isinstance(error, TooMuchWork))


def _has_rules(schema: Any) -> bool:
    return any(True for _ in _rules_in(schema))


def _is_transition(rule: dict[str, Any]) -> bool:
    return "oldSelf" in (rule.get("rule") or "")


def _rules_in(schema: Any) -> Iterator[dict[str, Any]]:
    waiting = [schema]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            yield from node.get(VALIDATIONS) or ()
            waiting += node.get("items"), node.get("additionalProperties")
            waiting += (node.get("properties") or {}).values()


class _Held:
    """A schema as the key of a cache: by its identity, which lasts while it is held."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def __hash__(self) -> int:
        return id(self.schema)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Held) and other.schema is self.schema


def _root(schema: Schema, kubernetes: KubernetesVersion, is_root: bool) -> _RuleNode:
    return _cached_root(_Held(schema), kubernetes, is_root)


@lru_cache(maxsize=64)
def _cached_root(held: _Held, kubernetes: KubernetesVersion, is_root: bool) -> _RuleNode:
    type_ = schema_type(held.schema, for_stored_rules(kubernetes), is_root)
    return _RuleNode(held.schema, type_, kubernetes, is_root)


class _At(NamedTuple):
    """A value in an object, and the one that it replaces."""

    value: Any
    old: Any
    pair: CorrelatedValue | None = None
    parent: CorrelatedValue | None = None
    """The nearest pair above. It stands in for a value that has none, such as a list's item."""
    path: str = ""
    field: str = ""

    def inside(
        self, value: Any, old: Any, pair: CorrelatedValue | None, path: str, field: str
    ) -> "_At":
        return _At(value, old, pair, self.pair or self.parent, path, field)

    @property
    def is_unchanged(self) -> bool:
        pair = self.pair or self.parent
        return pair is not None and pair.unchanged


def _inner_values(place: _RuleNode, at: _At) -> Iterator[tuple[_RuleNode, _At]]:
    value, pair = at.value, at.pair
    if isinstance(value, list) and (element := place.element):
        old_item = old_items(at.old, place.schema)
        for index, item in enumerate(value):
            paths = f"{at.path}[{index}]", f"{at.field}[{index}]"
            yield element, at.inside(item, old_item(item), pair and pair.item(index), *paths)
    elif isinstance(value, dict):
        old = at.old if isinstance(at.old, dict) else {}
        is_map = not place.schema.get("properties")
        for name, item in value.items():
            if inner := place.element if is_map else place.field(name):
                field = f"{at.field}[{name}]" if is_map else child(at.field, name)
                paths = child(at.path, name), field
                below = at.inside(item, old.get(name), pair and pair.field(name), *paths)
                if place.is_root and name in ("apiVersion", "kind"):
                    # The old object was converted to this version, so these only seem unchanged.
                    below = below._replace(pair=None, parent=None)
                yield inner, below


class _Stop(Exception):
    """No more rules are run on this object."""


class _Check:
    """One pass over one object."""

    def __init__(
        self, kubernetes: KubernetesVersion, budget: Budget, *, only_transitions: bool = False
    ) -> None:
        self.broken: list[BrokenRule] = []
        self._only_transitions = only_transitions
        self._kubernetes = kubernetes
        self._minor = for_stored_rules(kubernetes).server
        self._budget = budget

    def of(self, place: _RuleNode, at: _At) -> list[BrokenRule]:
        try:
            self._visit(place, at)
        except _Stop:
            self._budget.cost = -1
        return self.broken

    def _visit(self, place: _RuleNode, at: _At) -> None:
        if at.value is None or (self._only_transitions and not place.has_transitions):
            return
        rules = list(filter(_is_transition, place.rules)) if self._only_transitions else place.rules
        if rules:
            self.run_rules(rules, place, at)
        for inner, below in _inner_values(place, at):
            self._visit(inner, below)

    def run_rules(self, rules: list[dict[str, Any]], place: _RuleNode, at: _At) -> None:
        if self._budget.cost <= 0:
            self._fail(rules[0], place, at, f"validation {_NO_BUDGET}")
            raise _Stop
        own, old = (
            variable(side, place.schema, self._minor, is_resource=place.is_root)
            for side in (at.value, at.old)
        )
        for rule in rules:
            try:
                self._budget.spend(_STEPS_FOR_A_RULE)
                blamed = self._run_rule(rule, place, at, own, old)
            except TooMuchWork as error:
                self._give_up(rule, at, _Unusable(str(error)))
                raise _Stop from None
            at = blamed if self._minor < _FIELD_PATHS_APART else at

    def _run_rule(self, rule: dict[str, Any], place: _RuleNode, at: _At, own: Any, old: Any) -> _At:
        """Returns the place that it blamed."""
        is_optional = (
            bool(rule.get("optionalOldSelf")) and self._kubernetes >= eras.OPTIONAL_OLD_SELF
        )
        expression = place.expression(rule.get("rule") or "", is_optional)
        if isinstance(expression, _Unusable):
            self._give_up(rule, at, expression)
            return at
        if expression.uses_old_self and old is MISSING and not is_optional:
            return at
        given = old if not is_optional else NONE if old is MISSING else Optional(old)
        outcome = expression.program.run(own, given, self._budget)
        if not self._pay(outcome):
            self._fail(rule, place, at, f"validation {_NO_BUDGET}")
            raise _Stop
        if outcome.error:
            self._fail(rule, place, at, _failure(outcome.error, _named(rule)))
            if isinstance(outcome.error, CostExceeded):
                raise _Stop
        if outcome.error or outcome.value is True:
            return at
        blamed, before = self._blamed(rule, place, at), len(self.broken)
        try:
            said = self._said(rule, place, blamed, is_optional, own, old)
            self._refuse(rule, place, blamed, said)
        finally:
            if not expression.uses_old_self and at.is_unchanged:
                del self.broken[before:]
        return blamed

    def _pay(self, outcome: Outcome) -> bool:
        self._budget.cost -= outcome.cost
        return self._budget.cost >= 0

    def _blamed(self, rule: dict[str, Any], place: _RuleNode, at: _At) -> _At:
        stated = rule.get("fieldPath") if self._kubernetes >= eras.RULE_REASONS else None
        names = field_names(stated or "", brackets=True)
        if not names or schema_at(place.schema, names) is None:
            return at
        field, schema = "", place.schema
        for name in names:
            field = child(field, name) if schema.get("properties") else f"{field}[{name}]"
            schema = schema_of_field(schema, name) or {}
        return at._replace(path=child(at.path, ".".join(names)), field=child(at.field, field))

    def _said(
        self, rule: dict[str, Any], place: _RuleNode, at: _At, is_optional: bool, own: Any, old: Any
    ) -> str:
        """What `messageExpression` gives, if that can be used."""
        text = rule.get("messageExpression")
        if not text or self._kubernetes < eras.MESSAGE_EXPRESSIONS:
            return ""
        expression = place.expression(text, is_optional)
        if isinstance(expression, _Unusable):
            return ""
        # A message sees `oldSelf` only if a rule here does, and never as an optional.
        rules = (
            place.expression(each.get("rule") or "", bool(each.get("optionalOldSelf")))
            for each in place.rules
        )
        sees_old = any(isinstance(each, _Expression) and each.uses_old_self for each in rules)
        outcome = expression.program.run(own, old if sees_old else MISSING, self._budget)
        if not self._pay(outcome):
            self._fail(rule, place, at, f"messageExpression evaluation {_NO_BUDGET}")
            raise _Stop
        if isinstance(outcome.error, CostExceeded):
            cause = f"call cost exceeds limit for messageExpression: {quoted(text)}"
            self._fail(rule, place, at, f"{_NO_MORE} due to {cause}")
            raise _Stop
        said = outcome.value.strip(SPACES) if type(outcome.value) is str else ""
        return "" if "\n" in said or len(utf8(said)) > _LONGEST_MESSAGE else said

    def _refuse(self, rule: dict[str, Any], place: _RuleNode, at: _At, said: str) -> None:
        said = said or (rule.get("message") or "").strip(SPACES)
        reason = rule.get("reason") if self._kubernetes >= eras.RULE_REASONS else None
        kind, shown = _KINDS.get(reason or "", INVALID), place.schema.get("type", "")
        if self._minor >= _VALUES_SHOWN:
            shown = OMITTED if shown in ("object", "array") else at.value
        detail = "" if reason == "FieldValueDuplicate" else said or f"failed rule: {_named(rule)}"
        server = field_error(at.field, kind, shown, detail, self._kubernetes)
        message = f"breaks a rule: {said}" if said else f"breaks the rule `{_brief(rule['rule'])}`"
        self.broken.append(
            BrokenRule(at.path, message, server, at.field, reason or _INVALID, rule["rule"])
        )

    def _fail(self, rule: dict[str, Any], place: _RuleNode, at: _At, detail: str) -> None:
        shown = place.schema.get("type", "")
        server = field_error(at.field, INVALID, shown, detail, self._kubernetes)
        message = f"makes a rule fail: {_brief(detail)}"
        self.broken.append(
            BrokenRule(at.path, message, server, at.field, _INVALID, rule["rule"], failed=True)
        )

    def _give_up(self, rule: dict[str, Any], at: _At, problem: _Unusable) -> None:
        state = "cannot be judged" if problem.compiles else "does not compile"
        message, text = f"has a rule that {state}: {problem.why}", rule.get("rule") or ""
        broken = BrokenRule(at.path, message, "", at.field, _INVALID, text, failed=True)
        self.broken.append(broken._replace(judged=False, compiles=problem.compiles))


def _named(rule: dict[str, Any]) -> str:
    text: str = rule.get("message") or rule["rule"]
    return text.strip(SPACES)


def _brief(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 200 else f"{text[:197]}..."


def _failure(error: Exception, rule: str) -> str:
    if isinstance(error, CostExceeded):
        return f"'{error}': {_NO_MORE} due to call cost exceeds limit for rule: {rule}"
    if str(error).startswith("no such overload"):
        mismatch = "call arguments did not match a supported operator, function or macro signature"
        return f"'{error}': {mismatch} for rule: {rule}"
    return f"{error} evaluating rule: {rule}"

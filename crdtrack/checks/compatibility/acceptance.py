"""Whether a value is valid, CEL rules included."""

from collections.abc import Iterable, Iterator
from typing import Any

from crdtrack.checks.compatibility.cel.evaluation import passes
from crdtrack.checks.compatibility.cel.values import Maybe, typed
from crdtrack.checks.compatibility.shape import Rule, Shape
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import VALIDATIONS
from crdtrack.schema.objects.defaulting import apply_defaults
from crdtrack.schema.objects.matching import search
from crdtrack.schema.objects.validation import validate
from crdtrack.schema.objects.values import placed_values

Answer = bool | None
"""None is "cannot tell"."""


def all_of(answers: Iterable[Answer]) -> Answer:
    result: Answer = True
    for answer in answers:
        if answer is False:
            return False
        result = result and answer
    return result


def accepts(shape: Shape, value: Any, kubernetes: KubernetesVersion) -> Answer:
    if value is None:
        return shape.takes_null
    stored = apply_defaults(value, shape.schema)
    if validate(stored, {"allOf": shape.parts[1:]}, kubernetes, list_types=False):
        return False
    return not validate(stored, shape.schema, kubernetes) and rules_pass(stored, shape.schema)


def rules_pass(stored: Any, schema: Schema) -> Answer:
    """Every rule that creating the object runs, at any depth."""
    return all_of(_answers(stored, schema))


def rule_passes(rule: Rule, stored: Any, schema: Schema) -> Answer:
    if stored is None or not rule.runs_on_create:
        return True
    return passes(rule.expr, {"self": typed(stored, schema), "oldSelf": Maybe(False)})


def _answers(stored: Any, schema: Schema) -> Iterator[Answer]:
    for value, stated, _ in placed_values(stored, schema):
        if "pattern" in stated and search(stated["pattern"], "") is None:
            yield None  # Only Go can compile it.
        if VALIDATIONS in stated:
            yield from (rule_passes(rule, value, stated) for rule in Shape(stated).rules)

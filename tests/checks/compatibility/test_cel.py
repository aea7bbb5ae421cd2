"""The evaluator gives the server's answer or none."""

import pytest

from crdtrack.checks.compatibility.acceptance import rules_pass
from tests.checks.compatibility.cel_samples import (
    BEYOND_THE_EVALUATOR,
    FAILING,
    PASSING,
    SCHEMA,
    VALUE,
)

ANSWERS = (
    dict.fromkeys(PASSING, True)
    | dict.fromkeys(FAILING, False)
    | dict.fromkeys(BEYOND_THE_EVALUATOR)
)


@pytest.mark.parametrize("rule", ANSWERS, ids=lambda rule: rule[:40])
def test_a_rule_passes_fails_or_is_left_open(rule):
    assert (
        rules_pass(VALUE, SCHEMA | {"x-kubernetes-validations": [{"rule": rule}]}) is ANSWERS[rule]
    )

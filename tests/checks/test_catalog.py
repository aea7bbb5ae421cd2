"""What holds for every check."""

import subprocess
import sys
import weakref
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crdtrack.checks.base import CheckInput
from crdtrack.checks.catalog import CHECKS, find_check
from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Outcome
from crdtrack.schema.crd import Crd
from tests.checks.judging import judge, rules
from tests.support.crds import field, root, v1, v1beta1, version

every_check = pytest.mark.parametrize("check", CHECKS)

VERSIONS = [
    *(f"1.{minor}{patch}" for minor in range(12, 38) for patch in (".0", "")),
    *("1.15.3", "1.15.4", "1.16.0-alpha.1", "1.16.0-beta.2", "1.16.2", "1.18.8", "1.22.0-rc.0"),
]
WORDS = st.sampled_from(
    [
        *("type", "object", "array", "properties", "items", "additionalProperties", "pattern"),
        *("allOf", "anyOf", "not", "metadata", "description", "$ref", "$schema", "nullable"),
        *("x-kubernetes-embedded-resource", "x-kubernetes-preserve-unknown-fields", "(", ""),
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
RICH = root(
    {"a": field("array", items=field(pattern="a")), "b": field("object", additionalProperties={})},
    allOf=[{"anyOf": [{"properties": {"spec": {}}}]}],
)
SAMPLES = [
    v1(RICH),
    v1beta1(RICH),
    v1(versions=[version("v1", RICH), version("v2", root())]),
    v1beta1(validation=None, versions=[version("v1", RICH), version("v2")]),
    v1beta1(RICH, versions=[version("v1", root()), version("v2")]),
]


def places(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(child, dict | list):
            yield from places(child)


@st.composite
def damaged_crds(draw):
    document = deepcopy(draw(st.sampled_from(SAMPLES)))
    container, key = draw(st.sampled_from(list(places(document))))
    container[key] = draw(JSON)
    return document


def unjudgeable(check):
    """What the server would not even read is an answer for `admission`, and none for the rest."""
    return Outcome.FAIL if check == "admission" else Outcome.ERROR


def test_unknown_check_gets_a_suggestion():
    with pytest.raises(BadInput, match="did you mean explain"):
        find_check("explian")


@every_check
@given(document=damaged_crds())
def test_any_json_is_judged_and_alike_wherever_the_behaviour_is_alike(check, document):
    by_behaviour = {}
    for kubernetes in VERSIONS:
        judgement = judge(check, document, kubernetes)
        behaviour = CHECKS[check].behaviour(KubernetesVersion.parse(kubernetes))
        assert by_behaviour.setdefault(behaviour, judgement) == judgement
        assert bool(judgement.errors) is (judgement.outcome in (Outcome.FAIL, Outcome.ERROR))


@given(document=damaged_crds(), other=damaged_crds())
def test_work_shared_between_checks_changes_no_judgement_and_no_crd(document, other):
    crd, before = Crd(document), deepcopy(document)
    for kubernetes in ("1.18", "1.34"):
        for name, check in CHECKS.items():
            in_turn = check.judge(CheckInput(crd, KubernetesVersion.parse(kubernetes)))
            assert in_turn == judge(name, before, kubernetes)
            judge(name, other, kubernetes)
    assert document == before


def test_a_judged_crd_is_not_held_once_others_follow():
    crd = Crd(v1())
    for check in CHECKS.values():
        check.judge(CheckInput(crd, KubernetesVersion.parse("1.34")))
    held = weakref.ref(crd)
    del crd
    judge("admission", v1(), "1.34")
    assert held() is None


@every_check
@pytest.mark.parametrize(
    "alike", [("1.14.0", "1.14.6"), ("1.16.0", "1.16.2"), ("1.33.0", "1.33.2")]
)
def test_versions_that_change_nothing_share_a_behaviour(check, alike):
    assert len({CHECKS[check].behaviour(KubernetesVersion.parse(text)) for text in alike}) == 1


@every_check
@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (field(required=["x", True]), "required[1] must be a string, but is a boolean: quote it"),
        (field(maxLength=1.5), "maxLength must be a whole number"),
        (field(maximum="3"), "maximum must be a number, but is a string"),
        (field(exclusiveMinimum=0), "must be true or false, but is the number 0"),
        (field(additionalProperties=[]), "must be a schema, true or false, but is a list"),
        (field(enum="a"), "enum must be a list"),
        ("string", "properties[a] must be a mapping"),
    ],
)
def test_what_the_server_cannot_decode_is_reported_with_the_reason(check, schema, words):
    judgement = judge(check, v1(root({"a": schema})), "1.34")
    (finding,) = judgement.findings
    assert (judgement.outcome, judgement.complete) == (unjudgeable(check), False)
    assert (finding.rule, finding.path) == ("undecodable", "spec.a")
    assert words in finding.message


@every_check
def test_wrong_type_outside_the_schema_is_an_error_too(check):
    assert rules(judge(check, v1(annotations={"a": 1}), "1.34").findings) == ["undecodable"]


@every_check
def test_unknown_api_version_is_never_a_pass(check):
    assert judge(check, v1() | {"apiVersion": "v1"}, "1.34").outcome is unjudgeable(check)


@every_check
@pytest.mark.parametrize(("depth", "outcome"), [(190, Outcome.PASS), (5000, Outcome.ERROR)])
def test_depth_is_judged_up_to_the_readers_limit_and_never_raises(check, depth, outcome):
    schema = field()
    for _ in range(depth):
        schema = field("array", items=schema)
    assert judge(check, v1(root({"a": schema})), "1.18").outcome is outcome


def test_a_new_check_is_one_file(tmp_path):
    (tmp_path / "novel.py").write_text(
        "import crdtrack.checks.explain as like\nCHECK = like.CHECK._replace(name='novel')\n"
    )
    program = (
        f"import crdtrack.checks; crdtrack.checks.__path__.append({str(tmp_path)!r})\n"
        "from crdtrack.checks.catalog import CHECKS; print(*CHECKS)"
    )

    found = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert found == [*CHECKS, "novel"]
    assert found[:2] == ["admission", "structural"]


@pytest.mark.parametrize("defaults", [(1, True, 1), (True, 1, True)])
def test_crds_that_differ_only_in_the_type_of_a_value_share_no_judgement(defaults):
    def outcome(default):
        crd = Crd(v1(root({"size": field("integer", default=default)})))
        return CHECKS["admission"].judge(CheckInput(crd, KubernetesVersion.parse("1.34"))).outcome

    assert list(map(outcome, defaults)) == ["fail" if d is True else "pass" for d in defaults]

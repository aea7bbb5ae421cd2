"""What holds of `fidelity`, expectations and `crdtrack explain` for any CRD."""

from contextlib import suppress
from copy import deepcopy

from hypothesis import given, settings
from hypothesis import strategies as st

from crdtrack.checks.base import CheckInput
from crdtrack.checks.expect import Expectation
from crdtrack.checks.fidelity import CHECK
from crdtrack.model.errors import BadInput, CrdtrackError
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.results import Outcome
from crdtrack.offline.explain.explanation import Question, explain_resource
from crdtrack.offline.explain.layouts import as_text
from crdtrack.offline.loaded import LoadedCrd
from crdtrack.schema.crd import Crd, to_v1
from tests.support.crds import NAME, root, v1, v1beta1, version
from tests.support.objects import VALUES
from tests.support.set_up_costs import how_many

KUBERNETES = st.sampled_from(["1.13", "1.16", "1.21", "1.36"]).map(KubernetesVersion.parse)
WORDS = st.sampled_from(
    [*("", "a", "v1", "object", "array", "(", "\ud800", "name", "type", "items", "properties")]
)
JSON = st.recursive(
    st.sampled_from([None, True, False, 0, -1, 0.5, 1e308, 10**400]) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)
SCALE = {"specReplicasPath": ".spec.a", "statusReplicasPath": ".status.a"}
SUBRESOURCES = {"subresources": {"status": {}, "scale": SCALE}}
COLUMN = {"name": "A", "type": "string", "JSONPath": ".spec.a", "priority": 1}


@st.composite
def cases(draw):
    """A CRD, and an expectation that makes every kind of claim of it."""
    schema, valid, invalid, _ = draw(st.sampled_from(VALUES))
    schema = root({"a": schema})
    document = draw(
        st.sampled_from(
            [
                v1(versions=[version("v1", schema, storage=True) | SUBRESOURCES]),
                v1beta1(schema, additionalPrinterColumns=[COLUMN], conversion={"strategy": "None"}),
                v1beta1(schema, versions=[version("v1", storage=True), version("v2")]),
            ]
        )
    )
    claims = [
        {"field": "spec.a", "has": {"enum": [1]}, "lacks": "not", "required": False},
        {"field": "spec.a[]", "enum_includes": 1, "description_matches": "a", "rule_matches": "a"},
        {"field": "spec.a.b", "exists": False},
        {"preserved": {"metadata": {"name": "a", "labels": {"a": ""}}, "spec": {"a": valid[0]}}},
        {"rejected": {"spec": {"a": invalid[0]}}, "at": "spec.a"},
    ]
    return document, {"name": "it", "crd": NAME, "all": claims}


def slots(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from slots(value[key])


def damaged(data, document):
    copy = deepcopy(document)
    every = list(slots(copy))
    holder, key = every[data.draw(st.integers(0, len(every) - 1))]
    holder[key] = data.draw(JSON)
    return copy


def fidelity(installed, declared, kubernetes):
    return CHECK.judge(CheckInput(installed, kubernetes, references=(declared,)))


@given(cases(), KUBERNETES)
def test_a_crd_is_faithful_to_itself_and_to_its_v1_form(case, kubernetes):
    crd = Crd(case[0])
    for pair in ((crd, crd), (to_v1(crd), crd), (crd, to_v1(crd))):
        judgement = fidelity(*pair, kubernetes)
        assert (judgement.outcome, judgement.findings) == (Outcome.PASS, ())


@settings(max_examples=how_many(200))
@given(cases(), KUBERNETES, st.data())
def test_no_value_in_a_crd_makes_anything_raise(case, kubernetes, data):
    whole, crd = Crd(case[0]), Crd(damaged(data, case[0]))
    assert fidelity(to_v1(crd), crd, kubernetes).outcome in (Outcome.PASS, Outcome.ERROR)
    there, back = fidelity(crd, whole, kubernetes), fidelity(whole, crd, kubernetes)
    assert there.outcome == back.outcome
    check = Expectation.from_document(case[1]).check
    assert check.judge(CheckInput(crd, kubernetes)).findings
    with suppress(CrdtrackError):
        loaded = [LoadedCrd(crd, ManifestFile("a.yaml", b""), None, kubernetes, False)]
        explanation = explain_resource(Question("widgets.spec", recursive=True), loaded)
        assert as_text(explanation, recursive=True) or explanation.causes


@settings(max_examples=how_many(200))
@given(cases(), KUBERNETES, st.data())
def test_no_value_in_an_expectation_makes_it_raise(case, kubernetes, data):
    with suppress(BadInput):
        check = Expectation.from_document(damaged(data, case[1])).check
        assert check.judge(CheckInput(Crd(case[0]), kubernetes)).outcome in set(Outcome)

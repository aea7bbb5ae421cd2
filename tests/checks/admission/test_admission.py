"""What `admission` says, offline."""

from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crdtrack.checks.admission import CHECK as ADMISSION
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Outcome, Severity
from crdtrack.schema import eras
from crdtrack.schema.decoding import schema_keywords
from tests.checks.admission.building import (
    EMBEDDED,
    FIELD,
    embedded,
    item,
    listing,
    owner,
    ruled,
    with_field,
    with_metadata,
    with_webhook,
)
from tests.checks.admission.samples import SAMPLES
from tests.checks.judging import judge, rules
from tests.checks.test_catalog import VERSIONS, places
from tests.support.crds import field, root, v1, v1beta1, version
from tests.support.set_up_costs import how_many

WORDS = st.sampled_from(
    [*schema_keywords(eras.NEWEST), "object", "array", "map", "set", "metadata", "k", ""]
) | st.text(max_size=3)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
ODD_VALUES = (None, True, -1, 2**70, 1.5, "", "\ud800", [], [None], [{}], {}, {"": None})


def admission(document, kubernetes="1.34"):
    return judge("admission", document, kubernetes)


def sample(name):
    return SAMPLES[name].document


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_gets_its_rule_at_the_servers_fields(name):
    expected = SAMPLES[name]
    judgement = admission(expected.document, expected.kubernetes)
    assert judgement.outcome is (Outcome.FAIL if expected.rule else Outcome.PASS)
    assert {(finding.rule, finding.field) for finding in judgement.errors} == {
        (expected.rule, where) for where in expected.fields
    }


@pytest.mark.parametrize(
    ("document", "accepted", "refused"),
    [
        (v1(), "1.16", "1.15"),
        (v1beta1(), "1.21", "1.22"),
        (v1beta1(root(nullable=True)), "1.13", "1.14"),
        (sample("shared and own schema"), "1.14", "1.15"),
        (sample("not structural with an extension"), "1.14", "1.15"),
        (with_webhook(["v1"], url="https://a"), "1.17", "1.16"),
        (sample("set of objects"), "1.16.3", "1.16.4"),
        (sample("set of atomic objects"), "1.17", "1.16.4"),
        (sample("optional key"), "1.17", "1.18"),
        (sample("deprecation {'deprecationWarning': 'Use v2.'}"), "1.18", "1.19.0"),
        (with_field(item(field(default="a"), default={})), "1.19", "1.20"),
        (with_metadata(ownerReferences=[owner(controller=True)] * 2), "1.20", "1.19"),
        (with_field(field(enum=["a", None], nullable=True)), "1.23", "1.22"),
        (sample("empty rule"), "1.24", "1.25"),
        (with_field(ruled(messageExpression=" ")), "1.26", "1.27"),
        (with_field(ruled(reason="Bad")), "1.27", "1.28"),
        (sample("optional old self unused"), "1.29", "1.30"),
        (sample("selecting nine"), "1.30", "1.31"),
        (sample("long class names"), "1.34", "1.33"),
    ],
)
def test_verdict_changes_with_the_kubernetes_version(document, accepted, refused):
    assert admission(document, accepted).outcome is Outcome.PASS
    assert admission(document, refused).outcome is Outcome.FAIL


def test_webhooks_are_refused_before_they_were_turned_on():
    document = deepcopy(sample("webhook without pruning"))
    document["spec"]["preserveUnknownFields"] = False
    assert rules(admission(document, "1.14").errors) == ["conversion-invalid"]
    assert admission(document, "1.15").outcome is Outcome.PASS


def test_finding_names_its_version_when_schemas_differ():
    versions = [version("v1", root(), storage=True), version("v2", root({"a": field("int")}))]
    (finding,) = admission(v1(versions=versions)).findings
    assert finding.path == "spec.a"
    assert finding.field.startswith("spec.versions[1].schema.openAPIV3Schema.properties[spec]")
    assert finding.message.startswith("In version v2: The type cannot be 'int'; use object, ")


@pytest.mark.parametrize(
    ("name", "complete"),
    [
        ("not structural", True),
        ("default of another type", True),
        ("reference hides the missing type", False),
        ("structure hides a default", False),
        ("empty rule", False),
    ],
)
def test_judgement_is_incomplete_when_a_stage_was_not_reached(name, complete):
    assert admission(sample(name)).complete is complete


@pytest.mark.parametrize(
    "document",
    [
        *map(sample, ("protected group", "misspelt type", "preserving v1", "set of objects")),
        *map(sample, ("optional key", "default with an unknown field", "reviews ['v2']")),
        sample("default in v1beta1"),
        with_field({}, preserveUnknownFields=True),
        v1(versions=[version("v1", storage=True)], preserveUnknownFields=True),
    ],
)
def test_dump_is_only_warned_of_rules_for_creation(document):
    new = admission(document, "1.21")
    dumped = admission(with_metadata(document, uid="1"), "1.21")
    assert (new.outcome, dumped.outcome) == (Outcome.FAIL, Outcome.PASS)
    assert rules(dumped.findings) == rules(new.findings)


@pytest.mark.parametrize("name", ["not structural", "unique items", "default of another type"])
def test_dump_fails_for_what_no_cluster_would_hold(name):
    assert rules(admission(with_metadata(sample(name), uid="1")).errors) == [SAMPLES[name].rule]


def test_object_that_keeps_nothing_is_warned_of():
    judgement = admission(with_field(field("object", properties={"metadata": field("object")})))
    (finding,) = judgement.findings
    assert (judgement.outcome, finding.rule) == (Outcome.PASS, "content-pruned")
    assert (finding.path, finding.field) == ("spec.a.metadata", f"{FIELD}.properties[metadata]")


@pytest.mark.parametrize(
    "document",
    [
        v1(root(properties={"metadata": {"type": "object"}})),
        with_field(embedded()),
        with_field(field("object") | EMBEDDED),
        with_field(field("object", additionalProperties=field())),
        with_field(field("object", maxProperties=0)),
        with_field(listing(None, field("object"), x_kubernetes_preserve_unknown_fields=True)),
        with_field(field("object"), v1beta1),
    ],
)
def test_object_that_loses_nothing_is_not_warned_of(document):
    assert admission(document, "1.21").findings == ()


def test_dropped_keys_are_warned_of_with_their_place():
    schema = field("array", items=field(maxlength=3, nullable=False), x_vendor=1)
    found = admission(with_field(schema, version="v1")).findings
    spec_a = "spec.versions[0].schema.openAPIV3Schema.properties[spec].properties[a]"
    assert {(finding.rule, finding.path, finding.field) for finding in found} == {
        ("unknown-key", "spec.a", f"{spec_a}.items.maxlength"),
        ("unknown-key", "spec.a", f"{spec_a}.x-vendor"),
        ("unknown-key", "", "spec.version"),
    }
    assert "write `maxLength`" in found[0].message


def test_key_that_an_old_server_reads_in_any_case_is_not_unknown():
    document = with_field(field("array", items=field(maxlength=3)))
    assert admission(document, "1.18").findings == ()


@pytest.mark.parametrize(("mebibytes", "severity"), [(2, Severity.WARNING), (3, Severity.ERROR)])
def test_size_is_held_to_the_limits_of_etcd_and_the_server(mebibytes, severity):
    (finding,) = admission(v1(root(description="a" * mebibytes * 2**20))).findings
    assert (finding.rule, finding.severity) == ("too-large", severity)


@pytest.mark.parametrize(
    "name",
    [
        *("webhook service", "scale", "selectable", "two controllers", "shared and own schema"),
        *("rule", "key with a default", "default name", "default resource", "inside definitions"),
    ],
)
def test_no_odd_value_in_any_position_raises(name):
    document = deepcopy(sample(name))
    for container, key in list(places(document)):
        original = container[key]
        for container[key] in ODD_VALUES:
            judgement = admission(document, SAMPLES[name].kubernetes)
            assert bool(judgement.errors) is (judgement.outcome is Outcome.FAIL)
        container[key] = original


@settings(max_examples=how_many(150))
@given(name=st.sampled_from(list(SAMPLES)), data=st.data())
def test_any_json_in_any_position_is_judged_by_behaviour_alone(name, data):
    document = deepcopy(sample(name))
    container, key = data.draw(st.sampled_from(list(places(document))))
    container[data.draw(st.just(key) | WORDS) if isinstance(container, dict) else key] = data.draw(
        JSON
    )
    by_behaviour = {}
    for kubernetes in VERSIONS:
        judgement = admission(document, kubernetes)
        behaviour = ADMISSION.behaviour(KubernetesVersion.parse(kubernetes))
        assert by_behaviour.setdefault(behaviour, judgement) == judgement
        assert bool(judgement.errors) is (judgement.outcome is Outcome.FAIL)

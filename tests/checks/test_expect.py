"""What expectations say of CRDs."""

import pytest

from crdtrack.checks.base import CheckInput
from crdtrack.checks.expect import Expectation
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Severity, Variant
from crdtrack.schema.crd import Crd
from tests.checks.judging import rules
from tests.support.crds import NAME, field, root, v1, v1beta1, version
from tests.support.objects import PRESERVE

PORT = field("object", properties={"number": field("integer", maximum=9)}, required=["number"])
RULED = field(maxLength=3, x_kubernetes_validations=[{"rule": "self !=\n 'no'", "message": "No."}])
SCHEMA = root(
    {
        "size": field("integer", minimum=0, description="How many\n  widgets run."),
        "mode": field(enum=["a", "b"], nullable=True),
        "colour": field(default="red", allOf=[{"pattern": "^r"}]),
        "ports": field("array", items=PORT, maxItems=2),
        "labels": field("object", additionalProperties=field(maxLength=1)),
        "a.b": field(description=None),
        "free": field("object") | PRESERVE,
        "ruled": RULED,
    }
)
SCHEMA["properties"]["status"] = field("object", properties={"ready": field("boolean")})
CRD = v1(versions=[version("v1", SCHEMA, storage=True) | {"subresources": {"status": {}}}])


def judge(claim, document=CRD, kubernetes="1.34"):
    check = Expectation.from_document({"name": "it", "crd": NAME} | claim).check
    return check.judge(CheckInput(Crd(document), KubernetesVersion.parse(kubernetes)))


def verdict(*arguments):
    judgement = judge(*arguments)
    return " ".join([judgement.outcome, *rules(judgement.errors)])


@pytest.mark.parametrize(
    ("path", "claim", "expected"),
    [
        ("spec.size", {"exists": True}, "pass"),
        (".spec.ports.number", {"exists": True}, "pass"),
        ("spec.ports[].number", {"required": True}, "pass"),
        ("spec.a.b", {"exists": True}, "pass"),
        ("spec.siz", {"exists": True}, "fail field-missing"),
        ("spec.size[]", {"exists": True}, "fail field-missing"),
        ("spec.gone", {"exists": False}, "pass"),
        ("spec.ports.gone", {"exists": False}, "pass"),
        ("spec.size", {"exists": False}, "fail field-present"),
        ("spek.gone", {"exists": False}, "error absence-unproven"),
        ("spec.free.gone", {"exists": False}, "error absence-unproven"),
        ("spec.labels.gone", {"exists": False}, "error absence-unproven"),
        ("kind", {"exists": False}, "error absence-unproven"),
        ("spec.size", {"required": False}, "pass"),
        ("spec.size", {"required": True}, "fail required-differs"),
        ("spec.ports.number", {"required": False}, "fail required-differs"),
        ("spec.size", {"has": "minimum"}, "pass"),
        ("spec.size", {"has": ["minimum", "maximum"]}, "fail keyword-missing"),
        ("spec.size", {"has": {"minimum": 0.0, "nullable": False}}, "pass"),
        ("spec.size", {"has": {"minimum": False}}, "fail keyword-differs"),
        ("spec.size", {"has": {"maximum": False}}, "fail keyword-missing"),
        ("spec.size", {"has": {"default": False}}, "fail keyword-missing"),
        ("spec.mode", {"has": {"enum": ["b", "a"], "nullable": True}}, "pass"),
        ("spec.labels[]", {"has": {"maxLength": 1}}, "pass"),
        ("spec.labels", {"has": {"maxLength": 1}}, "fail keyword-missing"),
        ("spec.size", {"lacks": "maximum"}, "pass"),
        ("spec.size", {"lacks": "minimum"}, "fail keyword-present"),
        ("spec.colour", {"lacks": "pattern"}, "fail keyword-present"),
        ("spec.gone", {"lacks": "minimum"}, "fail field-missing"),
        ("spec.mode", {"enum_includes": "a", "enum_excludes": ["c"]}, "pass"),
        ("spec.mode", {"enum_includes": ["a", "c"]}, "fail enum-differs"),
        ("spec.mode", {"enum_excludes": "a"}, "fail enum-differs"),
        ("spec.size", {"enum_excludes": 1}, "fail keyword-missing"),
        ("spec.size", {"description_matches": "many widgets"}, "pass"),
        (".", {"description_matches": "(?i)^a WIDGET"}, "pass"),
        ("spec.size", {"description_matches": "gadgets"}, "fail description-differs"),
        ("spec.a.b", {"description_matches": ".*"}, "fail description-differs"),
        ("spec.ruled", {"rule_matches": "self != 'no'"}, "pass"),
        ("spec.size", {"rule_matches": ".*"}, "fail rule-missing"),
    ],
)
def test_claims_about_a_field(path, claim, expected):
    assert verdict({"field": path} | claim) == expected


@pytest.mark.parametrize(
    ("fate", "spec", "at", "expected"),
    [
        ("accepted", {"size": 1}, None, "pass"),
        ("accepted", {"size": -1}, None, "fail example-rejected"),
        ("accepted", {"siz": -1}, None, "error example-pruned"),
        ("accepted", {"size": None}, None, "error example-pruned"),
        ("accepted", {"ruled": "ok"}, None, "pass"),
        ("accepted", {"ruled": "no"}, None, "fail example-rejected"),
        ("accepted", {"ruled": "long"}, None, "fail example-rejected"),
        ("preserved", {"free": {"x": None}}, None, "pass"),
        ("preserved", {"ports": [{"number": 1, "x": 1}]}, None, "fail example-pruned"),
        ("preserved", {"colour": None}, None, "fail example-pruned"),
        ("preserved", {"size": -1}, None, "fail example-rejected"),
        ("preserved", {"ruled": "ok"}, None, "pass"),
        ("rejected", {"size": -1}, None, "pass"),
        ("rejected", {"size": 1}, None, "fail example-accepted"),
        ("rejected", {"ruled": "no"}, None, "pass"),
        ("rejected", {"ruled": "long"}, "spec.ruled", "pass"),
        ("rejected", {"ruled": "no", "size": -1}, "spec.ruled", "pass"),
        ("rejected", {"ruled": "no", "size": 1}, "spec.size", "fail rejected-elsewhere"),
        ("rejected", {"size": -1}, "spec.mode", "fail rejected-elsewhere"),
        ("rejected", {"size": -1}, "spec.siz", "fail rejected-elsewhere"),
        ("rejected", {"ports": [{"number": 10}]}, "spec.ports", "pass"),
        ("rejected", {"ports": [{"number": 10}]}, "spec.ports.number", "pass"),
        ("rejected", {"ports": [{}]}, "spec.ports[].number", "pass"),
        ("rejected", {"ports": [{}]}, "spec.ports[0].number", "pass"),
        ("rejected", {"ports": [{}]}, "spec.ports[1].number", "fail rejected-elsewhere"),
        ("rejected", {"labels": {"a": "x", "b": "long"}}, "spec.labels[]", "pass"),
        ("rejected", {"labels": {"a[]": "long"}}, "spec.labels[]", "pass"),
        ("rejected", {"labels": {"a.b": "long"}}, "spec.labels.a.b", "pass"),
        ("rejected", {"labels": {"a.b": "long"}}, "spec.labels.a", "fail rejected-elsewhere"),
        ("rejected", {"labels": {"a.b": "long"}}, "spec.labels[].b", "fail rejected-elsewhere"),
        ("rejected", {"size": -1}, "spec[]", "fail rejected-elsewhere"),
        ("rejected", {"labels": {"example.com/a": "long"}}, "spec.labels[]", "pass"),
        (
            "rejected",
            {"labels": {"a": "x", "b": "long"}},
            "spec.labels.a",
            "fail rejected-elsewhere",
        ),
        (
            "rejected",
            {"labels": {"a": "x"}, "size": -1},
            "spec.labels[]",
            "fail rejected-elsewhere",
        ),
    ],
)
def test_claims_about_an_example(fate, spec, at, expected):
    assert verdict({fate: {"spec": spec}} | ({"at": at} if at else {})) == expected


@pytest.mark.parametrize("fate", ["accepted", "rejected", "preserved"])
@pytest.mark.parametrize("example", [{"kind": "Gadget"}, {"metadata": {"name": "A b"}}])
def test_an_example_that_misses_the_schema_proves_nothing(fate, example):
    assert verdict({fate: example}) == "error example-unfit"


def test_the_name_that_is_filled_in_never_decides():
    def named(**keywords):
        metadata = {"type": "object", "properties": {"name": {"type": "string", **keywords}}}
        return v1(root(properties={"metadata": metadata}))

    assert verdict({"accepted": {}}, named(enum=["cluster"])) == "pass"
    assert verdict({"rejected": {}}, named(pattern="^cluster$")) == "error example-unfit"
    assert verdict({"rejected": {"metadata": {"name": "a"}}}, named(pattern="^cluster$")) == "pass"


@pytest.mark.parametrize(
    ("claim", "unserved", "without_schema"),
    [
        ({"field": "spec", "exists": True}, "fail", "fail"),
        ({"field": "gone", "exists": False}, "error", "error"),
        ({"accepted": {}}, "fail", "error"),
        ({"preserved": {}}, "fail", "error"),
        ({"rejected": {"spec": 1}}, "error", "fail"),
    ],
)
def test_a_missing_version_or_schema_is_never_a_pass(claim, unserved, without_schema):
    assert verdict(claim | {"version": "v2"}) == f"{unserved} version-not-served"
    assert verdict(claim, v1beta1(validation=None), "1.18") == f"{without_schema} no-schema"


def test_a_crd_that_cannot_be_installed_is_never_a_pass():
    claim = {"field": "gone", "exists": False}
    assert verdict(claim, v1(scope="Nowhere")) == "error crd-refused"
    assert verdict(claim, v1beta1()) == "error api-not-served"
    assert verdict(claim, v1(root(required="a"))) == "error undecodable"
    assert verdict(claim, Crd.absent(NAME, Variant()).document) == "error crd-absent"


def test_a_field_named_only_in_a_junctor_is_not_absent():
    document = v1beta1(root(anyOf=[{"properties": {"gone": {}}}]))
    assert verdict({"field": "gone", "exists": False}, document, "1.18") == "error absence-unproven"


def test_every_served_version_is_judged_unless_one_is_named():
    versions = [version("v1", SCHEMA, storage=True), version("v2", root())]
    document = v1(versions=[*versions, version("v3", root(), served=False)])
    claim = {"field": "spec.size", "exists": True}
    (finding,) = judge(claim, document).findings
    assert finding.message.startswith("In version v2: spec.size does not exist")
    assert finding.field == "spec.versions[1].schema.openAPIV3Schema.properties[spec]"
    assert verdict(claim | {"version": "example.com/v1"}, document) == "pass"
    example = {"apiVersion": "example.com/v1", "spec": {"size": 1}}
    assert verdict({"preserved": example}, document) == "pass"


def test_a_dropped_nullable_shows_as_the_cluster_showed_it():
    claim = {"accepted": {"spec": {"a": None}}}
    assert verdict(claim, v1beta1(root({"a": field()})), "1.18") == "fail example-rejected"
    assert verdict(claim, v1beta1(root({"a": field(nullable=True)})), "1.18") == "pass"


def test_a_false_claim_fails_and_a_doubt_beside_it_is_not_evidence():
    claims = [{"accepted": {"spec": {"siz": 1}}}, {"field": "spec.gone", "exists": True}]
    judgement = judge({"all": claims})
    assert (judgement.outcome, judgement.complete) == ("fail", False)
    assert [(each.rule, each.severity, each.path) for each in judgement.findings] == [
        ("example-pruned", Severity.WARNING, "spec.siz"),
        ("field-missing", Severity.ERROR, "spec.gone"),
    ]


def test_near_misses_get_a_hint():
    assert "did you mean size?" in judge({"field": "spec.siz", "has": "type"}).errors[0].message
    assert "spec.labels[]" in judge({"field": "spec.labels", "has": "maxLength"}).errors[0].message

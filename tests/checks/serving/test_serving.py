"""`serving`: what is wrong with a CRD that the server creates."""

import pytest

from tests.checks.compatibility.cases import schema, with_spec
from tests.checks.compatibility.comparing import summary
from tests.checks.judging import judge, rules
from tests.checks.serving.building import (
    CERTIFICATE,
    NOT_A_CERTIFICATE,
    PLACEHOLDER,
    converting,
    padded,
    with_version,
)
from tests.checks.serving.samples import SAMPLES
from tests.support.crds import field, root, v1, v1beta1, version

SCHEMA = schema(
    {
        "properties": {
            "spec": {"properties": {"size": "integer", "tags": {"additionalProperties": "string"}}},
            "status": {
                "properties": {
                    "conditions": {"items": {"properties": {"type": "string"}}},
                    "free": {"type": "object", "preserve": True},
                }
            },
        }
    }
)


def found(document, kubernetes="1.34"):
    return summary(judge("serving", document, kubernetes))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_schema_gets_exactly_its_findings(sample):
    judgement = judge("serving", sample.crd, "1.34")

    assert summary(judgement) == sample.findings
    fails = any(finding.startswith("error") for finding in sample.findings)
    assert judgement.outcome == ("fail" if fails else "pass")


@pytest.mark.parametrize(
    ("keywords", "is_refused"),
    [
        ({"type": "integer", "format": "int32", "maximum": 2**31}, True),
        ({"type": "integer", "format": "int32", "minimum": -(2**31) - 1}, True),
        ({"type": "integer", "format": "int32", "maximum": 2**31 - 1, "minimum": -(2**31)}, False),
        ({"type": "integer", "format": "int64", "maximum": 2**32}, False),
        ({"type": "integer", "format": "uint32", "maximum": 2**32}, False),
        ({"type": "integer", "minimum": 0.5}, True),
        ({"type": "number", "format": "float", "maximum": 1e39}, True),
        ({"type": "number", "format": "double", "maximum": 1e39}, False),
    ],
)
def test_from_1_36_a_bound_must_fit_its_format(keywords, is_refused):
    assert found(with_spec(keywords), "1.36") == ["error bound-outside-format spec"] * is_refused
    assert found(with_spec(keywords), "1.35") == ["warning bound-outside-format spec"] * is_refused


def test_a_crd_that_does_not_prune_can_store_what_it_does_not_declare():
    misspelt = root(required=["spek"])

    assert found(v1beta1(misspelt), "1.18") == ["warning required-undeclared spek"]
    pruning = v1beta1(misspelt, preserveUnknownFields=False)
    assert found(pruning, "1.18") == ["error required-undeclared spek"]
    assert found(pruning, "1.14") == ["warning required-undeclared spek"]


def test_only_served_versions_count_and_a_finding_names_its_version():
    def crd(served):
        faulty = version("v2", root(required=["spek"]), served=served)
        return v1(versions=[version("v1", root(), storage=True), faulty])

    (finding,) = judge("serving", crd(served=True), "1.34").findings

    assert finding.message.startswith("In version v2: ")
    assert finding.message.endswith("did you mean spec?")
    assert found(crd(served=False)) == []
    assert found(with_version(served=False)) == ["warning nothing-served"]


@pytest.mark.parametrize(
    ("path", "type_", "is_empty"),
    [
        (".spec.size", "integer", False),
        (".spec.size", "string", False),
        (".spec.size", "boolean", True),
        (".spec.sise", "integer", True),
        (".spec.size.value", "string", True),
        (r".spec.tags.example\.com/name", "string", False),
        (".spec.tags['name']", "string", False),
        ('.status.conditions[?(@.type=="Ready")].type', "string", False),
        ('.status.conditions[?(@.type=="Ready")].reason', "string", True),
        (".status.conditions.type", "string", True),
        (".status.free.any.thing[0]", "integer", False),
        (".status..type", "string", False),
        (".metadata.creationTimestamp", "date", False),
        (".metadata.creationTimeStamp", "date", True),
    ],
)
def test_a_printer_column_must_point_at_something(path, type_, is_empty):
    column = {"name": "Size", "type": type_, "jsonPath": path}
    crd = with_version(SCHEMA, additionalPrinterColumns=[column])

    assert found(crd) == ["warning column-points-nowhere"] * is_empty


def test_subresources_must_point_at_something():
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    crd = with_version(SCHEMA, subresources={"status": {}, "scale": scale})

    (finding,) = judge("serving", crd, "1.34").findings

    assert finding.field == "spec.versions[0].subresources.scale.statusReplicasPath"
    assert found(with_version(subresources={"status": {}})) == ["warning status-undeclared status"]
    assert found(v1beta1(subresources={"status": {}}), "1.18") == []


def test_a_repeated_name_is_a_warning():
    column = {"name": "Name", "type": "string", "jsonPath": ".spec.replicas"}
    names = {"plural": "widgets", "kind": "Widget", "shortNames": ["w", "w", "widget"]}

    assert found(with_version(additionalPrinterColumns=[column])) == ["warning name-repeated"]
    assert found(v1(names=names)) == ["warning name-repeated"] * 2


@pytest.mark.parametrize(
    ("bundle", "is_invalid"),
    [(None, False), (CERTIFICATE, False), (PLACEHOLDER, True), (NOT_A_CERTIFICATE, True)],
    ids=["none", "certificate", "newline", "garbage"],
)
def test_a_ca_bundle_must_hold_a_certificate(bundle, is_invalid):
    assert found(converting(bundle)) == ["warning ca-bundle-invalid"] * is_invalid


def test_kubectl_apply_counts_escapes_and_spares_a_crd_from_a_cluster():
    too_large = padded("<" * 50_000)
    installed = too_large | {"metadata": too_large["metadata"] | {"uid": "1"}}

    assert found(too_large) == ["warning too-large-to-apply"]
    assert found(padded("a" * 250_000)) == found(installed) == []


def test_server_side_apply_refuses_one_rule_twice_whatever_its_message():
    twice = [{"rule": "self > 1", "message": "a"}, {"rule": "self > 1", "message": "b"}]
    crd = v1(root({"ttl": field("integer", x_kubernetes_validations=twice)}))

    assert found(crd) == ["warning server-side-apply-refused spec.ttl"]
    assert rules(judge("serving", crd, "1.24").findings) == []

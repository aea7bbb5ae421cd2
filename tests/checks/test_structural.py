from functools import partial

import pytest

from crdtrack.model.results import Outcome
from tests.checks.judging import judge, rules
from tests.support.crds import field, root, v1, v1beta1, version

structural = partial(judge, "structural")

SHARED = "spec.validation.openAPIV3Schema"
SAMPLE = f"{SHARED}.properties[spec].properties[a]"
PRESERVE = "x-kubernetes-preserve-unknown-fields"
EMBEDDED = "x-kubernetes-embedded-resource"
INT_OR_STRING = "x-kubernetes-int-or-string"
EITHER = [{"type": "integer"}, {"type": "string"}]
RESOURCE = {"type": "object", EMBEDDED: True, PRESERVE: True}
UNTYPED = root(type=None)


def own(index):
    return f"spec.versions[{index}].schema.openAPIV3Schema"


def fields(judgement):
    return [finding.field for finding in judgement.errors]


def with_field(schema, kubernetes="1.34"):
    return structural(v1(root({"a": schema})), kubernetes)


@pytest.mark.parametrize(
    ("schema", "rule", "where"),
    [
        ({}, "type-missing", ".type"),
        (None, "type-missing", ".type"),
        ({"Type": "string"}, "type-missing", ".type"),
        (field("array", items={}), "type-missing", ".items.type"),
        (field("object", additionalProperties={}), "type-missing", ".additionalProperties.type"),
        (field("array"), "items-missing", ".items"),
        (field("array", items="string"), "items-missing", ".items"),
        (RESOURCE | {"type": "string"}, "embedded-not-object", ".type"),
        (RESOURCE | {"additionalProperties": True}, "embedded-is-map", ".additionalProperties"),
        ({"type": "object", EMBEDDED: True}, "embedded-without-fields", ".properties"),
        ({INT_OR_STRING: True, PRESERVE: True}, "int-or-string-conflict", f".{PRESERVE}"),
        (field(pattern="(?!a)"), "pattern-invalid", ".pattern"),
        (field(not_={"pattern": "("}), "pattern-invalid", ".not.pattern"),
        (field(oneOf=[{}, {"type": "string"}]), "keyword-in-junctor", ".oneOf[1].type"),
        (field(anyOf=[{"items": {"default": 0}}]), "keyword-in-junctor", ".anyOf[0].items.default"),
        (field(allOf=[{"nullable": True}]), "keyword-in-junctor", ".allOf[0].nullable"),
        (field(**{"$ref": "#/a"}), "unsupported-keyword", ".$ref"),
        (field(additionalItems=False), "unsupported-keyword", ".additionalItems"),
        (field("array", items=[field()]), "unsupported-keyword", ".items"),
        (field() | {PRESERVE: False}, "unsupported-keyword", f".{PRESERVE}"),
    ],
)
def test_violation_in_a_field_is_found_at_both_spellings(schema, rule, where):
    (finding,) = with_field(schema).findings
    assert (finding.rule, finding.path, finding.field) == (rule, "spec.a", SAMPLE + where)


@pytest.mark.parametrize(
    ("keywords", "rule", "where"),
    [
        ({"type": None}, "type-missing", ".type"),
        ({"type": "string"}, "root-not-object", ".type"),
        ({"additionalProperties": False}, "root-is-map", ".additionalProperties"),
        (
            {"properties": {"kind": field("object")}},
            "implicit-field-type",
            ".properties[kind].type",
        ),
        (
            {"properties": {"metadata": field("object")}},
            "metadata-overspecified",
            ".properties[metadata]",
        ),
        (
            {"properties": {"metadata": {"type": "object", "properties": {"uid": field()}}}},
            "metadata-overspecified",
            ".properties[metadata]",
        ),
        (
            {
                "properties": {"metadata": {"type": "object"}},
                "not": {"properties": {"metadata": {}}},
            },
            "metadata-in-junctor",
            ".not.properties[metadata]",
        ),
        ({"anyOf": [{"properties": {"b": {}}}]}, "undeclared-in-junctor", ".properties[b]"),
        (
            {"allOf": [{"not": {"properties": {"spec": {"items": {}}}}}]},
            "undeclared-in-junctor",
            ".properties[spec].items",
        ),
    ],
)
def test_violation_at_the_root_is_found(keywords, rule, where):
    (finding,) = structural(v1(root(**keywords)), "1.34").findings
    assert (finding.rule, finding.field) == (rule, SHARED + where)


@pytest.mark.parametrize(
    "schema",
    [
        {PRESERVE: True},
        {INT_OR_STRING: True, "anyOf": EITHER},
        {INT_OR_STRING: True, "allOf": [{"anyOf": EITHER}, {"pattern": "a"}]},
        RESOURCE | {"properties": {"metadata": field("object")}},
        field("object", anyOf=[{"properties": {"only-named-here": {}}}]),
        field(oneOf=[{"description": "", "nullable": False}]),
        field("int"),
    ],
)
def test_what_the_server_allows_passes(schema):
    assert with_field(schema).outcome is Outcome.PASS


def test_metadata_may_restrict_its_names():
    metadata = {"type": "object", "properties": {"name": field(), "generateName": field()}}
    assert structural(v1(root(properties={"metadata": metadata})), "1.34").outcome is Outcome.PASS


def test_only_integer_then_string_is_exempt_inside_a_junctor():
    assert rules(with_field(field(anyOf=EITHER[::-1])).errors) == ["keyword-in-junctor"] * 2


@pytest.mark.parametrize(
    "pattern", [r"\p{L}", r"\Q(\C\E", r"[\w-.]", r"\\C", r"\pL{1000}", "[(?<a>]"]
)
def test_pattern_that_go_accepts_passes(pattern):
    assert with_field(field(pattern=pattern), "1.18").outcome is Outcome.PASS


@pytest.mark.parametrize("pattern", [r"(a)\1", r"a\Z", r"\u0041", "a{1,1001}", r"\C", "(?P<é>a)"])
def test_pattern_that_go_refuses_fails(pattern):
    assert rules(with_field(field(pattern=pattern)).errors) == ["pattern-invalid"]


@pytest.mark.parametrize(
    ("schema", "passes_on", "fails_on"),
    [
        (field(pattern="(?<name>a)"), "1.30", "1.29"),
        (field("object", oneOf=[{"additionalProperties": False}]), "1.31", "1.30"),
        (field(not_={"x-kubernetes-map-type": "atomic"}), "1.16", "1.17"),
        (field(not_={"x-kubernetes-validations": [{"rule": "true"}]}), "1.24", "1.25"),
        (field("array", items={"Type": "string"}), "1.22", "1.23"),
        (field(anyOf=[{"type": "integer", "example": 1}, {"type": "string"}]), "1.35", "1.36"),
    ],
)
def test_rules_follow_the_kubernetes_version(schema, passes_on, fails_on):
    assert with_field(schema, passes_on).outcome is Outcome.PASS
    assert with_field(schema, fails_on).outcome is Outcome.FAIL


@pytest.mark.parametrize(
    ("kubernetes", "shared", "separate"),
    [
        ("1.16", [SHARED], "spec.version[v2].schema.openAPIV3Schema"),
        ("1.17", [SHARED], own(1)),
        ("1.18", [own(0), own(1)], own(1)),
    ],
)
def test_condition_is_spelled_as_that_server_spells_it(kubernetes, shared, separate):
    both = v1beta1(UNTYPED, versions=[version("v1"), version("v2")])
    second = v1beta1(validation=None, versions=[version("v1", root()), version("v2", UNTYPED)])
    assert fields(structural(both, kubernetes)) == [f"{place}.type" for place in shared]
    assert fields(structural(second, kubernetes)) == [f"{separate}.type"]


@pytest.mark.parametrize(
    "document",
    [
        v1beta1(UNTYPED, preserveUnknownFields=False),
        v1beta1(root({"a": {INT_OR_STRING: True}}, type=None)),
        v1(versions=[version("v1", UNTYPED), version("v2", UNTYPED | {"unknown": 1, "title": ""})]),
    ],
)
def test_refusal_names_a_schema_common_to_all_versions_once(document):
    assert fields(structural(document, "1.18")) == [f"{SHARED}.type"]


def test_refusal_names_the_version_where_schemas_differ():
    document = v1(versions=[version("v1", root()), version("v2", UNTYPED)])
    (finding,) = structural(document, "1.34").findings
    assert finding.field == f"{own(1)}.type"
    assert "version v2" in finding.message


def test_unsupported_keyword_hides_the_other_violations():
    judgement = structural(v1(root(type=None, id="a")), "1.34")
    assert (fields(judgement), judgement.complete) == ([f"{SHARED}.id"], False)


def test_ordinary_violations_hide_nothing():
    assert structural(v1(UNTYPED), "1.34").complete


@pytest.mark.parametrize(("build", "where"), [(v1, SHARED), (v1beta1, "")])
def test_schema_keyword_is_reported_where_the_server_reports_it(build, where):
    (finding,) = structural(build(root({"a": field(**{"$schema": "x"})})), "1.18").findings
    assert (finding.rule, finding.path, finding.field) == ("unsupported-keyword", "spec.a", where)


def test_preserving_unknown_fields_is_a_violation_from_1_20():
    assert structural(v1beta1(), "1.19").findings == ()
    assert fields(structural(v1beta1(), "1.20")) == ["spec.preserveUnknownFields"]


@pytest.mark.parametrize(
    ("document", "kubernetes", "rule"),
    [
        (v1beta1(validation=None), "1.18", "no-schema"),
        (v1(versions=[version("v1", root()), version("v2")]), "1.34", "no-schema"),
        (v1beta1(UNTYPED), "1.14", "not-applicable"),
    ],
)
def test_nothing_to_judge_is_a_skip_and_not_a_pass(document, kubernetes, rule):
    judgement = structural(document, kubernetes)
    assert (judgement.outcome, rules(judgement.findings)) == (Outcome.SKIP, [rule])


@pytest.mark.parametrize(("document", "kubernetes"), [(v1(), "1.15"), (v1beta1(), "1.22")])
def test_api_that_is_not_served_cannot_be_judged(document, kubernetes):
    judgement = structural(document, kubernetes)
    assert (judgement.outcome, rules(judgement.findings)) == (Outcome.ERROR, ["api-not-served"])


def test_schema_keyword_is_hidden_by_a_keyword_that_the_server_can_place():
    schema = root({"a": field(**{"$schema": "x"}), "b": field(id="b")})
    assert [finding.path for finding in structural(v1(schema), "1.34").findings] == ["spec.b"]

from functools import partial

import pytest

from crdtrack.model.results import Outcome
from tests.checks.judging import judge, rules
from tests.support.crds import field, root, v1, v1beta1, version

explain = partial(judge, "explain")
pruned = partial(v1beta1, preserveUnknownFields=False)

PRESERVE = {"x-kubernetes-preserve-unknown-fields": True}
UNDESCRIBED = root(description=None)
UNTYPED = root({"a": field(None)})


def causes(document, kubernetes):
    return rules(explain(document, kubernetes).errors)


def test_described_crd_passes_without_findings():
    judgement = explain(v1(), "1.34")
    assert (judgement.outcome, judgement.findings, judgement.complete) == (Outcome.PASS, (), True)


@pytest.mark.parametrize("kubernetes", ["1.13.4", "1.14", "1.16.0-beta.2", "1.21"])
@pytest.mark.parametrize("description", [None, "", " \n"])
def test_missing_description_fails_on_every_version(description, kubernetes):
    judgement = explain(pruned(root(description=description)), kubernetes)
    assert (rules(judgement.errors), judgement.complete) == (["no-description"], True)


@pytest.mark.parametrize(
    ("kubernetes", "hidden"),
    [
        ("1.14.6", False),
        ("1.15.3", False),
        ("1.15.4", True),
        ("1.15", True),
        ("1.16.0-alpha.3", False),
        ("1.16.0-beta.2", False),
        ("1.16.0-rc.2", True),
        ("1.16.0", True),
        ("1.21", True),
    ],
)
def test_preserved_unknown_fields_hide_the_schema_from_1_15_4(kubernetes, hidden):
    assert causes(v1beta1(), kubernetes) == ["unknown-fields-preserved"] * hidden


@pytest.mark.parametrize(
    ("kubernetes", "hidden"),
    [("1.14", False), ("1.15.0", True), ("1.16.0-beta.2", False), ("1.16.0", True)],
)
def test_non_structural_schema_is_hidden_only_where_the_server_minds(kubernetes, hidden):
    assert ("not-structural" in causes(v1beta1(UNTYPED), kubernetes)) is hidden


def test_crd_that_the_server_refuses_is_not_explained_even_by_a_lenient_one():
    assert causes(pruned(UNTYPED), "1.16.0-beta.2") == ["not-structural"]
    assert causes(v1beta1(root(id="a")), "1.14") == ["not-structural"]
    assert causes(v1(preserveUnknownFields=True), "1.34") == ["unknown-fields-preserved"]


def test_schema_keyword_hides_the_schema_from_1_15():
    document = v1beta1(root(**{"$schema": "x"}))
    assert causes(document, "1.14") == []
    assert causes(document, "1.16.0-beta.2") == ["not-structural"]


@pytest.mark.parametrize(
    ("kubernetes", "hidden"), [("1.15.0", False), ("1.15.1", True), ("1.21", True)]
)
def test_root_that_preserves_unknown_fields_hides_the_schema(kubernetes, hidden):
    expected = ["root-preserves-unknown-fields"] * hidden
    assert causes(pruned(root() | PRESERVE), kubernetes) == expected


def test_openapi_v3_explains_a_root_that_preserves_unknown_fields():
    assert causes(v1(root() | PRESERVE), "1.26") == ["root-preserves-unknown-fields"]
    assert causes(v1(root() | PRESERVE), "1.27") == []


@pytest.mark.parametrize("kubernetes", ["1.14", "1.18"])
def test_misspelt_type_is_named_with_the_likely_one(kubernetes):
    (finding,) = explain(pruned(root({"a": field("int")})), kubernetes).errors
    assert (finding.rule, finding.path) == ("type-unknown", "spec.a")
    assert "did you mean integer?" in finding.message


@pytest.mark.parametrize(
    ("kubernetes", "broken"),
    [("1.18.12", True), ("1.18.13", False), ("1.19.4", True), ("1.19.5", False)],
)
def test_array_that_preserves_unknown_fields_breaks_older_servers(kubernetes, broken):
    array = field("array", items=field()) | PRESERVE
    assert causes(v1(root({"a": array})), kubernetes) == ["array-unparsable"] * broken


def test_array_that_is_never_published_breaks_nothing():
    array = field("array", items=field()) | PRESERVE
    assert (
        causes(v1(root({"a": field("object", nullable=True, properties={"b": array})})), "1.17")
        == []
    )


def test_array_without_items_breaks_the_server_that_published_it():
    document = v1beta1(root({"a": field("array")}))
    assert causes(document, "1.16.0-beta.2") == ["array-unparsable"]
    assert causes(document, "1.14") == []


def test_every_cause_is_named_and_the_judgement_is_incomplete():
    judgement = explain(v1beta1(root({"a": field("int")}, type=None, description=None)), "1.18")
    assert rules(judgement.errors) == [
        "unknown-fields-preserved",
        "not-structural",
        "type-unknown",
        "no-description",
    ]
    assert not judgement.complete


@pytest.mark.parametrize(
    ("document", "kubernetes", "rule"),
    [
        (v1beta1(validation=None), "1.14", "no-schema"),
        (v1(versions=[version("v1", root(), served=False)]), "1.34", "no-served-version"),
        (v1(), "1.15", "api-not-served"),
        (pruned(), "1.22", "api-not-served"),
    ],
)
def test_nothing_to_explain_fails(document, kubernetes, rule):
    judgement = explain(document, kubernetes)
    assert (judgement.outcome, rules(judgement.findings)) == (Outcome.FAIL, [rule])


@pytest.mark.parametrize(
    ("preferred", "other"),
    [
        ("v1", "v2beta1"),
        ("v10", "v2"),
        ("v1beta1", "v2alpha1"),
        ("v1beta2", "v1beta1"),
        ("v1alpha1", "a"),
    ],
)
def test_preferred_version_decides_and_others_only_warn(preferred, other):
    good = explain(v1(versions=[version(other, UNDESCRIBED), version(preferred, root())]), "1.34")
    bad = explain(v1(versions=[version(other, root()), version(preferred, UNDESCRIBED)]), "1.34")
    assert (good.outcome, rules(good.findings)) == (Outcome.PASS, ["no-description"])
    assert f"--api-version {other}" in good.findings[0].message
    assert bad.outcome is Outcome.FAIL


def test_unserved_version_matters_only_if_it_gets_the_crd_refused():
    def with_unserved(schema):
        return v1(versions=[version("v1", root()), version("v2", schema, served=False)])

    assert explain(with_unserved(UNDESCRIBED), "1.34").findings == ()
    assert causes(with_unserved(UNTYPED), "1.34") == ["not-structural"]


def test_undescribed_fields_are_warnings():
    bare = {"type": "string"}
    spec = {
        "ports": field("array", items={"type": "object", "properties": {"name": bare}}),
        "hosts": {"type": "array", "items": field()},
        "kind": bare,
    }
    properties = {"kind": bare, "metadata": {"type": "object"}} | root(spec)["properties"]
    judgement = explain(v1(root(properties=properties)), "1.34")
    assert judgement.outcome is Outcome.PASS
    assert [(finding.rule, finding.path) for finding in judgement.findings] == [
        ("field-undescribed", "spec.ports.name"),
        ("field-undescribed", "spec.kind"),
    ]


@pytest.mark.parametrize(
    ("document", "kubernetes"),
    [
        (v1(UNDESCRIBED), "1.34"),
        (v1(UNTYPED), "1.34"),
        (v1(root({"a": field("int")})), "1.34"),
        (v1(root() | PRESERVE), "1.26"),
        (v1(root({"a": field("array", items=field()) | PRESERVE})), "1.18.8"),
        (v1(preserveUnknownFields=True), "1.34"),
        (v1(versions=[version("v1", root(), served=False)]), "1.34"),
        (v1beta1(validation=None), "1.18"),
        (v1beta1(), "1.34"),
    ],
)
def test_errors_open_with_the_symptom(document, kubernetes):
    openings = {error.message[:21] for error in explain(document, kubernetes).errors}
    assert openings == {"`oc explain` shows no"}


def test_a_dump_in_v1_of_an_old_crd_is_not_taken_for_refused():
    dump = v1(preserveUnknownFields=True)
    dump["metadata"]["uid"] = "1"
    assert "no schema is published" in explain(dump, "1.26").errors[0].message
    assert causes(dump, "1.27") == []

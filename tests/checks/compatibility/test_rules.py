"""Each kind of change gets its finding, and what is compatible gets none."""

import json

import pytest

from crdtrack.checks.compatibility import CHECK
from crdtrack.checks.compatibility.changes import MENDS
from crdtrack.checks.rules import rules_of
from crdtrack.model.kubernetes import KubernetesVersion
from tests.checks.compatibility.cases import CASES, schema, with_spec
from tests.checks.compatibility.comparing import compare, summary, takes_whole
from tests.checks.compatibility.test_upgrade import UPGRADES
from tests.support.crds import field, root, v1, v1beta1, version

COMPATIBLE_RULES = (
    "crd-added",
    "version-added",
    "field-added",
    "definition-changed",
    "keyword-changed",
    "description-changed",
)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_change_gets_exactly_its_findings(case):
    judgement = compare(case.old, case.new, case.kubernetes)

    assert sorted(summary(judgement)) == sorted(case.findings)
    breaks = any(finding.startswith("error") for finding in case.findings)
    assert judgement.outcome == ("fail" if breaks else "pass")
    for finding in judgement.findings:
        assert finding.severity == "error" or "cannot be decided" in finding.message
        assert not finding.witness or takes_whole(case.old, finding.witness, case.kubernetes)


def test_every_rule_has_a_case():
    covered = {finding.split()[1] for case in CASES for finding in case.findings}
    covered |= {upgrade.refusal for upgrade in UPGRADES.values()}

    assert set(MENDS) - covered == {"crd-removed"}


def test_the_list_of_rules_has_every_one():
    listed = rules_of("compatibility").keys()

    assert {*MENDS, *COMPATIBLE_RULES, "new-crd", "undecodable", "api-not-served"} <= listed


def test_a_finding_says_what_changed_where_and_how_to_mend_it():
    old, new = (v1(root({"ports": field("array", items=field(), maxItems=n)})) for n in (5, 2))

    (finding,) = compare(old, new).findings

    assert finding.message == (
        "`maxItems` went from 5 to 2, which rejects longer lists. "
        "Restore the old limit, or make the change in a new API version."
    )
    assert finding.field == (
        "spec.validation.openAPIV3Schema.properties[spec].properties[ports].maxItems"
    )
    assert finding.witness == {
        "apiVersion": "example.com/v1",
        "kind": "Widget",
        "metadata": {"name": "example"},
        "spec": {"ports": ["example"] * 3},
    }


def test_a_break_in_every_version_is_one_finding_and_in_one_version_names_it():
    def crd(first, second):
        return v1(versions=[version("v1", root(first), storage=True), version("v2", root(second))])

    both = {"a": field(), "b": field()}

    everywhere, in_one = compare(crd(both, both), crd({"b": field()}, {})).findings

    assert (everywhere.path, in_one.path) == ("spec.a", "spec.b")
    assert everywhere.message.startswith("The field was removed")
    assert in_one.message.startswith("In version v2: ")
    assert in_one.field.startswith("spec.versions[1].schema.openAPIV3Schema.")
    assert in_one.witness["apiVersion"] == "example.com/v2"


def test_a_dump_tells_whether_a_removed_version_still_stores_objects():
    old = v1(versions=[version("v1", root(), storage=True), version("v2", root(), served=False)])

    outcomes = [
        summary(compare(old | {"status": {"storedVersions": stored}}, v1()))
        for stored in (["v1"], ["v2", "v1"])
    ]

    assert outcomes == [[], ["error stored-version-removed"]]


def test_a_format_breaks_only_where_the_server_enforces_it():
    old, new = with_spec("integer"), with_spec({"type": "integer", "format": "int32"})

    assert summary(compare(old, new, "1.34")) == []
    assert summary(compare(old, new, "1.36")) == ["error format-narrowed spec +witness"]
    assert len({CHECK.behaviour(KubernetesVersion.parse(v)) for v in ("1.34", "1.36")}) == 2


def test_an_old_v1beta1_crd_is_compared_on_a_server_that_no_longer_serves_that_api():
    assert summary(compare(v1beta1(preserveUnknownFields=False), v1(root({})), "1.33")) == [
        "error field-removed spec.replicas +witness"
    ]


def test_a_removed_field_hides_what_lay_under_it_and_a_bound_does_not():
    old = with_spec({"properties": {"a": "string"}})
    tighter = with_spec({"properties": {"a": {"type": "string", "maxLength": 1}}})

    assert not compare(old, with_spec("object")).complete
    assert compare(old, tighter).complete


@pytest.mark.parametrize("broken_side", [0, 1])
def test_a_side_that_the_server_could_not_decode_is_not_judged(broken_side):
    sides = [v1(), v1()]
    sides[broken_side] = with_spec({"type": "string", "maxLength": "five"})

    judgement = compare(*sides)

    assert (judgement.outcome, judgement.findings[0].rule) == ("error", "undecodable")
    assert ("the old CRD" in judgement.findings[0].message) == (broken_side == 0)


def test_an_unknown_api_version_is_not_judged():
    judgement = compare(v1(), v1() | {"apiVersion": "apiextensions.k8s.io/v9"})

    assert (judgement.outcome, judgement.findings[0].rule) == ("error", "api-not-served")


def test_witnesses_are_bounded_in_number_and_size():
    huge = {"items": {"type": "string", "minLength": 5000}, "minItems": 4000}
    old = with_spec({"properties": {"huge": huge} | {f"f{n}": "string" for n in range(80)}})

    findings = compare(old, with_spec("object")).findings

    assert len(findings) == 81
    assert [bool(finding.witness) for finding in findings] == [False] + [True] * 49 + [False] * 31
    assert max(len(json.dumps(finding.witness)) for finding in findings) < 1000


def test_a_schema_nested_as_deep_as_a_file_can_be_is_compared():
    old, new = "string", "integer"
    for _ in range(90):
        old, new = ({"properties": {"a": each}, "required": ["a"]} for each in (old, new))

    (finding,) = compare(v1(schema(old)), v1(schema(new))).findings

    assert (finding.rule, finding.path.count("a")) == ("type-changed", 90)

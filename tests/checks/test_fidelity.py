import pytest

from crdtrack.checks.base import CheckInput
from crdtrack.checks.fidelity import CHECK
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Outcome
from crdtrack.schema.crd import Crd
from crdtrack.schema.reader import read_crds
from tests.checks.judging import rules
from tests.support.crds import field, root, v1, v1beta1, version


def compare(installed, *declared, kubernetes="1.34", assumed=False):
    references = tuple(map(Crd, declared))
    return CHECK.judge(
        CheckInput(Crd(installed), KubernetesVersion.parse(kubernetes), assumed, references)
    )


def with_field(schema):
    return v1(root({"a": schema}))


def places(judgement):
    return [(finding.rule, finding.path) for finding in judgement.findings]


@pytest.mark.parametrize(
    ("declared", "installed", "rule"),
    [
        (field(nullable=True), field(), "keyword-lost"),
        (field(minLength=0), field(), "keyword-lost"),
        (field(default=""), field(), "keyword-lost"),
        (field(), field(pattern="a"), "keyword-added"),
        (field(default=1), field(default=True), "keyword-changed"),
        (field(enum=["a", "b"]), field(enum=["a"]), "keyword-changed"),
        (field(items=field(nullable=True)), field(items=field()), "keyword-lost"),
        (field(items=field()), field(), "keyword-lost"),
        (field(additionalProperties={}), field(additionalProperties=True), "keyword-changed"),
        (field(anyOf=[{}, {"format": "a"}]), field(anyOf=[{}, {}]), "keyword-lost"),
        (field(anyOf=[{}, {"format": "a"}]), field(anyOf=[{}]), "keyword-changed"),
        (field(x_kubernetes_validations=[{"rule": "true"}]), field(), "keyword-lost"),
    ],
)
def test_each_difference_is_one_finding_at_its_path(declared, installed, rule):
    judgement = compare(with_field(installed), with_field(declared))
    assert (judgement.outcome, places(judgement)) == (Outcome.FAIL, [(rule, "spec.a")])


def test_a_finding_names_the_keyword_and_its_place_in_the_installed_file():
    (finding,) = compare(
        v1beta1(root({"a": field()})), v1beta1(root({"a": field(nullable=True)}))
    ).errors
    assert "`nullable: true`" in finding.message
    assert (
        finding.field == "spec.validation.openAPIV3Schema.properties[spec].properties[a].nullable"
    )


@pytest.mark.parametrize(
    ("declared", "installed"),
    [
        (field(nullable=False, required=[], pattern="", properties={}), field()),
        (field() | {"default": None, "x-descriptors": ["a"], "readOnly": True}, field()),
        (field(maximum=1.0), field(maximum=1)),
        (field(maximum=2**63 - 1), field(maximum=9223372036854776000)),
        (field(required=["a", "b"]), field(required=["b", "a"])),
        (field(default={"a": 1, "b": 2}), field(default={"b": 2, "a": 1})),
    ],
)
def test_what_serialising_changes_is_ignored(declared, installed):
    judgement = compare(with_field(installed), with_field(declared))
    assert (judgement.outcome, judgement.findings) == (Outcome.PASS, ())


def test_a_v1_dump_is_faithful_to_its_v1beta1_original():
    column = {"name": "Size", "type": "integer"}
    declared = v1beta1(additionalPrinterColumns=[column | {"JSONPath": ".a", "priority": 0}])
    dump = v1(preserveUnknownFields=True, conversion={"strategy": "None"})
    dump["spec"]["versions"][0]["additionalPrinterColumns"] = [column | {"jsonPath": ".a"}]
    dump["spec"]["names"] |= {"singular": "widget", "listKind": "WidgetList"}
    dump["metadata"] |= {"uid": "1", "creationTimestamp": None, "labels": {"a": "b"}}
    dump["status"] = {"storedVersions": ["v1"], "conditions": None}
    assert compare(dump, declared).findings == ()


def test_a_keyword_that_the_server_does_not_know_is_not_the_installers_loss():
    pair = with_field(field()), with_field(field(x_kubernetes_validations=[{"rule": "true"}]))
    assert compare(*pair, kubernetes="1.18").outcome is Outcome.PASS
    assert compare(*pair, kubernetes="1.21", assumed=True).outcome is Outcome.FAIL


def test_a_lost_field_is_one_finding_that_may_hide_others():
    judgement = compare(v1(root({"b": field()})), with_field(field(properties={"c": field()})))
    assert places(judgement) == [("field-lost", "spec.a"), ("field-added", "spec.b")]
    assert not judgement.complete


def test_a_lost_or_added_schema_is_one_finding():
    bare = v1beta1(validation=None)
    assert rules(compare(bare, v1beta1()).findings) == ["schema-lost"]
    assert rules(compare(v1beta1(), bare).findings) == ["schema-added"]


def test_versions_are_matched_by_name():
    declared = v1(versions=[version(name, root()) for name in ("v1", "v2")])
    installed = v1(versions=[version(name, root()) for name in ("v3", "v1")])
    assert rules(compare(installed, declared).findings) == ["version-lost", "version-added"]


def test_a_loss_is_reported_once_and_names_its_versions_unless_all_have_it():
    def crd(*titles):
        return v1(versions=[version(f"v{n}", root(title=each)) for n, each in enumerate(titles)])

    (everywhere,) = compare(crd(None, None), crd("a", "a")).findings
    (in_one,) = compare(crd("a", None), crd("a", "a")).findings
    assert in_one.message == f"In version v1: {everywhere.message}"


@pytest.mark.parametrize(
    "change",
    [
        {"scope": "Cluster"},
        {"preserveUnknownFields": False},
        {"subresources": {"status": {}}},
        {"names": {"plural": "widgets", "kind": "Widget", "shortNames": ["w"]}},
    ],
)
def test_settings_outside_the_schema_count(change):
    assert rules(compare(v1beta1(), v1beta1(**change)).errors) == ["setting-changed"]


def test_an_installer_may_set_up_conversion():
    judgement = compare(v1(conversion={"strategy": "Webhook"}), v1())
    assert (judgement.outcome, rules(judgement.findings)) == (Outcome.PASS, ["setting-changed"])


def test_long_values_are_quoted_where_they_part():
    one, other = (v1(root(description="word " * 100 + end)) for end in ("this", "that"))
    (finding,) = compare(one, other).findings
    assert 'this"' in finding.message
    assert len(finding.message) < 300


def test_the_declared_file_of_the_same_variant_is_used():
    def gated(name):
        return v1(root(title=name), annotations={"release.openshift.io/feature-set": name})

    assert compare(gated("B"), gated("A"), gated("B")).outcome is Outcome.PASS


@pytest.mark.parametrize(
    ("declared", "outcome", "rule"),
    [
        ([], Outcome.SKIP, "not-declared"),
        ([v1(), v1(root(title="a"))], Outcome.ERROR, "declared-ambiguous"),
        ([v1(root(required="a"))], Outcome.ERROR, "undecodable"),
        ([v1(versions=None)], Outcome.ERROR, "undecodable"),
    ],
)
def test_without_one_readable_original_there_is_no_pass(declared, outcome, rule):
    judgement = compare(v1(), *declared)
    assert (judgement.outcome, rules(judgement.findings)) == (outcome, [rule])


def test_the_real_installplan_lost_seven_nullables(shared):
    def document(name):
        (crd,) = read_crds((shared / "cases" / "dropped-nullable" / name).read_bytes(), name)
        return crd.document

    declared = document("crd.yaml")
    lost = "configMapData healthStatus nginxStatus nginxStatus.port prometheus prometheus.port"
    assert places(compare(document("installplan-before.yaml"), declared)) == [
        ("keyword-lost", f"spec.{name}") for name in [*lost.split(), "reportIngressStatus"]
    ]
    assert compare(document("installplan-after.yaml"), declared).findings == ()

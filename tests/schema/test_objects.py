from copy import deepcopy

import pytest

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Crd
from crdtrack.schema.objects.admit import admit
from crdtrack.schema.objects.pruning import apply_defaults, prune
from crdtrack.schema.objects.validation import validate
from tests.support.crds import field, root, v1, v1beta1, version
from tests.support.objects import EMBEDDED, POD, PRESERVE, VALUES, widget


def create(document, obj, kubernetes="1.34"):
    return admit(Crd(document), obj, KubernetesVersion.parse(kubernetes))


def broken(schema, value, kubernetes="1.34"):
    admitted = create(v1(root({"a": schema})), widget({"a": value}), kubernetes)
    return [error.keyword for error in admitted.errors]


def with_subresources(schema, **subresources):
    return v1(versions=[version("v1", schema, storage=True) | {"subresources": subresources}])


@pytest.mark.parametrize(("schema", "valid", "invalid", "keyword"), VALUES)
def test_each_keyword_refuses_what_the_server_refuses(schema, valid, invalid, keyword):
    assert [broken(schema, value) for value in valid] == [[]] * len(valid)
    assert [broken(schema, value) for value in invalid] == [[keyword]] * len(invalid)


@pytest.mark.parametrize(
    ("schema", "value", "lax", "strict"),
    [
        (field("array", items=field(), x_kubernetes_list_type="set"), ["a", "a"], "1.17", "1.18"),
        (field(format="k8s-short-name"), "A", "1.34", "1.35"),
        (field("integer", format="int32"), 2**31, "1.35", "1.36"),
        (field("number", format="float"), 1e39, "1.35", "1.36"),
        (field(), None, "1.20", "1.19"),
        (field(default="a"), None, "1.20", "1.19"),
        (field(pattern="(?<n>a)"), "a", "1.30", "1.29"),
    ],
)
def test_rules_follow_the_kubernetes_version(schema, value, lax, strict):
    assert (len(broken(schema, value, lax)), len(broken(schema, value, strict))) == (0, 1)


def test_errors_are_placed_in_the_object():
    schema = field("object", properties={"a": field("array", items={"required": ["b"]})})
    (error,) = validate({"a": [{"b": 1}, {}]}, schema, KubernetesVersion(1, 34))
    assert (error.path, error.message) == ("a[1].b", "is required")


def test_pruning_drops_unknown_fields_from_a_copy():
    schema = root({"a": field("array", items=field("object", properties={"b": field()}))})
    sent = widget({"a": [{"b": "", "c": 1}]}, extra=1)
    before = deepcopy(sent)
    assert prune(sent, schema, is_resource=True) == (
        widget({"a": [{"b": ""}]}),
        ["spec.a[0].c", "extra"],
    )
    assert sent == before


def test_only_a_resource_keeps_an_undeclared_kind():
    assert prune(POD, field("object"), is_resource=False) == ({}, ["apiVersion", "kind"])
    assert prune(POD, field("object"), is_resource=True) == (POD, [])


def test_pruning_resumes_in_the_declared_fields_of_a_preserved_object():
    schema = field("object", properties={"a": field("object")}) | PRESERVE
    pruned, _ = prune({"a": {"x": 1}, "b": {"x": 1}}, schema, is_resource=False)
    assert pruned == {"a": {}, "b": {"x": 1}}


def test_defaults_nest_but_need_their_parent():
    inner = field("object", properties={"n": field("integer", default=0)})
    schema = field("object", properties={"a": inner | {"default": {}}, "b": inner})
    assert apply_defaults({}, schema) == {"a": {"n": 0}}


def test_a_null_is_pruned_defaulted_or_kept():
    fields = {"a": field(), "b": field(default="x"), "c": field(default="x", nullable=True)}
    admitted = create(v1(root(fields)), widget(dict.fromkeys("abc")))
    assert (admitted.stored["spec"], admitted.pruned) == ({"b": "x", "c": None}, ["spec.a"])


def test_v1beta1_keeps_unknown_fields_and_refuses_nulls():
    assert create(v1beta1(), widget({"x": 1}), "1.21").stored["spec"] == {"x": 1}
    assert create(v1beta1(), widget({"replicas": None}), "1.21").errors
    pruning = v1beta1(preserveUnknownFields=False)
    assert create(pruning, widget({"x": 1}), "1.21").pruned == ["spec.x"]


def test_metadata_keeps_only_its_own_fields_wherever_it_is():
    metadata = {"name": "a", "colour": "red"}
    sent = widget({"a": POD | {"metadata": metadata}}, metadata=metadata)
    admitted = create(v1(root({"a": EMBEDDED})), sent)
    assert admitted.pruned == ["metadata.colour", "spec.a.metadata.colour"]


@pytest.mark.parametrize(
    ("metadata", "valid"),
    [
        ({}, False),
        ({"name": "A"}, False),
        ({"generateName": "a-"}, True),
        ({"generateName": "a.-"}, False),
        ({"generateName": "-"}, False),
        ("a", False),
    ],
)
def test_an_object_needs_a_valid_name(metadata, valid):
    assert (not create(v1(), widget(metadata=metadata)).errors) == valid


def test_status_is_dropped_unseen_only_when_it_is_a_subresource():
    schema = root(properties={"status": field()})
    admitted = create(with_subresources(schema, status={}), widget(status=1))
    assert (admitted.errors, admitted.pruned, admitted.stored) == ([], ["status"], widget())
    assert create(v1(schema), widget(status=1)).errors


@pytest.mark.parametrize(("replicas", "errors"), [(0, 0), (-1, 1), (2**31, 1)])
def test_the_scale_subresource_bounds_the_replicas(replicas, errors):
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    document = with_subresources(root(), scale=scale)
    assert len(create(document, widget({"replicas": replicas})).errors) == errors


@pytest.mark.parametrize("sent", [widget(apiVersion="example.com/v2"), widget(kind="Other"), []])
def test_another_version_or_kind_is_not_served_rather_than_invalid(sent):
    document = v1(versions=[version("v1", root()), version("v2", root(), served=False)])
    admitted = create(document, sent)
    assert (admitted.served, admitted.errors) == (False, [])


@pytest.mark.parametrize(
    ("rule", "runs"),
    [
        ({"rule": "self == ''"}, True),
        ({"rule": "self != oldSelf"}, False),
        ({"rule": "self == 'oldSelf'"}, True),
        ({"rule": "oldSelf.hasValue()", "optionalOldSelf": True}, True),
    ],
)
def test_only_rules_without_an_old_self_run_on_creation(rule, runs):
    document = v1(root({"a": field(x_kubernetes_validations=[rule])}))
    assert [each.path for each in create(document, widget({"a": "x"})).errors] == ["spec.a"] * runs
    assert create(document, widget({})).errors == []


def test_a_rule_that_does_not_compile_is_undecided():
    document = v1(root({"a": field(x_kubernetes_validations=[{"rule": "self.b > 1"}])}))
    admitted = create(document, widget({"a": "x"}))
    assert (admitted.errors, admitted.undecided) == ([], ["spec.a"])


def test_a_pattern_that_only_go_compiles_is_undecided():
    admitted = create(v1(root({"a": field(pattern=r"\p{Letter}")})), widget({"a": "1"}))
    assert (admitted.errors, admitted.undecided) == ([], ["spec.a"])

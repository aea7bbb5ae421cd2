import pytest

from crdtrack.model.results import Variant
from crdtrack.schema.crd import Crd
from tests.support.crds import field, root, v1, v1beta1, version

PROFILE = "include.release.openshift.io/"
SCHEMA = root(
    {
        "ports": field("array", items=field("object", properties={"name": field()})),
        "limits": field(
            "object", additionalProperties=field("object", properties={"max": field()})
        ),
        "example.com/role": field(),
    }
)


def test_variant_is_sorted_and_holds_only_included_profiles():
    annotations = {
        "release.openshift.io/feature-set": "TechPreviewNoUpgrade, Default,",
        f"{PROFILE}single-node": "true",
        f"{PROFILE}hosted": "true",
        f"{PROFILE}managed": "false-except-for-the-config-operator",
    }
    assert Crd(v1(annotations=annotations)).variant == Variant(
        ("Default", "TechPreviewNoUpgrade"), ("hosted", "single-node")
    )


def test_crd_without_annotations_applies_everywhere():
    assert Crd(v1()).variant == Variant()


@pytest.mark.parametrize(("value", "deleted"), [("true", True), ("false", False)])
def test_delete_annotation_marks_a_removal(value, deleted):
    assert Crd(v1(annotations={"release.openshift.io/delete": value})).deleted is deleted


@pytest.mark.parametrize("build", [v1, v1beta1])
@pytest.mark.parametrize(
    ("path", "exists"),
    [
        ("", True),
        ("spec", True),
        ("spec.ports.name", True),
        ("spec.limits.max", True),
        ("spec.example.com/role", True),
        ("spec.example", False),
        ("spec.ports.items", False),
        ("status", False),
    ],
)
def test_paths_pass_through_arrays_and_maps(build, path, exists):
    assert Crd(build(SCHEMA)).has_path(path) is exists


def test_path_of_an_unserved_version_does_not_exist():
    crd = Crd(v1(versions=[version("v1", SCHEMA, served=False), version("v2", root())]))
    assert not crd.has_path("spec.ports")
    assert crd.has_path("spec.replicas")


@pytest.mark.parametrize("odd", [None, 3, "text", [], [None], {"annotations": 3, "versions": [3]}])
def test_wrong_json_types_read_as_absent(odd):
    crd = Crd({"apiVersion": odd, "metadata": odd, "spec": odd})
    assert (crd.name, crd.variant, crd.deleted) == ("", Variant(), False)
    assert not crd.has_path("spec")

"""Feature gates, major versions and profiles decide where a CRD of a release is applied."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support.crds import as_yaml, field, root, v1
from tests.support.gates import CLOUD, HA, PREVIEWS, annotated, feature_gate, gate_manifests
from tests.support.targets import image, write

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

OTHER = v1(name="others.example.com", annotations=annotated())
WIDER = root({"replicas": field("integer"), "color": field()})
COMPATIBILITY = ("--check", "compatibility")


def widget(schema=None, **conditions):
    return v1(schema, annotations=annotated(**conditions))


def files(*crds, gates=None):
    found = {f"0000_50_widget_{n}.yaml": as_yaml(crd) for n, crd in enumerate((*crds, OTHER))}
    return found | (gate_manifests() if gates is None else gates)


def release(version, *crds, gates=None):
    return image(files(*crds, gates=gates), "1.33.0", version)


def folder(name, *crds, gates=None):
    for file, data in files(*crds, gates=gates).items():
        write(f"{name}/{file}", data)
    return name


def bare_folder(name, *crds):
    return folder(name, *crds, gates={})


def variants(results, target, crd="widgets.example.com"):
    found = results(target, "--check", "structural", "--kubernetes", "1.33")
    return [tuple(each["variant"].values()) for each in found if each["crd"] == crd]


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"gate": "Preview"}, [(PREVIEWS, [HA])]),
        ({"gate": "-Preview"}, [(["Default"], [HA])]),
        ({"gate": "Stable"}, [([], [HA])]),
        ({"gate": " Stable, -Preview,"}, [(["Default"], [HA])]),
        ({"gate": "Unheard"}, [(["CustomNoUpgrade"], [HA])]),
        ({"gate": "-Stable"}, []),
        ({"gate": "TechPreviewNoUpgrade"}, [(["TechPreviewNoUpgrade"], [HA])]),
        ({"gate": "Preview", "feature_set": "TechPreviewNoUpgrade"}, []),
        ({"feature_set": "Default,TechPreveiw"}, []),
        ({"feature_set": "Default, TechPreviewNoUpgrade"}, []),
        ({"major": "4, 5"}, [([], [HA])]),
        ({"major": "-5"}, [([], [HA])]),
        *(({"major": major}, []) for major in ("5", "-4", "4,5,-5", "4,next")),
        ({"profiles": ()}, []),
    ],
)
def test_a_crd_is_judged_where_the_operator_applies_it(results, conditions, expected):
    assert variants(results, release("4.22.0", widget(**conditions))) == expected


def test_a_gate_can_differ_by_profile_and_by_major_version(results):
    gates = {
        "a.yaml": feature_gate("Default", "New", profile=CLOUD),
        "b.yaml": feature_gate("Default", major="4"),
        "c.yaml": feature_gate("Default", "New", major="5"),
    }
    crd = widget(gate="New", profiles=(CLOUD, HA))
    assert variants(results, release("4.22.0", crd, gates=gates)) == [
        ([], [CLOUD]),
        (["CustomNoUpgrade"], [HA]),
    ]
    assert variants(results, release("5.0.0", crd, gates=gates)) == [([], [CLOUD, HA])]


def test_what_is_applied_nowhere_is_named(check):
    assert "it names no cluster profile" in check(release("4.22.0", widget(profiles=()))).stderr


def test_profiles_did_not_yet_count_in_4_6(results):
    assert variants(results, release("4.6.1", widget(profiles=()))) == [([], [])]


def test_an_image_whose_gates_cannot_be_read_is_not_judged(check):
    gates = {"gates.yaml": feature_gate("Default", "New")[:-20]}
    run = check(release("4.22.0", widget(gate="New"), gates=gates))
    assert (run.exit_code, "gates.yaml" in run.stderr) == (2, True)


@pytest.mark.parametrize("target", [release, folder, bare_folder])
@pytest.mark.parametrize("conditions", [{"gate": "Preview"}, {"major": "5"}, {"major": "-4"}])
def test_a_shipped_crd_that_gains_a_condition_is_removed(check, target, conditions):
    old, new = target("4.21.0", widget()), target("4.22.0", widget(**conditions))
    run = check(new, "--against", old, *COMPATIBILITY)
    assert (run.exit_code, "crd-removed" in run.stdout) == (1, True)


@pytest.mark.parametrize("old", [release, folder, bare_folder])
@pytest.mark.parametrize("new", [release, folder, bare_folder])
@pytest.mark.parametrize(
    ("key", "one", "other"), [("gate", "-Preview", "Preview"), ("major", "4", "5")]
)
def test_each_file_of_a_pair_is_compared_with_its_own(check, old, new, key, one, other):
    pair = widget(**{key: one}), widget(WIDER, **{key: other})
    base = "--against", old("4.21.0", *pair), *COMPATIBILITY
    assert check(new("4.22.0", *pair), *base).exit_code == 0
    broken = check(new("4.22.1", widget(root({}), **{key: one}), pair[1]), *base)
    assert (broken.exit_code, "spec.replicas" in broken.stdout) == (1, True)


@pytest.mark.parametrize("target", [release, folder, bare_folder])
def test_a_crd_can_split_into_a_pair(check, target):
    new = target("4.22.0", widget(gate="-Preview"), widget(WIDER, gate="Preview"))
    assert check(new, "--against", target("4.21.0", widget()), *COMPATIBILITY).exit_code == 0


def test_openshifts_own_gated_crds_follow_its_own_gates(results, shared):
    with tarfile.open(shared / "api-tests/openshift-api.tar.xz") as archive:
        for member in archive:
            wanted = "featureGate-" in member.name or "clusterapis.crd" in member.name
            if wanted and "payload-manifests" in member.name:
                write(f"payload/{Path(member.name).name}", archive.extractfile(member).read())
    on = {
        manifest["metadata"]["annotations"]["release.openshift.io/feature-set"]
        for manifest in (json.loads(f.read_bytes()) for f in Path("payload").glob("*HA-*"))
        if {"name": "ClusterAPIMachineManagement"}
        in manifest["status"]["featureGates"][0]["enabled"]
    }
    found = variants(results, "payload", "clusterapis.operator.openshift.io")
    assert "Default" not in on
    assert [set(sets) for sets, profiles in found if HA in profiles] == [on | {"CustomNoUpgrade"}]


@pytest.mark.parametrize("as_files", [False, True])
def test_targets_share_their_feature_gates(results, as_files):
    for file, data in gate_manifests().items():
        write(f"gates/{file}", data)
    gates = [f"gates/{file}" for file in gate_manifests()] if as_files else ["gates"]
    old = folder("old", widget(gate="Stable"))

    def failing(*crds):
        found = results(bare_folder("new", *crds), *gates, "--against", old)
        return [(each["check"], each["variant"]) for each in found if each["outcome"] == "fail"]

    assert failing(widget()) == failing(widget(gate="Stable")) == []
    assert failing(widget(gate="Preview")) == [
        ("compatibility", {"feature_sets": ["Default"], "profiles": [HA]})
    ]
    assert failing(widget(gate="Stable"), widget(root(type=None), gate="-Stable")) == []

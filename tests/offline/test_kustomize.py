"""CRDs are judged as the target's kustomizations make them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from crdtrack.offline.loading import Loader
from crdtrack.schema.reader import read_crds
from tests.support.crds import NAME, as_yaml, field, root, v1, version
from tests.support.git import commit, new_repository, seal_git
from tests.support.targets import line_with, write

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

GADGETS = "gadgets.example.com"
CRDS = {"kind": "CustomResourceDefinition"}
SCHEMA = "/spec/versions/0/schema/openAPIV3Schema"
CA = "cert-manager.io/inject-ca-from"
SERVICE = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "hook", "namespace": "system"},
}
WEBHOOK = {
    "strategy": "Webhook",
    "webhook": {
        "conversionReviewVersions": ["v1"],
        "clientConfig": {"service": {"name": "hook", "namespace": "system"}},
    },
}
SERVICE_NAME = "spec/conversion/webhook/clientConfig/service/name"


def patch(spec=None, name=NAME, **more):
    head = {key: value for key, value in v1(name=name).items() if key != "spec"}
    return as_yaml(head | ({"spec": spec} if spec else {}) | more).decode()


def operations(*steps, **target):
    return {"patch": as_yaml(list(steps)).decode(), "target": CRDS | target}


def kustomization(folder, **settings):
    write(f"{folder}/kustomization.yaml", as_yaml(settings))
    return folder


def project(crd=None, **overlay):
    """kubebuilder's layout."""
    write("config/crd/bases/widgets.yaml", as_yaml(crd or v1()))
    write("config/crd/bases/gadgets.yaml", as_yaml(v1(name=GADGETS)))
    write("config/crd/patches/webhook.yaml", patch({"conversion": WEBHOOK}))
    follow = [{"kind": "Service", "fieldSpecs": [CRDS | {"path": SERVICE_NAME}]}]
    write("config/crd/names.yaml", as_yaml({"nameReference": follow}))
    kustomization(
        "config/crd",
        resources=["bases/widgets.yaml", "bases/gadgets.yaml"],
        patches=[{"path": "patches/webhook.yaml"}],
        configurations=["names.yaml"],
    )
    write("config/default/service.yaml", as_yaml(SERVICE))
    write("config/part/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1alpha1\n"
          "kind: Component\ncommonAnnotations: {part: 'yes'}\n")  # fmt: skip
    return kustomization("config/default", **{"resources": ["../crd", "service.yaml"]} | overlay)


def made(target):
    loaded = Loader().load(target)
    assert loaded.problems == []
    return {each.crd.name: each.crd.document for each in loaded.crds}


def at(document, path):
    for key in path.split():
        document = document[int(key)] if isinstance(document, list) else document.get(key)
    return document


def builtin(kind, **settings):
    transformer = {"apiVersion": "builtin", "kind": kind, "metadata": {"name": "t"}}
    return {"transformers": [as_yaml(transformer | settings).decode()]}


def copying(key, index):
    options = {"delimiter": "/", "index": index, "create": True}
    target = {"select": CRDS, "fieldPaths": [f".metadata.annotations.[{CA}]"], "options": options}
    return {"source": {"kind": "Service", "fieldPath": f".metadata.{key}"}, "targets": [target]}


CLUSTER = {"op": "replace", "path": "/spec/scope", "value": "Cluster"}
HOOK = "spec conversion webhook clientConfig service"
OVERLAYS = [
    ({"namespace": "a", "namePrefix": "b-"}, HOOK, {"name": "b-hook", "namespace": "a"}),
    ({"patchesStrategicMerge": [patch({"conversion": None})]}, "spec conversion", None),
    (
        {"patches": [{"patch": patch({"conversion": {"$patch": "replace", "strategy": "None"}})}]},
        "spec conversion",
        {"strategy": "None"},
    ),
    (
        {"patches": [{"patch": patch({"versions": [{"name": "v1"}]})}]},
        "spec versions",
        [{"name": "v1"}],
    ),
    (
        {"patches": [{"patch": patch({"scope": "Cluster"}, "any"), "target": CRDS}]},
        "spec scope",
        "Cluster",
    ),
    ({"patches": [{"patch": patch() + "spec: {x: [on, n]}"}]}, "spec x", ["on", "n"]),
    ({"patches": [operations(CLUSTER, name="wid.*")]}, "spec scope", "Cluster"),
    ({"patches": [operations(CLUSTER, name="wid")]}, "spec scope", "Namespaced"),
    ({"patches": [operations(CLUSTER, labelSelector="a in (b, c)")]}, "spec scope", "Namespaced"),
    (
        {
            "components": ["../part"],
            "patches": [operations(CLUSTER, annotationSelector="part=yes,!b")],
        },
        "spec scope",
        "Cluster",
    ),
    (
        {"patchesJson6902": [operations(CLUSTER | {"path": "/spec/x"}, name=NAME)]},
        "spec x",
        "Cluster",
    ),
    (
        {"patches": [operations({"op": "move", "from": "/spec/scope", "path": "/spec/x"})]},
        "spec x",
        "Namespaced",
    ),
    (
        {"labels": [{"pairs": {"a": "1"}}], "commonLabels": {"b": "2"}},
        "metadata labels",
        {"a": "1", "b": "2"},
    ),
    (
        {"nameSuffix": "-x", "replacements": [copying("namespace", 0), copying("name", 1)]},
        "metadata annotations",
        {CA: "system/hook-x"},
    ),
    (
        {
            "namePrefix": "b-",
            "commonAnnotations": {CA: "$(HOOK)/$(OTHER)"},
            "vars": [
                {"name": "HOOK", "objref": {"kind": "Service", "version": "v1", "name": "hook"}}
            ],
        },
        "metadata annotations",
        {CA: "b-hook/$(OTHER)"},
    ),
    (
        {
            "replacements": [
                {
                    "source": {"kind": "Service"},
                    "targets": [{"select": CRDS, "fieldPaths": ["spec.versions.[name=1].name"]}],
                }
            ]
        },
        "spec versions 0 name",
        "hook",
    ),
    (builtin("PatchTransformer", **operations(CLUSTER)), "spec scope", "Cluster"),
    (
        builtin("PrefixSuffixTransformer", prefix="c-", fieldSpecs=[{"path": "metadata/name"}]),
        f"{HOOK} name",
        "c-hook",
    ),
]
UNBUILDABLE = [
    ({"resources": ["../crd", "lost.yaml"]}, "lost.yaml is neither"),
    ({"resources": ["../crd", "../crd"]}, "twice"),
    ({"resources": ["../crd", "."]}, "includes itself"),
    ({"resources": ["../crd/bases/widgets.yaml"]}, "outside the folder"),
    ({"resources": ["../crd", "../part"]}, "it is a Component"),
    ({"resources": "../crd"}, "not a list"),
    ({"patchs": []}, "no field 'patchs'"),
    ({"patches": [{"patch": patch({"scope": "Cluster"}, "other.example.com")}]}, "matches 0"),
    ({"patches": [{"patch": patch({"scope": "Cluster"}).replace("/v1", "/v1beta1")}]}, "matches 0"),
    ({"patches": [operations({"op": "remove", "path": "/spec/x"})]}, "does not apply"),
    ({"replacements": [copying("uid", 0)]}, "has no .metadata.uid"),
    ({"vars": [{"name": "A", "objref": {"kind": "Pod", "name": "a"}}]}, "var A matches 0"),
]
DOUBLING = [{"op": "copy", "from": "/spec", "path": f"/spec/copy{n}"} for n in range(40)]
BEYOND_US = [
    ({"patches": [operations(*DOUBLING)]}, "limit of 2,000,000 values"),
    ({"resources": ["../crd", "https://example.invalid/crds.yaml"]}, "nothing is fetched"),
    ({"helmCharts": [{"name": "widget"}]}, "helmCharts"),
    (builtin("ValueAddTransformer"), "ValueAddTransformer"),
]


@pytest.mark.parametrize(("overlay", "path", "expected"), OVERLAYS)
def test_an_overlay_changes_the_crd(overlay, path, expected):
    assert at(made(project(**overlay))[NAME], path) == expected


@pytest.mark.parametrize(("overlay", "cause"), UNBUILDABLE + BEYOND_US)
def test_what_cannot_be_built_is_no_pass(check, overlay, cause):
    run = check(project(**overlay))
    assert (run.exit_code, cause in " ".join(run.output.split())) == (2, True), run.output


@pytest.fixture
def kubectl():
    if not os.environ.get("KUBE_1_34_BIN"):
        pytest.skip("set KUBE_1_34_BIN to a folder with kubectl 1.34")
    return Path(os.environ["KUBE_1_34_BIN"], "kubectl")


@pytest.mark.server
@pytest.mark.parametrize("overlay", [case[0] for case in OVERLAYS + UNBUILDABLE])
def test_kubectl_makes_the_same(kubectl, overlay):
    folder = project(**overlay)
    real = subprocess.run([kubectl, "kustomize", folder], capture_output=True, check=False)
    if real.returncode:
        assert Loader().load(folder).problems
    else:
        assert made(folder) == {crd.name: crd.document for crd in read_crds(real.stdout, "")}


@pytest.mark.parametrize(
    "target", ["config", "config/crd", "config/default/kustomization.yaml", "."]
)
def test_a_webhook_in_a_patch_converts(check, target):
    old = version("v1", root({"size": field("integer")}), storage=True)
    new = version("v2", root({"count": field("integer")}), storage=True)
    write(".old/widgets.yaml", as_yaml(v1(versions=[old])))
    project(v1(versions=[old | {"storage": False}, new]))
    options = "--against", ".old", "--check", "compatibility"
    assert check("config/crd/bases", *options).exit_code == 1
    assert check(target, *options).exit_code == 0


def test_a_patch_that_breaks_a_crd_fails_at_the_line_of_its_base(results):
    project(patches=[operations({"op": "remove", "path": f"{SCHEMA}/type"}, name=NAME)])
    (failed,) = [r for r in results("config", "--check", "structural") if r["outcome"] == "fail"]
    line = line_with("openAPIV3Schema", Path(failed["file"]).read_text())
    assert (failed["file"], failed["findings"][0]["line"]) == (
        "config/crd/bases/widgets.yaml",
        line,
    )


@pytest.mark.parametrize("form", ["tar", "zip", "git:.@main", "git:.@main:config/default"])
def test_archives_and_revisions_are_built_as_folders_are(form, tmp_path, monkeypatch):
    expected = made(project(namespace="a"))
    Path("config/crd/kustomization.yaml").rename("config/crd/Kustomization")
    if form.startswith("git:"):
        seal_git(monkeypatch, tmp_path)
        new_repository(".")
        commit({str(f): f.read_bytes() for f in Path("config").rglob("*") if f.is_file()})
        shutil.rmtree("config")
    else:
        form = shutil.make_archive("saved", form, base_dir="config")
    assert made(form) == expected


def test_a_crd_that_is_no_longer_listed_or_is_deleted_is_gone(check):
    project()
    shutil.copytree("config", "old")
    project(patches=[{"patch": patch(name=GADGETS, **{"$patch": "delete"})}])
    assert "crd-removed" in check("config", "--against", "old").stdout
    project()
    kustomization("config/crd", resources=["bases/widgets.yaml"])
    assert "crd-removed" in check("config", "--against", "old").stdout
    assert check("config", "--against", "config").exit_code == 0
    assert GADGETS in made("config")


def test_each_overlay_is_compared_with_its_own_past(check, results):
    project()
    kustomization("config/same", resources=["../default"])
    kustomization("config/again", resources=["../default"])
    kustomization("config/wide", resources=["../default"], patches=[operations(CLUSTER, name=NAME)])
    assert [r["crd"] for r in results("config", "--check", "explain")] == [GADGETS, NAME, NAME]
    shutil.copytree("config", "old")
    assert check("config", "--against", "old").exit_code == 0
    kustomization("config/wide", resources=["../default"])
    assert check("config", "--against", "old").exit_code == 1


@pytest.mark.parametrize("text", ["", "resources: ["])
def test_bases_are_not_judged_without_their_unreadable_kustomization(results, text):
    write("config/bases/a.yaml", as_yaml(v1(root(type=None))))
    write("config/kustomization.yaml", text)
    assert [each["outcome"] for each in results("config")] == ["error"]


def test_a_broken_kustomization_of_other_things_is_only_mentioned(check):
    project()
    kustomization("config/samples", resources=["lost.yaml"])
    run = check("config")
    assert (run.exit_code, "skipped config/samples/kustomization.yaml" in run.stderr) == (0, True)


def test_bases_that_multiply_are_refused(check):
    project()
    kustomization("level0", namePrefix="a")
    for level in range(1, 30):
        kustomization(f"level{level}", resources=[f"../level{level - 1}"] * 2)
    run = check(kustomization("top", resources=["../config/crd", "../level29"]))
    assert (run.exit_code, "limit of 20,000" in " ".join(run.output.split())) == (2, True)


@pytest.mark.parametrize("text", ["", "# kind: CustomResourceDefinition\n"])
def test_a_patch_that_is_empty_or_commented_out_changes_nothing(text):
    plain = made(project())
    write("config/default/later.yaml", text)
    assert made(project(patches=[{"path": "later.yaml"}])) == plain

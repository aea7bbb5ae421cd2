"""What a project's folders hold beside its CRDs: kustomize patches, Helm templates and dumps."""

import pytest

from crdtrack.checks.catalog import CHECKS
from crdtrack.offline.loading import Loader
from crdtrack.schema.reader import read_crds
from tests.support.crds import NAME, as_yaml, field, root, v1, v1beta1
from tests.support.targets import image, line_with, write

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

GOOD = as_yaml(v1())
TEMPLATE = b"{{- if .Values.crds }}\n" + GOOD + b"{{- end }}\n"


def partial(spec=None, annotations=None, crd=v1):
    head = {key: value for key, value in crd(annotations=annotations).items() if key != "spec"}
    return as_yaml(head if spec is None else head | {"spec": spec})


WEBHOOK = partial({"conversion": {"strategy": "Webhook"}})
VERSIONS_ONLY = partial({"versions": [{"name": "v1", "served": False}]})


@pytest.mark.parametrize(
    ("name", "patch"),
    [
        ("a.yaml", WEBHOOK),
        ("a.yaml", partial({"preserveUnknownFields": False, "conversion": {}}, crd=v1beta1)),
        ("a.yaml", partial(annotations={"cert-manager.io/inject-ca-from": "$(NS)/$(NAME)"})),
        ("a.yaml", partial(annotations={"certmanager.k8s.io/inject-ca-from": "a/b"}, crd=v1beta1)),
        ("patches/a.yaml", VERSIONS_ONLY),
        ("served_patch.yaml", VERSIONS_ONLY),
    ],
)
def test_patch_is_skipped_and_mentioned(check, name, patch):
    write("config/bases/a.yaml", GOOD)
    write(f"config/{name}", patch)
    run = check("config")
    assert (run.exit_code, run.stdout) == (0, f"1 CRD on Kubernetes 1.36: {len(CHECKS)} passed.\n")
    assert f"skipped 1 partial CRD in config/{name}" in run.stderr


@pytest.mark.parametrize(
    "listing", ["patches:\n- path: ../x/a.yaml", "patchesStrategicMerge: [../x/a.yaml]"]
)
def test_file_that_a_kustomization_applies_is_a_patch_whatever_it_holds(listing):
    write("x/a.yaml", partial({"group": "example.org"}))
    write("y/kustomization.yaml", listing)
    assert Loader().load(".").crds == []


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        ("patches/a.yaml", as_yaml(v1(group=None))),
        ("patches/a.yaml", as_yaml(v1(names=None, versions=None))),
        ("dispatcher/a.yaml", VERSIONS_ONLY),
        ("a.yaml", partial()),
        ("a.yaml", partial({})),
        ("a.yaml", partial(annotations={"a.io/inject-ca-from": "a/b", "a.io/generator": "1"})),
    ],
)
def test_broken_crd_is_never_taken_for_a_patch(check, name, broken):
    write("config/good.yaml", GOOD)
    write(f"config/{name}", broken)
    assert check("config", "--check", "admission").exit_code == 1


def test_patches_alone_are_nothing_to_check(check):
    run = check(write("a.yaml", WEBHOOK))
    assert run.exit_code == 2
    assert "kustomize patches are not checked" in run.stderr


def test_partial_crd_in_an_image_is_a_crd():
    assert len(read_crds(WEBHOOK, "patch.yaml")) == 1
    assert len(Loader().load(image({"patch.yaml": WEBHOOK})).crds) == 1


@pytest.mark.parametrize(
    "template",
    [
        TEMPLATE,
        GOOD.replace(b"Namespaced", b"{{ .Values.scope }}"),
        GOOD.replace(b"Namespaced", b"{{ $scope | quote }}"),
        GOOD.replace(
            b"spec:\n", b'  labels:\n    {{- include "labels" . | nindent 4 }}\nspec:\n', 1
        ),
        GOOD.replace(b"Namespaced", b"'{{ .Values.scope }}'"),
        GOOD.replace(b"group: example.com", b"group: x.{{ .Values.domain }}"),
        as_yaml(v1(name="widgets.{{.Values.group}}")),
    ],
)
def test_unrendered_template_is_called_one_even_if_it_parses(check, template):
    run = check(write("a.yaml", template))
    assert (run.exit_code, run.stdout) == (2, "")
    assert "unrendered Helm" in run.stderr


def test_template_in_free_text_is_judged_and_mentioned(check):
    data = as_yaml(v1(annotations={"a.io/ca": "{{ .Release.Namespace }}/ca"}))
    run = check(write("a.yaml", data))
    assert run.exit_code == 0
    assert f"line {line_with('{{', data)}: this looks like an unrendered Helm" in run.stderr


def test_crd_that_talks_about_templates_is_no_template(check):
    talk = field(description="Such as {{ .Values.name }}.", default="{{ .name }}")
    data = as_yaml(v1(root({"name": talk})))
    assert check(write("a.yaml", data)).stderr == ""
    assert "template" not in check(write("a.yaml", data + b"\n\n\na: b: c\n")).stderr


def test_chart_that_repeats_the_projects_crds_does_not_spoil_the_run(check):
    write("config/a.yaml", GOOD)
    write("chart/Chart.yaml", "name: a")
    write("chart/templates/crd.yaml", TEMPLATE)
    write("chart/templates/service.yaml", "kind: Service\nname: {{ .Release.Name }}\n")
    run = check(".")
    assert run.exit_code == 0
    assert "skipped 2 unrendered Helm templates in chart/templates" in run.stderr


def test_template_with_a_crd_of_its_own_is_an_error(check):
    write("config/a.yaml", GOOD)
    write("chart/Chart.yaml", "name: a")
    write("chart/templates/crd.yaml", TEMPLATE + b"---\n" + as_yaml(v1(name="a.x.io")))
    assert check(".").exit_code == 2


def test_dump_from_a_cluster_passes(check):
    crd = v1()
    managed = [{"manager": "oc", "fieldsV1": {"f:spec": {".": {}, 'k:{"name":"v1"}': {}}}}]
    crd["metadata"] |= {"uid": "1", "resourceVersion": "2", "managedFields": managed}
    crd["status"] = {"storedVersions": ["v1"], "acceptedNames": crd["spec"]["names"]}
    write("in/DUMP.YAML", as_yaml({"kind": "List", "items": [crd]}))
    assert check("in").exit_code == 0


def test_files_joined_with_their_byte_order_marks_are_read(check):
    mark = "\ufeff".encode()
    assert check(write("a.yaml", mark + GOOD + b"---\n" + mark + GOOD)).exit_code == 0


@pytest.mark.parametrize("slip", [{"kind": "CustomResourceDefinitions"}, {"metadata": {}}])
def test_crd_that_cannot_be_told_is_a_problem_and_its_neighbours_are_read(slip):
    loaded = Loader().load(write("a.yaml", as_yaml(v1(), v1() | slip)))
    assert [each.crd.name for each in loaded.crds] == [NAME]
    assert [problem.line for problem in loaded.problems] == [GOOD.count(b"\n") + 2]


def test_identical_files_of_two_targets_are_parsed_once():
    loader = Loader()
    old, new = (loader.load(write(name, GOOD)).crds[0] for name in ("a.yaml", "b.yaml"))
    assert (old.crd is new.crd, old.file, new.file) == (True, "a.yaml", "b.yaml")

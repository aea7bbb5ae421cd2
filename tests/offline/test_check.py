import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from xml.etree import ElementTree

import pytest

from crdtrack.checks.catalog import CHECKS
from crdtrack.model.manifests import Manifests
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from tests.support.crds import NAME, as_yaml, field, root, v1, v1beta1, version
from tests.support.targets import BROKEN, image, line_with, write

GOOD = as_yaml(v1())
UNTYPED = as_yaml(v1(root({"size": field(None)}), name="gadgets.example.com"))
UNDESCRIBED_FIELD = as_yaml(v1(root({"size": {"type": "integer"}})))

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def outcomes(results):
    return [(result["file"], result["check"], result["outcome"]) for result in results]


def test_passing_file_gets_one_line_and_exit_0(check):
    run = check(write("a.yaml", GOOD))
    assert (run.exit_code, run.output) == (0, f"1 CRD on Kubernetes 1.36: {len(CHECKS)} passed.\n")


def test_failure_says_where_what_and_how_and_exits_1(check):
    run = check(write("a.yaml", UNTYPED), "--check", "structural")
    assert run.exit_code == 1
    assert run.stdout.startswith(
        "FAIL  structural  gadgets.example.com\n"
        f"      a.yaml:{line_with('size:', UNTYPED)}: spec.size: The field has no type; add one"
    )


def test_fault_that_fails_several_checks_is_spelled_out_once(check):
    run = check(write("a.yaml", UNTYPED), "--check", "structural", "--check", "admission")
    assert run.stdout.count("[type-missing]") == 1
    assert "1 finding as under structural above" in run.stdout


def test_warnings_are_counted_until_asked_for(check):
    write("a.yaml", UNDESCRIBED_FIELD)
    assert check("a.yaml").stdout.endswith(" passed. 1 warning (see --verbose).\n")
    assert "warning: spec.size: The field has no description" in check("a.yaml", "-v").stdout


def test_long_list_of_errors_is_cut_until_asked_for(check):
    write("a.yaml", as_yaml(v1(root({f"f{number}": field(None) for number in range(12)}))))
    assert "and 2 more" in check("a.yaml", "--check", "structural").stdout
    assert check("a.yaml", "--check", "structural", "-v").stdout.count("[type-missing") == 12


def test_json_has_the_documented_shape(results):
    annotations = {"release.openshift.io/feature-set": "Default"}
    data = as_yaml(v1(root(description=None), annotations=annotations))
    write("a.yaml", data)
    (result,) = results("a.yaml", "--check", "explain", "--check", "explain")
    assert "no description" in result["findings"][0].pop("message")
    assert (cause := result["findings"][0]["cause"]).startswith("no-description-")
    assert result == {
        "file": "a.yaml",
        "operator": None,
        "version": None,
        "crd": NAME,
        "variant": {"feature_sets": ["Default"], "profiles": []},
        "check": "explain",
        "kubernetes": "1.36",
        "outcome": "fail",
        "complete": True,
        "findings": [
            {
                "rule": "no-description",
                "severity": "error",
                "path": "",
                "field": "spec.validation.openAPIV3Schema.description",
                "object": None,
                "cause": cause,
                "harm": None,
                "line": line_with("openAPIV3Schema:", data),
                "witness": None,
                "preexisting": False,
                "waiver": None,
            }
        ],
    }


def test_junit_is_well_formed_whatever_the_crd_holds(check):
    write("in/a.yaml", as_yaml(v1(root({"<é\x1b\x00>": field(None)}))))
    write("in/b.yaml", as_yaml(v1beta1(validation=None)))
    write("in/c.yaml", BROKEN)
    write("in/d.yaml", GOOD)
    suite = ElementTree.fromstring(
        check("in", "--check", "structural", "--format", "junit").stdout
    )[0]
    assert [suite.get(key) for key in ("tests", "failures", "skipped", "errors")] == list("4111")
    assert [[child.tag for child in case] for case in suite] == [
        ["failure"],
        ["skipped"],
        ["error"],
        [],
    ]
    assert suite[0][0].get("message").startswith("spec.<é>: ")


def test_junit_keeps_copies_of_a_crd_apart_and_says_where_each_fails(check):
    write("in/a.yaml", UNTYPED)
    write("in/b.yaml", UNTYPED + b"---\n" + UNTYPED)
    suite = ElementTree.fromstring(
        check("in", "--check", "structural", "--format", "junit").stdout
    )[0]
    assert len({(case.get("classname"), case.get("name")) for case in suite}) == 3
    line = line_with("size:", UNTYPED)
    assert (suite[0].get("file"), suite[0].get("line")) == ("in/a.yaml", str(line))
    assert suite[0][0].get("type") == "type-missing"
    assert suite[0][0].text.startswith(f"in/a.yaml:{line}: ")


def test_excluded_files_and_folders_are_not_read(results):
    for name in ("in/vendor/x/a.yaml", "in/b_test.yaml"):
        write(name, BROKEN)
    write("in/vendored.yaml", GOOD)
    found = results("in", "--exclude", "./vendor/", "--exclude", "*_test.yaml")
    assert {result["file"] for result in found} == {"in/vendored.yaml"}


def test_field_names_cannot_forge_lines_or_drive_the_terminal(check):
    run = check(write("a.yaml", as_yaml(v1(root({"a\nPASS\x1b]0;": field(None)})))))
    assert "\x1b" not in run.stdout
    assert "\nPASS" not in run.stdout


def test_standard_input_is_a_target(check):
    assert check("-", stdin=UNTYPED).exit_code == 1


def test_plain_file_is_judged_by_the_newest_version_that_serves_it(results):
    write("a.yaml", as_yaml(v1(), v1beta1(preserveUnknownFields=False)))
    judged = [(result["kubernetes"], result["outcome"]) for result in results("a.yaml")]
    assert judged == [("1.36", "pass")] * len(CHECKS) + [("1.21", "pass")] * len(CHECKS)


def test_assumed_version_does_not_fail_a_structural_schema_for_v1beta1s_default(results):
    write("a.yaml", as_yaml(v1beta1()))
    (assumed,) = results("a.yaml", "--check", "structural")
    (stated,) = results("a.yaml", "--check", "structural", "--kubernetes", "1.21")
    assert (assumed["outcome"], assumed["findings"][0]["severity"]) == ("pass", "warning")
    assert stated["outcome"] == "fail"


def test_unreadable_file_is_an_error_and_the_rest_are_checked(check, results):
    write("in/a.yaml", b"a: [")
    write("in/b.yaml", GOOD)
    assert outcomes(results("in", "gone.yaml", "--check", "explain")) == [
        ("in/a.yaml", None, "error"),
        ("in/b.yaml", "explain", "pass"),
        ("gone.yaml", None, "error"),
    ]
    assert check("in").exit_code == 2


def test_failure_outranks_an_error(check):
    assert check(write("a.yaml", BROKEN), write("b.yaml", UNTYPED)).exit_code == 1


def test_crd_option_limits_the_run(results):
    write("a.yaml", GOOD + b"---\n" + UNTYPED)
    assert {result["crd"] for result in results("a.yaml", "--crd", NAME)} == {NAME}


def test_crd_marked_for_deletion_is_left_out(results):
    doomed = v1(name="a.x.io", annotations={"release.openshift.io/delete": "true"})
    assert {result["crd"] for result in results(write("a.yaml", as_yaml(v1(), doomed)))} == {NAME}


def test_undecodable_crd_exits_2_and_says_why(check):
    write("a.yaml", as_yaml(v1(versions=[version("v1", root(), served="yes")])))
    run = check("a.yaml", "--check", "structural")
    assert run.exit_code == 2
    assert "spec.versions[0].served must be true or false" in run.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["gone.yaml"], "gone.yaml"),
        (["broken.yaml"], "broken.yaml, line 3: not valid YAML"),
        (["role.yaml"], "no CustomResourceDefinition to check in role.yaml"),
        (["good.yaml", "--check", "structure"], "did you mean structural?"),
        (["good.yaml", "--crd", "widgets"], f"did you mean {NAME}?"),
        (["good.yaml", "--crd", NAME, "--crd", "x.io"], "no CRD named 'x.io'"),
        (["broken.yaml", "--crd", NAME], "1 file could not be read (broken.yaml, line 3"),
        (["good.yaml", "--kubernetes", "new"], "not a Kubernetes version"),
        (["good.yaml", "--kubernetes", "4.3"], "OpenShift"),
        (["good.yaml", "--check", "compatibility"], "needs --against TARGET"),
        (["good.yaml", "--check", "fidelity", "--against", "good.yaml"], "needs --declared"),
        (["good.yaml", "--check", "expect:size"], "give --expect FILE"),
        (["good.yaml", "--only-new"], "give --against TARGET"),
        (["good.yaml", "--against", "gone"], "cannot read gone"),
        (["good.yaml", "--against", "origin/main"], "write git:.@origin/main:PATH"),
        (["good.yaml", "--against", ""], "the target is empty"),
        (["good.yaml", "--against", "role.yaml"], "there is no CRD in role.yaml to compare with"),
        (["-", "--expect", "-"], "standard input can be read once"),
        (["good.yaml", "--check", "explain", "--dry-run-on", "cluster:x"], "--check leaves out"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(check, arguments, words):
    write("good.yaml", GOOD)
    write("broken.yaml", BROKEN)
    write("role.yaml", b"kind: Role")
    run = check(*arguments)
    assert (run.exit_code, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert words in run.stderr


def test_image_gives_the_operator_its_version_and_kubernetes(results):
    target = image({"0000_70_dns-operator_00.yaml": as_yaml(v1beta1())})
    (result,) = results(target, "--check", "explain")
    stated = [result[key] for key in ("operator", "version", "kubernetes", "outcome")]
    assert stated == ["dns", "4.3.0", "1.16.2", "fail"]


def test_option_overrides_the_images_kubernetes(check):
    assert check(image({"a.yaml": as_yaml(v1beta1())}), "--kubernetes", "1.15.3").exit_code == 0


def test_templates_in_an_image_do_not_fail_it(check):
    template = b"kind: Deployment\nimage: {{.ReleaseImage}}\n"
    assert check(image({"a.yaml": GOOD, "b.yaml": template})).exit_code == 0


def test_image_without_a_kubernetes_version_needs_the_option(check):
    target = image({"a.yaml": GOOD}, kubernetes=None)
    run = check(target)
    assert (run.exit_code, "give --kubernetes" in run.stderr) == (2, True)
    assert check(target, "--kubernetes", "1.33").exit_code == 0


def test_checking_a_file_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "crdtrack", "check", write("a.yaml", GOOD)]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in run.stderr.splitlines()}
    heavy = {"flask", "sqlalchemy", "kubernetes", "pydantic", "requests", "rich", "re2"}
    assert "yaml" in loaded
    assert loaded & heavy == set()


def test_run_that_prints_no_finding_does_not_look_for_lines():
    write("a.yaml", UNDESCRIBED_FIELD)
    command = [sys.executable, "-X", "importtime", "-m", "crdtrack", "check", "a.yaml"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "crdtrack.schema.lines" not in run.stderr


def test_output_that_cannot_be_written_is_one_line_and_exit_2():
    command = [sys.executable, "-m", "crdtrack", "check", write("a.yaml", GOOD)]
    with Path("a.yaml").open() as read_only:
        run = subprocess.run(command, stdout=read_only, stderr=subprocess.PIPE, check=False)
    assert (run.returncode, len(run.stderr.splitlines())) == (2, 1), run.stderr


def test_registry_options_reach_the_source(check, monkeypatch):
    given = []
    monkeypatch.setattr(
        "crdtrack.offline.loading.read_target",
        lambda _, access, __: given.append(access) or Manifests(()),
    )
    check("127.0.0.1:1/ocp/release:1", "--ca-file", "ca.pem", "--plain-http")
    assert [(str(access.ca_file), access.plain_http) for access in given] == [("ca.pem", True)]


def test_dry_run_takes_the_place_of_offline_admission(results, monkeypatch):
    refusal = Judgement(Outcome.FAIL, (Finding("server-refused", Severity.ERROR, "No."),))
    server = CHECKS["admission"]._replace(judge=lambda _: refusal, behaviour=lambda _: "1.34.3")
    monkeypatch.setattr("crdtrack.offline.dry_run.dry_run_check", lambda _: nullcontext(server))
    found = results(write("a.yaml", GOOD), "--dry-run-on", "cluster:test")
    assert [(r["check"], r["kubernetes"]) for r in found if r["outcome"] == "fail"] == [
        ("admission", "1.34.3")
    ]

"""`--against`, `--declared`, `--only-new` and `--expect`: what is judged, and against what."""

import json
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from crdtrack.checks.catalog import CHECKS
from crdtrack.cli.main import main
from tests.support.crds import NAME, as_yaml, field, root, v1, v1beta1
from tests.support.git import commit, new_repository, seal_git
from tests.support.targets import BROKEN, image, write

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

GADGETS, GIZMOS = "gadgets.example.com", "gizmos.example.com"
WIDGET, GADGET, GIZMO = (as_yaml(v1(name=name)) for name in (NAME, GADGETS, GIZMOS))
NARROWED = as_yaml(v1(root({"replicas": field("integer", maximum=3)})))
COMPATIBILITY = ("--check", "compatibility")
EXPECTATION = f"name: replicas\ncrd: {NAME}\nfield: spec.replicas\nexists: true\n"


def in_feature_set(name):
    return as_yaml(v1(annotations={"release.openshift.io/feature-set": name}))


def untyped(*names):
    return as_yaml(v1(root({name: field(None) for name in names})))


def outcomes(results):
    return {result["crd"] or result["file"]: result["outcome"] for result in results}


def failed(results):
    return [result["crd"] for result in results if result["outcome"] == "fail"]


def rules(result):
    return [finding["rule"] for finding in result["findings"]]


@pytest.fixture
def old():
    for name, data in (("widget", WIDGET), ("gadget", GADGET), ("gizmo", GIZMO)):
        write(f"old/{name}.yaml", data)
    return "--against", "old"


@pytest.mark.parametrize(
    ("options", "added"),
    [
        ((), set()),
        (("--against", "a.yaml"), {"compatibility"}),
        (("--declared", "a.yaml"), {"fidelity"}),
        (("--expect", "e.yaml"), {"expect:replicas"}),
    ],
)
def test_comparison_runs_exactly_when_its_reference_is_given(results, options, added):
    write("e.yaml", EXPECTATION)
    ran = {result["check"] for result in results(write("a.yaml", WIDGET), *options)}
    assert ran == CHECKS.keys() | added


def test_option_that_check_leaves_idle_is_mentioned(check):
    options = ("--against", "nowhere", "--expect", write("e.yaml", EXPECTATION))
    run = check(write("a.yaml", WIDGET), "--check", "explain", *options)
    assert run.exit_code == 0
    assert "--against has no effect" in run.stderr
    assert "--expect has no effect" in run.stderr


def test_break_comes_with_its_witness(check, results, old):
    write("a.yaml", NARROWED)
    (result,) = results("a.yaml", *old, *COMPATIBILITY)
    witness = result["findings"][0]["witness"]
    assert witness["spec"]["replicas"] > 3
    assert f"witness: {json.dumps({'spec': witness['spec']})}" in check("a.yaml", *old).stdout


def test_absence_is_worked_out_over_all_targets(results, old):
    found = results(write("a.yaml", WIDGET), write("b/b.yaml", GADGET), *old, *COMPATIBILITY)
    assert outcomes(found) == {NAME: "pass", GADGETS: "pass", GIZMOS: "fail"}
    assert (found[-1]["file"], found[-1]["findings"][0]["line"]) == ("old/gizmo.yaml", None)


def test_removing_the_last_crd_fails(check):
    write("new/role.yaml", "kind: Role")
    assert check("new", "--against", write("old.yaml", WIDGET)).exit_code == 1


def test_variant_that_is_gone_fails(results):
    write("old/a.yaml", WIDGET)
    write("new/a.yaml", in_feature_set("TechPreviewNoUpgrade"))
    (gone,) = [r for r in results("new", "--against", "old") if r["outcome"] == "fail"]
    assert gone["variant"]["feature_sets"] == ["Default"]


@pytest.mark.parametrize("target", ["./a.yaml", "-"])
def test_one_file_is_not_blamed_for_the_rest_of_a_folder(check, old, target):
    write("a.yaml", WIDGET)
    run = check(target, *old, stdin=WIDGET)
    assert run.exit_code == 0
    assert f"2 CRDs: {GADGETS}, {GIZMOS}" in run.stderr


def test_one_file_is_not_blamed_for_the_rest_of_an_image(check):
    base = image({"a.yaml": WIDGET, "b.yaml": GADGET, "c.yaml": GIZMO})
    assert check(write("a.yaml", WIDGET + b"---\n" + GADGET), "--against", base).exit_code == 0


def test_file_that_gathers_a_folder_is_held_to_all_of_it(results, old):
    assert failed(results(write("all.yaml", WIDGET + b"---\n" + GADGET), *old)) == [GIZMOS]


def test_file_is_held_to_all_of_a_file(results):
    base = write("old.yaml", WIDGET + b"---\n" + GADGET)
    assert failed(results(write("a.yaml", WIDGET), "--against", base)) == [GADGETS]


def test_crd_option_can_name_one_that_is_gone(check, results, old):
    write("a.yaml", WIDGET)
    assert outcomes(results("a.yaml", *old, "--crd", GIZMOS)) == {GIZMOS: "fail"}
    run = check("a.yaml", *old, "--crd", GIZMOS, "--check", "explain")
    assert (run.exit_code, f"no CRD named '{GIZMOS}'" in run.stderr) == (2, True)


def test_each_copy_of_a_crd_is_compared_with_its_own_past(check):
    for side in ("old", "new"):
        write(f"{side}/0.1/crd.yaml", NARROWED)
        write(f"{side}/0.2/crd.yaml", WIDGET)
    assert check("new", "--against", "old").exit_code == 0


def test_crd_is_not_gone_because_its_file_is_broken(results, old):
    write("new/widget.yaml", BROKEN)
    found = results("new", *old, *COMPATIBILITY, "--crd", NAME)
    assert outcomes(found) == {"new/widget.yaml": "error", NAME: "error"}
    assert rules(found[1]) == ["crd-unreadable"]


def test_crd_is_not_gone_because_its_target_is_unreadable(check, old):
    assert check(write("a.yaml", WIDGET), "mistyped", *old).exit_code == 2


def test_crd_is_not_new_because_its_old_file_is_broken(results):
    write("old/widget.yaml", BROKEN)
    write("old/gadget.yaml", GADGET)
    write("new/all.yaml", WIDGET + b"---\n" + GADGET)
    found = results("new", "--against", "old", *COMPATIBILITY)
    assert outcomes(found) == {NAME: "error", GADGETS: "pass", "old/widget.yaml": "error"}
    assert rules(found[0]) == ["reference-unreadable"]


def test_git_path_that_the_base_lacks_is_new_but_no_target(check, tmp_path, monkeypatch):
    seal_git(monkeypatch, tmp_path)
    new_repository(".")
    commit({"README": "Nothing yet."})
    write("config/crd/a.yaml", WIDGET)
    run = check("config/crd", "--against", "git:.@main:config/crd")
    assert (run.exit_code, run.stderr.count("so every CRD is new")) == (0, 1)
    assert "the base has no such path (git:.@main:config/crd)" in run.stderr
    assert check("git:.@main:config/crd").exit_code == 2
    assert check("config/crd", "--declared", "git:.@main:config/crd").exit_code == 2
    assert check("config/crd", "--against", "git:.@mian:config/crd").exit_code == 2

    commit({"config/crd/patches/a.yaml": as_yaml(v1(group=None, names=None, versions=None))})
    run = check("config/crd", "--against", "git:.@main:config/crd")
    assert (run.exit_code, "no such path" in run.stderr) == (0, False)
    write("config/crd/a.yaml", NARROWED)
    assert check("config/crd", "--against", "git:.@main:config/crd").exit_code == 1


@pytest.mark.parametrize(
    ("target", "base", "status"),
    [
        ("config/crd", ".@main:config/crds", 2),
        ("config/crd", ".@main:crd", 2),
        ("config/crd", ".@main:config/cr", 2),
        ("config", ".@main:config/rbac", 2),
        ("-", ".@main:config/crds", 2),
        ("git:.@main:config/crd", ".@main:config/crds", 2),
        ("config/crd", "file://{here}@main:config/crds", 2),
        ("config/new", ".@main:./config/new/", 0),
        ("config/new/a.yaml", "config@main:new/a.yaml", 0),
        ("{here}/config/new", "config@main:config/new", 0),
        ("config/new", "file://{here}@main:config/new", 0),
        ("git:.@main:config/crd", ".@main~1", 0),
    ],
)
def test_a_base_without_crds_is_a_slip_unless_the_target_has_its_path(
    check, tmp_path, monkeypatch, target, base, status
):
    seal_git(monkeypatch, tmp_path)
    new_repository(".")
    commit({"config/rbac/role.yaml": "kind: Role"})
    commit({"config/crd/a.yaml": WIDGET})
    write("config/new/a.yaml", GADGET)
    target, base = (each.format(here=tmp_path) for each in (target, f"git:{base}"))
    run = check(target, "--against", base, stdin=WIDGET)
    assert (run.exit_code, "check its spelling" in run.stderr) == (status, status == 2)
    assert CliRunner().invoke(main, ["diff", base, target], input=WIDGET).exit_code == status


def test_only_new_fails_on_what_the_base_lacks_and_keeps_the_rest_visible(check, results):
    options = ("--against", write("old.yaml", untyped("a")), "--only-new", "--check", "structural")
    same = check(write("same.yaml", untyped("a")), *options)
    assert same.exit_code == 0
    assert same.stdout.endswith("1 passed. 1 error that the base has too (see --verbose).\n")
    case = ElementTree.fromstring(check("same.yaml", *options, "--format", "junit").stdout)[0][0]
    assert "the base has this finding too" in case.find("skipped").get("message")

    (worse,) = results(write("worse.yaml", untyped("a", "b")), *options)
    marks = {finding["path"]: finding["preexisting"] for finding in worse["findings"]}
    assert (worse["outcome"], marks) == ("fail", {"spec.a": True, "spec.b": False})
    assert "spec.a" not in check("worse.yaml", *options).stdout


def test_only_new_never_excuses_a_break(check, old):
    assert check(write("a.yaml", NARROWED), *old, "--only-new").exit_code == 1


def test_only_new_never_excuses_what_could_not_be_judged(check):
    write("a.yaml", as_yaml(v1(scope=3)))
    assert check("a.yaml", "--against", "a.yaml", "--only-new", "--check", "explain").exit_code == 2


def test_only_new_judges_each_image_as_its_own_kubernetes(check):
    files = {"a.yaml": as_yaml(v1beta1())}
    base = image(files, kubernetes="1.14.6", version="4.2.0")
    assert check(image(files), "--against", base, "--only-new", "--check", "explain").exit_code == 1


def test_expectation_can_come_from_standard_input_and_be_selected(check):
    both = EXPECTATION + "---\n" + EXPECTATION.replace("replicas", "size")
    options = (write("a.yaml", WIDGET), "--crd", NAME, "--expect", "-", "--check")
    assert check(*options, "expect:replicas", stdin=both).exit_code == 0
    assert check(*options, "expect:size", stdin=both).exit_code == 1
    assert check(*options, "expect", stdin=both).exit_code == 1
    assert "did you mean expect:size?" in check(*options, "expect:sise", stdin=both).stderr


@pytest.mark.parametrize("options", [(), ("--crd", NAME)])
def test_expectation_whose_crd_is_missing_is_an_error(results, options):
    found = results(write("a.yaml", GADGET), "--expect", write("e.yaml", EXPECTATION), *options)
    last = found[-1]
    assert (last["crd"], last["check"], last["outcome"]) == (NAME, "expect:replicas", "error")


def test_two_expectations_cannot_share_a_name(check):
    write("e/a.yaml", EXPECTATION)
    write("e/b.yaml", EXPECTATION.replace("true", "false"))
    run = check(write("a.yaml", WIDGET), "--expect", "e")
    assert (run.exit_code, "another expectation is named replicas" in run.stderr) == (2, True)


def test_the_witness_of_a_rule_at_the_root_has_its_name(check):
    for path, longest in (("old.yaml", 9), ("new.yaml", 3)):
        rule = {"rule": f"size(self.metadata.name) <= {longest}"}
        write(path, as_yaml(v1(root(x_kubernetes_validations=[rule]))))
    shown = check("new.yaml", "--against", "old.yaml", *COMPATIBILITY).stdout
    assert '"metadata": {"name": ' in shown

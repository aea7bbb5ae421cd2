"""`crdtrack check` on a cluster's dump."""

from pathlib import Path

import pytest

from crdtrack.checks.catalog import CHECKS
from crdtrack.demo import dumps
from tests.sources.clusters.samples import from_bundle
from tests.support.cluster import AT_NEW, AT_OLD, DECLARED, MANGLED, OLD, UPGRADING, day, operator
from tests.support.crds import NAME, as_yaml, field, root, v1, v1beta1
from tests.support.targets import write_bundle_folder

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

FIDELITY = ("--check", "fidelity")
GADGETS = v1(name="gadgets.example.com")


def save(*objects, name="dump.yaml", kubernetes="1.16.2"):
    Path(name).write_bytes(dumps.dump(*objects, kubernetes=kubernetes))
    return name


def bundle(version):
    files = {"crd.yaml": as_yaml(DECLARED)}
    return write_bundle_folder(Path(version), "widget-operator", version, files)


def test_fidelity_runs_unasked_on_what_the_cluster_declares_itself(check, results):
    dump = save(AT_OLD, *from_bundle(MANGLED, day(2)), GADGETS)
    found = results(dump)
    assert {(r["operator"], r["version"]) for r in found} == {
        ("widget-operator", "1.0.0"),
        (None, OLD),
    }
    (failed,) = [r for r in found if r["outcome"] != "pass"]
    assert results(dump, *FIDELITY) == [failed]
    (finding,) = failed["findings"]
    assert (finding["rule"], finding["path"], finding["line"]) == (
        "keyword-lost",
        "spec.size",
        None,
    )
    assert f"2 CRDs on Kubernetes 1.16.2: {2 * len(CHECKS)} passed, 1 failed." in check(dump).stdout


def test_declared_bundle_is_compared_only_with_its_own_version(check):
    dump = save(AT_OLD, *operator(MANGLED, day(2)))
    assert check(dump, "--declared", bundle("1.0.0")).exit_code == 1
    run = check(dump, "--declared", bundle("2.0.0"))
    assert (run.exit_code, "version 1.0.0, but 2.0.0 is declared" in run.stdout) == (2, True)


@pytest.mark.parametrize("crd", [MANGLED, DECLARED])
def test_old_plan_neither_passes_nor_fails(check, crd):
    dump = save(AT_NEW, *operator(crd, day(2)))
    run = check(dump, *FIDELITY, "--declared", bundle("1.0.0"))
    assert (run.exit_code, "install the operator again" in run.stdout) == (2, True)
    run = check(dump)
    assert (run.exit_code, "fidelity is not judged in full for 1 CRD" in run.stderr) == (0, True)


def test_gap_beside_a_comparison_is_a_skip_unless_it_was_asked_for(check, results):
    csv = dumps.csv("gadget-operator", "1.0.0", GADGETS)
    dump = save(AT_OLD, *from_bundle(DECLARED, day(2)), csv, GADGETS)
    assert [r["outcome"] for r in results(dump, *FIDELITY)] == ["pass", "skip"]
    assert check(dump, *FIDELITY, "--crd", "gadgets.example.com").exit_code == 2


def test_only_new_accepts_what_the_base_cluster_lost_too(check):
    base = save(AT_OLD, *from_bundle(MANGLED, day(2)), name="base.yaml")
    options = (*FIDELITY, "--only-new", "--against", base)
    assert check(save(AT_NEW, *from_bundle(MANGLED, day(11))), *options).exit_code == 0
    assert check(save(AT_NEW, *from_bundle(v1(), day(11))), *options).exit_code == 1


def test_dump_in_mid_upgrade_exits_2(check):
    run = check("-", stdin=dumps.dump(UPGRADING, dumps.installed(DECLARED, day(2))))
    assert (run.exit_code, "has not finished its move" in run.stderr) == (2, True)


@pytest.mark.parametrize(("openshift", "expected"), [("4.2.9", "1.14"), ("4.20.1", "1.33")])
def test_dump_without_a_server_version_is_judged_as_its_openshift(results, openshift, expected):
    crd = dumps.installed(v1beta1(), day(2))
    dump = save(dumps.cluster_version((openshift, day(1))), crd, kubernetes=None)
    assert {r["kubernetes"] for r in results(dump)} == {expected}
    assert {r["kubernetes"] for r in results(dump, "--kubernetes", "1.17")} == {"1.17"}


def test_crd_that_is_not_established_is_never_a_pass(check):
    conditions = [
        {"type": "Established", "status": "False"},
        {"type": "NamesAccepted", "status": "False", "message": '"Widget" is already in use'},
    ]
    run = check(save(AT_OLD, DECLARED | {"status": {"conditions": conditions}}), "--crd", NAME)
    assert run.exit_code == 2
    assert 'has not established it ("Widget" is already in use)' in run.stderr


@pytest.mark.parametrize(("size", "agrees"), [(field(None), True), (field(), False)])
def test_server_that_disagrees_about_structure_is_quoted(check, size, agrees):
    verdict = {"type": "NonStructuralSchema", "status": "True", "message": "type: Required value"}
    dump = save(AT_OLD, v1beta1(root({"size": size})) | {"status": {"conditions": [verdict]}})
    run = check(dump, "--check", "structural")
    assert ("NonStructuralSchema (type: Required value)" not in run.stderr) == agrees

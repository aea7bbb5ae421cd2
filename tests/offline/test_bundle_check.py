"""`crdtrack check` on an operator's bundle."""

from crdtrack.demo.bundles import write_bundle_folder
from tests.support.crds import NAME, as_yaml, v1

GADGETS = "gadgets.example.com"
FILES = {"crd.yaml": as_yaml(v1())}


def bundle(folder, version="1.0.0", files=FILES):
    return write_bundle_folder(folder, "widget-operator", version, files, owned=[NAME, GADGETS])


def test_owned_crd_that_the_bundle_lacks_fails(check, results, tmp_path):
    found = results(bundle(tmp_path))
    assert {(r["operator"], r["version"]) for r in found} == {("widget-operator", "1.0.0")}
    owned = [r for r in found if r["check"] == "bundle"]
    assert {r["crd"]: r["outcome"] for r in owned} == {NAME: "pass", GADGETS: "fail"}
    assert results(tmp_path, "--check", "bundle") == owned
    run = check(tmp_path, "--check", "bundle", "--crd", GADGETS)
    assert (run.exit_code, f"FAIL  bundle  {GADGETS} (1.0.0)\n" in run.stdout) == (1, True)


def test_another_version_does_not_supply_it(results, tmp_path):
    bundle(tmp_path / "a")
    bundle(tmp_path / "b", "2.0.0", FILES | {"gadget.yaml": as_yaml(v1(name=GADGETS))})
    found = results(tmp_path, "--check", "bundle", "--crd", GADGETS)
    assert {r["version"]: r["outcome"] for r in found} == {"1.0.0": "fail", "2.0.0": "pass"}


def test_crd_that_may_be_in_an_unreadable_file_is_not_called_missing(check, tmp_path):
    broken = {"gadget.yaml": b"kind: CustomResourceDefinition\nspec: ["}
    assert check(bundle(tmp_path, files=FILES | broken), "--check", "bundle").exit_code == 2


def test_asking_for_it_without_a_bundle_exits_2(check):
    run = check("-", "--check", "bundle", stdin=FILES["crd.yaml"])
    assert (run.exit_code, "found no bundle" in run.stderr) == (2, True)


def test_it_can_be_waived_and_is_suggested_for_a_slip(check, tmp_path):
    waiver = {"crd": GADGETS, "check": "bundle", "rule": "owned-crd-missing", "reason": "Later."}
    waivers = as_yaml({"waivers": [waiver]})
    assert check(bundle(tmp_path), "--waivers", "-", stdin=waivers).exit_code == 0
    assert "did you mean bundle?" in check(tmp_path, "--check", "bundel").stderr

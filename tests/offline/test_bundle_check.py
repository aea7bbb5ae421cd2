"""`crdtrack check` on an operator's bundle."""

import pytest

from tests.support.crds import NAME, as_yaml, v1
from tests.support.targets import write_bundle_folder

GADGETS = "gadgets.example.com"
WIDGET = as_yaml(v1())
FILES = {"crd.yaml": WIDGET}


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


def rules_of(results, folder):
    return [f["rule"] for each in results(folder, "--check", "bundle") for f in each["findings"]]


@pytest.mark.parametrize(
    ("data", "is_read"),
    [
        (b"---\n" + WIDGET, True),
        (b"# A comment.\n" + WIDGET + b"---\nkind: Role\n", True),
        (b"kind: Role\n---\n" + WIDGET, False),
        (b"# A licence.\r\n\r\n---\r\n" + WIDGET, False),
        (as_yaml({"kind": "List", "items": [v1()]}), False),
    ],
)
def test_only_the_first_document_of_a_file_is_shipped(check, results, tmp_path, data, is_read):
    write_bundle_folder(tmp_path, "widget", "1.0.0", {"crd.yaml": data})
    assert rules_of(results, tmp_path) == ([] if is_read else ["owned-crd-missing"])
    assert ("not the first document" in check(tmp_path).stderr) != is_read


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("version: v1\n", "version: v2\n", "Widget in v2"),
        ("kind: Widget", "kind: widget", "widget in v1"),
        ("version: v1\n", "other: v1\n", "Widget in no version"),
    ],
)
def test_an_owned_api_must_match_in_version_and_kind(check, tmp_path, old, new, said):
    write_bundle_folder(tmp_path, "widget", "1.0.0", {"crd.yaml": WIDGET})
    assert check(tmp_path).exit_code == 0
    csv = tmp_path / "manifests/widget.clusterserviceversion.yaml"
    csv.write_text(csv.read_text().replace(old, new))
    run = check(tmp_path)
    assert (run.exit_code, said in " ".join(run.stdout.split())) == (1, True)


def test_a_stream_follows_releases_of_one_version_in_their_order(world):
    for release, owned in ((9, "v1"), ("'10'", "v2")):
        folder = world.folder / f"bundles/{owned}"
        write_bundle_folder(folder, "widget", "1.0.0", {"crd.yaml": WIDGET})
        csv = folder / "manifests/widget.clusterserviceversion.yaml"
        text = csv.read_text().replace("version: v1\n", f"version: {owned}\n")
        csv.write_text(f"{text}  release: {release}\n")
    stream = {"name": "widget", "release": "1.0", "kind": "stable", "kubernetes": "1.33"}
    world.configure(streams=[stream | {"product": "widget", "bundles": "bundles"}])
    assert world.sync().problems == []
    failure = world.failure(check="bundle", release="1.0")
    history = failure.streams["widget"]
    assert (failure.state, history.last_good, history.first_bad) == ("open", "1.0.0+9", "1.0.0+10")
    assert [finding.rule for finding in failure.findings] == ["owned-api-missing"]

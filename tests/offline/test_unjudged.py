"""`crdtrack check` does not keep quiet about what it did not judge."""

import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from crdtrack.demo import dumps
from crdtrack.demo.images import tar_of, write_release_image
from crdtrack.model.manifests import Manifests
from tests.sources.clusters.samples import from_bundle
from tests.support.cluster import AT_OLD, DECLARED, MANGLED, OLD, UPGRADING, day
from tests.support.crds import NAME, as_yaml, field, root, v1
from tests.support.targets import write_bundle_folder

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

GOOD = as_yaml(v1())
GADGETS = v1(name="gadgets.example.com")
REFUSED = v1(scope="Everywhere")
MISSPELT = as_yaml(GADGETS | {"kind": "CustomResourceDefintion"})
INSTALLED = dumps.installed(DECLARED, day(2))
CATALOG = b'{"schema": "olm.package", "name": "widget"}'


def write(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return name


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def saved(crd, **metadata):
    return crd | {"metadata": crd["metadata"] | metadata}


@pytest.mark.parametrize("sample", [AT_OLD, UPGRADING])
def test_sample_cluster_version_leaves_a_source_tree_a_source_tree(results, sample):
    write("config/samples/version.yaml", as_yaml(sample))
    generated = saved(REFUSED, creationTimestamp=None) | {"status": {"conditions": []}}
    write("config/crd/widgets.yaml", as_yaml(generated))
    (result,) = results("config", "--check", "admission")
    assert (result["file"], result["outcome"]) == ("config/crd/widgets.yaml", "fail")


@pytest.mark.parametrize(
    "objects",
    [
        [saved(DECLARED, uid="1")],
        [saved(DECLARED, resourceVersion="1")],
        [INSTALLED],
        [DECLARED, from_bundle(DECLARED, day(2))[1], from_bundle(DECLARED, day(2))[3]],
    ],
    ids=["uid", "resource version", "conditions", "plan"],
)
def test_trimmed_dump_is_still_a_dump(results, objects):
    write("dump/version.yaml", as_yaml(AT_OLD))
    write("dump/objects.yaml", as_yaml(*objects))
    assert {result["file"] for result in results("dump")} == {f"crd/{NAME}"}


def test_source_beside_a_dump_is_an_error_until_the_dump_is_excluded(check):
    write("tree/samples/dump.yaml", dumps.dump(AT_OLD, dumps.installed(GADGETS, day(2))))
    write("tree/widgets.yaml", GOOD)
    mixed, apart = check("tree"), check("tree", "--exclude", "samples")
    assert mixed.exit_code == 2
    assert "widgets.yaml: it lies in a cluster's dump" in mixed.stderr
    assert (apart.exit_code, apart.stdout.startswith("1 CRD on Kubernetes 1.36")) == (0, True)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (as_yaml(dumps.installed(MANGLED, day(2))), "differs from the copy in dump/a.yaml"),
        (as_yaml(GADGETS | {"apiVersion": "apiextensions.k8s.io"}), "kind or apiVersion"),
        (MISSPELT, "kind or apiVersion"),
    ],
    ids=["rival", "api version", "kind"],
)
def test_crd_that_a_dump_would_drop_is_an_error(check, data, cause):
    write("dump/a.yaml", dumps.dump(AT_OLD, INSTALLED))
    write("dump/b.yaml", data)
    done = check("dump")
    assert (done.exit_code, cause in done.stderr) == (2, True)


def test_later_copy_in_a_dump_counts(results):
    copies = saved(DECLARED, resourceVersion="10"), saved(REFUSED, resourceVersion="9")
    found = results(write("dump.yaml", dumps.dump(AT_OLD, *copies)))
    assert {(result["version"], result["outcome"]) for result in found} == {(OLD, "pass")}


@pytest.mark.parametrize("data", [MISSPELT, b"apiVersion: apiextensions.k8s.io/v1\nkind: Custom"])
def test_broken_crd_in_a_release_image_is_an_error(check, data):
    files = {"a.yaml": GOOD, "b.yaml": data, "c.yaml": b"# apiVersion: apiextensions.k8s.io/v1\n{{"}
    write_release_image(Path("images"), "4.17.0", files, kubernetes="1.30.1")
    done = check("oci:images:4.17.0")
    assert (done.exit_code, "b.yaml" in done.stderr, "c.yaml" in done.stderr) == (2, True, False)


def test_build_with_a_misspelt_crd_is_unreadable(world):
    world.publish("4.3.0-0.nightly-2019-11-01-000000", files={"a.yaml": GOOD, "b.yaml": MISSPELT})
    world.sync()
    assert "unreadable" in world.run("build", "list").stdout


def test_every_manifest_of_a_bundle_must_parse(check):
    bundle = write_bundle_folder(Path("bundle"), "widget", "1.0.0", {"widgets.yaml": GOOD})
    write("bundle/manifests/gadgets.yaml", b"spec: [")
    done = check(bundle)
    assert (done.exit_code, "gadgets.yaml" in done.stderr) == (2, True)


def test_declared_must_match_a_crd(check):
    both, widgets = write("both.yaml", as_yaml(v1(), GADGETS)), write("widgets.yaml", GOOD)
    gadgets = write("gadgets.yaml", as_yaml(GADGETS))
    done = check(widgets, "--declared", gadgets)
    assert (done.exit_code, "--declared holds only gadgets.example.com" in done.stdout) == (2, True)
    assert check(both, "--declared", gadgets).exit_code == 0
    assert check(both, "--declared", gadgets, "--crd", NAME).exit_code == 2


@pytest.mark.parametrize("objects", [[INSTALLED], from_bundle(DECLARED, day(2))])
def test_declared_must_match_a_crd_of_the_cluster(check, objects):
    dump = write("dump.yaml", dumps.dump(AT_OLD, *objects))
    done = check(dump, "--declared", write("gadgets.yaml", as_yaml(GADGETS)))
    assert (done.exit_code, "not-compared" in done.stdout) == (2, True)


@pytest.mark.parametrize("document", [[REFUSED], {"kind": "Template", "objects": [REFUSED]}])
def test_crds_in_an_array_or_a_template_are_judged(results, document):
    text = json.dumps(document, indent=2)
    (result,) = results(write("a.json", text.encode()), "--check", "admission")
    assert "Everywhere" in text.splitlines()[result["findings"][0]["line"] - 1]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (as_yaml({"apiVersion": "v1", "items": [GADGETS]}), "its list is cut short"),
        (as_yaml({"items": [GADGETS], "kind": "Li"}), "its list is cut short"),
        (as_yaml({"kind": "Template", "objects": [v1(name="${A}.example.com")]}), "oc process"),
        (GOOD + as_yaml(GADGETS), f"line {len(GOOD.splitlines()) + 1}: a second object"),
        (GOOD + b"apiVersion: v1\nkind: Namespace\n", "missing `---`?"),
        (gzip.compress(GOOD, mtime=0), "unpack it first"),
        (tar_of({"a.yaml": GOOD}), "unpack it first"),
    ],
    ids=["cut list", "cut kind", "parameter", "joined", "joined to another kind", "gzip", "tar"],
)
def test_crd_that_is_there_but_unread_is_an_error(check, data, cause):
    done = check(write("good.yaml", GOOD), "-", stdin=data)
    assert (done.exit_code, cause in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("twice.yaml", GOOD + b"kind: CustomResourceDefinition\n"),
        ("references.yaml", b"- {kind: CustomResourceDefinition, path: spec/conversion}"),
        ("values.yaml", b"items: [{name: a}]"),
        ("._good.yaml", b"\0\5\26\7\xff"),
    ],
    ids=["kind twice", "references", "other items", "macOS"],
)
def test_harmless_file_in_a_tree_is_not_mentioned(check, name, data):
    write("tree/good.yaml", GOOD)
    write(f"tree/{name}", data)
    done = check("tree")
    assert (done.exit_code, done.stderr) == (0, "")


def test_empty_target_and_catalog_that_is_left_out_get_notes(check):
    write("tree/good.yaml", GOOD)
    write("tree/catalog/index.json", CATALOG)
    Path("empty").mkdir()
    done = check("tree", "empty", write("catalog.tar", tar_of({"index.json": CATALOG})))
    assert done.exit_code == 0
    assert "skipped the catalog in tree/catalog/index.json" in done.stderr
    assert "skipped the catalog in catalog.tar/index.json" in done.stderr
    assert "no CustomResourceDefinition to check in empty" in done.stderr


def test_unknown_kubernetes_version_gets_one_note(check):
    targets = write("a.yaml", GOOD), write("b.yaml", as_yaml(GADGETS))
    assert check(*targets, "--kubernetes", "1.99").stderr.count("newer than any known") == 1
    assert "newer" not in check(*targets, "--kubernetes", "1.36.4").stderr


@pytest.mark.parametrize(("target", "outcomes"), [("missing.yaml", ["error"]), ("other.yaml", [])])
def test_run_that_stops_early_still_prints_json(check, target, outcomes):
    write("other.yaml", b"kind: Namespace")
    done = check(target, "--format", "json")
    report = json.loads(done.stdout)
    assert (done.exit_code, done.stderr) == (2, f"crdtrack: {report['error']}\n")
    assert [result["outcome"] for result in report["results"]] == outcomes


@pytest.mark.parametrize(
    "command", [("check",), ("diff", "patch.yaml"), ("explain", "widgets", "--in")]
)
@pytest.mark.parametrize("slip", [(), ("--kubernetes", "new"), ("--mirror", "nowhere")])
def test_every_command_says_in_json_why_it_stopped(command, slip):
    write("patch.yaml", as_yaml(v1() | {"spec": {}}))
    done = run(*command, "patch.yaml", *slip, "--format", "json")
    report = json.loads(done.stdout)
    assert done.exit_code == 2
    assert done.stderr.splitlines() == [
        f"crdtrack: {text}" for text in (*report["notes"], report["error"])
    ]
    assert ("kustomize patches" in str(report["notes"])) is not bool(slip)


def test_run_that_stops_early_is_an_error_in_junit(check):
    done = check("missing.yaml", "--format", "junit")
    assert done.exit_code == 2
    assert 'errors="1"' in done.stdout
    assert "cannot read missing.yaml" in done.stdout


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (("diff", "origin/main", "good.yaml"), "write git:.@origin/main:PATH"),
        (("diff", "good.yaml", "typo.yaml"), 'from string to "text" (which is not a type)'),
        (("explain", "widgets", "--in", "broken.yaml"), "no CRD could be read from broken.yaml"),
        (("explain", "spec.size", "--in", "good.yaml"), "the target has widgets.example.com"),
        (("explain", "widgets.example.org", "--in", "good.yaml"), "whose group is example.com"),
    ],
)
def test_slip_in_diff_or_explain_is_named(command, words):
    write("good.yaml", as_yaml(v1(root({"size": field()}))))
    write("typo.yaml", as_yaml(v1(root({"size": field("text")}))))
    write("broken.yaml", b"a: [")
    assert words in run(*command).output


@pytest.mark.parametrize("command", [("diff", "tree"), ("explain", "widgets", "--in")])
def test_diff_and_explain_exclude_files(command):
    write("tree/good.yaml", GOOD)
    write("tree/vendor/broken.yaml", b"a: [")
    done = run(*command, "tree", "--exclude", "vendor")
    assert (done.exit_code, done.stderr) == (0, "")


@pytest.mark.parametrize("command", [("diff", "old"), ("explain", "widgets", "--in")])
def test_diff_and_explain_take_the_registry_options(command, monkeypatch):
    given = set()
    monkeypatch.setattr(
        "crdtrack.offline.loading.read_target",
        lambda _, a, __: (
            given.add((str(a.ca_file), a.plain_http, a.architecture, len(a.mirrors)))
            or Manifests(())
        ),
    )
    options = ("--ca-file", "ca.pem", "--plain-http", "--architecture", "arm64")
    run(*command, "new", *options, "--mirror", "a.example/ocp=b.example/ocp")
    assert given == {("ca.pem", True, "arm64", 1)}

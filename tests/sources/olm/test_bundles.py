"""Bundles and package manifests as a TARGET: folders, archives, revisions and images."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from crdtrack.demo.images import bundle_contents, bundle_labels, csv
from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.model.manifests import OriginKind
from crdtrack.sources.olm.names import PACKAGE_LABEL
from crdtrack.sources.streams.registry import TaggedImages
from crdtrack.sources.targets import read_target
from tests.sources.olm.samples import (
    GADGETS,
    WIDGETS,
    bundle_folder,
    bundle_image,
    crd,
    held,
    owned,
    package_folder,
    problems,
)
from tests.sources.samples import OPERATOR, RELEASE, WHOLE, add_image, contents, hardlink, symlink
from tests.support.git import git, new_repository, seal_git
from tests.support.targets import write

CSV = "manifests/widget.clusterserviceversion.yaml"
FILES = bundle_contents("widget", "1.0.0", {"crd.yaml": crd()})
LABELLED = {"config": {"Labels": bundle_labels("widget")}}
ONE = [("widget", "1.0.0", WIDGETS)]


@pytest.fixture
def read_layers(layout):
    def read(*layers):
        add_image(layout, *layers, config=LABELLED)
        return read_target(f"oci:{layout}")

    return read


@pytest.mark.parametrize("target", ["b", "./b/", ".", "b.zip", "b.tar.gz", "oci:layout:1.0.0"])
def test_a_bundle_is_known_by_its_package_and_the_version_of_its_csv(layout, target):
    bundle_folder("b", "1.0.0")
    write("b/tests/scorecard/config.yaml", "kind: Configuration")
    for kind in ("zip", "gztar"):
        shutil.make_archive("b", kind, "b")
    if target.startswith("oci:"):
        bundle_image(layout, "1.0.0")
    manifests = read_target(target)
    image = manifests.image
    assert (image.version, image.kind, image.kubernetes) == ("1.0.0", OriginKind.BUNDLE, None)
    assert held(manifests) == owned(manifests) == ONE


def test_an_owned_crd_is_listed_once_whether_or_not_it_is_held():
    manifests = read_target(str(bundle_folder("b", "1.0.0", owned=[WIDGETS, GADGETS, WIDGETS])))
    assert [(each.name, each.file) for each in manifests.owned] == [
        (WIDGETS, f"b/{CSV}"),
        (GADGETS, f"b/{CSV}"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(encoding):
    for path, data in FILES.items():
        write(f"b/{path}", data.decode().replace("\n", "\r\n").encode(encoding))
    assert owned(read_target("b")) == ONE


def test_each_version_of_a_package_keeps_its_own_name_and_version():
    package_folder("p", "1.0.0", "1.1.0")
    manifests = read_target("p")
    assert manifests.image is None
    assert held(manifests) == owned(manifests) == [*ONE, ("widget", "1.1.0", WIDGETS)]


def test_the_csvs_of_a_flat_package_share_its_crds():
    package_folder("p")
    write("p/crd.yaml", crd())
    for version in ("1.0.0", "1.1.0"):
        write(f"p/{version}.yaml", csv("widgetoperator", version, [WIDGETS]))
    assert held(read_target("p")) == [*ONE, ("widget", "1.1.0", WIDGETS)]
    assert held(read_target("p#widget@1.0.0")) == ONE


def test_a_version_named_alone_takes_its_operator_from_the_csv():
    package_folder("p", "1.0.0-rc.1")
    assert owned(read_target("p/1.0.0-rc.1")) == [("widgetoperator", "1.0.0-rc.1", WIDGETS)]


@pytest.mark.parametrize("target", [".", "config", "config/manifests", "config/manifests/bases"])
def test_a_stray_csv_owns_nothing(target):
    write("config/manifests/bases/w.clusterserviceversion.yaml", csv("w", "0.0.0", [WIDGETS]))
    write("config/crd/bases/crd.yaml", crd())
    manifests = read_target(target)
    assert (manifests.owned, manifests.image, problems(manifests)) == ((), None, {})


def test_a_csv_beside_only_some_of_a_trees_crds_owns_nothing():
    write("deploy/csv.yaml", csv("widget", "1.0.0", [WIDGETS, GADGETS]))
    write("deploy/widgets.yaml", crd())
    write("deploy/crds/gadgets.yaml", crd(GADGETS))
    assert read_target("deploy").owned == ()


def test_a_source_tree_keeps_the_crds_outside_its_bundle():
    bundle_folder("bundle", "1.0.0")
    write("config/crd.yaml", crd(GADGETS))
    manifests = read_target(".")
    assert (manifests.image, owned(manifests)) == (None, ONE)
    assert held(manifests) == [*ONE, (None, None, GADGETS)]


@pytest.mark.parametrize(
    ("path", "data", "at_fault", "cause"),
    [
        (CSV, b"kind: [", CSV, "line 2: not valid YAML"),
        (CSV, b"", "manifests", "holds no ClusterServiceVersion"),
        (CSV, FILES[CSV].replace(b"version: 1.0.0", b"version: 1.10"), CSV, "quote it"),
        (CSV, FILES[CSV].replace(b"version: 1.0.0", b"version: a b"), CSV, "cannot be 'a b'"),
        (CSV, FILES[CSV].replace(b"name: widgets.", b"nam: widgets."), CSV, "owned CRD is missing"),
        (CSV, FILES[CSV].replace(b"- kind", b"  kind"), CSV, "is not a list"),
        ("manifests/2.yaml", FILES[CSV], "manifests", "this one has 2"),
        ("metadata/annotations.yaml", f"{PACKAGE_LABEL}: [", "metadata/annotations.yaml", "YAML"),
    ],
)
def test_a_broken_bundle_is_an_unreadable_file_and_hides_no_crd(path, data, at_fault, cause):
    bundle_folder("all/1.0.0", "1.0.0")
    bundle_folder("all/2.0.0", "2.0.0")
    write(f"all/2.0.0/{path}", data)
    manifests = read_target("all")
    assert list(problems(manifests)) == [f"all/2.0.0/{at_fault}"]
    assert cause in problems(manifests)[f"all/2.0.0/{at_fault}"]
    assert (owned(manifests), len(held(manifests))) == (ONE, 2)


@pytest.mark.parametrize(
    ("choice", "error", "message"),
    [
        ("widget@1.0.1", NotFound, "no version 1.0.1; did you mean 1.0.0"),
        ("gadget", NotFound, "no package gadget"),
        ("widget:stable", BadInput, "only in a catalog"),
        ("", BadInput, "after # write"),
    ],
)
def test_a_wrong_choice_says_what_is_wrong(choice, error, message):
    package_folder("p", "1.0.0")
    with pytest.raises(error, match=message):
        read_target(f"p#{choice}")


def test_a_hash_in_a_path_chooses_nothing():
    bundle_folder("a#b", "1.0.0")
    bundle_image(Path("c#d"), "1.0.0")
    assert held(read_target("a#b")) == held(read_target("oci:c#d:1.0.0")) == ONE
    with pytest.raises(NotFound, match="cannot read x#y: no such file"):
        read_target("x#y")


@pytest.mark.parametrize("path", ["b", "p", "p/1.0.0", "."])
def test_a_revision_reads_like_the_same_folder(tmp_path, monkeypatch, path):
    seal_git(monkeypatch, tmp_path)
    monkeypatch.chdir(new_repository(tmp_path / "repository"))
    bundle_folder("b", "2.0.0")
    package_folder("p", "1.0.0", "1.1.0")
    git("add", ".")
    git("commit", "-qm", "Add bundles")
    committed, on_disk = read_target(f"git:.@main:{path}"), read_target(path)
    assert owned(committed) == owned(on_disk) != []
    assert (held(committed), committed.image) == (held(on_disk), on_disk.image)


def test_a_repository_of_bundles_is_a_stream(layout, repository):
    digest = bundle_image(layout, "1.0.0", tag="v1.0.0-3")
    with closing(TaggedImages(repository, "v*")) as source:
        location = source.locate("v1.0.0-3")
        manifests = source.read(location)
    assert (manifests.image.version, manifests.image.digest) == ("1.0.0", digest)
    assert read_target(location.target) == manifests


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ({"manifests/more.yaml": crd(GADGETS)}, [WIDGETS, GADGETS]),
        ({"manifests/crd.yaml": crd(GADGETS)}, [GADGETS]),
        ({"manifests/.wh.crd.yaml": b""}, []),
        ({"manifests/.wh..wh..opq": b"", CSV: FILES[CSV]}, []),
        ({".wh.manifests": b"", CSV: FILES[CSV]}, []),
        ({".wh..wh..opq": b"", CSV: FILES[CSV]}, []),
        ({"manifests/copy.yaml": symlink("crd.yaml")}, [WIDGETS, WIDGETS]),
        ({"manifests/a": crd(GADGETS), "manifests/crd.yaml": hardlink("manifests/a")}, [GADGETS]),
        ({"manifests/deep/more.yaml": crd(GADGETS), "other/more.yaml": crd(GADGETS)}, [WIDGETS]),
    ],
)
def test_every_layer_of_a_bundle_image_is_applied(read_layers, top, names):
    assert [name for _, _, name in held(read_layers(FILES, top))] == names


def test_a_link_out_of_the_bundle_is_an_unreadable_file(read_layers):
    manifests = read_layers(FILES, {"manifests/crd.yaml": symlink("/etc/crd.yaml")})
    assert problems(manifests) == {"manifests/crd.yaml": "it is a link to no file of the bundle"}


def test_an_image_without_a_csv_is_final(read_layers):
    with pytest.raises(BadInput, match="manifests/: it holds no ClusterServiceVersion"):
        read_layers({"manifests/crd.yaml": crd()})


def test_a_cut_download_is_not_final(layout, registry, repository):
    digest = bundle_image(layout, "1.0.0")
    registry.cut_blobs = {repository.inspect(digest).layers[0].digest}
    with pytest.raises(Unreachable):
        repository.read(digest)


def test_a_release_that_inherits_a_bundles_labels_is_a_release(layout):
    labels = {"io.openshift.release": "4.20.0", **bundle_labels("widget")}
    add_image(layout, OPERATOR, RELEASE, config={"config": {"Labels": labels}})
    assert contents(read_target(f"oci:{layout}")) == WHOLE

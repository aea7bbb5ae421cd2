"""Dumps in the forms that people save them in."""

import json
import shutil

import pytest

from crdtrack.demo import dumps
from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.model.manifests import ManifestFile, Manifests
from crdtrack.sources.streams.dumps import SavedClusters
from crdtrack.sources.streams.uploads import UploadedDump
from crdtrack.sources.targets import as_dump, read_target
from tests.sources.clusters.samples import build_of, compared, from_bundle, only_build
from tests.support.cluster import (
    AT_NEW,
    AT_OLD,
    DECLARED,
    MANGLED,
    NEW,
    OLD,
    UPGRADING,
    day,
    operator,
)
from tests.support.crds import NAME, as_yaml

OBJECTS = [AT_OLD, *from_bundle(MANGLED, day(2))]
DUMP = dumps.dump(*OBJECTS, kubernetes="1.16.2")
API_SERVER = {
    "apiVersion": "config.openshift.io/v1",
    "kind": "ClusterOperator",
    "metadata": {"name": "kube-apiserver"},
    "status": {
        "versions": [
            {"name": "operator", "version": OLD},
            {"name": "kube-apiserver", "version": "1.16.2"},
        ]
    },
}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def typed_list(item):
    bare = {key: value for key, value in item.items() if key not in ("apiVersion", "kind")}
    return as_yaml(
        {"apiVersion": item["apiVersion"], "items": [bare], "kind": f"{item['kind']}List"}
    )


def must_gather(folder):
    version, csv, plan, crd, config_map = OBJECTS
    scoped, olm = "cluster-scoped-resources", "namespaces/operators/operators.coreos.com"
    files = {
        f"{scoped}/config.openshift.io/clusterversions.yaml": typed_list(version),
        f"{scoped}/config.openshift.io/clusterversions/version.yaml": as_yaml(version),
        f"{scoped}/config.openshift.io/clusteroperators/kube-apiserver.yaml": as_yaml(API_SERVER),
        f"{scoped}/apiextensions.k8s.io/customresourcedefinitions/{NAME}.yaml": as_yaml(crd),
        f"{olm}/clusterserviceversions/widget.yaml": as_yaml(csv),
        f"{olm}/installplans/install.yaml": as_yaml(plan),
        "namespaces/marketplace/core/configmaps.yaml": typed_list(config_map),
        "namespaces/marketplace/core/events.yaml": b"kind: ConfigMap\n\tbroken",
        "etcd_info/alarm_list.json": b"no alarms: {",
    }
    write(folder / "gather-image-sha256-0a", files)
    (folder / "gone.json").symlink_to("nowhere")
    return folder


def digest_of(data):
    return only_build(UploadedDump(data, "upload", None)).image.digest


def test_must_gather_is_the_same_build_as_a_dump(tmp_path):
    build = read_target(str(must_gather(tmp_path)))
    assert (str(build.image.kubernetes), compared(build)) == ("1.16.2", ["crd"])
    assert build.image.digest == digest_of(DUMP)


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "xztar"])
def test_archive_is_read_as_a_target_from_a_folder_and_as_an_upload(tmp_path, form):
    gathered = must_gather(tmp_path / "gathered")
    (tmp_path / "saved").mkdir()
    shutil.make_archive(tmp_path / "saved" / "must-gather.local", form, gathered)
    (archive,) = (tmp_path / "saved").iterdir()
    assert {
        read_target(str(archive)).image.digest,
        only_build(SavedClusters(archive.parent, None)).image.digest,
        digest_of(archive.read_bytes()),
    } == {digest_of(DUMP)}


@pytest.mark.parametrize(
    "data",
    [
        DUMP.replace(b"\n", b"\r\n"),
        DUMP.decode().encode("utf-16"),
        DUMP.decode().encode("utf-8-sig"),
        "\n".join(map(json.dumps, [*OBJECTS, API_SERVER])).encode(),
    ],
    ids=["crlf", "utf-16", "byte order mark", "json"],
)
def test_other_spellings_are_the_same_build(data):
    assert as_dump(Manifests((ManifestFile("f", data),))).image.digest == digest_of(DUMP)


def test_without_a_cluster_version_the_server_names_the_build():
    data = dumps.dump(*from_bundle(MANGLED, day(2)), kubernetes="1.29.3+k3s1")
    build = as_dump(Manifests((ManifestFile("f", data),)))
    assert (build.image.version, compared(build)) == ("1.29.3", ["crd"])


@pytest.mark.parametrize(
    "files",
    [
        {"plan.yaml": dumps.dump(*operator(MANGLED, day(2)))},
        {"manifest.yaml": as_yaml(AT_OLD | {"status": {"desired": {"version": ""}}})},
        {"other.yaml": as_yaml(AT_OLD | {"apiVersion": "example.com/v1"})},
        {"template.yaml": b"kind: ClusterVersion\n{{ end }}"},
        {"repo/crd.yaml": as_yaml(DECLARED), "repo/pkg/testdata/cv.yaml": as_yaml(UPGRADING)},
    ],
)
def test_files_that_state_no_running_version_are_no_dump(files):
    manifests = Manifests(tuple(ManifestFile(*file) for file in files.items()))
    assert as_dump(manifests) is manifests


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it states no version"),
        (dumps.dump(*operator(MANGLED, day(2))), "add the output of `oc get clusterversion"),
        (dumps.dump(AT_OLD, AT_NEW), f"mixes ClusterVersions that differ .{OLD} and {NEW}"),
        (dumps.dump(AT_OLD, AT_OLD | {"spec": {"clusterID": "b"}}), "mixes several clusters"),
        (DUMP[: DUMP.index(b"    plan:")], "its list is cut short"),
        (dumps.dump(*OBJECTS) + b"metadata: {continue: abc}\n", "its list is cut short"),
        (b"\x1f\x8b not gzip", "cannot read upload"),
    ],
    ids=["empty", "no version", "two versions", "two clusters", "cut", "one page", "bad archive"],
)
def test_bad_upload_says_what_is_wrong(data, cause):
    with pytest.raises(BadInput, match=cause):
        digest_of(data)


def test_unreadable_file_of_a_dump_stays_in_view(tmp_path):
    write(tmp_path, {"version.yaml": as_yaml(AT_OLD), "plans.yaml": b"kind: InstallPlan\nx: ["})
    (file,) = read_target(str(tmp_path)).files
    assert (file.path, "not valid YAML" in file.problem) == (str(tmp_path / "plans.yaml"), True)


def test_folder_offers_the_latest_settled_dump_of_each_version(tmp_path):
    latest = [AT_NEW, *operator(DECLARED, day(12))]
    files = {
        "README.md": b"Dumps.",
        "next.tar.part": b"Still being copied.",
        "old.zip.sha256": b"A checksum.",
        "old/all.yaml": DUMP,
        "after.yaml": dumps.dump(*latest),
        "before.yaml": dumps.dump(AT_NEW, *operator(MANGLED, day(11))),
        "during.yaml": dumps.dump(UPGRADING),
    }
    source = SavedClusters(write(tmp_path, files), None)
    assert sorted(listing.name for listing in source.listings()) == [OLD, NEW]
    location = source.locate(NEW)
    assert location.target == str(tmp_path / "after.yaml")
    assert (location.digest, source.created(location)) == (build_of(*latest).image.digest, day(10))

    (tmp_path / "after.yaml").unlink()
    (tmp_path / "before.yaml").unlink()
    source = SavedClusters(tmp_path, None)
    with pytest.raises(NotFound):
        source.read(location)
    with pytest.raises(BadInput, match=r"during\.yaml: it has not finished its move"):
        source.read(source.locate(NEW))


def test_folder_is_listed_whole_or_not_at_all(tmp_path):
    with pytest.raises(Unreachable, match="no such file"):
        SavedClusters(tmp_path / "missing", None).listings()
    write(tmp_path, {"a.yaml": DUMP, "b.yaml": as_yaml(DECLARED)})
    with pytest.raises(BadInput, match=r"b\.yaml: it states no version"):
        SavedClusters(tmp_path, None).listings()


@pytest.mark.parametrize("data", [b"kind: CustomResourceDefinition\nx: [", b"kind: Namespace"])
def test_bad_declaration_does_not_make_the_dump_unreadable(data):
    with pytest.raises(Unreachable, match=r"^declared: "):
        build_of(*OBJECTS, declares=Manifests((ManifestFile("crd.yaml", data),)))

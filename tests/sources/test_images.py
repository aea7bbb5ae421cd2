"""What is learnt about an image, from a layout and from a registry alike."""

from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crdtrack.demo.images import write_release_image
from crdtrack.model.errors import BadInput, CrdtrackError, NotFound, Unreachable
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.repositories import open_layout, open_registry
from crdtrack.sources.targets import read_target
from tests.sources import samples
from tests.sources.samples import (
    INDEX,
    OPERATOR,
    RELEASE,
    SYSTEM,
    WHOLE,
    add_document,
    add_image,
    add_layer,
    add_list,
    contents,
    image_references,
)

REFERENCES, METADATA = INDEX


@pytest.fixture(params=["layout", "registry"])
def repository(request, layout):
    if request.param == "layout":
        opened = open_layout(layout)
    else:
        opened = open_registry(request.getfixturevalue("registry").repository, RegistryAccess())
    with closing(opened):
        yield opened


@pytest.fixture
def read(layout, repository):
    return lambda *layers, **more: repository.read(add_image(layout, *layers, **more)["digest"])


def test_a_written_release_is_read_back(layout, repository):
    created = datetime(2019, 11, 2, 9, 23, tzinfo=UTC)
    details = {"kubernetes": "1.16.0-beta.2", "base_files": {"b.yaml": b"b"}, "created": created}
    digest = write_release_image(layout, "4.3.0", {"a.yaml": b"a"}, **details)
    manifests = repository.read(repository.digest("4.3.0"))
    image = manifests.image
    assert contents(manifests) == {"manifests/b.yaml": b"b", "release-manifests/a.yaml": b"a"}
    assert (image.version, str(image.kubernetes)) == ("4.3.0", "1.16.0-beta.2")
    assert (image.digest, image.list_digest, image.created) == (digest, None, created)


def test_writing_a_release_again_gives_the_same_digest(tmp_path):
    files = {"a.yaml": b"a", "b.yaml": b"b"}
    first = write_release_image(tmp_path / "1", "4.3.0", files, kubernetes=None)
    reordered = dict(reversed(files.items()))
    assert write_release_image(tmp_path / "2", "4.3.0", reordered, kubernetes=None) == first


def test_new_and_moved_tags_are_seen_by_an_open_repository(layout, repository, digest):
    assert (repository.tags(), repository.digest("4.20.0")) == (["4.20.0"], digest)
    moved = write_release_image(layout, "4.20.1", {"a.yaml": b""}, kubernetes=None, tag="4.20.0")
    write_release_image(layout, "4.19.0", {"a.yaml": b""}, kubernetes=None)
    assert (repository.tags(), repository.digest("4.20.0")) == (["4.19.0", "4.20.0"], moved)
    assert contents(repository.read(digest)) == WHOLE


def test_a_reference_is_a_target_for_the_same_image(repository, digest):
    assert read_target(repository.reference(digest)) == repository.read(digest)


def test_what_does_not_exist_is_not_found(repository, digest):
    with pytest.raises(NotFound, match=r":4\.20\.9: the \w+ has no such tag"):
        repository.digest("4.20.9")
    for ask in (repository.read, repository.created):
        with pytest.raises(NotFound, match="has no manifest"):
            ask("sha256:" + "0" * 64)


@pytest.mark.parametrize("part", ["manifest", "config", "layer"])
def test_content_that_does_not_match_its_digest_may_be_mended(layout, repository, digest, part):
    blob = {
        "manifest": digest,
        "config": add_layer(layout, b"{}")["digest"],
        "layer": add_layer(layout, OPERATOR)["digest"],
    }[part]
    path = layout / "blobs" / blob.replace(":", "/")
    whole = path.read_bytes()
    path.write_bytes(whole[:-1])
    with pytest.raises(Unreachable, match="does not match its digest"):
        repository.read(digest)
    path.write_bytes(whole)
    assert contents(repository.read(digest)) == WHOLE


def test_a_missing_blob_may_arrive_later(layout, repository, digest):
    (layout / "blobs" / add_layer(layout, OPERATOR)["digest"].replace(":", "/")).unlink()
    with pytest.raises(Unreachable, match="lacks blob"):
        repository.read(digest)


def test_a_missing_layout_is_not_found_and_a_broken_one_may_be_mended(layout):
    with pytest.raises(NotFound, match="no image layout"):
        open_layout(layout).tags()
    layout.mkdir()
    (layout / "index.json").write_text("{")
    with pytest.raises(Unreachable, match="not an image index"):
        open_layout(layout).tags()


@pytest.mark.parametrize(
    ("image_type", "list_type"),
    [(samples.OCI_IMAGE, samples.OCI_LIST), (samples.DOCKER_IMAGE, samples.DOCKER_LIST)],
)
def test_a_manifest_list_is_read_as_linux_amd64(layout, repository, image_type, list_type):
    arm = add_image(layout, SYSTEM, media_type=image_type)
    amd = add_image(layout, OPERATOR, RELEASE, media_type=image_type)
    listed = add_list(layout, {"linux/arm64": arm, "linux/amd64": amd}, list_type)
    image = repository.read(repository.digest("4.20.0")).image
    assert (image.digest, image.list_digest) == (amd["digest"], listed["digest"])


def test_a_list_without_amd64_is_read_only_if_it_leaves_no_choice(layout, repository):
    arm, other = add_image(layout, OPERATOR, RELEASE), add_image(layout, SYSTEM)
    attested = add_list(layout, {"unknown/unknown": other, "linux/arm64": arm})
    assert repository.read(attested["digest"]).image.digest == arm["digest"]
    with pytest.raises(BadInput, match="no linux/amd64"):
        repository.read(add_list(layout, {"linux/arm64": arm, "linux/s390x": other})["digest"])


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ("2019-11-02T10:23:36.123456789+01:00", "2019-11-02 09:23:36.123456+00:00"),
        ("2019-11-02T09:23:36", "2019-11-02 09:23:36+00:00"),
        ("0001-01-01T00:00:00Z", "None"),
        ("yesterday", "None"),
        (7, "None"),
    ],
)
def test_the_creation_time_is_utc_or_unknown(layout, repository, stated, expected):
    digest = add_image(layout, b"never read", config={"created": stated})["digest"]
    assert str(repository.created(digest)) == expected


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ({"tests": "kubernetes=1.1.0", "hyperkube": "kubectl=1.2.0, kubernetes=1.3.0"}, "1.3.0"),
        ({"cli": "kubectl=1.2.0", "kubelet": "kubernetes=1.4.0"}, "1.4.0"),
        ({"hyperkube": "kubernetes-tests=1.2.0"}, "None"),
    ],
)
def test_the_kubernetes_version_is_the_api_servers(read, versions, expected):
    image = read({**RELEASE, REFERENCES: image_references(**versions)}).image
    assert str(image.kubernetes) == expected


def test_the_label_names_a_release_whose_files_do_not(read):
    config = {"config": {"Labels": {"io.openshift.release": "4.1.0"}}}
    assert read({**RELEASE, METADATA: b"{}"}, config=config).image.version == "4.1.0"


def test_the_operator_is_the_component_in_the_files_name(read):
    owners = {
        "manifests/anything.yaml": "version",
        "release-manifests/0000_25_kube-apiserver_01_a.crd.yaml": "kube-apiserver",
        "release-manifests/0000_50_cluster-ingress-operator_00-crd.yaml": "ingress",
        "release-manifests/0000_70_dns-operator.json": "dns",
        "release-manifests/other.yaml": None,
    }
    files = read({**INDEX, **dict.fromkeys(owners, b"")}).files
    assert {file.path: file.operator for file in files} == owners


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (SYSTEM, "not a release image"),
        (OPERATOR, "not a release image"),
        (INDEX, "holds no manifests"),
        (WHOLE, "does not say which release"),
        ({**RELEASE, REFERENCES: b"[" * 100_000}, "image-references is not a JSON object"),
        ({**RELEASE, METADATA: b'{"version": "4\\n\\u001b[2J"}'}, "not a release name"),
        ({**RELEASE, REFERENCES: image_references(hyperkube="kubernetes=new")}, "gives 'new' as"),
    ],
)
def test_an_image_that_is_no_usable_release_is_final(read, layer, message):
    with pytest.raises(BadInput, match=rf"^cannot read \S+@sha256:\w+: .*{message}"):
        read(layer)


@pytest.mark.parametrize(
    "manifest",
    [
        b"<html>",
        {"schemaVersion": 1},
        {"manifests": 3},
        {"manifests": []},
        {"config": {"digest": "sha256:../../../index.json", "size": 1}},
    ],
)
def test_a_malformed_manifest_is_final(layout, repository, manifest):
    with pytest.raises(BadInput, match="its manifest"):
        repository.read(add_document(layout, manifest)["digest"])


KEYS = "manifests layers config digest size platform annotations spec tags name Labels created"
ANY_JSON = st.recursive(
    st.sampled_from([None, True, -1, 1.5, "", "sha256:" + "0" * 64]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
    max_leaves=8,
)


@given(document=ANY_JSON)
def test_no_shape_of_manifest_lets_another_exception_escape(tmp_path_factory, document):
    layout = tmp_path_factory.mktemp("layout")
    with pytest.raises(CrdtrackError), closing(open_layout(layout)) as repository:
        repository.read(add_document(layout, document)["digest"])

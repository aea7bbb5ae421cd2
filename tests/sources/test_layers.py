"""What a stack of layers amounts to, and how much of it is fetched."""

import gzip
import tarfile
import tracemalloc

import pytest
import zstandard

from crdtrack.model.errors import BadInput
from crdtrack.sources import limits
from tests.sources.samples import (
    FOLDER,
    INDEX,
    OPERATOR,
    RELEASE,
    SYSTEM,
    WHOLE,
    add_image,
    add_layer,
    contents,
    hardlink,
    symlink,
    tar,
)

A, B, VERSION = "release-manifests/a.yaml", "release-manifests/b.yaml", "manifests/version.yaml"


@pytest.fixture
def read(layout, repository):
    return lambda *layers: contents(repository.read(add_image(layout, *layers)["digest"]))


@pytest.fixture
def fetches(layout, registry):
    return lambda layer: registry.blobs_fetched.count(add_layer(layout, layer)["digest"])


def without(*paths):
    return {path: data for path, data in WHOLE.items() if path not in paths}


def test_layers_below_the_operators_are_not_fetched(read, fetches):
    assert read(SYSTEM, OPERATOR, RELEASE) == WHOLE
    assert [fetches(layer) for layer in (SYSTEM, OPERATOR, RELEASE)] == [0, 1, 1]


def test_the_operators_layer_is_known_by_its_manifests_too(read, fetches):
    names = ("00_namespace", "03_deployment")
    operator = {f"manifests/0000_00_cluster-version-operator_{n}.yaml": b"" for n in names}
    assert set(read(SYSTEM, operator, RELEASE)) == {*operator, A, B}
    assert fetches(SYSTEM) == 0


def test_one_layer_may_hold_everything(read, fetches):
    assert read(SYSTEM, {**OPERATOR, **RELEASE}) == WHOLE
    assert fetches(SYSTEM) == 0


def test_an_image_without_the_operator_is_read_to_the_bottom(read):
    assert read({B: b"b"}, SYSTEM, {**INDEX, A: b"a"}) == without(VERSION)


@pytest.mark.parametrize(
    "patch",
    [
        {A: b"new"},
        {VERSION: b"new"},
        {A: b"new", VERSION: b"new"},
        {**INDEX, A: b"new", VERSION: b"new"},
        {**OPERATOR, A: b"new"},
    ],
)
def test_a_thin_patch_does_not_pass_for_the_whole_release(read, fetches, patch):
    changed = {path: data for path, data in patch.items() if path in WHOLE}
    assert read(SYSTEM, OPERATOR, RELEASE, patch) == WHOLE | changed
    assert fetches(SYSTEM) == 0


@pytest.mark.parametrize(
    "patch", [{"manifests/more.yaml": b""}, {"usr/bin/cluster-version-operator": b"debug"}]
)
def test_a_patch_under_the_release_does_not_hide_the_operators_manifests(read, patch):
    assert read(SYSTEM, OPERATOR, patch, RELEASE)[VERSION] == b"version"


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ({"release-manifests/.wh.a.yaml": b""}, without(A)),
        ({A: FOLDER}, without(A)),
        ({A: b"a", "release-manifests/.wh.a.yaml": b""}, WHOLE),
        ({".wh.manifests": b""}, without(VERSION)),
        ({"manifests": b"now a file"}, without(VERSION)),
        ({"manifests": FOLDER, "other/.wh..wh..opq": b""}, WHOLE),
        ({**INDEX, B: b"b", "release-manifests/.wh..wh..opq": b""}, without(A)),
        ({**INDEX, B: b"b", ".wh..wh..opq": b""}, without(A, VERSION)),
    ],
)
def test_whiteouts_remove_only_what_lies_below(read, top, expected):
    assert read(OPERATOR, RELEASE, top) == expected


def test_a_removed_file_can_be_added_again(read):
    assert read(OPERATOR, RELEASE, {"release-manifests/.wh.a.yaml": b""}, {A: b"2"})[A] == b"2"


def test_only_flat_manifests_of_the_two_folders_count(read):
    others = ["release-manifests/d/c.yaml", f"{A}-merge-patch", "x/manifests/c.yaml", "c.yaml"]
    assert read(OPERATOR, {**RELEASE, **dict.fromkeys(others, b"")}) == WHOLE


@pytest.mark.parametrize("prefix", ["./", "/", "../"])
def test_path_prefixes_make_no_difference(read, prefix):
    assert read(OPERATOR, {prefix + path: data for path, data in RELEASE.items()}) == WHOLE


def test_a_name_that_is_not_utf8_can_still_be_stored(read):
    assert "manifests/\\xff.yaml" in read(OPERATOR, {**RELEASE, "manifests/\udcff.yaml": b""})


def test_a_symlink_sees_the_final_file_and_a_hard_link_its_own_layers(read):
    links = {"manifests/soft.yaml": symlink(f"../{A}"), "manifests/hard.yaml": hardlink(A)}
    files = read(OPERATOR, {**RELEASE, **links}, {A: b"new"})
    assert (files["manifests/soft.yaml"], files["manifests/hard.yaml"]) == (b"new", b"a")


@pytest.mark.parametrize(
    "top",
    [{A: symlink("/etc/os-release")}, {A: symlink("a.yaml")}, {"manifests": symlink("elsewhere")}],
)
def test_a_link_that_cannot_be_followed_makes_the_image_unreadable(read, top):
    with pytest.raises(BadInput, match="is a link"):
        read(SYSTEM, OPERATOR, RELEASE, top)


@pytest.mark.parametrize(
    "pack",
    [
        bytes,
        zstandard.compress,
        lambda data: zstandard.compress(data[:700]) + zstandard.compress(data[700:]),
        lambda data: b"\x50\x2a\x4d\x18\0\0\0\0" + zstandard.compress(data),
        lambda data: gzip.compress(data[:700]) + gzip.compress(data[700:]),
        lambda data: gzip.compress(data[: 8 * 512]),
    ],
    ids=["plain", "zstd", "zstd frames", "zstd skippable", "gzip members", "no end mark"],
)
def test_every_packing_of_a_layer_is_read(read, pack):
    assert read(OPERATOR, pack(tar(RELEASE)), b"", {}) == WHOLE


def huge_header():
    header = tarfile.TarInfo("pax")
    header.type, header.size = tarfile.XHDTYPE, 2**32
    return header.tobuf()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a tar",
        lambda data: gzip.compress(data)[:-9],
        lambda data: zstandard.compress(data)[:-9],
        lambda data: zstandard.compress(data[: 6 * 512]),
        lambda data: gzip.compress(data[: 6 * 512] + b"?" * 512 + data[7 * 512 :]),
        lambda data: gzip.compress(data[: 6 * 512] + bytes(512) + data[6 * 512 :]),
        lambda data: huge_header() + data,
    ],
    ids=["text", "cut gzip", "cut zstd", "lost frame", "bad header", "blank header", "huge header"],
)
def test_a_damaged_layer_with_the_right_digest_is_final(read, damage):
    with pytest.raises(BadInput, match=r"layer sha256:\w+: it is damaged"):
        read(OPERATOR, damage(tar(RELEASE)))


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("FILE_BYTES", 50),
        ("TOTAL_BYTES", 50),
        ("FILES", 4),
        ("LAYERS", 1),
        ("LAYER_BYTES", 50),
        ("UNPACKED_BYTES", 2000),
        ("TAR_ENTRIES", 3),
        ("DOCUMENT_BYTES", 50),
    ],
)
def test_an_image_over_a_limit_is_final(read, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(BadInput, match=f"limit of {value}"):
        read(OPERATOR, RELEASE)


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
def test_a_large_binary_is_not_held_in_memory(layout, repository, pack):
    operator = pack(tar({**OPERATOR, "usr/bin/cluster-version-operator": bytes(32 * limits.MIB)}))
    digest = add_image(layout, operator, RELEASE)["digest"]
    tracemalloc.start()
    try:
        files = contents(repository.read(digest))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert files == WHOLE
    assert peak < 4 * limits.MIB


def test_a_shared_layer_is_fetched_once_while_old_ones_are_forgotten(read, fetches):
    for build in [*range(12), 0]:
        assert read(OPERATOR, {**RELEASE, A: b"%d" % build})[A] == b"%d" % build
    assert (fetches(OPERATOR), fetches({**RELEASE, A: b"0"})) == (1, 2)


def test_a_patch_does_not_leak_into_remembered_layers(read):
    read(OPERATOR, RELEASE, {A: b"new", "manifests/.wh.version.yaml": b""})
    assert read(OPERATOR, RELEASE) == WHOLE

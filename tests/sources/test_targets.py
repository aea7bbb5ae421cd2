import io
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from crdtrack.model.errors import BadInput, NotFound
from crdtrack.sources import limits
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.targets import read_target
from tests.sources.samples import INDEX, RELEASE, WHOLE, add_image, add_list, contents


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _no_network(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("a host was looked up"))


def write(*paths, data=b"x"):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def test_a_named_file_is_read_whatever_its_suffix():
    write("crd.txt", data=b"\xff raw")
    manifests = read_target("crd.txt")
    assert (contents(manifests), manifests.image) == ({"crd.txt": b"\xff raw"}, None)


def test_a_dash_reads_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"kind: X")))
    assert contents(read_target("-")) == {"<stdin>": b"kind: X"}


def test_a_folder_gives_its_manifests_in_order_without_hidden_folders():
    wanted = ["d/a/z.JSON", "d/b.yml", "d/c.yaml/e.Yaml"]
    write(*reversed(wanted), "d/.git/x.yaml", "d/notes.md", "d/x.yaml-merge-patch")
    assert list(contents(read_target("d"))) == wanted


def test_a_hidden_folder_is_read_when_it_is_the_target():
    write(".crds/a.yaml")
    assert list(contents(read_target(".crds"))) == [".crds/a.yaml"]


def test_linked_folders_are_followed_once():
    write("d/a.yaml", "elsewhere/b.yaml")
    Path("d/loop").symlink_to(".")
    Path("d/more").symlink_to("../elsewhere")
    assert list(contents(read_target("d"))) == ["d/a.yaml", "d/more/b.yaml"]


def test_unreadable_files_in_a_folder_do_not_hide_the_rest(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    write("d/good.yaml")
    write("d/large.yaml", data=b"x" * 11)
    Path("d/dangling.yaml").symlink_to("nowhere")
    Path("d/ring.yaml").symlink_to("ring.yaml")
    os.mkfifo("d/pipe.yaml")
    assert {file.path: file.problem for file in read_target("d").files} == {
        "d/dangling.yaml": "no such file or directory",
        "d/good.yaml": None,
        "d/large.yaml": "it is larger than the limit of 10 bytes",
        "d/pipe.yaml": "it is not a regular file",
        "d/ring.yaml": "too many levels of symbolic links",
    }


def test_a_folder_that_cannot_be_listed_is_reported(monkeypatch):
    def scandir(path, real=os.scandir):
        if path == Path("d/locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    write("d/locked/a.yaml", "d/z.yaml")
    monkeypatch.setattr(os, "scandir", scandir)
    assert [file.problem for file in read_target("d").files] == ["permission denied", None]
    with pytest.raises(BadInput, match="cannot read d/locked: permission denied"):
        read_target("d/locked")


@pytest.mark.parametrize("limit", ["FILES", "TOTAL_BYTES"])
def test_a_folder_over_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    write("d/a.yaml", "d/b.yaml")
    with pytest.raises(BadInput, match="limit of 1"):
        read_target("d")


def test_an_extracted_release_is_known_as_its_image_is():
    for path, data in INDEX.items():
        write(path, data=data)
    write("release-manifests/0000_70_dns-operator_00-crd.yaml")
    manifests = read_target("release-manifests")
    assert (manifests.image.version, str(manifests.image.kubernetes)) == ("4.20.0", "1.33.0")
    assert [file.operator for file in manifests.files] == ["dns"]


@pytest.mark.usefixtures("_no_network")
@pytest.mark.parametrize(
    "target",
    [
        "config/crd/foo.yaml",
        "config/crd",
        "config/crd:v1",
        "./crds/a:b",
        "../crds/a:b",
        "/crds/a:b",
        "crds.d/foo.yaml",
        "crds.d/foo.yaml:12",
        "crds.d/backup-10:30.yaml",
        "crds.d/bases",
        "v1.2/crds:old",
        "foo.yaml",
        "gone.tar.gz",
        "nul\0.yaml",
    ],
)
def test_a_mistyped_path_never_reaches_the_network(target):
    Path("v1.2").mkdir()
    with pytest.raises(NotFound, match="no such file"):
        read_target(target)


@pytest.mark.usefixtures("_no_network")
@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("", "the target is empty"),
        ("git:repo", "it names no ref"),
        ("docker://127.0.0.1:1/ocp/release", "needs :TAG or @DIGEST"),
        ("docker://ocp/release:1", "not a repository"),
        ("127.0.0.1:1/ocp/release@sha256:abc", "64 hexadecimal digits"),
        ("127.0.0.1:1/ocp/release:a?b", "a tag has only"),
        ("me:hunter2@127.0.0.1:1/ocp/release:1", "^a repository's name cannot hold a password"),
    ],
)
def test_a_malformed_or_unsupported_target_says_so(target, message):
    with pytest.raises(BadInput, match=message):
        read_target(target)


@pytest.mark.parametrize(
    "form",
    [
        "oci:{layout}",
        "oci:{layout}:4.20.0",
        "oci:{layout}@{digest}",
        "{repository}:4.20.0",
        "{repository}@{digest}",
        "{repository}:moved@{digest}",
        "docker://{repository}:4.20.0",
    ],
)
def test_every_form_of_image_name_is_read(form, layout, registry, digest):
    target = form.format(layout=layout, repository=registry.repository, digest=digest)
    manifests = read_target(target)
    assert (contents(manifests), manifests.image.digest) == (WHOLE, digest)


def test_a_layout_is_read_for_the_architecture_that_is_asked_for(layout):
    images = {
        f"linux/{name}": add_image(layout, RELEASE, {name: b""}) for name in ("amd64", "arm64")
    }
    add_list(layout, images)
    image = read_target(f"oci:{layout}:4.20.0", RegistryAccess(architecture="arm64")).image
    assert image.digest == images["linux/arm64"]["digest"]


def test_a_layout_of_several_images_needs_a_tag(layout, digest):
    add_image(layout, INDEX, tag="other")
    with pytest.raises(BadInput, match="holds 2 images, so name one"):
        read_target(f"oci:{layout}")


def test_a_layout_named_as_a_folder_says_how_to_name_it(digest):
    with pytest.raises(BadInput, match="oci:layout:TAG"):
        read_target("layout")


def test_files_and_folders_load_no_heavy_library():
    write("d/a.yaml")
    script = (
        "import sys; from crdtrack.sources.targets import read_target;"
        "read_target('d'); read_target('d/a.yaml');"
        "print(*{'requests', 'zstandard', 'tarfile'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []

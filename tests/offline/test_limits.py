"""Input past a limit is refused in one line, by a process that has little memory and time."""

import gzip
import resource
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from crdtrack.demo import dumps
from crdtrack.demo.images import tag_image, tar_of, write_image
from crdtrack.sources import limits
from crdtrack.sources.targets import read_target
from tests.support.cluster import AT_OLD, day, operator
from tests.support.crds import as_yaml, v1
from tests.support.set_up_costs import variants
from tests.support.targets import image, write

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

GIB = 1024 * limits.MIB
CRD = b'{"kind": "CustomResourceDefinition", "metadata": {"name": "a.b.c"}, "items": ['


def empty_objects(number=20_000_000, head=CRD):
    return head + b"{}," * number + b"{}]}"


def declaring(name, size):
    """The start of a tar stream. Unpacking the rest would end in "damaged", not in a limit."""
    header = tarfile.TarInfo(name)
    header.size = size
    return header.tobuf(tarfile.GNU_FORMAT) + bytes(4096)


def layer(data):
    tag_image(Path("layout"), "a", write_image(Path("layout"), {}, None, [data]))
    return "oci:layout:a"


def many_files():
    for number in range(5):
        write(f"folder/{number}.json", empty_objects(900_000 + number))
    return "folder"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (500 * 10**6,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (8, 8))


def assert_refused(*arguments, stdin=None):
    command = [sys.executable, "-m", "crdtrack", *arguments]
    run = subprocess.run(
        command, stdin=stdin, preexec_fn=cap, capture_output=True, text=True, check=False
    )
    said = [line for line in (run.stdout + run.stderr).splitlines() if "the limit of" in line]
    assert (run.returncode, len(said), "Traceback" in run.stderr) == (2, 1, False), run.stderr


@pytest.mark.parametrize(
    "target",
    [
        pytest.param(lambda: write("a.json", empty_objects()), id="json"),
        pytest.param(
            lambda: write("a.yaml", b"spec:\n properties:\n" + b"  - a: {}\n" * 3_900_000),
            id="yaml",
        ),
        pytest.param(lambda: write("a.yaml", b"---\n" * 3_000_000), id="documents"),
        pytest.param(lambda: write("a.json", b"{}" + b" 1" * 20_000_000), id="json stream"),
        pytest.param(
            lambda: write("a.json", empty_objects(head=b'{"schema": "olm.package", "a": [')) + "#a",
            id="catalog",
        ),
        pytest.param(many_files, id="folder"),
        pytest.param(lambda: write("a.tar", tar_of({"a.json": empty_objects()})), id="archive"),
        pytest.param(lambda: write("a.tgz", gzip.compress(declaring("a.log", 4 * GIB))), id="log"),
        pytest.param(
            lambda: write("a.tgz", gzip.compress(declaring("a.yaml", GIB))), id="manifest"
        ),
        pytest.param(lambda: layer(declaring("usr/bin/a", 9 * GIB)), id="layer"),
        pytest.param(
            lambda: image({"image-references": empty_objects(3_000_000), "a.yaml": b""}), id="index"
        ),
    ],
)
def test_a_target_past_a_limit_is_refused(target):
    assert_refused("check", target())


@pytest.mark.parametrize(
    "command", variants("check", "advisory import", "expectation add", "build upload a")
)
def test_endless_standard_input_is_refused(command):
    with Path("/dev/zero").open("rb") as endless:
        assert_refused(*command.split(), "-", stdin=endless)


def test_an_erratum_of_too_many_values_is_refused():
    assert_refused("advisory", "import", write("erratum.json", empty_objects()))


@pytest.mark.parametrize("is_gathered", [True, False])
def test_a_must_gather_is_not_limited_by_its_other_objects(monkeypatch, is_gathered):
    monkeypatch.setattr(limits, "TOTAL_BYTES", 100_000)
    write(
        "all/crds.yaml",
        dumps.dump(AT_OLD, *operator(v1(), day(2))) if is_gathered else as_yaml(v1()),
    )
    pods = write(
        "all/namespaces/a/core/pods.yaml", b"# Many pods.\n" * (10_000 if is_gathered else 1)
    )
    found = read_target("all")
    assert (found.image is not None, pods in [f.path for f in found.files]) == (
        is_gathered,
        not is_gathered,
    )

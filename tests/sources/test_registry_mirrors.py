"""Pulling from another place than an image's name says."""

from contextlib import closing

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.images.names import RepositoryName, mirror_of, parse_mirror
from crdtrack.sources.repositories import open_registry
from tests.sources.samples import INDEX, WHOLE, add_image, add_list, contents
from tests.support.crds import NAME as CRD
from tests.support.crds import as_yaml, root, v1
from tests.support.registry import FakeRegistry

NAME = RepositoryName.parse("a.test/ocp/release")


@pytest.mark.parametrize(
    ("mirrors", "expected"),
    [
        ({"a.test": "m.test"}, "m.test/ocp/release"),
        ({"a.test": "m.test", "a.test/ocp": "n.test:5000/x/y"}, "n.test:5000/x/y/release"),
        ({"a.test/ocp/release": "m.test/r", "a.test/ocp": "n.test"}, "m.test/r"),
        ({"docker://A.test/ocp/": "m.test/"}, "m.test/release"),
        ({"a.test/oc": "m.test", "a.tes": "m.test", "a.test:5000": "m.test"}, "None"),
    ],
)
def test_the_longest_prefix_of_whole_parts_wins(mirrors, expected):
    assert str(mirror_of(NAME, mirrors.items())) == expected


@pytest.mark.parametrize("mirror", ["m.test", "https://m.test/r", "qe:hunter2@m.test/r"])
def test_a_mirror_that_gives_no_repository_condemns_no_image(mirror):
    with pytest.raises(Unreachable, match="does not give a name of the form") as raised:
        mirror_of(NAME, [(str(NAME), mirror)])
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("prefix", ["https://a.test", "*.test", "a.test/ocp/release:1", "ocp"])
def test_a_prefix_that_could_never_match_is_not_passed_over(prefix):
    with pytest.raises(Unreachable, match="must be HOST or HOST/PATH"):
        mirror_of(NAME, [(prefix, "m.test")])


def test_a_mirror_is_written_as_from_equals_to():
    assert parse_mirror("a.test/ocp/ = docker://m.test:5000") == ("a.test/ocp", "m.test:5000")
    for text in ("a.test", "a.test=", "ocp=m.test", "a.test=m.test/r:1", "a.test=https://m.test"):
        with pytest.raises(BadInput, match="a mirror is FROM=TO"):
            parse_mirror(text)


def test_only_the_mirror_is_asked_and_with_its_own_login(layout, digest, registry, pull_secret):
    with FakeRegistry(layout) as mirror:
        mirror.login = ("bearer", "mirror:word")
        secret = pull_secret({registry.host: "origin:word", mirror.host: "mirror:word"})
        access = RegistryAccess(secret, mirrors=((f"{registry.host}/far", f"{mirror.host}/ocp"),))
        with closing(open_registry(f"{registry.host}/far/release", access)) as repository:
            assert contents(repository.read_tag("4.20.0")) == WHOLE
            assert repository.reference(digest) == f"{registry.host}/far/release@{digest}"
            with pytest.raises(NotFound, match=f"at its mirror {mirror.repository}, .*no such tag"):
                repository.digest("4.21.0")
    assert registry.requests == []


def test_check_takes_a_mirror_and_an_architecture(layout, registry):
    arm = add_image(layout, {**INDEX, "release-manifests/a.yaml": as_yaml(v1(root()))}, tag="arm")
    add_list(layout, {"linux/amd64": add_image(layout, INDEX, tag="amd"), "linux/arm64": arm})
    far = f"{registry.host}/far"
    options = ["--mirror", f"{far}={registry.host}/ocp", "--architecture", "arm64", "-v"]

    result = CliRunner().invoke(main, ["check", f"{far}/release:4.20.0", *options])

    assert (result.exit_code, CRD in result.stdout) == (0, True)

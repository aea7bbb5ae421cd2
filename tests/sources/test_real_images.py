"""The real docker-registry, holding the real release images."""

import json
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import PurePath

import pytest

from crdtrack.model.errors import NotFound, Unreachable
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.repositories import open_layout, open_registry
from crdtrack.sources.targets import read_target
from tests.sources.samples import WHOLE, contents
from tests.support.docker_registry import (
    BCRYPT_LOGIN,
    CRD_FILES_AND_KUBERNETES,
    DockerRegistry,
    unpack_payloads,
)

pytestmark = pytest.mark.server

MULTI = "4.20.0-0.nightly-multi-2026-07-20-061500"
CI = "4.3.0-0.ci-2019-11-15-040751"


@pytest.fixture(scope="module")
def payloads(shared, tmp_path_factory):
    return unpack_payloads(shared, tmp_path_factory.mktemp("payloads"))


@pytest.fixture(scope="module")
def registry(payloads, tmp_path_factory):
    with DockerRegistry(tmp_path_factory.mktemp("registry")) as registry:
        for tag in CRD_FILES_AND_KUBERNETES:
            registry.push(payloads, tag)
        yield registry


def crd_files(manifests):
    kind = re.compile(rb"^kind: CustomResourceDefinition", re.MULTILINE)
    return [file for file in manifests.files if kind.search(file.data)]


def blobs_fetched(registry):
    return [path.rpartition("/")[2] for path, _ in registry.downloads() if "/blobs/" in path]


@pytest.mark.parametrize("tag", CRD_FILES_AND_KUBERNETES)
def test_a_real_image_is_read_whole_from_its_top_two_layers(registry, payloads, tag):
    registry.downloads()
    manifests = read_target(f"{registry.repository}:{tag}")
    image = manifests.image
    assert (len(crd_files(manifests)), str(image.kubernetes)) == CRD_FILES_AND_KUBERNETES[tag]
    assert (image.version, image.list_digest is not None) == (tag, tag == MULTI)
    assert manifests == read_target(f"oci:{payloads}:{tag}")

    manifest = json.loads((payloads / "blobs" / image.digest.replace(":", "/")).read_bytes())
    _base, operator, release = (layer["digest"] for layer in manifest["layers"])
    assert blobs_fetched(registry) == [manifest["config"]["digest"], release, operator]


def test_the_registry_lists_the_tags_and_digests_of_the_layout(repository, payloads):
    layout = open_layout(payloads)
    digests = {tag: repository.digest(tag) for tag in repository.tags()}
    assert digests == {tag: layout.digest(tag) for tag in CRD_FILES_AND_KUBERNETES}


def test_real_builds_share_the_operators_layer(registry, repository):
    repository.read(repository.digest(CI))
    registry.downloads()
    repository.read(repository.digest("4.3.0-0.nightly-2019-11-19-122017"))
    assert len(blobs_fetched(registry)) == len(["config", "release layer"])


def test_real_crds_have_the_names_of_their_cluster_operators(repository):
    owners = {file.operator for file in crd_files(repository.read(repository.digest(CI)))}
    controllers = {"kube-controller-manager", "openshift-controller-manager"}
    assert owners == {"dns", "ingress", "version", *controllers}


def test_what_oc_extracts_is_read_as_the_image_is(registry, tmp_path):
    if not shutil.which("oc"):
        pytest.skip("oc is not on PATH")
    target = f"{registry.repository}:{CI}"
    command = ["oc", "adm", "release", "extract", "--insecure", f"--to={tmp_path}", target]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    extracted, pulled = read_target(str(tmp_path)), read_target(target)

    def payload(manifests):
        files = (file for file in manifests.files if not file.path.startswith("manifests/"))
        owned = {PurePath(file.path).name: file.operator for file in files}
        return manifests.image.version, manifests.image.kubernetes, owned

    assert payload(extracted) == payload(pulled)


def test_a_pruned_build_is_not_found_and_a_dead_registry_is_unreachable(tmp_path, layout, digest):
    with DockerRegistry(tmp_path) as registry:
        registry.push(layout, "4.20.0")
        with closing(open_registry(registry.repository, RegistryAccess())) as repository:
            assert contents(repository.read(digest)) == WHOLE
            registry.delete("4.20.0")
            assert repository.tags() == []
            with pytest.raises(NotFound):
                repository.read(digest)
            registry.stop()
            with pytest.raises(Unreachable, match="refused the connection"):
                repository.read(digest)


def test_a_registry_with_tls_and_a_password_is_read(
    tmp_path, layout, digest, certificate, pull_secret
):
    with DockerRegistry(tmp_path, certificate, BCRYPT_LOGIN) as registry:
        registry.push(layout, "4.20.0")
        target = f"{registry.repository}:4.20.0"
        secret = pull_secret({registry.host: "qe:s3cret-word"})
        assert contents(read_target(target, RegistryAccess(secret, certificate[0]))) == WHOLE
        with pytest.raises(Unreachable, match="wants a login"):
            read_target(target, RegistryAccess(ca_file=certificate[0]))

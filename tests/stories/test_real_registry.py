"""The service on the real release images, in a real registry with TLS and a password."""

import json

import pytest

from crdtrack.history.views.builds import list_builds
from crdtrack.history.views.results import list_results
from tests.support.controller import FakeController, json_reply
from tests.support.docker_registry import (
    BCRYPT_LOGIN,
    CRD_FILES_AND_KUBERNETES,
    DockerRegistry,
    unpack_payloads,
)
from tests.support.logins import write_certificate, write_pull_secret
from tests.support.world import QE, stream

pytestmark = pytest.mark.server

OCM = "openshiftcontrollermanagers.operator.openshift.io"
OPERATORS_OWN = {"clusterversions.config.openshift.io", "clusteroperators.config.openshift.io"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("real-registry")


@pytest.fixture(scope="module")
def registry(shared, folder):
    payloads = unpack_payloads(shared, folder)
    with DockerRegistry(folder, write_certificate(folder), BCRYPT_LOGIN) as registry:
        for tag in CRD_FILES_AND_KUBERNETES:
            registry.push(payloads, tag)
        write_pull_secret(folder / "pull-secret", {registry.host: ":".join(BCRYPT_LOGIN[:2])})
        yield registry


@pytest.fixture
def access(folder, registry):
    return {"auth_file": str(folder / "pull-secret"), "ca_file": str(folder / "cert.pem")}


def test_every_real_image_is_scanned_with_all_its_crds(world, registry, access):
    streams = {}
    for tag in CRD_FILES_AND_KUBERNETES:
        name = tag.rsplit("-", 4)[0]
        source = {"repository": registry.repository, "tags": f"{name}-2*"}
        kind, release = "ci" if name.endswith("ci") else "nightly", name.partition(".0-")[0]
        streams[name] = stream(kind, release, name=name, layout=None, registry=source)
    for lacking, message in (("ca_file", "is not trusted"), ("auth_file", "wants a login")):
        world.configure(streams=[*streams.values()][:1], registries=access | {lacking: None})
        (problem,) = world.sync().problems
        assert message in problem
    world.configure(streams=[*streams.values()], registries=access)

    assert world.sync().problems == []

    found = {}
    for build in list_builds(world.service, QE).builds:
        results = list_results(
            world.service, QE, build=build.name, check="explain", limit=1000
        ).results
        found[build.name] = len({result.file for result in results}), build.kubernetes
        assert {r.crd for r in results if r.file.startswith("manifests/")} >= OPERATORS_OWN
    assert found == CRD_FILES_AND_KUBERNETES


def test_the_example_controller_leads_through_a_mirror_to_the_real_images(
    world, shared, registry, access
):
    def example(name):
        return json.loads((shared / f"releases/controller/{name}.json").read_bytes())

    old, fixed = "4.3.0-0.nightly-2019-11-13-233341", "4.3.0-0.nightly-2019-11-19-122017"
    tags, changelog = (
        example("tags-nightly-before-fix"),
        example("release-nightly")["changeLogJson"],
    )

    def answer(request):
        if request.path.endswith("/tags"):
            return json_reply(tags)
        return json_reply(changelog) if f"from={old}&to={fixed}" in request.path else None

    with FakeController() as controller:
        controller.intercept = answer
        world.configure(
            streams=[stream("nightly", layout=None, controller={"url": controller.url})],
            registries=access | {"mirrors": {"registry.example.test": registry.host}},
        )
        tally = world.sync()
        assert (len(tally.scanned), tally.scanned[-1], tally.problems) == (3, old, [])
        bug = world.linked_bug(OCM)
        fix = "https://github.com/openshift/cluster-openshift-controller-manager-operator/pull/132"
        world.person.update(bug, see_also=[fix])

        tags = example("tags-nightly-after-fix")
        tally = world.sync()
        assert (tally.scanned, tally.verified) == ([fixed], [])
        assert f"{fix}: reached {fixed}" in world.run("bug", "show", bug).stdout

        tags["tags"][0]["phase"] = "Accepted"
        assert world.sync().verified == [bug]

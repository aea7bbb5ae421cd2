"""Bug 1817080: a layered product's bundle has a CRD with no root type, and the next does not."""

import shlex

import pytest

from crdtrack.demo.images import write_bundle_image
from tests.support.crds import NAME, as_yaml, root, v1beta1
from tests.support.docker_registry import DockerRegistry
from tests.support.registry import FakeRegistry
from tests.support.world import good, nightly, running_world, stream

PRODUCT = "Container Native Virtualization (CNV)"
PACKAGE = "node-maintenance-operator"
MAINTENANCES = "nodemaintenances.nodemaintenance.kubevirt.io"
ADVISORY = "RHSA-2020:3194"


@pytest.fixture
def world(tmp_path):
    with running_world(tmp_path, products={PRODUCT: ["2.4.0"]}) as world:
        yield world


def play(world, repository, publish, crd, before, after):
    bundles = {"name": "cnv-2.4", "product": "cnv", "release": "2.4", "kind": "stable"}
    bundles |= {"kubernetes": "1.18.8", "registry": {"repository": repository, "tags": "v2.4.*"}}
    world.configure(streams=[stream("nightly"), bundles])
    world.configure_bugzilla(products={"cnv": PRODUCT})
    world.publish(nightly(1), good())

    def ships(version, data):
        write_bundle_image(world.layout, PACKAGE, version, {"crd.yaml": data}, tag=f"v{version}")
        publish(f"v{version}")
        assert world.run("sync").status == 0

    ships("2.4.0-1", before)
    failure = world.failure(crd, "structural", "cnv/2.4")
    assert (failure.product, failure.operator, failure.state) == ("cnv", PACKAGE, "open")

    bug = world.person.file("The CRD is not structural", product=PRODUCT, target="2.4.0")
    astray = world.person.file("The same, in the wrong product")
    for each in (bug, astray):
        world.person.update(each, status="ON_QA")
        assert world.run("bug", "link", each, "--crd", crd, "--check", "structural").status == 0
    assert world.run("advisory", "create", ADVISORY, "--release", "2.4", "--bug", bug).status == 0
    assert world.run("advisory", "status", ADVISORY).status == 1

    ships("2.4.0-2", after)
    assert (world.status(bug), world.status(astray)) == ("VERIFIED", "ON_QA")
    (comment,) = world.person.comments(bug)
    assert all(text in comment for text in ("v2.4.0-1", "Verified in v2.4.0-2", "type"))
    commands = [line.partition("$ crdtrack ")[2] for line in comment.splitlines() if "$ " in line]
    assert sorted(world.run(*shlex.split(command)).status for command in commands) == [0, 1]
    assert world.run("advisory", "status", ADVISORY).status == 0


def test_a_bundle_of_another_product_ends_in_verified(world):
    before, after = as_yaml(v1beta1(root(type=None))), as_yaml(v1beta1(root()))

    with FakeRegistry(world.layout) as registry:
        play(world, registry.repository, lambda tag: None, NAME, before, after)


@pytest.mark.server
def test_the_real_crds_in_a_real_registry_end_in_verified(world, shared, tmp_path):
    case = shared / "cases/non-structural"
    before, after = ((case / name).read_bytes() for name in ("before.yaml", "after.yaml"))

    with DockerRegistry(tmp_path) as registry:

        def push(tag):
            registry.push(world.layout, tag)

        play(world, registry.repository, push, MAINTENANCES, before, after)

"""A stream on the real docker-registry, which breaks, prunes and moves tags."""

import json
from dataclasses import replace

import pytest

from crdtrack.history.views.builds import list_builds
from crdtrack.history.views.results import list_results
from tests.support.crds import as_yaml
from tests.support.docker_registry import DockerRegistry, Gateway
from tests.support.world import GADGETS, QE, bad, good, nightly, stream

pytestmark = pytest.mark.server


@pytest.fixture
def registry(tmp_path):
    with DockerRegistry(tmp_path) as registry:
        yield registry


@pytest.fixture
def gateway(world, registry):
    with Gateway(registry) as gateway:
        source = {"repository": f"{gateway.host}/ocp/release"}
        world.configure(streams=[stream("nightly", layout=None, registry=source)])
        yield gateway


@pytest.fixture
def push(world, registry, gateway):
    def push(day, *crds, **options):
        world.publish(nightly(day), *crds, **options)
        return registry.push(world.layout, nightly(day))

    return push


def builds(world):
    return [(build.name, build.state) for build in list_builds(world.service, QE).builds]


def cut_the_download(registry, gateway, layer):
    gateway.intercept = lambda r: replace(gateway.serve(r), cut=True) if layer in r.path else None
    return lambda: None


def spoil_the_stored_layer(registry, gateway, layer):
    """The byte is gzip's timestamp, so nothing but the digest can tell."""
    file = registry.stored(layer)
    data = file.read_bytes()
    file.write_bytes(data[:4] + bytes([data[4] ^ 1]) + data[5:])
    return lambda: file.write_bytes(data)


def kill_the_registry(registry, gateway, layer):
    gateway.intercept = lambda request: registry.stop() if layer in request.path else None
    return registry.start


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (cut_the_download, "was cut short"),
        (spoil_the_stored_layer, "does not match its digest"),
        (kill_the_registry, "the connection to 127.0.0.1"),
    ],
)
def test_a_fault_in_the_second_layer_leaves_no_half_build_and_the_next_poll_recovers(
    world, registry, gateway, push, fault, message
):
    push(1, bad())
    world.sync()
    bug = world.linked_bug()
    # The top layer, which arrives whole, would verify the bug. The one below holds a regression.
    digest = push(2, good(), base_files={"gadgets.yaml": as_yaml(bad(name=GADGETS))})
    *_, below, top = (
        e["digest"] for e in json.loads(registry.stored(digest).read_bytes())["layers"]
    )
    mend = fault(registry, gateway, below)

    (problem,) = world.sync().problems

    assert message in problem
    assert any(top in request.path for request in gateway.requests)
    assert builds(world) == [(nightly(2), "pending"), (nightly(1), "scanned")]
    assert list_results(world.service, QE, build=nightly(2)).results == []
    assert (world.status(bug), world.sent()) == ("ON_QA", [])

    gateway.intercept = None
    mend()
    tally = world.sync()

    assert (tally.scanned, tally.verified, tally.problems) == ([nightly(2)], [bug], [])
    assert world.failure(GADGETS).regression


def test_a_pruned_tag_is_normal_before_its_scan_and_after(world, registry, gateway, push):
    push(1, bad())
    doomed = push(2, good())
    gateway.intercept = lambda r: registry.delete(nightly(2)) if doomed in r.path else None
    assert world.sync().problems == []

    registry.delete(nightly(1))
    assert world.sync().problems == []

    assert builds(world) == [(nightly(2), "pruned"), (nightly(1), "scanned")]
    assert world.failure().state == "open"


def test_a_moved_tag_is_a_new_build(world, push):
    first = push(1, good())
    world.sync()
    second = push(1, bad())

    assert world.sync().scanned == [nightly(1)]

    assert [build.digest for build in list_builds(world.service, QE).builds] == [second, first]
    assert [message["digest"] for message in world.sent("build.regressed")] == [second]
    assert world.sync().scanned == []

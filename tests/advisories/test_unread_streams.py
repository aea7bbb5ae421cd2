"""A stream that never had builds makes no advisory unknown, unless its builds are the newest."""

import pytest

from tests.support.registry import FakeRegistry, Reply
from tests.support.world import bad, build_name, good, nightly, stream


@pytest.fixture
def registry(world):
    with FakeRegistry(world.layout) as registry:
        yield registry


def on(registry, kind, tags):
    return stream(kind, layout=None, registry={"repository": registry.repository, "tags": tags})


@pytest.mark.parametrize("kind", ["stable", "ci"])
@pytest.mark.parametrize("past", ["never polled", "never read", "empty, then down"])
def test_it_leaves_an_advisory_with_an_old_failure_ready(world, registry, kind, past):
    world.arrives(nightly(1), bad())
    world.advisory()
    world.configure(streams=[stream("nightly"), on(registry, kind, "4.3.?")])
    if past == "empty, then down":
        world.sync()
        world.wait(days=30)
    registry.status = 404
    if past != "never polled":
        assert world.sync().problems

    assert world.readiness().readiness == "ready"


def test_one_that_lists_its_first_build_and_cannot_locate_it_is_in_doubt(world, registry):
    world.configure(streams=[stream("nightly"), on(registry, "stable", "4.3.?")])
    world.publish(nightly(1), good())
    world.publish("4.3.0", bad())
    registry.intercept = lambda request: Reply(403) if "/manifests/" in request.path else None
    world.sync()
    world.advisory()

    assert world.readiness().readiness == "unknown"


def test_a_stable_build_is_not_ready_while_the_nightlies_were_never_read(world, registry):
    stable = stream("stable", layout={"path": "images", "tags": "4.3.?"})
    world.configure(streams=[on(registry, "nightly", "*.nightly-*"), stable])
    world.publish("4.3.0", good())
    registry.status = 404
    world.sync()
    world.advisory()

    assert world.readiness().readiness == "unknown"


def test_it_leaves_a_release_that_passes_unaffected(world, registry):
    world.configure(
        streams=[stream("nightly", "4.2"), stream("nightly"), on(registry, "stable", "4.3.?")]
    )
    world.publish(build_name("nightly", 1, "4.2"), bad())
    world.publish(nightly(1), good())
    registry.status = 404
    world.sync()
    bug = world.linked_bug(target="4.2.0")

    assert "unaffected" in world.run("backports", bug).stdout

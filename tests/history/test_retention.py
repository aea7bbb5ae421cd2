from crdtrack.access.views import list_audit
from crdtrack.history.views.builds import list_builds, list_streams
from tests.history.test_scanning import stricter
from tests.support.world import QE, bad, ci, good, nightly, stream


def days(world):
    names = {build.name for build in list_builds(world.service, QE).builds}
    return [day for day in range(1, 31) if nightly(day) in names]


def publish(world, first, last, *crds):
    for day in range(first, last + 1):
        world.publish(nightly(day), *crds)
    return world.sync()


def test_only_builds_that_nothing_rests_on_are_pruned_and_they_stay_pruned(world, monkeypatch):
    publish(world, 1, 4, good(1))
    publish(world, 5, 8, bad())
    bug = world.linked_bug()
    assert publish(world, 9, 11, good()).verified == [bug]
    publish(world, 12, 14, good())
    failures = world.failures()
    assert days(world) == list(range(1, 15))

    world.configure(operations={"keep_builds": "30d"})
    world.sync()

    # The ends of each run, and the green build of the verification.
    assert days(world) == [1, 4, 5, 8, 9, 11, 14]
    assert (world.sync().scanned, world.failures()) == ([], failures)
    stricter(monkeypatch, "r1")
    world.sync()
    (found,) = world.failure(check="structural").streams.values()
    assert (found.first_bad, found.fixed_in) == (nightly(1), nightly(5))


def test_builds_within_the_time_are_kept(world):
    world.now.skipped = world.now().replace(2019, 11, 8, 0) - world.now()
    world.configure(operations={"keep_builds": "4d"})

    publish(world, 1, 7, good())

    assert days(world) == [1, 4, 5, 6, 7]


def test_a_stream_that_leaves_the_config_keeps_its_history_and_blocks_no_advisory(world):
    world.arrives(nightly(1), good())
    world.arrives(ci(2), bad())
    world.advisory()

    world.configure(streams=[stream("nightly")])
    world.sync()

    assert list_streams(world.service, QE).streams[1].freshness == "retired"
    assert world.failure().streams["4.3.0-0.ci"].first_bad == ci(2)
    assert world.readiness().readiness == "ready"
    assert len(list_audit(world.service, QE, action="stream.retire").entries) == 1
    assert world.failure().state == "gone"

    world.configure(streams=[stream("nightly"), stream("ci")])
    world.sync()
    assert world.failure().state == "open"

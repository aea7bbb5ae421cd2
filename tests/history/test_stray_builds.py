"""Builds that do not belong in their stream."""

import pytest

from crdtrack.model.errors import Forbidden
from crdtrack.model.people import SERVICE
from crdtrack.scheduler.actions import discard_build
from tests.support.world import QE, bad, ci, good, nightly, stream

STREAM = "4.3.0-0.nightly"


def only(world, tags):
    world.configure(streams=[stream("nightly", layout={"path": "images", "tags": tags})])


def test_a_ci_build_never_passes_for_a_nightly(world):
    only(world, "4.3*")
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()

    assert (world.arrives(ci(2), good()).scanned, world.status(bug)) == ([], "ON_QA")


def test_a_discarded_build_decides_nothing_once_its_stream_no_longer_lists_it(world):
    only(world, "4.3*")
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    world.advisory()
    stray = f"{STREAM}-arm64-2019-11-03-120000"
    world.arrives(stray, good())
    assert "it mixes" in world.run("doctor").stdout
    assert world.readiness().readiness == "ready"
    only(world, f"{STREAM}-2*")
    with pytest.raises(Forbidden):
        discard_build(world.service, QE, STREAM, stray)

    assert "pruned" in world.run("build", "discard", STREAM, stray).stdout
    world.sync()

    report = world.readiness()
    assert (report.readiness, report.build, world.failure().state) == (
        "blocked",
        nightly(2),
        "open",
    )


@pytest.mark.parametrize(
    ("day", "last_good", "first_bad"), [(1, None, 2), (2, 1, 3), (3, 1, 2)], ids=str
)
def test_history_closes_over_a_discarded_build_and_takes_it_back(world, day, last_good, first_bad):
    for number, crd in enumerate((good(), bad(), bad()), 1):
        world.arrives(nightly(number), crd)
    before = world.failure()

    discard_build(world.service, SERVICE, STREAM, nightly(day))

    span = world.failure().streams[STREAM]
    assert (span.last_good, span.first_bad) == (last_good and nightly(1), nightly(first_bad))
    assert (world.sync().scanned, world.failure()) == ([nightly(day)], before)
    assert len(world.sent("build.regressed")) == 1


def test_a_regression_is_announced_though_a_discarded_build_had_it_too(world):
    only(world, "4.3*")
    world.arrives(nightly(1), good())
    stray = f"{STREAM}-arm64-2019-11-09-120000"
    world.arrives(stray, bad())
    only(world, f"{STREAM}-2*")
    discard_build(world.service, SERVICE, STREAM, stray)

    assert world.arrives(nightly(2), bad()).sent == ["build.regressed"]


def test_a_discarded_build_that_returns_is_neither_news_nor_a_change_of_kubernetes(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    discard_build(world.service, SERVICE, STREAM, nightly(2))
    assert world.sync().sent == []

    bug = world.linked_bug()
    assert world.arrives(nightly(3), good(), kubernetes="1.33.0").verified == [bug]
    world.person.update(bug, status="ON_QA")
    world.sync()
    discard_build(world.service, SERVICE, STREAM, nightly(3))

    assert world.sync().verified == []

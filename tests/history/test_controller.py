"""A stream that follows a release controller: its tags, phases and pruning."""

import pytest

from crdtrack.history.views.builds import list_builds
from tests.support.controlled import STREAM, controlled_stream
from tests.support.world import QE, bad, good, nightly


@pytest.fixture
def controlled(world):
    with controlled_stream(world) as controlled:
        yield controlled


def builds(world):
    return {
        build.name: (build.state, build.phase) for build in list_builds(world.service, QE).builds
    }


def candidate(world):
    answer = world.readiness()
    return answer.readiness, answer.build


def test_builds_are_followed_through_their_phases_and_kept_after_pruning(world, controlled):
    controlled.publish(1, good())
    controlled.publish(2, bad(), phase="Pending")
    controlled.publish(3, bad(), phase="Failed")
    assert controlled.sync().scanned == [nightly(1)]

    controlled.set_phase(2, "Ready")
    assert controlled.sync().scanned == [nightly(2)]
    assert [message["build"] for message in world.sent("build.regressed")] == [nightly(2)]

    controlled.set_phase(2, "Rejected")
    controlled.registry.requests.clear()
    assert (controlled.sync().scanned, controlled.registry.requests) == ([], [])

    controlled.prune(1, 2)
    controlled.sync()
    assert builds(world) == {
        nightly(1): ("scanned", "Accepted"),
        nightly(2): ("scanned", "Rejected"),
    }
    history = world.failure().streams[STREAM]
    assert (history.last_good, history.first_bad) == (nightly(1), nightly(2))


def test_only_an_accepted_build_verifies_or_is_the_candidate(world, controlled):
    controlled.publish(1, bad())
    controlled.publish(2, good(), phase="Ready")
    controlled.sync()
    bug = world.linked_bug()
    world.advisory(bug)

    for phase in ("Ready", "Rejected"):
        controlled.set_phase(2, phase)
        assert controlled.sync().verified == []
        assert candidate(world) == ("blocked", nightly(1))
        assert phase in " ".join(world.unmet(bug).values())

    controlled.set_phase(2, "Accepted")
    assert controlled.sync().verified == [bug]
    assert candidate(world) == ("ready", nightly(2))

    controlled.set_phase(2, "Rejected")
    controlled.sync()
    assert candidate(world) == ("blocked", nightly(1))


def test_a_build_that_is_no_longer_accepted_does_not_verify(world, controlled):
    controlled.publish(1, bad())
    controlled.publish(2, good())
    controlled.sync()
    world.linked_bug()

    controlled.set_phase(2, "Ready")

    assert controlled.sync().verified == []


def test_other_phases_count_when_they_are_configured(world, controlled):
    controlled.configure(phases=["Accepted", "Ready"])
    controlled.publish(1, bad())
    controlled.publish(2, good(), phase="Ready")
    controlled.publish(3, good(), phase="Rejected")
    controlled.sync()
    bug = world.linked_bug()
    world.advisory(bug)

    assert controlled.sync().verified == [bug]
    assert f"Verified in {nightly(2)}" in world.person.comments(bug)[0]
    assert candidate(world) == ("ready", nightly(2))


def test_without_an_accepted_build_readiness_is_unknown(world, controlled):
    controlled.publish(1, good(), phase="Ready")
    controlled.sync()
    world.advisory()

    assert candidate(world) == ("unknown", None)


@pytest.mark.parametrize(("backfill", "days"), [(2, [11, 12]), (None, range(3, 13))])
def test_a_new_stream_backfills_oldest_first_and_in_silence(world, controlled, backfill, days):
    controlled.configure(backfill=backfill)
    for day in range(1, 13):
        controlled.publish(day, bad() if day == 12 else good())

    assert controlled.sync().scanned == [nightly(day) for day in days]

    controlled.prune(11, 12)
    assert (controlled.sync().scanned, world.sent()) == ([], [])


def test_a_pull_spec_may_come_late_have_another_tag_and_go_again(world, controlled):
    tag = f"rc_payload__{nightly(1)}"
    world.publish(tag, good())
    controlled.controller.publish(STREAM, nightly(1), "")
    assert (controlled.sync().scanned, builds(world)) == ([], {})

    controlled.controller.publish(STREAM, nightly(1), f"{controlled.registry.repository}:{tag}")
    assert controlled.sync().scanned == [nightly(1)]

    controlled.controller.publish(STREAM, nightly(1), "", "Rejected")
    controlled.sync()
    assert builds(world) == {nightly(1): ("scanned", "Rejected")}


def test_an_image_that_is_gone_is_no_problem_and_a_controller_that_is_gone_is(world, controlled):
    controlled.publish(1, good())
    controlled.publish(2, good())
    controlled.registry.delete(nightly(1))
    assert controlled.sync().scanned == [nightly(2)]

    controlled.controller.down = True
    (problem,) = world.sync().problems
    assert controlled.controller.url in problem
    assert builds(world) == {nightly(2): ("scanned", "Accepted")}

"""One sync with the clock a year ahead leaves nothing behind that holds up sound work."""

from contextlib import contextmanager
from datetime import timedelta

import pytest

from crdtrack.history.views.builds import list_builds
from crdtrack.model.messages import MessageType
from crdtrack.outbox import store as outbox
from crdtrack.scheduler.jobs import deliver
from crdtrack.scheduler.schedule import bring_jobs_forward, build_scheduler
from crdtrack.service.jobs import MOST_JOB_ATTEMPTS, is_set_aside, record_failure
from crdtrack.service.tally import Tally
from tests.support.reuse import set_up_once
from tests.support.tags import untag
from tests.support.world import QE, bad, good, nightly


@contextmanager
def clock_off(world, days=365):
    world.wait(days=days)
    yield
    world.wait(days=-days)


def dated(world, days_ago):
    return f"4.3.0-0.nightly-{world.now() - timedelta(days=days_ago):%Y-%m-%d-%H%M%S}"


@pytest.fixture
@set_up_once
def future(world):
    """Two green builds from the future, scanned after a sound one."""
    world.arrives(nightly(1), good())
    world.advisory()
    with clock_off(world):
        names = [dated(world, 2), dated(world, 1)]
        for name in names:
            world.arrives(name, good(1))
    world.sync()
    assert world.readiness().readiness == "unknown"
    return names


def test_builds_from_the_future_yield_when_their_tags_go(world, future):
    untag(world, *future)

    world.sync()

    assert (world.readiness().readiness, world.readiness().build) == ("ready", nightly(1))


def test_they_yield_to_a_sound_build_and_do_not_hide_its_regression(world, future):
    world.arrives(nightly(2), bad())

    assert (world.readiness().readiness, world.readiness().build) == ("blocked", nightly(2))
    assert [each["build"] for each in world.sent("build.regressed")] == [nightly(2)]

    world.arrives(nightly(3), good())

    assert world.readiness().readiness == "ready"


def test_they_do_not_yield_to_an_old_build_that_arrives_late(world, future):
    world.arrives("4.3.0-0.nightly-2019-10-01-120000", good())

    assert world.readiness().readiness == "unknown"


def test_a_clock_that_runs_behind_costs_no_build(world):
    world.arrives(nightly(1), good())
    world.arrives(dated(world, 1), good(1))
    with clock_off(world, days=-365):
        world.sync()

    assert {each.state for each in list_builds(world.service, QE).builds} == {"scanned"}


def test_a_bug_that_was_moved_back_then_is_verified_by_the_next_fix_alone(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    with clock_off(world):
        world.arrives(nightly(2), good())
        world.person.update(bug, status="ON_QA")
        world.sync()

    world.arrives(nightly(3), good())
    assert world.status(bug) == "ON_QA"

    world.arrives(nightly(4), good(1))
    assert world.status(bug) == "VERIFIED"


def test_a_regression_that_returned_then_can_be_waived(world):
    for day, crd in enumerate([good(), bad(), good()], 1):
        world.arrives(nightly(day), crd)
    world.advisory()
    with clock_off(world):
        world.arrives(nightly(4), bad())
    world.sync()

    world.waive()

    assert world.readiness().readiness == "ready"


@pytest.mark.parametrize("hold", ["lease", "retry", "pause"])
def test_a_message_does_not_wait_for_a_year(world, hold):
    world.arrives(nightly(1), good())
    (webhook,) = world.service.config.webhooks
    body = {"type": MessageType.WEBHOOK_TEST, "data": {"destination": "it", "asked_by": "qe"}}
    later = world.now() + timedelta(days=365)
    with world.service.database.write() as tx:
        outbox.enqueue(tx, MessageType.WEBHOOK_TEST, 1, webhook.destination, body, world.now())
        (number,) = outbox.undelivered(tx, MessageType.WEBHOOK_TEST, 1)
        if hold == "pause":
            outbox.pause_destination(tx, webhook.destination, later)
        elif (message := outbox.claim(tx, number, later)) and hold == "retry":
            outbox.put_off(tx, message, later, "down", refused=False)

    deliver(world.service, Tally(), due_only=True)

    assert len(world.sent("webhook.test")) == 1


def test_nor_does_a_job_that_was_set_aside(world):
    service = world.service
    with service.database.write() as tx:
        with clock_off(world):
            for _ in range(MOST_JOB_ATTEMPTS):
                record_failure(service, tx, "bugs", "It broke.")
            assert is_set_aside(service, tx, "bugs")

        assert not is_set_aside(service, tx, "bugs")


def test_nor_does_the_schedule(world):
    scheduler, now = build_scheduler(world.service), world.now()
    scheduler.start(paused=True)
    for job in scheduler.get_jobs():
        job.modify(next_run_time=now + timedelta(days=365))

    bring_jobs_forward(scheduler, now)

    due = [job.next_run_time for job in scheduler.get_jobs()]
    scheduler.shutdown()
    assert max(due) <= now + timedelta(days=1)

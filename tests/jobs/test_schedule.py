from crdtrack.jobs.schedule import build_scheduler
from tests.support.world import bad, good, nightly


def test_the_scheduled_jobs_alone_take_a_bug_from_red_to_verified(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug(status="MODIFIED")
    world.publish(nightly(2), good())
    world.person.update(bug, status="ON_QA")
    jobs = {job.id: job for job in build_scheduler(world.service).get_jobs()}

    for name in ("stream 4.3.0-0.nightly", "bugs", "deliver"):
        jobs[name].func(*jobs[name].args)

    assert (world.status(bug), len(world.sent("bug.verified"))) == ("VERIFIED", 1)

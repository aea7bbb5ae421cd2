"""Taking over the job of a worker that died."""

from threading import Event

import pytest
from procrastinate.jobs import Job

from crdtrack.scheduler.queue import TASK, JobQueue, Lane
from crdtrack.scheduler.workers import Workers
from crdtrack.service.jobs import DEFAULT_LANE
from tests.scheduler.test_workers import execute

pytestmark = pytest.mark.usefixtures("postgres")


def test_a_death_that_many_workers_notice_together_counts_as_one_failure(world):
    workers, failures = Workers(world.service), []
    workers.enqueue(workers.jobs["deliver"])
    (number,) = execute(world, "UPDATE procrastinate_jobs SET status = 'doing' RETURNING id")
    names = {"lock": "deliver", "queueing_lock": "deliver", "task_kwargs": {"name": "deliver"}}
    stalled = Job(id=number, queue=DEFAULT_LANE, task_name=TASK, **names)

    for _ in range(3):
        queue = JobQueue(world.service.database)
        lane = Lane(queue, DEFAULT_LANE, 1, workers.run, lambda _, n: failures.append(n), Event())
        lane.take_over(stalled)

    assert failures == ["deliver"]
    assert execute(world, "SELECT status::text FROM procrastinate_jobs") == ["todo"]

"""When the jobs run under `crdtrack serve`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from threading import Thread
from typing import TYPE_CHECKING, Any

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.interval import IntervalTrigger

from crdtrack.config.fields import runs_after
from crdtrack.history.jobs.scanning import scan_unless_set_aside
from crdtrack.model.builds import is_in_the_future
from crdtrack.model.errors import BadInput
from crdtrack.scheduler.jobs import LANES, START, scheduled_jobs
from crdtrack.service import Service
from crdtrack.service.jobs import DEFAULT_LANE, Job, run_job
from crdtrack.service.tally import Tally, log

if TYPE_CHECKING:
    from crdtrack.scheduler.workers import Workers

_EPOCH = datetime.fromtimestamp(0, UTC)
_CHECK_CLOCK_EVERY_SECONDS = 60


def require_postgres(service: Service, what: str) -> None:
    if not service.database.is_postgres:
        raise BadInput(f"{what} needs PostgreSQL: on SQLite, crdtrack serve runs the jobs itself")


@contextmanager
def running_schedule(service: Service, *, work: bool) -> Iterator[None]:
    """Leaving it waits for the jobs in hand. With `work`, this process is a worker too."""
    workers = None
    if service.database.is_postgres:
        from crdtrack.scheduler.workers import Workers

        workers = Workers(service)
        if work:
            workers.start()
    scheduler = build_scheduler(service, workers)
    scheduler.start()
    Thread(target=_watch_clock, args=(service, scheduler), name="clock", daemon=True).start()
    try:
        yield
    finally:
        service.stopping.set()
        log.info("finishing the jobs in hand")
        scheduler.shutdown(wait=True)
        if workers:
            workers.join()


def build_scheduler(service: Service, workers: "Workers | None" = None) -> Any:
    """A scheduler that begins with a full sync, ready to `start()`.

    It runs the jobs in its own threads or, given `workers`, only enqueues them.
    """
    scheduler = BackgroundScheduler(
        timezone=UTC,
        executors={lane: ThreadPoolExecutor(at_once) for lane, at_once in LANES.items()},
        job_defaults={"coalesce": True, "max_instances": 1, "misfire_grace_time": None},
    )

    def fire(job: Job) -> None:
        if service.stopping.is_set():
            return
        if workers is None:
            run_job(service, job)
            return
        with Tally().isolating(f"enqueueing {job.name}"):
            workers.enqueue(job, _tick(job, service.now()))

    jobs = workers.jobs.values() if workers else scheduled_jobs(service, scan_unless_set_aside)
    for job in jobs:
        if job.schedule or job.name == START:
            lane = DEFAULT_LANE if workers else job.lane
            options = {"id": job.name, "name": job.name, "executor": lane}
            scheduler.add_job(fire, _trigger(job), (job,), **options)
    return scheduler


def bring_jobs_forward(scheduler: Any, now: datetime) -> None:
    """Once a clock that ran ahead is set right, the scheduler would sleep until it caught up."""
    for job in scheduler.get_jobs():
        due = job.trigger.get_next_fire_time(None, now)
        if due and job.next_run_time and is_in_the_future(job.next_run_time, due):
            job.modify(next_run_time=due)


def _watch_clock(service: Service, scheduler: Any) -> None:
    while not service.stopping.wait(_CHECK_CLOCK_EVERY_SECONDS):
        bring_jobs_forward(scheduler, datetime.now(UTC))


@dataclass
class _Crontab(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own trigger reads a crontab line otherwise than cron does."""

    line: str

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime | None:
        return next(runs_after(self.line, previous or now), None)


def _trigger(job: Job) -> Any:
    if isinstance(job.schedule, int):
        return IntervalTrigger(seconds=job.schedule, start_date=_EPOCH, timezone=UTC)
    return _Crontab(job.schedule) if job.schedule else "date"


def _tick(job: Job, now: datetime) -> int | None:
    """The same number in every scheduler, as all of them count from the epoch."""
    if job.schedule is None:
        return None
    period = job.schedule if isinstance(job.schedule, int) else 60
    return int(now.timestamp()) // period * period

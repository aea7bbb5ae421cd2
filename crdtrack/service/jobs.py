"""Running a job, and setting it aside when it keeps failing."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from crdtrack.db.database import DatabaseUnavailable, Transaction
from crdtrack.db.state import find_job, forget_job, save_attempt, save_error
from crdtrack.service import Service
from crdtrack.service.tally import Tally, describe_error

DEFAULT_LANE = "default"
MOST_JOB_ATTEMPTS = 10
"""More, so that a build which kills its process is set aside before its stream is."""
FIRST_PAUSE = timedelta(minutes=10)
LONGEST_PAUSE = timedelta(hours=6)


@dataclass(frozen=True)
class Job:
    name: str
    run: Callable[[Tally], object]
    schedule: str | int | None = None
    """A crontab line, or seconds between runs."""
    lane: str = DEFAULT_LANE


def run_job(service: Service, job: Job) -> None:
    """Run a job unless it is set aside. A problem that it gets past does not count as failing."""
    tally = Tally()
    with tally.isolating(job.name):
        with service.database.read() as tx:
            if is_set_aside(service, tx, job.name):
                return
        try:
            job.run(tally)
        except DatabaseUnavailable:
            raise
        except Exception as error:
            with service.database.write() as tx:
                record_failure(service, tx, job.name, describe_error(error))
            raise
        record_success(service, job.name)


def is_set_aside(service: Service, tx: Transaction, name: str) -> bool:
    job = find_job(tx, name=name)
    return job is not None and job.is_set_aside(service.now())


def record_failure(service: Service, tx: Transaction, name: str, error: str) -> None:
    count_attempt(service, tx, name, MOST_JOB_ATTEMPTS)
    save_error(tx, name, error)


def record_success(service: Service, name: str) -> None:
    with service.database.read() as tx:
        has_failed = find_job(tx, name=name) is not None
    if has_failed:
        with service.database.write() as tx:
            forget_job(tx, name)


def count_attempt(service: Service, tx: Transaction, name: str, most: int) -> None:
    before, now = find_job(tx, name=name), service.now()
    attempts = before.attempts + 1 if before else 1
    pause = min(FIRST_PAUSE * 2 ** min(attempts - most, 10), LONGEST_PAUSE)
    save_attempt(tx, name, attempts, now, now + pause if attempts >= most else None)

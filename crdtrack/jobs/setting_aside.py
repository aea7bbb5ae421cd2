"""Counting a job's failures, and setting it aside when it keeps failing."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from crdtrack.jobs.tally import describe_error
from crdtrack.model.builds import Build, BuildState
from crdtrack.service import Service
from crdtrack.store import failing_jobs
from crdtrack.store.builds import builds_by_id, record_no_scan
from crdtrack.store.database import DatabaseUnavailable, Transaction
from crdtrack.store.turns import give_up_turn

MOST_SCAN_ATTEMPTS = 5
MOST_JOB_ATTEMPTS = 10
"""More, so that a build which kills its process is set aside before its stream is."""
FIRST_PAUSE = timedelta(minutes=10)
LONGEST_PAUSE = timedelta(hours=6)


def scan_job_name(build: Build) -> str:
    return f"scan {build.name} of {build.stream}"


def is_set_aside(service: Service, tx: Transaction, name: str) -> bool:
    job = failing_jobs.find_job(tx, name=name)
    return job is not None and job.is_set_aside(service.now())


def record_failure(service: Service, tx: Transaction, name: str, error: str) -> None:
    _count_attempt(service, tx, name, MOST_JOB_ATTEMPTS)
    failing_jobs.save_error(tx, name, error)


def record_success(service: Service, name: str) -> None:
    with service.database.read() as tx:
        has_failed = failing_jobs.find_job(tx, name=name) is not None
    if has_failed:
        with service.database.write() as tx:
            failing_jobs.forget_job(tx, name)


def begin_scan(service: Service, build: Build) -> bool:
    """False if it is set aside. It counts beforehand, as a scan can take its process down."""
    name = scan_job_name(build)
    with service.database.write() as tx:
        if not is_set_aside(service, tx, name):
            _count_attempt(service, tx, name, MOST_SCAN_ATTEMPTS)
            return True
        give_up_turn(tx, build)
        if build.state is BuildState.PENDING and not build.problem:
            record_no_scan(tx, build, build.state, "its scan is set aside: crdtrack job list", None)
    return False


@contextmanager
def noting_failure(service: Service, build: Build) -> Iterator[None]:
    """The builds after one that fails go ahead without it."""
    try:
        yield
    except DatabaseUnavailable:
        raise
    except Exception as error:
        with service.database.write() as tx:
            give_up_turn(tx, build)
            stored = builds_by_id(tx, [build.id]).get(build.id, build)
            if stored.state is BuildState.PENDING:
                failing_jobs.save_error(tx, scan_job_name(build), describe_error(error))
            else:  # Unreadable, which is an answer, and is not tried again.
                failing_jobs.forget_job(tx, scan_job_name(build))
        raise


def _count_attempt(service: Service, tx: Transaction, name: str, most: int) -> None:
    before, now = failing_jobs.find_job(tx, name=name), service.now()
    attempts = before.attempts + 1 if before else 1
    pause = min(FIRST_PAUSE * 2 ** min(attempts - most, 10), LONGEST_PAUSE)
    failing_jobs.save_attempt(tx, name, attempts, now, now + pause if attempts >= most else None)

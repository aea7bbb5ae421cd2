"""Every scheduled job. They are the same whether threads or Procrastinate's workers run them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.advisories import review_advisories
from crdtrack.jobs.decide import queue_writes
from crdtrack.jobs.deliver import deliver
from crdtrack.jobs.digest import send_digest
from crdtrack.jobs.retention import prune
from crdtrack.jobs.retirement import retire_streams
from crdtrack.jobs.setting_aside import is_set_aside, record_failure, record_success
from crdtrack.jobs.sync import Scanner, follow_streams, mirror_bugs, sync
from crdtrack.jobs.tally import Tally, describe_error, log
from crdtrack.service import Service
from crdtrack.store.database import DatabaseUnavailable

START = "start"
DELIVER_EVERY_SECONDS = 10

DEFAULT_LANE, STREAM_LANE = "default", "streams"
LANES = {DEFAULT_LANE: 3, STREAM_LANE: 4}
"""How many jobs run at once in each. A slow registry must delay no bug and no webhook."""


@dataclass(frozen=True)
class Job:
    name: str
    run: Callable[[Tally], object]
    schedule: str | int | None = None
    """A crontab line, or seconds between runs."""
    lane: str = DEFAULT_LANE


def scheduled_jobs(service: Service, scanner: Scanner) -> list[Job]:
    def start(_: Tally) -> None:
        sync(service, scanner)
        log.info("the first sync is done")

    def follow(settings: StreamConfig, tally: Tally) -> None:
        follow_streams(service, [settings], tally, scanner)
        queue_writes(service, tally)  # Also without a new build, as a phase may have changed.

    def bugs(tally: Tally) -> None:
        mirror_bugs(service, tally)
        queue_writes(service, tally)

    config = service.config
    return [
        Job(START, start),
        *(
            Job(f"stream {each.name}", partial(follow, each), each.schedule, STREAM_LANE)
            for each in config.streams
        ),
        *([Job("bugs", bugs, config.bugzilla.schedule)] if config.bugzilla else []),
        Job("advisories", partial(review_advisories, service), 60),
        Job("digest", partial(send_digest, service), 5 * 60),
        Job("deliver", partial(deliver, service, due_only=True), DELIVER_EVERY_SECONDS),
        # A worker that still has the old config may have taken the job at the start.
        Job("retirement", lambda _: retire_streams(service), 5 * 60),
        Job("retention", lambda _: prune(service), "17 3 * * *"),
    ]


def run_job(service: Service, job: Job) -> None:
    """Unless it is set aside. Problems that the job gets past are not failures of the job."""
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

"""When the jobs run under `crdtrack serve`."""

from collections.abc import Callable
from datetime import UTC
from typing import Any

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from crdtrack.config.schedules import cron_trigger
from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.advisories import review_advisories
from crdtrack.jobs.decide import queue_writes
from crdtrack.jobs.deliver import deliver
from crdtrack.jobs.digest import send_digest
from crdtrack.jobs.sync import follow_streams, mirror_bugs, sync
from crdtrack.jobs.tally import Tally, log
from crdtrack.service import Service

DELIVER_EVERY_SECONDS = 10
_STREAMS_AT_ONCE = 4


def build_scheduler(service: Service) -> Any:
    """A scheduler that begins with a full sync, ready to `start()`.

    Streams have threads of their own, so that a slow registry delays no bug and no webhook.
    """
    scheduler = BackgroundScheduler(
        timezone=UTC,
        executors={
            "default": ThreadPoolExecutor(3),
            "streams": ThreadPoolExecutor(_STREAMS_AT_ONCE),
        },
        job_defaults={"coalesce": True, "max_instances": 1, "misfire_grace_time": None},
    )

    def add(name: str, job: Callable[[Tally], object], trigger: Any, **options: Any) -> None:
        scheduler.add_job(_run, trigger, (name, job), id=name, name=name, **options)

    def follow(settings: StreamConfig) -> Callable[[Tally], None]:
        def job(tally: Tally) -> None:
            follow_streams(service, [settings], tally)
            queue_writes(service, tally)  # Also without a new build, as a phase may have changed.

        return job

    def bugs(tally: Tally) -> None:
        mirror_bugs(service, tally)
        queue_writes(service, tally)

    def start(_: Tally) -> None:
        sync(service)
        log.info("the first sync is done")

    add("start", start, "date")
    for settings in service.config.streams:
        trigger = cron_trigger(settings.schedule)
        add(f"stream {settings.name}", follow(settings), trigger, executor="streams")
    if service.config.bugzilla:
        add("bugs", bugs, cron_trigger(service.config.bugzilla.schedule))
    add("advisories", lambda tally: review_advisories(service, tally), "interval", minutes=1)
    add("digest", lambda tally: send_digest(service, tally), "interval", minutes=5)
    add(
        "deliver",
        lambda tally: deliver(service, tally, due_only=True),
        "interval",
        seconds=DELIVER_EVERY_SECONDS,
    )
    return scheduler


def _run(name: str, job: Callable[[Tally], object]) -> None:
    tally = Tally()
    with tally.isolating(name):
        job(tally)

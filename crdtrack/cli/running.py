"""`crdtrack sync`, `serve`, `worker` and `demo`."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from crdtrack.cli.context import call, current_config, open_service, remote, show
from crdtrack.cli.logs import log_to_stderr
from crdtrack.cli.options import config_option, format_option
from crdtrack.cli.output import COULD_NOT_TELL, YES, say, show_progress, warn
from crdtrack.model.text import count
from crdtrack.scheduler.jobs import sync as run_every_job
from crdtrack.service import Service
from crdtrack.service.tally import Tally, log

_LOG_LINE = "%(asctime)s %(levelname)s [%(process)d] %(message)s"


@click.command()
@config_option
@format_option
def sync(output: str) -> None:
    """Run every scheduled job once.

    Exits 2 if a stream, a build, a tracker or a webhook had a problem. The rest still ran.
    """
    tally = _sync_there() if remote() else _sync_here()
    show(tally, output, _say_tally)
    raise click.exceptions.Exit(COULD_NOT_TELL if tally.problems else YES)


def _sync_here() -> Tally:
    service = open_service()
    with show_progress(), _stopping_on(service, signal.SIGTERM):
        tally = run_every_job(service)
    if service.stopping.is_set():
        tally.problem("sync", "stopped by SIGTERM, and the next one will do the rest")
    return tally


def _sync_there() -> Tally:
    from crdtrack.scheduler.actions import sync_now

    tally = call(sync_now)
    for problem in tally.problems:
        warn(problem)
    return tally


@click.command()
@config_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True)
@click.option(
    "--processes",
    type=click.IntRange(1),
    default=2,
    show_default=True,
    help="That answer requests.",
)
@click.option("--no-worker", is_flag=True, help="On PostgreSQL, leave the jobs to crdtrack worker.")
def serve(host: str, port: int, processes: int, no_worker: bool) -> None:
    """Serve the pages and the API, and run the jobs on their schedules."""
    from crdtrack.web import server

    log_to_stderr(_LOG_LINE)
    server.serve(current_config(), host, port, processes, work=not no_worker)


@click.command()
@config_option
@click.option(
    "--scans",
    type=click.IntRange(1, 4),
    default=1,
    show_default=True,
    help="Builds to read at once. To use more cores, run more workers.",
)
def worker(scans: int) -> None:
    """Run the jobs that crdtrack serve enqueues. Needs PostgreSQL."""
    from crdtrack.scheduler.schedule import require_postgres

    service = open_service()
    log_to_stderr(_LOG_LINE)
    require_postgres(service, "crdtrack worker")
    service.config.check_secrets()

    from crdtrack.scheduler.workers import Workers

    workers = Workers(service)
    with _stopping_on(service, signal.SIGTERM, signal.SIGINT):
        workers.start(scans)
        service.stopping.wait()
        log.info("finishing the jobs in hand")
        workers.join()


@contextmanager
def _stopping_on(service: Service, *signals: signal.Signals) -> Iterator[None]:
    """The first signal lets the work in hand finish. A second one ends the process."""

    def stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # Not from this thread, which may be holding the event's lock.
        threading.Thread(target=service.stopping.set).start()

    may_handle = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, stop) for number in signals if may_handle}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _say_tally(tally: Tally) -> None:
    parts = [
        f"Scanned {count(len(tally.scanned), 'build')}",
        f"verified {count(len(tally.verified), 'bug')}",
    ]
    others = {"filed": tally.filed, "sent back": tally.sent_back, "commented on": tally.notified}
    others["took back"] = tally.taken_back
    parts += [f"{what} {len(bugs)}" for what, bugs in others.items() if bugs]
    parts.append(f"sent {count(len(tally.sent), 'webhook')}")
    if tally.problems:
        parts.append(f"with {count(len(tally.problems), 'problem')}")
    say(f"{', '.join(parts)}.")
    if tally.planned:
        say(f"Writing is off, with {count(tally.planned, 'write')} due: crdtrack plan list")


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="[default: 8080; 8081 for Bugzilla, 8082 for Jira]",
)
@click.option("--once", is_flag=True, help="Exit after the story instead of serving.")
@click.option("--bugzilla-only", is_flag=True, help="Run only the Bugzilla stand-in, empty.")
@click.option("--jira-only", is_flag=True, help="Run only the Jira stand-in, empty.")
def demo(port: int | None, once: bool, bugzilla_only: bool, jira_only: bool) -> None:
    """Play five bugs from detection to erratum on samples, then serve the pages.

    It needs no config and no network, and keeps nothing.
    """
    from crdtrack.demo.run import run_demo, run_stand_in

    if once + bugzilla_only + jira_only > 1:
        raise click.UsageError("--once, --bugzilla-only and --jira-only exclude each other")
    log_to_stderr(level=logging.WARNING)
    for stop in (signal.SIGTERM, signal.SIGHUP):  # Clean up as on Ctrl-C.
        if signal.getsignal(stop) is not signal.SIG_IGN:  # nohup
            signal.signal(stop, signal.default_int_handler)
    if once:
        run_demo(say, None)
        return
    with suppress(KeyboardInterrupt):
        if bugzilla_only:
            run_stand_in(say, "Bugzilla", 8081 if port is None else port)
        elif jira_only:
            run_stand_in(say, "Jira", 8082 if port is None else port)
        else:
            run_demo(say, 8080 if port is None else port)

"""`crdtrack sync` and `crdtrack serve`."""

import click

from crdtrack.cli.context import current_config, log_to_stderr, open_service, show
from crdtrack.cli.options import config_option, format_option
from crdtrack.cli.output import COULD_NOT_TELL, YES, say
from crdtrack.cli.progress import show_progress
from crdtrack.jobs.sync import sync as run_every_job
from crdtrack.jobs.tally import Tally
from crdtrack.model.text import count


@click.command()
@config_option
@format_option
def sync(output: str) -> None:
    """Run every scheduled job once.

    Exits 2 if a stream, a build, Bugzilla or a webhook had a problem. The rest still ran.
    """
    with show_progress():
        tally = run_every_job(open_service())
    show(tally, output, _say_tally)
    raise click.exceptions.Exit(COULD_NOT_TELL if tally.problems else YES)


@click.command()
@config_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True)
@click.option("--workers", type=click.IntRange(1), default=2, show_default=True)
def serve(host: str, port: int, workers: int) -> None:
    """Serve the API and run the jobs on their schedules."""
    from crdtrack.web import server

    log_to_stderr("%(asctime)s %(levelname)s [%(process)d] %(message)s")
    server.serve(current_config(), host, port, workers)


def _say_tally(tally: Tally) -> None:
    parts = [
        f"Scanned {count(len(tally.scanned), 'build')}",
        f"verified {count(len(tally.verified), 'bug')}",
    ]
    others = {"filed": tally.filed, "sent back": tally.sent_back, "commented on": tally.notified}
    parts += [f"{what} {len(bugs)}" for what, bugs in others.items() if bugs]
    parts.append(f"sent {count(len(tally.sent), 'webhook')}")
    if tally.problems:
        parts.append(f"with {count(len(tally.problems), 'problem')}")
    say(f"{', '.join(parts)}.")

"""`crdtrack doctor` and `crdtrack job`."""

import click

from crdtrack.cli.context import ID, call, current_config, remote, show
from crdtrack.cli.options import config_option, format_option
from crdtrack.cli.output import NO, YES, say
from crdtrack.cli.progress import show_progress
from crdtrack.model.text import count, one_line
from crdtrack.operations.doctor import Examination, examine, examine_service
from crdtrack.scheduler.actions import retry_job
from crdtrack.scheduler.views import Jobs, list_jobs


@click.command()
@config_option
@format_option
def doctor(output: str) -> None:
    """Try everything that the config names, and say what to mend.

    Exits 1 if there is something to mend, and 2 if the config cannot be read.
    """
    with show_progress():
        # Here it must not start by opening the database, which may be what is broken.
        examination = call(examine_service) if remote() else examine(current_config())
    show(examination, output, _say_examination)
    raise click.exceptions.Exit(YES if examination.healthy else NO)


def _say_examination(examination: Examination) -> None:
    for each in examination.diagnoses:
        say(f"{f'[{each.health}]':<6} {each.subject}: {one_line(each.message)}")


@click.group()
@config_option
def job() -> None:
    """List the background jobs that are failing, and retry one."""


@job.command("list")
@config_option
@format_option
def list_all(output: str) -> None:
    """List the jobs that are failing. Exits 1 if one is set aside, or none is taken."""
    found = call(list_jobs)
    show(found, output, _say_jobs)
    is_stuck = found.queue_problem or any(each.set_aside_until for each in found.jobs)
    raise click.exceptions.Exit(NO if is_stuck else YES)


@job.command()
@config_option
@click.argument("job_id", metavar="ID", type=ID)
@format_option
def retry(job_id: int, output: str) -> None:
    """Bring back a job that was set aside. ID is its number in the list."""
    view = call(retry_job, job_id)
    show(view, output, lambda _: say(f"Job {view.id} ({view.name}) runs when it is next due."))


def _say_jobs(found: Jobs) -> None:
    for each in found.jobs:
        until = each.set_aside_until
        state = f"set aside until {until:%Y-%m-%d %H:%M} UTC" if until else "will be tried again"
        say(f"{each.id}  {each.name}: {state}, after {count(each.attempts, 'attempt')}")
        say(f"    {each.error}")
    if found.queue_problem:
        say(f"The queue is stuck: {found.queue_problem}.")
    elif not found.jobs:
        say("No job is failing.")

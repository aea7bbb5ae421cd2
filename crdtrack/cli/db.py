"""`crdtrack db`."""

from contextlib import closing
from pathlib import Path

import click

from crdtrack.actions import backups
from crdtrack.actions.jobs import retry_job
from crdtrack.cli.context import call, current_config, local_user, open_service, show
from crdtrack.cli.options import config_option, format_option
from crdtrack.cli.output import NO, YES, say
from crdtrack.model.bugs import LARGEST_BUG_ID
from crdtrack.model.text import count
from crdtrack.reports.jobs import Jobs, list_jobs
from crdtrack.service import open_database
from crdtrack.store.migrate import FORMAT


@click.group()
@config_option
def db() -> None:
    """Look after the database and its jobs."""


@db.command()
@config_option
def upgrade() -> None:
    """Create the database, or bring it to this version's format."""
    with closing(open_database(current_config())) as database:
        database.prepare(may_upgrade=True)
    say(f"The database is in format {FORMAT}.")


@db.command()
@config_option
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@format_option
def backup(file: Path, output: str) -> None:
    """Write a snapshot of the database to FILE. Safe while serving."""
    done = backups.back_up(current_config(), local_user(), file)
    show(done, output, lambda _: say(f"Wrote {count(done.rows, 'row')} to {done.file}."))


@db.command()
@config_option
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Discard what the database holds now.")
@format_option
def restore(file: Path, replace: bool, output: str) -> None:
    """Fill an empty database from a backup of either kind of database."""
    done = backups.restore(open_service(), local_user(), file, replace=replace)
    show(done, output, lambda _: say(f"Restored {count(done.rows, 'row')} to {done.database}."))


@db.command()
@config_option
@format_option
def jobs(output: str) -> None:
    """List the jobs that are failing. Exits 1 if one is set aside."""
    found = call(list_jobs)
    show(found, output, _say_jobs)
    raise click.exceptions.Exit(NO if any(job.set_aside_until for job in found.jobs) else YES)


@db.command()
@config_option
@click.argument("job", type=click.IntRange(1, LARGEST_BUG_ID))
@format_option
def retry(job: int, output: str) -> None:
    """Bring back a job that was set aside. JOB is its number in the list."""
    view = call(retry_job, job)
    show(view, output, lambda _: say(f"Job {view.id} ({view.name}) runs when it is next due."))


def _say_jobs(found: Jobs) -> None:
    for job in found.jobs:
        until = job.set_aside_until
        state = f"set aside until {until:%Y-%m-%d %H:%M} UTC" if until else "will be tried again"
        say(f"{job.id}  {job.name}: {state}, after {count(job.attempts, 'attempt')}")
        say(f"    {job.error}")
    if not found.jobs:
        say("No job is failing.")

"""`crdtrack doctor`, `job` and `db`."""

from contextlib import closing
from pathlib import Path

import click

from crdtrack.cli.context import ID, call, current_config, local_user, open_service, remote, show
from crdtrack.cli.options import config_option, format_option
from crdtrack.cli.output import NO, YES, say, show_progress
from crdtrack.db.migrate import FORMAT
from crdtrack.model.text import count, one_line
from crdtrack.operations import backups
from crdtrack.operations.doctor import Examination, examine, examine_service
from crdtrack.scheduler.actions import retry_job
from crdtrack.scheduler.views import Jobs, list_jobs
from crdtrack.service import open_database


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


@click.group()
@config_option
def db() -> None:
    """Upgrade, back up and restore the database."""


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
    """Fill an empty database from a backup of either kind of database.

    Afterwards writes wait and no advisory is ready, until `crdtrack db confirm`.
    """
    done = backups.restore(open_service(), local_user(), file, replace=replace)
    show(done, output, _say_restored)


@db.command()
@config_option
@format_option
def confirm(output: str) -> None:
    """Say that what a restore lost has been redone, so that writes and readiness go on."""
    done = call(backups.confirm_restore)
    text = "Confirmed the restore." if done.restored_at else "No restore was waiting."
    show(done, output, lambda _: say(text))


def _say_restored(done: backups.RestoreView) -> None:
    say(f"Restored {count(done.rows, 'row')} to {done.database}.")
    last = f" (last entry: {done.last_entry_at:%Y-%m-%d %H:%M} UTC)" if done.last_entry_at else ""
    say(f"Whatever happened after the backup{last} is lost. That may include:")
    for kind in done.may_have_lost:
        say(f"  - {kind}")
    if done.undone:
        say("The database that was replaced had recorded:")
    for entry in done.undone:
        say(f"  {entry}")
    say("Writes to the tracker wait, and no advisory is ready. Redo what was lost, read")
    say("`crdtrack plan list` after a sync, and then run: crdtrack db confirm")

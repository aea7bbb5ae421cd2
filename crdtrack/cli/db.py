"""`crdtrack db`."""

from contextlib import closing
from pathlib import Path

import click

from crdtrack.cli.context import call, current_config, local_user, open_service, show
from crdtrack.cli.options import config_option, format_option
from crdtrack.cli.output import say
from crdtrack.db.migrate import FORMAT
from crdtrack.model.text import count
from crdtrack.operations import backups
from crdtrack.service import open_database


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
    say("Writes to Bugzilla wait, and no advisory is ready. Redo what was lost, read")
    say("`crdtrack plan list` after a sync, and then run: crdtrack db confirm")

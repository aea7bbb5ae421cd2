"""`crdtrack db`."""

from contextlib import closing

import click

from crdtrack.cli.context import current_config
from crdtrack.cli.options import config_option
from crdtrack.cli.output import say
from crdtrack.store.database import Database
from crdtrack.store.migrate import FORMAT


@click.group()
@config_option
def db() -> None:
    """Look after the database."""


@db.command()
@config_option
def upgrade() -> None:
    """Create the database, or bring it to this version's format."""
    with closing(Database(current_config().database)) as database:
        database.prepare(may_upgrade=True)
    say(f"The database is in format {FORMAT}.")

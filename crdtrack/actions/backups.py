"""Backing up and restoring. Both name files, so they are for the service's own machine."""

from contextlib import closing
from pathlib import Path

from crdtrack.config.settings import Config
from crdtrack.model.errors import Conflict
from crdtrack.model.people import Actor, Role
from crdtrack.reports.views import View
from crdtrack.service import Service, open_database
from crdtrack.store import audit, backups


class BackupView(View):
    file: str
    database: str
    rows: int


def back_up(config: Config, actor: Actor, file: Path) -> BackupView:
    """Takes the config, as opening the service would make a new database of a mistyped name."""
    actor.require(Role.ADMIN, "making a backup")
    with closing(open_database(config)) as database:
        rows = backups.write_backup(database, file)
    return BackupView(file=str(file), database=database.name, rows=rows)


def restore(service: Service, actor: Actor, file: Path, *, replace: bool = False) -> BackupView:
    """One transaction: readers see all of the old data or all of the new."""
    actor.require(Role.ADMIN, "restoring a backup")
    name = service.database.name
    with backups.opened_backup(file) as backup, service.database.write() as tx:
        if not (replace or backups.is_empty(tx)):
            raise Conflict(f"database {name} is not empty: name a new one, or pass --replace")
        rows = backups.replace_everything(backup, tx)
        audit.record(tx, service.now(), actor, "db.restore", rows=rows)
    return BackupView(file=str(file), database=name, rows=rows)

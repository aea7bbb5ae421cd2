"""Backing up and restoring, which name files on the service's own machine, and confirming that."""

from contextlib import closing
from datetime import datetime
from pathlib import Path

from pydantic import Field

from crdtrack.access import audit
from crdtrack.access.audit import AuditEntry
from crdtrack.config.settings import Config
from crdtrack.db.backups import is_empty, opened_backup, replace_everything, write_backup
from crdtrack.db.database import Transaction
from crdtrack.db.state import forget_restore, record_restore, unconfirmed_restore
from crdtrack.model.errors import Conflict
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.model.text import one_line
from crdtrack.service import Service, open_database
from crdtrack.service.views import View
from crdtrack.triage.store import withdraw_filing_approvals
from crdtrack.verification.store import withdraw_update_approvals

_MOST_ENTRIES = 10_000


class BackupView(View):
    file: str
    database: str
    rows: int


class RestoreView(BackupView):
    last_entry_at: datetime | None = Field(description="In the backup's audit trail.")
    may_have_lost: tuple[str, ...] = (
        "exemptions of bugs",
        "waivers and attestations, and their revocation",
        "links, expectations and declined backports",
        "changes to advisories",
        "discarded builds, and builds whose images are gone",
        "verifications, and that someone moved a bug back",
        "revocations of tokens",
    )
    undone: list[str] = Field(description="What people did after it, if the old data showed that.")


class RestoreConfirmation(View):
    restored_at: datetime | None = Field(description="Null if no restore was waiting.")


def back_up(config: Config, actor: Actor, file: Path) -> BackupView:
    """Takes the config, as opening the service would make a new database of a mistyped name."""
    actor.require(Role.ADMIN, "making a backup")
    with closing(open_database(config)) as database:
        rows = write_backup(database, file)
    return BackupView(file=str(file), database=database.name, rows=rows)


def restore(service: Service, actor: Actor, file: Path, *, replace: bool = False) -> RestoreView:
    """One transaction: readers see all of the old data or all of the new."""
    actor.require(Role.ADMIN, "restoring a backup")
    name = service.database.name
    with opened_backup(file) as backup, service.database.write() as tx:
        if not (replace or is_empty(tx)):
            raise Conflict(f"database {name} is not empty: name a new one, or pass --replace")
        last = next(iter(audit.list_entries(backup, 0, 1, bug=None, action=None)), None)
        undone = _done_by_people_since(tx, last)
        rows = replace_everything(backup, tx)
        withdraw_update_approvals(tx)
        withdraw_filing_approvals(tx)
        record_restore(tx, service.now())
        audit.record(tx, service.now(), actor, "db.restore", rows=rows)
    return RestoreView(
        file=str(file),
        database=name,
        rows=rows,
        last_entry_at=last.at if last else None,
        undone=undone,
    )


def confirm_restore(service: Service, actor: Actor) -> RestoreConfirmation:
    """Let writes and readiness go on. The admin vouches that what was lost has been redone."""
    actor.require(Role.ADMIN, "confirming a restore")
    with service.database.write() as tx:
        if restored_at := unconfirmed_restore(tx):
            forget_restore(tx)
            audit.record(tx, service.now(), actor, "db.confirm", restored_at=restored_at)
    return RestoreConfirmation(restored_at=restored_at)


def _done_by_people_since(tx: Transaction, last: AuditEntry | None) -> list[str]:
    """Oldest first. Of a bug, only its number is told."""
    entries = audit.list_entries(tx, 0, _MOST_ENTRIES, bug=None, action=None)
    return [
        f"{each.at:%Y-%m-%d %H:%M} UTC, {one_line(each.actor)}: {each.action}"
        + (f" (bug {each.bug})" if each.bug else "")
        for each in reversed(entries)
        if each.actor != SERVICE.name and (last is None or each.id > last.id)
    ]

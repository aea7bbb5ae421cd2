"""Bringing a database to the format that this program reads."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from crdtrack.model.errors import BadInput

FORMAT = "0001"
"""The newest revision. Knowing it spares every command the import of Alembic."""


def migrations_folder() -> Path:
    """Inside the package when installed from a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    packaged = package / "store" / "migrations"
    return packaged if packaged.is_dir() else package.parent / "migrations"


def is_current(tx: Connection, name: str) -> bool:
    found = _format(tx)
    if found and found > FORMAT:
        raise BadInput(f"database {name} was written by a newer crdtrack: upgrade this one")
    return found == FORMAT


def upgrade(tx: Connection, name: str, *, existing: bool) -> None:
    from alembic import command
    from alembic.config import Config

    found = _format(tx)
    if found is None and inspect(tx).get_table_names():
        raise BadInput(f"database {name} holds tables that are not crdtrack's")
    if found not in (None, FORMAT) and not existing:
        raise BadInput(f"database {name} is in an older format: run crdtrack db upgrade")
    config = Config(attributes={"connection": tx})
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    command.upgrade(config, "head")


def _format(tx: Connection) -> str | None:
    if not inspect(tx).has_table("alembic_version"):
        return None
    found: str | None = tx.scalar(text("SELECT version_num FROM alembic_version"))
    return found

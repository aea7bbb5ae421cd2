"""Bringing a database to the format that this program reads."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from crdtrack.model.errors import BadInput

FORMAT = "0002"
"""The newest revision. Knowing it spares every command the import of Alembic."""

_FORMAT_QUERY = text("SELECT version_num FROM alembic_version")


def migrations_folder() -> Path:
    """Inside the package when installed from a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    packaged = package / "db" / "migrations"
    return packaged if packaged.is_dir() else package.parent / "migrations"


def is_current(tx: Connection, name: str) -> bool:
    found = _format(tx)
    if found and found > FORMAT:
        raise BadInput(f"database {name} was written by a newer crdtrack: upgrade this one")
    return found == FORMAT


def require_unchanged(tx: Connection, name: str) -> None:
    """A process that was running during an upgrade must not write in the old format."""
    if tx.scalar(_FORMAT_QUERY) != FORMAT:
        raise BadInput(f"database {name} was upgraded by a newer crdtrack: upgrade this one")


def upgrade(tx: Connection, name: str, *, existing: bool) -> None:
    """`tx` holds the write lock, so migrations run once, and whole or not at all."""
    from alembic import command
    from alembic.config import Config

    if is_current(tx, name):
        return  # Someone else got the lock first.
    found = _format(tx)
    if found is None and inspect(tx).get_table_names():
        raise BadInput(f"database {name} holds tables that are not crdtrack's")
    if tx.dialect.name == "postgresql" and tx.scalar(text("SHOW server_encoding")) != "UTF8":
        raise BadInput(f"database {name} must be created with ENCODING 'UTF8'")
    if found and not existing:
        raise BadInput(f"database {name} is in an older format: run crdtrack db upgrade")
    config = Config(attributes={"connection": tx})
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    command.upgrade(config, "head")


def _format(tx: Connection) -> str | None:
    if not inspect(tx).has_table("alembic_version"):
        return None
    found: str | None = tx.scalar(_FORMAT_QUERY)
    return found

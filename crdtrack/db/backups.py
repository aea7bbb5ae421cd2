"""Backups. One is a SQLite database in gzip, whose checksum shows any damage.

So the migrations that upgrade a database also upgrade an old backup.
"""

import gzip
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from sqlalchemy import JSON, Column, Table, column, delete, func, insert, select, table, text

from crdtrack.db.database import Database, Transaction
from crdtrack.db.migrate import is_current
from crdtrack.db.tables import metadata
from crdtrack.db.tables.service import submissions
from crdtrack.model.errors import BadInput, Conflict, CrdtrackError

_NAME_INSIDE = "crdtrack-backup.db"
_ROWS_AT_ONCE = 1000


def write_backup(database: Database, path: Path) -> int:
    """One snapshot, which makes nobody wait. The file appears whole or not at all."""
    with _naming(path):
        if str(path) == "-" or (path.exists() and not path.is_file()):
            raise BadInput(f"{path} is not a file: name one, and copy it afterwards")
        if path.exists() and not _is_backup(path):
            raise Conflict(f"{path} exists and is not a backup, so it was left alone")
        with TemporaryDirectory(prefix=".crdtrack-", dir=path.parent) as folder:
            plain, packed = Path(folder, _NAME_INSIDE), Path(folder, "packed")
            with database.read() as source, closing(_sqlite(plain)) as copy:
                if not is_current(source, database.name):
                    raise BadInput(
                        f"database {database.name} is empty or in an older format: "
                        "back it up with the crdtrack that wrote it"
                    )
                copy.prepare()
                with copy.write() as target:
                    rows = _copy_tables(source, target)
            _pack(plain, packed)
            packed.replace(path)
    return rows


@contextmanager
def opened_backup(path: Path) -> Iterator[Transaction]:
    """Checked, and brought to today's format. The file itself is not changed."""
    with TemporaryDirectory(prefix="crdtrack-") as folder:
        plain = Path(folder, _NAME_INSIDE)
        with _naming(path):
            if not _is_backup(path):
                raise BadInput(f"{path} is not a backup that crdtrack db backup made")
            with gzip.open(path) as packed, plain.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        with closing(_sqlite(plain)) as backup:
            try:
                backup.prepare(may_upgrade=True)
            except CrdtrackError as error:
                raise BadInput(str(error).replace(f"database {backup.name}", str(path))) from error
            with backup.read() as tx:
                yield tx


def is_empty(tx: Transaction) -> bool:
    return not any(tx.scalar(select(1).select_from(t).limit(1)) for t in metadata.sorted_tables)


def replace_everything(source: Transaction, target: Transaction) -> int:
    for each in reversed(metadata.sorted_tables):
        target.execute(delete(each))
    rows = _copy_tables(source, target)
    if target.dialect.name == "postgresql":
        for each in metadata.sorted_tables:
            _continue_ids(target, each)
            target.execute(text(f'ANALYZE "{each.name}"'))
    return rows


def _sqlite(path: Path) -> Database:
    return Database(f"sqlite:///{quote(str(path.absolute()))}")


def _is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(64)
    return header.startswith(b"\x1f\x8b") and header[10:].startswith(f"{_NAME_INSIDE}\0".encode())


def _pack(plain: Path, packed: Path) -> None:
    packed.touch(0o600)  # It holds restricted bugs.
    with plain.open("rb") as source, packed.open("wb") as file:
        with gzip.GzipFile(_NAME_INSIDE, "wb", 6, file, mtime=0) as compressed:
            shutil.copyfileobj(source, compressed)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInput(f"{path} is damaged, so nothing was restored: {error}") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None


def _copy_tables(source: Transaction, target: Transaction) -> int:
    """But for refused forms, which may hold anything that someone pasted by mistake."""
    lasting = (each for each in metadata.sorted_tables if each is not submissions)
    return sum(_copy_table(source, target, each) for each in lasting)


def _copy_table(source: Transaction, target: Transaction, original: Table) -> int:
    # SQL's NULL and JSON's null both read as None, yet a query can tell them apart.
    documents = [each for each in original.c if isinstance(each.type, JSON)]
    is_null = {each.name: each.is_(None).label(f"{each.name}_is_null") for each in documents}
    copy = table(
        original.name,
        *(column(c.name, JSON(True) if c.name in is_null else c.type) for c in original.c),
    )

    def values_of(row: Any) -> dict[str, Any]:
        values = {each.name: row[each.name] for each in original.c}
        nulls = (name for name, test in is_null.items() if not row[test.name])
        return values | {name: JSON.NULL for name in nulls if values[name] is None}

    query = select(original, *is_null.values()).order_by(*original.primary_key)
    result, rows = source.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)), 0
    for batch in result.mappings().partitions():
        target.execute(insert(copy), [values_of(row) for row in batch])
        rows += len(batch)
    return rows


def _continue_ids(tx: Transaction, restored: Table) -> None:
    """Never backwards, as a sequence is not rolled back with its transaction."""
    serial: Column[int] | None = restored.autoincrement_column
    if serial is not None:
        sequence = func.pg_get_serial_sequence(f'"{restored.name}"', serial.name)
        highest = select(func.max(serial)).scalar_subquery()
        tx.execute(select(func.setval(sequence, func.greatest(highest, func.nextval(sequence)))))

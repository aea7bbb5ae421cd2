import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from crdtrack.model.errors import CrdtrackError
from crdtrack.store.database import Database
from crdtrack.store.migrate import FORMAT, migrations_folder
from crdtrack.store.tables import metadata


def prepare(path):
    with closing(Database(f"sqlite:///{path}")) as database:
        database.prepare()
    return True


def test_the_migrations_build_exactly_the_tables_that_the_code_expects(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/new.db")) as database:
        database.prepare()
        with database.read() as tx:
            assert compare_metadata(MigrationContext.configure(tx), metadata) == []
    assert ScriptDirectory(str(migrations_folder())).get_current_head() == FORMAT


def test_processes_that_start_together_create_one_database(tmp_path):
    paths = [tmp_path / f"{number}.db" for number in range(5) for _ in range(3)]

    with ProcessPoolExecutor(3, mp_context=get_context("spawn")) as pool:
        assert all(pool.map(prepare, paths))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE alembic_version SET version_num = '9999'", "written by a newer crdtrack"),
        ("UPDATE alembic_version SET version_num = '0000'", "run crdtrack db upgrade"),
        ("DROP TABLE alembic_version", "not crdtrack's"),
    ],
)
def test_a_database_in_another_format_is_refused(tmp_path, statement, message):
    prepare(tmp_path / "other.db")
    with closing(sqlite3.connect(tmp_path / "other.db")) as db, db:
        db.execute(statement)

    with pytest.raises(CrdtrackError, match=message):
        prepare(tmp_path / "other.db")


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path, text = tmp_path / "notes.db", "Somebody's notes.\n" * 100
    path.write_text(text)

    with pytest.raises(CrdtrackError, match=r"notes\.db: file is not a database"):
        prepare(path)

    assert path.read_text() == text


def test_a_missing_folder_is_a_clear_error(tmp_path):
    with pytest.raises(CrdtrackError, match="unable to open"):
        prepare(tmp_path / "absent" / "crdtrack.db")


def test_db_upgrade_creates_the_database_and_can_be_repeated(world):
    world.config_file.write_text("database: sqlite:///second.db")

    assert [world.run("db", "upgrade").status for _ in range(2)] == [0, 0]
    assert (world.folder / "second.db").exists()

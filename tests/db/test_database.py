import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select, text

from crdtrack.access import audit
from crdtrack.db.database import Database
from crdtrack.db.migrate import FORMAT, migrations_folder
from crdtrack.db.tables import metadata
from crdtrack.model.bugs import BugKey
from crdtrack.model.errors import BadInput, CrdtrackError
from crdtrack.model.people import SERVICE
from tests.support.processes import crdtrack
from tests.support.world import bad, good, nightly

AUDIT = metadata.tables["audit"]


def prepare(url):
    with closing(Database(url)) as database:
        database.prepare()


def record(tx, action):
    audit.record(tx, datetime.now(UTC), SERVICE, action)


def count(tx):
    return tx.scalar(select(func.count()).select_from(AUDIT))


def test_the_migrations_build_exactly_the_tables_that_the_code_expects(database):
    with database.read() as tx:
        assert compare_metadata(MigrationContext.configure(tx), metadata) == []
    assert ScriptDirectory(str(migrations_folder())).get_current_head() == FORMAT


def test_processes_that_start_together_create_one_database(url):
    script = (
        "import sys; from crdtrack.db.database import Database; Database(sys.argv[1]).prepare()"
    )

    def start(_):
        return crdtrack("-c", script, url, command=[sys.executable])

    with ThreadPoolExecutor(3) as pool:
        assert [(each.returncode, each.stderr) for each in pool.map(start, range(3))] == [
            (0, "")
        ] * 3


def test_what_a_writer_reads_stays_true_until_it_commits(database):
    def take_a_number(_):
        with database.write() as tx:
            record(tx, str(count(tx)))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(take_a_number, range(40)))

    with database.read() as tx:
        assert sorted(map(int, tx.scalars(select(AUDIT.c.action)))) == list(range(40))


def test_a_reader_waits_for_nobody_and_sees_one_moment(database):
    with database.read() as reader:
        with database.write() as writer:
            record(writer, "new")
            assert count(reader) == 0
        assert count(reader) == 0


def test_bugs_sort_in_the_database_as_they_do_in_python(database):
    bugs = [9, 10, 1769016, *map(BugKey, ["A-9", "A-10", "A1-2", "AB-1", "A_B-1", "ocpbugs-9"])]
    with database.write() as tx:
        for bug in reversed(bugs):
            audit.record(tx, datetime.now(UTC), SERVICE, "bug.link", bug)

    with database.read() as tx:
        stored = list(tx.scalars(select(AUDIT.c.bug).order_by(AUDIT.c.bug)))
    assert stored == sorted(set(bugs)) == bugs
    assert [type(bug) for bug in stored] == [type(bug) for bug in bugs]
    assert stored[-1] == "OCPBUGS-9"


def test_text_sorts_by_bytes_and_odd_values_are_no_error(database):
    words = ["a-c", "B", "ab", "é", "a", "z\0z"]
    with database.write() as tx:
        for word in words:
            record(tx, word)
        audit.record(tx, datetime.now(UTC), SERVICE, "~", 2**62, text="\0")

    with database.read() as tx:
        stored = list(tx.scalars(select(AUDIT.c.action).order_by(AUDIT.c.action)))
        assert len(audit.list_entries(tx, bug=None, action="z\0z", after=2**62, limit=9)) == 1
        (entry,) = audit.list_entries(tx, bug=2**62, action=None, after=0, limit=9)
    assert (stored, entry.details) == (sorted(stored), {"text": "\0"})


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE alembic_version SET version_num = '9999'", "written by a newer crdtrack"),
        ("UPDATE alembic_version SET version_num = '0000'", "run crdtrack db upgrade"),
        ("DROP TABLE alembic_version", "not crdtrack's"),
    ],
)
def test_a_database_in_another_format_is_refused(url, database, statement, message):
    with database.write() as tx:
        tx.execute(text(statement))

    with pytest.raises(CrdtrackError, match=message):
        prepare(url)


def test_a_process_that_was_running_during_an_upgrade_stops_writing(database):
    with database.write() as tx:
        tx.execute(text("UPDATE alembic_version SET version_num = '9999'"))

    with pytest.raises(BadInput, match="newer crdtrack"), database.write():
        pass


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hun@ter2@127.0.0.1:1/db",
        "postgresql://me:h@unter2:ter2@127.0.0.1:1/db",
        "postgresql://me:hunter2/db",
        "postgres://me:hunter2@127.0.0.1:1/db",
        "postgresql://me@127.0.0.1:1/db?password=hunter2",
        "mysql://me:hunter2@127.0.0.1:1/db",
    ],
)
def test_no_message_holds_the_password(url):
    with pytest.raises(CrdtrackError) as raised:
        prepare(url)

    assert "ter2" not in str(raised.value)


def test_sqlite_needs_no_extra_and_postgresql_says_that_it_does(world):
    script = (
        "import sys; sys.modules.update(psycopg=None, procrastinate=None); "
        "import crdtrack.web.server; from crdtrack.cli.main import main; main()"
    )

    def sync(url):
        world.config_file.write_text(f"database: {url}")
        arguments = ("-c", script, "sync", "--config", world.config_file)
        return crdtrack(*arguments, command=[sys.executable])

    assert sync("sqlite:///plain.db").returncode == 0
    assert "pip install '.[postgres]'" in sync("postgresql://127.0.0.1:1/db").stderr


def test_a_full_disk_under_sqlite_is_a_clear_error_and_the_next_sync_does_the_work(world):
    world.configure(database="sqlite:///full.db")
    world.arrives(nightly(1), good())
    world.publish(nightly(2), bad(), *(good(name=f"k{n}s.example.com") for n in range(60)))
    world.close()

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = crdtrack("sync", "--config", world.config_file, preexec_fn=no_room)

    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert "full.db: disk I/O error (is the disk full?)" in done.stderr
    assert world.sync().scanned == [nightly(2)]
    assert len(world.sent("build.regressed")) == 1


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path, notes = tmp_path / "notes.db", "Somebody's notes.\n" * 100
    path.write_text(notes)

    with pytest.raises(CrdtrackError, match=r"notes\.db: file is not a database"):
        prepare(f"sqlite:///{path}")

    assert path.read_text() == notes


def test_a_missing_folder_is_a_clear_error(tmp_path):
    with pytest.raises(CrdtrackError, match="unable to open"):
        prepare(f"sqlite:///{tmp_path}/absent/crdtrack.db")


def test_db_upgrade_creates_the_database_and_can_be_repeated(world):
    world.config_file.write_text("database: sqlite:///second.db")

    assert [world.run("db", "upgrade").status for _ in range(2)] == [0, 0]
    assert (world.folder / "second.db").exists()

import gzip
import json
from contextlib import closing

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import JSON, MetaData, create_engine, func, select

from crdtrack.db.database import Database
from crdtrack.db.migrate import migrations_folder
from crdtrack.db.state import forget_restore
from crdtrack.db.tables import metadata
from crdtrack.model.people import SERVICE
from crdtrack.operations.backups import back_up, restore
from tests.db import formats
from tests.support.world import bad, good, nightly


def everything(world):
    with world.service.database.read() as tx:
        return {
            name: tx.execute(select(table).order_by(*table.primary_key)).all()
            for name, table in metadata.tables.items()
            if name not in ("audit", "unconfirmed_restores")
        }


def kept(old, new):
    """Later releases may add fields."""
    if isinstance(old, dict):
        return {key: kept(value, new[key]) for key, value in old.items()}
    if isinstance(old, list):
        return [kept(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_an_installation_moves_to_sqlite_and_back_and_carries_on(world, url):
    formats.fill(world)
    before, file = everything(world), world.folder / "a backup?.gz"

    for target in ("sqlite:///moved.db", url):
        assert world.run("db", "backup", file).status == 0
        world.configure(database=target)
        assert "Restored" in world.run("db", "restore", file).stdout
        assert everything(world) == before
        assert world.run("db", "confirm").status == 0

    assert file.stat().st_mode & 0o777 == 0o600
    assert world.sync().sent == []
    assert world.arrives(nightly(4), bad()).scanned == [nightly(4)]


@pytest.mark.parametrize("name", ["today's", *(f.name for f in formats.FOLDER.glob("*.db.gz"))])
def test_a_database_of_each_released_format_opens_whole(world, url, name):
    if name == "today's":
        file = formats.save(world, world.folder)
    else:
        file = formats.FOLDER / name
        formats.add_second_product(world)
    expected = json.loads(file.with_name(file.name.replace(".db.gz", ".json")).read_text())
    world.configure(database=url)

    restore(world.service, SERVICE, file)
    with world.service.database.write() as tx:
        forget_restore(tx)  # Confirming it would add to the audit trail.
    world.wait(days=1000)

    assert kept(expected["facts"], formats.stored_facts(world.service)) == expected["facts"]
    rows = formats.row_counts(world.service)
    assert [table for table, count in expected["rows"].items() if rows[table] < count] == []


def fill_in_first_format(tx, saved):
    """A backup is upgraded before it is restored, so only a copy gives a server old rows."""
    config = Config(attributes={"connection": tx})
    config.set_main_option("script_location", str(migrations_folder()))
    command.upgrade(config, "0001")
    theirs, ours, engine = MetaData(), MetaData(), create_engine(f"sqlite:///{saved}")
    with engine.connect() as source:
        theirs.reflect(source)
        ours.reflect(tx, only=lambda name, _: name != "alembic_version")
        for table in ours.sorted_tables:
            for column in table.c:
                if isinstance(column.type, JSON):
                    column.type = JSON(none_as_null=column.nullable)
            if rows := source.execute(select(theirs.tables[table.name])).mappings().all():
                tx.execute(table.insert(), list(map(dict, rows)))
            if (serial := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, serial.name)
                tx.execute(select(func.setval(sequence, func.max(serial))))
    engine.dispose()
    return ours.tables


def test_a_server_with_rows_of_the_first_format_is_upgraded_in_place(postgres, world, url):
    formats.add_second_product(world)
    saved = world.folder / "old.db"
    saved.write_bytes(gzip.decompress((formats.FOLDER / "0001.db.gz").read_bytes()))
    expected = json.loads((formats.FOLDER / "0001.json").read_text())["facts"]
    (advisory,) = expected["advisories"]["advisories"]
    for listed in ("bugs", "jira_issues"):
        advisory[listed].append("OCPBUGS-7")
    with closing(Database(url)) as database:
        with database.write() as tx:
            tables = fill_in_first_format(tx, saved)
            tx.execute(tables["advisories"].update().values(jira_issues=["OCPBUGS-7"]))
        database.prepare(may_upgrade=True)
    world.configure(database=url)
    world.wait(days=1000)

    facts = formats.stored_facts(world.service)
    assert facts["bugs"]["bugs"].pop()["id"] == "OCPBUGS-7"
    assert kept(expected, facts) == expected


def test_a_backup_waits_for_no_writer_and_replaces_what_a_server_is_reading(world):
    world.arrives(nightly(1), good())
    file = world.folder / "backup"
    with world.service.database.write():
        back_up(world.service.config, SERVICE, file)
    world.arrives(nightly(2), bad())

    refused = world.run("db", "restore", file)
    assert (refused.status, "not empty" in refused.stderr, len(world.failures())) == (2, True, 1)

    assert world.run("db", "restore", file, "--replace").status == 0
    assert world.failures() == []
    assert world.sync().scanned == [nightly(2)]


def test_a_damaged_or_foreign_file_is_refused_and_nothing_is_lost(world):
    world.arrives(nightly(1), bad())
    file = world.folder / "backup"
    world.run("db", "backup", file)
    whole, before = file.read_bytes(), everything(world)
    flipped = whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:]

    for data in (b"", b"notes", gzip.compress(b"notes"), whole[:-1], whole[:999], flipped):
        file.write_bytes(data)
        done = world.run("db", "restore", file, "--replace")
        assert (done.status, f"{file} is " in done.stderr) == (2, True)

    assert everything(world) == before


def test_a_backup_overwrites_no_other_file_and_is_never_of_a_mistyped_database(world):
    config = world.config_file.read_text()
    assert "left alone" in world.run("db", "backup", world.config_file).stderr
    assert world.config_file.read_text() == config
    for target in ("-", "/dev/null"):
        assert "is not a file" in world.run("db", "backup", target).stderr
    assert "No such file" in world.run("db", "backup", world.folder / "absent" / "backup").stderr

    world.config_file.write_text("database: sqlite:///mistyped.db")
    assert "is empty" in world.run("db", "backup", world.folder / "backup").stderr
    assert not (world.folder / "backup").exists()

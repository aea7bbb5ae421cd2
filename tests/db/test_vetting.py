"""Builds that format 0001 took at their word are held to today's standard."""

import gzip
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import update

from crdtrack.db.backups import opened_backup
from crdtrack.db.tables.history import streams
from crdtrack.history.jobs import scanning
from crdtrack.history.store.streams import all_streams
from crdtrack.history.views.builds import list_builds
from tests.db import formats
from tests.support.world import QE, bad, build_name, good, nightly

STREAM = "4.3.0-0.nightly"
FUTURE = f"{STREAM}-2091-11-02-120000"


@pytest.mark.parametrize(
    ("change", "unvetted"),
    [
        ("SELECT 1", []),
        (f"UPDATE builds SET version = '4.2.0' WHERE name = '{nightly(3)}'", [STREAM]),
        (
            f"UPDATE builds SET built_at = '2091-11-02 12:00:00' WHERE name = '{nightly(3)}'",
            [STREAM],
        ),
        (f"UPDATE streams SET head = NULL WHERE name = '{STREAM}'", [STREAM]),
        (f"UPDATE streams SET head = '{nightly(1)}' WHERE name = '{STREAM}'", [STREAM]),
    ],
    ids=["sound", "another image", "the future", "nothing listed", "the newest unlisted"],
)
def test_the_migration_marks_the_streams_that_need_a_second_look(tmp_path, change, unvetted):
    plain, file = tmp_path / "plain", tmp_path / "backup"
    plain.write_bytes(gzip.decompress((formats.FOLDER / "0001.db.gz").read_bytes()))
    with closing(sqlite3.connect(plain)) as database, database:
        database.execute(change)
    with file.open("wb") as out, gzip.GzipFile("crdtrack-backup.db", "wb", 1, out) as packed:
        packed.write(plain.read_bytes())

    with opened_backup(file) as tx:
        assert [name for name, each in all_streams(tx).items() if each.unvetted] == unvetted


@pytest.mark.parametrize(
    ("tag", "version"), [(nightly(2), build_name("nightly", 1, "4.2")), (FUTURE, FUTURE)]
)
def test_their_next_poll_takes_a_false_build_out_and_its_verdict_back(
    world, monkeypatch, tag, version
):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.advisory()
    with monkeypatch.context() as patch:
        patch.setattr(scanning, "contradiction", lambda *_: None)
        patch.setattr("crdtrack.history.policy.builds.contradiction", lambda *_: None)
        assert world.arrives(version, good(), tag=tag).verified == [bug]
    with world.service.database.write() as tx:
        tx.execute(update(streams).values(unvetted=True))
    assert world.readiness().readiness == "unknown"

    assert (world.sync().taken_back, world.failure().state) == ([bug], "open")

    assert [each.state for each in list_builds(world.service, QE).builds] == [
        "unreadable",
        "scanned",
    ]
    assert world.arrives(nightly(3), good()).verified == [bug]

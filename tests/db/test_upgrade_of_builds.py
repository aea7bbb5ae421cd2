"""Builds that format 0001 stored get today's order and today's feature gates."""

import gzip
import json
import re
import sqlite3
import zlib
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import update

from crdtrack.db.backups import opened_backup
from crdtrack.db.tables.history import streams
from crdtrack.history.jobs import unpacking
from crdtrack.history.jobs.vetting import upgrade_stored_builds
from crdtrack.history.policy import builds as ordering
from crdtrack.history.store.builds import scanned_builds
from crdtrack.history.store.streams import all_streams
from crdtrack.schema.payloads import Payload
from tests.db import formats
from tests.history.test_gates import FAULTY, arrives
from tests.support.crds import root
from tests.support.world import bad, good, nightly, stream

STREAM = "4.3.0-0.nightly"


@contextmanager
def before_the_upgrade(world, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(unpacking, "Payload", type("Blind", (), {"of": lambda *_: Payload()}))
        patch.setattr(ordering, "_ARCHITECTURE", re.compile(r"-(x86_64|multi)$"))
        patch.setattr(
            ordering, "_VERSION", re.compile(r"(\d+)\.(\d+)(?:\.(\d+))?(?:-([\w.-]+))?()")
        )
        yield
    with world.service.database.write() as tx:
        tx.execute(update(streams).values(unvetted=True))


def gated(document):
    crd = json.loads(zlib.decompress(document))
    crd["metadata"]["annotations"] = {"release.openshift.io/feature-gate": "Preview"}
    return zlib.compress(json.dumps(crd).encode())


@pytest.mark.parametrize(
    "change",
    [
        f"UPDATE builds SET name = '1.2.0+10', version = '1.2.0+10' WHERE name = '{nightly(1)}'",
        "UPDATE contents SET document = gated(document)",
    ],
)
def test_the_migration_marks_the_streams_that_are_read_otherwise_now(tmp_path, change):
    plain, file = tmp_path / "plain", tmp_path / "backup"
    plain.write_bytes(gzip.decompress((formats.FOLDER / "0001.db.gz").read_bytes()))
    with closing(sqlite3.connect(plain)) as database, database:
        database.create_function("gated", 1, gated)
        database.execute(change)
    with file.open("wb") as out, gzip.GzipFile("crdtrack-backup.db", "wb", 1, out) as packed:
        packed.write(plain.read_bytes())

    with opened_backup(file) as tx:
        assert all_streams(tx)[STREAM].unvetted


@pytest.mark.parametrize(
    ("older", "newer"),
    [("4.3.0+9", "4.3.0+10"), ("4.3.0-rc.1-multi-x86_64", "4.3.0-multi-x86_64")],
)
def test_the_really_newest_build_decides_after_the_next_poll(world, monkeypatch, older, newer):
    world.configure(streams=[stream("nightly", layout={"path": "images", "tags": "4.3.0*"})])
    with before_the_upgrade(world, monkeypatch):
        world.publish(older, good())
        world.arrives(newer, bad())
        assert world.failure().state == "fixed"

    assert world.sync().problems == []

    with world.service.database.read() as tx:
        (only,) = all_streams(tx).values()
        assert [build.name for build in scanned_builds(tx, only)] == [older, newer]
    assert (world.failure().state, world.sent()) == ("open", [])


@pytest.mark.parametrize("is_pruned", [False, True])
@pytest.mark.parametrize("conditions", [{"gate": "Preview"}, {"major": "5"}, {"profiles": ()}])
def test_a_crd_that_was_never_applied_is_not_lost(world, monkeypatch, conditions, is_pruned):
    with before_the_upgrade(world, monkeypatch):
        arrives(world, 1, root(), **conditions)
    if is_pruned:
        (world.layout / "index.json").write_text('{"schemaVersion": 2, "manifests": []}')
        for blob in (world.layout / "blobs" / "sha256").iterdir():
            blob.unlink()

    arrives(world, 2, root(), **conditions)

    assert (world.failures(), world.sent()) == ([], [])


def test_a_crd_that_was_mended_and_gated_off_is_no_longer_fixed(world, monkeypatch):
    with before_the_upgrade(world, monkeypatch):
        arrives(world, 1, FAULTY)
        arrives(world, 2, root(), gate="Preview")
        assert world.failure().state == "fixed"
        bug, sent = world.linked_bug(), world.sent()

    world.sync()

    assert (world.failure().state, world.status(bug), world.sent()) == ("gone", "ON_QA", sent)


def test_a_later_loss_is_still_seen_and_a_second_run_changes_nothing(world, monkeypatch):
    def twice(*arguments):
        upgrade_stored_builds(*arguments)
        upgrade_stored_builds(*arguments)

    with before_the_upgrade(world, monkeypatch):
        arrives(world, 1, root(), "Preview", gate="Preview,-Unheard")
    monkeypatch.setattr("crdtrack.history.jobs.polling.upgrade_stored_builds", twice)

    arrives(world, 2, root(), gate="Preview,-Unheard")

    assert world.failure(check="presence").state == "open"


def test_the_against_build_gets_its_gates_too(world, monkeypatch):
    with before_the_upgrade(world, monkeypatch):
        arrives(world, 1, root(), gate="Preview")
        world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:{nightly(1)}")])
        world.sync()

    arrives(world, 2, root(), gate="Preview")

    assert (world.failures(), world.sent()) == ([], [])

import base64

import pytest

from crdtrack.demo.stage import Receiver
from crdtrack.scheduler.jobs import sync
from tests.support.world import bad, good, nightly, stream


def advice(world, health="mend"):
    ran = world.run("doctor", "--format", "json")
    assert ran.status == (0 if ran.json["healthy"] else 1)
    return [
        f"{each['subject']}: {each['message']}"
        for each in ran.json["diagnoses"]
        if each["health"] == health
    ]


def test_it_tries_everything_and_scans_and_sends_nothing(world):
    world.publish(nightly(1), bad())
    world.person.file("A bug of the product")

    ran = world.run("doctor")

    assert ran.status == 0
    assert [line.partition(":")[0].split()[:2] for line in ran.stdout.splitlines()] == [
        ["[ok]", "config"],
        ["[ok]", "database"],
        ["[ok]", "stream"],
        ["[note]", "stream"],
        ["[ok]", "bugzilla"],
        ["[ok]", "webhook"],
    ]
    assert f"read {nightly(1)}, for Kubernetes 1.16.2" in ran.stdout
    assert (world.failures(), world.sent()) == ([], [])


def test_one_fault_hides_no_other(world):
    world.configure(streams=[stream("nightly", layout={"path": "missing"}), stream("ci")])
    (world.folder / "key").write_text("0ldkey")
    (world.folder / "secret").write_text("s3cret")

    found = advice(world)

    assert [line.split()[0] for line in found] == ["stream", "bugzilla:", "webhook"]
    assert not any(secret in str(found) for secret in ("0ldkey", "s3cret"))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"streams": []}, "config: there are no streams"),
        ({"streams": [stream("ci", schedule="0 3 * * *")]}, "goes stale between polls"),
        ({"streams": [stream("ci", against="oci:images:absent")]}, "absent"),
        ({"streams": [stream("ci"), stream("ci", "2.4", product="cnv")]}, "no bug of cnv"),
    ],
    ids=["no streams", "rare polls", "against", "product"],
)
def test_it_says_what_to_mend_in_the_config(world, settings, words):
    world.configure(**settings)

    (found,) = advice(world)

    assert words in found


def test_a_database_that_cannot_be_opened_is_to_be_mended_and_a_broken_config_exits_2(world):
    text = world.config_file.read_text()
    (world.folder / "other.db").write_text("This is no database. " * 20)
    world.config_file.write_text(f"{text}database: sqlite:///other.db\n")
    assert [line.partition(":")[0] for line in advice(world)] == ["database"]

    world.config_file.write_text(f"{text}streems: []\n")
    ran = world.run("doctor")
    assert (ran.status, "did you mean streams" in ran.stderr) == (2, True)


def test_a_missing_api_key_is_to_be_mended_only_if_writing_is_on(world):
    (world.folder / "key").write_text("")
    assert "no secret in CRDTRACK_BUGZILLA_API_KEY" in advice(world)[0]

    world.configure_bugzilla(write=False)
    assert advice(world) == []


def test_it_checks_a_webhooks_settings_without_quoting_its_url(world):
    (world.folder / "url").write_text("127.0.0.1/T0KEN")
    (world.folder / "old").write_text(Receiver().secret)
    (plain,) = world.settings["webhooks"]
    world.configure(
        webhooks=[
            {"name": "unset", "url_env": "CRDTRACK_UNSET", "format": "slack"},
            {"name": "broken", "url_file": "url", "format": "slack"},
            {"name": "open", "url": f"{world.receiver.url}/T0KEN", "format": "slack"},
            plain | {"name": "team", "releases": ["4.3", "4.9"], "previous_secret_file": "old"},
        ]
    )

    (unset, broken, team), notes = advice(world), str(advice(world, "note"))

    assert "$CRDTRACK_UNSET is empty or unset" in unset
    assert "url must hold an http:// or https:// URL" in broken
    assert "no stream tracks 4.9" in team
    assert "a Slack URL is a secret" in notes
    assert "two secrets" in notes
    assert "T0KEN" not in broken + notes


@pytest.mark.parametrize(
    ("status", "words"),
    [(500, "are waiting: the receiver answered HTTP 500"), (410, "crdtrack webhook replay")],
)
def test_it_tells_of_undelivered_messages_until_their_webhook_is_removed(world, status, words):
    world.receiver.status = status
    world.arrives(nightly(1), good())
    world.publish(nightly(2), bad())
    world.sync()
    (found,) = advice(world)
    assert words in found

    world.configure(webhooks=[])
    assert advice(world) == []
    assert "has left the config, with 1 undelivered message" in advice(world, "note")[0]


def test_it_notes_a_component_that_bugzilla_does_not_offer(world):
    world.configure_bugzilla(components=["samples", "Sampels"])

    notes = [each for each in advice(world, "note") if "component" in each]

    assert len(notes) == 1
    assert notes[0].startswith("bugzilla: it offers no component Sampels")


def test_it_asks_for_a_secret_as_long_as_the_standard_wants(world):
    (world.folder / "secret").write_text(base64.b64encode(b"k" * 23).decode())
    (found,) = advice(world)
    assert "its secret has 23 bytes" in found

    (world.folder / "secret").write_text(base64.b64encode(b"k" * 24).decode())
    assert advice(world) == []


def test_a_stream_that_cannot_be_trusted_is_to_be_mended(world):
    world.configure(streams=[stream("nightly")])
    world.arrives(nightly(1), good())
    assert advice(world) == []

    world.configure(streams=[stream("nightly", builds="none-*")])
    assert ["now lists none" in each for each in advice(world)] == [True]
    world.sync()
    assert ["now lists none" in each for each in advice(world)] == [True]


def test_a_restore_is_to_be_confirmed(world):
    assert world.run("db", "backup", world.folder / "backup").status == 0
    assert world.run("db", "restore", world.folder / "backup", "--replace").status == 0
    assert ["crdtrack db confirm" in each for each in advice(world)] == [True]

    assert world.run("db", "confirm").status == 0
    assert advice(world) == []


def test_a_build_may_wait_for_its_scan_but_not_be_unreadable(world):
    world.arrives(nightly(1), good())
    world.publish(nightly(2), files={"0000_50_crd.yaml": b"kind: CustomResourceDefinition\n- ["})
    world.publish(nightly(3), good())
    sync(world.service, scanner=lambda *_: None)
    assert advice(world) == []
    assert any(f"{nightly(3)} waits to be scanned" in each for each in advice(world, "note"))

    world.publish(nightly(4), files={"0000_50_crd.yaml": b"kind: CustomResourceDefinition\n- ["})
    world.sync()
    assert any(f"{nightly(4)} is unreadable" in each for each in advice(world))

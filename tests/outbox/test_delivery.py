"""Retries, dead letters, and what one destination may cost another."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from threading import Event

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from crdtrack.demo.stage import Receiver
from crdtrack.history.jobs.polling import follow_streams
from crdtrack.model.bugs import BUGZILLA
from crdtrack.model.messages import MessageType
from crdtrack.model.people import ANONYMOUS
from crdtrack.outbox import store as outbox
from crdtrack.outbox.store import backlogs
from crdtrack.outbox.views import WITHHELD
from crdtrack.scheduler.jobs import mirror_bugs, queue_writes
from crdtrack.service.tally import Tally
from tests.outbox.helpers import a_round, destination, happens, hook, states
from tests.support.processes import eventually
from tests.support.world import bad, good, nightly


@pytest.fixture
def team(world, receiver):
    world.configure(webhooks=[hook(receiver)], streams=[])
    return receiver


def queue_a_verification(world, bug):
    world.publish(nightly(2), good())
    mirror_bugs(world.service, Tally())
    follow_streams(world.service, world.service.config.streams, Tally())
    queue_writes(world.service, Tally())
    assert world.status(bug) == "ON_QA"


def test_retry_after_pauses_the_whole_destination_even_for_a_sync(world, team):
    team.answers(429, "Retry-After: 600")
    happens(world, 1)
    happens(world, 2)
    a_round(world)
    team.answers(200)

    a_round(world, due_only=False, minutes=9)
    assert (len(team.requests), bool(destination(world).paused_until)) == (1, True)

    a_round(world, minutes=2)
    assert states(world) == ["delivered", "delivered"]


def test_a_destination_shows_its_last_error_and_that_it_is_past(world, team):
    team.answers(500)
    happens(world)
    a_round(world)
    failing = destination(world)
    team.answers(200)
    a_round(world, minutes=1)
    mended = destination(world)

    assert (failing.failing, failing.waiting, mended.failing, mended.waiting) == (True, 1, False, 0)
    assert failing.last_error == mended.last_error == "the receiver answered HTTP 500"


def test_a_dead_letter_rests_until_it_is_replayed_under_the_same_id(world, team):
    team.answers(500)
    happens(world)
    for _ in range(6):
        a_round(world, hours=1)
    assert states(world) == ["waiting"]
    a_round(world, days=3)
    a_round(world, days=1, due_only=False)
    assert (states(world), len(team.requests)) == (["dead"], 7)

    assert "Queued 1 message for team" in world.run("webhook", "replay", "team").stdout
    assert "no dead letters" in world.run("webhook", "replay", "team").stdout
    a_round(world)
    assert states(world) == ["waiting"]
    team.answers(200)
    a_round(world, seconds=31)

    assert states(world) == ["delivered"]
    assert len({request.headers["webhook-id"] for request in team.requests}) == 1


def test_one_failure_after_our_own_downtime_makes_no_dead_letter(world, team):
    team.answers(500)
    happens(world)

    a_round(world, days=10)

    assert states(world) == ["waiting"]


def test_the_backlog_counts_what_waits_and_what_the_receiver_called_gone(world, team):
    team.answers(410)
    happens(world, 1)
    a_round(world)
    world.wait(hours=1)
    happens(world, 2)
    world.wait(hours=1)
    happens(world, 3)

    with world.service.database.read() as tx:
        backlog = backlogs(tx)["team"]
    assert (backlog.waiting, backlog.dead) == (2, 1)
    assert (world.now() - backlog.oldest) // timedelta(hours=1) == 1


@pytest.mark.parametrize(("form", "seconds"), [("slack", 2), ("standard", 0)])
def test_slack_gets_one_message_a_second(world, receiver, form, seconds):
    world.configure(webhooks=[hook(receiver, format=form)], streams=[])
    moment, pauses = world.now(), []
    world.service = replace(world.service, now=lambda: moment, pause=pauses.append)

    for keys in ((1, 2), (3,)):
        for key in keys:
            happens(world, key)
        a_round(world)

    assert (len(receiver.requests), sum(pauses)) == (3, seconds)


@pytest.mark.parametrize("cure", ["replay", "test", "new URL"])
def test_a_410_ends_deliveries_until_someone_steps_in_and_loses_nothing(world, team, cure):
    team.answers(410)
    for key in (1, 2):
        happens(world, key)
        a_round(world, hours=7)
    assert (len(team.requests), states(world)) == (1, ["dead", "dead"])

    team.answers(204)
    if cure == "new URL":
        world.configure(webhooks=[hook(team, url=f"{team.url}/new")])
    else:
        assert world.run("webhook", cure, "team").status == 0
    happens(world, 3)

    assert len(a_round(world).sent) == (3 if cure == "replay" else 1)


def test_a_slow_receiver_gets_a_limited_turn_in_a_scheduled_round(world, team):
    quickly = team.answer
    team.answer = lambda stream: (world.wait(seconds=40), quickly(stream))
    for key in range(5):
        happens(world, key)

    assert len(a_round(world).sent) == 2


def test_a_hanging_receiver_delays_no_write_and_no_receiver_even_if_they_come_later(
    world, receiver
):
    world.configure(webhooks=[hook(receiver, timeout="60s"), *world.settings["webhooks"]])
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    released, quickly = Event(), receiver.answer
    receiver.answer = lambda stream: (released.wait(), quickly(stream))
    happens(world)

    with ThreadPoolExecutor() as threads:
        running = threads.submit(a_round, world)
        try:
            eventually(lambda: receiver.requests, "the receiver to hang")
            world.publish(nightly(2), good())
            follow_streams(world.service, world.service.config.streams, Tally())
            queue_writes(world.service, Tally())
            eventually(lambda: world.sent("bug.verified"), "the other receiver to hear")
            assert (world.status(bug), len(receiver.requests)) == ("VERIFIED", 1)
        finally:
            released.set()
    assert running.result().problems == []


def test_a_write_to_bugzilla_never_becomes_a_dead_letter(world):
    world.arrives(nightly(1), bad())
    queue_a_verification(world, world.linked_bug())
    (world.folder / "key").write_text("revoked")

    for _ in range(7):
        a_round(world, days=1)

    assert states(world, destination=BUGZILLA) == ["waiting"]
    assert destination(world, BUGZILLA).failing


def test_the_error_of_a_write_to_a_restricted_bug_needs_the_grant(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    queue_a_verification(world, bug)
    world.person.restrict(bug)
    mirror_bugs(world.service, Tally())
    (world.folder / "key").write_text("revoked")
    a_round(world)

    assert "API key" in destination(world, BUGZILLA).last_error
    assert destination(world, BUGZILLA, ANONYMOUS).last_error == WITHHELD


def test_writes_to_one_bug_are_claimed_one_at_a_time_and_in_order(world):
    now = world.now()
    with world.service.database.write() as tx:
        for key, bug in enumerate([7, 7, 8]):
            outbox.enqueue(tx, MessageType.UPDATE_BUG, key, BUGZILLA, {"bug": bug}, now)
        assert outbox.waiting(tx, [BUGZILLA], now, due_only=False) == [(1, BUGZILLA), (3, BUGZILLA)]
        assert (outbox.claim(tx, 2, now), outbox.ahead_of(tx, 2)) == (None, [1])

        first = outbox.claim(tx, 1, now)
        assert outbox.claim(tx, 2, now) is None
        assert outbox.claim(tx, 3, now)
        assert outbox.claim(tx, 2, now + 2 * outbox.LEASE) is None

        outbox.put_off(tx, first, now + timedelta(hours=1), "down", refused=False)
        assert outbox.claim(tx, 2, now) is None

        outbox.finish(tx, outbox.claim(tx, 1, now), now)
        assert outbox.claim(tx, 2, now)


def test_both_secrets_verify_until_the_previous_one_is_emptied(world, receiver):
    old, new = Receiver().secret, world.receiver.secret
    (world.folder / "old").write_text(old, encoding="utf-8-sig")
    world.configure(webhooks=[hook(receiver, previous_secret_file="old")])
    world.run("webhook", "test", "team")
    (world.folder / "old").write_text("")
    world.run("webhook", "test", "team")

    during, after = [(request.body, request.headers) for request in receiver.requests]
    assert Webhook(old).verify(*during) == Webhook(new).verify(*during)
    assert Webhook(new).verify(*after)["type"] == "webhook.test"
    with pytest.raises(WebhookVerificationError):
        Webhook(old).verify(*after)


def test_slack_needs_no_secret_and_its_url_is_shown_nowhere(world, receiver, monkeypatch):
    monkeypatch.setenv("CHAT", receiver.url)
    world.configure(webhooks=[{"name": "chat", "url_env": "CHAT", "format": "slack"}])
    receiver.answers(404)
    happens(world, problem="<!channel>")

    ran = [world.run(*words.split()) for words in ("sync", "webhook list", "webhook deliveries")]

    assert receiver.requests[0].json["text"].endswith("\n• &lt;!channel&gt;")
    assert all("HTTP 404" in each.stdout + each.stderr for each in ran)
    assert not any("T0KEN" in each.stdout + each.stderr for each in ran)
    assert not any(b"T0KEN" in file.read_bytes() for file in world.folder.glob("crdtrack.db*"))


def test_a_test_passes_every_filter_and_one_that_fails_is_not_retried(world, receiver):
    world.configure(webhooks=[hook(receiver, types=["bug.verified"]), *world.settings["webhooks"]])
    passed = world.run("webhook", "test", "team")
    receiver.answers(500)
    failed = world.run("webhook", "test", "team")
    a_round(world, hours=1)

    assert (passed.status, failed.status, len(receiver.requests), world.sent()) == (0, 1, 2, [])
    assert failed.stdout == "The test of team failed: the receiver answered HTTP 500\n"
    assert "did you mean team?" in world.run("webhook", "test", "taem").stderr

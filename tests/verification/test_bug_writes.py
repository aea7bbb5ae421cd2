"""Rules 4, 6, 7 and 9: never fight a person, exactly once, quiet by default, private stays so."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from crdtrack.history.jobs.polling import follow_streams
from crdtrack.scheduler.jobs import deliver, queue_writes
from crdtrack.service.tally import Tally
from crdtrack.verification.actions import link_bug, verify_bug
from crdtrack.verification.jobs import settling as bug_writes
from crdtrack.verification.views import show_bug
from tests.support.reuse import set_up_once
from tests.support.world import GADGETS, QE, WIDGETS, bad, ci, good, nightly


@pytest.fixture
@set_up_once
def bug(world):
    """ON_QA and linked, with its fix published but not yet scanned."""
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.publish(nightly(2), good())
    return bug


def outcome(world, bug):
    return world.status(bug), len(world.person.comments(bug)), len(world.sent("bug.verified"))


def queue_the_write(world):
    follow_streams(world.service, world.service.config.streams, Tally())
    queue_writes(world.service, Tally())


def test_another_sync_writes_and_sends_nothing(world, bug):
    world.sync()
    world.sync()

    assert outcome(world, bug) == ("VERIFIED", 1, 1)


def test_syncs_that_run_at_once_write_one_comment(world, bug):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: world.sync(), range(4)))

    assert outcome(world, bug) == ("VERIFIED", 1, 1)


@pytest.mark.parametrize("fault", ["drop_next_put", "drop_next_put_reply"])
def test_a_lost_request_or_reply_yields_one_comment_and_then_one_event(world, bug, fault):
    getattr(world.proxy, fault)()
    assert len(world.sync().problems) == 1
    assert world.sent("bug.verified") == []

    world.sync()

    assert outcome(world, bug) == ("VERIFIED", 1, 1)


def test_a_process_killed_after_its_write_is_taken_over_when_its_lease_ends(
    world, bug, monkeypatch
):
    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(bug_writes, "announce_verdict", die)
        with pytest.raises(SystemExit):
            world.sync()
    world.sync()
    assert outcome(world, bug) == ("VERIFIED", 1, 0)

    world.wait(minutes=6)
    world.sync()

    assert outcome(world, bug) == ("VERIFIED", 1, 1)


@pytest.mark.parametrize("fault", ["answer_503", "answer_html"])
def test_builds_are_scanned_while_bugzilla_is_down_for_an_hour_and_the_write_follows(
    world, bug, fault
):
    getattr(world.proxy, fault)()
    assert world.sync().scanned == [nightly(2)]
    assert "not yet confirmed" in show_bug(world.service, QE, bug).note
    for _ in range(4):
        world.wait(minutes=15)
        assert world.sync().problems
    assert outcome(world, bug) == ("ON_QA", 0, 0)

    world.proxy.heal()
    world.sync()

    assert outcome(world, bug) == ("VERIFIED", 1, 1)


def test_a_refused_write_announces_nothing_and_shows_its_error(world, bug):
    (world.folder / "key").write_text("bot-noedit")
    world.sync()

    assert outcome(world, bug) == ("ON_QA", 0, 0)
    assert "123" in show_bug(world.service, QE, bug).note


@pytest.mark.parametrize("change", [{"status": "ASSIGNED"}, {"target_milestone": "4.5.0"}])
def test_a_queued_write_is_withdrawn_if_the_bug_changed_meanwhile(world, bug, change):
    queue_the_write(world)
    world.person.update(bug, **change)

    deliver(world.service, Tally(), due_only=True)

    assert outcome(world, bug) == (change.get("status", "ON_QA"), 0, 0)


def test_a_queued_write_is_withdrawn_if_a_red_build_arrived_meanwhile(world, bug):
    queue_the_write(world)
    world.arrives(nightly(3), bad())
    assert outcome(world, bug) == ("ON_QA", 0, 0)

    world.arrives(nightly(4), good())

    assert outcome(world, bug) == ("VERIFIED", 1, 1)


@pytest.mark.parametrize("status", ["ASSIGNED", "RELEASE_PENDING"])
def test_a_change_that_we_overwrote_is_put_back_and_owned_up_to(world, bug, status):
    world.proxy.before_next_put(lambda: world.person.update(bug, status=status))

    world.sync()

    assert outcome(world, bug) == (status, 2, 0)
    assert f"Putting it back to {status}" in world.person.comments(bug)[1]


def test_an_overwritten_change_is_put_back_even_if_the_reply_was_lost(world, bug):
    world.advisory(bug)
    world.proxy.before_next_put(lambda: world.person.update(bug, status="ASSIGNED"))
    world.proxy.drop_next_put_reply()
    world.sync()
    assert (world.status(bug), world.readiness().readiness) == ("VERIFIED", "unknown")

    world.sync()

    assert outcome(world, bug) == ("ASSIGNED", 2, 0)


def test_a_status_that_someone_has_set_anew_is_not_put_back(world, bug):
    world.proxy.before_next_put(lambda: world.person.update(bug, status="ASSIGNED"))
    world.proxy.drop_next_put_reply()
    world.sync()
    for status in ("ON_QA", "VERIFIED"):
        world.wait(minutes=1)
        world.person.update(bug, status=status)

    world.sync()

    assert outcome(world, bug) == ("VERIFIED", 2, 0)
    assert "leaves it as it is" in world.person.comments(bug)[1]


def test_a_bug_that_was_closed_just_before_our_verification_stays_closed(world, bug):
    world.proxy.before_next_put(lambda: world.person.close(bug, "WONTFIX"))
    world.sync()

    assert (world.sync().problems, outcome(world, bug)) == ([], ("CLOSED", 0, 0))


def test_a_bug_moved_back_while_our_reply_was_lost_is_not_verified_again(world):
    bug = world.person.file("Broken", status="ON_QA")
    world.arrives(nightly(1), bad())
    link_bug(world.service, QE, bug, WIDGETS, "explain")
    world.publish(nightly(2), good(), kubernetes="1.33.0")
    world.proxy.drop_next_put_reply()
    world.sync()
    world.person.update(bug, status="ON_QA")

    world.sync()
    world.sync()

    assert outcome(world, bug) == ("ON_QA", 1, 0)


def test_a_person_who_verifies_first_keeps_the_credit(world, bug):
    world.proxy.before_next_put(lambda: world.person.update(bug, status="VERIFIED"))

    world.sync()

    assert outcome(world, bug) == ("VERIFIED", 1, 0)


def test_a_bug_moved_back_is_not_verified_again_until_the_crd_changes(world, bug):
    world.sync()
    world.person.update(bug, status="ON_QA")
    world.arrives(nightly(3), good())
    world.arrives(ci(4), good(), kubernetes="1.16.3")
    assert outcome(world, bug) == ("ON_QA", 1, 1)
    assert list(world.unmet(bug)) == ["changed_since_overruled"]

    world.arrives(nightly(5), good(1))

    assert outcome(world, bug) == ("VERIFIED", 2, 2)


def test_a_change_from_before_the_bug_was_moved_back_does_not_count(world, bug):
    world.sync()
    world.arrives(nightly(3), good(1))
    world.person.update(bug, status="ON_QA")
    world.sync()

    assert outcome(world, bug) == ("ON_QA", 1, 1)


def test_a_crd_that_returns_as_it_was_cited_is_no_change_to_whoever_moved_the_bug_back(world, bug):
    world.sync()
    world.arrives(nightly(3), good(name=GADGETS))
    world.person.update(bug, status="ON_QA")
    world.sync()

    world.arrives(nightly(4), good())

    assert outcome(world, bug) == ("ON_QA", 1, 1)


def test_a_new_kubernetes_behaviour_lets_a_bug_that_was_moved_back_be_verified(world, bug):
    world.sync()
    world.person.update(bug, status="ON_QA")

    assert world.arrives(nightly(3), good(), kubernetes="1.33.0").verified == [bug]


def test_with_writing_off_the_plan_can_be_read_and_nothing_is_written(world, bug):
    world.configure_bugzilla(write=False)
    world.sync()

    view = verify_bug(world.service, QE, bug)

    assert view.planned.comment.startswith(f"Verified in {nightly(2)}")
    assert {method for method, _ in world.proxy.requests} == {"GET"}


def test_one_planned_write_can_be_approved(world, bug):
    other = world.linked_bug()
    world.configure_bugzilla(write=False)
    world.sync()

    assert verify_bug(world.service, QE, bug, approve=True).verified

    world.sync()
    assert "Approved by qe" in world.person.comments(bug)[0]
    assert (outcome(world, bug), world.status(other)) == (("VERIFIED", 1, 1), "ON_QA")


def test_approval_does_not_replace_evidence(world, bug):
    assert verify_bug(world.service, QE, bug, approve=True).verified is False


def test_switching_writing_off_stops_a_write_that_was_queued(world, bug):
    queue_the_write(world)
    world.configure_bugzilla(write=False)
    world.sync()

    assert outcome(world, bug) == ("ON_QA", 0, 0)


def test_a_restricted_bug_reaches_a_webhook_as_its_number_alone(world, bug):
    (world.folder / "key").write_text("human")
    world.person.restrict(bug)
    world.sync()

    assert world.sent("bug.verified") == [{"bug": bug, "restricted": True}]


def test_a_bug_restricted_while_its_event_waited_is_kept_private_too(world, bug):
    world.receiver.status = 503
    world.sync()
    world.person.restrict(bug)
    world.receiver.status = 200
    world.sync()

    assert world.sent("bug.verified")[-1] == {"bug": bug, "restricted": True}


def test_a_write_is_withdrawn_if_its_bug_was_hidden_from_us_while_it_waited(world, bug):
    queue_the_write(world)
    world.person.restrict(bug)

    assert (world.sync().problems, outcome(world, bug)) == ([], ("ON_QA", 0, 0))


def test_a_bug_that_we_may_no_longer_read_is_forgotten_and_stops_no_other(world, bug):
    other = world.linked_bug()
    world.person.restrict(bug)

    tally = world.sync()

    view = show_bug(world.service, QE, bug)
    assert (tally.verified, tally.problems) == ([other], [])
    assert (view.access, view.summary, view.verified) == ("private", None, None)

"""Rule 5 from end to end, and rule 4 where it reopens a bug by accident."""

import pytest

from tests.support.controlled import controlled_stream, pull
from tests.support.reuse import set_up_once
from tests.support.world import bad, good, nightly

ALL_UPDATES = ["verify", "notify", "send_back"]


@pytest.fixture
@set_up_once
def bug(world):
    """Verified by us, with the fault's return published but not yet scanned."""
    world.configure_bugzilla(actions=ALL_UPDATES)
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    assert world.arrives(nightly(2), good()).verified == [bug]
    world.publish(nightly(3), bad())
    return bug


def test_a_fault_that_returns_sends_the_bug_back_with_the_evidence(world, bug):
    assert world.sync().sent_back == [bug]

    comment = world.person.comments(bug)[1]
    assert world.status(bug) == "ASSIGNED"
    for evidence in (nightly(2), nightly(3), world.failure().findings[0].message, "crdtrack check"):
        assert evidence in comment
    (event,) = world.sent("bug.failed_qa")
    assert (event["bug"], event["build"], event["passed_in"]) == (bug, nightly(3), nightly(2))


def test_by_default_no_bug_is_sent_back(world, bug):
    del world.settings["bugzilla"]["actions"]
    world.configure()
    world.sync()

    assert world.status(bug) == "VERIFIED"
    assert "bugzilla.actions does not list send_back" in world.run("bug", "show", bug).stdout


@pytest.mark.parametrize("status", ["ON_QA", "VERIFIED"])
def test_a_bug_is_not_sent_back_twice_on_the_same_evidence(world, bug, status):
    world.sync()
    world.person.update(bug, status=status)
    world.arrives(nightly(4), bad(1))

    assert (world.status(bug), len(world.sent("bug.failed_qa"))) == (status, 1)


def test_a_bug_that_went_round_unseen_is_not_sent_back_for_an_older_build(world, bug):
    world.wait(minutes=30)
    for status in ("ASSIGNED", "VERIFIED"):
        world.person.update(bug, status=status)

    assert (world.sync().sent_back, world.status(bug)) == ([], "VERIFIED")


@pytest.mark.parametrize("reply_is_lost", [False, True])
@pytest.mark.parametrize("resolution", ["WONTFIX", "DUPLICATE"])
def test_a_bug_that_we_reopened_by_accident_is_closed_as_it_was(
    world, bug, resolution, reply_is_lost
):
    original = world.person.file("The original") if resolution == "DUPLICATE" else None
    closing = {"status": "CLOSED", "resolution": resolution, "dupe_of": original}
    world.proxy.before_next_put(lambda: world.person.update(bug, **closing))
    if reply_is_lost:
        world.proxy.drop_next_put_reply()
        world.sync()

    assert world.sync().problems == []

    assert closing.items() <= world.person.bug(bug).items()
    assert f"Putting it back to CLOSED {resolution}" in world.person.comments(bug)[-1]
    assert world.sent("bug.failed_qa") == []


def test_an_accepted_build_that_has_every_pull_request_and_fails_sends_the_bug_back(world):
    world.configure_bugzilla(actions=ALL_UPDATES)
    with controlled_stream(world) as controlled:
        controlled.publish(1, bad())
        controlled.sync()
        bug = world.linked_bug(see_also=[pull(2), pull(3)])
        sent_back = []
        for day in (2, 3):
            controlled.publish(day, bad(day))
            controlled.changelog(day - 1, day, {"pull": pull(day)})
            sent_back.append(controlled.sync().sent_back)
        world.person.update(bug, status="ON_QA")
        sent_back.append(controlled.sync().sent_back)

    (comment,) = world.person.comments(bug)
    assert sent_back == [[], [bug], []]
    assert f"  {pull(2)}\n  {pull(3)}\n" in comment

"""What a release controller's changelogs add to regressions and bugs, and what they never do."""

import pytest

from crdtrack.history.jobs.polling import MOST_CHANGELOG_ATTEMPTS
from tests.support.controlled import STREAM, controlled_stream, pull
from tests.support.controller import text_reply
from tests.support.world import bad, good, nightly, undecodable


@pytest.fixture
def controlled(world):
    with controlled_stream(world) as controlled:
        controlled.publish(1, good())
        controlled.sync()
        yield controlled


def changes(world):
    (failure,) = world.run("failures", "--format", "json").json["failures"]
    return failure["streams"][STREAM]["changes"]


def pulls(changes):
    return {commit["pull_request"] for commit in changes["commits"]}


def reached(world, bug):
    shown = world.run("bug", "show", bug, "--format", "json").json
    return {each["url"]: each["reached"].get(STREAM) for each in shown["pull_requests"]}


def test_a_regression_lists_what_lies_between_last_good_and_first_bad(world, controlled):
    for day, crd in ((2, good(2)), (3, undecodable()), (4, bad()), (5, bad(5))):
        controlled.publish(day, crd)
        controlled.changelog(day - 1, day, {"pull": pull(day), "subject": f"Change [{day}]"})
    controlled.sync()
    controlled.prune(1, 2, 3, 4)
    controlled.sync()

    listed = world.failure().streams[STREAM].changes.model_dump(mode="json")
    assert (listed["since"], pulls(listed)) == (nightly(2), {pull(3), pull(4)})
    (message,) = [each for each in world.sent("build.regressed") if each["build"] == nightly(4)]
    assert message["changes"] == listed
    assert f"{pull(4)} Change [4] (component)" in world.run("failures").stdout


def test_a_blank_changelog_is_unknown_until_the_controller_fills_it_in(world, controlled):
    controlled.publish(2, bad())
    controlled.sync()
    assert (changes(world), world.sent("build.regressed")[0]["changes"]) == (None, None)

    controlled.changelog(1, 2, {"pull": pull(2)})
    controlled.sync()
    assert pulls(changes(world)) == {pull(2)}
    assert len(world.sent()) == 1


def test_a_changelog_that_stays_blank_is_not_asked_for_for_ever(controlled):
    controlled.publish(2, good())
    for _ in range(MOST_CHANGELOG_ATTEMPTS + 1):
        controlled.sync()

    assert (
        sum("changelog" in r.path for r in controlled.controller.requests)
        == MOST_CHANGELOG_ATTEMPTS
    )


def test_a_changelog_that_fails_holds_up_no_scan_and_no_other_changelog(world, controlled):
    controlled.publish(2, good(2))
    controlled.publish(3, bad())
    controlled.changelog(2, 3, {"pull": pull(3)})
    error = text_reply(500, "Internal error", **{"Retry-After": "0"})
    controlled.controller.intercept = lambda r: error if f"from={nightly(1)}" in r.path else None

    assert controlled.sync().scanned == [nightly(2), nightly(3)]
    assert pulls(changes(world)) == {pull(3)}


def test_a_bug_shows_which_pull_requests_reached_which_build_and_none_verifies_it(
    world, controlled
):
    controlled.publish(2, bad())
    controlled.sync()
    bug = world.linked_bug()
    world.person.update(bug, see_also=[pull(7), pull(8)])

    controlled.publish(3, bad(3))
    controlled.changelog(2, 3, {"pull": pull(7)}, {"pull": pull(99), "bugs": [bug + 1]})
    controlled.sync()
    assert reached(world, bug) == {pull(7): nightly(3), pull(8): None}
    assert f"{pull(7)}: reached {nightly(3)}" in world.run("bug", "show", bug).stdout

    controlled.publish(4, bad(4))
    controlled.changelog(3, 4, {"pull": pull(8)}, {"pull": pull(9), "bugs": [bug]})
    controlled.sync()
    assert reached(world, bug) == {pull(7): nightly(3), pull(8): nightly(4), pull(9): nightly(4)}
    assert (world.status(bug), world.person.comments(bug)) == ("ON_QA", [])

    controlled.publish(5, good())
    assert controlled.sync().verified == [bug]


def test_pruning_does_not_move_a_pull_request_to_a_later_build(world, controlled):
    controlled.publish(2, bad(), phase="Rejected")
    controlled.publish(3, bad(3))
    controlled.changelog(1, 2, {"pull": pull(7)})
    controlled.changelog(2, 3, {"pull": pull(8)})
    controlled.sync()
    bug = world.linked_bug()
    world.person.update(bug, see_also=[pull(7), pull(8)])
    controlled.prune(2)
    controlled.changelog(1, 3, {"pull": pull(7)}, {"pull": pull(8)})
    controlled.sync()

    assert reached(world, bug) == {pull(7): nightly(2), pull(8): nightly(3)}

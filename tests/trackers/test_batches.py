"""Many bugs at once: what it costs, and what one odd bug or one odd server can spoil."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crdtrack.demo.bugzilla import site
from crdtrack.model.bugs import Bug, BugAccess, BugQuery
from crdtrack.model.errors import Refused, Unreachable
from crdtrack.trackers.bugzilla.tracker import BugzillaTracker
from tests.support.bugzilla import FaultyProxy
from tests.support.set_up_costs import how_many
from tests.support.shortcuts import Reply
from tests.support.standin import Person, StandIn

EVERYTHING = BugQuery((site.PRODUCT,))
HIDDEN = {1, 4, 5, 6, 12, 19, 20}


@pytest.fixture
def three(human):
    return [human.file(f"Bug {number}") for number in (1, 2, 3)]


@pytest.fixture(scope="module")
def twenty():
    """A tracker, and its proxy, on twenty bugs of which HIDDEN are."""
    with StandIn() as standin, FaultyProxy(standin.url) as proxy:
        for number in range(1, 21):
            Person(standin.url).file("Broken", groups=["embargoed"] if number in HIDDEN else [])
        tracker = BugzillaTracker(proxy.url, "bot")
        tracker.clock()
        yield tracker, proxy
        tracker.close()


@settings(max_examples=how_many(25))
@given(st.sets(st.integers(1, 23)))
def test_reading_some_takes_three_requests_at_most_and_always_gets_on(twenty, wanted):
    tracker, proxy = twenty
    expected = {n: BugAccess.PRIVATE if n in HIDDEN else BugAccess.READABLE for n in range(1, 21)}
    left = set(wanted)
    while left:
        proxy.calls.clear()
        some = {bug.id: bug.access for bug in tracker.read_some(left)}

        assert 1 <= len(proxy.calls) <= 3
        assert some.keys() & left == some.keys() != set()
        assert some == {n: expected.get(n, BugAccess.MISSING) for n in some}
        left -= some.keys()


@pytest.mark.parametrize("wanted", [[1, 2, 3], [2, 3, 4], [4, 5, 6], [2, 19, 20], []], ids=str)
def test_one_call_tells_of_hidden_bugs_wherever_they_stand(twenty, wanted):
    tracker, _proxy = twenty
    assert tracker.read_some(wanted) == tracker.read_bugs(wanted)


def test_a_search_costs_a_request_per_page_and_one_that_is_empty(twenty):
    tracker, proxy = twenty
    proxy.calls.clear()

    assert [bug.id for bug in tracker.search(EVERYTHING)] == sorted(set(range(1, 21)) - HIDDEN)
    assert len(proxy.calls) == 3 + 1


@pytest.mark.parametrize("query", [BugQuery(()), BugQuery((site.PRODUCT,), mentions=(" ", ""))])
def test_a_query_that_names_nothing_does_not_fetch_everything(twenty, query):
    tracker, _proxy = twenty
    assert tracker.search(query) == []


def assert_only_the_second_is_unreadable(tracker):
    unreadable = Bug(2, BugAccess.UNREADABLE, restricted=True)
    first, second, third = bugs = tracker.read_bugs([1, 2, 3])
    assert (first.summary, second, third.summary) == ("Bug 1", unreadable, "Bug 3")
    assert tracker.read_some([1, 2, 3]) == bugs
    assert tracker.read_bug(2) == unreadable
    assert tracker.search(EVERYTHING) == [first, third]


@pytest.mark.parametrize(
    "garbage",
    [
        {"status": None},
        {"last_change_time": "yesterday"},
        {"depends_on": "7"},
        {"target_milestone": 4.1},
        {"external_bugs": ["?"]},
        {"sub_components": "?"},
        {"id": None},
    ],
    ids=str,
)
def test_a_garbled_bug_stops_no_other(tracker, proxy, three, garbage):
    def garble(_path, body):
        for bug in body.get("bugs", []):
            if bug.get("summary") == "Bug 2":
                bug.update(garbage)

    proxy.rewrite_replies(garble)

    assert_only_the_second_is_unreadable(tracker)


@pytest.mark.parametrize("code", [109, 100_500, -32_000])
def test_a_bug_that_the_server_cannot_show_stops_no_other(tracker, proxy, three, code):
    error = json.dumps({"error": True, "code": code, "message": "Bug 2"}).encode()
    proxy.replace_replies(lambda reply: Reply(400, error, {}) if b"Bug 2" in reply.body else reply)

    assert_only_the_second_is_unreadable(tracker)
    assert tracker.descriptions(three) == {1: "Bug 1", 3: "Bug 3"}
    with pytest.raises((Refused, Unreachable)):
        tracker.find_created(site.PRODUCT, "Bug 2")


def test_garbled_comments_cost_only_that_description(tracker, proxy, three):
    def garble(path, body):
        if path == "/rest/bug/2/comment":
            body["bugs"]["2"]["comments"] = [{"count": 0}]

    proxy.rewrite_replies(garble)

    assert tracker.descriptions(three) == {1: "Bug 1", 3: "Bug 3"}


def test_bugs_that_a_dropped_filter_lets_through_are_left_out(tracker, human, proxy, clock):
    unlike = [
        {"product": "Another"},
        {"status": "NEW"},
        {"target_milestone": "4.10.0"},
        {"qa_contact": "other-qa@example.com"},
        {"whiteboard": ""},
        {"last_change_time": "2019-11-15T11:59:59Z"},
        {},
    ]
    for _change in unlike:
        human.file("Broken", status="ON_QA", target="4.1.z", whiteboard="token")
    proxy.rewrite_replies(
        lambda _path, body: [bug.update(unlike[bug["id"] - 1]) for bug in body.get("bugs", [])]
    )
    since = clock.now.replace(microsecond=500)
    query = BugQuery((site.PRODUCT,), ("ON_QA",), ("4.1.z",), "qa@example.com", since, "token")

    assert [bug.id for bug in tracker.search(query)] == [7]


def test_a_server_that_ignores_the_paging_is_an_error_not_an_endless_search(tracker, proxy, human):
    bug = human.bug(human.file("Broken"))
    proxy.rewrite_replies(lambda _path, body: body.update(bugs=[bug]))

    with pytest.raises(Unreachable):
        tracker.search(EVERYTHING)


@pytest.mark.parametrize("sent", [[3, 1], [1, 2]], ids=["out of order", "not asked for"])
def test_no_bug_is_taken_for_hidden_on_a_page_that_is_not_ours(tracker, proxy, human, three, sent):
    proxy.rewrite_replies(lambda _path, body: body.update(bugs=list(map(human.bug, sent))))

    with pytest.raises(Unreachable):
        tracker.read_some([1, 3])

"""Reads are tried again, briefly. Writes are not."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from crdtrack.demo.bugzilla import site
from crdtrack.model.bugs import NewBug, Receipt
from crdtrack.model.errors import Refused, Unreachable
from crdtrack.trackers.bugzilla.tracker import BugzillaTracker
from tests.support.bugzilla import HTML
from tests.support.shortcuts import Reply

DRAFT = NewBug(site.PRODUCT, "OLM", "Broken", "marker", "4.3.0")


@pytest.fixture(params=["rest", "xmlrpc"])
def protocol(request):
    return request.param


@pytest.fixture
def tracker(connect, protocol):
    connected = connect(protocol=protocol)
    connected.clock()
    return connected


@pytest.mark.parametrize(
    ("status", "headers", "waited"),
    [
        (503, {}, [0.5, 1]),
        (502, {"Retry-After": "soon"}, [0.5, 1]),
        (429, {"Retry-After": "3"}, [3, 3]),
        (429, {"Retry-After": "Fri, 15 Nov 2019 12:00:00 GMT"}, [0.5, 1]),
        (429, {"Retry-After": "3600"}, []),
        (200, {"Content-Length": 1000}, [0.5, 1]),
        (200, {}, []),
        (403, {}, []),
    ],
    ids=str,
)
def test_back_off_is_short_and_never_earlier_than_asked(
    tracker, proxy, pauses, status, headers, waited
):
    proxy.calls.clear()
    proxy.answer(status, HTML, **headers)

    with pytest.raises(Unreachable):
        tracker.read_bugs([1, 2])

    assert (pauses, len(proxy.calls)) == (waited, len(waited) + 1)


def test_a_distant_date_to_come_back_at_ends_the_tries(tracker, proxy, pauses):
    later = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    proxy.answer(503, **{"Retry-After": later})

    with pytest.raises(Unreachable, match="503"):
        tracker.clock()

    assert pauses == []


def test_neither_a_timeout_nor_a_refusal_is_tried_again(connect, protocol, proxy, pauses):
    with pytest.raises(Refused):
        connect("wrong", protocol=protocol).clock()
    proxy.stall()
    with pytest.raises(Unreachable, match="in time"):
        connect(protocol=protocol, timeout=0.05).clock()

    assert pauses == []


def test_a_hiccup_while_connecting_costs_no_write(protocol, proxy, human):
    tracker = BugzillaTracker(proxy.url, "bot", protocol=protocol, pause=lambda _: proxy.heal())
    proxy.answer_503()

    bug = tracker.create(DRAFT)
    tracker.close()

    assert [each["id"] for each in human.bugs()] == [bug]


@pytest.mark.parametrize("lost", [None, Reply(503, b"", {})], ids=["hung up", "503"])
def test_writes_whose_replies_are_lost_happen_once_and_are_found(tracker, proxy, human, lost):
    proxy.replace_replies(lambda _reply: lost)
    with pytest.raises(Unreachable):
        tracker.create(DRAFT)
    with pytest.raises(Unreachable):
        tracker.update(1, status="ON_QA", comment="second")
    proxy.heal()

    assert (len(human.bugs()), human.comments(1)) == (1, ["second"])
    assert tracker.find_created(site.PRODUCT, "marker") == 1
    assert tracker.find_update(1, "second") == Receipt("NEW")


def test_a_bug_that_never_arrived_is_not_found(tracker, proxy):
    proxy.drop_next_put()
    with pytest.raises(Unreachable):
        tracker.create(DRAFT)

    assert tracker.find_created(site.PRODUCT, "marker") is None

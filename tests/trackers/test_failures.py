"""Refusals, outages, and what neither may give away."""

import json
import logging
import traceback
from itertools import product
from xmlrpc import client as xmlrpc

import pytest
import requests

from crdtrack.demo.bugzilla.site import PRODUCT
from crdtrack.model.bugs import BugQuery, NewBug
from crdtrack.model.errors import BadInput, CrdtrackError, Refused, Unreachable
from crdtrack.trackers.bugzilla.tracker import BugzillaTracker

KEY = "k3y-that-must-not-show"

OPERATIONS = {
    "read_bug": lambda tracker: tracker.read_bug(1),
    "read_bugs": lambda tracker: tracker.read_bugs([1, 2]),
    "update": lambda tracker: tracker.update(1, status="VERIFIED", comment="marker"),
    "find_update": lambda tracker: tracker.find_update(1, "marker"),
    "read_some": lambda tracker: tracker.read_some([1, 2]),
    "search": lambda tracker: tracker.search(BugQuery((PRODUCT,))),
    "sample_bug": lambda tracker: tracker.sample_bug(PRODUCT),
    "clock": lambda tracker: tracker.clock(),
    "descriptions": lambda tracker: tracker.descriptions([1]),
    "moves": lambda tracker: tracker.moves(1),
    "product_values": lambda tracker: tracker.product_values(PRODUCT),
    "create": lambda tracker: tracker.create(NewBug(PRODUCT, "OLM", "Broken", "marker", "4.5")),
    "find_created": lambda tracker: tracker.find_created(PRODUCT, "marker"),
}
both_protocols = pytest.mark.parametrize("protocol", ["rest", "xmlrpc"])


def fault(code, message="Failed."):
    return json.dumps({"error": True, "code": code, "message": message})


OUTAGES = {
    "503": (503, "<html>Down</html>"),
    "429": (429, ""),
    "500 with a code": (500, fault(123)),
    "HTML 401": (401, "<html>Sign in</html>"),
    "HTML 200": (200, "<html>Sign in</html>"),
    "empty 200": (200, ""),
    "a list": (200, "[1]"),
    "an empty object": (200, "{}"),
    "bugs of the wrong shape": (200, '{"bugs": 1, "products": 1, "id": []}'),
    "an error without a code": (400, '{"error": true}'),
    "a crash after the commit": (400, fault(-32000)),
}
XMLRPC_OUTAGES = {
    "HTML 200": (200, "<html>Sign in</html>"),
    "empty 200": (200, ""),
    "an empty struct": (200, xmlrpc.dumps(({},), methodresponse=True)),
    "a fault without a number": (200, xmlrpc.dumps(xmlrpc.Fault("Server", "Failed."))),
    "a crash after the commit": (200, xmlrpc.dumps(xmlrpc.Fault(-32000, "Failed."))),
}


@pytest.mark.parametrize(
    ("protocol", "outage"),
    [("rest", name) for name in OUTAGES] + [("xmlrpc", name) for name in XMLRPC_OUTAGES],
)
def test_an_unusable_answer_is_unreachable_and_the_tracker_recovers(
    connect, human, proxy, protocol, outage
):
    tracker, bug = connect(protocol=protocol), human.file("Broken")
    for _phase in ("connecting", "connected"):
        proxy.answer(*(OUTAGES if protocol == "rest" else XMLRPC_OUTAGES)[outage])
        for operation in OPERATIONS.values():
            with pytest.raises(Unreachable, match=f"Bugzilla at {proxy.url}"):
                operation(tracker)
        proxy.heal()
        assert tracker.read_bug(bug).status == "NEW"


def test_a_server_that_never_answers_times_out(connect, proxy):
    proxy.stall()
    with pytest.raises(Unreachable, match="did not answer in time"):
        connect(timeout=0.05).read_bug(1)


def test_a_reply_cut_short_is_unreachable(tracker, proxy):
    proxy.answer(200, '{"version"', **{"Content-Length": 100})
    with pytest.raises(Unreachable, match="hung up"):
        tracker.read_bug(1)


def test_a_redirect_is_reported_and_not_followed(tracker, standin, proxy):
    proxy.answer(302, Location=f"{standin.url}/rest/version?next=secret")
    with pytest.raises(Unreachable, match=r"a redirect to http://127\.0\.0\.1; put"):
        tracker.read_bug(1)


def test_a_wrong_path_is_not_taken_for_a_missing_bug(connect, proxy):
    with pytest.raises(Unreachable, match=r"HTTP 404; check bugzilla\.url"):
        connect(url=f"{proxy.url}/elsewhere").read_bug(1)


@both_protocols
def test_a_bad_key_is_refused_whatever_the_call(connect, protocol):
    for operation in OPERATIONS.values():
        with pytest.raises(Refused, match=r"306.*CRDTRACK_BUGZILLA_API_KEY"):
            operation(connect("wrong", protocol=protocol))


def test_an_unusable_key_is_bad_input(proxy):
    with pytest.raises(BadInput, match="must be one word") as raised:
        BugzillaTracker(proxy.url, f"{KEY}\n{KEY}")
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("key", "bug", "status", "advice"),
    [
        ("bot-noedit", 1, "VERIFIED", "123.*editbugs"),
        (None, 1, "VERIFIED", "410.*API key"),
        ("bot", 1, "TESTED", "51.*workflow"),
        ("bot", 2, "VERIFIED", "102.*private"),
        ("bot", 3, "VERIFIED", "101.*no such bug"),
    ],
)
def test_a_refused_update_says_what_to_mend(connect, human, key, bug, status, advice):
    human.file("Broken", status="ON_QA")
    human.file("Secret", groups=["embargoed"])

    with pytest.raises(Refused, match=f"update bug {bug}.*{advice}"):
        connect(key).update(bug, status=status, comment="It passes.")

    assert human.comments(1) == human.comments(2) == []


def test_a_bug_that_went_private_does_not_pass_for_one_without_our_comment(tracker, human):
    bug = human.file("Broken")
    tracker.update(bug, status=None, comment="marker")
    human.restrict(bug)

    with pytest.raises(Refused, match="private"):
        tracker.find_update(bug, "marker")


@pytest.mark.parametrize(
    "switch",
    [
        lambda proxy: None,
        lambda proxy: proxy.answer_503(),
        lambda proxy: proxy.drop_next_put(),
        lambda proxy: proxy.answer(200, f"<html>No page at ?Bugzilla_api_key={KEY}</html>"),
        lambda proxy: proxy.answer(400, fault(32000, f"{KEY} is no good")),
        lambda proxy: proxy.answer(200, xmlrpc.dumps(xmlrpc.Fault(306, f"{KEY} is no good"))),
        lambda proxy: proxy.answer(302, Location=f"/login?next={KEY}"),
        lambda proxy: proxy.answer(503, **{"Not a header": "logged with the URL"}),
    ],
    ids=["refused", "503", "reset", "echoed", "quoted", "fault", "redirected", "bad header"],
)
def test_the_key_is_in_no_message_traceback_or_log(connect, proxy, caplog, switch):
    caplog.set_level(logging.DEBUG)
    for protocol, flavour in product(("rest", "xmlrpc"), ("upstream", "redhat")):
        switch(proxy)

        with pytest.raises(CrdtrackError) as raised:
            OPERATIONS["update"](connect(KEY, protocol=protocol, flavour=flavour))

        assert KEY in str(proxy.calls[-1])
        assert KEY not in "".join(traceback.format_exception(raised.value)) + caplog.text
        assert (raised.value.__cause__, raised.value.__context__) == (None, None)


@both_protocols
def test_nothing_of_a_restricted_bug_is_logged_or_quoted(connect, human, caplog, protocol):
    bug = human.file("Secret", groups=["embargoed"], status="CLOSED", resolution="WONTFIX")
    caplog.set_level(logging.DEBUG)
    tracker = connect("human", protocol=protocol)

    tracker.search(BugQuery((PRODUCT,), mentions=("Secret",)))
    tracker.create(NewBug(PRODUCT, "OLM", "Secret", "Secret", "4.5", groups=("embargoed",)))
    tracker.read_bug(bug)
    with pytest.raises(Refused) as raised:
        tracker.update(bug, status="VERIFIED", comment="Secret")

    assert f" /{protocol}" in caplog.text
    for word in ("Secret", "CLOSED", "VERIFIED"):
        assert word not in caplog.text + str(raised.value)


def test_other_users_of_urllib3_keep_their_logs(tracker, standin, caplog):
    caplog.set_level(logging.DEBUG)
    tracker.read_bug(1)

    requests.get(f"{standin.url}/rest/time", timeout=10)

    assert "GET /rest/time" in caplog.text


def test_credentials_lying_in_the_home_folder_are_not_used(connect, proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".cache/python-bugzilla").mkdir(parents=True)
    host = proxy.url.removeprefix("http://")
    (tmp_path / ".cache/python-bugzilla/bugzillatoken").write_text(f"[{host}]\ntoken=stray\n")
    (tmp_path / ".bugzillarc").write_text(f"[{host}]\napi_key=stray\n")
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login stray password stray\n")
    files = sorted(tmp_path.rglob("*"))

    connect("").read_bug(1)

    assert not any("stray" in c.target or "Authorization" in c.headers for c in proxy.calls)
    assert sorted(tmp_path.rglob("*")) == files


def test_a_key_read_from_a_file_may_end_in_a_newline(connect, human):
    bug = human.file("Secret", groups=["embargoed"])
    assert connect("human\n").read_bug(bug).summary == "Secret"

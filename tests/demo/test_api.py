"""The stand-in's rules and quirks, for those who do not have the recordings."""

import socket
from concurrent.futures import ThreadPoolExecutor
from xmlrpc.client import Fault

import pytest
import requests
from bugzilla import Bugzilla, BugzillaError

from crdtrack.model.errors import BadInput, Refused
from tests.support.standin import Person, StandIn


@pytest.fixture
def rest(standin):
    def call(path, method="GET", json=None, key="bot", **query):
        query["Bugzilla_api_key"] = key
        url = f"{standin.url}/rest/{path}"
        return requests.request(method, url, params=query, json=json, timeout=10)

    return call


def ids(reply):
    return [bug["id"] for bug in reply.json()["bugs"]]


def error(reply):
    return reply.status_code, reply.json()["code"]


@pytest.mark.parametrize("force_rest", [True, False], ids=["rest", "probing"])
def test_python_bugzilla_can_file_change_and_read_a_bug(standin, clock, force_rest):
    client = Bugzilla(standin.url, api_key="human", use_creds=False, force_rest=force_rest)
    product = "OpenShift Container Platform"
    bug = client.createbug(product=product, component="OLM", version="4.5", summary="Broken")
    clock.tick()
    client.update_bugs([bug.id], client.build_update(status="ON_QA", comment="Merged."))

    assert client.logged_in
    assert client.getbug(bug.id).status == "ON_QA"
    assert [found.id for found in client.query(client.build_query(status="ON_QA"))] == [bug.id]
    assert [comment["text"] for comment in bug.getcomments()] == ["", "Merged."]
    (entry,) = bug.get_history_raw()["bugs"][0]["history"]
    assert entry["changes"] == [{"field_name": "status", "removed": "NEW", "added": "ON_QA"}]


def test_a_stored_control_character_makes_comments_unreadable_over_xmlrpc(standin, human):
    client = Bugzilla(standin.url, api_key="bot", use_creds=False)
    bug = human.file("Broken")
    human.update(bug, comment="\x1b[31mred")

    with pytest.raises(BugzillaError, match="not well-formed"):
        client.get_comments([bug])
    with pytest.raises(Fault, match="101"):
        client.getbug(99)


@pytest.mark.parametrize(
    ("key", "change", "expected"),
    [
        ("bot-noedit", {"status": "VERIFIED"}, (400, 123)),
        ("bot-noedit", {"whiteboard": "mine"}, (401, 115)),
        ("bot", {"status": "TESTED"}, (404, 51)),
        ("bot", {"status": "CLOSED"}, (400, 121)),
        ("bot", {"resolution": "ERRATA"}, (400, 122)),
        ("bot", {"target_milestone": "4.9.z"}, (404, 51)),
        ("bot", {"keywords": {"add": ["Nope"]}}, (404, 51)),
        ("bot", {"cf_fixed_in": "f" * 256}, (400, 104)),
        ("bot", {"groups": {"add": ["embargoed"]}}, (401, 120)),
        ("bot", {"depends_on": {"add": [1]}}, (400, 116)),
        ("bot", {"dupe_of": 1}, (400, 118)),
        ("bot", {"status": "VERIFIED", "comment": {"body": "x" * 65536}}, (400, 114)),
        ("bot", {"status": "VERIFIED", "comment": {"body": "x", "is_private": True}}, (401, 113)),
        ("bot", {"status": "VERIFIED", "ids": [1, 99]}, (404, 101)),
        ("bot", {"keywords": "Regression"}, (400, 53)),
        ("wrong", {"status": "VERIFIED"}, (400, 306)),
        (None, {"status": "VERIFIED"}, (401, 410)),
    ],
)
def test_a_refused_update_leaves_nothing_behind(rest, human, clock, key, change, expected):
    bug = human.file("Broken", status="ON_QA")
    before = human.bug(bug)
    clock.tick()

    reply = rest(f"bug/{bug}", "PUT", {"comment": {"body": "Lost."}, **change}, key)

    assert error(reply) == expected
    assert (human.bug(bug), human.comments(bug)) == (before, [])


def test_a_stale_write_overwrites_a_person_and_a_repeat_comments_again(rest, human, clock):
    bug = human.file("Broken", status="ON_QA")
    stale = {"last_change_time": human.bug(bug)["last_change_time"]}
    clock.tick()
    human.update(bug, status="ASSIGNED")
    verify = {"status": "VERIFIED", "comment": {"comment": "Passed."}, **stale}

    first, second = (rest(f"bug/{bug}", "PUT", verify).json()["bugs"][0] for _ in range(2))

    assert first["changes"] == {"status": {"removed": "ASSIGNED", "added": "VERIFIED"}}
    assert second["changes"] == {}
    assert human.comments(bug) == ["Passed.", "Passed."]


def test_an_unknown_field_is_refused_when_filing_but_ignored_when_updating(human, clock):
    with pytest.raises(Refused, match="error 53"):
        human.file("Broken", target_release="4.3.0")
    bug = human.file("Broken")
    before = human.bug(bug)
    clock.tick()

    human.update(bug, target_release="4.3.0", comment=" \n")

    assert (bug, human.bug(bug)) == (1, before)


def test_without_editbugs_a_new_bugs_dependencies_are_dropped_in_silence(standin, human):
    bug = Person(standin.url, "bot-noedit").file("Broken", depends_on=[human.file("Cause")])
    assert human.bug(bug)["depends_on"] == []


def test_a_closed_bug_can_only_be_reopened_which_clears_its_resolution(human):
    bug = human.file("Broken", status="CLOSED", resolution="ERRATA")
    with pytest.raises(Refused, match="error 123"):
        human.update(bug, status="VERIFIED")

    human.update(bug, status="ASSIGNED")

    assert human.bug(bug)["resolution"] == ""


def test_the_qa_contact_may_change_the_status_without_editbugs(standin, human):
    bug = human.file("Broken")
    Person(standin.url, "qa").update(bug, status="ON_QA")
    assert human.bug(bug)["status"] == "ON_QA"


def test_a_duplicate_is_closed_and_both_bugs_are_told(human):
    original, copy = human.file("Broken"), human.file("Broken too")

    human.update(copy, dupe_of=original)

    assert (human.bug(copy)["status"], human.bug(copy)["resolution"]) == ("CLOSED", "DUPLICATE")
    assert f"duplicate of bug {original}" in human.comments(copy)[0]
    assert f"Bug {copy} has been marked" in human.comments(original)[0]


def test_a_dependency_changes_the_bugs_at_both_ends(human, clock):
    parent = human.file("Broken")
    clock.tick()

    backport = human.file("Broken", depends_on=[parent])

    assert human.bug(parent)["blocks"] == [backport]
    assert human.bug(parent)["last_change_time"] == human.bug(backport)["creation_time"]


def test_needinfo_by_name_takes_over_the_request_unless_it_is_new(human):
    bug = human.file("Broken")
    for name, extra in (("qa", {}), ("dev", {}), ("bot", {"new": True})):
        flag = {"name": "needinfo", "status": "?", "requestee": f"{name}@example.com", **extra}
        human.update(bug, flags=[flag])

    asked = [flag["requestee"] for flag in human.bug(bug)["flags"]]

    assert asked == ["dev@example.com", "bot@example.com"]
    with pytest.raises(Refused, match="error 132"):
        human.update(bug, flags=[{"name": "needinfo", "status": "X"}])


def test_a_restricted_bug_is_hidden_from_all_but_its_group_and_its_cc_list(rest, human):
    bug = human.file("Broken")
    human.restrict(bug)

    assert error(rest(f"bug/{bug}")) == error(rest(f"bug/{bug}/history")) == (401, 102)
    assert ids(rest("bug")) == []
    human.update(bug, cc=["bot@example.com"])
    assert ids(rest(f"bug/{bug}")) == [bug]


def test_a_private_comment_leaves_a_gap_in_the_count(rest, human):
    bug = human.file("Broken")
    human.update(bug, comment={"body": "Insiders only.", "is_private": True})
    human.update(bug, comment="For all.")

    comments = rest(f"bug/{bug}/comment").json()["bugs"][str(bug)]["comments"]

    assert [comment["count"] for comment in comments] == [0, 2]


def test_one_accounts_updates_within_a_second_merge_in_the_history(rest, human, clock):
    bug = human.file("Broken")
    for status in ("POST", "MODIFIED", "ON_QA"):
        human.update(bug, status=status)
        clock.tick(0.6)

    history = rest(f"bug/{bug}/history").json()["bugs"][0]["history"]

    assert [(entry["when"], len(entry["changes"])) for entry in history] == [
        ("2019-11-15T12:00:00Z", 2),
        ("2019-11-15T12:00:01Z", 1),
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"limit": 0}, [1, 2, 3, 4, 5]),
        ({"limit": 100}, [1, 2, 3, 4, 5]),
        ({"limit": 4, "offset": 4}, [5, 6, 7]),
        ({"f1": "bug_id", "o1": "greaterthan", "v1": 5}, [6, 7]),
        ({"order": "bug_id DESC", "limit": 2}, [7, 6]),
        ({"id": [2, 99, 7]}, [2, 7]),
        ({"status": "ON_QA"}, []),
        ({"status": "TESTED", "target_release": "4.1.z"}, [1, 2, 3, 4, 5]),
        ({"whiteboard": "tag-6"}, [7]),
        ({"last_change_time": "2019-11-15T12:00:05Z"}, [6, 7]),
    ],
)
def test_searches_are_cut_at_five_and_drop_unknown_filters(rest, human, clock, query, expected):
    for number in range(7):
        human.file("Broken", whiteboard=f"a tag-{number}x")
        clock.tick()
    assert ids(rest("bug", **query)) == expected


def test_a_bad_key_can_connect_and_a_key_in_a_header_is_ignored(rest, standin):
    headers = {"Authorization": "Bearer bot", "X-BUGZILLA-API-KEY": "bot"}
    by_header = requests.get(f"{standin.url}/rest/user?ids=1", headers=headers, timeout=10)

    assert rest("version", key="wrong").json() == {"version": "5.2+"}
    assert error(by_header) == (401, 505)
    assert error(rest("whoami")) == (404, 32614)


def test_simultaneous_updates_are_all_kept(human):
    bug = human.file("Broken")
    texts = [f"Comment {letter}" for letter in "abcdefghijkl"]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: human.update(bug, comment=text), texts))

    assert sorted(human.comments(bug)) == texts


def test_requests_are_not_logged_because_they_hold_keys(rest, caplog, capfd):
    with caplog.at_level("DEBUG", logger="werkzeug"):
        rest("bug/1")
    assert (caplog.text, capfd.readouterr().err) == ("", "")


def test_a_busy_port_is_one_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        standin = StandIn(taken.getsockname()[1])
        with pytest.raises(BadInput, match="address already in use"), standin:
            pass


def test_the_port_is_free_again_afterwards():
    with StandIn() as first:
        Person(first.url).file("Broken")
    with StandIn(int(first.url.rpartition(":")[2])) as second:
        assert (second.url, Person(second.url).file("Broken")) == (first.url, 1)

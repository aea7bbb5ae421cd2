"""The Jira stand-in, as someone with curl and Jira's documentation uses it."""

import json
from contextlib import suppress

import pytest
import requests

from crdtrack.demo.jira import site
from crdtrack.demo.jira.api import StandIn
from crdtrack.demo.jira.person import Person
from crdtrack.model.errors import Refused
from tests.support.bugzilla import ManualClock
from tests.support.jira import Call, JiraStandIn, violations

BUG = {"project": {"key": "OCPBUGS"}, "issuetype": {"name": "Bug"}, "summary": "A summary"}
TARGET = "customfield_12319940"


def client(jira, token="bot"):
    """Calls the routes with no socket. On Cloud, the token goes with its address."""
    http = jira.app.test_client()
    login = {"headers": {"Authorization": f"Bearer {token}"}} if token else {}
    if token and getattr(jira, "cloud", False):
        login = {"auth": (f"{token}@example.com", token)}

    def send(method, path, body=None, **query):
        url = f"/rest/api/2/{path}"
        return http.open(url, method=method, json=body, query_string=query, **login)

    return send


@pytest.fixture
def jira():
    with StandIn() as jira:
        jira.person = Person(jira.url)
        yield jira


def test_a_bug_goes_from_new_to_closed_and_the_changelog_tells_how(jira):
    send = client(jira)
    ids = {each["name"]: each["id"] for each in send("GET", "field").json}
    created = send("POST", "issue", {"fields": BUG | {ids["Target Version"]: [{"name": "5.12.z"}]}})
    assert (created.status_code, created.json["key"]) == (201, "OCPBUGS-1")

    for status, fields in [("Verified", {}), ("Closed", {"resolution": {"name": "Won't Do"}})]:
        offered = send("GET", "issue/ocpbugs-1/transitions").json["transitions"]
        (wanted,) = (each["id"] for each in offered if each["to"]["name"] == status)
        update = {"comment": [{"add": {"body": f"Now {status}"}}]}
        body = {"transition": {"id": wanted}, "fields": fields, "update": update}
        assert send("POST", "issue/OCPBUGS-1/transitions", body).status_code == 204

    bug = jira.person.bug(created.json["id"])
    assert (bug["status"], bug["resolution"], bug["target"]) == ("Closed", "Won't Do", "5.12.z")
    assert jira.person.comments("OCPBUGS-1") == ["Now Verified", "Now Closed"]
    log = send("GET", "issue/OCPBUGS-1/changelog").json["values"]
    assert [(i["field"], i["fromString"], i["toString"]) for e in log for i in e["items"]] == [
        ("status", "New", "Verified"),
        ("status", "Verified", "Closed"),
        ("resolution", None, "Won't Do"),
    ]
    jira.person.update("OCPBUGS-1", status="ASSIGNED")
    assert jira.person.bug("OCPBUGS-1")["resolution"] is None


def test_a_refused_edit_names_each_field_and_changes_nothing(jira):
    key = jira.person.file("Before", labels=["a"])
    wrong = {
        "summary": "x" * 256,
        "status": {"name": "Closed"},
        "components": [{"name": "Nothing"}],
        "assignee": {"name": "nobody"},
        TARGET: {"name": "4.22.0"},
    }
    body = {"fields": wrong, "update": {"labels": [{"add": "b"}]}}
    reply = client(jira)("PUT", f"issue/{key}", body)
    assert (reply.status_code, set(reply.json["errors"])) == (400, set(wrong))
    assert jira.person.bug(key)["labels"] == ["a"]

    client(jira)("PUT", f"issue/{key}", {"update": {"labels": [{"add": "b"}, {"remove": "a"}]}})
    assert jira.person.bug(key)["labels"] == ["b"]


@pytest.mark.parametrize("body", [[], {"fields": []}, {"fields": BUG, "update": {"labels": [1]}}])
def test_a_body_of_the_wrong_shape_is_refused(jira, body):
    assert client(jira)("POST", "issue", body).status_code == 400


def test_each_end_of_a_link_shows_the_other_and_repeating_it_is_harmless(jira):
    original = jira.person.file("Original", target="4.22.0", labels=["kept"])
    clone = jira.person.clone(original, target="4.21.z")
    jira.person.link("Blocks", original, clone)
    bug = jira.person.bug(clone)
    assert bug["links"] == [
        ("Cloners", "outwardIssue", original),
        ("Blocks", "inwardIssue", original),
    ]
    assert (bug["target"], bug["labels"]) == ("4.21.z", ["kept"])
    assert jira.person.bug(original)["links"][1] == ("Blocks", "outwardIssue", clone)


def test_only_a_global_id_keeps_a_remote_link_from_being_repeated(jira):
    path, send = f"issue/{jira.person.file('Bug')}/remotelink", client(jira)
    link = {"object": {"url": "https://example.com/pull/1", "title": "A fix"}}
    bodies = [link, link, link | {"globalId": "g"}, link | {"globalId": "g"}]
    assert [send("POST", path, body).status_code for body in bodies] == [201, 201, 201, 200]
    assert len(send("GET", path).json) == 3


def test_hidden_issues_and_comments_are_nowhere_to_be_seen(jira):
    public, internal, secret = (
        jira.person.file(f"Level {level}", security=level)
        for level in (None, site.EMPLOYEES, site.EMBARGO)
    )
    jira.person.link("Blocks", secret, public)
    jira.person.comment(public, "whisper", "insiders")
    bot, anyone = client(jira), client(jira, None)

    assert bot("GET", f"issue/{secret}").json == bot("GET", "issue/OCPBUGS-99").json
    assert [each["key"] for each in bot("GET", "search").json["issues"]] == [internal, public]
    assert [each["key"] for each in anyone("GET", "search").json["issues"]] == [public]
    fields = bot("GET", f"issue/{public}").json["fields"]
    assert (fields["issuelinks"], fields["comment"]["comments"]) == ([], [])
    assert bot("GET", "search", jql="text ~ whisper").json["total"] == 0
    assert jira.person.search("text ~ whisper") == [public]

    pages = jira.app.test_client()
    assert pages.get(f"/browse/{internal}").status_code == 404
    shown = pages.get("/").text + pages.get(f"/browse/{public}").text
    assert "Level None" in shown
    assert "whisper" not in shown
    assert "Level Red Hat" not in shown


def test_writing_needs_a_token_and_the_right(jira):
    key = jira.person.file("Bug")
    assert client(jira, None)("POST", "issue", {"fields": BUG}).status_code == 401
    assert client(jira, "wrong")("GET", f"issue/{key}").status_code == 401
    assert client(jira, "bot-noedit")("GET", f"issue/{key}/transitions").json["transitions"] == []
    with pytest.raises(Refused, match="403"):
        Person(jira.url, "bot-noedit").update(key, summary="Mine")


@pytest.fixture(scope="module")
def searched():
    clock = ManualClock()  # 2019-11-15 12:00 UTC, which is 17:30 in this zone.
    with JiraStandIn(cloud=False, clock=clock, zone="Asia/Kolkata") as jira:
        jira.person.file("oc explain is empty", status="ON_QA", labels=["x"])
        clock.tick(90)
        jira.person.file('Explained "in full"', target="4.22.0", component="OLM")
        jira.person.file("Is explain empty?", target=None, status="Closed")
        yield client(jira)


@pytest.mark.parametrize(
    ("jql", "numbers"),
    [
        ("project = ocpbugs ORDER BY key ASC", [1, 2, 3]),
        ("status in (on_qa, 'Closed') order by updated desc", [3, 1]),
        ("component = OLM OR status = ON_QA AND labels = y", [2]),
        ("(component = OLM OR status = ON_QA) AND NOT labels = x", [2]),
        ('"Target Version" != 4.22.0', [1]),
        ("cf[12319940] is EMPTY", [3]),
        ("resolution = Unresolved AND statusCategory != Done", [2, 1]),
        ("key > OCPBUGS-1 and reporter != currentUser()", [3, 2]),
        ('summary ~ "explain"', [3, 1]),
        ('summary ~ "explain*"', [3, 2, 1]),
        (r'summary ~ "\"is empty\""', [1]),
        ("updated >= 1573819200001", [3, 2]),
        ('updated < "2019/11/15 17:31"', [1]),
        ("created >= -1m", [3, 2]),
    ],
)
def test_jql_finds(searched, jql, numbers):
    found = searched("GET", "search", jql=jql).json["issues"]
    assert [each["key"] for each in found] == [f"OCPBUGS-{number}" for number in numbers]


@pytest.mark.parametrize(
    ("jql", "reason"),
    [
        ("colour = red", "Field 'colour' does not exist"),
        ("fixVersion = 9.9.0", "value '9.9.0' does not exist"),
        ("key in (OCPBUGS-1, OCPBUGS-9)", "'OCPBUGS-9' does not exist"),
        ("status = Release Pending", "Expecting either 'OR' or 'AND'"),
        ("assignee = dev@example.com", "'@' is a reserved JQL character"),
        ("labels = order", "reserved JQL word"),
        ("labels in ()", "Expecting either a value"),
        ('summary = "x"', "'=' is not supported"),
        ("labels ~ x", "'~' is not supported"),
        ('summary ~ "spec[0"', "Unable to parse the text"),
        (r'summary ~ "a\.b"', "illegal JQL escape"),
        ('summary ~ "open', "has not been completed"),
        ('updated > "2019-11-15 12:00:00"', "Date value"),
        ("(" * 2000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_jql_refuses(searched, jql, reason):
    reply = searched("GET", "search", jql=jql)
    assert reply.status_code == 400
    assert reason in reply.json["errorMessages"][0]


def test_clouds_search_lags_and_has_short_pages():
    clock = ManualClock()
    with JiraStandIn(clock=clock) as jira:
        send = client(jira)

        def found(**more):
            return send(
                "POST", "search/jql", {"jql": "status = New", "fields": ["key"]} | more
            ).json

        keys = jira.fill(3)
        jira.search_lag, jira.page_size = 30, 2
        assert found()["issues"] == []
        assert len(found(reconcileIssues=[int(jira.person.bug(keys[0])["id"])])["issues"]) == 1
        clock.tick(30)
        last = found(nextPageToken=found()["nextPageToken"])
        assert ([each["key"] for each in last["issues"]], last["isLast"]) == (keys[:1], True)
        jira.vanished = set(keys)
        assert found()["issues"] == []
        assert send("GET", "search/jql", jql="order by key").status_code == 400
        assert send("GET", "search").status_code == 410


def test_the_switches_spring_their_traps():
    with JiraStandIn(projects={"CNV": ["2.4.0"]}) as jira:
        send, key = client(jira), jira.person.file("Bug")
        verify = {"transition": {"id": "61"}, "update": {"comment": [{"add": {"body": "Lost"}}]}}
        jira.conflict()
        jira.throttle(7, on="transitions", times=1)
        replies = [send("POST", f"issue/{key}/transitions", verify) for _ in range(3)]
        assert [each.status_code for each in replies] == [409, 429, 204]
        assert (jira.person.bug(key)["status"], jira.person.comments(key)) == ("Verified", [])

        jira.lose_reply()
        with suppress(requests.ConnectionError):
            url, login = f"{jira.url}/rest/api/2/issue/{key}/comment", ("bot@example.com", "bot")
            pytest.fail(requests.post(url, json={"body": "Once"}, auth=login, timeout=10).text)
        assert jira.person.comments(key) == ["Once"]

        jira.required, jira.off_screen = {"Severity"}, {"labels"}
        errors = send("POST", "issue", {"fields": BUG | {"labels": []}}).json["errors"]
        assert set(errors) == {"customfield_10840", "labels"}

        assert jira.move(key, "CNV") == send("GET", f"issue/{key}").json["key"] == "CNV-1"
        jira.expired = True
        reply = send("GET", f"issue/{key}/transitions")
        assert (reply.status_code, reply.json["transitions"]) == (200, [])
        assert reply.headers["X-Seraph-LoginReason"] == "AUTHENTICATED_FAILED"


def test_every_operation_of_the_openapi_description_answers_as_described(shared):
    with JiraStandIn(spec=shared) as jira:
        key = jira.person.file("Bug", status="Closed", security=site.EMPLOYEES, severity="Low")
        other, send, issue = jira.person.clone(key, target="4.2.z"), client(jira), f"issue/{key}"
        comment = send("POST", f"{issue}/comment", {"body": "Text"}).json["id"]
        link = send("GET", issue).json["fields"]["issuelinks"][0]["id"]
        everything = {"fields": ["*all"], "properties": ["p"]}
        ends = {"inwardIssue": {"key": key}, "outwardIssue": {"key": other}}
        writes = [
            ("POST", "issue", {"fields": BUG, "properties": [{"key": "p", "value": {}}]}),
            ("PUT", issue, {"fields": {"summary": "New"}, "historyMetadata": {"type": "t"}}),
            ("POST", f"{issue}/transitions", {"transition": {"id": "11"}}),
            ("POST", "issueLink", {"type": {"name": "Depend"}, **ends}),
            ("POST", f"{issue}/remotelink", {"object": {"url": "https://a.example", "title": "A"}}),
            ("PUT", f"{issue}/comment/{comment}", {"body": "Other"}),
            ("PUT", f"{issue}/properties/p", {"a": 1}),
            ("PUT", f"comment/{comment}/properties/p", {"a": 1}),
            ("POST", "search/jql", {"jql": "type = Bug", "expand": "changelog"} | everything),
            ("POST", "issue/bulkfetch", {"issueIdsOrKeys": [key, "X-1"]} | everything),
            ("POST", "changelog/bulkfetch", {"issueIdsOrKeys": [key], "fieldIds": ["status"]}),
        ]
        for write in writes:
            send(*write)
        paths = ["serverInfo", "myself", "field", "status", "resolution/search", "issueLinkType"]
        paths += [f"issueLink/{link}", f"comment/{comment}/properties/p"]
        paths += [f"issue/createmeta/OCPBUGS/issuetypes{rest}" for rest in ("", "/1")]
        parts = ("", "/components", "/versions", "/statuses", "/securitylevel")
        paths += [f"project/OCPBUGS{part}" for part in parts]
        parts = ("changelog", "editmeta", "remotelink", "properties", "properties/p")
        paths += [f"{issue}/{part}" for part in (*parts, f"comment/{comment}")]
        for path in paths:
            send("GET", path)
        send("GET", issue, expand="changelog,names,transitions")
        send("GET", f"{issue}/comment", expand="properties")
        send("GET", f"{issue}/transitions", expand="transitions.fields")
        send("GET", "mypermissions", permissions="EDIT_ISSUES")
        send("GET", "user", accountId=send("GET", "user/search", query="qa").json[0]["accountId"])
        send("DELETE", f"{issue}/comment/{comment}")
        assert [str(call) for call in jira.calls if call.status >= 300] == []

    wrong = Call("POST", "/search/jql", {"startAt": ["1"]}, {"jql": 1}, 200, b'{"total": 1}')
    assert len(violations(shared, wrong)) == 3


def test_replies_have_the_shapes_of_recorded_ones(shared):
    """Every key that both have holds the same kind of value, at any depth."""

    def clashes(ours, theirs, path=""):
        if isinstance(ours, dict) and isinstance(theirs, dict):
            shared_keys = ours.keys() & theirs.keys()
            return [c for k in shared_keys for c in clashes(ours[k], theirs[k], f"{path}.{k}")]
        if isinstance(ours, list) and isinstance(theirs, list):
            return clashes(ours[0], theirs[0], path) if ours and theirs else []
        return [] if None in (ours, theirs) or type(ours) is type(theirs) else [path]

    lines = (shared / "jira/exchanges.jsonl").read_text().splitlines()
    recorded = {each["name"]: each["response"]["body"] for each in map(json.loads, lines)}
    for prefix, paths in {
        "cloud": {"issue": "issue/OCPBUGS-2", "server_info": "serverInfo"},
        "dc": {
            "issue": "issue/OCPBUGS-2",
            "issue_missing": "issue/OCPBUGS-9",
            "search": "search",
            "fields": "field",
            "transitions": "issue/OCPBUGS-2/transitions",
            "create_fields": "issue/createmeta/OCPBUGS/issuetypes/1",
        },
    }.items():
        with JiraStandIn(cloud=prefix == "cloud") as jira:
            key = jira.person.clone(jira.person.file("Bug"), status="Closed", severity="Low")
            jira.person.comment(key, "Text", site.EMPLOYEES)
            for name, path in paths.items():
                ours, theirs = client(jira)("GET", path).json, recorded[f"{prefix}_{name}"]
                assert clashes(ours, theirs) == [], name
                assert isinstance(ours, list) or ours.keys() <= theirs.keys(), name

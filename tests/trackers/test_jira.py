"""What is particular to Jira: its traps, as Cloud and as Data Center, and its recorded replies."""

import json
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import requests
from requests.structures import CaseInsensitiveDict

from crdtrack.config.trackers import JiraConfig, JiraWorkflowConfig
from crdtrack.model.bugs import Bug, BugAccess, BugKey, BugQuery, HalfDone, NewBug, Receipt, Stage
from crdtrack.model.errors import BadInput, Busy, Refused, Unreachable
from crdtrack.trackers.jira import replies
from crdtrack.trackers.jira.connection import Connection, Refusal
from crdtrack.trackers.jira.site import JiraSite
from tests.support.bugzilla import ManualClock
from tests.support.jira import PROJECT, JiraStandIn

EMBARGO = "Embargoed Security Issue"
MARKER = "crdtrack-filing-0a1b"
DRAFT = NewBug(PROJECT, "OLM", "A fault", f"Text\n{MARKER}", "4.3.0", target="4.3.z")
ALL = BugQuery((PROJECT,))


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture(params=["cloud", "data center"])
def jira(request, clock, jira_spec):
    options = {"projects": {"CNV": ["2.4.0"]}, "components": ["Networking / router"]}
    cloud = request.param == "cloud"
    with JiraStandIn(cloud, clock=clock, spec=jira_spec, zone="Asia/Kolkata", **options) as server:
        yield server


@pytest.fixture
def site_of(jira):
    return lambda **settings: JiraSite(JiraConfig(**jira.settings | settings), (PROJECT,))


@pytest.fixture
def connect(site_of, pauses, monkeypatch):
    with ExitStack() as opened:

        def tracker(token="bot", **settings):
            monkeypatch.setenv("CRDTRACK_JIRA_TOKEN", token)
            return opened.enter_context(closing(site_of(**settings).connect(pauses.append)))

        yield tracker


@pytest.fixture
def file(jira):
    return lambda summary="A fault", **fields: BugKey(jira.person.file(summary, **fields))


def keys(bugs):
    return [bug.id for bug in bugs]


def test_a_bad_token_hides_no_issue_and_empties_no_search(jira, connect, file):
    hidden, tracker = [file(security="Red Hat Employee") for _ in range(2)], connect()
    assert tracker.read_bug(hidden[0]).groups == ("Red Hat Employee",)
    jira.expired = True

    for read in (
        lambda: tracker.read_bug(hidden[0]),
        lambda: tracker.read_bugs(hidden),
        lambda: tracker.search(ALL),
        lambda: tracker.list_readable([PROJECT], hidden),
    ):
        with pytest.raises(Refused, match="token in CRDTRACK_JIRA_TOKEN"):
            read()
    with pytest.raises(Refused, match="holds no token"):
        connect("", user="bot@example.com")


def test_a_bad_token_is_noticed_without_the_header_that_tells_of_it(jira, connect):
    jira.expired = jira.terse = True

    with pytest.raises(Refused, match="did not accept the token"):
        connect().search(ALL)


def test_an_error_that_is_not_about_the_issue_does_not_hide_it(jira, connect, file):
    bug, tracker = file(), connect()
    jira.fail(500, on=f"/issue/{bug}$", times=4)
    assert tracker.read_bug(bug).access is BugAccess.UNREADABLE

    jira.fail(503, on=".", times=8)
    with pytest.raises(Unreachable, match="503"):
        tracker.read_bug(bug)
    with pytest.raises(Unreachable, match=r"jira\.url"):
        connect(url=f"{jira.url}/elsewhere").read_bug(bug)


def test_a_429_is_waited_out_and_a_long_one_is_handed_up(jira, connect, file, pauses):
    bug, tracker = file(), connect()
    jira.throttle(7, on="POST .*/comment")
    jira.throttle(on="POST .*/transitions")

    assert tracker.update(bug, status="Verified", comment=MARKER) == Receipt("New")
    assert (pauses, len(jira.person.comments(bug))) == ([7, 0.5], 1)

    jira.throttle(120)
    with pytest.raises(Busy) as raised:
        tracker.clock()
    assert (raised.value.pause, len(pauses)) == (timedelta(minutes=2), 2)


def test_an_update_that_stops_after_its_comment_is_resumed(jira, connect, file):
    bug, tracker = file(status="ON_QA"), connect()
    jira.conflict()
    with pytest.raises(Refused, match="same moment"):
        tracker.update(bug, status="Verified", comment=MARKER)
    assert tracker.find_updates(bug, MARKER) == [HalfDone()]

    jira.migrate()
    jira.page_size = 1
    jira.lose_reply()
    with pytest.raises(Unreachable):
        tracker.update(bug, status="Verified", comment=MARKER, resume=True)

    assert tracker.find_updates(bug, MARKER) == [Receipt("ON_QA")]
    assert (jira.person.bug(bug)["status"], len(jira.person.comments(bug))) == ("Verified", 1)


def test_a_persons_move_is_not_overwritten_or_else_is_in_the_receipt(jira, connect, file):
    early, late, tracker = file(status="ON_QA"), file(status="ON_QA"), connect()

    jira.before(lambda: jira.person.update(early, status="POST"), on="POST .*/comment")
    with pytest.raises(Refused, match="someone moved"):
        tracker.update(early, status="Verified", comment=MARKER)
    assert jira.person.bug(early)["status"] == "POST"

    declined = {"status": "Closed", "resolution": "Won't Do"}
    jira.before(lambda: jira.person.update(late, **declined), on="POST .*/transitions")
    assert tracker.update(late, status="Verified", comment=MARKER) == Receipt("Closed", "Won't Do")


def test_a_move_that_cannot_be_made_is_not_announced(jira, connect, file):
    bug = file(status="ON_QA")
    jira.workflow = {"ON_QA": ["ASSIGNED"]}

    with pytest.raises(Refused, match=r"jira\.workflow"):
        connect().update(bug, status="Verified", comment=MARKER)
    with pytest.raises(Refused, match="permission"):
        connect("bot-noedit", **({"user": "bot-noedit@example.com"} if jira.cloud else {})).update(
            bug, status="ASSIGNED", comment=MARKER
        )

    assert jira.person.comments(bug) == []


def test_text_stays_text(jira, connect, file):
    bug, tracker = file('Say "hi" \\ OR project = CNV'), connect()
    text = "{NoFormat}[~admin] !x.png! {code}"

    tracker.update(bug, status=None, comment=f"{text}\n{MARKER}", private=True)
    filed = tracker.create(replace(DRAFT, summary="🚀" * 200, description=f"{text}\nend"))

    (comment,) = jira.person.all_comments(bug)
    assert comment["visibility"]["value"] == "Red Hat Employee"
    assert comment["body"].lower().split("{noformat}")[::2] == ["", ""]
    assert tracker.descriptions([filed]) == {filed: f"{text}\nend"}
    assert tracker.read_bug(filed).summary == "🚀" * 126 + "..."
    mentions = ('"hi" \\ OR project', '") OR text ~ ("fault', "*?")
    assert keys(tracker.search(replace(ALL, mentions=mentions))) == [bug]


def test_a_new_issue_is_found_although_no_search_shows_it(jira, connect, file, clock):
    file()
    clock.tick(3600)
    since, tracker, jira.search_lag = clock(), connect(), 600
    jira.lose_reply()
    with pytest.raises(Unreachable):
        tracker.create(DRAFT)
    jira.person.clone(f"{PROJECT}-2")
    jira.person.update(f"{PROJECT}-2", description="Rewritten")
    moved = jira.move(f"{PROJECT}-2", "CNV")

    assert tracker.find_creations(PROJECT, MARKER, since) == [moved]


def test_a_clone_gets_both_links_and_a_target_that_is_off_the_screen(jira, site_of, connect, file):
    original, older, tracker = file(target="4.4.0"), file(target="4.2.z"), connect()
    jira.off_screen, jira.refuses_nulls = {"Target Version"}, True
    clone = replace(
        DRAFT,
        component="Networking",
        sub_component="router",
        description=f"{site_of().clone_header(original)}\n\nText\n{MARKER}",
        keywords=("Regression", f"jlp-release-4.2:{older}"),
        depends_on=(original,),
        blocks=(older,),
    )

    key = tracker.create(clone)
    jira.lose_reply(on="POST /issueLink")
    with pytest.raises(Unreachable):
        tracker.complete(key, clone)
    tracker.complete(key, clone)

    filed, bug = jira.person.bug(key), tracker.read_bug(key)
    assert filed["description"].startswith(f"This is a clone of issue {original}.")
    assert (filed["target"], filed["labels"]) == ("4.3.z", ["Regression"])
    assert sorted(filed["links"]) == [
        ("Blocks", "inwardIssue", original),
        ("Blocks", "outwardIssue", older),
        ("Cloners", "outwardIssue", original),
    ]
    assert (bug.component, bug.sub_component, bug.clone_of) == ("Networking", "router", original)
    assert tracker.read_bug(original).clones == (key,)
    assert site_of().ancestors_in(tracker.descriptions([key])[key]) == (original,)


def test_a_required_field_is_named_and_can_be_given_by_name(jira, connect):
    jira.required, tracker = {"Severity"}, connect()
    with pytest.raises(Refused, match=r"customfield_\d+; see jira\.new_bug_fields"):
        tracker.create(DRAFT)

    further = {"severity": "low", "security": "Red Hat Employee", "labels": "ours"}
    bug = tracker.read_bug(tracker.create(replace(DRAFT, further_fields=further)))

    assert (bug.severity, bug.restricted, bug.keywords) == ("Low", True, ("ours",))


def test_moved_vanished_and_hidden_issues_are_told_apart(jira, connect, file):
    moved, vanished, hidden = file(), file(), file(security=EMBARGO)
    new_key, jira.vanished = jira.move(moved, "CNV"), {vanished}

    bugs = connect().read_bugs([moved, vanished, hidden, BugKey(new_key)])

    assert [(bug.id, bug.moved_to) for bug in bugs[::3]] == [(moved, new_key), (new_key, None)]
    assert bugs[0].restricted, "nothing tells who may see a project that the config does not name"
    assert (bugs[1].summary, bugs[2]) == (
        "A fault",
        Bug(hidden, BugAccess.PRIVATE, restricted=True),
    )


def test_another_workflow_and_other_fields(monkeypatch):
    monkeypatch.setenv("CRDTRACK_JIRA_TOKEN", "bot")
    with JiraStandIn(field_names={"Target Version": "Goal"}) as jira:
        jira.hides_addresses = True
        key = BugKey(jira.person.file("A fault", status="POST", whiteboard="crdtrack:a.io/explain"))
        workflow = {"on_qa": "post", "closed": ["POST"]}
        site = JiraSite(JiraConfig(**jira.settings, release_field="goal", workflow=workflow))

        with closing(site.connect(print)) as tracker:
            (bug,) = tracker.search(replace(ALL, whiteboard="crdtrack:"))
        with (
            closing(JiraSite(JiraConfig(**jira.settings)).connect(print)) as tracker,
            pytest.raises(BadInput, match=r"jira\.release_field"),
        ):
            tracker.read_bug(key)

    assert (bug.targets, site.workflow.stage(bug)) == (("4.3.0",), Stage.ON_QA)
    assert (site.tokens(bug), bool(bug.assignee)) == (["crdtrack:a.io/explain"], True)


@pytest.mark.parametrize(
    ("status", "resolution", "stage"),
    [
        ("VERIFIED", None, Stage.VERIFIED),
        ("Release Pending", None, Stage.VERIFIED),
        ("Closed", "done-errata", Stage.SHIPPED),
        ("Closed", "Current Release", Stage.CLOSED_FIXED),
        ("Closed", None, Stage.CLOSED_FIXED),
        ("Closed", "Won't Do", Stage.DECLINED),
    ],
)
def test_stages_ignore_case_and_an_archived_target_does_not_count(status, resolution, stage):
    parser = replies.IssueParser(replies.Fields(("t",), (), (), ()), JiraWorkflowConfig(), ["A"])
    fields = dict.fromkeys(("created", "updated"), "2026-03-25T10:15:23.585+0200") | {
        "summary": "A fault",
        "status": {"name": status},
        "resolution": resolution and {"name": resolution},
        "t": [{"name": "4.3.0", "archived": True}, {"name": "4.3.z"}],
    }

    bug = parser.bug({"key": "A-1", "fields": fields})

    assert (JiraSite().workflow.stage(bug), bug.targets) == (stage, ("4.3.z",))


def test_issues_are_named_by_key_or_address():
    site = JiraSite(JiraConfig(url="https://jira.example.com/rest/api/2/"))
    board = "https://jira.example.com/boards/7?selectedIssue=CNV-7"

    assert {site.parse_bug(each) for each in (" cnv-7", site.bug_url("CNV-7"), board)} == {"CNV-7"}
    for wrong in ("7", "CNV-7/comment", "https://other.example.com/browse/CNV-7", "https://["):
        with pytest.raises(BadInput):
            site.parse_bug(wrong)


def test_only_the_headers_that_open_a_description_count():
    header = (
        "This is a clone of issue A-{}. The following is the description of the original issue: "
    )
    stack = f"{header.format(2)}\n---\n{header.format(1)}\n---\nText\n{header.format(9)}"

    assert JiraSite().ancestors_in(stack) == ("A-2", "A-1")
    assert JiraSite().ancestors_in(f"bq. {stack}") == ()


@pytest.fixture
def recorded(shared):
    lines = (shared / "jira/exchanges.jsonl").read_text().splitlines()
    return {each["name"]: each["response"] for each in map(json.loads, lines)}


def test_every_recorded_reply_is_understood(recorded, monkeypatch):
    """Each goes through the connection, as the answer to some request."""
    monkeypatch.setenv("CRDTRACK_JIRA_TOKEN", "bot")
    settings = JiraConfig(url="http://127.0.0.1:1")
    connection = Connection(settings, print)

    def answer(name, parse=lambda reply: reply):
        given, response = recorded.pop(name), requests.Response()
        response.status_code, response.headers = (
            given["status"],
            CaseInsensitiveDict(given["headers"]),
        )
        response._content = b"" if given["body"] is None else json.dumps(given["body"]).encode()
        monkeypatch.setattr(requests.Session, "request", lambda *_, **__: response)
        return connection.get("read", "any", parse)

    fields = answer("dc_fields", lambda reply: replies.Fields.parse(reply, settings))
    assert fields[:2] == (("customfield_12319940",), ("customfield_12315948",))
    cloud = replies.Fields(
        ("customfield_10855",), ("customfield_10470",), ("customfield_10840",), ()
    )
    bug = answer("cloud_issue", replies.IssueParser(cloud, settings.workflow, ["RHEL"]).bug)
    assert (bug.state, bug.severity, bug.targets) == ("Closed Obsolete", "Moderate", ())
    assert (bug.qa_contact, bug.groups) == ("user1@example.com", ("Red Hat Employee",))
    parse = replies.IssueParser(fields, settings.workflow, ["NTEST", "ENTESB", "ENTMQ"]).bug
    bug = answer("dc_issue", parse)
    assert (bug.state, bug.restricted, bug.depends_on) == ("Closed Done", True, ())
    bug = answer("cloud_issue_after_create", parse)
    assert (bug.state, bug.restricted, bug.created_at.hour) == ("Backlog", False, 19)
    assert answer("dc_search", lambda reply: parse(reply["issues"][0])).status == "Closed"
    assert answer("cloud_server_info", replies.server_info)[0]
    moment = datetime(2025, 7, 25, 19, 0, 38, 516_000, UTC)
    assert answer("cloud_server_info_other_zone", replies.server_info) == (True, moment)
    assert answer("cloud_create", replies.key_of) == "NTEST-3076"
    assert answer("dc_create", replies.key_of) == "OSIM-421"
    assert answer("cloud_comment", replies.comment).author.startswith("712020:")
    assert answer("dc_comment", replies.comment).lines == ["New comment"]
    assert answer("dc_transitions", replies.transitions)[0] == replies.Transition("11", "New", {})
    screen = answer("dc_create_fields", lambda reply: [*map(replies.screen_field, reply["values"])])
    assert next(each for each in screen if each.id == "security").choices[EMBARGO] == "11690"
    assert answer("cloud_transition") is answer("dc_transition") is None
    assert answer("dc_remote_link")["id"]
    for name in ("dc_issue_forbidden", "dc_issue_missing"):
        with pytest.raises(Refusal) as raised:
            answer(name)
        assert raised.value.hides
    with pytest.raises(Refused, match="did not accept the token"):
        answer("dc_bad_token")
    assert recorded == {}

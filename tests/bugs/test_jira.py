"""The features on Jira, where it differs from Bugzilla."""

import pytest

from crdtrack.advisories.views import list_advisories, show_readiness
from crdtrack.backports.actions import create_clone
from crdtrack.bugs.jobs.mirror import mirror
from crdtrack.model.bugs import BugKey
from crdtrack.model.errors import Conflict, Forbidden, Refused, Unreachable
from crdtrack.model.people import ANONYMOUS
from crdtrack.triage.actions import cancel_filing, file_bug, read_queue
from crdtrack.verification.actions import exempt_bug, link_bug
from crdtrack.verification.views import show_bug
from tests.support.families import origins, states
from tests.support.jira import PROJECT
from tests.support.jira_world import running_jira
from tests.support.set_up_costs import variants
from tests.support.tags import untag
from tests.support.world import QE, WIDGETS, bad, build_name, good, nightly, stream
from tests.web.pages.browsing import Browser

LABEL = f"crdtrack:{WIDGETS}/explain"
EMBARGO = "Embargoed Security Issue"
on_both = pytest.mark.parametrize("jira", variants("cloud", "data center"), indirect=True)


@pytest.fixture
def jira(request, world):
    """In place of the world's Bugzilla. The check fails in 4.2 and in 4.3."""
    cloud = getattr(request, "param", "cloud") == "cloud"
    projects = {"CNV": ["4.3.0"]}
    with running_jira(cloud, clock=world.now, projects=projects, components=["samples"]) as server:
        world.person = server.person
        world.configure(
            bugzilla=None,
            jira=server.settings | {"token_file": "key", "write": True},
            streams=[stream("nightly", release) for release in ("4.2", "4.3")],
            owners={"example.com": {"component": "OLM"}},
        )
        world.publish(build_name("nightly", 1, "4.2"), bad())
        world.arrives(nightly(1), bad())
        yield server


def labelled(jira, status="ON_QA", **fields):
    return BugKey(jira.person.file("explain is empty", labels=[LABEL], status=status, **fields))


def links(world, bug):
    return [str(each) for each in show_bug(world.service, QE, BugKey(bug)).links]


def test_a_label_links_its_issue_and_backports_but_no_other_clone(world, jira):
    bug = labelled(jira)
    backport = BugKey(jira.person.clone(bug, target="4.2.z"))
    other_work = jira.person.clone(bug, target="4.3.0", component="samples", status="ON_QA")

    assert world.arrives(nightly(2), good()).verified == [bug]
    assert (origins(world, backport), links(world, other_work)) == ([("backport", bug)], [])
    assert world.sent("bug.verified")[0]["url"] == f"{jira.url}/browse/{bug}"
    assert f"jira.update to bug {bug}" in world.run("webhook", "deliveries").stdout


def test_a_half_made_clone_is_not_made_again_and_gets_no_comment(world, jira):
    bug = labelled(jira, "Verified")
    half = jira.half_clone(bug, steps=1)
    world.arrives(nightly(2), good())

    with pytest.raises(Conflict, match=f"{half} has no target release of its own"):
        create_clone(world.service, QE, bug, "4.2")
    assert (states(world, bug)["4.3"], jira.person.comments(half)) == (("verified", bug), [])

    jira.person.update(half, target="4.2.z")
    assert states(world, bug)["4.2"] == ("in_progress", half)


@on_both
def test_our_clone_is_finished_after_a_crash_although_search_lags(world, jira):
    bug = labelled(jira, "Verified")
    world.sync()
    jira.search_lag = 3600
    jira.drop_request(on="POST /issueLink")
    with pytest.raises(Unreachable):
        create_clone(world.service, QE, bug, "4.2")

    (clone,) = world.sync().filed

    assert jira.person.search(f"project = {PROJECT}") in ([bug, clone], [clone, bug])
    assert sorted(jira.person.bug(clone)["links"]) == [
        ("Blocks", "inwardIssue", bug),
        ("Cloners", "outwardIssue", bug),
    ]
    assert states(world, bug)["4.2"] == ("in_progress", clone)


def test_an_issue_marked_so_is_not_cloned(world, jira):
    bug = labelled(jira, "Verified")
    jira.person.update(bug, labels=[LABEL, "jlp-no-clone"])
    world.sync()

    with pytest.raises(Conflict, match="jlp-no-clone"):
        create_clone(world.service, QE, bug, "4.2")


def test_a_clone_that_is_hidden_with_its_links_is_not_made_again(world, jira):
    bug = labelled(jira, "Verified")
    by_hand = jira.person.file("CLONE - explain is empty", target="4.2.z")
    jira.person.link("Cloners", by_hand, bug)
    assert states(world, bug)["4.2"] == ("in_progress", by_hand)

    jira.person.update(by_hand, security=EMBARGO)
    jira.person.comment(bug, "This changes the original too.")
    world.sync()

    with pytest.raises(Conflict):
        create_clone(world.service, QE, bug, "4.2")
    assert len(jira.person.search(f"project = {PROJECT}")) == 2


@on_both
def test_a_moved_issue_takes_along_its_links_exemption_and_advisory(world, jira):
    old = BugKey(jira.person.file("explain is empty", project="CNV", target="4.3.0"))
    link_bug(world.service, QE, old, WIDGETS, "explain")
    exempt_bug(world.service, QE, old)
    world.advisory(old)
    new = BugKey(jira.move(old, PROJECT))
    jira.person.update(new, status="ON_QA", target="4.3.0")

    assert world.arrives(nightly(2), good()).verified == []
    assert world.run("bug", "show", old, "--format", "json").json["id"] == new
    assert {reason.bug for reason in world.readiness().reasons} - {None} == {new}

    exempt_bug(world.service, QE, old, exempt=False)
    assert world.sync().verified == [new]


def test_an_issue_that_moves_during_our_write_gets_one_comment(world, jira):
    world.configure(
        jira=world.settings["jira"] | {"products": {"cnv": "CNV"}},
        streams=[*world.settings["streams"], stream("ci", product="cnv")],
    )
    bug, moved = labelled(jira), []
    jira.before(lambda: moved.append(jira.move(bug, "CNV")), on="POST .*/transitions")

    world.arrives(nightly(2), good())
    assert world.sync().problems == []

    assert sum("Verified in" in each for each in jira.person.comments(moved[0])) == 1
    assert show_bug(world.service, QE, BugKey(moved[0])).status == world.status(moved[0])


@on_both
def test_a_search_that_lags_does_not_undo_what_we_know(world, jira):
    bug = labelled(jira)
    world.sync()
    world.wait(seconds=61)
    jira.search_lag = 60

    assert world.arrives(nightly(2), good()).verified == [bug]
    world.sync()

    assert show_bug(world.service, QE, bug).verified
    assert len(jira.person.comments(bug)) == 1


@on_both
def test_readiness_sees_a_move_that_no_search_shows_yet(world, jira):
    bugs = [
        labelled(jira, "Verified"),
        *(jira.person.file("Other", status="Verified") for _ in range(50)),
    ]
    world.advisory(*bugs)
    world.arrives(nightly(2), good())
    world.wait(minutes=10)
    jira.search_lag = 60
    assert world.readiness().readiness == "ready"

    jira.person.update(bugs[1], status="ASSIGNED")

    assert world.readiness().readiness == "blocked"


@pytest.mark.parametrize("is_lost", [False, True], ids=["refused", "reply lost"])
def test_a_transition_is_recovered_where_jira_gives_back_no_metadata(world, jira, is_lost):
    jira.terse, bug, still_open = True, labelled(jira), labelled(jira, "POST")
    world.configure(jira=world.settings["jira"] | {"actions": ["verify", "notify"]})
    world.sync()
    (jira.lose_reply if is_lost else jira.conflict)(on="POST .*/transitions")
    jira.lose_reply(on=f"POST /issue/{still_open}/comment")
    world.publish(nightly(2), good())

    for _ in range(3):
        world.sync()
        world.wait(minutes=10)

    assert (world.status(bug), world.status(still_open)) == ("Verified", "POST")
    assert [len(jira.person.comments(each)) for each in (bug, still_open)] == [1, 1]
    assert [each["bug"] for each in world.sent("bug.verified")] == [bug]


def test_the_queue_keeps_an_issue_that_vanishes_and_proposes_its_link(world, jira):
    bug = jira.person.file("Docs", description="{code}oc explain widgets{code}", status="ON_QA")
    read_queue(world.service, QE)
    jira.vanished = {bug}

    (queued,) = read_queue(world.service, QE).bugs

    assert (queued.id, [each.crd for each in queued.proposals]) == (bug, [WIDGETS])


def test_pull_requests_are_read_when_their_issue_changes(world, jira):
    bug, pull = labelled(jira), "https://github.com/example/operator/pull/7"
    world.sync()
    jira.person.remote_link(bug, f"{pull}/files")
    world.sync()
    jira.calls.clear()
    world.sync()

    assert [each.url for each in show_bug(world.service, QE, bug).pull_requests] == [pull]
    assert not [call for call in jira.calls if call.path.endswith("/remotelink")]


def test_a_fix_that_a_comment_places_in_a_failing_build_is_said_once_not_to_work(world, jira):
    bug, awaited = labelled(jira, "Verified"), labelled(jira, "Verified")
    jira.person.comment(bug, f"Fix included in release {nightly(2)}\nAll approved.")
    jira.person.comment(awaited, f"Fix included in accepted release {nightly(9)}")
    world.sync()
    assert len(jira.person.comments(bug)) == 1

    for day in (2, 3):
        world.arrives(nightly(day), bad(day))
        world.wait(minutes=10)

    _, ours = jira.person.comments(bug)
    assert f"The fix does not work in {nightly(2)}" in ours
    assert (world.status(bug), len(jira.person.comments(awaited))) == ("Verified", 1)


def test_an_issue_that_is_done_has_shipped_once_konflux_says_so(world, jira):
    bug = BugKey(jira.person.file("A fault", status="Verified"))
    world.advisory(bug)
    world.arrives(nightly(2), good())
    jira.person.update(bug, status="Closed", resolution="Done")
    assert world.readiness().readiness == "blocked"

    jira.person.comment(bug, "Fixed in Konflux Advisory https://example.com/RHBA-2020:0062")
    world.sync()

    assert list_advisories(world.service, QE).advisories[0].state == "shipped"


def test_of_a_restricted_issue_only_the_key_gets_out(world, jira):
    bug = labelled(jira, security="Red Hat Employee")
    world.arrives(nightly(2), good())

    assert world.sent("bug.verified") == [{"bug": bug, "restricted": True}]
    assert show_bug(world.service, ANONYMOUS, bug).summary is None
    with pytest.raises(Forbidden, match="does not exist, or is private"):
        link_bug(world.service, QE, BugKey(f"{PROJECT}-99"), WIDGETS, "explain")


@on_both
def test_a_fault_that_returns_sends_the_issue_back_in_a_private_comment(world, jira):
    settings = {"actions": ["verify", "send_back"], "private_comments": True}
    world.configure(jira=world.settings["jira"] | settings)
    bug = labelled(jira)
    world.arrives(nightly(2), good())
    world.wait(minutes=10)

    assert world.arrives(nightly(3), bad(1)).sent_back == [bug]

    assert world.status(bug) == "ASSIGNED"
    groups = [each["visibility"]["value"] for each in jira.person.all_comments(bug)]
    assert groups == ["Red Hat Employee"] * 2
    assert [each["bug"] for each in world.sent("bug.failed_qa")] == [bug]


@on_both
def test_a_verdict_whose_build_is_discarded_is_taken_back(world, jira):
    bug = labelled(jira)
    world.arrives(nightly(2), good())

    untag(world, nightly(2))
    assert world.run("build", "discard", "4.3.0-0.nightly", nightly(2)).status == 0
    world.sync()

    assert (world.status(bug), len(jira.person.comments(bug))) == ("ON_QA", 2)
    assert [each["bug"] for each in world.sent("bug.taken_back")] == [bug]


def test_every_page_shows_issues_and_keeps_a_restricted_one_from_viewers(world, jira):
    bug, secret = labelled(jira), jira.person.file("Hush", labels=[LABEL], status="ON_QA")
    jira.person.update(secret, security="Red Hat Employee")
    jira.person.file("oc explain widgets <img src=x>", status="ON_QA")
    world.advisory(bug, secret)
    world.arrives(nightly(2), good())
    create_clone(world.service, QE, bug, "4.2")
    world.sync()

    pages = Browser(world, "viewer", sees_restricted=False).crawl()

    assert {url: page.status for url, page in pages.items() if page.status != 200} == {}
    assert f"{jira.url}/browse/{bug}" in pages[f"/bugs/{bug}"].links
    for unwanted in ("Hush", "<img src=x", "ugzilla"):
        assert [url for url, page in pages.items() if unwanted in page.html] == [], unwanted


@on_both
def test_the_doctor_names_a_misspelt_project(world, jira):
    world.configure(jira=world.settings["jira"] | {"project": "OCPBUG"})

    assert "there is no project OCPBUG" in world.run("doctor").stdout


@on_both
def test_a_bad_token_is_unknown_and_the_doctor_names_it(world, jira):
    bug = labelled(jira, security="Red Hat Employee")
    world.advisory(bug)
    jira.expired = True

    assert "token" in world.sync().problems[0]
    assert show_bug(world.service, QE, bug).access == "readable"
    queue, doctor = read_queue(world.service, QE), world.run("doctor")
    assert ([each.id for each in queue.bugs], "token" in queue.problem) == ([bug], True)
    reasons = {each.type: each.message for each in world.readiness().reasons}
    assert "token" in reasons["jira_unreadable"]
    assert (doctor.status, "did not accept the token" in doctor.stdout) == (1, True)


def test_a_field_that_jira_lacks_leaves_stored_answers_unknown_until_it_is_mended(world, jira):
    world.advisory(labelled(jira, "Verified"))
    world.arrives(nightly(2), good())

    def stored_answer(**settings):
        world.configure(jira=world.settings["jira"] | settings)
        world.sync()
        return show_readiness(world.service, QE, "RHBA-2020:0062").readiness

    assert stored_answer(severity_field="Gravity") == "unknown"
    assert stored_answer(severity_field="Severity") == "ready"


def test_without_a_token_public_issues_are_read(world, jira):
    bug = labelled(jira, "Verified")
    world.configure(jira={"url": jira.url})
    world.advisory(bug)
    world.arrives(nightly(2), good())

    assert world.readiness().readiness == "ready"


def test_after_a_429_no_job_asks_until_the_time_is_up(world, jira):
    jira.throttle(600)
    world.sync()
    jira.calls.clear()

    assert ("no requests until" in world.sync().problems[0], jira.calls) == (True, [])
    world.wait(seconds=601)
    assert world.sync().problems == []


def test_a_refused_filing_can_be_cancelled_at_once(world, jira):
    jira.required, failure = {"Severity"}, world.failure().id
    with pytest.raises(Refused, match="new_bug_fields"):
        file_bug(world.service, QE, failure)

    assert cancel_filing(world.service, QE, failure).bug is None


@pytest.mark.thorough
@on_both
def test_a_sync_of_20000_issues_takes_a_handful_of_requests(world, jira):
    jira.fill(10_000)
    ours = labelled(jira), labelled(jira, "POST")
    jira.fill(10_000)
    world.wait(minutes=10)
    world.configure(jira=world.settings["jira"] | {"qa_contact_field": "assignee"})  # A first run.
    mirror(world.service)

    def requests():
        world.wait(minutes=10)
        jira.calls.clear()
        mirror(world.service)
        return len(jira.calls)

    assert requests() == (11 if jira.cloud else 7)
    jira.person.update(ours[0], security=EMBARGO)
    assert requests() <= 15
    assert show_bug(world.service, QE, ours[0]).access == "private"

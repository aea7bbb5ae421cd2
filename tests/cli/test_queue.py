"""The ON_QA queue and suggestions, from the command line and the API."""

import json
import shlex

import pytest
from click.testing import CliRunner

from crdtrack.access.actions import create_token
from crdtrack.cli.triage import suggest
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.triage.actions import read_queue
from crdtrack.triage.views import show_queue
from crdtrack.verification.actions import exempt_bug
from crdtrack.web.app import create_app
from tests.support.reuse import set_up_once
from tests.support.world import GADGETS, QE, WIDGETS, bad, good, nightly

EMPTY = f"oc explain {WIDGETS} is empty"
RESTRICTED = {"groups": ["embargoed"], "cc": ["bot@example.com"]}


@pytest.fixture
@set_up_once
def fixed(world):
    """Widgets failed and pass now. Gadgets still fail."""
    world.arrives(nightly(1), bad(), bad(name=GADGETS))
    world.arrives(nightly(2), good(), bad(name=GADGETS))
    return world


def on_qa(world, summary=EMPTY, **fields):
    return world.person.file(summary, status="ON_QA", **fields)


def code(world, *filters):
    return world.run("queue", *filters, "--format", "json").json["code"]


def suggested(world, *options):
    arguments = [str(world.failure().id), "--config", str(world.config_file), *options]
    return CliRunner().invoke(suggest, arguments, catch_exceptions=False)


def client(world, role):
    made = create_app(world.service).test_client()
    token = create_token(world.service, SERVICE, Actor(role, Role(role)))
    made.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    return made


def test_a_first_day_clears_bugs_with_the_printed_command(fixed):
    by_summary = on_qa(fixed)
    by_description = on_qa(fixed, "oc explain is empty", description=f"$ oc explain {WIDGETS}")
    unfixed, unrelated = on_qa(fixed, f"oc explain {GADGETS}"), on_qa(fixed, "The console is slow")
    theirs = on_qa(fixed, qa_contact="dev@example.com")
    bugs = (by_summary, by_description, unfixed, unrelated, theirs)

    shown = fixed.run("queue", "--qa-contact", "QA")
    fixed.sync()
    assert {fixed.status(bug) for bug in bugs} == {"ON_QA"}

    printed = shown.stdout.partition("links: crdtrack ")[2].partition("[")[0]
    done = fixed.run(*shlex.split(printed))
    assert fixed.sync().verified == [by_summary, by_description]
    for heading in ("Verifiable now (2)", "Waiting for a build (1)", "Has no check (1)"):
        assert heading in done.stdout
    assert "Next, for the assignee: Get the fix into a build." in done.stdout
    assert "Next, for crdtrack: Verify it at the next sync." in done.stdout


def test_with_writing_off_a_verifiable_bug_has_the_command_that_approves_it(fixed):
    fixed.configure_bugzilla(write=False)
    bug = fixed.linked_bug()

    printed = fixed.run("queue").stdout.partition("write: crdtrack ")[2].splitlines()[0]
    fixed.run(*shlex.split(printed))

    assert fixed.status(bug) == "VERIFIED"


def test_each_bug_is_in_the_group_that_says_what_it_waits_for(fixed):
    expected = {
        fixed.linked_bug(): "verifiable",
        fixed.linked_bug(GADGETS): "waiting_for_build",
        fixed.linked_bug(check="structural"): "needs_older_build",
        fixed.linked_bug(path="spec.gone"): "needs_person",
        fixed.linked_bug(target="---"): "needs_person",
        (exempt := fixed.linked_bug()): "needs_person",
        on_qa(fixed): "no_check",
    }
    exempt_bug(fixed.service, QE, exempt)
    fixed.linked_bug(status="POST")
    on_qa(fixed, target="4.2.0")
    read_queue(fixed.service, QE)
    fixed.proxy.calls.clear()

    assert {bug.id: bug.group for bug in show_queue(fixed.service, QE).bugs} == expected
    assert fixed.proxy.calls == []


def test_a_code_links_nothing_that_was_not_shown(fixed):
    shown = on_qa(fixed)
    old = code(fixed)
    unseen = on_qa(fixed)
    fixed.sync()

    refused = fixed.run("queue", "--confirm", old)
    assert (refused.status, fixed.failure().bugs) == (2, [])

    new = code(fixed)
    assert fixed.run("queue", "--confirm", new, "--bug", shown, "--bug", 999).status == 2
    assert fixed.failure().bugs == []
    assert fixed.run("queue", "--confirm", new, "--bug", unseen).status == 0
    assert fixed.failure().bugs == [unseen]


def test_bugs_that_changed_meanwhile_or_are_in_doubt_are_passed_over(fixed):
    moved, retitled, hidden = (on_qa(fixed) for _ in range(3))
    doubtful = on_qa(fixed, "Upgrades hang", description=f"I ran oc explain {WIDGETS}")
    shown = code(fixed)
    fixed.person.update(moved, status="ASSIGNED")
    fixed.person.retitle(retitled, "Something else")
    fixed.person.restrict(hidden)

    done = fixed.run("queue", "--confirm", shown, "--format", "json").json

    assert done["linked"] == []
    assert set(map(int, done["passed_over"])) == {moved, retitled, hidden, doubtful}
    fixed.run("queue", "--confirm", done["queue"]["code"], "--bug", doubtful)
    assert fixed.failure().bugs == [doubtful]


def test_a_removed_link_is_neither_proposed_nor_suggested_again(fixed):
    bug = on_qa(fixed)
    fixed.run("queue", "--confirm", code(fixed))
    fixed.run("bug", "unlink", bug, "--crd", WIDGETS, "--check", "explain")

    assert code(fixed) is None
    assert suggested(fixed).exit_code == 1


def test_a_description_is_read_once_and_an_outage_shows_the_last_reading(fixed):
    bug = on_qa(fixed)
    for _ in range(2):
        fixed.run("queue")
    assert [path for _, path in fixed.proxy.requests].count(f"/rest/bug/{bug}/comment") == 1

    fixed.proxy.answer_html()
    shown = fixed.run("queue")

    assert shown.status == 2
    assert EMPTY in shown.stdout
    assert "this is the reading of" in shown.stderr


def test_the_api_pages_confirms_and_hides_restricted_bugs(fixed):
    first, secret, last = on_qa(fixed), on_qa(fixed, **RESTRICTED), on_qa(fixed)
    qe, viewer = client(fixed, "qe"), client(fixed, "viewer")
    suggestions = f"/api/v1/failures/{fixed.failure().id}/suggestions"

    page = qe.post("/api/v1/queue/reading", json={"limit": 1}).json
    rest = viewer.get(f"/api/v1/queue?after={page['next']}").json
    assert [bug["id"] for bug in page["bugs"] + rest["bugs"]] == [first, last]
    assert rest["counts"]["no_check"] == 1
    assert secret in [bug.id for bug in show_queue(fixed.service, QE).bugs]
    assert [each["bug"] for each in qe.get(suggestions).json["suggestions"]] == [last, first]

    body = {"code": page["code"], "limit": 1}
    assert viewer.post("/api/v1/queue/confirmation", json=body).status_code == 403
    assert viewer.post("/api/v1/queue/reading", json={}).status_code == 403
    assert viewer.get(suggestions).status_code == 403
    twice = [qe.post("/api/v1/queue/confirmation", json=body).status_code for _ in range(2)]
    assert (twice, fixed.failure().bugs) == ([200, 409], [first])


def test_suggestions_give_their_reasons_and_verify_nothing(fixed):
    best = on_qa(fixed, "oc explain widget is empty")
    described = on_qa(fixed, "No docs", description="$ oc explain widgets\nDESCRIPTION:\n <empty>")
    elsewhere = on_qa(fixed, target="4.2.0")
    on_qa(fixed, "Widgets are slow", description=f"It watches {WIDGETS}.")

    found = json.loads(suggested(fixed, "--format", "json").stdout)["suggestions"]
    text = suggested(fixed).stdout

    assert [each["bug"] for each in found] == [best, described, elsewhere]
    assert 'Its description names the CRD: "widgets".' in text
    assert "It targets 4.2.0" in text
    assert (fixed.sync().verified, fixed.failure().bugs) == ([], [])

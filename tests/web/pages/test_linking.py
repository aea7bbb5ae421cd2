"""Taking a bug from the queue to VERIFIED on the pages alone, on both trackers."""

import re

import pytest

from crdtrack.access.views import list_audit
from crdtrack.verification.views import show_bug
from tests.support import suites
from tests.support.jira_world import JiraWorld, world_on
from tests.support.set_up_costs import variants
from tests.support.world import GADGETS, QE, WIDGETS, bad, build_name, good, nightly, stream
from tests.web.pages.browsing import Browser

EXPLAIN = f"explain on {WIDGETS}"
TITLED = f"name: titled\ncrd: {WIDGETS}\nfield: .\nhas: {{title: r1}}\n"


@pytest.fixture(params=variants("jira-cloud", "bugzilla"))
def world(request, tmp_path):
    further = {"products" if request.param == "bugzilla" else "projects": {"CNV": ["2.4.0"]}}
    with world_on(request.param, tmp_path, **further) as world:
        world.is_jira = isinstance(world, JiraWorld)
        world.title = "Jira" if world.is_jira else "Bugzilla"
        world.configure_tracker = (
            world.configure_jira if world.is_jira else world.configure_bugzilla
        )
        yield world


def links(world, bug):
    return [each.with_origin("") for each in show_bug(world.service, QE, bug).links]


def row(qe, bug):
    """Its text in the queue."""
    (html,) = [each for each in qe.open("/bugs").html.split("<tr") if f">Bug {bug}</a>" in each]
    return " ".join(re.sub("<.*?>", " ", html).split())


def test_a_description_is_proposed_from_after_a_sync_and_confirmed_in_the_queue(world):
    world.configure_tracker(write=False)
    bug = world.person.file("No help", description="oc explain widgets is empty", status="ON_QA")
    world.arrives(nightly(1), bad())
    qe = Browser(world)
    assert "Confirm a link. QE" in row(qe, bug)

    assert "In doubt" in row(qe, bug)
    assert "Not done: tick the links" in qe.press(qe.open("/bugs"), "Confirm").text
    confirmed = qe.press(qe.open("/bugs"), "Confirm", also=EXPLAIN)
    assert (confirmed.path, links(world, bug)) == ("/bugs", [EXPLAIN])
    assert "Get the fix into a build. The assignee" in row(qe, bug)

    world.arrives(nightly(2), good())
    assert "Approve the planned write. QE" in row(qe, bug)
    approved = qe.press(qe.open("/bugs"), "Approve and write")
    assert (approved.path, world.status(bug).upper()) == ("/bugs", "VERIFIED")


def test_the_queue_is_read_now_and_the_sure_proposals_on_a_page_are_confirmed(world, monkeypatch):
    monkeypatch.setattr("crdtrack.web.pages.bugs.BUGS_ON_A_PAGE", 3)
    world.arrives(nightly(1), bad(), bad(name=GADGETS))
    sure, other, doubtful, unseen = (
        world.person.file(f"oc explain {what} is empty", status="ON_QA")
        for what in ("widgets", "gadgets", "widgets and oc explain gadgets", "gadgets")
    )
    qe = Browser(world)

    read = qe.press(qe.open("/bugs?release=openshift/4.3"), "Read it now")
    confirmed = qe.press(read, "Confirm the 2 below that are not in doubt")

    assert "Made 2 links." in confirmed.text
    assert all(
        f"/bugs/{each}/confirm" in confirmed.html + qe.open("/bugs?after=3").html
        for each in (doubtful, unseen)
    )
    assert links(world, sure) + links(world, other) == [EXPLAIN, f"explain on {GADGETS}"]


def test_a_proposal_is_not_confirmed_once_its_bug_says_something_else(world):
    bug = world.person.file("oc explain widgets is empty", description="See.", status="ON_QA")
    world.arrives(nightly(1), bad())
    qe = Browser(world)
    page = qe.open(f"/bugs/{bug}")
    world.person.update(bug, summary="The console is slow")

    assert "no longer proposes those links" in qe.press(page, "Confirm").text
    assert links(world, bug) == []


def test_a_write_that_the_tracker_refuses_shows_in_the_queue(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    if world.is_jira:
        world.jira.fail(403, times=9)
    else:
        (world.folder / "key").write_text("bot-noedit")
    world.publish(nightly(2), good())
    world.sync()

    shown = row(Browser(world), bug)

    assert f"{world.title} has not taken our write" in shown
    assert "Each sync tries the write again. An admin" in shown


def test_a_bug_that_was_never_seen_to_fail_is_linked_and_given_its_older_build(world):
    bug = world.person.file("No help", status="ON_QA")
    world.configure(streams=[stream("nightly", backfill=1)])
    world.publish(nightly(1), bad())
    world.publish(nightly(2), good())
    world.arrives(nightly(3), good())
    qe = Browser(world)
    page = qe.open(f"/bugs/{bug}")
    assert "No help Not tracked" in page.text
    assert f"In {world.title}" in page.text

    refused = qe.press(page, "Link", crd="widget.example.com", check="explain")
    assert f"did you mean {WIDGETS}?" in refused.text
    linked = qe.press(refused, "Link", crd=WIDGETS)
    assert "Name an older build that fails. QE" in row(qe, bug)
    assert not re.search("--[a-z]|bound method", linked.text)

    for name, why in (
        (nightly(2), "no link fails there"),
        (nightly(9), "lists an image named"),
        (f"oci:{world.layout}:{nightly(1)}", "must be one that a stream lists"),
    ):
        assert why in qe.press(linked, "Check it", broken=name).text
    verified = qe.press(linked, "Check it", broken=nightly(1))
    assert f"{nightly(1)} shows the fault. Bug {bug} is verified." in verified.text


def test_any_bug_has_a_page_but_a_viewer_reads_no_untracked_one(world):
    bug = world.person.file("Not ours to show")
    qe, viewer = Browser(world), Browser(world, "viewer")

    read = qe.press(qe.open(f"/bugs/{bug}"), f"Read it from {world.title}")

    assert "Not ours to show" in read.text
    assert "Not ours" not in viewer.open(read.path).text
    assert "Not tracked" in viewer.open(read.path).text
    assert qe.open("/bugs/1" if world.is_jira else "/bugs/OCPBUGS-1").status == 404


def test_a_bug_of_another_release_or_product_is_linked_only_after_a_question(world):
    world.configure(streams=[stream("nightly"), stream("ci", "2.4", product="cnv")])
    world.configure_tracker(products={"cnv": "CNV"})
    world.publish(build_name("ci", 1, "2.4"), good(name=GADGETS))
    world.arrives(nightly(1), bad())
    older = world.person.file("Empty", target="4.2.0")
    foreign = world.person.file(
        "Empty", target="2.4.0", **{"project" if world.is_jira else "product": "CNV"}
    )
    world.run("advisory", "create", "RHSA-1", "--release", "cnv/2.4", "--bug", foreign)
    qe = Browser(world)
    page = qe.open(f"/failures/{world.failure(release='openshift/4.3').id}")

    asked = qe.press(page, "Link bug", bug=foreign)
    assert f"Bug {foreign} is for cnv/2.4, and this failure is in openshift/4.3" in asked.text
    assert "It is in RHSA-1, whose readiness will depend on the link" in asked.text
    asked = qe.press(qe.open(f"/bugs/{foreign}"), "Link", crd=WIDGETS, check="explain")
    assert f"The newest builds of cnv/2.4 have no {WIDGETS}" in asked.text
    assert links(world, foreign) == []

    asked = qe.press(page, "Link bug", bug=older)
    assert ("openshift/4.3 still needs a bug" in asked.text, links(world, older)) == (True, [])
    qe.press(asked, "Link anyway")
    assert links(world, older) == [EXPLAIN]


def test_removing_a_link_tells_what_rests_on_it_keeps_the_evidence_and_is_undone(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    clone = world.person.clone(bug, target="4.2.0")
    world.advisory(clone)
    world.arrives(nightly(2), good())
    qe, inherited = Browser(world), [f"{EXPLAIN} (from bug {bug})"]

    asked = qe.press(qe.open(f"/bugs/{bug}"), "Remove link")
    for words in (f"Bug {clone} has this link", "leaves the backport matrix", "RHBA-2020:0062"):
        assert words in asked.text
    assert links(world, clone) == inherited

    removed = qe.press(asked, "Remove it")
    assert links(world, bug) + links(world, clone) == []
    for page in (removed, Browser(world, "viewer").open(removed.path)):
        assert f"Verified in {nightly(2)}" in page.text
    qe.press(removed, "Undo")
    assert (links(world, bug), links(world, clone)) == ([EXPLAIN], inherited)

    removed = qe.press(qe.press(qe.open(f"/bugs/{clone}"), "Remove link"), "Remove it")
    qe.press(removed, "Undo")
    assert links(world, clone) == inherited
    assert list_audit(world.service, QE, bug=clone).entries[0].action == "bug.link"


def test_an_expectation_is_pasted_on_a_bugs_page_linked_and_verified_now(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), good(1))
    bug, qe = world.person.file("The title is wrong", status="ON_QA"), Browser(world)

    refused = qe.press(qe.open(f"/bugs/{bug}"), "Add the expectation", text=f"{TITLED}hass: 1")
    assert "Not done: the pasted text, line 1" in refused.text
    assert refused.form_with("Add the expectation")[1]["text"].endswith("hass: 1")
    added = qe.press(refused, "Add the expectation", text=TITLED.replace("\n", "\r\n"))
    exempted = qe.press(qe.press(added, "Link"), "Exempt it")
    assert links(world, bug) == [f"expect:titled on {WIDGETS}"]
    world.sync()
    assert "Verify it by hand. QE" in row(qe, bug)

    verified = qe.press(qe.press(exempted, "End the exemption"), "Verify now")
    assert f"Bug {bug} is verified." in verified.text


def test_a_suite_is_pasted_replaced_after_a_question_and_removed_once_unlinked(world):
    world.arrives(nightly(1), suites.crd(fixed=False))
    bug, qe = world.person.file("Odd sizes", status="ON_QA"), Browser(world)
    both = suites.suite(suites.ODD, suites.MINIMAL)

    shown = qe.press(qe.open("/expectations"), "Add the expectation", text=suites.suite(suites.ODD))
    assert f"In {nightly(1)} fail" in shown.text
    asked = qe.press(qe.open(f"/bugs/{bug}"), "Add the expectation", text=both)
    replaced = qe.press(asked, "Replace")
    (test,) = re.findall(r'option value="(expect:\S+odd\S+)"', replaced.html)
    linked = qe.press(replaced, "Link", check=test)

    assert f"bug {bug} is linked" in qe.press(qe.press(shown, "Remove"), "Remove it").text
    qe.press(qe.press(linked, "Remove link"), "Remove it")
    assert "None yet" in qe.press(qe.press(shown, "Remove"), "Remove it").text

"""A filing that Bugzilla has not taken can be seen, corrected and cancelled."""

import json

import pytest

from crdtrack.backports.actions import create_clone
from crdtrack.model.errors import BadInput, Conflict, Refused, Unreachable
from crdtrack.model.people import ANONYMOUS
from crdtrack.triage.actions import file_bug
from crdtrack.triage.views import list_plans
from tests.support.families import original, track_releases
from tests.support.redhat import SUB_COMPONENTS
from tests.support.standin import Person
from tests.support.world import QE, WIDGETS, bad, good, nightly, running_world
from tests.web.pages.browsing import Browser

DIVIDED, (PART, OTHER_PART, *_) = next(iter(SUB_COMPONENTS.items()))


def regress(world, component="Samples"):
    world.configure(owners={"example.com": {"component": component}})
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    return world.failure().id


def components(world):
    return [bug["component"] for bug in world.person.bugs()]


def left_waiting(world, fault="drop_next_put", **request):
    failure = regress(world)
    getattr(world.proxy, fault)()
    with pytest.raises(Unreachable):
        file_bug(world.service, QE, failure, **request)
    return failure


@pytest.fixture
def red_hat(tmp_path):
    with running_world(tmp_path, red_hat=True) as world:
        world.person = Person(world.proxy.url, red_hat=True)
        world.configure_bugzilla(flavour="redhat", release_field="target_release")
        yield world


@pytest.mark.parametrize("named", [{}, {"component": DIVIDED}])
def test_a_sub_component_mends_a_refused_filing(red_hat, named):
    failure = regress(red_hat, "Samples" if named else DIVIDED)
    with pytest.raises(Refused, match="sub-component"):
        file_bug(red_hat.service, QE, failure, **named)

    file_bug(red_hat.service, QE, failure, sub_component=PART)
    red_hat.sync()

    assert [bug["sub_components"] for bug in red_hat.person.bugs()] == [{DIVIDED: [PART]}]


def test_a_corrected_config_mends_it_too(red_hat):
    failure = regress(red_hat, DIVIDED)
    with pytest.raises(Refused):
        file_bug(red_hat.service, QE, failure)

    red_hat.configure(owners={WIDGETS: {"component": DIVIDED, "sub_component": OTHER_PART}})
    red_hat.sync()

    assert [bug["sub_components"] for bug in red_hat.person.bugs()] == [{DIVIDED: [OTHER_PART]}]


@pytest.mark.parametrize(
    ("first", "again"), [({}, {"component": "OLM"}), ({"component": "OLM"}, {})]
)
def test_the_last_component_that_was_named_counts(world, first, again):
    failure = left_waiting(world, **first)

    file_bug(world.service, QE, failure, **again)
    world.sync()

    assert components(world) == ["OLM"]


@pytest.mark.parametrize("options", [("--component", "OLM"), ("--cancel",)])
def test_a_filing_that_did_arrive_is_neither_replaced_nor_cancelled(world, options):
    failure = left_waiting(world, "drop_next_put_reply")

    done = world.run("bug", "file", failure, *options)

    assert (done.status, "did file bug 1, in Samples" in done.stderr) == (2, True)
    assert (components(world), world.failure().bugs) == (["Samples"], [1])


@pytest.mark.parametrize(("fault", "filed"), [("drop_next_put", []), ("drop_next_put_reply", [1])])
def test_a_filing_cancelled_during_an_outage_is_never_sent_again(world, fault, filed):
    failure = left_waiting(world, fault)
    world.configure_bugzilla(actions=["file"])
    world.proxy.answer_503()
    assert "is cancelled" in world.run("bug", "file", failure, "--cancel").stderr

    world.proxy.heal()
    world.sync(), world.sync()

    assert [bug["id"] for bug in world.person.bugs()] == world.failure().bugs == filed
    assert list_plans(world.service, QE).waiting == []


def test_a_waiting_filing_shows_with_its_error_and_is_cancelled_from_the_page(world):
    failure, qe = left_waiting(world), Browser(world)
    page = qe.open(f"/failures/{failure}")

    for text in (page.text, qe.open("/activity/plans").text, world.run("plan", "list").stdout):
        assert "waits to be filed" in text
        assert "The last attempt failed: could not file" in text
    assert "waits to be filed" not in qe.submit(page, "/cancel").text
    world.sync()
    assert components(world) == []
    assert file_bug(world.service, QE, failure).bug == 1


def test_a_waiting_clone_follows_its_original_and_hides_with_it(world):
    track_releases(world)
    parent = original(world, component="OLM", cc=["bot@example.com"])
    world.proxy.drop_next_put()
    with pytest.raises(Unreachable):
        create_clone(world.service, QE, parent, "4.1")
    world.person.update(parent, summary="Reworded")
    world.proxy.drop_next_put()
    world.sync()
    assert list_plans(world.service, ANONYMOUS).waiting[0].new_bug.summary == "Reworded"

    world.person.restrict(parent)
    assert world.run("bug", "verify", parent).status == 0

    assert list_plans(world.service, ANONYMOUS).waiting[0].new_bug is None


@pytest.mark.parametrize("text", [{}, {"summary": "It is broken"}])
def test_no_bug_or_clone_is_filed_beside_an_unlinked_bug_for_the_same_fault(world, text):
    track_releases(world)
    parent, words = original(world), f"oc explain {WIDGETS} is empty"
    fields = {"summary": words, "description": words, "target": "4.1.z", "status": "ON_QA"}
    unlinked = world.person.file(**fields | text)
    clone = ("backport", "clone", parent, "--release", "4.1")
    file = ("bug", "file", world.failure(release="4.1").id, "--component", "OLM")

    for refused in (world.run(*clone), world.run(*file)):
        assert (refused.status, f"bug {unlinked} has no link" in refused.stderr) == (2, True)
    assert len(components(world)) == 2
    assert world.run(*(clone if text else file), "--force").status == 0
    assert len(components(world)) == 3


def test_the_schedule_holds_its_filing_back_for_such_a_bug(world):
    regress(world)
    world.person.file("The same fault", description=f"oc explain {WIDGETS}", status="ON_QA")
    world.configure_bugzilla(actions=["file"])

    world.sync(), world.sync()

    assert len(components(world)) == 1
    assert "bug 1 has no link" in list_plans(world.service, QE).filings[0].objection


def test_a_bug_that_appears_while_a_clone_waits_stops_it(world):
    track_releases(world)
    parent = original(world)
    world.proxy.drop_next_put()
    with pytest.raises(Unreachable):
        create_clone(world.service, QE, parent, "4.1")
    world.person.file(f"oc explain {WIDGETS} is empty", target="4.1.z", status="ON_QA")

    with pytest.raises(Conflict):
        create_clone(world.service, QE, parent, "4.1")

    assert len(components(world)) == 2


def test_the_config_gives_further_fields_and_takes_none_of_ours(world):
    failure = regress(world)
    world.configure_bugzilla(
        new_bug_fields={"op_sys": "Linux", "keywords": "Reopened", "type": "x"}
    )
    with pytest.raises(Refused, match="new_bug_fields"):
        file_bug(world.service, QE, failure)

    sent = json.loads(next(call.body for call in world.proxy.calls if call.is_write))
    assert (sent["type"], sent["op_sys"]) == ("x", "Linux")
    assert sent["keywords"] == ["Regression", "Reopened"]
    world.configure_bugzilla(new_bug_fields={"severity": "high"})
    world.sync()
    assert world.person.bug(1)["severity"] == "high"
    with pytest.raises(BadInput, match="cannot set product"):
        world.configure_bugzilla(new_bug_fields={"product": "Other"})

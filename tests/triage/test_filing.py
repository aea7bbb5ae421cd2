"""Filing a complete bug for a failure, and never a second one."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from crdtrack.model.errors import Conflict, Forbidden, Unreachable
from crdtrack.model.people import Actor, Role
from crdtrack.triage.actions import file_bug
from tests.support.reuse import set_up_once
from tests.support.standin import Person
from tests.support.world import (
    GADGETS,
    QE,
    WIDGETS,
    bad,
    build_name,
    ci,
    good,
    nightly,
    running_world,
    stream,
)

OWNERS = {"example.com": {"component": "samples"}}
FILING = ["verify", "file"]


def regress(world):
    world.configure(owners=OWNERS)
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    return world.failure().id


def numbers(world):
    return [bug["id"] for bug in world.person.bugs()]


@pytest.fixture
@set_up_once
def failure(world):
    return regress(world)


@pytest.mark.parametrize("ci_goes_on", [True, False])
def test_a_pass_after_the_first_bad_build_is_said_to_be_in_another_stream(world, ci_goes_on):
    world.configure(owners=OWNERS)
    world.arrives(ci(2), bad())
    world.arrives(nightly(3), good())
    world.arrives(nightly(4), bad())
    if ci_goes_on:
        world.arrives(ci(5), bad())

    text = world.person.description(file_bug(world.service, QE, world.failure().id).bug)

    assert f"First bad build: {ci(2)}" in text
    assert f"later, with {nightly(4)}. In that stream it passed in {nightly(3)}" in text


def test_the_bug_is_complete_linked_and_verified_in_its_time(world, failure):
    filed = world.run("bug", "file", failure, "--format", "json").json["bug"]

    bug, text = world.person.bug(filed), world.person.description(filed)
    assert {name: bug[name] for name in ("component", "version", "target_milestone")} == {
        "component": "Samples",
        "version": "4.3.0",
        "target_milestone": "4.3.0",
    }
    assert bug["keywords"] == ["Regression"]
    assert bug["summary"] == f"{WIDGETS} fails the explain check in 4.3"
    assert f"First bad build: {nightly(2)}" in text
    assert f"Last good build: {nightly(1)}" in text
    assert world.failure().findings[0].message in text.partition("Actual results:")[2]
    assert "$ crdtrack check " in text.partition("Steps to Reproduce:")[2]
    assert world.failure().bugs == [filed]
    world.person.update(filed, status="ON_QA")
    assert world.arrives(nightly(3), good()).verified == [filed]


def test_nothing_is_filed_unasked_by_default(world, failure):
    world.sync()

    assert numbers(world) == []


def test_the_schedule_files_once_for_a_regression_and_not_for_the_baseline(world):
    world.configure(owners=OWNERS)
    world.configure_bugzilla(actions=FILING)
    world.arrives(nightly(1), good(), bad(name=GADGETS))
    assert numbers(world) == []

    tally = world.arrives(nightly(2), bad(), bad(name=GADGETS))
    world.arrives(ci(3), bad(), bad(name=GADGETS))
    world.arrives(nightly(4), bad(1), bad(name=GADGETS))

    assert tally.filed == numbers(world) == world.failure().bugs == [1]


def test_an_old_failure_is_filed_on_request_without_the_regression_keyword(world):
    world.arrives(nightly(1), bad())

    filed = file_bug(world.service, QE, world.failure().id, component="OLM").bug

    assert (world.person.bug(filed)["component"], world.person.bug(filed)["keywords"]) == (
        "OLM",
        [],
    )


@pytest.mark.parametrize("fault", ["drop_next_put", "drop_next_put_reply"])
def test_a_lost_request_or_reply_yields_one_bug(world, failure, fault):
    getattr(world.proxy, fault)()
    with pytest.raises(Unreachable, match="stays queued"):
        file_bug(world.service, QE, failure)

    assert world.sync().filed == numbers(world) == world.failure().bugs == [1]


def test_a_bug_whose_reply_was_lost_is_adopted_although_it_was_closed_and_fixed(world, failure):
    world.proxy.drop_next_put_reply()
    world.run("bug", "file", failure)
    world.person.close(1, "CURRENTRELEASE")

    world.arrives(nightly(3), good())

    assert numbers(world) == world.failure().bugs == [1]


def test_people_and_schedules_at_once_file_one_bug(world, failure):
    world.configure_bugzilla(actions=FILING)

    def ask_or_sync(turn):
        try:
            file_bug(world.service, QE, failure) if turn % 2 else world.sync()
        except Conflict:
            return

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask_or_sync, range(4)))

    assert numbers(world) == [1]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"status": "NEW"}, "it has bug 1"),
        ({"status": "NEW", "target": "---"}, "it has bug 1"),
        ({"status": "VERIFIED"}, "it has bug 1"),
        ({"status": "CLOSED", "resolution": "ERRATA"}, "it has bug 1"),
        ({"status": "CLOSED", "resolution": "WONTFIX"}, "closed without a fix"),
        ({"status": "CLOSED", "resolution": "NOTABUG"}, "closed without a fix"),
    ],
)
def test_a_failure_that_has_a_bug_gets_no_second(world, failure, fields, cause):
    world.wait(minutes=1)
    world.linked_bug(**fields)
    world.configure_bugzilla(actions=FILING)

    world.sync()

    with pytest.raises(Conflict, match=cause):
        file_bug(world.service, QE, failure)
    assert numbers(world) == [1]


def test_a_bug_that_someone_links_in_bugzilla_during_an_outage_withdraws_ours(world, failure):
    world.proxy.drop_next_put()
    world.run("bug", "file", failure)
    theirs = world.person.file("explain is empty", whiteboard=f"crdtrack:{WIDGETS}/explain")

    world.sync()

    assert numbers(world) == world.failure().bugs == [theirs]


def test_a_failure_that_is_fixed_during_an_outage_is_not_filed(world, failure):
    world.proxy.drop_next_put()
    world.run("bug", "file", failure)

    world.arrives(nightly(3), good())

    assert numbers(world) == []


def test_our_bug_closed_as_a_duplicate_leaves_the_failure_to_the_survivor(world, failure):
    world.configure_bugzilla(actions=FILING)
    (ours,) = world.sync().filed
    middle, survivor = world.person.file("the same"), world.person.file("the same, first")
    world.person.mark_duplicate(ours, of=middle)
    world.person.mark_duplicate(middle, of=survivor)
    world.person.update(survivor, status="ON_QA")

    assert world.sync().filed == []
    assert world.arrives(nightly(3), good()).verified == [survivor]


def test_a_fault_that_returns_gets_a_new_bug_which_points_to_the_closed_one(world, failure):
    world.configure_bugzilla(actions=FILING)
    (old,) = world.sync().filed
    world.arrives(nightly(3), good(1))
    world.person.close(old, "ERRATA")
    comments = world.person.comments(old)
    world.wait(days=1)

    (new,) = world.arrives(nightly(4), bad(1)).filed

    assert f"fixed before, under bug {old}" in world.person.description(new)
    assert (world.status(old), world.person.comments(old)) == ("CLOSED", comments)
    assert world.sync().filed == []


def test_what_was_declined_in_one_release_is_filed_for_the_next_only_on_request(world, failure):
    world.linked_bug(status="CLOSED", resolution="WONTFIX", target="4.2.0")
    world.configure_bugzilla(actions=FILING)

    assert world.sync().filed == []
    assert file_bug(world.service, QE, failure).bug == 2


def test_with_writing_off_the_bug_is_shown_in_full_and_can_be_approved(world, failure):
    world.configure_bugzilla(write=False, actions=FILING)
    world.sync()

    shown, plans = world.run("bug", "file", failure), world.run("plan", "list")

    assert (shown.status, numbers(world)) == (1, [])
    assert "Expected results:" in shown.stdout
    assert "Expected results:" in plans.stdout
    assert world.run("plan", "approve", f"file-{failure}").status == 0
    assert numbers(world) == world.failure().bugs == [1]


def test_the_cap_keeps_a_mistake_from_filing_many_bugs_in_one_run(world):
    names = [f"{letter}s.example.com" for letter in "abcde"]
    world.configure(owners=OWNERS)
    world.configure_bugzilla(actions=FILING, max_writes=2)
    world.arrives(nightly(1), *(good(name=name) for name in names))

    tally = world.arrives(nightly(2), *(bad(name=name) for name in names))

    assert (tally.filed, tally.held_back) == ([1, 2], 3)


def test_bugs_are_filed_in_the_allowed_components_only(world, failure):
    world.configure_bugzilla(actions=FILING, components=["OLM"])

    assert world.sync().filed == []
    assert (
        "Samples" in world.run("plan", "list", "--format", "json").json["filings"][0]["objection"]
    )
    assert (world.run("plan", "approve", f"file-{failure}").status, numbers(world)) == (2, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [((), "`owners` names no component"), (("--component", "Sample"), "did you mean Samples")],
)
def test_a_missing_or_wrong_component_is_named(world, failure, options, message):
    world.configure(owners={})

    result = world.run("bug", "file", failure, *options)

    assert (result.status, numbers(world)) == (2, [])
    assert message in result.stderr


def test_a_viewer_files_nothing(world, failure):
    with pytest.raises(Forbidden):
        file_bug(world.service, Actor("viewer", Role.VIEWER), failure)


def test_a_release_that_has_shipped_is_targeted_by_its_z_stream(tmp_path):
    product = {"OpenShift Container Platform": ["4.3.z"]}
    with running_world(tmp_path, products=product) as world:
        stable = stream("stable", name="stable", layout={"path": "images", "tags": "4.3.?"})
        world.configure(streams=[stream("nightly"), stable])
        world.publish("4.3.0", good())
        failure = regress(world)

        filed = file_bug(world.service, QE, failure).bug

        assert world.person.bug(filed)["target_milestone"] == "4.3.z"


def test_on_red_hats_bugzilla_it_has_a_target_release_and_a_sub_component(tmp_path):
    with running_world(tmp_path, red_hat=True, components=["Networking"]) as world:
        world.configure_bugzilla(flavour="redhat", release_field="target_release")
        failure = regress(world)

        filed = file_bug(
            world.service, QE, failure, component="Networking", sub_component="ovn-kubernetes"
        ).bug

        bug = Person(world.proxy.url, red_hat=True).bug(filed)
        assert bug["target_release"] == ["4.3.0"]
        assert bug["sub_components"] == {"Networking": ["ovn-kubernetes"]}


def test_a_release_that_bugzilla_lacks_is_named(world):
    world.configure(owners=OWNERS, streams=[stream("nightly", "4.10")])
    world.arrives(build_name("nightly", 1, "4.10"), bad())

    result = world.run("bug", "file", world.failure(release="4.10").id)

    assert (result.status, numbers(world)) == (2, [])
    assert "has no version for 4.10" in result.stderr


def test_a_nightly_that_only_lacks_the_fix_gets_no_second_bug(world):
    world.configure(owners=OWNERS)
    world.configure_bugzilla(actions=FILING)
    world.publish(ci(1), good())
    world.arrives(nightly(1), good())
    (bug,) = world.arrives(ci(2), bad()).filed
    world.wait(minutes=5)
    world.arrives(nightly(3), bad())
    world.arrives(ci(4), good(1))
    world.person.close(bug, "CURRENTRELEASE")

    assert world.sync().filed == []


def test_how_a_restricted_bug_was_closed_is_told_to_nobody(world, failure):
    old = world.linked_bug(status="CLOSED", resolution="WONTFIX", cc=["bot@example.com"])
    world.person.restrict(old)
    with pytest.raises(Conflict, match=f"it has bug {old}$"):
        file_bug(world.service, Actor("qe", Role.QE), failure)
    world.person.close(old, "ERRATA")
    world.arrives(nightly(3), good())
    world.wait(minutes=5)
    world.arrives(nightly(4), bad())

    new = file_bug(world.service, QE, failure).bug

    assert "fixed before" not in world.person.description(new)

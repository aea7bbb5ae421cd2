"""Whole stories with the bugs in Jira, and with one product in each tracker."""

import pytest

from crdtrack.backports.actions import create_clone
from crdtrack.model.errors import Conflict
from tests.support.jira_world import jira_section, running_jira, world_on
from tests.support.set_up_costs import variants
from tests.support.world import GADGETS, QE, WIDGETS, bad, build_name, good, nightly, stream

ADVISORY = "RHBA-2026:1234"


@pytest.fixture(params=variants("jira-cloud", "jira-data-center"))
def on_jira(request, tmp_path):
    with world_on(request.param, tmp_path, projects={"ELSEWHERE": ["1.0.0"]}) as world:
        yield world


def answer(world, *command):
    done = world.run(*command, "--format", "json")
    assert done.status in (0, 1), done.stderr
    return done.json


def test_a_regression_is_filed_verified_backported_and_shipped(on_jira):
    world, jira, person = on_jira, on_jira.jira, on_jira.person
    world.configure(
        streams=[stream("nightly", "4.21"), stream("nightly", "4.22")],
        owners={"example.com": {"component": "Samples"}},
    )
    world.configure_jira(actions=["verify", "file"])

    def arrives(release, day, crd):
        world.wait(minutes=20)
        world.publish(build_name("nightly", day, release), crd)
        return world.sync()

    def states():
        releases = answer(world, "backports", bug)["releases"]
        return {name: (each["state"], each["bugs"]) for name, each in releases.items()}

    world.publish(build_name("nightly", 1, "4.21"), bad())
    arrives("4.22", 1, good())

    # The reply to the filing is lost, and for a minute no search shows the bug.
    jira.search_lag = 60
    jira.lose_reply(on="POST /issue$")
    arrives("4.22", 2, bad())
    world.sync()
    world.wait(minutes=20)
    assert world.sync().problems == []
    (bug,) = person.search("project = OCPBUGS")
    assert (person.bug(bug)["component"], world.failure(release="4.22").bugs) == ("Samples", [bug])

    # The comment arrives, and its transition meets another update.
    person.update(bug, status="ON_QA", target="4.22.0")
    jira.conflict()
    arrives("4.22", 3, good(1))
    world.wait(minutes=20)
    world.sync()
    assert (world.status(bug), len(person.comments(bug))) == ("Verified", 1)
    assert [each["bug"] for each in world.sent("bug.verified")] == [bug]
    assert states() == {"4.21": ("missing", []), "4.22": ("verified", [bug])}

    # OpenShift's bot is slow with its clone, which meanwhile has the target of its original.
    backport = jira.half_clone(bug)
    world.wait(minutes=2)
    assert world.sync().problems == []
    person.link("Cloners", backport, bug)
    person.link("Blocks", bug, backport)
    person.update(backport, target="4.21.z", status="ON_QA")
    world.run("advisory", "create", ADVISORY, "--release", "4.21", "--bug", backport)
    assert world.run("advisory", "status", ADVISORY).status == 1

    assert arrives("4.21", 4, good(1)).verified == [backport]
    assert world.run("advisory", "status", ADVISORY).status == 0

    person.update(backport, status="Closed", resolution="Done-Errata")
    world.wait(minutes=2)
    world.sync()
    assert states() == {"4.21": ("shipped", [backport]), "4.22": ("verified", [bug])}


def test_a_bug_that_a_label_verified_blocks_its_advisory_while_its_check_fails(on_jira):
    world, person = on_jira, on_jira.person
    world.arrives(nightly(1), bad())
    bug = world.linked_bug(status="MODIFIED")
    world.advisory(bug)
    person.update(bug, status="Verified")

    world.arrives(nightly(2), bad(1))

    assert (world.status(bug), world.readiness().readiness) == ("Verified", "blocked")
    world.jira.expired = True
    assert world.sync().problems
    assert world.readiness().readiness != "ready"
    world.jira.expired = False
    world.arrives(nightly(3), good())
    assert world.readiness().readiness == "ready"


def test_each_product_is_served_by_its_own_tracker_also_while_the_other_is_down(world):
    with running_jira(clock=world.now, projects={"CNV": ["2.4.0"]}) as jira:
        world.configure(
            streams=[stream("nightly"), stream("nightly", "2.4", product="cnv")],
            jira=jira_section(jira, project="CNV", products={"cnv": "CNV"}),
            bugzilla=world.settings["bugzilla"]
            | {"products": {"openshift": "OpenShift Container Platform"}},
        )
        world.publish(build_name("nightly", 1, "2.4"), bad(name=GADGETS))
        world.arrives(nightly(1), bad())
        number = world.linked_bug()
        label = f"crdtrack:{GADGETS}/explain"
        key = jira.person.file(
            "Empty", project="CNV", target="2.4.0", status="ON_QA", labels=[label]
        )
        world.sync()
        assert {each["id"] for each in answer(world, "queue")["bugs"]} == {number, key}

        world.proxy.answer_503()
        world.publish(build_name("nightly", 2, "2.4"), good(name=GADGETS))
        world.publish(nightly(2), good())
        assert world.sync().verified == [key]

        world.proxy.heal()
        jira.expired = True
        world.wait(minutes=10)
        assert world.sync().verified == [number]

        assert (world.status(number), jira.person.bug(key)["status"]) == ("VERIFIED", "Verified")
        assert [(each["bug"], each["url"]) for each in world.sent("bug.verified")] == [
            (key, f"{jira.url}/browse/{key}"),
            (number, f"{world.proxy.url}/show_bug.cgi?id={number}"),
        ]
        assert WIDGETS not in jira.person.comments(key)[0]


def test_the_old_bugs_of_a_product_that_moved_to_jira_still_count(world):
    world.arrives(nightly(1), bad())
    old = world.linked_bug()
    with running_jira(clock=world.now) as jira:
        world.configure(jira=jira_section(jira))
        assert "name a product in `jira.products`" in world.run("doctor").stdout
        world.configure(jira=jira_section(jira, products={"openshift": "OCPBUGS"}))
        new = world.person.file("Not ours any more", status="ON_QA")
        world.advisory(old, jira.person.file("Another fault", status="Verified"))

        assert world.arrives(nightly(2), good()).verified == [old]
        assert world.readiness().readiness == "ready"
        assert new not in {each["id"] for each in answer(world, "queue")["bugs"]}

        world.person.update(old, status="ASSIGNED")
        assert world.readiness().readiness == "blocked"

        world.person.update(old, status="VERIFIED")
        world.configure(streams=[stream("nightly"), stream("nightly", "4.4")])
        world.arrives(build_name("nightly", 3, "4.4"), bad())
        assert "next_release_not_verified" in {each.type for each in world.readiness().reasons}
        with pytest.raises(Conflict, match="now in Jira"):
            create_clone(world.service, QE, old, "4.4")

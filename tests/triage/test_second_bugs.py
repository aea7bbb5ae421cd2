"""One fault gets one bug, wherever that has moved and however many checks the fault fails."""

import json

import pytest

from crdtrack.demo.bugzilla import site
from tests.support.jira_world import TRACKERS, world_on
from tests.support.set_up_costs import variants
from tests.support.world import GADGETS, bad, good, nightly, running_world, stream

OWNERS = {"example.com": {"component": "samples"}}


def test_a_bug_whose_reply_was_lost_is_found_in_another_product(tmp_path):
    with running_world(tmp_path, products={"Other": ["1.0"]}) as world:
        world.configure(owners=OWNERS)
        world.arrives(nightly(1), bad())
        world.proxy.drop_next_put_reply()
        world.run("bug", "file", world.failure().id)
        place = {"component": site.GENERAL_COMPONENT, "version": "1.0", "target_milestone": "1.0"}
        world.person.update(1, product="Other", **place)

        assert world.sync().filed == [1]


def time_out_a_filing(world):
    """Returns a function that makes the request arrive after all, and gives the new bug."""
    on_jira = hasattr(world, "jira")
    if on_jira:
        world.jira.drop_request(on="POST /issue$")
    else:
        world.proxy.drop_next_put()
    assert world.run("bug", "file", world.failure().id).status == 2
    if on_jira:
        body = world.jira.calls[-1].body
        return lambda: world.person.send("POST", "issue", body)["key"]
    call = world.proxy.calls[-1]
    return lambda: json.loads(world.proxy.answer_directly(call).body)["id"]


@pytest.mark.parametrize("tracker", ["bugzilla", *variants("jira-cloud", "jira-data-center")])
def test_a_second_bug_from_a_late_request_is_told_so_once(tmp_path, tracker):
    with world_on(tracker, tmp_path) as world:
        world.configure(owners={"example.com": {"component": "OLM"}})
        world.arrives(nightly(1), bad())
        arrive = time_out_a_filing(world)
        world.wait(minutes=11)
        (kept,) = world.sync().filed
        clone = world.person.clone(kept, target="4.2.0")

        second = arrive()
        assert world.sync().problems == world.sync().problems == []

        (comment,) = world.person.comments(second)
        assert f"had filed bug {kept}" in comment
        assert world.person.comments(kept) == world.person.comments(clone) == []
        assert "write.doubled" in world.run("audit", "--bug", second).stdout


@pytest.mark.parametrize("tracker", TRACKERS[:2])
def test_a_bug_that_arrives_after_its_filing_was_cancelled_is_told_so(tmp_path, tracker):
    with world_on(tracker, tmp_path) as world:
        world.configure(owners={"example.com": {"component": "OLM"}})
        world.arrives(nightly(1), bad())
        arrive = time_out_a_filing(world)
        world.wait(minutes=11)
        world.run("bug", "file", world.failure().id, "--cancel")
        world.sync()

        late = arrive()
        assert world.sync().problems == []

        (comment,) = world.person.comments(late)
        assert "no longer called for" in comment


def test_a_lost_crd_gets_one_bug_with_against(world):
    world.publish("4.2.0", good(), good(name=GADGETS))
    against = stream("nightly", against=f"oci:{world.layout}:4.2.0")
    world.configure(owners=OWNERS, streams=[against])
    world.configure_bugzilla(actions=["file"])
    world.arrives(nightly(1), good(), good(name=GADGETS))

    assert world.arrives(nightly(2), good(name=GADGETS)).filed == [1]
    assert world.failure(check="presence").bugs == [1]

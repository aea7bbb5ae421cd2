"""One fault gets one bug, wherever that has moved and however many checks the fault fails."""

from crdtrack.demo.bugzilla import site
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


def test_a_lost_crd_gets_one_bug_with_against(world):
    world.publish("4.2.0", good(), good(name=GADGETS))
    against = stream("nightly", against=f"oci:{world.layout}:4.2.0")
    world.configure(owners=OWNERS, streams=[against])
    world.configure_bugzilla(actions=["file"])
    world.arrives(nightly(1), good(), good(name=GADGETS))

    assert world.arrives(nightly(2), good(name=GADGETS)).filed == [1]
    assert world.failure(check="presence").bugs == [1]

"""What becomes of the links of a restricted duplicate."""

import pytest

from crdtrack.verification.actions import link_bug
from tests.support.families import origins
from tests.support.reuse import set_up_once
from tests.support.world import GADGETS, QE, bad, good, nightly


@pytest.fixture
@set_up_once
def bugs(world):
    """The survivor's own check is fixed. That of the duplicate-to-be still fails."""
    world.publish(nightly(1), bad(), bad(name=GADGETS))
    world.arrives(nightly(2), good(), bad(name=GADGETS))
    return world.linked_bug(status="ASSIGNED"), world.linked_bug(GADGETS, status="ASSIGNED")


def test_hiding_a_duplicate_does_not_verify_its_survivor(world, bugs):
    survivor, other = bugs
    world.person.mark_duplicate(other, of=survivor)
    world.sync()

    world.person.restrict(other)
    world.person.update(survivor, status="ON_QA")
    world.sync()
    world.sync()

    assert world.status(survivor) == "ON_QA"
    assert ("duplicate", other) in origins(world, survivor)


def test_a_withheld_link_holds_up_its_heir_until_someone_links_that(world, bugs):
    survivor, other = bugs
    world.person.update(other, cc=["bot@example.com"])
    world.person.restrict(other)
    world.person.mark_duplicate(other, of=survivor)
    world.person.update(survivor, status="ON_QA")
    world.sync()
    assert (world.status(survivor), origins(world, survivor)) == ("ON_QA", [("person", None)])

    world.person.update(survivor, status="VERIFIED")
    world.advisory(survivor)
    (reason,) = world.readiness().reasons
    assert (reason.type, reason.evidence.related_bug) == ("link_withheld", other)
    assert GADGETS not in repr(reason)

    link_bug(world.service, QE, survivor, GADGETS, "explain")
    assert [each.type for each in world.readiness().reasons] == ["linked_check_fails"]

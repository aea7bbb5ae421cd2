"""A CRD's result in a stream follows its neighbours, though its own content is stored once."""

from crdtrack.checks.catalog import CHECKS
from crdtrack.history.jobs import judging
from tests.checks.serving.building import named
from tests.support.world import GADGETS, WIDGETS, nightly

WIDGET = named("widgets", "Widget", shortNames=["wg"])
PEACEFUL, RIVAL = (named("gadgets", "Gadget", shortNames=[name]) for name in ("gd", "wg"))


def states(world):
    return [world.failure(crd, "serving").state for crd in (WIDGETS, GADGETS)]


def test_an_unchanged_crd_fails_and_is_fixed_as_its_neighbour_changes(world):
    world.arrives(nightly(1), WIDGET, PEACEFUL)
    assert not world.failures()

    judging._known_claims.clear()  # As after a restart.
    world.arrives(nightly(2), WIDGET, RIVAL)
    assert states(world) == ["open", "open"]
    bug = world.linked_bug(WIDGETS, "serving")

    world.arrives(nightly(3), WIDGET, PEACEFUL)
    assert (states(world), world.status(bug)) == (["fixed", "fixed"], "VERIFIED")


def test_a_clash_is_not_fixed_by_moving_to_another_neighbour(world):
    world.arrives(nightly(1), WIDGET, RIVAL)
    bug = world.linked_bug(WIDGETS, "serving")

    world.arrives(nightly(2), WIDGET, PEACEFUL, named("wedges", "Wedge", shortNames=["wg"]))

    assert (states(world), world.status(bug)) == (["open", "fixed"], "ON_QA")


def test_a_release_that_brings_the_check_finds_old_clashes_and_announces_nothing(
    world, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.delitem(CHECKS, "serving")
        world.arrives(nightly(1), WIDGET, PEACEFUL)
        world.arrives(nightly(2), WIDGET, RIVAL)
    before = len(world.sent())

    world.sync()

    assert (states(world), len(world.sent())) == (["open", "open"], before)

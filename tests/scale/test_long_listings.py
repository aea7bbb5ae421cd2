from crdtrack.history.jobs import polling
from tests.support.world import bad, good, nightly


def test_only_the_newest_nightlies_are_watched_for_a_tag_that_moves(world, monkeypatch):
    monkeypatch.setattr(polling, "NEWEST_LOCATED_AGAIN", 1)
    world.publish(nightly(1), good())
    world.arrives(nightly(2), good())

    world.publish(nightly(1), bad())

    assert world.arrives(nightly(2), bad()).scanned == [nightly(2)]

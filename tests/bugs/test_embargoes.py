"""A bug that is hidden from crdtrack is hidden from its readers by the next sync."""

import pytest

from crdtrack.bugs.jobs import mirror as mirroring
from crdtrack.bugs.jobs.mirror import mirror
from crdtrack.bugs.views import list_bugs
from crdtrack.demo.bugzilla import site
from crdtrack.model.people import ANONYMOUS
from crdtrack.triage.views import show_queue
from tests.support.world import WIDGETS, bad, nightly, running_world

TOKEN = f"crdtrack:{WIDGETS}/explain"


@pytest.fixture(autouse=True)
def _no_reading_in_turn(monkeypatch):
    """With so few bugs, that would reach them all."""
    monkeypatch.setattr(mirroring, "SWEPT_PER_RUN", 0)


def readable(world):
    bugs = list_bugs(world.service, ANONYMOUS).bugs + show_queue(world.service, ANONYMOUS).bugs
    return {bug.id for bug in bugs if bug.summary}


def requests_to_mirror(world):
    world.wait(minutes=1)
    world.proxy.calls.clear()
    mirror(world.service)
    return len(world.proxy.calls)


@pytest.mark.parametrize(("page", "most"), [(5, 26), (10_000, 9)])
def test_no_summary_outlasts_the_first_sync(world, monkeypatch, page, most):
    monkeypatch.setattr(site, "SEARCH_CAP", page)
    kinds = [{"whiteboard": TOKEN}, {"status": "ON_QA"}, {}]
    bugs = [world.person.file("secret", **kinds[number % 3]) for number in range(70)]
    hidden = {bugs[0], bugs[31], bugs[32], bugs[-1]}
    requests_to_mirror(world), requests_to_mirror(world)
    before = readable(world)
    assert (len(before), requests_to_mirror(world)) == (47, 5)

    for bug in hidden:
        world.person.restrict(bug)

    assert requests_to_mirror(world) <= most
    assert readable(world) == before - hidden
    assert requests_to_mirror(world) == 5


def test_a_new_bug_does_not_make_up_for_a_hidden_one(world):
    first, hidden, last = (world.person.file("secret", whiteboard=TOKEN) for _ in range(3))
    mirror(world.service)
    world.person.restrict(hidden)
    new = world.person.file("secret", whiteboard=TOKEN)

    mirror(world.service)

    assert readable(world) == {first, last, new}


def test_a_sync_that_breaks_off_leaves_the_hidden_bug_for_the_next(world):
    kept, hidden = (world.person.file("secret", whiteboard=TOKEN) for _ in range(2))
    mirror(world.service)
    world.person.restrict(hidden)
    world.proxy.replace_replies(lambda reply: reply if reply.status == 200 else None)
    assert world.sync().problems
    world.proxy.heal()

    mirror(world.service)

    assert readable(world) == {kept}


@pytest.mark.parametrize("still_readable", [{}, {"cc": ["bot@example.com"]}])
def test_a_bug_of_another_product_is_hidden_as_soon(tmp_path, still_readable):
    with running_world(tmp_path, products={"Other": ["4.3.0"]}) as world:
        world.arrives(nightly(1), bad())
        bug = world.linked_bug(product="Other", target="4.3.0", **still_readable)
        world.sync()
        assert readable(world) == {bug}
        world.person.restrict(bug)

        world.sync()

        assert readable(world) == set()

"""A database that went back in time, or that meets another Bugzilla."""

from datetime import timedelta

from crdtrack.bugs.policy.links import token_for
from crdtrack.model.bugs import Link
from tests.support.standin import Person, StandIn
from tests.support.world import WIDGETS, bad, good, nightly


def restored(world):
    assert world.run("db", "restore", world.folder / "backup", "--replace").status == 0
    assert world.run("db", "confirm").status == 0
    tally = world.sync()
    assert (tally.problems, tally.verified) == ([], [])


def test_a_restored_database_does_not_verify_again_what_a_person_moved_back(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.run("db", "backup", world.folder / "backup")
    assert world.arrives(nightly(2), good()).verified == [bug]
    world.person.update(bug, status="ON_QA")

    restored(world)
    world.sync()

    assert (world.status(bug), len(world.person.comments(bug))) == ("ON_QA", 1)
    assert list(world.unmet(bug)) == ["changed_since_overruled"]


def test_a_restored_database_does_not_own_up_twice_to_a_change_that_it_overwrote(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.run("db", "backup", world.folder / "backup")
    world.proxy.before_next_put(lambda: world.person.update(bug, status="ASSIGNED"))
    world.arrives(nightly(2), good())
    world.person.update(bug, status="ON_QA")

    restored(world)

    assert (world.status(bug), len(world.person.comments(bug))) == ("ON_QA", 2)


def test_a_restored_database_adopts_the_bug_that_it_had_filed(world):
    world.configure(owners={WIDGETS: {"component": "OLM"}})
    world.configure_bugzilla(actions=["file"])
    world.arrives(nightly(1), good())
    world.run("db", "backup", world.folder / "backup")
    filed = world.arrives(nightly(2), bad()).filed

    restored(world)

    assert [bug["id"] for bug in world.person.bugs()] == filed == world.failure().bugs


def test_links_do_not_carry_over_to_another_bugzillas_bugs(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.publish(nightly(2), good())
    with StandIn(clock=lambda: world.now() - timedelta(days=1)) as other:
        person = Person(other.url)
        assert person.file("The installer crashes", status="ON_QA") == bug
        world.configure_bugzilla(url=other.url)

        problems = world.sync().problems

        assert "database of its own" in world.run("doctor").stdout
        assert person.bug(bug)["status"] == "ON_QA"
    assert "another Bugzilla needs a database of its own" in problems[0]


def test_nor_to_a_bug_that_another_bugzilla_files_later(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.wait(hours=1)
    with StandIn(clock=world.now) as other:
        person = Person(other.url)
        world.configure_bugzilla(url=other.url)
        world.arrives(nightly(2), good())
        assert person.file("The installer crashes", status="ON_QA") == bug

        assert world.sync().problems
        assert person.bug(bug)["status"] == "ON_QA"

        assert world.run("bug", "unlink", bug, "--crd", WIDGETS, "--check", "explain").status == 0
        assert world.sync().problems == []


def test_a_whiteboard_read_from_the_wrong_bugzilla_does_not_stop_the_right_one(world):
    world.arrives(nightly(1), bad())
    with StandIn(clock=lambda: world.now() - timedelta(days=1)) as other:
        stray = Person(other.url).file("A trial", whiteboard=token_for(Link(0, WIDGETS, "explain")))
        world.configure_bugzilla(url=other.url)
        world.sync()
    assert world.failure().bugs == [stray]
    world.configure_bugzilla(url=world.proxy.url)
    assert world.person.file("The installer crashes") == stray

    assert (world.sync().problems, world.failure().bugs) == ([], [])

"""Exactly once on a tracker whose searches lag, and whose updates take two calls."""

from datetime import timedelta

import pytest

from crdtrack.model.bugs import HalfDone, Receipt
from crdtrack.model.errors import Refused, Unreachable
from crdtrack.trackers.bugzilla.site import BugzillaSite
from crdtrack.trackers.bugzilla.tracker import BugzillaTracker
from crdtrack.verification.actions import link_bug
from tests.support.world import GADGETS, QE, WIDGETS, bad, good, nightly

LAG = timedelta(minutes=10)


class Quirks:
    """What outlasts a connection. Each of `before_move` and `after_create` runs once."""

    def __init__(self):
        self.before_move, self.after_create = [], []
        self.moved = {}  # By marker: the receipt, and how many moves the bug then had.
        self.late_move = None


class SlowTracker(BugzillaTracker):
    search_lag = LAG

    def __init__(self, url, quirks):
        super().__init__(url, "bot")
        self.quirks = quirks

    def update(self, bug_id, /, *, status, comment, private=False, resume=False, **fields):
        marker, update = comment.splitlines()[-1], super().update
        if not resume:
            update(bug_id, status=None, comment=comment, private=private)
            if status is None:
                return Receipt(None)
            self.quirks.moved[marker] = None

        def move():
            receipt = update(bug_id, status=status, comment="", **fields)
            self.quirks.moved[marker] = self.quirks.moved[marker] or (
                receipt,
                len(self.moves(bug_id)),
            )
            return self.quirks.moved[marker][0]

        self.quirks.late_move = move
        if self.quirks.before_move:
            self.quirks.before_move.pop(0)()
        return move()

    def find_updates(self, bug_id, /, marker):
        copies = super().find_updates(bug_id, marker)
        if marker not in self.quirks.moved:
            return [Receipt(None) for _ in copies]
        if self.quirks.moved[marker] is None:
            return [HalfDone()]
        receipt, moves = self.quirks.moved[marker]
        return [Receipt(receipt.previous_status, moved_since=len(self.moves(bug_id)) > moves)]

    def create(self, bug, /):
        bug_id = super().create(bug)
        if self.quirks.after_create:
            self.quirks.after_create.pop(0)()
        return bug_id

    def search(self, query, /):
        return list(filter(self._is_indexed, super().search(query)))

    def find_created(self, product, /, marker, since=None):
        found = super().find_created(product, marker, since)
        return found if found and self._is_indexed(self.read_bug(found)) else None

    def _is_indexed(self, bug):
        return bug.changed_at <= self.clock() - LAG


def time_out():
    raise Unreachable("timed out")


def refuse():
    raise Refused("no such transition")


@pytest.fixture
def quirks(monkeypatch):
    quirks = Quirks()
    monkeypatch.setattr(BugzillaSite, "connect", lambda site, _: SlowTracker(site.url, quirks))
    return quirks


@pytest.fixture
def bug(world, quirks):
    """ON_QA and linked, with its fix published but not yet scanned."""
    world.arrives(nightly(1), bad(), bad(name=GADGETS))
    bug = world.linked_bug()
    world.publish(nightly(2), good(), bad(name=GADGETS))
    return bug


def outcome(world, bug):
    return world.status(bug), len(world.person.comments(bug)), len(world.sent("bug.verified"))


def interrupt(world, quirks, bug, fault=time_out):
    quirks.before_move.append(fault)
    assert len(world.sync().problems) == 1
    assert outcome(world, bug) == ("ON_QA", 1, 0)


@pytest.mark.parametrize("fault", [time_out, refuse])
def test_an_update_that_stopped_after_its_comment_is_finished(world, quirks, bug, fault):
    interrupt(world, quirks, bug, fault)

    assert world.sync().verified == [bug]

    assert outcome(world, bug) == ("VERIFIED", 1, 1)


def test_it_is_not_finished_over_a_person_and_can_be_made_again_later(world, quirks, bug):
    interrupt(world, quirks, bug)
    world.person.update(bug, status="ASSIGNED")

    assert world.sync().problems == []
    assert outcome(world, bug) == ("ASSIGNED", 2, 0)
    assert "did not change the status" in str(world.person.comments(bug)[-1])

    world.person.update(bug, status="ON_QA")
    world.wait(minutes=11)
    world.sync()
    assert outcome(world, bug) == ("VERIFIED", 3, 1)


def test_it_is_not_finished_once_its_grounds_are_gone(world, quirks, bug):
    interrupt(world, quirks, bug)
    link_bug(world.service, QE, bug, GADGETS, "explain", "")

    assert world.sync().problems == []

    assert outcome(world, bug) == ("ON_QA", 2, 0)


def test_a_move_that_lands_after_it_was_given_up_is_put_right(world, quirks, bug):
    interrupt(world, quirks, bug)
    world.person.update(bug, status="ASSIGNED")
    world.sync()

    quirks.late_move()
    world.wait(minutes=11)
    world.sync()

    assert (world.status(bug), world.sent("bug.verified")) == ("ASSIGNED", [])


def test_a_correction_that_stopped_after_its_comment_is_finished(world, quirks, bug):
    quirks.before_move += [lambda: world.person.update(bug, status="ASSIGNED"), time_out]
    world.sync()
    assert outcome(world, bug) == ("VERIFIED", 2, 0)

    world.sync()

    assert outcome(world, bug) == ("ASSIGNED", 2, 0)


def test_a_bug_that_no_search_shows_yet_is_not_filed_again(world, quirks):
    world.configure(owners={WIDGETS: {"component": "Samples"}})
    world.configure_bugzilla(actions=["file"])
    world.arrives(nightly(1), good())
    world.publish(nightly(2), bad())
    quirks.after_create.append(time_out)
    world.sync()

    assert "no search shows yet" in str(world.sync().problems)
    world.wait(minutes=11)
    assert world.sync().problems == []

    (filed,) = world.person.bugs()
    assert world.failure().bugs == [filed["id"]]


def test_the_mirror_gets_a_change_that_searches_show_late(world, quirks):
    world.arrives(nightly(1), bad())
    bug = world.person.file("oc explain is empty", whiteboard=f"crdtrack:{WIDGETS}/explain")
    world.wait(minutes=5)
    world.sync()
    assert world.failure().bugs == []

    world.wait(minutes=6)
    world.sync()

    assert world.failure().bugs == [bug]

"""What people did since the last sync counts, and what they already know is not told again."""

import pytest

from crdtrack.advisories.actions.advisories import edit_advisory
from crdtrack.model.errors import Forbidden
from crdtrack.model.people import SERVICE
from tests.support.world import GADGETS, QE, bad, build_name, good, nightly, stream, untyped


def duplicate_of(world, status):
    """A bug whose own link passes, and that has just gained a duplicate whose link fails."""
    world.publish(nightly(1), bad(), bad(name=GADGETS))
    world.arrives(nightly(2), good(), bad(name=GADGETS))
    survivor, other = world.linked_bug(status=status), world.linked_bug(GADGETS, status="NEW")
    world.advisory(survivor)
    world.person.mark_duplicate(other, of=survivor)
    return survivor


def test_a_new_duplicates_link_holds_back_bug_verify(world):
    survivor = duplicate_of(world, "ON_QA")

    assert (world.run("bug", "verify", survivor).status, world.status(survivor)) == (1, "ON_QA")


def test_a_new_duplicates_link_blocks_the_advisory(world):
    duplicate_of(world, "VERIFIED")

    assert [reason.type for reason in world.readiness().reasons] == ["linked_check_fails"]


@pytest.mark.parametrize(("failed_while", "comments"), [("red", 1), ("green", 0)])
def test_whoever_fails_a_bug_while_it_passes_is_not_told_that_it_passes(
    world, failed_while, comments
):
    world.configure_bugzilla(write=False)
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.arrives(nightly(2), good() if failed_while == "green" else bad())
    world.person.update(bug, status="ASSIGNED")
    world.configure_bugzilla(write=True)

    world.arrives(nightly(3), good())

    assert len(world.person.comments(bug)) == comments


def test_a_clone_for_a_release_that_never_failed_is_not_told_that_the_failure_is_gone(world):
    world.configure(streams=[stream("nightly", "4.2"), stream("nightly")])
    world.publish(nightly(1), bad())
    world.arrives(build_name("nightly", 2, "4.2"), good())
    world.person.clone(world.linked_bug(status="ASSIGNED"), target="4.2.0")

    assert world.sync().notified == []


def test_an_advisory_of_closed_bugs_is_not_frozen_before_it_has_an_answer(world):
    world.advisory(world.person.file("Old", status="CLOSED", resolution="ERRATA"))
    world.arrives(nightly(1), good())

    report = world.readiness()

    assert (report.readiness, report.is_record) == ("ready", True)


def test_a_waiver_covers_a_pinned_candidate_that_has_more_findings_than_the_newest_build(world):
    for day, paths in enumerate(["", "ab", "a"], start=1):
        world.arrives(nightly(day), untyped(*paths))
    world.advisory()
    edit_advisory(world.service, QE, "RHBA-2020:0062", build=nightly(2))

    for failure in world.failures():
        world.waive(check=failure.check)

    assert world.readiness().readiness == "ready"


def test_a_dropped_advisory_is_not_ready(world):
    world.arrives(nightly(1), good())
    world.advisory()
    assert world.readiness().readiness == "ready"

    edit_advisory(world.service, QE, "1", dropped=True)

    assert [reason.type for reason in world.readiness().reasons] == ["advisory_dropped"]


def test_a_failed_poll_makes_ready_unknown_and_leaves_blocked_blocked(world):
    world.configure(streams=[stream("nightly")])
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    world.advisory()
    (world.layout / "index.json").unlink()
    assert world.sync().problems
    assert world.readiness().readiness == "blocked"

    world.waive()

    report = world.readiness()
    assert (report.readiness, report.notes) == ("unknown", [])
    assert [reason.type for reason in report.reasons] == ["stream_in_doubt"]


def test_a_backport_is_not_unaffected_while_its_release_is_in_doubt(world):
    older = stream("nightly", "4.2")
    world.configure(streams=[stream("nightly"), older])
    world.publish(build_name("nightly", 1, "4.2"), good())
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()

    def state():
        oldest, _ = world.run("backports", bug, "--format", "json").json["releases"].values()
        return oldest["state"]

    assert state() == "unaffected"
    for layout in ({"path": "absent"}, {"tags": "4.2.0-0.nightly-2020-*"}):
        world.configure(streams=[stream("nightly"), older | {"layout": older["layout"] | layout}])
        world.sync()
        assert state() == "unknown"


def test_a_pinned_advisory_is_unknown_once_its_tag_has_moved(world):
    world.arrives(nightly(1), good())
    world.advisory()
    edit_advisory(world.service, QE, "1", build=nightly(1))

    world.arrives(nightly(1), bad())

    assert [reason.type for reason in world.readiness().reasons] == ["candidate_replaced"]
    edit_advisory(world.service, QE, "1", build=nightly(1))
    assert world.readiness().readiness == "blocked"


def test_an_admin_can_reopen_an_advisory_that_a_mistyped_bug_shipped(world):
    world.arrives(nightly(1), good())
    old = world.person.file("Old", status="CLOSED", resolution="ERRATA")
    world.advisory(old)
    world.sync()
    meant = {"remove_bugs": [old], "add_bugs": [world.person.file("New")], "reopen": True}
    assert world.readiness().is_record
    with pytest.raises(Forbidden):
        edit_advisory(world.service, QE, "1", **meant)

    edit_advisory(world.service, SERVICE, "1", **meant)

    assert (world.readiness().is_record, world.readiness().readiness) == (False, "blocked")


def test_a_failure_is_marked_waived_until_it_returns(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    waiver = world.waive()
    assert world.failure().waived_until == waiver.expires_at
    assert f"waived until {waiver.expires_at:%Y-%m-%d}" in world.run("failures").stdout

    world.arrives(nightly(3), good())
    world.arrives(nightly(4), bad(1))

    assert world.failure().waived_until is None

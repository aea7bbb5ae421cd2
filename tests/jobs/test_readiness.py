from datetime import timedelta

import pytest

from crdtrack.model.errors import BadInput, Conflict, NotFound
from crdtrack.model.people import ANONYMOUS
from tests.support.registry import FakeRegistry
from tests.support.world import GADGETS, bad, ci, good, nightly, stream, undecodable, untyped


def answer(world, build=None):
    view = world.readiness(build)
    return view.readiness, [reason.type for reason in view.reasons]


@pytest.fixture
def verified_bug(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.advisory(bug)
    world.arrives(nightly(2), good())
    assert answer(world) == ("ready", [])
    return bug


@pytest.fixture
def regressed(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    world.advisory()
    assert answer(world) == ("blocked", ["regression"])
    return world


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"status": "ON_QA"}, ("blocked", ["bug_not_verified"])),
        ({"status": "CLOSED", "resolution": "WONTFIX"}, ("blocked", ["bug_not_verified"])),
        ({"target_milestone": "4.5.0"}, ("blocked", ["bug_targets_other_release"])),
        ({"status": "RELEASE_PENDING"}, ("ready", [])),
        ({"status": "CLOSED", "resolution": "ERRATA"}, ("ready", [])),
        ({"groups": ["embargoed"]}, ("unknown", ["bug_unreadable"])),
    ],
)
def test_readiness_follows_bugzilla_without_waiting_for_a_sync(
    world, verified_bug, change, expected
):
    world.person.update(verified_bug, **change)

    assert answer(world) == expected


def test_it_is_unknown_while_bugzilla_is_down(world, verified_bug):
    world.proxy.answer_503()

    assert answer(world) == ("unknown", ["bug_unreadable"])


def test_a_bug_verified_by_a_person_counts_without_a_link(world):
    world.arrives(nightly(1), good())
    world.advisory(world.person.file("A bug with no check", status="VERIFIED"))

    assert answer(world) == ("ready", [])


def test_a_bug_verified_in_ci_blocks_until_the_nightly_is_green_and_cannot_be_waived(world):
    world.arrives(nightly(1), bad())
    world.advisory(world.linked_bug())
    world.arrives(ci(2), good())
    world.waive()

    assert answer(world) == ("blocked", ["linked_check_fails"])
    assert answer(world, ci(2)) == ("ready", [])


def test_a_linked_crd_that_is_gone_is_unknown(world, verified_bug):
    world.arrives(nightly(3), good(name=GADGETS))

    assert answer(world) == ("unknown", ["no_verdict"])


def test_a_check_that_passed_and_now_cannot_judge_is_unknown(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), undecodable())
    world.advisory()
    world.waive(check="admission")

    assert answer(world) == ("unknown", ["no_verdict", "no_verdict"])


def test_a_candidate_without_any_crd_is_unknown(world):
    world.arrives(nightly(1))
    world.advisory()

    assert answer(world) == ("unknown", ["no_verdict"])


def test_a_newer_nightly_that_cannot_be_read_is_not_passed_over(world, verified_bug):
    world.publish(nightly(3), good(), kubernetes=None)
    world.sync()

    assert answer(world) == ("unknown", ["candidate_not_scanned"])
    assert answer(world, nightly(2)) == ("ready", [])


def test_a_stream_is_stale_when_it_was_not_polled_not_when_its_builds_are_old(world, verified_bug):
    world.wait(hours=7)
    assert answer(world) == ("unknown", ["stream_stale"])

    world.sync()

    assert answer(world) == ("ready", [])


def test_a_ci_build_is_never_the_default_candidate(world):
    world.arrives(ci(1), good())
    world.advisory()

    assert answer(world) == ("unknown", ["no_candidate"])


def test_a_release_with_only_stable_builds_takes_the_newest_of_those(world):
    world.configure(streams=[stream("stable") | {"layout": {"path": "images", "tags": "4.3.*"}}])
    world.publish("4.3.10", good())
    world.arrives("4.3.9", good())
    world.advisory()

    assert world.readiness().build == "4.3.10"


def test_an_old_failure_is_listed_and_does_not_block(world):
    world.arrives(nightly(1), bad())
    world.advisory()

    assert answer(world) == ("ready", [])
    assert [failure.check for failure in world.readiness().old_failures] == ["explain"]


def test_an_old_failure_is_in_doubt_while_an_earlier_build_waits_for_its_scan(world):
    with FakeRegistry(world.layout) as registry:
        source = {"repository": registry.repository, "tags": "*.nightly-*"}
        world.configure(streams=[stream("nightly", layout=None, registry=source)])
        world.arrives(nightly(2), bad())
        world.publish(nightly(1), good())
        registry.cut_blobs = True
        world.sync()
    world.advisory()

    assert answer(world) == ("unknown", ["history_incomplete"])


def test_a_named_candidate_is_judged_as_it_was(regressed):
    regressed.arrives(nightly(3), good())

    assert [answer(regressed, nightly(day))[0] for day in (1, 2, 3)] == [
        "ready",
        "blocked",
        "ready",
    ]


def test_blocked_outranks_unknown(regressed):
    regressed.wait(hours=7)

    assert answer(regressed) == ("blocked", ["stream_stale", "regression"])


def test_a_waiver_holds_through_its_last_day_and_no_longer(regressed):
    regressed.waive(until=regressed.now().date() + timedelta(days=1))
    readiness = []
    for _ in range(3):
        regressed.sync()
        readiness.append(regressed.readiness().readiness)
        regressed.wait(days=1)

    assert readiness == ["ready", "ready", "blocked"]


def test_a_waiver_stops_covering_a_failure_that_gains_a_finding(world):
    old = {"kubernetes": "1.15.0"}
    world.arrives(nightly(1), untyped(), **old)
    world.arrives(nightly(2), untyped("a"), **old)
    world.advisory()
    world.waive(check="structural")
    world.waive(check="explain")
    assert answer(world) == ("ready", [])

    world.arrives(nightly(3), untyped("a", "b"), **old)

    assert "structural" in [reason.check for reason in world.readiness().reasons]


def test_a_waiver_does_not_cover_the_failures_return_after_a_fix(regressed):
    regressed.waive()
    regressed.arrives(nightly(3), good())
    regressed.arrives(nightly(4), bad())

    assert answer(regressed) == ("blocked", ["regression"])


def test_a_waiver_verifies_nothing(regressed):
    bug = regressed.linked_bug()
    regressed.waive()
    regressed.sync()

    assert regressed.status(bug) == "ON_QA"


def test_a_waiver_needs_a_failure_and_a_future(regressed):
    with pytest.raises(NotFound, match=r"did you mean widgets\.example\.com"):
        regressed.waive("widget.example.com")
    with pytest.raises(BadInput, match="has passed"):
        regressed.waive(until=regressed.now().date() - timedelta(days=1))


def test_an_advisory_can_be_created_again_but_not_differently(world, verified_bug):
    world.advisory(verified_bug)

    with pytest.raises(Conflict):
        world.advisory()


def test_a_reader_without_the_grant_learns_only_that_a_restricted_bug_blocks(world):
    (world.folder / "key").write_text("human")
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.person.restrict(bug)
    world.advisory(bug)

    view = world.readiness(reader=ANONYMOUS)

    (reason,) = view.reasons
    assert (view.readiness, reason.type, reason.bug) == ("blocked", "restricted_bug", bug)
    assert "ON_QA" not in view.model_dump_json()

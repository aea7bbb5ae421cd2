from datetime import timedelta

import pytest

from crdtrack.advisories.views import show_readiness
from crdtrack.demo import dumps
from crdtrack.model.errors import BadInput, Conflict, NotFound
from crdtrack.model.people import ANONYMOUS
from tests.support import cluster
from tests.support.controlled import controlled_stream
from tests.support.crds import as_yaml
from tests.support.registry import FakeRegistry
from tests.support.reuse import set_up_once
from tests.support.world import bad, ci, good, nightly, stream, undecodable, untyped


def answer(world, build=None):
    view = world.readiness(build)
    return view.readiness, [reason.type for reason in view.reasons]


@pytest.fixture
@set_up_once
def verified_bug(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.advisory(bug)
    world.arrives(nightly(2), good())
    assert answer(world) == ("ready", [])
    return bug


@pytest.fixture
@set_up_once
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
        ({"target_milestone": "4.5.0"}, ("blocked", ["bug_targets_other_release"])),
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

    assert answer(world) == ("unknown", ["bugzilla_unreadable"])


def test_a_bug_verified_in_ci_blocks_until_the_nightly_is_green_and_cannot_be_waived(world):
    world.arrives(nightly(1), bad())
    world.advisory(world.linked_bug())
    world.arrives(ci(2), good())
    world.waive()

    assert answer(world) == ("blocked", ["linked_check_fails"])
    assert answer(world, ci(2)) == ("ready", [])


def test_a_check_that_passed_and_now_cannot_judge_is_unknown(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), undecodable())
    world.advisory()
    world.waive(check="admission")

    readiness, reasons = answer(world)
    assert (readiness, set(reasons)) == ("unknown", {"no_verdict"})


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

    regressed.waive()

    assert answer(regressed) == ("ready", [])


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


def test_a_build_that_was_not_accepted_is_never_ready(world):
    with controlled_stream(world) as controlled:
        controlled.publish(1, good())
        controlled.publish(2, good(), phase="Rejected")
        controlled.sync()
    world.advisory()

    assert answer(world) == ("ready", [])
    assert answer(world, nightly(2)) == ("unknown", ["candidate_not_accepted"])


def test_a_fidelity_regression_is_in_doubt_after_an_upgrade_that_installs_nothing(world):
    (world.folder / "dumps").mkdir()
    (world.folder / "crd.yaml").write_bytes(as_yaml(cluster.DECLARED))
    source = {"dumps": "dumps", "declared": "crd.yaml"}
    world.configure(streams=[{"name": "lab", "release": "4.3", "kind": "stable", **source}])
    world.advisory()
    right = cluster.operator(cluster.DECLARED, cluster.day(2))
    wrong = cluster.operator(cluster.MANGLED, cluster.day(3))

    answers = []
    readings = [(cluster.AT_OLD, *right), (cluster.AT_OLD, *wrong), (cluster.AT_NEW, *wrong)]
    for number, objects in enumerate(readings):
        (world.folder / f"dumps/{number}.yaml").write_bytes(
            dumps.dump(*objects, kubernetes="1.16.2")
        )
        world.sync()
        answers.append(answer(world))

    assert answers == [("ready", []), ("blocked", ["regression"]), ("unknown", ["no_verdict"])]


def test_a_backport_waits_for_its_bug_in_the_next_release(world):
    world.arrives(nightly(1), good())
    newer = world.person.file("It breaks", target="4.5.0", status="ON_QA")
    world.advisory(world.person.clone(newer, target="4.3.0", status="VERIFIED"))
    (reason,) = world.readiness().reasons
    assert (reason.type, reason.evidence.related_bug) == ("next_release_not_verified", newer)

    world.person.update(newer, status="VERIFIED")
    assert answer(world) == ("ready", [])

    world.person.restrict(newer)
    assert answer(world) == ("unknown", ["bug_unreadable"])


def test_the_mirror_answers_without_bugzilla_and_with_its_age(world, verified_bug):
    world.proxy.answer_503()
    view = show_readiness(world.service, ANONYMOUS, "RHBA-2020:0062")
    assert (view.readiness, view.bugs[0].standing) == ("ready", "verified_by_crdtrack")

    world.wait(hours=7)
    world.sync()

    later = show_readiness(world.service, ANONYMOUS, "RHBA-2020:0062")
    assert [reason.type for reason in later.reasons] == ["mirror_stale"]
    assert later.mirrored_at == view.mirrored_at < world.now() - timedelta(hours=7)

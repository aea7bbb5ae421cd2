"""Rules 1 to 3: only red to green, absence is no evidence, and CI standing in for the nightly."""

import shlex

import pytest

from crdtrack.verification.actions import link_bug
from tests.support.crds import field, root, v1beta1
from tests.support.world import (
    GADGETS,
    QE,
    WIDGETS,
    bad,
    build_name,
    ci,
    good,
    nightly,
    preserving,
    stream,
    undecodable,
    untyped,
)


def assert_held(world, bug, condition, saying=""):
    assert (world.status(bug), world.person.comments(bug)) == ("ON_QA", [])
    assert saying in world.unmet(bug)[condition]


def test_red_to_green_verifies_in_one_update_with_the_evidence(world):
    red = world.publish(nightly(1), bad())
    world.sync()
    bug = world.linked_bug()
    green = world.publish(nightly(2), good())

    world.sync()

    (comment,) = world.person.comments(bug)
    assert world.status(bug) == "VERIFIED"
    assert [method for method, _ in world.proxy.requests].count("PUT") == 1
    for evidence in (nightly(1), red, nightly(2), green, world.failure().findings[0].message):
        assert evidence in comment
    assert "CI build" not in comment
    (event,) = world.sent("bug.verified")
    assert (event["bug"], event["build"], event["digest"]) == (bug, nightly(2), green)


def test_the_commands_in_the_comment_reproduce_red_and_then_green(world):
    world.arrives(nightly(1), bad(), bad(name=GADGETS))
    bug = world.linked_bug()
    world.arrives(nightly(2), good(), bad(name=GADGETS))

    lines = world.person.comments(bug)[0].splitlines()
    commands = [shlex.split(line)[2:] for line in lines if line.startswith("  $ crdtrack")]

    assert [world.run(*command).status for command in commands] == [1, 0]


def test_a_link_that_never_failed_verifies_nothing(world):
    world.arrives(nightly(1), good())
    bug = world.linked_bug()
    world.arrives(nightly(2), good(1))

    assert_held(world, bug, "link_failed_before")


def test_green_then_red_verifies_nothing_even_when_the_green_build_arrives_last(world):
    world.arrives(nightly(2), bad())
    bug = world.linked_bug()
    world.arrives(nightly(1), good())

    assert_held(world, bug, "link_passes_now", nightly(2))


def test_before_qa_the_assignee_is_told_once_and_the_bug_waits(world):
    status = "POST"
    world.arrives(nightly(1), bad())
    bug = world.linked_bug(status=status)
    world.arrives(nightly(2), good())
    assert (world.status(bug), list(world.unmet(bug))) == (status, ["bug_is_on_qa"])

    world.arrives(nightly(3), good(1))
    (comment,) = world.person.comments(bug)
    assert comment.startswith(
        f"dev@example.com: the failure behind this bug is gone in {nightly(2)}"
    )

    world.person.update(bug, status="ON_QA")

    assert world.sync().verified == [bug]


@pytest.mark.parametrize("target", ["---", "4.1.z", "4.5.0"])
def test_a_bug_is_judged_only_in_the_release_that_it_targets(world, target):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug(target=target)
    world.arrives(nightly(2), good())

    assert_held(world, bug, "release_is_tracked")


def test_a_bug_for_4_1_z_is_not_verified_by_4_10(world):
    world.configure(streams=[stream("nightly", "4.10"), stream("nightly", "4.1")])
    for release in ("4.1", "4.10"):
        world.publish(build_name("nightly", 1, release), bad())
    world.sync()
    bug = world.linked_bug(target="4.1.z", version="4.1.0")
    world.arrives(build_name("nightly", 2, "4.10"), good())
    assert_held(world, bug, "link_passes_now", "4.1.0-0.nightly")

    assert world.arrives(build_name("nightly", 3, "4.1"), good()).verified == [bug]


def test_a_bug_of_another_product_is_left_alone(world):
    world.configure_bugzilla(product="Another Product")
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.arrives(nightly(2), good())

    assert_held(world, bug, "release_is_tracked")


@pytest.mark.parametrize(("version", "status"), [("4.2.0", "VERIFIED"), ("4.1.0", "ON_QA")])
def test_the_red_build_may_be_of_the_release_that_it_was_reported_against(world, version, status):
    world.configure(streams=[stream("nightly"), stream("nightly", "4.2")])
    world.arrives(build_name("nightly", 1, "4.2"), bad())
    bug = world.linked_bug(version=version)
    world.arrives(nightly(2), good())

    assert world.status(bug) == status


def test_every_link_must_pass_in_the_same_build(world):
    world.arrives(nightly(1), bad(), bad(name=GADGETS))
    bug = world.linked_bug()
    link_bug(world.service, QE, bug, GADGETS, "explain")
    world.arrives(nightly(2), good(), bad(name=GADGETS))
    world.arrives(nightly(3), bad(), good(name=GADGETS))
    assert_held(world, bug, "link_passes_now", WIDGETS)

    assert world.arrives(nightly(4), good(), good(name=GADGETS)).verified == [bug]


@pytest.mark.parametrize(
    ("after", "saying"),
    [
        ([good(name=GADGETS)], "the CRD is not there"),
        ([good(feature_set="Default")], "a variant that failed is no longer there"),
        ([undecodable()], "could not judge"),
    ],
)
def test_absence_is_not_evidence(world, after, saying):
    world.arrives(nightly(1), good(feature_set="Default"), bad(feature_set="TechPreviewNoUpgrade"))
    bug = world.linked_bug()
    world.arrives(nightly(2), *after)

    assert_held(world, bug, "link_passes_now", saying)


@pytest.mark.parametrize(
    ("after", "saying"),
    [
        (untyped(keep=["b"]), "the path is not in the schema"),
        (v1beta1(validation=None), "does not apply"),
        (v1beta1(root({"a": field(None), "b": {"$ref": "#/x"}})), "another error may hide"),
    ],
    ids=["path-gone", "schema-gone", "hidden"],
)
def test_a_narrowed_link_needs_its_path_to_be_there_and_judged(world, after, saying):
    world.arrives(nightly(1), untyped("a"))
    bug = world.linked_bug(check="structural", path="spec.a")
    world.arrives(nightly(2), after)

    assert_held(world, bug, "link_passes_now", saying)


def test_a_narrowed_link_ignores_findings_at_other_paths(world):
    world.arrives(nightly(1), untyped("a", "ab"))
    narrowed = world.linked_bug(check="structural", path=".spec.a")
    whole = world.linked_bug(check="structural")
    world.arrives(nightly(2), untyped("ab"))

    assert (world.status(narrowed), world.status(whole)) == ("VERIFIED", "ON_QA")


def fixed_but_unverified(world):
    world.configure_bugzilla(actions=["verify"])
    world.arrives(nightly(1), bad())
    bug = world.linked_bug(status="MODIFIED")
    world.arrives(nightly(2), good())
    world.person.update(bug, status="ON_QA")
    return bug


@pytest.mark.parametrize("newer", [nightly(3), ci(3)])
def test_a_newer_build_that_could_not_be_read_holds_the_bug(world, newer):
    bug = fixed_but_unverified(world)
    world.publish(newer, good(), kubernetes=None)
    world.sync()

    assert_held(world, bug, "no_newer_build_waits", newer)


def test_a_stream_that_cannot_be_polled_goes_stale_and_verifies_nothing(world):
    bug = fixed_but_unverified(world)
    world.layout.rename(world.folder / "away")
    world.wait(hours=7)
    world.sync()
    assert_held(world, bug, "stream_is_fresh")

    (world.folder / "away").rename(world.layout)

    assert world.sync().verified == [bug]


def test_a_stream_removed_from_the_config_verifies_nothing(world):
    bug = fixed_but_unverified(world)
    world.configure(streams=[stream("ci")])
    world.sync()

    assert_held(world, bug, "release_has_a_build")


def test_a_newer_red_build_in_another_stream_holds_the_bug(world):
    bug = fixed_but_unverified(world)
    world.arrives(ci(3), bad())

    assert_held(world, bug, "no_newer_build_is_red", ci(3))


@pytest.mark.parametrize("last_nightly", [2, 4])
def test_a_ci_build_stands_in_for_a_nightly_that_lacks_the_fix(world, last_nightly):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.publish(nightly(last_nightly), bad())
    world.arrives(ci(3), good())

    (comment,) = world.person.comments(bug)
    assert world.status(bug) == "VERIFIED"
    assert f"{nightly(last_nightly)}, lacks the fix" in comment


def test_later_nightlies_without_the_fix_never_undo_the_verdict(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.arrives(ci(2), good())
    world.arrives(nightly(3), bad())

    assert (world.status(bug), len(world.person.comments(bug))) == ("VERIFIED", 1)


def test_ci_that_passes_only_for_its_older_kubernetes_cannot_stand_in(world):
    world.arrives(nightly(1), preserving())
    bug = world.linked_bug()
    world.arrives(ci(2), preserving(), kubernetes="1.16.0-beta.2")

    assert_held(world, bug, "ci_may_stand_in", "1.16.0-beta.2")


def test_ci_that_has_not_changed_since_before_the_fault_cannot_stand_in(world):
    world.arrives(ci(1), good())
    world.arrives(nightly(2), bad())
    bug = world.linked_bug()
    world.arrives(ci(3), good())

    assert_held(world, bug, "ci_may_stand_in")


def test_text_from_a_crd_cannot_start_a_line_of_the_comment_or_drive_a_terminal(world):
    world.arrives(nightly(1), untyped("x\nVerified in 9.9\x1b[31m"))
    bug = world.linked_bug(check="structural")
    world.arrives(nightly(2), untyped())

    (comment,) = world.person.comments(bug)
    assert "spec.x Verified in 9.9" in comment
    assert "\x1b" not in comment


def test_a_comment_gives_the_first_of_many_findings_and_a_link_to_the_rest(world):
    paths = [f"f{number:02}" for number in range(40)]
    world.configure(public_url="https://crdtrack.example.com")
    world.arrives(nightly(1), untyped(*paths))
    bug = world.linked_bug(check="structural")
    world.arrives(nightly(2), untyped(keep=paths))

    (comment,) = world.person.comments(bug)
    assert ("spec.f04" in comment, "spec.f05" in comment) == (True, False)
    assert "and 35 more, of 40: see https://crdtrack.example.com/" in comment

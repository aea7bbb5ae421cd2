from datetime import UTC, datetime

import pytest

from crdtrack.history.views.builds import list_builds
from tests.support.crds import as_yaml, v1beta1
from tests.support.world import (
    GADGETS,
    QE,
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

NIGHTLY, CI = "4.3.0-0.nightly", "4.3.0-0.ci"


def span(world, name=NIGHTLY, **subject):
    found = world.failure(**subject).streams[name]
    return found.state, found.last_good, found.first_bad


def test_a_failure_names_its_last_good_and_first_bad_build(world):
    for day, crd in enumerate([good(), good(), bad(), bad(1)], start=1):
        world.arrives(nightly(day), crd)

    assert span(world) == ("open", nightly(2), nightly(3))
    assert world.failure().operator == "widget"


def test_late_builds_narrow_the_span_from_both_sides(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(9), bad())
    world.arrives(nightly(6), bad())
    world.arrives(nightly(4), good())

    assert span(world) == ("open", nightly(4), nightly(6))


def test_a_late_good_build_does_not_fix_a_newer_failure(world):
    world.arrives(nightly(5), bad())
    assert not world.failure().regression

    world.arrives(nightly(2), good())

    assert span(world) == ("open", nightly(2), nightly(5))
    assert world.failure().regression


def test_a_late_bad_build_does_not_reopen_a_fixed_failure(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(9), good())
    world.arrives(nightly(5), bad())

    assert span(world) == ("fixed", nightly(1), nightly(5))
    assert world.failure().streams[NIGHTLY].fixed_in == nightly(9)
    assert world.sent() == []


def test_a_failure_stays_open_while_any_stream_has_it(world):
    world.publish(ci(1), bad())
    world.arrives(nightly(1), bad())
    world.arrives(ci(2), good())

    failure = world.failure()
    assert failure.state == "open"
    assert {name: s.state for name, s in failure.streams.items()} == {NIGHTLY: "open", CI: "fixed"}


@pytest.mark.parametrize(
    ("after", "state"),
    [
        ([good(name=GADGETS)], "gone"),
        ([good(feature_set="Default")], "gone"),
        ([undecodable()], "open"),
        ([good()], "fixed"),
        ([good(feature_set="Default,TechPreviewNoUpgrade")], "fixed"),
    ],
    ids=["crd-removed", "variant-removed", "not-judged", "merged-for-all", "merged-by-name"],
)
def test_only_a_pass_in_the_variant_that_failed_is_a_fix(world, after, state):
    world.arrives(nightly(1), good(feature_set="Default"), bad(feature_set="TechPreviewNoUpgrade"))
    world.arrives(nightly(2), *after)

    assert world.failure().state == state


def test_removing_the_schema_does_not_fix_a_structural_failure(world):
    world.arrives(nightly(1), untyped("a"))
    world.arrives(nightly(2), v1beta1(validation=None))

    assert world.failure(check="structural").state == "gone"


def test_a_crd_marked_for_deletion_is_not_checked(world):
    marked = bad()
    marked["metadata"]["annotations"] = {"release.openshift.io/delete": "true"}
    world.arrives(nightly(1), marked, good(name=GADGETS))

    assert world.failures() == []


def test_a_failure_keeps_its_identity_when_its_file_moves_to_another_operator(world):
    world.arrives(nightly(1), bad())
    before = world.failure()
    world.arrives(nightly(2), files={"0000_10_config-operator_01_w.yaml": as_yaml(bad())})

    after = world.failure()
    assert (after.id, after.operator) == (before.id, "config")
    assert span(world) == ("open", None, nightly(1))


def test_the_owners_table_outranks_the_file_name(world):
    world.configure(owners={"example.com": "by-group", GADGETS: "by-name"})
    world.arrives(nightly(1), bad(), bad(name=GADGETS))

    assert (world.failure().operator, world.failure(GADGETS).operator) == ("by-group", "by-name")


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ((good(), "1.16.2"), (bad(), "1.16.2"), ("crd",)),
        ((good(), "1.16.2"), (bad(), "1.16.3"), ("crd",)),
        ((preserving(), "1.16.0-beta.2"), (preserving(), "1.16.2"), ("kubernetes",)),
        ((preserving(), "1.16.0-beta.2"), (bad(), "1.16.2"), ("crd", "kubernetes")),
    ],
)
def test_a_regression_says_what_changed(world, before, after, changed):
    world.arrives(nightly(1), before[0], kubernetes=before[1])
    world.arrives(nightly(2), after[0], kubernetes=after[1])

    assert world.failure().streams[NIGHTLY].cause.changed == changed


def test_reformatting_a_file_is_not_a_change_of_the_crd(world):
    world.arrives(nightly(1), preserving(), kubernetes="1.16.0-beta.2")
    world.arrives(nightly(2), files={"w.yaml": b"# Generated.\n" + as_yaml(preserving())})

    assert world.failure().streams[NIGHTLY].cause.changed == ("kubernetes",)


def test_a_failure_as_old_as_the_baseline_is_no_regression(world):
    world.arrives(nightly(1), bad())
    world.arrives(ci(2), good())
    world.arrives(nightly(3), bad())

    assert not world.failure().regression


def test_a_new_crd_that_fails_is_a_regression_only_after_the_baseline(world):
    world.publish(nightly(1), good(name="dials.example.com"))
    world.arrives(nightly(2), bad())
    world.arrives(nightly(3), bad(), bad(name=GADGETS))

    assert not world.failure().regression
    assert world.failure(GADGETS).streams[NIGHTLY].cause.kind == "new_after_baseline"


def test_an_earlier_pass_in_another_stream_makes_a_regression(world):
    world.arrives(ci(1), good())
    world.arrives(nightly(2), bad())

    assert world.failure().streams[NIGHTLY].cause.compared_with == ci(1)


def test_a_pass_in_the_release_before_makes_a_regression_whichever_is_scanned_first(world):
    world.configure(streams=[stream("nightly", "4.10"), stream("nightly", "4.9")])
    world.arrives(build_name("nightly", 2, "4.10"), bad())
    assert not world.failure(release="4.10").regression

    world.arrives(build_name("nightly", 1, "4.9"), good())

    (found,) = world.failure(release="4.10").streams.values()
    assert found.cause.kind == "passed_in_previous_release"


def test_a_failure_that_the_against_build_lacks_is_a_regression(world):
    world.publish("4.2.0", good(), bad(name=GADGETS))
    world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:4.2.0")])
    world.arrives(nightly(1), bad(), bad(name=GADGETS))

    assert (world.failure().regression, world.failure(GADGETS).regression) == (True, False)
    assert [build.name for build in list_builds(world.service, QE).builds] == [nightly(1)]


def test_it_stays_a_regression_until_it_is_fixed(world):
    states = []
    for day, crd in enumerate([good(), bad(), good(name=GADGETS), bad(), good()], start=1):
        world.arrives(nightly(day), crd)
        found = world.failures(check="explain")
        states += [(f.state, f.regression, f.streams[NIGHTLY].first_bad) for f in found]

    assert states == [
        ("open", True, nightly(2)),
        ("gone", True, nightly(2)),
        ("open", True, nightly(2)),
        ("fixed", False, nightly(2)),
    ]


def test_stable_builds_are_ordered_by_version_not_by_time_or_spelling(world):
    stable = stream("stable") | {"layout": {"path": "images", "tags": "4.3.*"}}
    world.configure(streams=[stable])
    world.publish("4.3.9", good(), created=datetime(2020, 5, 1, tzinfo=UTC))
    world.arrives("4.3.10", bad(), created=datetime(2020, 4, 1, tzinfo=UTC))

    assert span(world, stable["name"]) == ("open", "4.3.9", "4.3.10")


def test_a_tag_that_moved_is_a_new_build_even_when_it_moves_back(world):
    states = []
    for crd in (bad(), good(), bad()):
        world.arrives(nightly(1), crd)
        states.append(world.failure().state)

    assert states == ["open", "fixed", "open"]


def test_a_floating_tag_is_not_a_second_build(world):
    world.configure(streams=[stream("nightly") | {"layout": {"path": "images", "tags": "[4l]*"}}])
    world.publish(nightly(1), good(), tag="latest")
    world.arrives(nightly(1), good())

    assert [build.name for build in list_builds(world.service, QE).builds] == [nightly(1)]


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        (["v4.3.0-1", "v4.3"], ["v4.3.0-2"]),
        (["v4.3.0-1", "v4.3.0"], ["v4.3.0-2"]),
        (["v4.3.0-1", "v4.3"], ["v4.3.0-2", "v4.3"]),
        (["v4.3.0"], ["va1b2c3d"]),
    ],
)
def test_a_loosely_named_tag_does_not_make_an_older_image_the_newest(world, older, newer):
    world.configure(streams=[stream("stable", layout={"path": "images", "tags": "v*"})])
    for day, (tags, crd) in enumerate([(older, good()), (newer, bad())], start=1):
        for tag in tags:
            world.publish("4.3.0", crd, tag=tag, created=datetime(2020, 1, day, tzinfo=UTC))
        assert world.sync().problems == []

    (seen,) = world.failure().streams.values()
    assert (seen.state, seen.last_good, seen.first_bad) == ("open", older[0], newer[0])
    assert world.run("failures").stderr == ""


def test_a_signatures_tag_is_no_build(world):
    world.configure(streams=[stream("nightly", layout={"path": "images", "tags": "[4s]*"})])
    world.publish("signature", tag=f"sha256-{'0' * 64}.sig", kubernetes=None)

    assert world.arrives(nightly(1), good()).scanned == [nightly(1)]


def test_failures_warns_of_a_stream_that_it_knows_nothing_about(world):
    assert "may be out of date: 4.3.0-0.nightly, 4.3.0-0.ci" in world.run("failures").stderr


def test_correcting_a_streams_product_moves_its_failures(world):
    world.arrives(nightly(1), bad())
    world.configure(streams=[stream("nightly", product="okd")])
    world.sync()

    assert [failure.product for failure in world.failures()] == ["okd"]


def test_a_stream_cannot_take_its_builds_along_to_the_next_release(world):
    world.arrives(nightly(1), bad())
    world.configure(streams=[stream("nightly") | {"release": "4.4"}])

    assert "give it a new name" in world.sync().problems[0]
    assert [failure.release for failure in world.failures()] == ["4.3"]

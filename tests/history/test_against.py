"""`compatibility` in a stream, whose old side is its fixed `against` build."""

import shlex

import pytest

from crdtrack.history.views.results import list_results
from tests.support.crds import field, root, v1
from tests.support.world import GADGETS, QE, WIDGETS, ci, good, nightly, stream

SHIPPED = v1(root({"replicas": field("integer"), "color": field()}))
BROKEN = v1(root({"replicas": field("integer")}))


def against(world, tag):
    return {"against": f"oci:{world.layout}:{tag}"}


@pytest.fixture
def world(world):
    world.publish("4.2.0", SHIPPED, good(name=GADGETS))
    world.configure(streams=[stream("nightly", **against(world, "4.2.0")), stream("ci")])
    return world


def arrives(world, name, crd):
    return world.arrives(name, crd, good(name=GADGETS))


def test_a_break_is_not_fixed_by_the_next_nightly_having_it_too(world):
    for day, crd in enumerate([SHIPPED, BROKEN, BROKEN], start=1):
        arrives(world, nightly(day), crd)

    failure = world.failure(check="compatibility")
    assert (failure.state, failure.streams["4.3.0-0.nightly"].first_bad) == ("open", nightly(2))
    (finding,) = failure.findings
    assert (finding.path, "color" in finding.witness["spec"]) == ("spec.color", True)
    assert len(world.sent("build.regressed")) == 1


def test_a_break_in_the_baseline_is_a_regression_and_blocks_though_it_is_not_announced(world):
    arrives(world, nightly(1), BROKEN)
    world.advisory()

    assert [reason.check for reason in world.readiness().reasons] == ["compatibility"]
    assert world.sent() == []


def test_a_crd_that_is_gone_fails_under_its_old_operator_until_it_returns(world):
    world.arrives(nightly(1), SHIPPED)
    failure = world.failure(GADGETS, "compatibility")
    assert (failure.state, failure.operator) == ("open", "widget")
    results = list_results(world.service, QE, crd=GADGETS).results
    assert [(result.check, result.outcome) for result in results] == [("compatibility", "fail")]

    arrives(world, nightly(2), SHIPPED)

    assert world.failure(GADGETS, "compatibility").state == "fixed"


def test_the_bug_for_a_break_is_verified_with_commands_that_reproduce_it(world):
    arrives(world, nightly(1), BROKEN)
    bug = world.linked_bug(check="compatibility")
    arrives(world, nightly(2), SHIPPED)

    lines = world.person.comments(bug)[0].splitlines()
    commands = [shlex.split(line)[2:] for line in lines if line.startswith("  $ crdtrack")]
    assert [world.run(*command).status for command in commands] == [1, 0]


def test_the_against_build_stays_fixed_when_its_tag_moves(world):
    arrives(world, nightly(1), BROKEN)
    world.publish("4.2.0", BROKEN)
    arrives(world, nightly(2), BROKEN)

    assert world.failure(check="compatibility").state == "open"


def test_another_against_build_rejudges_history_in_silence_and_verifies_nothing(world):
    arrives(world, nightly(1), BROKEN)
    bug = world.linked_bug(check="compatibility")
    world.advisory()
    world.publish("4.2.1", BROKEN, good(name="dials.example.com"))
    world.configure(streams=[stream("nightly", **against(world, "4.2.1"))])
    assert "stream_stale" in [reason.type for reason in world.readiness().reasons]

    arrives(world, nightly(2), BROKEN)

    assert [failure.crd for failure in world.failures()] == ["dials.example.com"]
    assert (world.status(bug), world.sent()) == ("ON_QA", [])


def test_a_pass_against_another_build_is_no_evidence(world):
    world.publish("4.2.1", BROKEN)
    streams = [
        stream("nightly", **against(world, "4.2.0")),
        stream("ci", **against(world, "4.2.1")),
    ]
    world.configure(streams=streams)
    arrives(world, nightly(1), BROKEN)
    bug = world.linked_bug(WIDGETS, "compatibility")
    arrives(world, ci(2), BROKEN)

    assert world.status(bug) == "ON_QA"


def test_removing_against_withdraws_its_failures(world):
    world.arrives(nightly(1), BROKEN)
    assert len(world.failures()) == 2

    world.configure(streams=[stream("nightly")])
    world.sync()

    assert world.failures() == []

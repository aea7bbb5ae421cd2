"""Rule 5 as tables. tests/support/cases.py explains the timelines."""

from dataclasses import replace

import pytest

from crdtrack.model.builds import Freshness, Phase
from crdtrack.model.writes import Action, WriteState
from crdtrack.verification.policy.plans import find_disproof, plan_update
from tests.support.cases import case, ci, nightly, written


def merged(stream, landed=None, **more):
    """`landed` has the day on which each of the bug's pull requests reached a nightly, or None."""
    landed = {"a": 2} if landed is None else landed
    builds = {pull: [nightly("R" * on).newest] for pull, on in landed.items() if on}
    return case(stream, pulls=tuple(landed), landed=builds, **more)


def verified(before, on, *after, since=None):
    """By us, at the end of day `on`."""
    ours = [written(before, on)]
    return case(*after, status="VERIFIED", since=since or on, verifications=ours)


def not_yet_accepted(stream):
    build = replace(stream.newest, phase=Phase.READY)
    return replace(stream, newest=build, newest_eligible=build, phases=frozenset(Phase))


SENT_BACK = [written(merged(nightly("RR")), 2)]
NEVER_RED = case(nightly(".G"), reported=[ci("R")])
PROOFS = {
    "green and red again while on QA": (case(nightly("RGR"), since=1), "nightly-2"),
    "red again after a person verified": (
        case(nightly("RGR"), status="VERIFIED", since=2),
        "nightly-2",
    ),
    "red again after we verified": (verified(case(nightly("RG")), 2, nightly("RGS")), "nightly-2"),
    "red in a build that was under way as we verified": (
        verified(case(nightly("RG")), 3, nightly("RGR")),
        "nightly-2",
    ),
    "red at last in the stream that we cited": (
        verified(NEVER_RED, 2, nightly(".GR")),
        "nightly-2",
    ),
    "an older pass in another stream": (case(nightly("RGR"), ci("RG"), since=1), "nightly-2"),
    "CI has failed again too": (case(nightly("RGR"), ci("RG.R"), since=1), "nightly-2"),
    "every pull request is in": (merged(nightly("RRR"), {"a": 2, "b": 3}), ("a", "b")),
    "a further pull request is in": (
        merged(nightly("RRR"), {"a": 2, "b": 3}, verifications=SENT_BACK),
        ("a", "b"),
    ),
}
NO_PROOFS = {
    "only red": case(nightly("RSR")),
    "not on QA yet": case(nightly("RGR"), status="MODIFIED"),
    "about to ship": case(nightly("RGR"), status="RELEASE_PENDING"),
    "closed": case(nightly("RGR"), status="CLOSED ERRATA"),
    "declined while on QA": case(nightly("RGR"), status="ON_QA WONTFIX"),
    "red again before it reached QA": case(nightly("RGRR"), since=3),
    "a person verified it anew": verified(case(nightly("RG")), 2, nightly("RGR"), since=3),
    "moved back at once after we verified": case(
        nightly("RGR"),
        since=3,
        verifications=[written(case(nightly("RG")), 3, WriteState.OVERRULED)],
    ),
    "green with another CRD than we cited, and never red": verified(NEVER_RED, 2, nightly(".GHR")),
    "no such CRD": case(nightly("-")),
    "green only before the fault": case(nightly("GR")),
    "gone in between": case(nightly("R-R")),
    "unjudged in between": case(nightly("RER")),
    "gone now": case(nightly("RG-")),
    "stale": case(nightly("RGR", freshness=Freshness.STALE)),
    "retired": case(nightly("RGR", freshness=Freshness.RETIRED)),
    "a newer build waits": case(nightly("RGR?")),
    "red only in a rejected build": case(nightly("RGr")),
    "mended in a rejected build": case(nightly("RGRg")),
    "mended in CI since": case(nightly("RGR"), ci("...H")),
    "a nightly lags behind the CI build that we cited": verified(
        case(nightly("R"), ci("RG")), 2, nightly("R.R"), ci("RG")
    ),
    "a nightly gets the fault after CI reverted it": verified(
        case(nightly("G"), ci("GRG")), 3, nightly("G..R"), ci("GRG")
    ),
    "a pull request is in no build": merged(nightly("RR"), {"a": 2, "b": None}),
    "a pull request is in a later build": merged(nightly("RRr"), {"a": 3}),
    "a pull request is in another stream": replace(
        merged(nightly("RR")), landed={"a": [ci("R").newest]}
    ),
    "the build is not accepted": merged(not_yet_accepted(nightly("RR"))),
    "a person verified it with the pull requests in": merged(nightly("RR"), status="VERIFIED"),
    "put back on QA with the same pull requests": merged(nightly("RRR"), verifications=SENT_BACK),
}


def labelled(stream, landed=None, *others, status="VERIFIED", **more):
    """Verified without a look at any build."""
    return replace(merged(stream, landed, status=status, **more), streams=(stream, *others))


def unattached(given):
    return replace(given, bug=replace(given.bug, pull_requests=()))


WARNED = [written(labelled(nightly("RR")), 2)]
WARNINGS = {
    "every pull request is in": (labelled(nightly("RRS"), {"a": 2, "b": 3}), "nightly-3"),
    "only a rejected build has them": (labelled(nightly("Rr")), "nightly-2"),
    "about to ship": (labelled(nightly("RR"), status="RELEASE_PENDING"), "nightly-2"),
    "only the changelog names the bug": (unattached(labelled(nightly("RR"))), "nightly-2"),
    "an older CI build passed": (labelled(nightly("RR"), None, ci("RG")), "nightly-2"),
    "a second fix fails too": (
        labelled(nightly("RRR"), {"a": 2, "b": 3}, verifications=WARNED),
        "nightly-3",
    ),
}
NO_WARNINGS = {
    "it passes": labelled(nightly("RG")),
    "it passes in a rejected build, and the accepted one lacks the fix": labelled(nightly("Rg")),
    "no pull request is known": labelled(nightly("RR"), {}),
    "a pull request is in no build": labelled(nightly("RR"), {"a": 2, "b": None}),
    "only CI has the fix": replace(
        labelled(nightly("RRR"), None, ci("RG")), landed={"a": [ci("RG").newest]}
    ),
    "a newer CI build passes": labelled(nightly("RR"), None, ci("RRG")),
    "a newer build waits": labelled(nightly("RR?")),
    "stale": labelled(nightly("RR", freshness=Freshness.STALE)),
    "no verdict": labelled(nightly("RE")),
    "closed": labelled(nightly("RR"), status="CLOSED ERRATA"),
    "told already": labelled(nightly("RRS"), verifications=WARNED),
    "sent back for it, and verified all the same": labelled(
        nightly("RRS"), verifications=SENT_BACK
    ),
    "sent back for its return, and verified all the same": labelled(
        nightly("RGRR"), since=4, verifications=[written(case(nightly("RGR"), since=1), 3)]
    ),
}


@pytest.mark.parametrize("may_send_back", [False, True])
@pytest.mark.parametrize(("given", "build"), WARNINGS.values(), ids=list(WARNINGS))
def test_a_verified_bug_is_told_that_its_fix_fails(given, build, may_send_back):
    plan = plan_update(given, may_send_back=may_send_back)

    assert (plan.action, plan.new_status, plan.evidence.red.name) == (Action.WARN, None, build)


@pytest.mark.parametrize("given", NO_WARNINGS.values(), ids=list(NO_WARNINGS))
def test_a_verified_bug_is_told_nothing_without_proof_or_twice(given):
    assert plan_update(given, may_send_back=False) is None


@pytest.mark.parametrize(("given", "proof"), PROOFS.values(), ids=list(PROOFS))
def test_a_bug_is_sent_back_with_this_proof(given, proof):
    plan = plan_update(given)

    assert (plan.action, plan.new_status) == (Action.SEND_BACK, "ASSIGNED")
    assert (plan.evidence.pull_requests or plan.evidence.last_green.name) == proof


@pytest.mark.parametrize("given", NO_PROOFS.values(), ids=list(NO_PROOFS))
def test_a_bug_is_not_sent_back_without_proof(given):
    assert find_disproof(given) is None

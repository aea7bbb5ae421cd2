"""Rules 1 to 4 as tables. tests/support/cases.py explains the timelines."""

from dataclasses import replace

import pytest

from crdtrack.model.bugs import Bug, BugAccess
from crdtrack.model.builds import Freshness
from crdtrack.model.results import Variant
from crdtrack.model.writes import Action, WriteState
from crdtrack.verification.policy.conditions import decide, objection_to_supplied_build
from crdtrack.verification.policy.plans import plan_update
from tests.support.cases import (
    LINK,
    SUBJECT,
    altered,
    case,
    ci,
    exhibit,
    history,
    nightly,
    written,
)

STALE, RETIRED = {"freshness": Freshness.STALE}, {"freshness": Freshness.RETIRED}
OTHER_KUBERNETES = {"behaviour": "other"}

FIDELITY = {"check": "fidelity"}


def table(rows):
    return pytest.mark.parametrize(("given", "expected"), rows.values(), ids=list(rows))


def overruled(before, *after):
    """We verified the bug on the streams `before`, and someone moved it back that day."""
    on = max(stream.newest.id for stream in before)
    return case(*after, verifications=[written(case(*before), on, WriteState.OVERRULED)])


def in_cluster(red_version, green_version, *, upgraded=False):
    """Two snapshots. A snapshot is named for the cluster's version."""
    stream = nightly("RG", of_clusters=True)
    stream = altered(altered(stream, "R", version=red_version), "G", version=green_version)
    red, green = stream.runs[SUBJECT]
    build = red.last if upgraded else replace(red.last, name=green.last.name)
    return case(replace(stream, runs={SUBJECT: (replace(red, first=build, last=build), green)}))


def ci_on(kubernetes, basis):
    return case(
        nightly("R"), altered(altered(ci("RG", kubernetes=kubernetes), "R", basis), "G", basis)
    )


@table(
    {
        "red to green": (case(nightly("RG")), "nightly-1 nightly-2"),
        "the latest red and the newest green": (case(nightly("RGRRGH")), "nightly-4 nightly-6"),
        "a gap between the two": (case(nightly("R-EG")), "nightly-1 nightly-4"),
        "an older build that waits": (case(nightly("R?G")), "nightly-1 nightly-3"),
        "a newer rejected pass": (case(nightly("RGh")), "nightly-1 nightly-2"),
        "its own red before CI's": (case(nightly("R.G"), ci(".R")), "nightly-1 nightly-3"),
        "a nightly before newer CI": (case(nightly("RG"), ci("R.G")), "nightly-1 nightly-2"),
        "red only in CI": (case(nightly("..H"), ci("GR")), "ci-2 nightly-3"),
        "a revert in CI": (case(nightly("G..G"), ci("GRG")), "ci-2 nightly-4"),
        "a revert in its own stream": (case(nightly("GRG")), "nightly-2 nightly-3"),
        "red in a retired stream": (case(nightly("G.G"), ci("GR", **RETIRED)), "ci-2 nightly-3"),
        "a retired stream is ignored": (
            case(nightly("RG"), ci("..R?", **RETIRED)),
            "nightly-1 nightly-2",
        ),
        "red in the reported release": (case(nightly(".G"), reported=[ci("R")]), "ci-1 nightly-2"),
        "red in an exhibit": (
            case(nightly("G"), supplied_builds=[exhibit("R")]),
            "exhibit nightly-1",
        ),
        "a stream before an exhibit": (
            case(nightly("RG"), supplied_builds=[exhibit("R")]),
            "nightly-1 nightly-2",
        ),
        "CI for a nightly that lags": (case(nightly("RRRR"), ci("RG")), "ci-1 ci-2"),
        "CI for a nightly that got the fault late": (case(nightly("H..R"), ci(".RG")), "ci-2 ci-3"),
        "CI for a nightly without that CRD yet": (case(nightly("-"), ci("RG")), "ci-1 ci-2"),
        "CI for a nightly that passed before the fault": (
            case(nightly("H"), ci(".RG")),
            "ci-2 ci-3",
        ),
        "CI on an older Kubernetes that behaves alike": (ci_on("1.16.0", {}), "ci-1 ci-2"),
        "CI on a newer Kubernetes": (ci_on("1.17.0", OTHER_KUBERNETES), "ci-1 ci-2"),
        "another Kubernetes": (
            case(altered(nightly("RG"), "R", OTHER_KUBERNETES)),
            "nightly-1 nightly-2",
        ),
        "back to a CRD that passed before the fault, which CI still has": (
            case(nightly("GR.G"), ci("..R")),
            "nightly-2 nightly-4",
        ),
        "the same CRD on another Kubernetes, where CI failed too": (
            case(altered(nightly("..G"), "G", OTHER_KUBERNETES, content="R"), ci("RSR")),
            "ci-3 nightly-3",
        ),
        "an upgraded cluster": (in_cluster("1", "1", upgraded=True), "nightly-1 nightly-2"),
        "an upgraded operator": (in_cluster("1", "2"), "nightly-2 nightly-2"),
        "overruled, then another CRD": (
            overruled([nightly("RG")], nightly("RGH")),
            "nightly-1 nightly-3",
        ),
        "overruled, then another Kubernetes": (
            overruled(
                [nightly("RG")],
                altered(nightly("RGH", kubernetes="1.17.0"), "H", OTHER_KUBERNETES, content="G"),
            ),
            "nightly-1 nightly-3",
        ),
        "overruled, broken and mended again": (
            overruled([nightly("RG")], nightly("RGRG")),
            "nightly-3 nightly-4",
        ),
    }
)
def test_a_bug_is_verified_from_this_red_build_to_this_green_one(given, expected):
    plan = plan_update(given)

    assert (plan.action, plan.new_status) == (Action.VERIFY, "VERIFIED")
    assert f"{plan.evidence.links[0].red.name} {plan.evidence.green.name}" == expected


@table(
    {
        "private": (case(nightly("RG"), bug=Bug(1, BugAccess.PRIVATE)), "bug_is_readable"),
        "closed": (case(nightly("RG"), status="CLOSED WONTFIX"), "bug_is_on_qa"),
        "declined on QA": (case(nightly("RG"), status="ON_QA WONTFIX"), "bug_is_on_qa"),
        "no release": (case(nightly("RG"), release=None), "release_is_tracked"),
        "no link": (case(nightly("RG"), links=[]), "bug_has_a_link"),
        "nothing scanned": (case(nightly("?")), "release_has_a_build"),
        "only a retired stream": (case(nightly("RG", **RETIRED)), "release_has_a_build"),
        "never failed": (case(nightly("GH")), "link_failed_before"),
        "was absent or unjudged": (case(nightly("K-EG")), "link_failed_before"),
        "failed only later": (case(nightly("G"), reported=[ci(".R")]), "link_failed_before"),
        "failed by another check version": (
            case(altered(nightly("RG"), "R", {"check_version": 0})),
            "link_failed_before",
        ),
        "failed by other settings": (
            case(altered(nightly("RG"), "R", {"settings": "other"})),
            "link_failed_before",
        ),
        "failed against another declaration": (
            case(altered(altered(nightly("RG"), "G", FIDELITY), "R", FIDELITY, declared="other")),
            "link_failed_before",
        ),
        "edited by hand in a cluster": (in_cluster("1", "1"), "link_failed_before"),
        "an exhibit that passes": (
            case(nightly("G"), supplied_builds=[exhibit("H")]),
            "link_failed_before",
        ),
        "a newer exhibit": (
            case(nightly("G"), supplied_builds=[exhibit("R", 2)]),
            "link_failed_before",
        ),
        "an exhibit by another check version": (
            case(altered(nightly("G"), "G", {"check_version": 2}), supplied_builds=[exhibit("R")]),
            "link_failed_before",
        ),
        "still red": (case(nightly("RS")), "link_passes_now"),
        "red again": (case(nightly("RGR")), "link_passes_now"),
        "gone": (case(nightly("R-")), "link_passes_now"),
        "gone after the fix": (case(nightly("RG-")), "link_passes_now"),
        "an error": (case(nightly("RE")), "link_passes_now"),
        "a skip": (case(nightly("RK")), "link_passes_now"),
        "only one variant left": (
            case(altered(nightly("RG"), "G", variant=Variant(("TechPreviewNoUpgrade",)))),
            "link_passes_now",
        ),
        "the fault has not arrived": (case(nightly("G.G"), ci("GR")), "build_has_the_fix"),
        "the fault has not arrived, and CI lost the CRD": (
            case(nightly("G..G"), ci("GR-")),
            "build_has_the_fix",
        ),
        "the pass was rejected": (case(nightly("Rg")), "build_is_eligible"),
        "stale": (case(nightly("RG", **STALE)), "stream_is_fresh"),
        "a newer build waits": (case(nightly("RG?")), "no_newer_build_waits"),
        "a newer CI build waits": (case(nightly("RG"), ci("..?")), "no_newer_build_waits"),
        "newer CI is red": (case(nightly("RG"), ci("..R")), "no_newer_build_is_red"),
        "a newer rejected build is red": (case(nightly("RGr")), "no_newer_build_is_red"),
        "CI cannot stand in for a stable stream": (
            case(history("stable", "R.R"), ci("RG")),
            "no_newer_build_is_red",
        ),
        "the nightly is stale": (case(nightly("R", **STALE), ci("RG")), "ci_may_stand_in"),
        "the nightly lost the CRD": (case(nightly("R.-"), ci("RG")), "ci_may_stand_in"),
        "the nightly cannot be judged": (case(nightly("R.E"), ci("RG")), "ci_may_stand_in"),
        "the nightly failed again": (case(nightly("R.GR"), ci("RG")), "ci_may_stand_in"),
        "the nightly fails with a newer CRD": (case(nightly("R.S"), ci("RG")), "ci_may_stand_in"),
        "CI has a laxer Kubernetes": (ci_on("1.15.0", OTHER_KUBERNETES), "ci_may_stand_in"),
        "the nightly fails with a CRD that only passed before the fix": (
            case(altered(nightly("R..S"), "S", content="H"), ci("HRG")),
            "ci_may_stand_in",
        ),
        "overruled after the newest eligible build": (
            case(
                nightly("RGHk"),
                verifications=[written(case(nightly("RG")), 4, WriteState.OVERRULED)],
            ),
            "changed_since_overruled",
        ),
        "overruled": (overruled([nightly("RG")], nightly("RGG")), "changed_since_overruled"),
        "overruled, and the CRD came and went": (
            overruled([nightly("RG")], nightly("RG-G")),
            "changed_since_overruled",
        ),
        "overruled after an earlier return": (
            overruled([nightly("RGRG")], nightly("RGRGG")),
            "changed_since_overruled",
        ),
        "overruled in CI, and the nightly caught up": (
            overruled([nightly("R"), ci("RG")], nightly("R.G"), ci("RG")),
            "changed_since_overruled",
        ),
        "overruled in CI, and a nightly with a gap caught up": (
            overruled([nightly("R-R"), ci("R..G")], nightly("R-R.G"), ci("R..G")),
            "changed_since_overruled",
        ),
        "overruled, and the nightly got what CI had then": (
            overruled([nightly("RG"), ci("R.H")], nightly("RG.H"), ci("R.H")),
            "changed_since_overruled",
        ),
    }
)
def test_a_bug_is_held_by_this_condition_alone(given, expected):
    plan = plan_update(given)

    assert [each.name for each in decide(given).conditions if not each.met] == [expected]
    assert plan is None or plan.action is Action.SEND_BACK


@table(
    {
        "red": (case(nightly("R")), "fails. It is empty."),
        "waiting": (case(nightly("RG?")), "A newer build, nightly-3, is pending."),
        "contradicted": (case(nightly("RG"), ci("..R")), "fails in a newer build, ci-3."),
        "lost": (case(nightly("R.-"), ci("RG")), "the CRD is not there."),
        "overruled": (overruled([nightly("RG")], nightly("RG")), "neither the CRD nor"),
    }
)
def test_an_unmet_condition_says_why(given, expected):
    (unmet,) = (each for each in decide(given).conditions if not each.met)

    assert expected in unmet.message


def test_only_a_newer_cluster_can_mend_what_an_install_lost():
    upgraded_operator = in_cluster("1", "2")
    (stream,) = upgraded_operator.streams
    link = replace(LINK, check="fidelity")
    stream = replace(stream, runs={(link.crd, link.check): stream.runs[SUBJECT]})

    assert plan_update(case(stream, links=[link])) is None


def test_a_crd_that_we_cited_stays_rejected_after_the_streams_have_moved_on():
    first = written(case(nightly("RG")), 2, WriteState.OVERRULED)
    second = written(case(nightly("RGH")), 3, WriteState.OVERRULED)

    assert plan_update(case(nightly("RGHG"), verifications=[first, second])) is None


@pytest.mark.parametrize(("timeline", "lagging"), [("RRR", ("nightly-3",)), ("-", ())])
def test_the_proof_names_a_nightly_that_lacks_the_fix(timeline, lagging):
    assert decide(case(nightly(timeline), ci("RG"))).proof.lagging == lagging


@table(
    {
        "red and older": (exhibit("R"), None),
        "green": (exhibit("G"), "no link fails there"),
        "empty": (exhibit(""), "does not hold the linked CRD"),
        "ambiguous": (exhibit("RG"), "several copies"),
        "newer": (exhibit("R", 2), "not older"),
    }
)
def test_an_exhibit_must_show_the_fault_beyond_doubt(given, expected):
    objection = objection_to_supplied_build(case(nightly("G")), given)

    assert expected in objection if expected else objection is None


@pytest.mark.parametrize(
    ("earlier", "due"),
    [(None, True), (WriteState.WITHDRAWN, True), (WriteState.WRITTEN, False)],
)
def test_the_assignee_is_told_once_and_the_status_is_left(earlier, due):
    told = [written(case(nightly("RG"), status="POST"), 2, earlier)] if earlier else []

    plan = plan_update(case(nightly("RGRH"), status="POST", verifications=told))

    assert (plan and (plan.action, plan.new_status)) == ((Action.NOTIFY, None) if due else None)

"""Readiness, on timelines as `tests.support.cases` draws them."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crdtrack.advisories.policy.bugs import has_shipped, standing, withholding
from crdtrack.advisories.policy.readiness import assess, choose_candidate
from crdtrack.advisories.policy.values import (
    Advisory,
    AdvisoryBug,
    AdvisoryEvidence,
    AdvisoryState,
    Attestation,
    ReasonType,
    Waiver,
    advisory_name,
    name_key,
)
from crdtrack.backports.policy import Decline, LinkResult, judge_release
from crdtrack.history.policy.regressions import ReleaseHistory
from crdtrack.model.bugs import Bug, BugAccess
from crdtrack.model.builds import BuildState, Freshness, Phase
from crdtrack.model.errors import BadInput
from crdtrack.model.history import FIDELITY, Subject
from crdtrack.model.releases import Release
from crdtrack.model.results import Variant
from crdtrack.model.waivers import Scope
from tests.support.cases import LINK, RELEASE, SITE, SUBJECT, altered, ci, day, history, nightly
from tests.support.set_up_costs import how_many

NOW = day(20)
STALE, RETIRED = Freshness.STALE, Freshness.RETIRED
INSTALLED = Subject(SUBJECT.crd, FIDELITY)
NEXT = Release("openshift", 4, 4)


def bug(state="VERIFIED", number=1, targets=(RELEASE,), **more):
    status, _, resolution = state.partition(" ")
    read = Bug(number, status=status, resolution=resolution, assignee="dev", qa_contact="qa")
    return AdvisoryBug(read, SITE.workflow.stage(read), targets, **more)


def hidden(entry=None, access=BugAccess.PRIVATE, attested_until=None):
    entry = entry or bug()
    unread = Bug(entry.bug.id, access)
    word = attested_until and Attestation(unread.id, "admin", "Seen.", day(0), day(attested_until))
    return AdvisoryBug(unread, SITE.workflow.stage(unread), (), attestation=word)


def backport(*newer):
    return bug(next_release=newer)


def skipping(*fails, declined=False):
    """The next release has no bug for its fix, and these verdicts on its links."""
    readings = [LinkResult(LINK, each, "So.") for each in fails]
    decline = Decline(1, NEXT, "lead", "Not needed.", NOW) if declined else None
    return bug(skipped=[judge_release(NEXT, SITE.workflow, readings, [], decline=decline)])


def waiver(given_on=10, until=30, keys=(("empty", ""),), subject=SUBJECT, **more):
    scopes = frozenset(Scope(rule=rule, paths=(path,)) for rule, path in keys)
    terms = (scopes, "lead", "Known.", day(given_on), day(until))
    return Waiver(7, RELEASE, subject, *terms, **more)


def cluster(timeline, **options):
    """A stream of clusters, whose timeline is that of `fidelity`."""
    stream = history("stable", timeline, of_clusters=True, **options)
    for letter in "RGE":
        stream = altered(stream, letter, basis={"check": FIDELITY})
    return replace(stream, runs={INSTALLED: stream.runs[SUBJECT]})


def build(stream, number):
    runs = [run for each in stream.runs.values() for run in each]
    known = [stream.newest, *stream.unscanned, *(b for run in runs for b in (run.first, run.last))]
    return next(each for each in known if each and each.id == number)


def shipment(*streams, previous=(), pin=None, read_in=None, limit=(), **more):
    """`pin` is a day of the first stream, and `read_in` one of the last, which runs it."""

    def polled(each):
        never = each.freshness is STALE and not each.newest
        return replace(each, stream=replace(each.stream, polled_at=None if never else NOW))

    streams = [polled(each) for each in streams or [nightly("G")]]
    whole = AdvisoryEvidence(
        Advisory(1, "RHBA-2020:0062", RELEASE, operators=limit),
        ReleaseHistory(RELEASE, streams, [polled(each) for each in previous]),
        candidate=build(streams[0], pin) if pin else choose_candidate(streams),
        operators={"widget", "gadget"},
        bugs=(),
        waivers=(),
        paths=(),
        now=NOW,
        pinned=bool(pin),
        clusters=[build(streams[-1], read_in)] if read_in else [],
    )
    return replace(whole, **more)


def refused(check="admission"):
    stream = nightly("R")
    return replace(stream, runs={Subject(SUBJECT.crd, check): stream.runs[SUBJECT]})


def unscanned(stream, **changes):
    return replace(stream, unscanned=tuple(replace(each, **changes) for each in stream.unscanned))


def beside_a_passing_cluster(other, **more):
    """Both run the candidate, but only the one named `lab` has a pass for it."""
    lab = cluster("G")
    reading = replace(lab.newest, stream="lab")
    lab = replace(lab, stream=replace(lab.stream, name="lab"))
    return shipment(nightly("..G"), lab, other, clusters=[reading, other.newest], **more)


def answer(case):
    found = assess(case)
    return " ".join([found.readiness, *(reason.type for reason in found.reasons)])


def with_bugs(*bugs, **more):
    return shipment(bugs=bugs, **more)


LINKED = [bug(links=[LINK])]
LINKED_INSTALL = [bug(links=[replace(LINK, check=FIDELITY)])]
REGRESSION, NO_VERDICT = "blocked regression", "unknown no_verdict"
NOT_VERIFIED, WAITS = "blocked bug_not_verified", "blocked next_release_not_verified"
UNREADABLE, GAP = "unknown bug_unreadable", "unknown history_incomplete"
IN_DOUBT = "unknown stream_in_doubt"

CASES = {
    "it was dropped": (
        shipment(advisory=Advisory(1, "Extras", RELEASE, state=AdvisoryState.DROPPED)),
        "blocked advisory_dropped",
    ),
    "the tag of its pinned build has moved": (
        shipment(pin=1, replacement=nightly("GR").newest),
        "unknown candidate_replaced",
    ),
    "verified bug": (with_bugs(bug(), bug("RELEASE_PENDING"), bug("CLOSED ERRATA")), "ready"),
    "bug on qa": (with_bugs(bug("ON_QA")), NOT_VERIFIED),
    "declined bug": (with_bugs(bug("CLOSED WONTFIX")), NOT_VERIFIED),
    "bug closed without an erratum": (with_bugs(bug("CLOSED CURRENTRELEASE")), NOT_VERIFIED),
    "other release": (with_bugs(bug(targets=[NEXT])), "blocked bug_targets_other_release"),
    "no target": (with_bugs(bug(targets=[])), "blocked bug_targets_other_release"),
    "unconfirmed write": (with_bugs(bug(unsettled="it waits.")), "unknown write_unsettled"),
    "flaw": (with_bugs(bug("NEW", targets=[], is_flaw=True)), "ready"),
    "flaw whose check fails": (
        shipment(nightly("R"), bugs=[bug("NEW", is_flaw=True, links=[LINK])]),
        "blocked linked_check_fails",
    ),
    "private bug": (with_bugs(hidden()), UNREADABLE),
    "attested bug": (with_bugs(hidden(attested_until=21)), "ready"),
    "attestation expired": (with_bugs(hidden(attested_until=20)), UNREADABLE),
    "attested bug that is missing": (with_bugs(hidden(None, BugAccess.MISSING, 21)), UNREADABLE),
    "attested bug that can be read": (
        with_bugs(bug("NEW", attestation=hidden(attested_until=21).attestation)),
        NOT_VERIFIED,
    ),
    "withheld link": (with_bugs(bug(withholders=[2])), "unknown link_withheld"),
    "bugzilla down": (with_bugs(bug("ON_QA"), problem="503"), "unknown bugzilla_unreadable"),
    "jira down": (
        with_bugs(bug("ON_QA"), problem="503", tracker_name="jira"),
        "unknown jira_unreadable",
    ),
    "old mirror": (with_bugs(mirror_is_stale=True, mirrored_at=day(1)), "unknown mirror_stale"),
    "next release verified": (with_bugs(backport(bug(number=2))), "ready"),
    "next release has the fix": (with_bugs(backport(bug("CLOSED CURRENTRELEASE", 2))), "ready"),
    "next release has no fault": (with_bugs(backport(bug("CLOSED NOTABUG", 2))), "ready"),
    "next release declined": (with_bugs(backport(bug("CLOSED WONTFIX", 2))), WAITS),
    "one of next release on qa": (with_bugs(backport(bug(number=2), bug("ON_QA", 3))), WAITS),
    "skipped release fails": (with_bugs(skipping(True)), WAITS),
    "skipped release fails and is declined": (with_bugs(skipping(True, declined=True)), "ready"),
    "skipped release passes": (with_bugs(skipping(False)), "ready"),
    "skipped release has no verdict": (with_bugs(skipping(False, None)), NO_VERDICT),
    "skipped release needs no verdict": (with_bugs(skipping(None, declined=True)), "ready"),
    "skipped release has no link": (with_bugs(skipping()), "ready"),
    "next release private": (with_bugs(backport(hidden(bug(number=2)))), UNREADABLE),
    "next release attested": (with_bugs(backport(hidden(attested_until=21))), "ready"),
    "next release unconfirmed": (
        with_bugs(backport(bug(number=2, unsettled="it waits."))),
        "unknown write_unsettled",
    ),
    "only ci": (shipment(ci("G")), "unknown no_candidate"),
    "only retired": (shipment(nightly("G", freshness=RETIRED)), "unknown no_candidate"),
    "no candidate and a bug": (
        shipment(ci("G"), bugs=[bug("NEW")]),
        "blocked bug_not_verified no_candidate",
    ),
    "rejected build is passed over": (shipment(nightly("GRg")), REGRESSION),
    "rejected build is pinned": (shipment(nightly("Gg"), pin=2), "unknown candidate_not_accepted"),
    "only build pending": (shipment(nightly("?")), "unknown candidate_not_scanned"),
    "rejected build pending": (shipment(unscanned(nightly("G?"), phase=Phase.REJECTED)), "ready"),
    "accepted by its own stream": (shipment(replace(ci("G"), phases=()), nightly("G")), "ready"),
    "retired stream accepts nothing": (
        shipment(replace(nightly("G", freshness=RETIRED), phases=()), pin=1),
        "unknown stream_stale",
    ),
    "pending candidate": (shipment(nightly("GR?")), "unknown candidate_not_scanned"),
    "pin before a pending build": (shipment(nightly("G?"), pin=1), "ready"),
    "pin before a regression": (shipment(nightly("GR"), pin=1), "ready"),
    "pin before the fix": (shipment(nightly("GRG"), pin=2), REGRESSION),
    "pin in a retired stream": (
        shipment(nightly("G", freshness=RETIRED), pin=1),
        "unknown stream_stale",
    ),
    "newer stable build": (shipment(nightly("G"), history("stable", ".R")), REGRESSION),
    "older stable build": (shipment(nightly("G.G"), history("stable", ".R")), "ready"),
    "stale stream": (shipment(nightly("G", freshness=STALE)), "unknown stream_stale"),
    "stale rival": (
        shipment(nightly(".G"), history("stable", "G", STALE)),
        "unknown stream_stale",
    ),
    "stale rival of a pin": (shipment(nightly("G"), history("stable", "G", STALE), pin=1), "ready"),
    "stale ci": (shipment(nightly("G"), ci("G", freshness=STALE)), "ready"),
    "blocked outranks unknown": (
        shipment(nightly("GR", freshness=STALE)),
        "blocked stream_stale regression",
    ),
    "no crd": (shipment(operators=()), NO_VERDICT),
    "link green": (shipment(nightly("RG"), bugs=LINKED), "ready"),
    "link red": (shipment(nightly("R"), ci(".G"), bugs=LINKED), "blocked linked_check_fails"),
    "link red and waived": (
        shipment(nightly("GR"), bugs=LINKED, waivers=[waiver()]),
        "blocked linked_check_fails",
    ),
    "link red at another operator": (
        shipment(nightly("GR"), bugs=LINKED, limit=("gadget",)),
        "blocked linked_check_fails",
    ),
    "linked crd gone": (shipment(nightly("R-"), bugs=LINKED), NO_VERDICT),
    "link skipped": (shipment(nightly("RK"), bugs=LINKED), NO_VERDICT),
    "link red in a variant that is gone": (
        shipment(
            altered(nightly(".G"), "G", variant=Variant(("Default",))),
            altered(ci("R"), "R", variant=Variant(("TechPreviewNoUpgrade",))),
            bugs=LINKED,
        ),
        NO_VERDICT,
    ),
    "link red in a later variant": (
        shipment(
            altered(nightly("G"), "G", variant=Variant(("Default",))),
            altered(ci(".R"), "R", variant=Variant(("TechPreviewNoUpgrade",))),
            bugs=LINKED,
        ),
        "ready",
    ),
    "old failure": (shipment(nightly("RR")), "ready"),
    "old failure not judged": (shipment(nightly("RE")), NO_VERDICT),
    "regression no longer checked": (shipment(nightly("GRK")), NO_VERDICT),
    "the same, waived": (shipment(nightly("GRK"), waivers=[waiver()]), "ready"),
    "old failure no longer checked": (shipment(nightly("RK")), "ready"),
    "cannot be installed": (shipment(refused()), "blocked cannot_be_installed"),
    "nor can another operator's CRD": (
        shipment(refused(), limit=["gadget"]),
        "blocked cannot_be_installed",
    ),
    "nor can a bundle": (shipment(refused("bundle")), "blocked cannot_be_installed"),
    "restored": (shipment(restored_at=NOW), "unknown restore_unconfirmed"),
    "restored, and blocked": (
        shipment(nightly("GR"), restored_at=NOW),
        "blocked restore_unconfirmed regression",
    ),
    "poll failed": (shipment(nightly("G", problem="429")), IN_DOUBT),
    "poll failed, and pinned": (shipment(nightly("G", problem="429"), pin=1), IN_DOUBT),
    "poll failed, and blocked": (
        shipment(nightly("GR", problem="429")),
        "blocked stream_in_doubt regression",
    ),
    "lists nothing": (shipment(nightly("G", lists_nothing=True)), IN_DOUBT),
    "candidate no longer listed": (shipment(nightly("G", unlisted="nightly-1")), IN_DOUBT),
    "pinned before one that is not": (
        shipment(nightly("GH", unlisted="nightly-2"), pin=1),
        "ready",
    ),
    "poll of a rival failed": (
        shipment(nightly(".G"), history("stable", "G", problem="!")),
        IN_DOUBT,
    ),
    "older build of a rival unread": (shipment(nightly("..G"), history("stable", "G?")), "ready"),
    "rival never had builds": (
        shipment(nightly("G"), history("stable", "", lists_nothing=True)),
        "ready",
    ),
    "poll of ci failed": (shipment(nightly("G"), ci("G", problem="429")), "ready"),
    "pass not judged": (shipment(nightly("GE")), NO_VERDICT),
    "fix not judged": (shipment(nightly("RGE")), NO_VERDICT),
    "regression not judged": (shipment(nightly("GRE")), NO_VERDICT),
    "regressed crd removed": (shipment(nightly("GR-")), "ready"),
    "passed in previous release": (shipment(nightly("R"), previous=[nightly("G")]), REGRESSION),
    "earlier build pending": (shipment(nightly("?R")), GAP),
    "previous release pending": (shipment(nightly(".R"), previous=[ci("?")]), GAP),
    "stream never read": (shipment(nightly("R"), ci("", freshness=STALE)), "ready"),
    "earlier build pending, and no verdict": (shipment(nightly("?E")), GAP),
    "earlier build lost": (
        shipment(unscanned(nightly("?R"), state=BuildState.UNREADABLE)),
        "ready",
    ),
    "later build pending": (shipment(nightly("R"), ci(".?")), "ready"),
    "retired stream pending": (shipment(nightly(".R"), ci("?", freshness=RETIRED)), "ready"),
    "pending with no old failure": (shipment(nightly("?G")), "ready"),
    "own operator": (shipment(nightly("GR"), limit=("widget",)), REGRESSION),
    "another operator": (shipment(nightly("GR"), limit=("gadget",)), "ready"),
    "another operator not judged": (shipment(nightly("GE"), limit=("gadget",)), "ready"),
    "misspelt operator": (shipment(nightly("GR"), limit=("widgte",)), "unknown operator_absent"),
    "waived": (shipment(nightly("GR"), waivers=[waiver()]), "ready"),
    "waived again": (shipment(nightly("GR"), waivers=[waiver(until=11), waiver()]), "ready"),
    "waived after its return": (shipment(nightly("GRGR"), waivers=[waiver(4)]), "ready"),
    "waived while fixed": (shipment(nightly("GRGHR"), waivers=[waiver(4)]), REGRESSION),
    "waived while ci lagged": (
        shipment(nightly("GRG.R"), ci(".RRS"), waivers=[waiver(4)]),
        REGRESSION,
    ),
    "another waived": (shipment(nightly("GR"), waivers=[waiver(subject=INSTALLED)]), REGRESSION),
    "install regressed": (shipment(cluster("GR")), REGRESSION),
    "install not compared": (shipment(cluster("GR-")), NO_VERDICT),
    "install not compared then": (shipment(cluster("GR-G"), pin=3), NO_VERDICT),
    "install regressed later": (shipment(cluster("GR"), pin=1), "ready"),
    "install mended": (shipment(cluster("GRG-")), "ready"),
    "install never right": (shipment(cluster("R-")), "ready"),
    "install waived": (shipment(cluster("GR-"), waivers=[waiver(subject=INSTALLED)]), "ready"),
    "install of another operator": (shipment(cluster("GR-"), limit=("gadget",)), "ready"),
    "no cluster runs it": (shipment(nightly("..G"), cluster("GR")), NO_VERDICT),
    "no cluster ran it before the fix": (shipment(nightly("..G"), cluster("GR.G")), NO_VERDICT),
    "no cluster ran it before the fault": (shipment(nightly("G"), cluster("GR")), NO_VERDICT),
    "retired cluster": (shipment(nightly("..G"), cluster("GR", freshness=RETIRED)), "ready"),
    "its cluster fails": (shipment(nightly("G"), cluster("GR"), read_in=2), REGRESSION),
    "its cluster compares nothing": (shipment(nightly("G"), cluster("GR-"), read_in=3), NO_VERDICT),
    "its cluster passes": (shipment(nightly("G"), cluster("GRG"), read_in=3), "ready"),
    "its cluster is stale": (
        shipment(nightly("G"), cluster("G", freshness=STALE), read_in=1),
        "unknown stream_stale",
    ),
    "its cluster proves a link": (
        shipment(nightly("G"), cluster("RG"), read_in=2, bugs=LINKED_INSTALL),
        "ready",
    ),
    "one of its clusters passes": (beside_a_passing_cluster(cluster("GR-")), "ready"),
    "one of its clusters lacks the operator": (
        beside_a_passing_cluster(cluster("-"), bugs=LINKED_INSTALL),
        "ready",
    ),
    "its cluster fails another check": (
        shipment(nightly("G"), history("stable", "GR", of_clusters=True), read_in=2),
        "ready",
    ),
    "its cluster passes another linked check": (
        shipment(nightly("R"), history("stable", ".G", of_clusters=True), read_in=2, bugs=LINKED),
        "blocked linked_check_fails",
    ),
    "no cluster proves a link": (
        shipment(nightly("G"), cluster("RG"), bugs=LINKED_INSTALL),
        NO_VERDICT,
    ),
}


@pytest.mark.parametrize(("case", "expected"), CASES.values(), ids=CASES)
def test_the_answer_and_its_reasons(case, expected):
    assert answer(case) == expected


def test_every_type_of_reason_has_a_case():
    seen = {word for _, expected in CASES.values() for word in expected.split()}

    assert set(ReasonType) - seen == {ReasonType.RESTRICTED_BUG, ReasonType.JIRA_ISSUE}


@pytest.mark.parametrize(
    ("timeline", "lapsed", "saying"),
    [
        ("GR", waiver(until=20), "expired on 2019-11-21"),
        ("GR", waiver(revoked_by="qe", revoked_at=day(11)), "was revoked by qe"),
        ("GR", waiver(keys=[("empty", "spec")]), "does not cover all of its findings"),
        ("GRGR", waiver(3), "was given before the failure was fixed and came back"),
    ],
)
def test_a_regression_gives_its_evidence_and_why_its_waiver_lapsed(timeline, lapsed, saying):
    (reason,) = assess(shipment(nightly(timeline), waivers=[lapsed])).reasons

    evidence, last = reason.evidence, len(timeline)
    assert reason.message.endswith(f"Waiver 7 {saying}.")
    assert (evidence.first_bad, evidence.compared_with) == (
        f"nightly-{last}",
        f"nightly-{last - 1}",
    )
    assert (evidence.operator, evidence.lapsed_waiver) == ("widget", 7)
    assert [finding.rule for finding in evidence.findings] == ["empty"]


@pytest.mark.parametrize(
    ("state", "who", "contact"),
    [("POST", "developer", "dev"), ("ON_QA", "qe", "qa"), ("CLOSED WONTFIX", "release_lead", None)],
)
def test_an_unverified_bug_names_whose_turn_it_is(state, who, contact):
    (reason,) = assess(with_bugs(bug(state))).reasons

    assert (reason.who, reason.contact, reason.evidence.status) == (who, contact, state)


@pytest.mark.parametrize(
    ("case", "saying"),
    [
        (with_bugs(bug("NEW")), "hand it to QE"),
        (with_bugs(bug("ON_QA")), "Verify it by hand"),
        (with_bugs(bug("ON_QA", links=[LINK])), "crdtrack bug show 1"),
        (with_bugs(bug("CLOSED WONTFIX")), "Reopen it, or take it out: crdtrack advisory edit"),
        (with_bugs(hidden()), "crdtrack advisory attest RHBA-2020:0062 1 --reason"),
        (with_bugs(hidden(attested_until=1)), "attestation expired on 2019-11-02"),
        (with_bugs(hidden(access=BugAccess.MISSING)), "Check its number"),
        (shipment(limit=("widgte",)), "did you mean widget?"),
    ],
)
def test_a_reason_says_what_to_do_next(case, saying):
    (reason,) = assess(case).reasons

    assert saying in f"{reason.message} {reason.next_step}"


def test_withholding_one_bug_leaves_its_doubt_and_the_other_reasons():
    reasons = assess(with_bugs(bug("ON_QA"), hidden(bug(number=2)))).reasons

    first, second = withholding(reasons, {2})

    assert (first, second.type, second.effect) == (reasons[0], "restricted_bug", "unknown")


def test_a_bug_is_marked_by_who_verified_it():
    marks = [standing(bug(verified_by_us=ours), NOW) for ours in (True, False)]

    assert marks == ["verified_by_crdtrack", "verified_by_person"]


def test_of_a_restricted_bug_in_the_next_release_only_the_number_is_left():
    reasons = assess(with_bugs(backport(bug("ON_QA", 2), hidden(bug(number=2))))).reasons

    (seen,) = withholding(reasons, {2})

    assert (seen.type, seen.effect, seen.bug, seen.contact) == (
        "restricted_bug",
        "blocked",
        2,
        None,
    )
    assert "ON_QA" not in repr(seen)


@pytest.mark.parametrize(
    ("bugs", "shipped"),
    [
        ([], False),
        ([bug("CLOSED ERRATA"), bug()], False),
        ([bug("CLOSED ERRATA"), hidden()], False),
        ([bug("CLOSED ERRATA", targets=[NEXT])], False),
        ([hidden(attested_until=21)], False),
        ([bug("CLOSED ERRATA"), bug("NEW", is_flaw=True), hidden(attested_until=21)], True),
    ],
)
def test_it_has_shipped_when_all_the_bugs_that_can_have(bugs, shipped):
    assert has_shipped(with_bugs(*bugs)) is shipped


STATES = st.sampled_from(["VERIFIED", "VERIFIED", "CLOSED ERRATA", "ON_QA", "CLOSED WONTFIX"])
BUGS = st.builds(
    bug,
    STATES,
    links=st.sampled_from([[], [LINK]]),
    is_flaw=st.booleans(),
    next_release=st.lists(st.builds(bug, STATES, st.just(2)), max_size=2),
)
TIMELINES = st.text("GGGRRE-K?gr", min_size=1, max_size=4)


def _less_readable(case):
    """The same shipment, with each thing in turn made unreadable in each way."""
    yield replace(case, problem="Bugzilla is down")
    for at, entry in enumerate(case.bugs):
        others = [*case.bugs[:at], *case.bugs[at + 1 :]]
        for access in set(BugAccess) - {BugAccess.READABLE}:
            yield replace(case, bugs=[*others, hidden(entry, access)])
            if entry.next_release:
                newer = [hidden(entry.next_release[0], access), *entry.next_release[1:]]
                yield replace(case, bugs=[*others, replace(entry, next_release=newer)])
    for state in set(BuildState) - {BuildState.SCANNED} if case.candidate else ():
        yield replace(case, candidate=replace(case.candidate, state=state), operators=())
    for stream in case.history.streams:
        stale = replace(stream, freshness=STALE)
        never_read = replace(history(stream.stream.kind, "", STALE), stream=stream.stream)
        for worse in (stale, replace(never_read, stream=replace(stream.stream, polled_at=None))):
            # Only the nightlies count without ever having had a build.
            if worse is stale or stream is case.history.streams[0]:
                streams = [worse if each is stream else each for each in case.history.streams]
                less = replace(case.history, streams=streams)
                yield replace(case, history=less, candidate=choose_candidate(streams))


@settings(max_examples=how_many(300))
@given(
    TIMELINES,
    TIMELINES,
    st.none() | TIMELINES.map(cluster) | TIMELINES.map(lambda marks: history("stable", marks)),
    st.lists(BUGS, max_size=2),
    st.sampled_from([[], [waiver()]]),
)
def test_making_anything_unreadable_never_turns_an_advisory_ready(ours, cis, third, bugs, waivers):
    case = shipment(nightly(ours), ci(cis), *filter(None, [third]), bugs=bugs, waivers=waivers)

    if answer(case) != "ready":
        assert "ready" not in map(answer, _less_readable(case)), (ours, cis, answer(case))


@pytest.mark.parametrize(
    "typed",
    [
        " rhba-2020:0062 ",
        "RHBA-2020:0062-04",
        "RHBA 2020-0062",
        "RHBA\u20112020\uff1a0062",
        "RHBA-2020%3A0062",
        "https://access.redhat.com/errata/RHBA-2020:0062/",
    ],
)
def test_a_name_is_read_as_people_type_it(typed):
    assert (advisory_name(typed), name_key(typed)) == ("RHBA-2020:0062", name_key("RHBA-2020:62"))


def test_names_that_differ_in_type_year_or_number_are_different():
    names = ["RHBA-2020:62", "RHSA-2020:62", "RHBA-2021:62", "RHBA-2020:620", "4.3 extras"]

    assert len(set(map(name_key, names))) == len(names)


@pytest.mark.parametrize("typed", ["", "12", "a/b", "<b>", "x" * 200, "a\x00b"])
def test_what_cannot_name_an_advisory_is_refused(typed):
    with pytest.raises(BadInput, match="cannot name"):
        advisory_name(typed)

"""Cases for the pure policy, drawn as timelines with one character a day.

    R S   fails, with one CRD or another        -   the CRD is not there
    G H   passes, likewise                      E   could not be judged
    ?     waits for its scan                    K   skipped
    .     no build that day

A build in lower case was rejected by its controller. A day's CI build is older than its nightly.
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import groupby

from crdtrack.bugs.policy.outcomes import SuppliedBuild
from crdtrack.model.bugs import Bug, Link
from crdtrack.model.builds import Build, BuildState, Freshness, Phase, Stream, StreamKind
from crdtrack.model.history import Basis, InventoryEntry, Result, Run, StreamHistory, Subject
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.releases import Release
from crdtrack.model.results import Finding, Judgement, Outcome, Severity, Variant
from crdtrack.model.writes import WriteState
from crdtrack.trackers.bugzilla.site import BugzillaSite
from crdtrack.verification.policy.plans import plan_update
from crdtrack.verification.policy.verdicts import BugEvidence, Verification

SITE = BugzillaSite()
RELEASE = Release("openshift", 4, 3)
SUBJECT = Subject("widgets.example.com", "explain")
LINK = Link(1, *SUBJECT)
_BASIS = Basis("explain", 1, "", "")
_FAILS = Judgement(Outcome.FAIL, (Finding("empty", Severity.ERROR, "It is empty."),))
_PASSES = Judgement(Outcome.PASS)
_JUDGEMENTS = {
    **dict.fromkeys("RS", _FAILS),
    **dict.fromkeys("GH", _PASSES),
    "E": Judgement(Outcome.ERROR),
    "K": Judgement(Outcome.SKIP),
}
_HOURS = {"ci": 1, "nightly": 2, "stable": 3}


def day(number):
    """The end of that day. The first is day 1."""
    return datetime(2019, 11, 1, tzinfo=UTC) + timedelta(days=number)


def result(letter, **entry):
    shipped = InventoryEntry(SUBJECT.crd, Variant(), "widget", letter, "crd.yaml")
    return Result(replace(shipped, **entry), _BASIS, _JUDGEMENTS[letter])


def history(kind, timeline, freshness=Freshness.FRESH, kubernetes="1.16.2", **stream):
    builds = {
        _build(kind, number, mark, kubernetes): mark.upper()
        for number, mark in enumerate(timeline, start=1)
        if mark != "."
    }
    scanned = [build for build in builds if build.state is BuildState.SCANNED]
    runs = []
    for mark, together in groupby(scanned, builds.get):
        run = list(together)
        if runs or mark != "-":
            runs.append(Run(run[0], run[-1], () if mark == "-" else (result(mark),)))
    return StreamHistory(
        Stream(1, kind, RELEASE, StreamKind(kind), **stream),
        freshness,
        newest=next(reversed(scanned), None),
        newest_eligible=next((b for b in reversed(scanned) if b.phase is Phase.ACCEPTED), None),
        phases=frozenset({Phase.ACCEPTED}),
        runs={SUBJECT: tuple(runs)},
        unscanned=tuple(build for build in builds if build not in scanned),
    )


def nightly(timeline, **options):
    return history("nightly", timeline, **options)


def ci(timeline, **options):
    return history("ci", timeline, **options)


def altered(stream, letter, basis=None, **entry):
    """The stream with other details for the results of one letter."""

    def alter(run):
        if run.contents != {letter}:
            return run
        changed = replace(result(letter, **entry), basis=_BASIS._replace(**basis or {}))
        return replace(run, results=(changed,))

    return replace(stream, runs={SUBJECT: tuple(map(alter, stream.runs[SUBJECT]))})


def exhibit(letters, on=0):
    """One copy of the CRD for each letter."""
    build = replace(_build("ci", on, "R", "1.16.2"), stream=None, name="exhibit")
    return SuppliedBuild(build, {SUBJECT: tuple(map(result, letters))}, "qe", from_source=False)


def case(*streams, status="ON_QA", since=0, pulls=(), **more):
    """The bug has had its status since the end of day `since`."""
    status, _, resolution = status.partition(" ")
    bug = Bug(1, status=status, resolution=resolution, pull_requests=pulls)
    return replace(
        BugEvidence(bug, day(since), [LINK], RELEASE, SITE.workflow, streams=streams), **more
    )


def written(earlier, on, state=WriteState.WRITTEN):
    """The record of the update that an earlier case called for."""
    overruled_at = day(on) if state is WriteState.OVERRULED else None
    return Verification(1, plan_update(earlier), state, "marker", day(on), None, overruled_at)


def _build(kind, number, mark, kubernetes):
    at = day(number - 1) + timedelta(hours=_HOURS[kind])
    name = f"{kind}-{number}"
    build = Build(number, kind, name, f"sha256:{name}", name, bytes([number]), at)
    if mark == "?":
        return build
    return replace(
        build,
        state=BuildState.SCANNED,
        kubernetes=KubernetesVersion.parse(kubernetes),
        scanned_at=at,
        phase=Phase.REJECTED if mark.islower() else Phase.ACCEPTED,
    )

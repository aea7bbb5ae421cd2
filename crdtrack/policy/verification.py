"""Whether a bug may move from ON_QA to VERIFIED: a list of named conditions, each explained."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crdtrack.model.bugs import ON_QA, Bug, BugAccess, Link
from crdtrack.model.builds import Build, Freshness, StreamKind
from crdtrack.model.history import Run, StreamHistory
from crdtrack.model.releases import Release
from crdtrack.model.results import Severity
from crdtrack.model.verifications import CitedBuild, Judged, LinkProof, Proof
from crdtrack.policy.commands import reproduce_command
from crdtrack.policy.links import (
    Light,
    PresentPaths,
    is_red,
    light,
    red_findings,
    red_variants,
    runs_of,
    subject_of,
)
from crdtrack.policy.regressions import what_changed
from crdtrack.policy.stand_in import objection_to_stand_in


@dataclass(frozen=True)
class Case:
    """Everything that the decision on one bug rests on."""

    bug: Bug
    links: Sequence[Link]
    release: Release | None
    """The one tracked release that the bug targets."""
    streams: Sequence[StreamHistory] = ()
    reported: Sequence[StreamHistory] = ()
    """The streams of other releases that the bug was reported against."""
    paths: PresentPaths = ()
    rejected: Judged | None = None
    """What the streams held whenever a person overruled us on this bug."""

    @property
    def live_streams(self) -> list[StreamHistory]:
        return [s for s in self.streams if s.freshness is not Freshness.RETIRED]


@dataclass(frozen=True)
class Condition:
    name: str
    met: bool
    message: str
    reproduce: str | None = None


@dataclass(frozen=True)
class Verdict:
    conditions: tuple[Condition, ...]
    proof: Proof | None = None
    """Present only when every condition is met."""


def decide(case: Case) -> Verdict:
    bug = case.bug
    if bug.access is not BugAccess.READABLE:
        return Verdict((Condition("bug_is_readable", False, f"The bug is {bug.access}."),))
    conditions = [_bug_is_on_qa(bug), _release_is_tracked(case), _bug_has_a_link(case)]
    if case.release is None or not case.links:
        return Verdict(tuple(conditions))

    candidates = [_Candidate(case, s, s.newest) for s in case.live_streams if s.newest]
    if not candidates:
        message = f"No build of {case.release} has been scanned."
        return Verdict((*conditions, Condition("release_has_a_build", False, message)))
    best = max(candidates, key=_Candidate.merit)
    conditions += best.conditions
    if case.rejected is not None:
        conditions.append(_changed_since_overruled(best.judged(), case.rejected))
    justified = all(condition.met for condition in conditions)
    return Verdict(tuple(conditions), best.proof() if justified else None)


def judged_now(case: Case) -> Judged:
    """What the newest build of each stream holds of the linked CRDs."""
    heads = [runs[-1] for s in case.streams for link in case.links if (runs := runs_of(link, s))]
    return _judged(heads)


def _bug_is_on_qa(bug: Bug) -> Condition:
    met = bug.status == ON_QA
    status = f"{bug.status} {bug.resolution}".strip()
    return Condition("bug_is_on_qa", met, f"The bug is {status}{'' if met else f', not {ON_QA}'}.")


def _release_is_tracked(case: Case) -> Condition:
    if case.release:
        message = f"It targets {case.release}."
    elif case.bug.targets:
        targets = f"{case.bug.product} {', '.join(case.bug.targets)}"
        message = f"It targets {targets}, which is not exactly one tracked release."
    else:
        message = "It has no target release."
    return Condition("release_is_tracked", case.release is not None, message)


def _bug_has_a_link(case: Case) -> Condition:
    if case.links:
        return Condition("bug_has_a_link", True, f"It is linked to {_listed(case.links)}.")
    command = f"crdtrack bug link {case.bug.id} --crd NAME --check NAME"
    return Condition("bug_has_a_link", False, f"It has no link. Add one with: {command}")


def _changed_since_overruled(now: Judged, rejected: Judged) -> Condition:
    # Another version of a check may name its behaviours differently, which is no change.
    comparable = {basis.standard for basis in rejected.bases}
    new_bases = [basis for basis in now.bases - rejected.bases if basis.standard in comparable]
    met = bool(now.contents - rejected.contents or new_bases)
    since = "the CRD or the Kubernetes behaviour has changed since"
    if not met:
        since = "neither the CRD nor the Kubernetes behaviour has changed since"
    message = f"Someone moved the bug back after crdtrack verified it, and {since}."
    return Condition("changed_since_overruled", met, message)


class _Candidate:
    """The newest build of one stream, tried as the green build."""

    def __init__(self, case: Case, stream: StreamHistory, build: Build) -> None:
        self.case, self.stream, self.build = case, stream, build
        self.others = [other for other in case.live_streams if other is not stream]
        self.is_ci = stream.stream.kind is StreamKind.CI
        self.nightlies = [
            other
            for other in self.others
            if self.is_ci and other.stream.kind is StreamKind.NIGHTLY and other.newest
        ]
        self.conditions = tuple(self._conditions())

    def merit(self) -> tuple[object, ...]:
        """The build that ships is the better witness. When none will do, explain the closest."""
        unmet = [condition.name for condition in self.conditions if not condition.met]
        return not unmet, -unmet.count("link_passes_now"), not self.is_ci, self.build.built_at

    def judged(self) -> Judged:
        return _judged([run for link in self.case.links if (run := self._green(link))])

    def proof(self) -> Proof:
        return Proof(
            release=str(self.case.release),
            green=_cite(self.build),
            links=tuple(map(self._link_proof, self.case.links)),
            lagging=tuple(s.newest.name for s in self.nightlies if s.newest and self._lags(s)),
            judged=self.judged(),
        )

    def _conditions(self) -> Iterator[Condition]:
        for link in self.case.links:
            yield self._link_failed_before(link)
            yield self._link_passes_now(link)
        yield self._stream_is_fresh()
        yield self._no_newer_build_waits()
        yield self._no_newer_build_is_red()
        if self.nightlies:
            yield self._ci_may_stand_in()

    def _green(self, link: Link) -> Run | None:
        runs = runs_of(link, self.stream)
        return runs[-1] if runs else None

    def _red(self, link: Link) -> tuple[Run, Build] | None:
        """The latest earlier failure: in this stream, else this release, else the reported one."""
        green = self._green(link)
        standard = green.basis.standard if green and green.basis else None
        for streams in ([self.stream], self.case.streams, self.case.reported):
            reds = [
                (run, run.last if run.last.precedes(self.build) else run.first)
                for stream in streams
                for run in runs_of(link, stream)
                if is_red(link, run)
                and (run is green or run.first.precedes(self.build))
                and (standard is None or (run.basis and run.basis.standard == standard))
            ]
            if reds:
                return max(reds, key=lambda red: (red[1].built_at, red[1].position))
        return None

    def _light(self, link: Link, stream: StreamHistory) -> Light:
        # Only when the fault never reached this release do another release's variants count.
        failed = [v for s in self.case.streams for v in red_variants(link, runs_of(link, s))] or [
            v for s in self.case.reported for v in red_variants(link, runs_of(link, s))
        ]
        runs = runs_of(link, stream)
        return light(link, runs[-1] if runs else None, failed, self.case.paths)

    def _lags(self, nightly: StreamHistory) -> bool:
        return any(self._light(link, nightly) is not Light.GREEN for link in self.case.links)

    def _link_failed_before(self, link: Link) -> Condition:
        if red := self._red(link):
            return Condition("link_failed_before", True, f"{link} failed in {red[1].name}.")
        message = f"{link} was not seen to fail before {self.build.name}, so a pass proves nothing."
        return Condition("link_failed_before", False, message)

    def _link_passes_now(self, link: Link) -> Condition:
        shown = self._light(link, self.stream)
        message = f"In {self.build.name}, {link} {shown}."
        if shown is Light.RED:
            findings = red_findings(link, runs_of(link, self.stream)[-1].results)
            message += f" {findings[0].message}"
        command = reproduce_command(self.build, subject_of(link))
        return Condition("link_passes_now", shown is Light.GREEN, message, command)

    def _stream_is_fresh(self) -> Condition:
        met = self.stream.freshness is Freshness.FRESH
        state = "was polled recently" if met else "is stale, so there may be newer builds"
        return Condition("stream_is_fresh", met, f"Stream {self.stream.stream.name} {state}.")

    def _no_newer_build_waits(self) -> Condition:
        streams = (self.stream, *self.others)
        waiting = [b for s in streams for b in s.unscanned if not b.precedes(self.build)]
        message = "No newer build is waiting for its scan."
        if waiting:
            message = f"A newer build, {waiting[-1].name}, is {waiting[-1].state}."
        return Condition("no_newer_build_waits", not waiting, message)

    def _no_newer_build_is_red(self) -> Condition:
        # A nightly that a CI build stands in for is judged by the next condition.
        red = [
            (link, run.last)
            for other in self.others
            if not any(other is nightly for nightly in self.nightlies)
            for link in self.case.links
            for run in runs_of(link, other)
            if is_red(link, run) and not run.last.precedes(self.build)
        ]
        message = "No newer build of another stream contradicts it."
        if red:
            message = f"{red[0][0]} fails in a newer build, {red[0][1].name}."
        return Condition("no_newer_build_is_red", not red, message)

    def _ci_may_stand_in(self) -> Condition:
        for nightly in self.nightlies:
            for link in self.case.links:
                green, shown = self._green(link), self._light(link, nightly)
                objection = green and objection_to_stand_in(
                    link, green, nightly, shown, self.case.streams
                )
                if objection:
                    message = f"A CI build cannot stand in for {nightly.stream.name}: {objection}."
                    return Condition("ci_may_stand_in", False, message)
        return Condition("ci_may_stand_in", True, "The CI build may stand in for the nightly.")

    def _link_proof(self, link: Link) -> LinkProof:
        red, green = self._red(link), self._green(link)
        assert red
        assert green
        findings = {f for result in green.results for f in result.judgement.findings}
        return LinkProof(
            link=link,
            check_version=green.results[0].basis.check_version,
            red=_cite(red[1]),
            findings=red_findings(link, red[0].results),
            changed=what_changed(red[0].results, green.results),
            reproduce=(
                reproduce_command(red[1], subject_of(link)),
                reproduce_command(self.build, subject_of(link)),
            ),
            warnings=sum(finding.severity is Severity.WARNING for finding in findings),
        )


def _judged(runs: Sequence[Run]) -> Judged:
    results = [result for run in runs for result in run.results]
    return Judged(frozenset(r.entry.content for r in results), frozenset(r.basis for r in results))


def _cite(build: Build) -> CitedBuild:
    return CitedBuild(build.name, build.digest, str(build.kubernetes))


def _listed(links: Sequence[Link]) -> str:
    return "; ".join(map(str, links))

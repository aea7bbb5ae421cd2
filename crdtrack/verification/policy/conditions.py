"""Whether a bug may move from ON_QA to VERIFIED: a list of named conditions, each explained."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from crdtrack.bugs.policy.outcomes import (
    LinkOutcome,
    SuppliedBuild,
    is_red,
    objection_to_stand_in,
    red_findings,
    run_at,
    runs_of,
    subject_of,
)
from crdtrack.history.policy.builds import doubts
from crdtrack.history.policy.regressions import what_changed
from crdtrack.history.policy.runs import up_to
from crdtrack.history.policy.wording import reproduce_command
from crdtrack.model.bugs import TOKEN_PREFIX, BugAccess, Link, Stage
from crdtrack.model.builds import Build, DoubtKind, StreamKind
from crdtrack.model.history import FIDELITY, Run, StreamHistory
from crdtrack.model.results import Outcome, Severity, overlap
from crdtrack.model.writes import Action
from crdtrack.verification.policy.verdicts import (
    BugEvidence,
    CitedBuild,
    Condition,
    LinkProof,
    Proof,
)


@dataclass(frozen=True)
class Verdict:
    conditions: tuple[Condition, ...]
    proof: Proof | None = None
    """Present when every condition is met, the bug's status aside."""


def decide(evidence: BugEvidence) -> Verdict:
    bug = evidence.bug
    if bug.access is not BugAccess.READABLE:
        return Verdict((Condition("bug_is_readable", False, f"The bug is {bug.access}."),))
    on_qa = _bug_is_on_qa(evidence)
    conditions = [_release_is_tracked(evidence), _bug_has_a_link(evidence)]
    if evidence.release is None or not evidence.links:
        return Verdict((on_qa, *conditions))

    # A build that is not eligible is tried too, to tell the reader that it would do.
    candidates = [
        GreenCandidate(evidence, stream, build)
        for stream in evidence.live_streams
        for build in dict.fromkeys((stream.newest_eligible, stream.newest))
        if build
    ]
    if not candidates:
        message = f"No build of {evidence.release} has been scanned."
        return Verdict((on_qa, *conditions, Condition("release_has_a_build", False, message)))
    best = max(candidates, key=GreenCandidate.merit)
    conditions += best.conditions
    justified = all(condition.met for condition in conditions)
    return Verdict((on_qa, *conditions), best.proof() if justified else None)


def _bug_is_on_qa(evidence: BugEvidence) -> Condition:
    bug, met = evidence.bug, evidence.stage is Stage.ON_QA
    message = f"The bug is {bug.state}{'' if met else f', not {evidence.workflow.on_qa}'}."
    if evidence.stage is Stage.DUPLICATE:
        message = f"The bug is a duplicate of bug {bug.duplicate_of}."
    return Condition("bug_is_on_qa", met, message)


def _release_is_tracked(evidence: BugEvidence) -> Condition:
    if evidence.release:
        message = f"It targets {evidence.release}."
    elif evidence.bug.targets:
        targets = f"{evidence.bug.product} {', '.join(evidence.bug.targets)}"
        message = f"It targets {targets}, which is not exactly one tracked release."
    else:
        message = "It has no target release."
    return Condition("release_is_tracked", evidence.release is not None, message)


def _bug_has_a_link(evidence: BugEvidence) -> Condition:
    place = evidence.link_field
    # All links must pass, and this would have been one.
    if malformed := evidence.malformed:
        message = f"Its {place} has {malformed[0]}, which is not {TOKEN_PREFIX}CRD/CHECK[/PATH]."
        return Condition("bug_has_a_link", False, message)
    if evidence.mistakes:
        return Condition("bug_has_a_link", False, f"In its {place}, {evidence.mistakes[0]}")
    if evidence.withholders:
        message = (
            f"A link from bug {evidence.withholders[0]} is withheld, as its source is restricted."
        )
        step = "Have someone who may see it link this bug too."
        return Condition("bug_has_a_link", False, f"{message} {step}")
    if evidence.links:
        listed = "; ".join(link.with_origin(place) for link in evidence.links)
        return Condition("bug_has_a_link", True, f"It is linked to {listed}.")
    return Condition("bug_has_a_link", False, "It has no link.")


class GreenCandidate:
    def __init__(self, evidence: BugEvidence, stream: StreamHistory, build: Build) -> None:
        self.evidence, self.stream, self.build = evidence, stream, build
        self.is_ci = stream.stream.kind is StreamKind.CI
        self.nightlies = [
            other
            for other in evidence.live_streams
            if self.is_ci and other.stream.kind is StreamKind.NIGHTLY
        ]
        self._runs = {
            link: run_at(link, stream, build) or Run(build, build, ()) for link in evidence.links
        }
        self._reds = {
            link: find_red(evidence, link, stream, run) for link, run in self._runs.items()
        }
        self.conditions = tuple(filter(None, self._conditions()))

    def merit(self) -> tuple[object, ...]:
        """Prefer a nightly to a CI build, because the nightly is what ships.

        If no build meets every condition, the one that comes closest is explained.
        """
        unmet = [condition.name for condition in self.conditions if not condition.met]
        judged = sum(bool(self._runs[link].results) for link in self.evidence.links)
        ships = not self.is_ci, not self.stream.stream.of_clusters
        return not unmet, -unmet.count("link_passes_now"), judged, ships, self.build.built_at

    def proof(self) -> Proof:
        links = self.evidence.links
        return Proof(
            release=str(self.evidence.release),
            green=CitedBuild.of(self.build),
            links=tuple(map(self._link_proof, links)),
            lagging=tuple(s.newest.name for s in self.nightlies if s.newest and self._lags(s)),
            contents=frozenset().union(*(self._runs[link].contents for link in links)),
        )

    def _conditions(self) -> Iterator[Condition | None]:
        for link in self.evidence.links:
            yield self._link_failed_before(link)
            yield self._link_passes_now(link)
            yield self._build_has_the_fix(link)
        yield self._build_is_eligible()
        yield self._stream_is_fresh()
        yield self._no_newer_build_waits()
        yield self._no_newer_build_is_red()
        yield self._ci_may_stand_in()
        yield changed_since_overruled(self.evidence, self.stream, self.build)

    def _lags(self, nightly: StreamHistory) -> bool:
        heads = ((link, runs_of(link, nightly)[-1:]) for link in self.evidence.links)
        return any(is_red(link, run) for link, head in heads for run in head)

    def _link_failed_before(self, link: Link) -> Condition:
        if red := self._reds[link]:
            return Condition("link_failed_before", True, f"{link} failed in {red.build.name}.")
        message = f"{link} was not seen to fail before {self.build.name}, so a pass proves nothing."
        return Condition("link_failed_before", False, message)

    def _link_passes_now(self, link: Link) -> Condition:
        shown = self.evidence.outcome(link, self.stream, self.build)
        message = f"In {self.build.name}, {link} {shown}."
        if shown is LinkOutcome.RED:
            message += f" {red_findings(link, self._runs[link].results)[0].message}"
        command = reproduce_command(self.build, subject_of(link))
        return Condition("link_passes_now", shown is LinkOutcome.GREEN, message, command)

    def _build_has_the_fix(self, link: Link) -> Condition | None:
        """Guards against a stream that passes only because the fault has not reached it yet.

        None where that cannot be the case.
        """
        red, green = self._reds[link], self._runs[link]
        if not (red and red.stream) or red.stream not in self.evidence.live_streams:
            return None
        head = runs_of(link, red.stream)[-1].last
        if (
            red.stream is self.stream
            or self.evidence.outcome(link, red.stream, head) is LinkOutcome.GREEN
        ):
            return None
        earlier = (run for s in self.evidence.streams for run in runs_of(link, s))
        if not any(
            run.contents == green.contents
            and not is_red(link, run)
            and run.first.precedes(red.run.first)
            for run in earlier
        ):
            return None
        message = (
            f"{self.build.name} ships the CRD as it was before the fault, "
            f"and {red.stream.stream.name} has not passed since."
        )
        return Condition("build_has_the_fix", False, message)

    def _build_is_eligible(self) -> Condition | None:
        if self.build.phase is None:
            return None
        met = self.stream.is_eligible(self.build)
        wanted = "" if met else f", not {' or '.join(sorted(self.stream.phases))}"
        return Condition("build_is_eligible", met, f"The build is {self.build.phase}{wanted}.")

    def _stream_is_fresh(self) -> Condition:
        # The next condition tells of newer builds, in every stream of the release.
        waiting = {build.name for build in self.evidence.waiting_after(self.build)}
        for doubt in doubts(self.stream):
            if doubt.build not in waiting:
                return Condition("stream_is_fresh", False, f"{doubt.message} {doubt.step}")
        message = f"Stream {self.stream.stream.name} was polled recently."
        return Condition("stream_is_fresh", True, message)

    def _no_newer_build_waits(self) -> Condition:
        waiting = self.evidence.waiting_after(self.build)
        message = "No newer build is waiting for its scan."
        if waiting:
            message = f"A newer build, {waiting[-1].name}, is {waiting[-1].state}."
            known = (doubt for stream in self.evidence.live_streams for doubt in doubts(stream))
            for doubt in known:
                if doubt.kind is DoubtKind.CONTRADICTION and doubt.build == waiting[-1].name:
                    message = f"{doubt.message} {doubt.step}"
        return Condition("no_newer_build_waits", not waiting, message)

    def _no_newer_build_is_red(self) -> Condition:
        # A nightly that a CI build stands in for is judged by the next condition.
        red = [
            (link, run.last)
            for stream in self.evidence.live_streams
            if stream not in self.nightlies
            for link in self.evidence.links
            for run in runs_of(link, stream)
            if not run.last.precedes(self.build) and run.last != self.build and is_red(link, run)
        ]
        message = "No newer build contradicts it."
        if red:
            message = f"{red[0][0]} fails in a newer build, {red[0][1].name}."
        return Condition("no_newer_build_is_red", not red, message)

    def _ci_may_stand_in(self) -> Condition | None:
        for nightly in self.nightlies:
            for link in self.evidence.links:
                if objection := objection_to_stand_in(
                    self.evidence, link, self._runs[link], nightly
                ):
                    message = f"A CI build cannot stand in for {nightly.stream.name}: {objection}."
                    return Condition("ci_may_stand_in", False, message)
        message = "The CI build may stand in for the nightly."
        return Condition("ci_may_stand_in", True, message) if self.nightlies else None

    def _link_proof(self, link: Link) -> LinkProof:
        red, green = self._reds[link], self._runs[link]
        assert red
        findings = {f for result in green.results for f in result.judgement.findings}
        return LinkProof(
            link=link,
            check_version=green.results[0].basis.check_version,
            red=CitedBuild.of(red.build),
            findings=red_findings(link, red.run.results),
            changed=what_changed(red.run.results, green.results),
            reproduce=(
                reproduce_command(red.build, subject_of(link)),
                reproduce_command(self.build, subject_of(link)),
            ),
            warnings=sum(finding.severity is Severity.WARNING for finding in findings),
            supplied_by=red.supplied.supplied_by if red.supplied else None,
            from_source=bool(red.supplied and red.supplied.from_source),
        )


@dataclass(frozen=True)
class RedBuild:
    run: Run
    build: Build
    stream: StreamHistory | None = None
    supplied: SuppliedBuild | None = None


def find_red(
    evidence: BugEvidence, link: Link, stream: StreamHistory, green: Run
) -> RedBuild | None:
    """The latest build in which the link failed before `green`.

    It is sought in this stream, then in the release, then in the release that the bug was reported
    against, and last among the builds that people supplied.
    """
    for streams in ([stream], evidence.streams, evidence.reported):
        reds = [red for each in streams for red in _reds(link, each, green)]
        reds.sort(key=lambda red: (red.build.built_at, red.build.position), reverse=True)
        for red in (red for red in reds if _is_comparable(red.run, green)):
            if not stream.stream.of_clusters or _was_upgraded(link, red, green):
                return red
    for supplied in reversed(evidence.supplied_builds):
        run = supplied.run(link)
        if supplied.build.precedes(green.last) and is_red(link, run) and _is_comparable(run, green):
            return RedBuild(run, supplied.build, supplied=supplied)
    return None


def _reds(link: Link, stream: StreamHistory, green: Run) -> Iterator[RedBuild]:
    for run in runs_of(link, stream):
        if is_red(link, run) and (run.first.precedes(green.last) or run.first == green.first):
            yield RedBuild(run, run.last if run.last.precedes(green.last) else run.first, stream)


def _is_comparable(red: Run, green: Run) -> bool:
    """Whether both were judged by the same check version and settings.

    For `fidelity` the declared CRD must be the same too: a new one may just omit the lost field.
    For `objects` the stream must be, since only it keeps track of the objects that were at fault.
    """
    if red.basis is None or green.basis is None:
        return True
    if red.fails_on_objects and red.last.stream != green.last.stream:
        return False
    declared = [{result.entry.declared for result in run.results} for run in (red, green)]
    keeps_declared = red.basis.check != FIDELITY or declared[0] <= declared[1]
    return red.basis.standard == green.basis.standard and keeps_declared


def _was_upgraded(link: Link, red: RedBuild, green: Run) -> bool:
    """Whether a newer cluster or operator brought the pass. Anyone can edit a CRD in a cluster."""
    if red.run.first == green.first or red.build.name != green.last.name:
        return True
    versions = [{result.entry.version for result in run.results} for run in (red.run, green)]
    return link.check != FIDELITY and versions[0] != versions[1]


def changed_since_overruled(
    evidence: BugEvidence, stream: StreamHistory, green: Build
) -> Condition | None:
    overruled = [v for v in evidence.done(Action.VERIFY) if v.overruled_at]
    if not overruled:
        return None
    moment = max(v.overruled_at for v in overruled if v.overruled_at)
    cited = [v.plan.evidence for v in overruled if isinstance(v.plan.evidence, Proof)]
    met = any(_has_changed(evidence, link, stream, green, moment, cited) for link in evidence.links)
    since = "the CRD or the Kubernetes behaviour has changed since"
    if not met:
        since = "neither the CRD nor the Kubernetes behaviour has changed since"
    message = f"Someone moved the bug back after crdtrack verified it, and {since}."
    return Condition("changed_since_overruled", met, message)


def _has_changed(
    evidence: BugEvidence,
    link: Link,
    stream: StreamHistory,
    green: Build,
    moment: datetime,
    cited: Sequence[Proof],
) -> bool:
    """Whether the CRD or its behaviour is new to whoever moved the bug back at `moment`.

    They rejected what every stream held then, and not only the build that we cited.
    """
    runs = up_to(runs_of(link, stream), green)
    if _broke_again(runs, [evidence.outcome(link, stream, run.last) for run in runs], moment):
        return True
    if not runs or _was_known(runs[-1], moment):
        return False
    known = [_known(runs_of(link, each), moment) for each in evidence.streams]
    held = (run.contents for each in known for run in each[-1:])
    if runs[-1].contents.difference(*held, *(proof.contents for proof in cited)):
        return True
    if any(proof.green.kubernetes == str(green.kubernetes) for proof in cited):
        return False
    # A build without the CRD shows no behaviour, so the last one that had it speaks.
    bases = [next((run.basis for run in reversed(each) if run.basis), None) for each in known]
    return runs[-1].basis not in bases


def _broke_again(runs: Sequence[Run], outcomes: Sequence[LinkOutcome], moment: datetime) -> bool:
    """Whether the link passed and then failed again, at `moment` or later.

    Then even the CRD that we cited counts as a new fix.
    """
    reds = [i for i, outcome in enumerate(outcomes) if outcome is LinkOutcome.RED]
    then = max((i for i, run in enumerate(runs) if _was_known(run, moment)), default=0)
    return bool(reds) and reds[-1] >= then and LinkOutcome.GREEN in outcomes[reds[0] : reds[-1]]


def _known(runs: Sequence[Run], moment: datetime) -> list[Run]:
    return [run for run in runs if _was_known(run, moment)]


def _was_known(run: Run, moment: datetime) -> bool:
    return any(build.scanned_at and build.scanned_at <= moment for build in (run.first, run.last))


def objection_to_supplied_build(evidence: BugEvidence, supplied: SuppliedBuild) -> str | None:
    red = [(link, run) for link in evidence.links if is_red(link, run := supplied.run(link))]
    if not red:
        held = any(supplied.run(link).results for link in evidence.links)
        return "no link fails there" if held else "it does not hold the linked CRD"
    for link, run in red:
        failed = [result.entry.variant for result in run.having(Outcome.FAIL)]
        if any(overlap(r.entry.variant, each) for r in run.having(Outcome.PASS) for each in failed):
            return f"it has several copies of {link.crd}, and one passes; name the one that shipped"
    if not any(s.newest and supplied.build.precedes(s.newest) for s in evidence.live_streams):
        return f"it is not older than the builds of {evidence.release}"
    return None

"""What builds say of a link: red, green, or neither, because absence is not evidence."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from crdtrack.history.policy.builds import as_clause, doubts
from crdtrack.history.policy.runs import accounts_for, skipped_episodes
from crdtrack.model.bugs import Fault
from crdtrack.model.builds import Build, DoubtKind, Freshness
from crdtrack.model.history import FIDELITY, BuildResults, Result, Run, StreamHistory, Subject
from crdtrack.model.results import Finding, Outcome, Severity, Variant

PresentPaths = Collection[tuple[str, str]]
"""The (content, path) pairs in which a link's path exists."""


class LinkOutcome(StrEnum):
    """Each value completes the sentence "In this build, the link ..."."""

    GREEN = "passes"
    RED = "fails"
    NOT_RUN = "has no verdict: this stream has never had that check on that CRD"
    CRD_GONE = "has no verdict: the CRD is not there"
    NOT_COMPARED = "has no verdict: no install by this version could be compared with its bundle"
    NOT_JUDGED = "has no verdict: the check could not judge the CRD"
    SKIPPED = "has no verdict: the check does not apply to the CRD"
    HIDDEN = "has no verdict: another error may hide findings at that path"
    LOWERED = "has no verdict: a finding is still there, and only the stream's settings let it pass"
    PATH_GONE = "has no verdict: the path is not in the schema"
    VARIANT_GONE = "has no verdict: a variant that failed is no longer there"


def subject_of(link: Fault) -> Subject:
    return Subject(link.crd, link.check)


def runs_of(link: Fault, stream: StreamHistory) -> tuple[Run, ...]:
    return stream.runs.get(subject_of(link), ())


def run_at(link: Fault, stream: StreamHistory, build: Build) -> Run | None:
    """The run that `build` is in, cut off there. None if the stream never had the subject."""
    runs = runs_of(link, stream)
    run = next((run for run in reversed(runs) if run.first.position <= build.position), None)
    if run:
        return Run(run.first, build, run.results)
    return Run(build, build, ()) if runs else None


def red_findings(link: Fault, results: Iterable[Result]) -> tuple[Finding, ...]:
    """The errors at the link's path or below it."""
    return tuple(dict.fromkeys(_red_findings(link, results)))


def is_red(link: Fault, run: Run) -> bool:
    return any(_red_findings(link, run.results))


def red_variants(link: Fault, runs: Sequence[Run]) -> set[Variant]:
    """The variants in which the link failed, in the last stretch of runs in which it did.

    An earlier stretch counts too, if it ended only because a variant is skipped.
    """

    def red_in(run: Run) -> set[Variant]:
        return {each.entry.variant for each in run.results if any(_red_findings(link, [each]))}

    variants: set[Variant] = set()
    for run in reversed(runs):
        red = red_in(run)
        if variants and not red and run.passes:
            break
        variants |= red
    return variants.union(*(red_in(episode.bad[-1]) for episode in skipped_episodes(runs)))


def _red_findings(link: Fault, results: Iterable[Result]) -> Iterator[Finding]:
    for result in results:
        if result.judgement.outcome is Outcome.FAIL:
            for finding in result.judgement.errors:
                if is_within(link, finding):
                    yield finding


def is_within(link: Fault, finding: Finding) -> bool:
    return not link.path or f"{finding.path}.".startswith(f"{link.path}.")


def _findings_within(link: Fault, run: Run) -> Iterator[Finding]:
    return (f for result in run.results for f in result.judgement.findings if is_within(link, f))


def _passes_by_a_setting(link: Fault, stream: StreamHistory, run: Run) -> bool:
    """Whether it passes only because the stream's `error` setting stopped naming a rule."""
    ended = stream.stream.raised_until
    return bool(ended) and any(
        finding.rule in ended
        and run.first.scanned_at
        and run.first.scanned_at <= ended[finding.rule]
        for finding in _findings_within(link, run)
    )


def link_outcome(
    link: Fault, run: Run | None, failed: Collection[Variant], paths: PresentPaths
) -> LinkOutcome:
    """Green needs a clean result in each of the `failed` variants, and no doubt in any other."""
    if run is None:
        return LinkOutcome.NOT_RUN
    if not run.results:
        return LinkOutcome.NOT_COMPARED if link.check == FIDELITY else LinkOutcome.CRD_GONE
    if is_red(link, run):
        return LinkOutcome.RED
    if run.having(Outcome.ERROR):
        return LinkOutcome.NOT_JUDGED
    if any(finding.usual_severity is Severity.ERROR for finding in _findings_within(link, run)):
        return LinkOutcome.LOWERED
    judged = run.having(Outcome.PASS) + run.having(Outcome.FAIL)
    if not all(result.judgement.complete for result in judged):
        return LinkOutcome.HIDDEN
    with_path = [r for r in judged if not link.path or (r.entry.content, link.path) in paths]
    for results, otherwise in (
        (run.results, LinkOutcome.VARIANT_GONE),
        (judged, LinkOutcome.SKIPPED),
        (with_path, LinkOutcome.PATH_GONE),
    ):
        if not results or not accounts_for(results, failed, run):
            return otherwise
    return LinkOutcome.GREEN


@dataclass(frozen=True)
class SuppliedBuild:
    """An older build or source tree that a person named, to show the fault."""

    build: Build
    build_results: BuildResults
    supplied_by: str
    from_source: bool

    def run(self, link: Fault) -> Run:
        return Run(self.build, self.build, self.build_results.get(subject_of(link), ()))


@dataclass(frozen=True, kw_only=True)
class ReleaseEvidence:
    """The builds of one release, and those from elsewhere that may show the fault."""

    streams: Sequence[StreamHistory] = ()
    reported: Sequence[StreamHistory] = ()
    """The streams of other releases that the bug was reported against."""
    supplied_builds: Sequence[SuppliedBuild] = ()
    paths: PresentPaths = ()

    @property
    def live_streams(self) -> list[StreamHistory]:
        return [s for s in self.streams if s.freshness is not Freshness.RETIRED]

    def outcome(self, link: Fault, stream: StreamHistory, build: Build) -> LinkOutcome:
        # Only when the fault never reached this release do the variants of another count.
        failed = (
            [v for s in self.streams for v in red_variants(link, runs_of(link, s))]
            or [v for s in self.reported for v in red_variants(link, runs_of(link, s))]
            or [v for each in self.supplied_builds for v in red_variants(link, [each.run(link)])]
        )
        run = run_at(link, stream, build)
        shown = link_outcome(link, run, failed, self.paths)
        if run and shown is LinkOutcome.GREEN and _passes_by_a_setting(link, stream, run):
            return LinkOutcome.LOWERED
        return shown

    def waiting_after(self, build: Build) -> list[Build]:
        """Builds that could yet say otherwise."""
        return [b for s in self.live_streams for b in s.unscanned if not b.precedes(build)]


def objection_to_stand_in(
    evidence: ReleaseEvidence, link: Fault, green: Run, nightly: StreamHistory
) -> str | None:
    """None only if the nightly passes too, or still ships the CRD as it was before the fix."""
    runs = runs_of(link, nightly)
    for doubt in doubts(nightly):
        return "that stream is stale" if doubt.kind is DoubtKind.STALE else as_clause(doubt)
    if not (runs and green.results):
        return None
    shown = evidence.outcome(link, nightly, runs[-1].last)
    if shown is LinkOutcome.GREEN:
        return None
    head, fix = runs[-1], green.first
    if shown is not LinkOutcome.RED:
        return f"in {head.last.name}, {link} {shown}"
    if any(not is_red(link, run) and fix.precedes(run.last) for run in runs):
        return f"{link} failed again in {head.first.name}, after the fix"
    before_the_fix = [
        run.contents
        for stream in evidence.streams
        for run in runs_of(link, stream)
        if is_red(link, run) and run.first.precedes(fix)
    ]
    if head.contents not in before_the_fix:
        return f"{head.first.name} fails with a CRD that is newer than the one in CI"
    ci_version, nightly_version = green.last.kubernetes, head.last.kubernetes
    if (
        green.basis != head.basis
        and ci_version
        and nightly_version
        and ci_version < nightly_version
    ):
        return f"CI is on Kubernetes {ci_version}, which is laxer here than {nightly_version}"
    return None

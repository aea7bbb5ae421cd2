"""What the results of a scanned candidate say about an advisory's readiness."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from crdtrack.advisories.policy.values import (
    BLOCKED,
    UNKNOWN,
    AdvisoryBug,
    AdvisoryEvidence,
    Assessment,
    CitedFinding,
    Party,
    Reason,
    ReasonEvidence,
    ReasonType,
    Remedy,
    faults_in,
)
from crdtrack.advisories.policy.waivers import apply_waivers, waived_whole, with_intent
from crdtrack.bugs.policy.outcomes import (
    LinkOutcome,
    link_outcome,
    red_findings,
    red_variants,
    run_at,
    runs_of,
    subject_of,
)
from crdtrack.history.policy.regressions import as_if_suites_applied, find_regression, new_findings
from crdtrack.history.policy.runs import Episode, latest_episode, skipped_episodes, up_to
from crdtrack.history.policy.wording import explain_regression, reproduce_command, waive_command
from crdtrack.model.bugs import Link
from crdtrack.model.builds import Build, BuildState, Freshness
from crdtrack.model.causes import by_cause, greatest_urgency, statement
from crdtrack.model.history import (
    ADMISSION,
    BUNDLE,
    FIDELITY,
    PRESENCE,
    FailureState,
    RegressionKind,
    Run,
    StreamHistory,
    Subject,
    key_of,
)
from crdtrack.model.results import Finding, Outcome, cover

MOST_FINDINGS = 10
_STOP_AN_INSTALL = (ADMISSION, BUNDLE)
_INSTALL = "Install the operator on a cluster of that build, and let a stream read it."


def assess_results(evidence: AdvisoryEvidence, candidate: Build) -> Assessment:
    streams = {s.stream.name: s for s in evidence.history.streams}
    own, *clusters = builds = [
        _JudgedBuild(evidence, streams[str(build.stream)], build)
        for build in (candidate, *evidence.clusters)
    ]
    reasons: list[Reason] = []
    for entry in evidence.bugs:
        for link in entry.links:
            installers = [c for c in clusters if link.check == FIDELITY and runs_of(link, c.stream)]
            reasons += [r for each in installers or [own] for r in each.link_reasons(entry, link)]
    return Assessment.joined(
        [
            Assessment(tuple(reasons)),
            *own.failures(),
            *own.losses_elsewhere(),
            *(part for each in clusters for part in each.failures(FIDELITY)),
            *_uncompared(evidence, candidate, builds),
        ]
    )


@dataclass(frozen=True)
class _JudgedBuild:
    """The candidate, or a cluster that runs it."""

    evidence: AdvisoryEvidence
    stream: StreamHistory
    build: Build

    def runs(self, subject: Subject) -> tuple[Run, ...]:
        return up_to(self.stream.runs.get(subject, ()), self.build)

    def link_reasons(self, entry: AdvisoryBug, link: Link) -> Iterator[Reason]:
        failed = [
            variant
            for stream in self.evidence.history.streams
            for variant in red_variants(
                link, [run for run in runs_of(link, stream) if run.first.precedes(self.build)]
            )
        ]
        run = run_at(link, self.stream, self.build)
        shown = link_outcome(link, run, failed, self.evidence.paths)
        if shown is LinkOutcome.GREEN:
            return
        message = f"Bug {link.bug}: in {self.build.name}, {link} {shown}."
        step = "Check the bug by hand, then remove the link if it no longer applies."
        reason = self._no_verdict(
            subject_of(link), run, message, _INSTALL if link.check == FIDELITY else step
        )
        if run and shown is LinkOutcome.RED:
            yield replace(
                reason,
                type=ReasonType.LINKED_CHECK_FAILS,
                effect=BLOCKED,
                next_step="Get the fix into a build, or choose a candidate that has it.",
                who=Party.DEVELOPER,
                bug=link.bug,
                contact=entry.bug.assignee or None,
                evidence=_evidence(self.build, run, red_findings(link, run.results)),
            )
        else:
            yield replace(reason, bug=link.bug, contact=entry.bug.qa_contact or None)

    def failures(self, only_check: str | None = None) -> Iterator[Assessment]:
        """The most harmful first."""
        subjects = (each for each in self.stream.runs if only_check in (None, each.check))
        judged = {each: runs for each in subjects if (runs := self.runs(each))}
        for subject in sorted(judged, key=lambda s: (greatest_urgency(judged[s][-1].errors), s)):
            runs = judged[subject]
            # A build is installed whole, whichever operators the advisory is about.
            if not (_in_scope(self.evidence, runs[-1:]) or subject.check in _STOP_AN_INSTALL):
                continue
            if runs[-1].having(Outcome.ERROR):
                yield Assessment(tuple(self._unjudged(subject, runs)))
            if (episode := latest_episode(runs)) and not episode.after:
                yield self._failing(subject, episode)
            yield from (self._skipped(subject, each) for each in skipped_episodes(runs))

    def losses_elsewhere(self) -> Iterator[Assessment]:
        """The CRDs that another shipping stream lost, and that this build lacks too.

        A stable stream that began after the loss never had the CRD, so its own history shows none.
        """
        for stream in self.evidence.history.shipping:
            for subject, runs in sorted(stream.runs.items()):
                if subject.check != PRESENCE or stream is self.stream:
                    continue
                own = self.runs(subject)[-1:]
                held = [r.entry.variant for run in own for r in run.results]
                episode = latest_episode([r for r in runs if not self.build.precedes(r.first)])
                if episode and not episode.after and _in_scope(self.evidence, episode.bad[-1:]):
                    lost = [result.entry.variant for result in episode.bad[-1].having(Outcome.FAIL)]
                    if not (cover(held, lost) or any(run.fails for run in own)):
                        yield replace(self, stream=stream)._failing(subject, episode)

    def _failing(self, subject: Subject, episode: Episode) -> Assessment:
        history, run = self.evidence.history, episode.bad[-1]
        regression = find_regression(history, self.stream, subject, episode)
        if regression is None and subject.check not in _STOP_AN_INSTALL:
            return Assessment(tuple(self._gaps_in_history()), tolerated=(subject,))
        blocking, first_bad = faults_in(run), episode.first_bad.name
        if regression and regression.kind is RegressionKind.NEW_FINDING:
            new = new_findings(history, self.stream, subject, episode)
            first_bad = episode.onsets()[next(iter(new))].first.name
            if subject.check not in _STOP_AN_INSTALL:
                blocking = [each for each in blocking if key_of(each.finding) in new]
        waivers, findings, lapses = apply_waivers(
            self.evidence, self.stream, subject, episode, blocking
        )
        if not findings:
            return Assessment(waived=waivers)
        if regression:
            kind = ReasonType.REGRESSION
            message = f"{subject} regressed in {first_bad}: {explain_regression(regression)}."
        else:
            kind = ReasonType.CANNOT_BE_INSTALLED
            message = f"{self.build.name} cannot be installed: {subject} fails."
        lapsed = next(reversed(lapses), None)
        last_good = episode.last_good.last if episode.last_good else None
        reason = Reason(
            kind,
            BLOCKED,
            f"{message} {lapsed.name} {lapses[lapsed]}." if lapsed else message,
            f"Fix it, or waive it: {waive_command(history.release, subject)}",
            Party.DEVELOPER,
            crd=subject.crd,
            check=subject.check,
            reproduce=reproduce_command(self.build, subject, last_good),
            evidence=replace(
                _evidence(self.build, run, findings),
                first_bad=first_bad,
                compared_with=regression.compared_with if regression else None,
                lapsed_waiver=lapsed.id if lapsed else None,
            ),
            remedy=Remedy.WAIVE,
        )
        if subject.check not in _STOP_AN_INSTALL:
            reason = with_intent(reason, self.evidence, self.stream, subject, episode, findings)
        return Assessment((reason,), waivers)

    def _skipped(self, subject: Subject, episode: Episode) -> Assessment:
        """Assess a failure whose check no longer applies.

        Taking away what a check looks at, such as the schema, does not mend a regression.
        """
        history = self.evidence.history
        if not find_regression(history, self.stream, subject, episode):
            return Assessment()
        if waivers := waived_whole(self.evidence, self.stream, subject, episode):
            return Assessment(waived=waivers)
        message = (
            f"{subject} regressed in {episode.first_bad.name}, and was not fixed:"
            f" in {self.build.name} the check no longer applies."
        )
        step = f"Fix it, or waive it: {waive_command(history.release, subject)}"
        reason = self._no_verdict(subject, episode.after[-1], message, step)
        return Assessment((replace(reason, remedy=Remedy.WAIVE),))

    def _unjudged(self, subject: Subject, runs: Sequence[Run]) -> Iterator[Reason]:
        """The lack of a verdict matters only if a failure, or a new finding, here would block."""
        # A suite for a newer gate would otherwise hold up every release that never gets the gate.
        stream = as_if_suites_applied(self.stream, subject)
        history = self.evidence.history
        streams = [stream if each is self.stream else each for each in history.streams]
        supposed = replace(self, stream=stream).runs(subject)
        episode = latest_episode(supposed)
        could_worsen = episode is not None and bool(episode.after)
        if episode is None or any(run.passes for run in episode.after):
            episode = Episode(tuple(supposed[:-1]), (supposed[-1],), ())
        matters = could_worsen or runs[-1].lacks_objects
        if matters or find_regression(replace(history, streams=streams), stream, subject, episode):
            message = f"In {self.build.name}, {subject} could not be judged."
            yield self._no_verdict(subject, runs[-1], message, "Run the check to see why.")
        else:
            yield from self._gaps_in_history()

    def _gaps_in_history(self) -> Iterator[Reason]:
        """A reason for each unread stream, and for each with an earlier build pending.

        Either could show an old failure to be a regression.
        """
        history = self.evidence.history
        is_previous_read = any(each.stream.polled_at for each in history.previous)
        for each in (*history.streams, *history.previous):
            if not each.had_builds and (is_previous_read or each in history.streams):
                continue
            pending = [
                build.name
                for build in each.unscanned
                if build.state is BuildState.PENDING and build.precedes(self.build)
            ]
            if each.freshness is Freshness.RETIRED or (each.stream.polled_at and not pending):
                continue
            name, build = each.stream.name, next(iter(pending), None)
            gap = f"An earlier build, {build}, is pending" if build else f"Stream {name} is unread"
            yield Reason(
                ReasonType.HISTORY_INCOMPLETE,
                UNKNOWN,
                f"{gap}, and may show an old failure to be a regression.",
                "Run crdtrack sync, and mend what it reports.",
                Party.ADMIN,
                evidence=ReasonEvidence(stream=name, build=build),
            )

    def _no_verdict(self, subject: Subject, run: Run | None, message: str, step: str) -> Reason:
        doubts = [f for r in run.having(Outcome.ERROR) for f in r.judgement.findings] if run else []
        return Reason(
            ReasonType.NO_VERDICT,
            UNKNOWN,
            message,
            step,
            Party.QE,
            crd=subject.crd,
            check=subject.check,
            reproduce=reproduce_command(self.build, subject),
            evidence=_evidence(self.build, run, doubts),
        )


def _uncompared(
    evidence: AdvisoryEvidence, candidate: Build, builds: Sequence[_JudgedBuild]
) -> Iterator[Assessment]:
    """A `fidelity` regression stays in doubt until an install by the candidate is compared."""
    for stream in evidence.history.streams:
        if stream.freshness is Freshness.RETIRED:
            continue
        judged = next((each for each in builds if each.stream is stream), None)
        for subject, runs in sorted(stream.runs.items()):
            if subject.check != FIDELITY or any(
                run.passes or run.fails for each in builds for run in each.runs(subject)[-1:]
            ):
                continue
            # With no reading of the candidate, a fix in a later version does not clear it.
            earlier = [run for run in runs if run.first.precedes(candidate)]
            histories: list[Sequence[Run]] = [judged.runs(subject)] if judged else [runs, earlier]
            for episode in map(latest_episode, histories):
                if episode and _is_open_regression(evidence, stream, subject, episode):
                    yield _in_doubt(evidence, stream, candidate, subject, episode)
                    break


def _is_open_regression(
    evidence: AdvisoryEvidence, stream: StreamHistory, subject: Subject, episode: Episode
) -> bool:
    return (
        episode.state is FailureState.OPEN
        and _in_scope(evidence, episode.bad)
        and find_regression(evidence.history, stream, subject, episode) is not None
    )


def _in_doubt(
    evidence: AdvisoryEvidence,
    stream: StreamHistory,
    candidate: Build,
    subject: Subject,
    episode: Episode,
) -> Assessment:
    if waivers := waived_whole(evidence, stream, subject, episode):
        return Assessment(waived=waivers)
    run, first_bad = episode.bad[-1], episode.first_bad.name
    reason = Reason(
        ReasonType.NO_VERDICT,
        UNKNOWN,
        f"{subject} regressed in {first_bad}, and no install by {candidate.name} was compared.",
        _INSTALL,
        Party.QE,
        crd=subject.crd,
        check=subject.check,
        reproduce=reproduce_command(run.first, subject),
        evidence=replace(_evidence(run.first, run, run.errors), first_bad=first_bad),
    )
    return Assessment((reason,))


def _in_scope(evidence: AdvisoryEvidence, runs: Sequence[Run]) -> bool:
    owners = {result.entry.operator for run in runs for result in run.results}
    return not owners.isdisjoint(evidence.advisory.operators or owners)


def _evidence(build: Build, run: Run | None, findings: Iterable[Finding]) -> ReasonEvidence:
    cited = {(each.rule, statement(each)): each for each in findings}.values()
    results = (run.having(Outcome.FAIL) or run.results) if run else ()
    return ReasonEvidence(
        stream=build.stream,
        build=build.name,
        digest=build.digest,
        operator=results[0].entry.operator if results else None,
        findings=tuple(CitedFinding(**each.in_brief()) for each in by_cause(cited)[:MOST_FINDINGS]),
        findings_count=len(cited),
    )

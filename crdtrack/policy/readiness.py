"""Whether an advisory can ship, and every reason why not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from crdtrack.model.advisories import Readiness, Reason, ReasonType, Waiver
from crdtrack.model.bugs import Bug, BugAccess, Link
from crdtrack.model.builds import Build, BuildState, Freshness, StreamKind
from crdtrack.model.history import Run, StreamHistory, Subject
from crdtrack.model.releases import Release
from crdtrack.model.results import Outcome
from crdtrack.policy.commands import reproduce_command, waive_command
from crdtrack.policy.history import Episode, latest_episode, up_to
from crdtrack.policy.links import Light, PresentPaths, light, red_variants, runs_of, subject_of
from crdtrack.policy.regressions import ReleaseHistory, find_regression
from crdtrack.policy.wording import explain_regression

BLOCKED, UNKNOWN = Readiness.BLOCKED, Readiness.UNKNOWN


@dataclass(frozen=True)
class AdvisoryBug:
    bug: Bug
    targets: Sequence[Release]
    links: Sequence[Link]
    problem: str | None = None
    """Why the tracker could not be asked about it just now."""
    unsettled: str | None = None
    """Why a write of ours leaves its status in doubt."""


@dataclass(frozen=True)
class Shipment:
    """Everything that an advisory's readiness rests on."""

    history: ReleaseHistory
    candidate: Build | None
    has_results: bool
    bugs: Sequence[AdvisoryBug]
    waivers: Sequence[Waiver]
    paths: PresentPaths
    now: datetime


@dataclass(frozen=True)
class Assessment:
    reasons: tuple[Reason, ...]
    waived: tuple[Waiver, ...] = ()
    tolerated: tuple[Subject, ...] = ()
    """Failures in the candidate that are no regressions, and so do not block."""

    @property
    def readiness(self) -> Readiness:
        effects = {reason.effect for reason in self.reasons}
        return BLOCKED if BLOCKED in effects else UNKNOWN if effects else Readiness.READY


def choose_candidate(streams: Sequence[StreamHistory]) -> Build | None:
    """The newest nightly, scanned or not; else the newest stable build; never a CI build."""
    for kind in (StreamKind.NIGHTLY, StreamKind.STABLE):
        live = [
            s for s in streams if s.stream.kind is kind and s.freshness is not Freshness.RETIRED
        ]
        if live:
            builds = [[build for build in (s.newest, *s.unscanned) if build] for s in live]
            heads = [max(each, key=lambda build: build.position) for each in builds if each]
            return max(heads, key=lambda build: build.built_at, default=None)
    return None


def assess(shipment: Shipment) -> Assessment:
    release, candidate = shipment.history.release, shipment.candidate
    reasons = [reason for bug in shipment.bugs for reason in _bug_reasons(bug, release)]
    if candidate is None:
        message = f"{release} has no nightly or stable build."
        step = "Run crdtrack sync, or name a build."
        return Assessment((*reasons, Reason(ReasonType.NO_CANDIDATE, UNKNOWN, message, step)))

    stream = next(s for s in shipment.history.streams if s.stream.name == candidate.stream)
    if stream.freshness is not Freshness.FRESH:
        cause = f": {stream.stream.problem}" if stream.stream.problem else ""
        message = f"Stream {stream.stream.name} is {stream.freshness}{cause}."
        step = "Run crdtrack sync, and mend what it reports."
        reasons.append(Reason(ReasonType.STREAM_STALE, UNKNOWN, message, step))
    if candidate.state is not BuildState.SCANNED:
        cause = f": {candidate.problem}" if candidate.problem else ""
        message = f"The candidate, {candidate.name}, is {candidate.state}{cause}."
        step = "Run crdtrack sync, or name another build."
        reasons.append(Reason(ReasonType.CANDIDATE_NOT_SCANNED, UNKNOWN, message, step))
        return Assessment(tuple(reasons))
    if not shipment.has_results:
        message = f"The candidate, {candidate.name}, holds no CRD."
        reasons.append(Reason(ReasonType.NO_VERDICT, UNKNOWN, message, "Name another build."))

    in_candidate = _InCandidate(shipment, stream, candidate)
    reasons += [r for bug in shipment.bugs for r in in_candidate.link_reasons(bug.links)]
    failures = in_candidate.assess_failures()
    return replace(failures, reasons=(*reasons, *failures.reasons))


def _bug_reasons(entry: AdvisoryBug, release: Release) -> Iterator[Reason]:
    bug = entry.bug
    if entry.problem or bug.access is not BugAccess.READABLE:
        message = f"Bug {bug.id} cannot be read: {entry.problem or f'it is {bug.access}'}."
        step = "Check that Bugzilla is up, and that crdtrack's account can see the bug."
        yield Reason(ReasonType.BUG_UNREADABLE, UNKNOWN, message, step, bug.id)
        return
    if not bug.is_verified:
        message = f"Bug {bug.id} is {f'{bug.status} {bug.resolution}'.strip()}, not verified."
        step = f"See what it waits for: crdtrack bug show {bug.id}"
        yield Reason(ReasonType.BUG_NOT_VERIFIED, BLOCKED, message, step, bug.id)
    elif entry.unsettled:
        message = f"Bug {bug.id} is {bug.status}, but {entry.unsettled}"
        yield Reason(ReasonType.WRITE_UNSETTLED, UNKNOWN, message, "Run crdtrack sync.", bug.id)
    if release not in entry.targets:
        targets = f"{bug.product} {', '.join(bug.targets)}" if bug.targets else "no release"
        message = f"Bug {bug.id} targets {targets}, not {release}."
        step = "Correct the bug's target release."
        yield Reason(ReasonType.BUG_TARGETS_OTHER_RELEASE, BLOCKED, message, step, bug.id)


@dataclass(frozen=True)
class _InCandidate:
    """The reasons that come from the results of a scanned candidate."""

    shipment: Shipment
    stream: StreamHistory
    build: Build

    def link_reasons(self, links: Sequence[Link]) -> Iterator[Reason]:
        for link in links:
            runs = up_to(runs_of(link, self.stream), self.build)
            failed = [
                variant
                for stream in self.shipment.history.streams
                for variant in red_variants(
                    link, [run for run in runs_of(link, stream) if run.first.precedes(self.build)]
                )
            ]
            shown = light(link, runs[-1] if runs else None, failed, self.shipment.paths)
            if shown is Light.GREEN:
                continue
            message = f"Bug {link.bug}: in {self.build.name}, {link} {shown}."
            if shown is Light.RED:
                kind, effect, step = ReasonType.LINKED_CHECK_FAILS, BLOCKED, "Wait for the fix."
            else:
                kind, effect = ReasonType.NO_VERDICT, UNKNOWN
                step = "Check the bug by hand, then remove the link if it no longer applies."
            yield self._reason(kind, effect, message, step, subject_of(link), link.bug)

    def assess_failures(self) -> Assessment:
        reasons, waived, tolerated = [], [], []
        for subject, all_runs in sorted(self.stream.runs.items()):
            runs = up_to(all_runs, self.build)
            if (
                runs
                and runs[-1].having(Outcome.ERROR)
                and self._was_judged_or_is_new(subject, runs)
            ):
                message = f"In {self.build.name}, {subject} could not be judged."
                step = "Run the check to see why."
                reasons.append(self._reason(ReasonType.NO_VERDICT, UNKNOWN, message, step, subject))
            episode = latest_episode(runs)
            if episode is None or episode.after:
                continue
            regression = find_regression(self.shipment.history, self.stream, subject, episode)
            if regression is None:
                tolerated.append(subject)
            elif waiver := self._waiver(subject, episode):
                waived.append(waiver)
            else:
                cause = explain_regression(regression)
                message = f"{subject} regressed in {episode.first_bad.name}: {cause}."
                step = f"Fix it, or run: {waive_command(self.shipment.history.release, subject)}"
                reasons.append(self._reason(ReasonType.REGRESSION, BLOCKED, message, step, subject))
        if tolerated:
            reasons += self._gaps_in_history()
        return Assessment(tuple(reasons), tuple(waived), tuple(tolerated))

    def _was_judged_or_is_new(self, subject: Subject, runs: Sequence[Run]) -> bool:
        """Would a failure here be a regression? If not, the lack of a verdict decides nothing."""
        episode = latest_episode(runs)
        if episode is None or any(run.passes for run in episode.after):
            episode = Episode(tuple(runs[:-1]), (runs[-1],), ())
        return find_regression(self.shipment.history, self.stream, subject, episode) is not None

    def _waiver(self, subject: Subject, episode: Episode) -> Waiver | None:
        """One that is in force, names every finding, and was not given for an earlier episode."""
        fix = episode.previous_fix
        return next(
            (
                waiver
                for waiver in self.shipment.waivers
                if waiver.subject == subject
                and self.shipment.now < waiver.expires_at
                and episode.bad[-1].error_keys <= waiver.keys
                and not (fix and fix.scanned_at and waiver.created_at < fix.scanned_at)
            ),
            None,
        )

    def _gaps_in_history(self) -> Iterator[Reason]:
        """An earlier build that is still pending could show an old failure to be a regression."""
        history = self.shipment.history
        pending = [
            build
            for stream in (*history.streams, *history.previous)
            if stream.freshness is not Freshness.RETIRED
            for build in stream.unscanned
            if build.state is BuildState.PENDING and build.precedes(self.build)
        ]
        if pending:
            message = f"An earlier build, {pending[0].name}, is pending and may show a regression."
            yield Reason(ReasonType.HISTORY_INCOMPLETE, UNKNOWN, message, "Run crdtrack sync.")

    def _reason(
        self,
        kind: ReasonType,
        effect: Readiness,
        message: str,
        step: str,
        subject: Subject,
        bug: int | None = None,
    ) -> Reason:
        command = reproduce_command(self.build, subject)
        return Reason(kind, effect, message, step, bug, subject.crd, subject.check, command)

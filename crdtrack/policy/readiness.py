"""Whether an advisory can ship, and every reason why not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise, product

from crdtrack.model.advisories import Readiness, Reason, ReasonType, Waiver
from crdtrack.model.bugs import Bug, BugAccess, Link
from crdtrack.model.builds import Build, BuildState, Freshness, StreamKind
from crdtrack.model.history import FIDELITY, Run, StreamHistory, Subject
from crdtrack.model.releases import Release
from crdtrack.model.results import Outcome
from crdtrack.model.workflow import Stage
from crdtrack.policy.commands import reproduce_command, waive_command
from crdtrack.policy.history import Episode, latest_episode, up_to
from crdtrack.policy.links import (
    Light,
    PresentPaths,
    light,
    red_variants,
    run_at,
    runs_of,
    subject_of,
)
from crdtrack.policy.regressions import ReleaseHistory, find_regression
from crdtrack.policy.wording import explain_regression

BLOCKED, UNKNOWN = Readiness.BLOCKED, Readiness.UNKNOWN


@dataclass(frozen=True)
class AdvisoryBug:
    bug: Bug
    stage: Stage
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
    pinned: bool = False
    """Someone named the candidate."""
    clusters: Sequence[Build] = ()
    """Clusters that run the candidate. Only they can show what it installs."""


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
    """The newest eligible build, scanned or not."""
    heads = [
        max(builds, key=lambda build: build.position)
        for s in candidate_streams(streams)
        if (builds := [b for b in (s.newest_eligible, *s.unscanned) if b and s.is_eligible(b)])
    ]
    return max(heads, key=lambda build: build.built_at, default=None)


def candidate_streams(streams: Sequence[StreamHistory]) -> list[StreamHistory]:
    """Nightlies, else stable builds; clusters only if there are neither; never CI."""
    live = [s for s in streams if s.freshness is not Freshness.RETIRED]
    for wanted in product((False, True), (StreamKind.NIGHTLY, StreamKind.STABLE)):
        if found := [s for s in live if (s.stream.of_clusters, s.stream.kind) == wanted]:
            return found
    return []


def assess(shipment: Shipment) -> Assessment:
    release, candidate = shipment.history.release, shipment.candidate
    reasons = [reason for bug in shipment.bugs for reason in _bug_reasons(bug, release)]
    if candidate is None:
        message = f"{release} has no eligible nightly or stable build."
        step = "Run crdtrack sync, or name a build."
        return Assessment((*reasons, Reason(ReasonType.NO_CANDIDATE, UNKNOWN, message, step)))

    streams = {s.stream.name: s for s in shipment.history.streams}
    stream = streams[str(candidate.stream)]
    rivals = [] if shipment.pinned else candidate_streams(shipment.history.streams)
    for each in dict.fromkeys([stream, *rivals]):
        if each.freshness is not Freshness.FRESH:
            cause = f": {each.stream.problem}" if each.stream.problem else ""
            message = f"Stream {each.stream.name} is {each.freshness}{cause}."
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
    in_clusters = [_InCandidate(shipment, streams[str(b.stream)], b) for b in shipment.clusters]
    for link in (link for bug in shipment.bugs for link in bug.links):
        witnesses = [
            each for each in in_clusters if link.check == FIDELITY and runs_of(link, each.stream)
        ]
        reasons += [r for each in witnesses or [in_candidate] for r in each.link_reasons(link)]
    parts = [
        in_candidate.assess_failures(),
        *(each.assess_failures(FIDELITY) for each in in_clusters),
    ]
    return Assessment(
        tuple(dict.fromkeys([*reasons, *(reason for part in parts for reason in part.reasons)])),
        tuple(waiver for part in parts for waiver in part.waived),
        tuple(subject for part in parts for subject in part.tolerated),
    )


def _bug_reasons(entry: AdvisoryBug, release: Release) -> Iterator[Reason]:
    bug = entry.bug
    if entry.problem or bug.access is not BugAccess.READABLE:
        message = f"Bug {bug.id} cannot be read: {entry.problem or f'it is {bug.access}'}."
        step = "Check that Bugzilla is up, and that crdtrack's account can see the bug."
        yield Reason(ReasonType.BUG_UNREADABLE, UNKNOWN, message, step, bug.id)
        return
    if not entry.stage.is_verified:
        message = f"Bug {bug.id} is {bug.state}, not verified."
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

    def link_reasons(self, link: Link) -> Iterator[Reason]:
        failed = [
            variant
            for stream in self.shipment.history.streams
            for variant in red_variants(
                link, [run for run in runs_of(link, stream) if run.first.precedes(self.build)]
            )
        ]
        shown = light(link, run_at(link, self.stream, self.build), failed, self.shipment.paths)
        if shown is Light.GREEN:
            return
        message = f"Bug {link.bug}: in {self.build.name}, {link} {shown}."
        kind, effect = ReasonType.NO_VERDICT, UNKNOWN
        step = "Check the bug by hand, then remove the link if it no longer applies."
        if shown is Light.RED:
            kind, effect, step = ReasonType.LINKED_CHECK_FAILS, BLOCKED, "Wait for the fix."
        elif link.check == FIDELITY:
            step = "Install the operator on a cluster of that build, and let a stream read it."
        yield self._reason(kind, effect, message, step, subject_of(link), link.bug)

    def assess_failures(self, only_check: str | None = None) -> Assessment:
        reasons, waived, tolerated = [], [], []
        for subject, all_runs in sorted(self.stream.runs.items()):
            if only_check not in (None, subject.check):
                continue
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
        return next(
            (
                waiver
                for waiver in self.shipment.waivers
                if waiver.subject == subject
                and self.shipment.now < waiver.expires_at
                and episode.bad[-1].error_keys <= waiver.keys
                and self._had_returned_by(waiver.created_at, subject, episode.previous_fix)
            ),
            None,
        )

    def _had_returned_by(self, moment: datetime, subject: Subject, fix: Build | None) -> bool:
        """Whether any stream had shown the failure's return after `fix`, if it is a return."""
        return fix is None or any(
            fix.precedes(build := run.first) and build.scanned_at and build.scanned_at <= moment
            for stream in self.shipment.history.streams
            for earlier, run in pairwise(stream.runs.get(subject, ()))
            if run.fails and not earlier.fails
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

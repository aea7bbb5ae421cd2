"""Which failures are regressions, and what changed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from crdtrack.model.builds import Freshness
from crdtrack.model.history import (
    Change,
    Failure,
    FailureState,
    Regression,
    RegressionKind,
    Result,
    Run,
    StreamFailure,
    StreamHistory,
    Subject,
)
from crdtrack.model.releases import Release
from crdtrack.model.results import Outcome, Variant
from crdtrack.policy.history import Episode, latest_episode


@dataclass(frozen=True)
class ReleaseHistory:
    release: Release
    streams: Sequence[StreamHistory]
    previous: Sequence[StreamHistory] = ()
    """The streams of the release before it."""

    def failed_variants(self, subject: Subject) -> set[Variant]:
        """All in which it ever failed."""
        runs = (run for stream in self.streams for run in stream.runs.get(subject, ()))
        return {result.entry.variant for run in runs for result in run.having(Outcome.FAIL)}

    def episodes(self, subject: Subject) -> list[tuple[StreamHistory, Episode]]:
        """The latest episode of each stream that had one, the earliest to start first."""
        found = [(s, latest_episode(s.runs.get(subject, ()))) for s in self.streams]
        return sorted(
            ((stream, episode) for stream, episode in found if episode),
            key=lambda pair: pair[1].first_bad.built_at,
        )


def describe_failure(history: ReleaseHistory, subject: Subject) -> Failure | None:
    episodes = history.episodes(subject)
    if not episodes:
        return None
    still_open = [each for stream, each in episodes if _state(stream, each) is FailureState.OPEN]
    current = sorted(
        (episode.bad[-1] for episode in still_open or [episode for _, episode in episodes]),
        key=lambda run: run.first.built_at,
        reverse=True,
    )
    return Failure(
        release=history.release,
        subject=subject,
        operator=current[0].having(Outcome.FAIL)[0].entry.operator,
        findings=tuple(dict.fromkeys(finding for run in current for finding in run.errors)),
        streams=tuple(
            StreamFailure(
                stream=stream.stream.name,
                state=_state(stream, episode),
                first_bad=episode.first_bad,
                last_good=episode.last_good.last if episode.last_good else None,
                fixed_in=episode.fix.first if episode.fix else None,
                regression=find_regression(history, stream, subject, episode),
            )
            for stream, episode in episodes
        ),
    )


def _state(stream: StreamHistory, episode: Episode) -> FailureState:
    """No build of a retired stream will ever close it."""
    if stream.freshness is Freshness.RETIRED and episode.state is FailureState.OPEN:
        return FailureState.GONE
    return episode.state


def find_regression(
    history: ReleaseHistory, stream: StreamHistory, subject: Subject, episode: Episode
) -> Regression | None:
    """A failure belongs to its release, so one stream may show it to be a regression for all."""
    others = [
        (other, theirs)
        for other, theirs in history.episodes(subject)
        if other is not stream and not episode.bad[-1].last.precedes(theirs.first_bad)
    ]
    found = (_in_stream(history, s, subject, each) for s, each in [(stream, episode), *others])
    return next(filter(None, found), None)


def _in_stream(
    history: ReleaseHistory, stream: StreamHistory, subject: Subject, episode: Episode
) -> Regression | None:
    bad = episode.bad[0]

    def regression(kind: RegressionKind, good: Sequence[Result], build: str) -> Regression:
        return Regression(kind, what_changed(good, bad.results), build)

    elsewhere = [run for run in _passes(history.streams, subject) if run.first.precedes(bad.first)]
    if good := episode.last_good or _newest(elsewhere):
        build = good.last if good.last.precedes(bad.first) else good.first
        return regression(RegressionKind.PASSED_BEFORE, good.results, build.name)

    if spread := episode.spread:
        changed = what_changed(spread[0].results, spread[1].results)
        return Regression(RegressionKind.PASSED_BEFORE, changed, spread[0].last.name)

    # This takes in every compatibility failure, as nothing breaks its own CRDs.
    if stream.against is not None:
        results = stream.against.get(subject, ())
        if not any(result.outcome is Outcome.FAIL for result in results):
            return regression(
                RegressionKind.ABSENT_FROM_AGAINST, results, str(stream.stream.against)
            )

    # Whenever that was: an upgrade from it brings the fault.
    if good := _newest(_passes(history.previous, subject)):
        return regression(RegressionKind.PASSED_IN_PREVIOUS_RELEASE, good.results, good.last.name)

    # A CRD that gains its first schema is as new to a check as one that was not there.
    without = [run for run in episode.before if not run.having(Outcome.ERROR)]
    if without and bad.first.position > stream.baseline_end:
        last = without[-1]
        return regression(RegressionKind.NEW_AFTER_BASELINE, last.results, last.last.name)
    return None


def what_changed(before: Sequence[Result], after: Sequence[Result]) -> tuple[Change, ...]:
    """A new Kubernetes version counts only if it treats CRDs differently for this check."""
    changes = []
    if {r.entry.content for r in before} != {r.entry.content for r in after}:
        changes.append(Change.CRD)
    if before and after and before[0].basis.behaviour != after[0].basis.behaviour:
        changes.append(Change.KUBERNETES)
    return tuple(changes)


def _passes(streams: Iterable[StreamHistory], subject: Subject) -> list[Run]:
    return [run for stream in streams for run in stream.runs.get(subject, ()) if run.passes]


def _newest(runs: Iterable[Run]) -> Run | None:
    return max(runs, key=lambda run: run.last.built_at, default=None)

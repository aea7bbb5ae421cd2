"""Which failures are regressions, what changed, and what is worth announcing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from crdtrack.checks.rules import severities_for
from crdtrack.history.policy.runs import Episode, failing_variants, lacking, latest_episode
from crdtrack.model.builds import Build, Freshness, StreamKind
from crdtrack.model.history import (
    ANOTHER_VARIANT,
    GATES_UNKNOWN,
    OBJECTS,
    PRESENCE,
    Change,
    Failure,
    FailureState,
    FindingKey,
    Regression,
    RegressionKind,
    Result,
    Run,
    StreamFailure,
    StreamHistory,
    Subject,
    key_of,
)
from crdtrack.model.releases import Release
from crdtrack.model.results import Finding, Judgement, Outcome, Variant, regraded


@dataclass(frozen=True)
class ReleaseHistory:
    release: Release
    streams: Sequence[StreamHistory]
    previous: Sequence[StreamHistory] = ()
    """The streams of the release before it."""

    @property
    def shipping(self) -> list[StreamHistory]:
        return candidate_streams(self.streams)

    def failed_variants(self, subject: Subject) -> set[Variant]:
        """All in which it ever failed."""
        runs = (run for stream in self.streams for run in stream.runs.get(subject, ()))
        return {result.entry.variant for run in runs for result in run.having(Outcome.FAIL)}

    def episodes(self, subject: Subject) -> list[tuple[StreamHistory, Episode]]:
        """The latest episode of each stream that had one, the earliest to start first."""
        streams = self.streams
        if subject.check == PRESENCE and not any(s.stream.of_clusters for s in self.shipping):
            # People uninstall operators, so clusters tell what ships only if no image does.
            streams = [each for each in streams if not each.stream.of_clusters]
        found = [(s, latest_episode(s.runs.get(subject, ()))) for s in streams]
        return sorted(
            ((stream, episode) for stream, episode in found if episode),
            key=lambda pair: pair[1].first_bad.built_at,
        )


def candidate_streams(streams: Sequence[StreamHistory]) -> list[StreamHistory]:
    """Nightly and stable streams, never CI; those of clusters only if there are no others."""
    live = [
        each
        for each in streams
        if each.freshness is not Freshness.RETIRED and each.stream.kind is not StreamKind.CI
    ]
    return [each for each in live if not each.stream.of_clusters] or live


def streams_to_wait_for(streams: Sequence[StreamHistory]) -> list[StreamHistory]:
    """The candidate streams whose doubts count, even if the candidate is in another.

    One that never had builds is left out, unless no nightly stream was ever read: a stable
    build is a nightly that was promoted, so only the nightlies can tell what is newest.
    """
    shipping = candidate_streams(streams)
    nightlies = [each for each in shipping if each.stream.kind is StreamKind.NIGHTLY]
    unread = [] if any(each.stream.polled_at for each in nightlies) else nightlies
    had_builds = [each for each in shipping if each.had_builds]
    return [*had_builds, *unread] if had_builds else shipping


def describe_failure(history: ReleaseHistory, subject: Subject) -> Failure | None:
    episodes = history.episodes(subject)
    if not episodes:
        return None
    still_open = [each for stream, each in episodes if _state(stream, each) is FailureState.OPEN]
    shown = still_open or [episode for _, episode in episodes]
    current = sorted(
        (episode.bad[-1] for episode in shown), key=lambda run: run.first.built_at, reverse=True
    )
    failure = Failure(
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
    began = _first_bad_builds(shown)
    return replace(failure, gained_in={k: b for k, b in began.items() if b != failure.first_bad})


def _first_bad_builds(episodes: Iterable[Episode]) -> dict[FindingKey, Build]:
    """Of each finding, the earliest in any stream."""
    onsets = [(key, run.first) for each in episodes for key, run in each.onsets().items()]
    return dict(sorted(onsets, key=lambda onset: onset[1].built_at, reverse=True))


def _state(stream: StreamHistory, episode: Episode) -> FailureState:
    """An open failure of a retired stream counts as gone, since no build will ever close it."""
    if stream.freshness is Freshness.RETIRED and episode.state is FailureState.OPEN:
        return FailureState.GONE
    return episode.state


def find_regression(
    history: ReleaseHistory, stream: StreamHistory, subject: Subject, episode: Episode
) -> Regression | None:
    """What shows the failure to be a regression, in this stream or in another of its release."""
    others = [
        (other, theirs)
        for other, theirs in history.episodes(subject)
        if other is not stream and not episode.bad[-1].last.precedes(theirs.first_bad)
    ]
    for source, theirs in [(stream, episode), *others]:
        if regression := _in_stream(history, source, subject, theirs):
            is_later = source is not stream and episode.first_bad.precedes(theirs.first_bad)
            if is_later and regression.kind is RegressionKind.PASSED_BEFORE:
                return replace(regression, spread_to=source.stream.name)
            return regression
    return next(iter(new_findings(history, stream, subject, episode).values()), None)


def as_if_suites_applied(stream: StreamHistory, subject: Subject) -> StreamHistory:
    """Each result that is in doubt only for an unknown feature gate becomes a failure."""

    def failing(result: Result) -> Result:
        if {each.rule for each in result.judgement.errors} != {GATES_UNKNOWN}:
            return result
        return replace(result, judgement=Judgement(Outcome.FAIL, result.judgement.findings))

    runs = [replace(run, results=tuple(map(failing, run.results))) for run in stream.runs[subject]]
    against = stream.against and {subject: tuple(map(failing, stream.against.get(subject, ())))}
    return replace(stream, runs={subject: tuple(runs)}, against=against)


def new_findings(
    history: ReleaseHistory, stream: StreamHistory, subject: Subject, episode: Episode
) -> dict[FindingKey, Regression]:
    """The findings that a failing build before them did not have, the earliest first."""
    latest = failing_variants(episode.bad[-1].results)
    onsets: dict[bytes, tuple[Run, set[FindingKey]]] = {}
    for key, run in episode.onsets().items():
        onsets.setdefault(run.first.position, (run, set()))[1].add(key)
    found: dict[FindingKey, Regression] = {}
    for _, (onset, keys) in sorted(onsets.items()):
        for build, results in _failing_before(history, stream, subject, onset):
            changed = what_changed(results, onset.results)
            new = lacking(results, {key: latest[key] for key in keys - found.keys()})
            found |= dict.fromkeys(
                sorted(new), Regression(RegressionKind.NEW_FINDING, changed, build)
            )
    return found


def _failing_before(
    history: ReleaseHistory, stream: StreamHistory, subject: Subject, onset: Run
) -> Iterator[tuple[str, Sequence[Result]]]:
    """The builds to compare a finding with, each by name and with its results, nearest first."""

    def failing(streams: Iterable[StreamHistory]) -> list[Run]:
        # A cluster holds one variant and the server's defaults, so it is unlike an image.
        alike = (s for s in streams if s.stream.of_clusters == stream.stream.of_clusters)
        return [run for run in _runs_like(stream, alike, subject) if run.fails]

    for streams in ([stream], history.streams):
        earlier = (run for run in failing(streams) if run.first.precedes(onset.first))
        if run := max(earlier, key=lambda run: run.first.built_at, default=None):
            yield (run.last if run.last.precedes(onset.first) else run.first).name, run.results
            break
    if stream.against is not None:
        yield str(stream.stream.against), _graded_like(stream, stream.against.get(subject, ()))
    if run := _newest(failing(history.previous)):
        yield run.last.name, run.results


def _in_stream(
    history: ReleaseHistory, stream: StreamHistory, subject: Subject, episode: Episode
) -> Regression | None:
    bad = episode.bad[0]

    def regression(kind: RegressionKind, good: Sequence[Result], build: str) -> Regression:
        return Regression(kind, what_changed(good, bad.results), build)

    if subject.check == PRESENCE and episode.last_good:
        return Regression(RegressionKind.REMOVED, (), episode.last_good.last.name)

    passes = _passes(stream, history.streams, subject)
    elsewhere = [run for run in passes if run.first.precedes(bad.first)]
    if good := episode.last_good or _newest(elsewhere):
        build = good.last if good.last.precedes(bad.first) else good.first
        return regression(RegressionKind.PASSED_BEFORE, good.results, build.name)

    if spread := episode.spread:
        changed = what_changed(spread[0].results, spread[1].results)
        return Regression(
            RegressionKind.PASSED_BEFORE, changed, spread[0].last.name, ANOTHER_VARIANT
        )

    # This takes in every compatibility failure, as nothing breaks its own CRDs.
    if stream.against is not None:
        results = _graded_like(stream, stream.against.get(subject, ()))
        if subject.check == OBJECTS and not results:  # That build is never held against objects.
            return Regression(RegressionKind.FIRST_OBJECTS, (), str(stream.stream.against))
        if not any(result.outcome is Outcome.FAIL for result in results):
            return regression(
                RegressionKind.ABSENT_FROM_AGAINST, results, str(stream.stream.against)
            )

    # Whenever that was: an upgrade from it brings the fault.
    if good := _newest(_passes(stream, history.previous, subject)):
        return regression(RegressionKind.PASSED_IN_PREVIOUS_RELEASE, good.results, good.last.name)

    # A CRD that gains its first schema is as new to a check as one that was not there.
    without = [run for run in episode.before if not run.having(Outcome.ERROR)]
    if without and bad.first.position > stream.baseline_end:
        last = without[-1]
        if subject.check == OBJECTS:
            return Regression(RegressionKind.FIRST_OBJECTS, (), last.last.name)
        return regression(RegressionKind.NEW_AFTER_BASELINE, last.results, last.last.name)
    return None


def what_changed(before: Sequence[Result], after: Sequence[Result]) -> tuple[Change, ...]:
    """A new Kubernetes version counts only if it treats CRDs differently for this check."""
    changes = []
    if {r.entry.content for r in before} != {r.entry.content for r in after}:
        changes.append(Change.CRD)
    if before and after:
        old_era, _, old_names = before[0].basis.behaviour.partition(" ")
        era, _, names = after[0].basis.behaviour.partition(" ")
        if era != old_era:
            changes.append(Change.KUBERNETES)
        if names != old_names and not changes:
            changes.append(Change.OTHER_CRDS)
        if after[0].basis.check == OBJECTS and not changes:
            changes.append(Change.OBJECTS)
    return tuple(changes)


def _passes(like: StreamHistory, streams: Iterable[StreamHistory], subject: Subject) -> list[Run]:
    return [run for run in _runs_like(like, streams, subject) if run.passes]


def _runs_like(
    like: StreamHistory, streams: Iterable[StreamHistory], subject: Subject
) -> Iterator[Run]:
    """The runs of these streams, regraded with the severities of `like`.

    With the severities of `like`. A fault is no newer because another stream only warns.
    """
    for stream in streams:
        differs = stream.stream.severities != like.stream.severities
        for run in stream.runs.get(subject, ()):
            yield replace(run, results=_graded_like(like, run.results)) if differs else run


def _graded_like(like: StreamHistory, results: Iterable[Result]) -> tuple[Result, ...]:
    def graded(result: Result) -> Result:
        severities = severities_for(result.basis.check, like.stream.severities)
        return replace(result, judgement=regraded(result.judgement, severities))

    return tuple(map(graded, results))


def _newest(runs: Iterable[Run]) -> Run | None:
    return max(runs, key=lambda run: run.last.built_at, default=None)


@dataclass(frozen=True)
class Announced:
    """What has been announced of a failure, or passed over in silence. Times are build times."""

    regressed_at: datetime | None = None
    fixed_at: datetime | None = None
    keys: frozenset[FindingKey] = frozenset()
    in_baseline: bool = False
    """The regression was passed over because it came with a baseline."""


class NewsKind(StrEnum):
    NEW = "new"
    WORSENED = "worsened"


@dataclass(frozen=True)
class News:
    kind: NewsKind
    build: Build
    """The build that brought it."""
    findings: tuple[Finding, ...]
    worse_than: Build | None = None
    """If it worsened, the last build that is known to have lacked these findings."""


def find_news(
    history: ReleaseHistory, subject: Subject, told: Announced
) -> tuple[list[News], Announced]:
    """What to announce, and the record afterwards. A baseline's news is only recorded."""
    episodes = history.episodes(subject)
    fixes = [episode.fix.first.built_at for _, episode in episodes if episode.fix]
    if episodes and len(fixes) == len(episodes):
        return [], replace(told, fixed_at=max(fixes), keys=frozenset())

    news = []
    for stream, episode in episodes:
        if episode.state is not FailureState.OPEN:
            continue
        latest = episode.bad[-1]
        began = episode.spread[1] if episode.spread and not episode.last_good else episode.bad[0]
        is_untold = _is_untold(episode, told) and not _lags(episode, episodes, told)
        regression = find_regression(history, stream, subject, episode)
        is_old = regression is None or regression.kind is RegressionKind.NEW_FINDING
        if is_untold and not is_old:
            news.append(News(NewsKind.NEW, began.first, latest.errors))
            marks = filter(None, (began.first, episode.previous_fix))
            regressed_at = max(build.built_at for build in marks)
            told = Announced(regressed_at, keys=told.keys, in_baseline=began.first.baseline)
        else:
            onsets = episode.onsets()
            new = new_findings(history, stream, subject, episode).keys() - told.keys
            for build in dict.fromkeys(onsets[key].first for key in sorted(new)):
                keys = {key for key in new if onsets[key].first == build}
                gained = tuple(each for each in latest.errors if key_of(each) in keys)
                news.append(News(NewsKind.WORSENED, build, gained, episode.judged_before(build)))
        told = replace(told, keys=told.keys | latest.error_keys)
    return [item for item in news if not item.build.baseline], told


def find_recovery(history: ReleaseHistory, subject: Subject, told: Announced) -> Build | None:
    """The build that fixes a regression in its last stream, unless that came with a baseline."""
    if told.regressed_at is None or told.in_baseline:
        return None
    fixes = [episode.fix for _, episode in history.episodes(subject)]
    if not (told.keys and fixes and all(fixes)):
        return None
    if told.fixed_at and told.regressed_at <= told.fixed_at:
        return None  # A lagging stream reopened it, and nobody was told of that.
    last = max((fix.first for fix in fixes if fix), key=lambda build: build.built_at)
    return None if last.baseline else last


def _is_untold(episode: Episode, told: Announced) -> bool:
    """Whether the episode is yet to be announced.

    A failure that was fixed and came back is new, even if it lingered in another stream.
    """
    if told.regressed_at is None:
        return True
    if told.in_baseline and episode.last_good and not episode.first_bad.baseline:
        return True
    if told.fixed_at and told.fixed_at < episode.first_bad.built_at:
        return True
    fix = episode.previous_fix
    return fix is not None and told.regressed_at < fix.built_at


def _lags(episode: Episode, episodes: Iterable[tuple[object, Episode]], told: Announced) -> bool:
    """Whether the stream has only now got a fault that was announced, and fixed, in another."""
    if told.regressed_at is None or told.in_baseline or episode.previous_fix:
        return False
    good = episode.last_good
    return any(
        episode.bad[0].contents in [run.contents for run in other.bad]
        and not (good and good.contents == fix.contents and fix.first.precedes(good.last))
        for _, other in episodes
        if (fix := other.fix)
    )

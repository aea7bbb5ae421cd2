"""What is worth announcing of a failure: a regression once per release, new findings, a fix."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from crdtrack.model.builds import Build
from crdtrack.model.history import FailureState, RegressionKind, Subject, Told, key_of
from crdtrack.model.results import Finding
from crdtrack.policy.history import Episode
from crdtrack.policy.regressions import ReleaseHistory, find_regression, new_findings


class NewsKind(StrEnum):
    NEW = "new"
    WORSENED = "worsened"


@dataclass(frozen=True)
class News:
    kind: NewsKind
    build: Build
    """The build that brought it."""
    findings: tuple[Finding, ...]


def find_news(history: ReleaseHistory, subject: Subject, told: Told) -> tuple[list[News], Told]:
    """The news, and what will have been told after it. A baseline's is noted but not told."""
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
            told = Told(regressed_at, keys=told.keys, in_baseline=began.first.baseline)
        else:
            onsets = episode.onsets()
            new = new_findings(history, stream, subject, episode).keys() - told.keys
            for build in dict.fromkeys(onsets[key].first for key in sorted(new)):
                keys = {key for key in new if onsets[key].first == build}
                gained = tuple(each for each in latest.errors if key_of(each) in keys)
                news.append(News(NewsKind.WORSENED, build, gained))
        told = replace(told, keys=told.keys | latest.error_keys)
    return [item for item in news if not item.build.baseline], told


def find_recovery(history: ReleaseHistory, subject: Subject, told: Told) -> Build | None:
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


def _is_untold(episode: Episode, told: Told) -> bool:
    """One that was fixed and came back is new, even if it lingered in another stream."""
    if told.regressed_at is None:
        return True
    if told.in_baseline and episode.last_good and not episode.first_bad.baseline:
        return True
    if told.fixed_at and told.fixed_at < episode.first_bad.built_at:
        return True
    fix = episode.previous_fix
    return fix is not None and told.regressed_at < fix.built_at


def _lags(episode: Episode, episodes: Iterable[tuple[object, Episode]], told: Told) -> bool:
    """The stream has only now got a fault that was announced, and fixed, in another."""
    if told.regressed_at is None or told.in_baseline or episode.previous_fix:
        return False
    good = episode.last_good
    return any(
        episode.bad[0].contents in [run.contents for run in other.bad]
        and not (good and good.contents == fix.contents and fix.first.precedes(good.last))
        for _, other in episodes
        if (fix := other.fix)
    )

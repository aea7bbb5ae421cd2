"""What is worth announcing about a failure: a regression once per release, and new findings."""

from dataclasses import dataclass, replace
from enum import StrEnum

from crdtrack.model.builds import Build
from crdtrack.model.history import FailureState, Subject, Told
from crdtrack.model.results import Finding
from crdtrack.policy.history import Episode
from crdtrack.policy.regressions import ReleaseHistory, find_regression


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
        return [], Told(told.regressed_at, fixed_at=max(fixes))

    news = []
    for stream, episode in episodes:
        if episode.state is not FailureState.OPEN:
            continue
        latest = episode.bad[-1]
        if _is_untold(episode, told) and find_regression(history, stream, subject, episode):
            news.append(News(NewsKind.NEW, episode.first_bad, latest.errors))
            marks = filter(None, (episode.first_bad, episode.previous_fix))
            told = Told(regressed_at=max(build.built_at for build in marks), keys=told.keys)
        elif len(episode.bad) > 1:
            known = told.keys | episode.bad[-2].error_keys
            if gained := tuple(f for f in latest.errors if (f.rule, f.path) not in known):
                news.append(News(NewsKind.WORSENED, latest.first, gained))
        told = replace(told, keys=told.keys | latest.error_keys)
    return [item for item in news if not item.build.baseline], told


def _is_untold(episode: Episode, told: Told) -> bool:
    """One that was fixed and came back is new, even if it lingered in another stream."""
    if told.regressed_at is None:
        return True
    if told.fixed_at and told.fixed_at < episode.first_bad.built_at:
        return True
    fix = episode.previous_fix
    return fix is not None and told.regressed_at < fix.built_at

"""The events of builds and streams: regressed, recovered and stale."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, ClassVar, Self

from pydantic import Field

from crdtrack.db.database import Transaction
from crdtrack.history.policy.regressions import News, NewsKind
from crdtrack.history.policy.wording import reproduce_command
from crdtrack.history.views.builds import CauseView, ChangesView, changes_in, stream_failure_view
from crdtrack.model.builds import Build
from crdtrack.model.causes import greatest_urgency
from crdtrack.model.history import Failure, StreamFailure
from crdtrack.model.messages import MessageType
from crdtrack.model.releases import Release
from crdtrack.model.text import count, listing
from crdtrack.outbox.events import (
    BriefFinding,
    Interest,
    ReleaseEvent,
    announce,
    brief,
    link_to,
)
from crdtrack.service import Service
from crdtrack.service.views import View

MOST_FAILURES = 50
MOST_COMMITS = 50


class NamedFailure(View):
    id: int
    operator: str
    crd: str
    check: str
    first_bad: str
    url: str | None = Field(default=None, description="Its page, which has every finding.")

    def __str__(self) -> str:
        return f"{self.check} on {self.crd} ({self.operator})"


class RegressedFailure(NamedFailure):
    kind: NewsKind
    last_good: str | None = Field(description="In this stream, like `first_bad`.")
    cause: CauseView | None
    findings: list[BriefFinding] = Field(description="If it worsened, only the new ones.")
    findings_count: int = Field(default=0, description="Including those that are left out.")
    reproduce: str = Field(description="A command.")

    @property
    def only_cause(self) -> str | None:
        return self.findings[0].cause if len(self.findings) == 1 else None

    def as_text(self) -> str:
        shown = self.findings[:1]
        text = ": ".join([str(self), *(finding.as_text() for finding in shown)])
        more = self.findings_count - sum(finding.count for finding in shown)
        return f"{text} ({more} more: {self.url})" if more > 0 else text


class BuildEvent(ReleaseEvent):
    stream: str
    build: str
    digest: str
    kubernetes: str
    count: int = Field(description="Of the failures, including any that the list leaves out.")
    url: str | None = Field(default=None, description="The page of the release's failures.")

    def _with_wanted(self, failures: Iterable[NamedFailure], wanted: Interest) -> Self | None:
        kept = [each for each in failures if wanted(self.tracked_release, each.operator)]
        narrowed = self.model_copy(update={"count": len(kept), "failures": kept[:MOST_FAILURES]})
        return narrowed if kept else None


class BuildRegressed(BuildEvent):
    """A build brought new or worsened failures."""

    TYPE: ClassVar = MessageType.BUILD_REGRESSED

    changes: ChangesView | None = Field(description="Since the last build without them, if known.")
    failures: list[RegressedFailure] = Field(description="The most harmful first.")

    def narrowed(self, wanted: Interest) -> Self | None:
        return self._with_wanted(self.failures, wanted)

    def as_text(self) -> tuple[str, list[str]]:
        headline = f"{self.build} has {count(self.count, 'new or worsened failure')}"
        alike: dict[object, list[RegressedFailure]] = {}
        for each in self.failures:
            alike.setdefault(each.only_cause or each.id, []).append(each)
        return headline, [
            f"{first.as_text()} Also on {listing([each.crd for each in others])}."
            if others
            else first.as_text()
            for first, *others in alike.values()
        ]

    def is_cut(self) -> bool:
        return (
            self.count > len(self.failures)
            or any(each.findings_count > len(each.findings) for each in self.failures)
            or bool(self.changes and self.changes.count > len(self.changes.commits))
        )


class BuildRecovered(BuildEvent):
    """With this build, regressions are fixed in every stream that had them.

    Failures that came with the baseline end in silence, as they began.
    """

    TYPE: ClassVar = MessageType.BUILD_RECOVERED

    failures: list[NamedFailure]

    def narrowed(self, wanted: Interest) -> Self | None:
        return self._with_wanted(self.failures, wanted)

    def as_text(self) -> tuple[str, list[str]]:
        headline = f"{self.build} fixes {count(self.count, 'failure')}"
        return headline, [f"{each}, failing since {each.first_bad}" for each in self.failures]

    def is_cut(self) -> bool:
        return self.count > len(self.failures)


class StreamStale(ReleaseEvent):
    """A stream could not be polled for its `stale_after`, and verifies nothing until it can."""

    TYPE: ClassVar = MessageType.STREAM_STALE

    stream: str
    polled_at: datetime | None = Field(description="When a poll last succeeded, if one ever did.")
    stale_after_seconds: int
    problem: str | None = Field(description="Why the latest poll failed, if that is known.")

    def narrowed(self, wanted: Interest) -> Self | None:
        return self if wanted(self.tracked_release, None) else None

    def as_text(self) -> tuple[str, list[str]]:
        when = f"since {self.polled_at:%Y-%m-%d %H:%M} UTC" if self.polled_at else "yet"
        cause = self.problem or "crdtrack doctor may say why."
        return f"Stream {self.stream} is stale", [f"No poll has succeeded {when}.", cause]


def announce_regressions(
    service: Service,
    tx: Transaction,
    release: Release,
    build: Build,
    items: Sequence[tuple[int, Failure, News]],
) -> None:
    items = sorted(items, key=lambda item: greatest_urgency(item[2].findings))
    event = BuildRegressed(
        **_build(service, release, build),
        count=len(items),
        changes=_changes(tx, build, items),
        failures=[_regressed(service, *item) for item in items],
    )
    announce(service, tx, event, build.id)


def announce_recoveries(
    service: Service,
    tx: Transaction,
    release: Release,
    build: Build,
    items: Sequence[tuple[int, Failure]],
) -> None:
    failures = [NamedFailure(**_named(service, *item, build)) for item in items]
    event = BuildRecovered(**_build(service, release, build), count=len(items), failures=failures)
    announce(service, tx, event, build.id)


def _build(service: Service, release: Release, build: Build) -> dict[str, Any]:
    return {
        "product": release.product,
        "release": release.line,
        "stream": build.stream,
        "build": build.name,
        "digest": build.digest,
        "kubernetes": str(build.kubernetes),
        "url": link_to(service.config.public_url, f"/failures?show=all&release={release}"),
    }


def _changes(
    tx: Transaction, build: Build, items: Sequence[tuple[int, Failure, News]]
) -> ChangesView | None:
    """Since the earliest build that lacked something which this build brought."""
    began = (s for _, failure, _ in items for s in failure.streams if s.first_bad.id == build.id)
    better = (*(each.last_good for each in began), *(news.worse_than for *_, news in items))
    since = min(filter(None, better), key=lambda each: each.position, default=None)
    return changes_in(tx, [(since, build)], MOST_COMMITS).get((since, build)) if since else None


def _named(service: Service, failure_id: int, failure: Failure, build: Build) -> dict[str, Any]:
    return {
        "id": failure_id,
        "operator": failure.operator,
        **failure.subject._asdict(),
        "first_bad": _in_stream_of(build, failure).first_bad.name,
        "url": link_to(service.config.public_url, f"/failures/{failure_id}"),
    }


def _regressed(service: Service, failure_id: int, failure: Failure, news: News) -> RegressedFailure:
    stream = _in_stream_of(news.build, failure)
    view = stream_failure_view(failure, stream)
    return RegressedFailure(
        **_named(service, failure_id, failure, news.build),
        kind=news.kind,
        last_good=view.last_good,
        cause=view.cause,
        findings=brief(news.findings),
        findings_count=len(news.findings),
        reproduce=reproduce_command(news.build, failure.subject, stream.last_good),
    )


def _in_stream_of(build: Build, failure: Failure) -> StreamFailure:
    return next(each for each in failure.streams if each.stream == build.stream)


EVENTS = (BuildRegressed, BuildRecovered, StreamStale)

"""What a build broke, and what it mended."""

from collections.abc import Iterable
from typing import ClassVar, Self

from pydantic import Field

from crdtrack.model.messages import MessageType
from crdtrack.model.text import count
from crdtrack.policy.news import NewsKind
from crdtrack.reports.changelogs import ChangesView
from crdtrack.reports.events.base import Interest
from crdtrack.reports.events.parts import BriefFinding, ReleaseEvent
from crdtrack.reports.failures import CauseView
from crdtrack.reports.views import View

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
    last_good: str | None
    cause: CauseView | None
    findings: list[BriefFinding] = Field(description="If it worsened, only the new ones.")
    findings_count: int = Field(default=0, description="Including those that are left out.")
    reproduce: str

    def as_text(self) -> str:
        text = ": ".join([str(self), *(finding.message for finding in self.findings[:1])])
        return (
            f"{text} ({self.findings_count - 1} more: {self.url})"
            if self.findings_count > 1
            else text
        )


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

    changes: ChangesView | None = Field(description="Since the last good build, if known.")
    failures: list[RegressedFailure]

    def narrowed(self, wanted: Interest) -> Self | None:
        return self._with_wanted(self.failures, wanted)

    def as_text(self) -> tuple[str, list[str]]:
        headline = f"{self.build} has {count(self.count, 'new or worsened failure')}"
        return headline, [each.as_text() for each in self.failures]

    def is_cut(self) -> bool:
        return (
            self.count > len(self.failures)
            or any(each.findings_count > len(each.findings) for each in self.failures)
            or bool(self.changes and self.changes.count > len(self.changes.commits))
        )


class BuildRecovered(BuildEvent):
    """With this build, regressions are fixed in every stream that had them."""

    TYPE: ClassVar = MessageType.BUILD_RECOVERED

    failures: list[NamedFailure]

    def narrowed(self, wanted: Interest) -> Self | None:
        return self._with_wanted(self.failures, wanted)

    def as_text(self) -> tuple[str, list[str]]:
        headline = f"{self.build} fixes {count(self.count, 'failure')}"
        return headline, [f"{each}, failing since {each.first_bad}" for each in self.failures]

    def is_cut(self) -> bool:
        return self.count > len(self.failures)

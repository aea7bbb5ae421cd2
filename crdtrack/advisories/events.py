"""`advisory.ready` and `advisory.blocked`."""

from collections.abc import Collection
from typing import ClassVar, Self

from pydantic import Field

from crdtrack.advisories.policy.bugs import withholding
from crdtrack.advisories.policy.values import Advisory, Readiness, Reason
from crdtrack.advisories.views import Report, as_seen_by
from crdtrack.db.database import Transaction
from crdtrack.model.bugs import BugId
from crdtrack.model.messages import MessageType
from crdtrack.model.people import ANONYMOUS
from crdtrack.model.text import count
from crdtrack.outbox.events import Interest, ReleaseEvent, announce, link_to
from crdtrack.service import Service

MOST_REASONS = 20


class AdvisoryEvent(ReleaseEvent):
    id: int
    advisory: str = Field(description="Its name.")
    operators: list[str] = Field(description="Those that it is limited to. Empty means all.")
    readiness: Readiness
    previous: Readiness | None = Field(description="The last answer other than unknown.")
    build: str | None
    digest: str | None
    bugs: list[BugId]
    count: int = Field(description="Of its reasons, of which only the first are listed.")
    reasons: list[Reason]
    url: str | None = Field(default=None, description="Its page, which has every reason.")

    def narrowed(self, wanted: Interest) -> Self | None:
        operators: list[str | None] = [*self.operators] or [None]
        if not any(wanted(self.tracked_release, operator) for operator in operators):
            return None
        return self.model_copy(update={"reasons": self.reasons[:MOST_REASONS]})

    def is_cut(self) -> bool:
        cited = (reason.evidence for reason in self.reasons)
        return self.count > len(self.reasons) or any(
            each.findings_count > len(each.findings) for each in cited
        )

    def bugs_described(self) -> Collection[BugId]:
        return {bug for reason in self.reasons for bug in reason.bugs}

    def discreet(self, restricted: Collection[BugId]) -> Self:
        reasons = withholding(self.reasons, restricted)
        total = self.count - len(self.reasons) + len(reasons)
        return self.model_copy(update={"reasons": reasons, "count": total})

    def as_text(self) -> tuple[str, list[str]]:
        headline = f"{self.advisory} ({self.product}/{self.release}) is {self.readiness}"
        lines = [f"{count(len(self.bugs), 'bug')}, candidate {self.build or 'none'}"]
        lines += [reason.message for reason in self.reasons]
        if more := self.count - len(self.reasons):
            lines.append(f"And {more} more.")
        return headline, lines


class AdvisoryReady(AdvisoryEvent):
    """An advisory has become ready to ship."""

    TYPE: ClassVar[MessageType] = MessageType.ADVISORY_READY


class AdvisoryBlocked(AdvisoryEvent):
    """An advisory has become blocked."""

    TYPE: ClassVar[MessageType] = MessageType.ADVISORY_BLOCKED


def announce_answer(
    service: Service, tx: Transaction, advisory: Advisory, report: Report, number: BugId
) -> None:
    kind = AdvisoryReady if report.readiness is Readiness.READY else AdvisoryBlocked
    reasons = as_seen_by(tx, ANONYMOUS, report).reasons
    event = kind(
        id=advisory.id,
        advisory=advisory.name,
        product=advisory.release.product,
        release=advisory.release.line,
        operators=list(advisory.operators),
        readiness=report.readiness,
        previous=advisory.answer.told,
        build=report.build,
        digest=report.digest,
        bugs=list(advisory.bugs),
        count=len(reasons),
        url=link_to(service.config.public_url, f"/advisories/{advisory.id}"),
        reasons=sorted(reasons, key=lambda reason: reason.effect is not Readiness.BLOCKED),
    )
    announce(service, tx, event, f"{advisory.id}/{number}")


EVENTS = (AdvisoryReady, AdvisoryBlocked)

"""What crdtrack says of itself."""

from datetime import datetime
from typing import ClassVar, Self

from pydantic import Field

from crdtrack.model.messages import MessageType
from crdtrack.reports.events.base import Event, Interest
from crdtrack.reports.events.parts import ReleaseEvent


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


class WebhookTest(Event):
    """Someone asked for a test of this destination."""

    TYPE: ClassVar = MessageType.WEBHOOK_TEST

    destination: str
    asked_by: str

    def narrowed(self, wanted: Interest) -> Self:
        return self

    def as_text(self) -> tuple[str, list[str]]:
        return f"A test of crdtrack's webhook {self.destination}, sent by {self.asked_by}", []

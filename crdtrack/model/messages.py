"""What waits in the outbox."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from crdtrack.model.bugs import BugId, as_bug_id


class MessageType(StrEnum):
    BUILD_REGRESSED = "build.regressed"
    BUG_VERIFIED = "bug.verified"
    BUG_FAILED_QA = "bug.failed_qa"
    BUG_TAKEN_BACK = "bug.taken_back"
    BUILD_RECOVERED = "build.recovered"
    ADVISORY_READY = "advisory.ready"
    ADVISORY_BLOCKED = "advisory.blocked"
    BACKPORTS_DIGEST = "backports.digest"
    STREAM_STALE = "stream.stale"
    WEBHOOK_TEST = "webhook.test"
    UPDATE_BUG = "bugzilla.update"
    FILE_BUG = "bugzilla.file"
    RESTORE_BUG = "bugzilla.restore"
    DISOWN_BUG = "bugzilla.disown"

    @property
    def is_write(self) -> bool:
        """To any tracker, which its destination names. The other types are for webhooks."""
        return self.startswith("bugzilla.")

    def name_at(self, destination: str) -> str:
        """As people see it. A write is stored under one type, whichever tracker it is for."""
        return f"{destination}.{self.partition('.')[2]}" if self.is_write else self.value


EVENT_TYPES = tuple(kind for kind in MessageType if not kind.is_write)


class DeliveryState(StrEnum):
    WAITING = "waiting"
    DELIVERED = "delivered"
    DEAD = "dead"
    """Given up on, until someone replays it. A write to a tracker never is."""
    DROPPED = "dropped"
    """A write that was withdrawn, or a test that failed."""


@dataclass(frozen=True)
class Message:
    """One event for one destination, held by whoever has its lease."""

    id: int
    uid: str
    """The same on every attempt, so that the other side can tell a repeat."""
    type: MessageType
    destination: str
    body: dict[str, Any]
    attempt: int
    queued_at: datetime
    """When it was decided on, or last replayed."""
    failures: int
    """The attempts that failed since `queued_at`."""

    @property
    def bug(self) -> BugId:
        """Of an update or a correction."""
        return as_bug_id(self.body["bug"])

"""What waits in the outbox."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

BUGZILLA = "bugzilla"
"""The destination of Bugzilla writes. Any other destination is a webhook's."""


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


EVENT_TYPES = tuple(kind for kind in MessageType if not kind.startswith(f"{BUGZILLA}."))


class DeliveryState(StrEnum):
    WAITING = "waiting"
    DELIVERED = "delivered"
    DEAD = "dead"
    """Given up on, until someone replays it. A Bugzilla write never is."""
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

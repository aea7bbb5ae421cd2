"""Bugs as the tracker reports them, and their ties to checks."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

ON_QA = "ON_QA"
VERIFIED = "VERIFIED"
LARGEST_BUG_ID = 2**31 - 1


class BugAccess(StrEnum):
    READABLE = "readable"
    MISSING = "missing"
    PRIVATE = "private"


@dataclass(frozen=True)
class Bug:
    """Only `id` and `access` mean anything unless the bug is readable."""

    id: int
    access: BugAccess = BugAccess.READABLE
    summary: str = ""
    status: str = ""
    resolution: str = ""
    product: str = ""
    component: str = ""
    versions: tuple[str, ...] = ()
    """What it was reported against, in the tracker's words."""
    targets: tuple[str, ...] = ()
    """What it is to be fixed in, in the tracker's words; empty when unset."""
    assignee: str = ""
    qa_contact: str = ""
    duplicate_of: int | None = None
    restricted: bool = False
    """Visible to some groups only, whether or not we are among them."""
    changed_at: datetime | None = None
    pull_requests: tuple[str, ...] = ()
    """Those attached to it, each as `https://HOST/OWNER/REPO/pull/N` in lower case."""

    @property
    def is_verified(self) -> bool:
        """Verified, or further along the same road."""
        shipped = (self.status, self.resolution) == ("CLOSED", "ERRATA")
        return shipped or self.status in (VERIFIED, "RELEASE_PENDING")


@dataclass(frozen=True)
class Receipt:
    """Proof that the tracker applied one of our updates."""

    previous_status: str | None
    """The status that the update replaced; None if it changed no status."""


@dataclass(frozen=True)
class Link:
    bug: int
    crd: str
    check: str
    path: str = ""

    def __str__(self) -> str:
        return f"{self.check} on {self.crd}" + (f" at {self.path}" if self.path else "")

"""Bugs as the tracker reports them, and their ties to checks."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

LARGEST_BUG_ID = 2**31 - 1


class BugAccess(StrEnum):
    READABLE = "readable"
    MISSING = "missing"
    PRIVATE = "private"
    UNREADABLE = "unreadable"
    """The tracker answered for other bugs, but gave nothing usable for this one."""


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
    sub_component: str = ""
    groups: tuple[str, ...] = ()
    whiteboard: str = ""
    keywords: tuple[str, ...] = ()
    severity: str = ""
    depends_on: tuple[int, ...] = ()
    blocks: tuple[int, ...] = ()
    clone_of: int | None = None
    """Red Hat's `cf_clone_of`, where there is one."""
    created_at: datetime | None = None

    @property
    def state(self) -> str:
        """As people say it: ON_QA, or CLOSED ERRATA."""
        return f"{self.status} {self.resolution}".strip()


@dataclass(frozen=True)
class BugQuery:
    """Bugs that meet every part that is set."""

    products: tuple[str, ...]
    statuses: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    qa_contact: str | None = None
    changed_since: datetime | None = None
    """By the tracker's clock, and inclusive."""
    whiteboard: str | None = None
    """A part of the whiteboard."""
    mentions: tuple[str, ...] = ()
    """Any one of these is part of the summary or of a comment, in any case."""


@dataclass(frozen=True)
class NewBug:
    product: str
    component: str
    summary: str
    description: str
    version: str
    target: str | None = None
    sub_component: str | None = None
    severity: str | None = None
    keywords: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    depends_on: tuple[int, ...] = ()
    blocks: tuple[int, ...] = ()
    further_fields: dict[str, Any] = field(default_factory=dict)
    """By the tracker's own names, for a server that demands more."""


@dataclass(frozen=True)
class ProductValues:
    """What a product's new bugs may name. Retired values are left out."""

    components: tuple[str, ...]
    versions: tuple[str, ...]
    targets: tuple[str, ...]
    """Empty if the tracker does not tell."""


@dataclass(frozen=True)
class Move:
    """One change of status."""

    author: str
    at: datetime
    old: str
    new: str
    old_resolution: str = ""
    """The resolution that it cleared, if any."""


@dataclass(frozen=True)
class Receipt:
    """Proof that the tracker applied one of our updates."""

    previous_status: str | None
    """The status that the update replaced; None if it changed no status."""
    previous_resolution: str = ""
    """The resolution that it cleared, by reopening the bug."""
    previous_duplicate_of: int | None = None
    moved_since: bool = field(default=False, compare=False)
    """Whether the status was changed again afterwards, if only there and back."""

    @property
    def previous_state(self) -> str:
        return f"{self.previous_status or ''} {self.previous_resolution}".strip()


class LinkOrigin(StrEnum):
    PERSON = "person"
    WHITEBOARD = "whiteboard"
    DUPLICATE = "duplicate"
    BACKPORT = "backport"


@dataclass(frozen=True)
class Link:
    bug: int
    crd: str
    check: str
    path: str = ""
    origin: LinkOrigin = field(default=LinkOrigin.PERSON, compare=False)
    via: int | None = field(default=None, compare=False)
    """The bug that passed it on."""

    def __str__(self) -> str:
        return f"{self.check} on {self.crd}" + (f" at {self.path}" if self.path else "")

    def overlaps(self, other: "Link") -> bool:
        """The two are about one check on one CRD, and one's path holds the other's."""
        outer, inner = sorted(f"{each.path}." if each.path else "" for each in (self, other))
        return (self.crd, self.check) == (other.crd, other.check) and inner.startswith(outer)

    @property
    def with_origin(self) -> str:
        if self.origin is LinkOrigin.PERSON:
            return str(self)
        return f"{self} (from {f'bug {self.via}' if self.via else 'its whiteboard'})"

"""Bugs as the tracker reports them, their links to checks, and what their statuses mean."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple, Protocol, Self

from crdtrack.model.errors import BadInput

BUGZILLA, JIRA = "bugzilla", "jira"
"""A tracker's name: that of its config section, and the destination of its writes."""
LARGEST_BUG_ID = 2**31 - 1
KEY_PATTERN = r"[A-Za-z][A-Za-z0-9_]{0,254}-[1-9][0-9]{0,9}"
NO_RESOLUTION = "(no resolution)"
"""Stands in for the resolution of a closed bug that has none, as Konflux leaves shipped ones."""
TOKEN_PREFIX = "crdtrack:"
"""Starts a link that is written on the bug itself."""
_ADDRESS = re.compile(
    r"https?://(?:www\.)?(?P<repository>[\w.-]{1,253}(?::\d{1,5})?(?:/[\w.-]{1,100}){2})"
    r"/pull/0*(?P<number>[1-9]\d{0,9})(?:[/?#]\S*)?",
    re.ASCII,
)


class BugKey(str):
    """Such as OCPBUGS-43353. Keys sort by project and number, after all plain numbers."""

    __slots__ = ()

    def __new__(cls, text: str) -> Self:
        if not re.fullmatch(KEY_PATTERN, text):
            raise ValueError("not a key such as OCPBUGS-1234")
        return super().__new__(cls, text.upper())

    @property
    def project(self) -> str:
        return self.partition("-")[0]

    @property
    def number(self) -> int:
        return int(self.partition("-")[2])

    def __lt__(self, other: int | str) -> bool:
        return sortable(self) < sortable(other)

    def __le__(self, other: int | str) -> bool:
        return sortable(self) <= sortable(other)

    def __gt__(self, other: int | str) -> bool:
        return sortable(self) > sortable(other)

    def __ge__(self, other: int | str) -> bool:
        return sortable(self) >= sortable(other)

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: object, _handler: object) -> dict[str, Any]:
        """Spelt out, since the model imports no library."""
        text = {"type": "str", "pattern": f"^{KEY_PATTERN}$"}
        function = {"type": "no-info", "function": cls}
        return {"type": "function-after", "function": function, "schema": text}


BugId = int | BugKey
"""A bug as its tracker names it, in JSON too: Bugzilla by a number, and Jira by a key."""


def tracker_of(bug: BugId) -> str:
    return BUGZILLA if isinstance(bug, int) else JIRA


def as_bug_id(value: int | str) -> BugId:
    """From JSON that we wrote."""
    return value if isinstance(value, int) else BugKey(value)


def parse_bug_id(text: str) -> BugId:
    """A bare number or key. `Site.parse_bug` takes addresses too."""
    if re.fullmatch(KEY_PATTERN, text):
        return BugKey(text)
    if re.fullmatch("[0-9]{1,10}", text) and 1 <= int(text) <= LARGEST_BUG_ID:
        return int(text)
    raise BadInput(f"a bug is a number from 1 to {LARGEST_BUG_ID}, or a key such as OCPBUGS-1234")


def sortable(bug: int | str) -> str:
    """Its tracker and its name, as text that sorts as bugs do. The database stores this."""
    if isinstance(bug, int):
        return f"{BUGZILLA}:{bug:010}"
    project, _, number = bug.partition("-")
    return f"{JIRA}:{project}-{number:0>10}"


def from_sortable(text: str) -> BugId:
    project, _, number = text.partition(":")[2].rpartition("-")
    return BugKey(f"{project}-{int(number)}") if project else int(number)


class TrackerProduct(NamedTuple):
    tracker: str
    name: str
    """In that tracker."""


class BugTarget(NamedTuple):
    """What a bug is to be fixed in, in the tracker's words."""

    filed_in: TrackerProduct
    targets: tuple[str, ...]


class BugAccess(StrEnum):
    READABLE = "readable"
    MISSING = "missing"
    PRIVATE = "private"
    UNREADABLE = "unreadable"
    """The tracker answered for other bugs, but gave nothing usable for this one."""


@dataclass(frozen=True)
class Bug:
    """Only `id` and `access` mean anything unless the bug is readable."""

    id: BugId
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
    duplicate_of: BugId | None = None
    restricted: bool = False
    """Visible to some groups only, whether or not we are among them."""
    changed_at: datetime | None = None
    pull_requests: tuple[str, ...] = ()
    """Those attached to it, each as `https://HOST/OWNER/REPO/pull/N` in lower case."""
    sub_component: str = ""
    groups: tuple[str, ...] = ()
    whiteboard: str = ""
    """The text in which its tracker keeps link tokens. `Site.tokens` reads it."""
    keywords: tuple[str, ...] = ()
    severity: str = ""
    depends_on: tuple[BugId, ...] = ()
    blocks: tuple[BugId, ...] = ()
    clone_of: BugId | None = None
    """Where the tracker has a field or a link for that."""
    created_at: datetime | None = None
    clones: tuple[BugId, ...] = ()
    """Where the tracker lists them."""
    fixed_in: str = ""
    """The build that has its fix, by a release controller's latest comment."""
    is_released: bool = False
    """A comment says that an advisory has shipped it."""
    abridged: bool = False
    """It was read among others: without its pull requests and comments, and it may lag a little."""
    moved_to: BugId | None = None
    """Its present key. The mirror keeps it under that, and has this one as missing."""

    @property
    def filed_in(self) -> TrackerProduct:
        return TrackerProduct(tracker_of(self.id), self.product)

    @property
    def neighbours(self) -> set[BugId]:
        """The bugs that its fields name."""
        named = (*self.depends_on, *self.blocks, *self.clones, self.clone_of, self.duplicate_of)
        return set(filter(None, named))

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
    depends_on: tuple[BugId, ...] = ()
    blocks: tuple[BugId, ...] = ()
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
    previous_duplicate_of: BugId | None = None
    moved_since: bool = field(default=False, compare=False)
    """Whether the status was changed again afterwards, if only there and back."""

    @property
    def previous_state(self) -> str:
        return f"{self.previous_status or ''} {self.previous_resolution}".strip()

    def lacks(self, status: str | None) -> bool:
        """Whether the update has yet to set this status, the one that it asked for."""
        return status is not None and isinstance(self, HalfDone)


@dataclass(frozen=True)
class HalfDone(Receipt):
    """The comment arrived, and any change of status that was asked with it did not."""

    previous_status: None = None


class LinkOrigin(StrEnum):
    PERSON = "person"
    WHITEBOARD = "whiteboard"
    DUPLICATE = "duplicate"
    BACKPORT = "backport"


@dataclass(frozen=True)
class Fault:
    """A check on a CRD. With a path, only its findings at that field or below."""

    crd: str
    check: str
    path: str = ""

    def __str__(self) -> str:
        return f"{self.check} on {self.crd}" + (f" at {self.path}" if self.path else "")

    def overlaps(self, other: "Fault") -> bool:
        """The two are about one check on one CRD, and one's path holds the other's."""
        outer, inner = sorted(f"{each.path}." if each.path else "" for each in (self, other))
        return (self.crd, self.check) == (other.crd, other.check) and inner.startswith(outer)


@dataclass(frozen=True)
class _OnBug:
    bug: BugId


@dataclass(frozen=True)
class Link(Fault, _OnBug):
    """`Link(bug, crd, check, path)` ties a bug to a fault."""

    origin: LinkOrigin = field(default=LinkOrigin.PERSON, compare=False)
    via: BugId | None = field(default=None, compare=False)
    """The bug that passed it on."""

    @property
    def fault(self) -> Fault:
        return Fault(self.crd, self.check, self.path)

    def with_origin(self, link_field: str) -> str:
        if self.origin is LinkOrigin.PERSON:
            return str(self)
        return f"{self} (from {f'bug {self.via}' if self.via else 'its ' + link_field})"


@dataclass(frozen=True)
class MirroredBug:
    bug: Bug
    read_at: datetime
    """When the request for it began."""
    status_by: datetime
    """It has had its status since this time at the latest."""
    exempted_by: str | None = None
    left_qa_by: datetime | None = None
    """When it was last seen to go back from ON_QA or later."""


class Stage(StrEnum):
    UNKNOWN = "unknown"
    OPEN = "open"
    """Anything before ON_QA."""
    ON_QA = "on_qa"
    VERIFIED = "verified"
    SHIPPED = "shipped"
    CLOSED_FIXED = "closed_fixed"
    """Said to be fixed, with no erratum."""
    DUPLICATE = "duplicate"
    DECLINED = "declined"
    """Closed without a fix."""

    @property
    def is_verified(self) -> bool:
        return self in (Stage.VERIFIED, Stage.SHIPPED)

    @property
    def is_closed(self) -> bool:
        return self.is_closed_as_fixed or self in (Stage.DUPLICATE, Stage.DECLINED)

    @property
    def is_closed_as_fixed(self) -> bool:
        return self in (Stage.SHIPPED, Stage.CLOSED_FIXED)


class Stages(Protocol):
    """A workflow, or whatever knows the workflow of each bug's tracker."""

    def stage(self, bug: Bug) -> Stage: ...


@dataclass(frozen=True)
class Workflow:
    """A tracker's names for the stages. Decisions pass them on, and know none of them."""

    on_qa: str
    verified: str
    failed_qa: str
    after_verified: tuple[str, ...]
    shipped: tuple[str, ...]
    """This and `fixed` are resolutions. The others are statuses."""
    fixed: tuple[str, ...]

    def statuses(self, *stages: Stage) -> tuple[str, ...]:
        """For searches. Only ON_QA and VERIFIED have statuses of their own."""
        of = {Stage.ON_QA: (self.on_qa,), Stage.VERIFIED: (self.verified, *self.after_verified)}
        return tuple(status for stage in stages for status in of[stage])

    def is_with_qa(self, bug: Bug) -> bool:
        """On QA or verified, and not yet about to ship."""
        is_theirs = bug.status in (self.on_qa, self.verified)
        return is_theirs and self.stage(bug) in (Stage.ON_QA, Stage.VERIFIED)

    def is_final(self, resolution: str) -> bool:
        """Shipped, declined or a duplicate, whatever the status."""
        return resolution not in ("", *self.fixed)

    def stage(self, bug: Bug) -> Stage:
        if bug.access is not BugAccess.READABLE:
            return Stage.UNKNOWN
        if bug.duplicate_of and bug.resolution:
            return Stage.DUPLICATE
        if bug.resolution in self.shipped:
            return Stage.SHIPPED
        if bug.resolution and bug.resolution not in self.fixed:
            return Stage.DECLINED
        # In Bugzilla's stock workflow, these two carry a resolution.
        if bug.status == self.on_qa:
            return Stage.ON_QA
        if bug.status in (self.verified, *self.after_verified):
            return Stage.VERIFIED
        if not bug.resolution:
            return Stage.OPEN
        return Stage.SHIPPED if bug.is_released else Stage.CLOSED_FIXED


def pull_request_url(address: str) -> str | None:
    """As `https://HOST/OWNER/REPO/pull/N` in lower case; None if it is no pull request."""
    match = _ADDRESS.fullmatch(address.strip().lower())
    return f"https://{match['repository']}/pull/{match['number']}" if match else None

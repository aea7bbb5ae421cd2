"""Streams, their builds, and the commits that went into them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from crdtrack.model.bugs import BugId
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.releases import Release
from crdtrack.model.results import Severity
from crdtrack.model.text import one_line

CLOCK_SLACK = timedelta(hours=1)
"""How far a builder's clock may run ahead of ours."""
MOST_COMMITS = 10_000
"""A changelog that has more is unknown."""
TEXT_CHARACTERS = 300


class StreamKind(StrEnum):
    NIGHTLY = "nightly"
    CI = "ci"
    STABLE = "stable"


class Freshness(StrEnum):
    FRESH = "fresh"
    STALE = "stale"
    RETIRED = "retired"
    """No longer in the config. Its history stays, but it says nothing about today."""


class DoubtKind(StrEnum):
    STALE = "stale"
    POLL_INCOMPLETE = "poll_incomplete"
    NOTHING_LISTED = "nothing_listed"
    BUILD_UNLISTED = "build_unlisted"
    BUILD_UNREAD = "build_unread"
    CONTRADICTION = "contradiction"


@dataclass(frozen=True)
class Doubt:
    """One reason not to trust a stream's evidence now."""

    kind: DoubtKind
    message: str
    step: str
    """The way out."""
    build: str | None = None
    """The build that it is about, unless it is about the whole stream."""


class Phase(StrEnum):
    """A release controller's verdict on a build that has an image."""

    READY = "Ready"
    ACCEPTED = "Accepted"
    REJECTED = "Rejected"


class BuildState(StrEnum):
    PENDING = "pending"
    SCANNED = "scanned"
    UNREADABLE = "unreadable"
    PRUNED = "pruned"


@dataclass(frozen=True)
class Stream:
    id: int
    name: str
    release: Release
    kind: StreamKind
    polled_at: datetime | None = None
    """When a poll last succeeded."""
    problem: str | None = None
    """Why the latest poll failed, if it did."""
    against: str | None = None
    """The target that was read as the stream's `against` build."""
    of_clusters: bool = False
    horizon: bytes = b""
    """The position of the newest build that its first poll left out as too old."""
    head: str | None = None
    """The newest eligible build that its last poll listed."""
    against_id: int | None = None
    against_inventory: int | None = None
    judged_by: str | None = None
    """The key of the rules that its stored history follows."""
    lists_nothing: bool = False
    """Its last poll found no build on offer."""
    unlisted: str | None = None
    """Its newest eligible scanned build, if the last poll found that gone."""
    unvetted: bool = False
    """It holds builds from an older format, which are yet to be compared with their names."""
    objects: tuple[str, ...] = ()
    """The sources of objects that its newest builds were held against."""
    against_is_cluster: bool = False
    severities: Mapping[str, Severity] = field(default_factory=dict, compare=False)
    """By rule, from its `error` and `warn`."""
    raised_until: Mapping[str, datetime] = field(default_factory=dict, compare=False)
    """For each rule that its `error` once named, when that ended."""


@dataclass(frozen=True)
class Build:
    id: int
    stream: str | None
    """None for an `against` build or one that a person supplied: these are in no stream."""
    name: str
    digest: str
    target: str
    """What to give `crdtrack check` to read this very image."""
    position: bytes
    """Orders the builds of one stream."""
    built_at: datetime
    """Orders builds across streams."""
    state: BuildState = BuildState.PENDING
    baseline: bool = False
    problem: str | None = None
    version: str | None = None
    image_digest: str | None = None
    """Differs from `digest` when that names a list of architectures."""
    kubernetes: KubernetesVersion | None = None
    scanned_at: datetime | None = None
    absent_at: datetime | None = None
    """When a poll last found the stream without it."""
    phase: Phase | None = None
    against: str | None = None
    """Its stream's `against` target."""
    declared: str | None = None
    """Its stream's `declared` target."""
    objects: tuple[str, ...] | None = None
    """Its stream's `objects`."""
    severities: Mapping[str, str] | None = field(default=None, compare=False)
    """Its stream's, if that sets any."""
    contradictory: bool = False
    """It cannot be what its name says. It is unreadable, or pruned for good if it was discarded."""

    def precedes(self, other: "Build") -> bool:
        if self.stream and self.stream == other.stream:
            return self.position < other.position
        return self.built_at < other.built_at

    def came_after(self, moment: datetime) -> bool:
        """Whether it was made or published later. When it was scanned says nothing of that."""
        return max(self.built_at, self.absent_at or self.built_at) > moment


@dataclass(frozen=True)
class Commit:
    """One change to a component. It says nothing of which CRDs that component ships."""

    images: tuple[str, ...]
    subject: str
    url: str
    """Of the commit, or empty."""
    pull_request: str
    """As `https://HOST/OWNER/REPO/pull/N` in lower case, or empty."""
    bugs: tuple[BugId, ...]
    """The bugs that its title names."""
    id: str = ""
    """Known in a git stream."""


def is_in_the_future(date: datetime, now: datetime) -> bool:
    return date > now + CLOCK_SLACK


def commit_text(text: str) -> str:
    """A subject or a name, as one short line."""
    line = one_line(text).strip()
    return line if len(line) <= TEXT_CHARACTERS else f"{line[: TEXT_CHARACTERS - 3]}..."

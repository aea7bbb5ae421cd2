"""Errata, waivers and readiness."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from crdtrack.model.history import FindingKey, Subject
from crdtrack.model.releases import Release


@dataclass(frozen=True)
class Advisory:
    id: int
    name: str
    release: Release
    bugs: tuple[int, ...]


@dataclass(frozen=True)
class Waiver:
    id: int
    release: Release
    subject: Subject
    keys: frozenset[FindingKey]
    author: str
    reason: str
    created_at: datetime
    expires_at: datetime


class Readiness(StrEnum):
    READY = "ready"
    BLOCKED = "blocked"
    UNKNOWN = "unknown"


class ReasonType(StrEnum):
    BUG_NOT_VERIFIED = "bug_not_verified"
    BUG_TARGETS_OTHER_RELEASE = "bug_targets_other_release"
    LINKED_CHECK_FAILS = "linked_check_fails"
    REGRESSION = "regression"
    BUG_UNREADABLE = "bug_unreadable"
    WRITE_UNSETTLED = "write_unsettled"
    NO_CANDIDATE = "no_candidate"
    CANDIDATE_NOT_SCANNED = "candidate_not_scanned"
    HISTORY_INCOMPLETE = "history_incomplete"
    STREAM_STALE = "stream_stale"
    NO_VERDICT = "no_verdict"
    RESTRICTED_BUG = "restricted_bug"
    """Stands for any reason that concerns a bug which the reader may not see."""


@dataclass(frozen=True)
class Reason:
    type: ReasonType
    effect: Readiness
    message: str
    next_step: str
    bug: int | None = None
    crd: str | None = None
    check: str | None = None
    reproduce: str | None = None

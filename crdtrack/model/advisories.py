"""Errata, waivers and readiness."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from crdtrack.model.history import FindingKey, Subject
from crdtrack.model.releases import Release

NEVER = datetime(9999, 1, 1, tzinfo=UTC)
"""When the waiver of a lost CRD expires. It is a date, since programs read that field as one."""


class Readiness(StrEnum):
    READY = "ready"
    BLOCKED = "blocked"
    UNKNOWN = "unknown"


class AdvisoryState(StrEnum):
    OPEN = "open"
    SHIPPED = "shipped"
    DROPPED = "dropped"
    """It will not ship, so its bugs are in no advisory."""


@dataclass(frozen=True)
class Answer:
    """An advisory's last known readiness, and what webhooks know of it."""

    readiness: Readiness = Readiness.UNKNOWN
    since: datetime | None = None
    """When it came to be this readiness."""
    build: str | None = None
    build_id: int | None = None
    """The candidate's, if it was scanned."""
    told: Readiness | None = None
    """The last answer other than unknown that was announced, or passed over in silence."""
    announcements: int = 0


@dataclass(frozen=True)
class Advisory:
    id: int
    name: str
    release: Release
    bugs: tuple[int, ...] = ()
    former_names: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()
    """Only their regressions count. None named means all."""
    pinned_id: int | None = None
    errata_id: int | None = None
    """Its id in the Errata Tool."""
    jira_issues: tuple[str, ...] = ()
    state: AdvisoryState = AdvisoryState.OPEN
    shipped_at: datetime | None = None
    answer: Answer = Answer()


@dataclass(frozen=True)
class Erratum:
    """An advisory as the Errata Tool has it."""

    id: int
    name: str
    former_name: str | None
    bugs: tuple[int, ...]
    jira_issues: tuple[str, ...]
    dropped: bool


class WaiverState(StrEnum):
    ACTIVE = "active"
    EXPIRED = "expired"
    REVOKED = "revoked"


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
    revoked_by: str | None = None
    revoked_at: datetime | None = None

    def state(self, now: datetime) -> WaiverState:
        if self.revoked_at:
            return WaiverState.REVOKED
        return WaiverState.ACTIVE if now < self.expires_at else WaiverState.EXPIRED


def term(expires_at: datetime) -> str:
    """How long a waiver holds, in words."""
    return "with no expiry" if expires_at == NEVER else f"until {expires_at:%Y-%m-%d}"


@dataclass(frozen=True)
class Attestation:
    """An admin's word that a bug which we may not read is fit to ship in one advisory."""

    bug: int
    author: str
    reason: str
    created_at: datetime
    expires_at: datetime


class BugStanding(StrEnum):
    """Why a bug counts as done in its advisory, or does not."""

    VERIFIED_BY_CRDTRACK = "verified_by_crdtrack"
    VERIFIED_BY_PERSON = "verified_by_person"
    SECURITY_FLAW = "security_flaw"
    ATTESTED = "attested"
    NOT_VERIFIED = "not_verified"
    UNREADABLE = "unreadable"
    RESTRICTED = "restricted"
    """Stands for any of the others, to a reader who may not see the bug."""


class ReasonType(StrEnum):
    BUG_NOT_VERIFIED = "bug_not_verified"
    BUG_TARGETS_OTHER_RELEASE = "bug_targets_other_release"
    NEXT_RELEASE_NOT_VERIFIED = "next_release_not_verified"
    LINKED_CHECK_FAILS = "linked_check_fails"
    REGRESSION = "regression"
    CANNOT_BE_INSTALLED = "cannot_be_installed"
    ADVISORY_DROPPED = "advisory_dropped"
    BUGZILLA_UNREADABLE = "bugzilla_unreadable"
    MIRROR_STALE = "mirror_stale"
    BUG_UNREADABLE = "bug_unreadable"
    LINK_WITHHELD = "link_withheld"
    JIRA_ISSUE = "jira_issue"
    WRITE_UNSETTLED = "write_unsettled"
    NO_CANDIDATE = "no_candidate"
    CANDIDATE_NOT_ACCEPTED = "candidate_not_accepted"
    CANDIDATE_NOT_SCANNED = "candidate_not_scanned"
    CANDIDATE_REPLACED = "candidate_replaced"
    OPERATOR_ABSENT = "operator_absent"
    HISTORY_INCOMPLETE = "history_incomplete"
    STREAM_STALE = "stream_stale"
    STREAM_IN_DOUBT = "stream_in_doubt"
    RESTORE_UNCONFIRMED = "restore_unconfirmed"
    NO_VERDICT = "no_verdict"
    RESTRICTED_BUG = "restricted_bug"
    """Stands for any reason that concerns a bug which the reader may not see."""


class Party(StrEnum):
    """Who can act on a reason."""

    DEVELOPER = "developer"
    QE = "qe"
    RELEASE_LEAD = "release_lead"
    ADMIN = "admin"


@dataclass(frozen=True)
class CitedFinding:
    rule: str
    path: str
    message: str


@dataclass(frozen=True)
class ReasonEvidence:
    """What a reason rests on. Each type of reason sets the fields that apply to it."""

    status: str | None = None
    """Of `related_bug` if there is one, else of the reason's bug."""
    targets: tuple[str, ...] = ()
    related_bug: int | None = None
    issue: str | None = None
    stream: str | None = None
    build: str | None = None
    digest: str | None = None
    phase: str | None = None
    operator: str | None = None
    first_bad: str | None = None
    compared_with: str | None = None
    findings: tuple[CitedFinding, ...] = ()
    lapsed_waiver: int | None = None
    read_at: datetime | None = None
    problem: str | None = None
    findings_count: int = 0
    """Including those that `findings` leaves out."""


@dataclass(frozen=True)
class Reason:
    type: ReasonType
    effect: Readiness
    message: str
    next_step: str
    who: Party
    bug: int | None = None
    crd: str | None = None
    check: str | None = None
    reproduce: str | None = None
    contact: str | None = None
    """The person, where the bug names one."""
    evidence: ReasonEvidence = ReasonEvidence()

    @property
    def bugs(self) -> tuple[int, ...]:
        """The bugs that it says something of."""
        return tuple(bug for bug in (self.bug, self.evidence.related_bug) if bug)

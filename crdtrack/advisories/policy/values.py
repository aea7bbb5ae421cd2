"""Advisories, waivers and reasons, and the evidence that readiness rests on."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from datetime import UTC, date, datetime, time
from enum import StrEnum
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote

from crdtrack.backports.policy import ReleaseStanding
from crdtrack.bugs.policy.outcomes import PresentPaths
from crdtrack.history.policy.regressions import ReleaseHistory
from crdtrack.model.bugs import BUGZILLA, Bug, BugId, Link, Stage
from crdtrack.model.builds import Build
from crdtrack.model.errors import BadInput
from crdtrack.model.history import COMPATIBILITY, Run, Subject
from crdtrack.model.releases import Release
from crdtrack.model.results import Finding, Harm, Outcome, Variant, cover
from crdtrack.model.text import printable
from crdtrack.model.waivers import ANY, FileWaiver, Scope

NEVER = datetime(9999, 1, 1, tzinfo=UTC)
"""When a waiver with no last day expires. It is a date, since programs read that field as one."""
_UNDATED = datetime(1970, 1, 1, tzinfo=UTC)
_ERRATUM = re.compile(
    r"(?:https?://\S+/)?(RH[BES]A)[-_: ]*(\d{4})[-_:/ ]+(\d{1,9})(?:-\d{1,3})?"
    r"(?:\.html|/)?(?:[?#]\S*)?",
    re.ASCII | re.IGNORECASE,
)
_OTHER = re.compile(r"\w([\w.:+ -]{0,126}\w)?")
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-")


class Readiness(StrEnum):
    READY = "ready"
    BLOCKED = "blocked"
    UNKNOWN = "unknown"


BLOCKED, UNKNOWN = Readiness.BLOCKED, Readiness.UNKNOWN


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
    bugs: tuple[BugId, ...] = ()
    former_names: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()
    """Only their regressions count. None named means all."""
    pinned_id: int | None = None
    errata_id: int | None = None
    """Its id in the Errata Tool."""
    assembly: str | None = None
    """That of the Konflux shipment that it was imported from."""
    state: AdvisoryState = AdvisoryState.OPEN
    shipped_at: datetime | None = None
    answer: Answer = Answer()


class Fault(NamedTuple):
    """A finding in one variant. To waive it in a preview is not to waive it for every customer."""

    finding: Finding
    variant: Variant


def faults_in(run: Run) -> list[Fault]:
    failed = run.having(Outcome.FAIL)
    return [Fault(error, each.entry.variant) for each in failed for error in each.judgement.errors]


class WaiverState(StrEnum):
    ACTIVE = "active"
    EXPIRED = "expired"
    REVOKED = "revoked"


@dataclass(frozen=True)
class Waiver:
    id: int | None
    """None for one in a stream's waiver file."""
    release: Release
    subject: Subject
    scopes: frozenset[Scope]
    author: str
    reason: str
    created_at: datetime
    expires_at: datetime
    revoked_by: str | None = None
    revoked_at: datetime | None = None

    @property
    def name(self) -> str:
        return f"Waiver {self.id}" if self.id else f"The waiver in {self.author}"

    def covers(self, fault: Fault) -> bool:
        # A file for all variants reaches some that no list names, so only "all" covers it.
        where = Variant(*(names or (ANY,) for names in astuple(fault.variant)))
        return any(cover(scope.variants, [where]) for scope in self.scopes_for(fault.finding))

    def scopes_for(self, finding: Finding) -> list[Scope]:
        """In whichever variants."""
        return [scope for scope in self.scopes if scope.covers(*self.subject, finding)]

    def state(self, now: datetime) -> WaiverState:
        if self.revoked_at:
            return WaiverState.REVOKED
        return WaiverState.ACTIVE if now < self.expires_at else WaiverState.EXPIRED


def term(expires_at: datetime, check: str) -> str:
    """How long a waiver holds, in words."""
    if expires_at != NEVER:
        return f"until {expires_at:%Y-%m-%d}"
    return "until the base moves past it" if check == COMPATIBILITY else "with no expiry"


def end_of(day: date) -> datetime:
    return datetime.combine(day, time(23, 59, 59), UTC)


def waivers_from_file(
    waivers: Sequence[FileWaiver], release: Release, subjects: Iterable[Subject]
) -> list[Waiver]:
    """Each as the service would store it, once for every subject that it concerns."""
    return [
        Waiver(
            None,
            release,
            subject,
            frozenset({each.scope}),
            author=f"{PurePath(each.file).name}:{each.line}",
            reason=each.reason,
            created_at=_UNDATED,
            expires_at=end_of(each.until) if each.until else NEVER,
        )
        for subject in sorted(subjects)
        for each in waivers
        if each.scope.concerns(*subject)
    ]


@dataclass(frozen=True)
class Attestation:
    """An admin's word that a bug which we may not read is fit to ship in one advisory."""

    bug: BugId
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
    JIRA_UNREADABLE = "jira_unreadable"
    MIRROR_STALE = "mirror_stale"
    BUG_UNREADABLE = "bug_unreadable"
    LINK_WITHHELD = "link_withheld"
    JIRA_ISSUE = "jira_issue"
    """Only in records from earlier versions, as is the `issue` of its evidence."""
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


class Remedy(StrEnum):
    """What the command in a reason's next step does. A page offers it as a button or a link."""

    REMOVE_BUG = "remove_bug"
    SEE_BUG = "see_bug"
    SEE_BACKPORTS = "see_backports"
    ATTEST = "attest"
    WAIVE = "waive"
    ACCEPT = "accept"
    """A waiver of just the evidence's `intended` causes."""
    PIN = "pin"
    PIN_AGAIN = "pin_again"
    EDIT = "edit"
    REVIVE = "revive"


@dataclass(frozen=True)
class CitedFinding:
    """The first finding of a cause."""

    rule: str
    path: str
    message: str
    object: str | None = None
    cause: str | None = None
    harm: Harm | None = None
    count: int = 1
    """Of the findings that have this cause."""


@dataclass(frozen=True)
class ReasonEvidence:
    """What a reason rests on. Each type of reason sets the fields that apply to it."""

    status: str | None = None
    """Of `related_bug` if there is one, else of the reason's bug."""
    targets: tuple[str, ...] = ()
    related_bug: BugId | None = None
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
    intended: tuple[str, ...] = ()
    """The causes that `related_bug` suggests were meant."""
    intent: str | None = None
    """Why, as the reason of their waiver."""


@dataclass(frozen=True)
class Reason:
    type: ReasonType
    effect: Readiness
    message: str
    next_step: str
    who: Party
    bug: BugId | None = None
    crd: str | None = None
    check: str | None = None
    reproduce: str | None = None
    contact: str | None = None
    """The person, where the bug names one."""
    evidence: ReasonEvidence = ReasonEvidence()
    remedy: Remedy | None = None

    @property
    def step(self) -> tuple[str, str | None]:
        """The next step's words, and the command that follows them."""
        words, colon, arguments = self.next_step.partition(": crdtrack ")
        return words, f"crdtrack {arguments}" if colon else None

    @property
    def bugs(self) -> tuple[BugId, ...]:
        """The bugs that it says something of."""
        return tuple(bug for bug in (self.bug, self.evidence.related_bug) if bug)


@dataclass(frozen=True)
class AdvisoryBug:
    bug: Bug
    stage: Stage
    targets: Sequence[Release]
    links: Sequence[Link] = ()
    withholders: Sequence[BugId] = ()
    """The bugs that would pass it a link, if that did not come from a restricted bug."""
    unsettled: str | None = None
    """Why a write of ours leaves its status in doubt."""
    verified_by_us: bool = False
    is_flaw: bool = False
    missing_section: str | None = None
    """That of its tracker, if the config lacks it."""
    attestation: Attestation | None = None
    next_release: Sequence["AdvisoryBug"] = ()
    """For a backport, the bugs that it waits for in the next release."""
    skipped: Sequence[ReleaseStanding] = ()
    """For a backport, the releases between it and those bugs."""
    newer: Sequence[ReleaseStanding] = ()
    """Its fix in every other newer release that is supported."""
    may_backport: Sequence[BugId] = ()
    """If it has no link: the bugs whose backport it seems to be, and whose fault is still here."""


@dataclass(frozen=True)
class NearbyBug:
    """One of the release, not restricted, that may show a regression to be intended."""

    bug: Bug
    stage: Stage
    links: Sequence[Link]
    builds: Collection[int] = ()
    """The ids of the builds that brought nothing but its fix."""


@dataclass(frozen=True)
class AdvisoryEvidence:
    advisory: Advisory
    history: ReleaseHistory
    candidate: Build | None
    operators: Collection[str]
    """Those that have a CRD in the candidate."""
    bugs: Sequence[AdvisoryBug]
    waivers: Sequence[Waiver]
    paths: PresentPaths
    now: datetime
    pinned: bool = False
    """Someone named the candidate."""
    replacement: Build | None = None
    """The image that a pinned candidate's name has moved to."""
    clusters: Sequence[Build] = ()
    """Clusters that run the candidate. Only they can show what it installs."""
    tracker_name: str = BUGZILLA
    """That of its product's tracker."""
    tracker: str = "Bugzilla"
    """The name of the tracker of its bugs, for messages."""
    problem: str | None = None
    """Why the tracker could not be asked just now."""
    mirrored_at: datetime | None = None
    """How recent our knowledge of the bugs is."""
    mirror_is_stale: bool = False
    restored_at: datetime | None = None
    """When the database was restored, if no admin has confirmed that."""
    file_waivers: Mapping[str, Sequence[Waiver]] = field(default_factory=dict)
    """By stream."""
    nearby_bugs: Sequence[NearbyBug] = ()


@dataclass(frozen=True)
class Assessment:
    reasons: tuple[Reason, ...] = ()
    waived: tuple[Waiver, ...] = ()
    tolerated: tuple[Subject, ...] = ()
    """Failures in the candidate that do not block, and need no waiver."""

    @classmethod
    def joined(cls, parts: Sequence["Assessment"]) -> "Assessment":
        """A failure that a reason names is not also listed among those that do not block.

        A waiver is listed if it covers some of its findings, but does nothing for a bug's link.
        """
        reasons = tuple(dict.fromkeys(reason for part in parts for reason in part.reasons))
        named = {(reason.crd, reason.check) for reason in reasons}
        linked = {(reason.crd, reason.check) for reason in reasons if reason.bug}
        waived = dict.fromkeys(waiver for part in parts for waiver in part.waived)
        tolerated = dict.fromkeys(subject for part in parts for subject in part.tolerated)
        return cls(
            reasons,
            tuple(waiver for waiver in waived if waiver.subject not in linked),
            tuple(subject for subject in tolerated if subject not in named),
        )

    @property
    def readiness(self) -> Readiness:
        effects = {reason.effect for reason in self.reasons}
        if Readiness.BLOCKED in effects:
            return Readiness.BLOCKED
        return Readiness.UNKNOWN if effects else Readiness.READY


def advisory_name(text: str) -> str:
    """The spelling to show: that of the Errata Tool, without the revision."""
    name = _tidy(text)
    if match := _ERRATUM.fullmatch(name):
        return f"{match[1].upper()}-{match[2]}:{match[3]}"
    # A number would be taken for an id.
    if name.isdigit() or not _OTHER.fullmatch(name):
        raise BadInput(f"{text!r} cannot name an advisory: use a name such as RHBA-2020:0062")
    return name


def name_key(text: str) -> str:
    """Equal for all spellings of one name."""
    name = _tidy(text)
    if match := _ERRATUM.fullmatch(name):
        name = f"{match[1]}-{match[2]}:{int(match[3])}"
    return printable(name).casefold()


def year_and_number(name: str) -> tuple[int, int] | tuple[None, None]:
    """Of a name such as RHBA-2020:0062."""
    match = _ERRATUM.fullmatch(name)
    return (int(match[2]), int(match[3])) if match else (None, None)


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", unquote(text)).translate(_DASHES).split())

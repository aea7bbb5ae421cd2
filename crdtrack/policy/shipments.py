"""What an advisory's readiness rests on, and what comes of weighing it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from crdtrack.model.advisories import Advisory, Attestation, Readiness, Reason, Waiver
from crdtrack.model.bugs import Bug, Link
from crdtrack.model.builds import Build
from crdtrack.model.history import Subject
from crdtrack.model.releases import Release
from crdtrack.model.workflow import Stage
from crdtrack.policy.backports import Standing
from crdtrack.policy.links import PresentPaths
from crdtrack.policy.regressions import ReleaseHistory


@dataclass(frozen=True)
class AdvisoryBug:
    bug: Bug
    stage: Stage
    targets: Sequence[Release]
    links: Sequence[Link] = ()
    withholders: Sequence[int] = ()
    """The bugs that would pass it a link, if that did not come from a restricted bug."""
    unsettled: str | None = None
    """Why a write of ours leaves its status in doubt."""
    verified_by_us: bool = False
    is_flaw: bool = False
    attestation: Attestation | None = None
    next_release: Sequence["AdvisoryBug"] = ()
    """For a backport, the bugs that it waits for in the next release."""
    skipped: Sequence[Standing] = ()
    """For a backport, the releases between it and those bugs."""
    newer: Sequence[Standing] = ()
    """Its fix in every other newer release that is supported."""
    may_backport: Sequence[int] = ()
    """If it has no link: the bugs whose backport it seems to be, and whose fault is still here."""


@dataclass(frozen=True)
class Shipment:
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
    problem: str | None = None
    """Why the tracker could not be asked just now."""
    mirrored_at: datetime | None = None
    """How recent our knowledge of the bugs is."""
    mirror_is_stale: bool = False
    restored_at: datetime | None = None
    """When the database was restored, if no admin has confirmed that."""


@dataclass(frozen=True)
class Assessment:
    reasons: tuple[Reason, ...] = ()
    waived: tuple[Waiver, ...] = ()
    tolerated: tuple[Subject, ...] = ()
    """Failures in the candidate that do not block, and need no waiver."""

    @classmethod
    def joined(cls, parts: Sequence["Assessment"]) -> "Assessment":
        """A failure that a reason names is not also listed among those that do not block."""
        reasons = tuple(dict.fromkeys(reason for part in parts for reason in part.reasons))
        named = {(reason.crd, reason.check) for reason in reasons}
        waived = dict.fromkeys(waiver for part in parts for waiver in part.waived)
        tolerated = dict.fromkeys(subject for part in parts for subject in part.tolerated)
        return cls(
            reasons,
            tuple(waiver for waiver in waived if waiver.subject not in named),
            tuple(subject for subject in tolerated if subject not in named),
        )

    @property
    def readiness(self) -> Readiness:
        effects = {reason.effect for reason in self.reasons}
        if Readiness.BLOCKED in effects:
            return Readiness.BLOCKED
        return Readiness.UNKNOWN if effects else Readiness.READY

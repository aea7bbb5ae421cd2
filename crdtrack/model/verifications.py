"""The evidence on which a bug is verified."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from crdtrack.model.bugs import Link
from crdtrack.model.history import Basis, Change
from crdtrack.model.results import Finding


@dataclass(frozen=True)
class CitedBuild:
    name: str
    digest: str
    kubernetes: str


@dataclass(frozen=True)
class LinkProof:
    link: Link
    check_version: int
    red: CitedBuild
    findings: tuple[Finding, ...]
    changed: tuple[Change, ...]
    reproduce: tuple[str, str]
    """Commands for the red build and for the green."""
    warnings: int
    """How many warnings the check still gives in the green build."""


@dataclass(frozen=True)
class Judged:
    """The CRD contents and Kubernetes behaviours that a verdict rested on."""

    contents: frozenset[str] = frozenset()
    bases: frozenset[Basis] = frozenset()

    def __or__(self, other: "Judged") -> "Judged":
        return Judged(self.contents | other.contents, self.bases | other.bases)


@dataclass(frozen=True)
class Proof:
    release: str
    green: CitedBuild
    links: tuple[LinkProof, ...]
    lagging: tuple[str, ...]
    """Nightlies that lack the fix, when the green build is a CI build standing in for them."""
    judged: Judged


class VerificationState(StrEnum):
    QUEUED = "queued"
    WRITTEN = "written"
    WITHDRAWN = "withdrawn"
    """No longer justified when its turn came, so never written."""
    REDUNDANT = "redundant"
    """A person verified the bug a moment before our update arrived."""
    OVERRULED = "overruled"
    """A person moved the bug back, after our update or just as it was sent."""


@dataclass(frozen=True)
class Verification:
    id: int
    bug: int
    state: VerificationState
    marker: str
    """Ends the comment, so that a write whose reply was lost can be found."""
    proof: Proof
    decided_at: datetime
    approved_by: str | None = None
    """Who let this one be written although writing is off."""
    rejected: Judged | None = None
    """What the streams held when it was overruled."""

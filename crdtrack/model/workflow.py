"""What a tracker's statuses and resolutions mean. Their names are configuration."""

from dataclasses import dataclass
from enum import StrEnum

from crdtrack.model.bugs import Bug, BugAccess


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


@dataclass(frozen=True)
class Workflow:
    on_qa: str = "ON_QA"
    verified: str = "VERIFIED"
    failed_qa: str = "ASSIGNED"
    after_verified: tuple[str, ...] = ("RELEASE_PENDING",)
    shipped: tuple[str, ...] = ("ERRATA",)
    """This and `fixed` are resolutions. The others are statuses."""
    fixed: tuple[str, ...] = ("CURRENTRELEASE", "NEXTRELEASE", "FIXED")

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
        return Stage.CLOSED_FIXED if bug.resolution else Stage.OPEN

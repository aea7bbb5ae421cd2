"""Bugs that are one fix in several releases, and how far that fix has come in each."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from crdtrack.model.releases import Release


class BackportState(StrEnum):
    UNAFFECTED = "unaffected"
    MISSING = "missing"
    IN_PROGRESS = "in_progress"
    ON_QA = "on_qa"
    VERIFIED = "verified"
    SHIPPED = "shipped"
    WONT_FIX = "wont_fix"
    CONTRADICTED = "contradicted"
    UNKNOWN = "unknown"

    @property
    def is_fixed(self) -> bool:
        return self in (BackportState.VERIFIED, BackportState.SHIPPED)

    @property
    def is_under_way(self) -> bool:
        return self in (BackportState.IN_PROGRESS, BackportState.ON_QA)


@dataclass(frozen=True)
class Place:
    """Where a bug was filed. It is remembered, so that a bug that turns private leaves no hole."""

    product: str
    component: str
    sub_component: str
    targets: tuple[str, ...]


@dataclass(frozen=True)
class Decline:
    """A person's decision that a release will not get the fix of this bug's family."""

    bug: int
    release: Release
    author: str
    reason: str
    declined_at: datetime

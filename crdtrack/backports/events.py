"""`backports.digest`, the daily list of gaps."""

from collections.abc import Collection
from datetime import date
from typing import ClassVar, Self

from pydantic import Field

from crdtrack.backports.policy import BackportState
from crdtrack.model.bugs import BugId
from crdtrack.model.messages import MessageType
from crdtrack.model.releases import Release
from crdtrack.model.text import count
from crdtrack.outbox.events import Event, Interest
from crdtrack.service.views import View

MOST_GAPS = 100


class DigestGap(View):
    bug: BugId = Field(description="The one that the family goes by.")
    product: str
    release: str
    state: BackportState
    bugs: list[BugId]
    operators: list[str]
    failing: list[str] = Field(description="Each as `CHECK on CRD`.")
    fixed_in_older: list[str] = Field(description="Older releases that have the fix.")
    age_days: int

    def is_wanted(self, wanted: Interest) -> bool:
        release = Release.of(self.product, self.release)
        assert release
        return any(wanted(release, operator) for operator in self.operators)


class BackportsDigest(Event):
    """The gaps that remain, oldest first."""

    TYPE: ClassVar[MessageType] = MessageType.BACKPORTS_DIGEST

    day: date
    count: int = Field(description="Of all gaps, listed or not.")
    gaps: list[DigestGap]
    url: str | None = Field(default=None, description="The page that has every gap.")

    def narrowed(self, wanted: Interest) -> Self | None:
        gaps = [gap for gap in self.gaps if gap.is_wanted(wanted)]
        total = self.count if len(gaps) == len(self.gaps) else len(gaps)
        return self.model_copy(update={"count": total, "gaps": gaps[:MOST_GAPS]}) if gaps else None

    def is_cut(self) -> bool:
        return self.count > len(self.gaps)

    def bugs_described(self) -> Collection[BugId]:
        return {bug for gap in self.gaps for bug in (gap.bug, *gap.bugs)}

    def discreet(self, restricted: Collection[BugId]) -> Self:
        gaps = [gap for gap in self.gaps if {gap.bug, *gap.bugs}.isdisjoint(restricted)]
        total = self.count - len(self.gaps) + len(gaps)
        return self.model_copy(update={"count": total, "gaps": gaps})

    def as_text(self) -> tuple[str, list[str]]:
        lines = [
            f"{gap.product}/{gap.release} is {gap.state.replace('_', ' ')} for bug {gap.bug}, "
            f"{count(gap.age_days, 'day')} old: {'; '.join(gap.failing)}"
            for gap in self.gaps
        ]
        if more := self.count - len(self.gaps):
            lines.append(f"and {more} more")
        return f"{count(self.count, 'backport gap')} on {self.day}", lines


EVENTS = (BackportsDigest,)

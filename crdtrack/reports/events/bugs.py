"""Verdicts on bugs, once Bugzilla has confirmed the write."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from crdtrack.model.messages import MessageType
from crdtrack.reports.events.base import Event, Interest
from crdtrack.reports.events.parts import BriefFinding, ReleaseEvent
from crdtrack.reports.views import View


class RestrictedBug(Event):
    """All that is told of a restricted bug."""

    bug: int
    restricted: Literal[True] = True
    verdict: str = Field(exclude=True)

    def narrowed(self, wanted: Interest) -> Self:
        return self

    def as_text(self) -> tuple[str, list[str]]:
        return f"Bug {self.bug} {self.verdict}", ["It is restricted."]


class BugEvent(ReleaseEvent):
    VERDICT: ClassVar[str]

    bug: int
    restricted: bool
    url: str
    build: str
    digest: str

    def narrowed(self, wanted: Interest) -> Self | None:
        # That a filter let it through would tell a restricted bug's release and operator.
        is_wanted = any(wanted(self.tracked_release, each) for each in self._operators())
        return self if is_wanted or self.restricted else None

    def bugs_described(self) -> Collection[int]:
        return [self.bug]

    def discreet(self, restricted: Collection[int]) -> Event:
        return RestrictedBug(bug=self.bug, verdict=self.VERDICT) if self.bug in restricted else self

    @classmethod
    def shapes(cls) -> Any:
        return cls | RestrictedBug

    @abstractmethod
    def _operators(self) -> list[str | None]: ...


class VerifiedLink(View):
    operator: str | None
    crd: str
    check: str
    path: str
    failed_in: str


class BugVerified(BugEvent):
    """A bug was moved to VERIFIED."""

    TYPE: ClassVar = MessageType.BUG_VERIFIED
    VERDICT: ClassVar = "is verified"

    nightlies_without_the_fix: list[str] = Field(description="If a CI build stood in for them.")
    links: list[VerifiedLink]

    def as_text(self) -> tuple[str, list[str]]:
        passes = [f"{k.check} on {k.crd} failed in {k.failed_in}, and passes" for k in self.links]
        lagging = [f"{name} lacks the fix" for name in self.nightlies_without_the_fix]
        return f"Bug {self.bug} {self.VERDICT} in {self.build}", [self.url, *passes, *lagging]

    def _operators(self) -> list[str | None]:
        return [link.operator for link in self.links]


class BugFailedQa(BugEvent):
    """A bug was sent back, because a build that should have its fix fails."""

    TYPE: ClassVar = MessageType.BUG_FAILED_QA
    VERDICT: ClassVar = "failed QA"

    operator: str | None
    crd: str
    check: str
    path: str
    passed_in: str | None = Field(description="Set if the fault came back.")
    pull_requests: list[str] = Field(description="Otherwise the bug's, all in the build.")
    findings: list[BriefFinding]
    findings_count: int = Field(default=0, description="Including those that are left out.")
    reproduce: str

    def is_cut(self) -> bool:
        return self.findings_count > len(self.findings)

    def as_text(self) -> tuple[str, list[str]]:
        faults = [f"{self.check} on {self.crd}: {each.message}" for each in self.findings]
        return f"Bug {self.bug} {self.VERDICT} in {self.build}", [self.url, *faults, self.reproduce]

    def _operators(self) -> list[str | None]:
        return [self.operator]


class BugTakenBack(BugEvent):
    """An earlier `bug.verified` or `bug.failed_qa` has lost its grounds."""

    TYPE: ClassVar = MessageType.BUG_TAKEN_BACK
    VERDICT: ClassVar = "has its verdict taken back"

    verdict: MessageType = Field(description="`bug.verified` or `bug.failed_qa`.")
    why: str
    operators: list[str | None]

    def as_text(self) -> tuple[str, list[str]]:
        return f"Bug {self.bug} {self.VERDICT}", [self.url, f"It no longer holds: {self.why}."]

    def _operators(self) -> list[str | None]:
        return self.operators

"""The events of verdicts, announced once the tracker has confirmed the write."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.db.database import Transaction
from crdtrack.history.store.failures import FailureFilter, list_failures
from crdtrack.model.bugs import BugId, Link
from crdtrack.model.messages import MessageType
from crdtrack.model.releases import Release
from crdtrack.outbox.events import BriefFinding, Event, Interest, ReleaseEvent, announce, brief
from crdtrack.outbox.store import is_recorded
from crdtrack.service import Service
from crdtrack.service.views import View
from crdtrack.verification.policy.verdicts import Disproof, Proof, Retraction, Verification
from crdtrack.verification.store import verifications_of


class RestrictedBug(Event):
    """All that is told of a restricted bug."""

    bug: BugId
    restricted: Literal[True] = True
    verdict: str = Field(exclude=True)

    def narrowed(self, wanted: Interest) -> Self:
        return self

    def as_text(self) -> tuple[str, list[str]]:
        return f"Bug {self.bug} {self.verdict}", ["It is restricted."]


class BugEvent(ReleaseEvent):
    VERDICT: ClassVar[str]

    bug: BugId
    restricted: bool
    url: str
    build: str = Field(description="The one that the verdict cites.")
    digest: str

    def narrowed(self, wanted: Interest) -> Self | None:
        # That a filter let it through would tell a restricted bug's release and operator.
        is_wanted = any(wanted(self.tracked_release, each) for each in self._operators())
        return self if is_wanted or self.restricted else None

    def bugs_described(self) -> Collection[BugId]:
        return [self.bug]

    def discreet(self, restricted: Collection[BugId]) -> Event:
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
        faults = [f"{self.check} on {self.crd}: {each.as_text()}" for each in self.findings]
        return f"Bug {self.bug} {self.VERDICT} in {self.build}", [self.url, *faults, self.reproduce]

    def _operators(self) -> list[str | None]:
        return [self.operator]


class BugTakenBack(BugEvent):
    """An earlier `bug.verified` or `bug.failed_qa` has lost its grounds."""

    TYPE: ClassVar = MessageType.BUG_TAKEN_BACK
    VERDICT: ClassVar = "has its verdict taken back"

    verdict: MessageType = Field(description="`bug.verified` or `bug.failed_qa`.")
    why: str = Field(description="Why it no longer holds.")
    operators: list[str | None]

    def as_text(self) -> tuple[str, list[str]]:
        return f"Bug {self.bug} {self.VERDICT}", [self.url, f"It no longer holds: {self.why}."]

    def _operators(self) -> list[str | None]:
        return self.operators


def announce_verdict(service: Service, tx: Transaction, verification: Verification) -> None:
    bug, evidence = verification.plan.bug, verification.plan.evidence
    assert not isinstance(evidence, Retraction)
    common = _verdict(service, tx, bug, evidence)
    release = Release.of(common["product"], common["release"])
    event: Event
    if isinstance(evidence, Proof):
        links = [
            VerifiedLink(**_link(service, tx, release, each.link), failed_in=each.red.name)
            for each in evidence.links
        ]
        event = BugVerified(**common, nightlies_without_the_fix=list(evidence.lagging), links=links)
    else:
        event = BugFailedQa(
            **common,
            **_link(service, tx, release, evidence.link),
            passed_in=evidence.last_green.name if evidence.last_green else None,
            pull_requests=list(evidence.pull_requests),
            findings=brief(evidence.findings),
            findings_count=len(evidence.findings),
            reproduce=evidence.reproduce,
        )
    announce(service, tx, event, verification.id)


def announce_taking_back(service: Service, tx: Transaction, retraction: Verification) -> None:
    """Only of a verdict that was announced. It passes the same filters by operator."""
    plan = retraction.plan
    assert isinstance(plan.evidence, Retraction)
    marked = [v for v in verifications_of(tx, [plan.bug]) if v.marker == plan.evidence.marker]
    evidence = marked[-1].plan.evidence
    assert not isinstance(evidence, Retraction)
    if isinstance(evidence, Proof):
        told, links = MessageType.BUG_VERIFIED, [each.link for each in evidence.links]
    else:
        told, links = MessageType.BUG_FAILED_QA, [evidence.link]
    if not is_recorded(tx, told, marked[-1].id):
        return
    common = _verdict(service, tx, plan.bug, evidence)
    release = Release.of(common["product"], common["release"])
    event = BugTakenBack(
        **common,
        verdict=told,
        why=plan.evidence.why,
        operators=list(dict.fromkeys(_link(service, tx, release, k)["operator"] for k in links)),
    )
    announce(service, tx, event, retraction.id)


def _verdict(
    service: Service, tx: Transaction, bug: BugId, evidence: Proof | Disproof
) -> dict[str, Any]:
    product, _, line = evidence.release.partition("/")
    return {
        "bug": bug,
        "restricted": load_bugs(tx, [bug])[bug].bug.restricted,
        "url": service.site_of(bug).bug_url(bug),
        "product": product,
        "release": line,
        "build": evidence.build.name,
        "digest": evidence.build.digest,
    }


def _link(service: Service, tx: Transaction, release: Release | None, link: Link) -> dict[str, Any]:
    """The red build can be of another release, or in no stream."""
    failures = list_failures(tx, FailureFilter(crd=link.crd)).values()
    nearest = max(failures, key=lambda each: (each.release == release, each.release), default=None)
    operator = nearest.operator if nearest else service.config.operator_of(link.crd)
    return {"operator": operator, "crd": link.crd, "check": link.check, "path": link.path}


EVENTS = (BugVerified, BugFailedQa, BugTakenBack)

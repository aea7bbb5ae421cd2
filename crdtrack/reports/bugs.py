"""Bugs, and why each is or is not verified."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from crdtrack.model.bugs import BugAccess, Link
from crdtrack.model.errors import NotFound
from crdtrack.model.messages import MessageType
from crdtrack.model.people import Actor
from crdtrack.model.verifications import CitedBuild, LinkProof, Verification, VerificationState
from crdtrack.policy.verification import Condition, decide
from crdtrack.reports.changelogs import PullRequestView, pull_requests_of
from crdtrack.reports.comments import verified_comment
from crdtrack.reports.evidence import gather_case, target_release
from crdtrack.reports.views import Page, View, one_more, paged
from crdtrack.service import Service
from crdtrack.store import outbox
from crdtrack.store.bugs import MirroredBug, links_of, load_bugs, tracked_bug_ids
from crdtrack.store.database import Transaction
from crdtrack.store.verifications import verifications_of


class BugSummary(View):
    """Of a restricted bug, a reader without the grant gets only `id` and `restricted`."""

    id: int
    restricted: bool
    access: BugAccess | None = None
    url: str | None = None
    summary: str | None = None
    status: str | None = None
    resolution: str | None = None
    component: str | None = None
    release: str | None = None
    verified: bool | None = Field(default=None, description="Null when that cannot be told.")
    links: tuple[Link, ...] = ()
    read_at: datetime | None = Field(default=None, description="When Bugzilla was last asked.")


class Bugs(Page):
    bugs: list[BugSummary]


class VerificationView(View):
    state: VerificationState
    decided_at: datetime
    approved_by: str | None
    green: CitedBuild
    links: tuple[LinkProof, ...]
    nightlies_without_the_fix: tuple[str, ...]


class BugView(BugSummary):
    conditions: tuple[Condition, ...] = ()
    planned_comment: str | None = Field(
        default=None, description="Set when every condition is met."
    )
    verifications: tuple[VerificationView, ...] = ()
    pull_requests: tuple[PullRequestView, ...] = ()
    note: str | None = Field(
        default=None, description="What else holds the bug up, or casts doubt on it."
    )


def list_bugs(service: Service, reader: Actor, *, after: int = 0, limit: int | None = None) -> Bugs:
    with service.database.read() as tx:
        ids, cursor = paged(tracked_bug_ids(tx, after, one_more(limit)), limit, str)
        bugs, links = load_bugs(tx, ids), links_of(tx, ids)
    return Bugs(bugs=[_summary(service, reader, bugs[i], links) for i in ids], next=cursor)


def show_bug(service: Service, reader: Actor, bug_id: int, problem: str | None = None) -> BugView:
    """From the mirror. `problem` is why an attempt to refresh it has just failed."""
    with service.database.read() as tx:
        mirrored = load_bugs(tx, [bug_id]).get(bug_id)
        if mirrored is None:
            raise NotFound(f"bug {bug_id} is not tracked: link it to a failure first")
        case = gather_case(service, tx, mirrored.bug)
        verifications = verifications_of(tx, [bug_id])
        unsettled = unsettled_write(tx, verifications)
        pull_requests = pull_requests_of(tx, mirrored.bug, case.release)
    summary = _summary(service, reader, mirrored, case.links)
    if not reader.may_see(mirrored.bug):
        return BugView(**dict(summary))

    verdict = decide(case)
    conditions = verdict.conditions
    if mirrored.bug.is_verified:
        conditions = tuple(each for each in conditions if each.name == "link_passes_now")
    note = unsettled
    if verdict.proof and not unsettled:
        note = _why_not_written(service, bug_id)
    if problem:
        note = f"This is the last reading, as Bugzilla could not be asked: {problem}."
    doubtful = problem or (unsettled and summary.verified)
    return BugView(
        **{**dict(summary), "verified": None if doubtful else summary.verified},
        conditions=conditions,
        planned_comment=verified_comment(verdict.proof) if verdict.proof else None,
        verifications=tuple(map(_verification, verifications)),
        pull_requests=tuple(pull_requests),
        note=note,
    )


def unsettled_write(tx: Transaction, verifications: Sequence[Verification]) -> str | None:
    """While a write of ours is under way, a VERIFIED in Bugzilla may have overwritten someone."""
    for verification in verifications:
        for kind, what in (
            (MessageType.RESTORE_BUG, "crdtrack overwrote someone's change and has to put it back"),
            (MessageType.VERIFY_BUG, "crdtrack's update is not yet confirmed"),
        ):
            for error in outbox.undelivered(tx, kind, verification.id).values():
                return f"{what}: {error}." if error else f"{what}."
    return None


def _why_not_written(service: Service, bug_id: int) -> str:
    if service.config.bugzilla and service.config.bugzilla.write:
        return "It will be verified at the next sync."
    return f"bugzilla.write is off. To write this one: crdtrack bug verify {bug_id} --approve"


def _summary(
    service: Service, reader: Actor, mirrored: MirroredBug, links: Sequence[Link]
) -> BugSummary:
    bug, settings = mirrored.bug, service.config.bugzilla
    if not reader.may_see(bug):
        return BugSummary(id=bug.id, restricted=True)
    release = target_release(service, bug)
    return BugSummary(
        id=bug.id,
        restricted=bug.restricted,
        access=bug.access,
        url=settings.bug_url(bug.id) if settings else None,
        summary=bug.summary or None,
        status=bug.status or None,
        resolution=bug.resolution or None,
        component=bug.component or None,
        release=str(release) if release else None,
        verified=bug.is_verified if bug.access is BugAccess.READABLE else None,
        links=tuple(link for link in links if link.bug == bug.id),
        read_at=mirrored.read_at,
    )


def _verification(verification: Verification) -> VerificationView:
    return VerificationView(
        state=verification.state,
        decided_at=verification.decided_at,
        approved_by=verification.approved_by,
        green=verification.proof.green,
        links=verification.proof.links,
        nightlies_without_the_fix=verification.proof.lagging,
    )

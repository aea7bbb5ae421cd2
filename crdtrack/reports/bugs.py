"""Bugs, and why each is or is not verified."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from pydantic import Field

from crdtrack.model.bugs import Bug, BugAccess, Link
from crdtrack.model.errors import NotFound
from crdtrack.model.people import Actor
from crdtrack.model.verifications import CitedBuild, Disproof, Proof, Retraction, Verification
from crdtrack.model.workflow import Stage
from crdtrack.model.writes import Action, WriteState
from crdtrack.policy.cases import Condition
from crdtrack.policy.verification import decide
from crdtrack.reports.changelogs import PullRequestView, pull_requests_of
from crdtrack.reports.comments import comment_for
from crdtrack.reports.evidence import may_write, target_release
from crdtrack.reports.updates import PlannedUpdate, planned_update, unsettled_writes
from crdtrack.reports.views import Page, View, sifted_page
from crdtrack.service import Service
from crdtrack.store.bugs import MirroredBug, is_tracked, load_bugs, tracked_bugs
from crdtrack.store.database import Transaction
from crdtrack.store.links import links_of


class BugSummary(View):
    """Of a restricted bug, a reader without the grant gets only `id` and `restricted`."""

    id: int
    restricted: bool
    access: BugAccess | None = None
    url: str | None = None
    summary: str | None = None
    status: str | None = None
    resolution: str | None = None
    stage: Stage | None = None
    duplicate_of: int | None = None
    component: str | None = None
    assignee: str | None = None
    qa_contact: str | None = None
    release: str | None = None
    verified: bool | None = Field(default=None, description="Null when that cannot be told.")
    links: tuple[Link, ...] = ()
    exempted_by: str | None = None
    read_at: datetime | None = Field(default=None, description="When Bugzilla was last asked.")


class Bugs(Page):
    bugs: list[BugSummary]


class VerificationView(View):
    action: Action
    state: WriteState
    decided_at: datetime
    approved_by: str | None
    build: CitedBuild = Field(description="The green build, or the red one if the check fails.")
    evidence: Proof | Disproof | Retraction


class UpdateView(View):
    """A planned update, in full."""

    id: str = Field(description="What to approve it by.")
    action: Action
    bug: int
    status: str | None = Field(description="The one to set, if any.")
    comment: str
    private: bool
    objection: str | None = Field(description="Why it will not be written even if writing is on.")

    @classmethod
    def of(cls, service: Service, planned: PlannedUpdate) -> "UpdateView | None":
        if (plan := planned.plan) is None:
            return None
        return cls(
            id=f"{plan.action}-{plan.bug}",
            action=plan.action,
            bug=plan.bug,
            status=plan.new_status,
            comment=comment_for(service, planned.case.bug, plan),
            private=service.config.require_bugzilla().private_comments,
            objection=planned.objection,
        )


class BugView(BugSummary):
    conditions: tuple[Condition, ...] = ()
    planned: UpdateView | None = None
    verifications: tuple[VerificationView, ...] = ()
    pull_requests: tuple[PullRequestView, ...] = ()
    note: str | None = Field(
        default=None, description="What else holds the bug up, or casts doubt on it."
    )


def list_bugs(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    status: str | None = None,
    assignee: str | None = None,
    crd: str | None = None,
    after: int = 0,
    limit: int | None = None,
) -> Bugs:
    """No filter matches a bug that the reader may not see."""
    is_filtered = any(each is not None for each in (release, status, assignee, crd))
    with service.database.read() as tx:
        target = service.release(tx, release) if release else None

        def matches(bug: Bug) -> bool:
            is_for_it = target is None or target == target_release(service, bug)
            return not is_filtered or (reader.may_see(bug) and is_for_it)

        bugs, cursor = sifted_page(
            partial(tracked_bugs, tx, status=status, assignee=assignee, crd=crd),
            lambda found: [each for each in found if matches(each.bug)],
            lambda each: each.bug.id,
            after,
            limit,
        )
        links = links_of(tx, [each.bug.id for each in bugs])
    return Bugs(bugs=[summarise(service, reader, each, links) for each in bugs], next=cursor)


def show_tracked_bug(service: Service, reader: Actor, bug_id: int) -> BugView:
    """Refuses a bug that is mirrored only because someone looked at it."""
    with service.database.read() as tx:
        if not is_tracked(tx, bug_id):
            raise NotFound(f"bug {bug_id} is not tracked: link it to a failure first")
    return show_bug(service, reader, bug_id)


def show_bug(service: Service, reader: Actor, bug_id: int, problem: str | None = None) -> BugView:
    """Of a mirrored bug. `problem` is why an attempt to refresh it has just failed."""
    with service.database.read() as tx:
        mirrored, planned = load_bugs(tx, [bug_id])[bug_id], planned_update(service, tx, bug_id)
        case = planned.case
        unsettled = unsettled_writes(tx, case.verifications).get(bug_id)
        pull_requests = pull_requests_of(tx, case.bug, case.release)
        update = UpdateView.of(service, planned)
        note = unsettled or (_when_written(service, tx, update) if update else None)
    summary = summarise(service, reader, mirrored, case.links)
    if not reader.may_see(case.bug):
        return BugView(**dict(summary))

    conditions = decide(case).conditions
    if case.stage.is_verified:
        conditions = tuple(each for each in conditions if each.name == "link_passes_now")
    if problem:
        note = f"This is the last reading, as Bugzilla could not be asked: {problem}."
    is_contradicted = case.stage is Stage.VERIFIED and (
        not all(each.met for each in conditions) or (update and update.action is Action.TAKE_BACK)
    )
    doubtful = problem or is_contradicted or (unsettled and summary.verified)
    return BugView(
        **{**dict(summary), "verified": None if doubtful else summary.verified},
        conditions=conditions,
        planned=update,
        verifications=tuple(map(_verification, case.verifications)),
        pull_requests=tuple(pull_requests),
        note=note,
    )


def _when_written(service: Service, tx: Transaction, update: UpdateView) -> str:
    if update.objection:
        return f"It will not be written: {update.objection}."
    if may_write(service, tx):
        return "It will be written at the next sync."
    why = "The restore is not confirmed" if service.config.may_write else "bugzilla.write is off"
    return f"{why}. To write this one: crdtrack plan approve {update.id}"


def summarise(
    service: Service, reader: Actor, mirrored: MirroredBug, links: Sequence[Link]
) -> BugSummary:
    bug, settings = mirrored.bug, service.config.bugzilla
    if not reader.may_see(bug):
        return BugSummary(id=bug.id, restricted=True)
    release, stage = target_release(service, bug), service.config.workflow.stage(bug)
    return BugSummary(
        id=bug.id,
        restricted=bug.restricted,
        access=bug.access,
        url=settings.bug_url(bug.id) if settings else None,
        summary=bug.summary or None,
        status=bug.status or None,
        resolution=bug.resolution or None,
        stage=stage,
        duplicate_of=bug.duplicate_of,
        component=bug.component or None,
        assignee=bug.assignee or None,
        qa_contact=bug.qa_contact or None,
        exempted_by=mirrored.exempted_by,
        release=str(release) if release else None,
        verified=None if stage is Stage.UNKNOWN else stage.is_verified,
        links=tuple(link for link in links if link.bug == bug.id),
        read_at=mirrored.read_at,
    )


def _verification(verification: Verification) -> VerificationView:
    evidence = verification.plan.evidence
    return VerificationView(
        action=verification.plan.action,
        state=verification.state,
        decided_at=verification.decided_at,
        approved_by=verification.approved_by,
        build=evidence.build,
        evidence=evidence,
    )

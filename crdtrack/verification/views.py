"""One bug in full, with why it is or is not verified."""

from datetime import datetime

from pydantic import Field

from crdtrack.bugs.evidence import may_write
from crdtrack.bugs.store.mirror import is_tracked, load_bugs
from crdtrack.bugs.views import BugSummary, summarise
from crdtrack.db.database import Transaction
from crdtrack.history.store.changelogs import builds_with_pulls
from crdtrack.history.store.streams import all_streams
from crdtrack.model.bugs import Bug, BugId, Stage
from crdtrack.model.errors import NotFound
from crdtrack.model.messages import MessageType
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.model.writes import Action, WriteState
from crdtrack.outbox.store import undelivered
from crdtrack.service import Service
from crdtrack.service.views import View
from crdtrack.verification.comments import comment_for
from crdtrack.verification.evidence import PlannedUpdate, planned_update, unsettled_writes
from crdtrack.verification.policy.conditions import decide
from crdtrack.verification.policy.verdicts import (
    CitedBuild,
    Condition,
    Disproof,
    Proof,
    Retraction,
    Verification,
)


class PullRequestView(View):
    url: str
    reached: dict[str, str] = Field(
        description="By stream, the first build whose changelog has it. Absence proves nothing."
    )


def pull_requests_of(tx: Transaction, bug: Bug, release: Release | None) -> list[PullRequestView]:
    streams = [name for name, stream in all_streams(tx).items() if stream.release == release]
    return [
        PullRequestView(
            url=url,
            reached={
                name: min(here, key=lambda build: build.position).name
                for name in streams
                if (here := [build for build in builds if build.stream == name])
            },
        )
        for url, builds in sorted(builds_with_pulls(tx, [bug])[bug.id].items())
    ]


class VerificationView(View):
    action: Action
    state: WriteState
    decided_at: datetime
    approved_by: str | None
    build: CitedBuild = Field(description="The green build, or the red one if the check fails.")
    evidence: Proof | Disproof | Retraction
    comment: str | None = Field(description="As it was sent, if it was and the text was kept.")
    problem: str | None = Field(description="Why the last attempt failed, while it is queued.")


class UpdateView(View):
    """A planned update, in full."""

    id: str = Field(description="What to approve it by.")
    action: Action
    bug: BugId
    tracker: str = Field(description="`bugzilla` or `jira`.")
    status: str | None = Field(description="The one to set, if any.")
    comment: str
    private: bool
    objection: str | None = Field(description="Why it will not be written even if writing is on.")

    @classmethod
    def of(cls, service: Service, planned: PlannedUpdate) -> "UpdateView | None":
        if (plan := planned.plan) is None:
            return None
        site = service.site_of(plan.bug)
        return cls(
            id=f"{plan.action}-{plan.bug}",
            action=plan.action,
            bug=plan.bug,
            tracker=site.name,
            status=plan.new_status,
            comment=comment_for(service, planned.evidence.bug, plan),
            private=site.settings.private_comments,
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


def show_tracked_bug(service: Service, reader: Actor, bug_id: BugId) -> BugView:
    """Refuses a bug that is mirrored only because someone looked at it."""
    with service.database.read() as tx:
        if not is_tracked(tx, bug_id):
            raise NotFound(f"bug {bug_id} is not tracked: link it to a failure first")
    return show_bug(service, reader, bug_id)


def show_bug(service: Service, reader: Actor, bug_id: BugId, problem: str | None = None) -> BugView:
    """Of a mirrored bug. `problem` is why an attempt to refresh it has just failed."""
    with service.database.read() as tx:
        mirrored, planned = load_bugs(tx, [bug_id])[bug_id], planned_update(service, tx, bug_id)
        evidence = planned.evidence
        unsettled = unsettled_writes(tx, evidence.verifications).get(bug_id)
        pull_requests = pull_requests_of(tx, evidence.bug, evidence.release)
        verifications = tuple(_verification(tx, each) for each in evidence.verifications)
        update = UpdateView.of(service, planned)
        note = unsettled or (_when_written(service, tx, update) if update else None)
    summary = summarise(service, reader, mirrored, evidence.links)
    if not reader.may_see(evidence.bug):
        return BugView(**dict(summary))

    conditions = decide(evidence).conditions
    if evidence.stage.is_verified:
        conditions = tuple(each for each in conditions if each.name == "link_passes_now")
    if problem:
        tracker = service.site_of(bug_id).title
        note = f"This is the last reading, as {tracker} could not be asked: {problem}."
    is_contradicted = evidence.stage is Stage.VERIFIED and (
        not all(each.met for each in conditions) or (update and update.action is Action.TAKE_BACK)
    )
    doubtful = problem or is_contradicted or (unsettled and summary.verified)
    return BugView(
        **{**dict(summary), "verified": None if doubtful else summary.verified},
        conditions=conditions,
        planned=update,
        verifications=verifications,
        pull_requests=tuple(pull_requests),
        note=note,
    )


def _when_written(service: Service, tx: Transaction, update: UpdateView) -> str:
    if update.objection:
        return f"It will not be written: {update.objection}."
    site = service.site_of(update.bug)
    if may_write(tx, site):
        return "It will be written at the next sync."
    why = "The restore is not confirmed" if site.settings.write else f"{site.name}.write is off"
    return f"{why}, so it waits for approval."


def _verification(tx: Transaction, verification: Verification) -> VerificationView:
    evidence, is_queued = verification.plan.evidence, verification.state is WriteState.QUEUED
    errors = undelivered(tx, MessageType.UPDATE_BUG, verification.id) if is_queued else {}
    return VerificationView(
        action=verification.plan.action,
        state=verification.state,
        decided_at=verification.decided_at,
        approved_by=verification.approved_by,
        build=evidence.build,
        evidence=evidence,
        comment=verification.comment,
        problem=next(iter(errors.values()), None),
    )

"""The ON_QA queue, and every write that is planned. Both are computed from the mirror."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from pydantic import Field

from crdtrack.access.store import hidden_from
from crdtrack.bugs.evidence import (
    bugs_on_qa,
    may_write,
    mistyped_tokens,
    read_times,
    target_release,
)
from crdtrack.bugs.store.links import links_of
from crdtrack.bugs.store.mirror import open_bugs_marked
from crdtrack.bugs.store.queue import load_descriptions
from crdtrack.bugs.views import BugBrief, bug_brief
from crdtrack.db.database import Transaction
from crdtrack.db.values import hash_of
from crdtrack.model.bugs import TOKEN_PREFIX, Bug, BugId, Link, NewBug
from crdtrack.model.messages import MessageType
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.model.writes import Action, WriteState
from crdtrack.outbox.store import undelivered
from crdtrack.service import Service
from crdtrack.service.views import Page, View, paged
from crdtrack.trackers.base import Site
from crdtrack.triage.evidence import (
    Draft,
    ProposalView,
    original_of,
    planned_filings,
    proposals_for,
    unlinked_bugs,
)
from crdtrack.triage.policy.filing import Filing
from crdtrack.triage.policy.queue import (
    Group,
    Standing,
    Taker,
    linked_standing,
    mistyped_standing,
    unlinked_standing,
    with_write,
)
from crdtrack.triage.store import queued_filings
from crdtrack.verification.evidence import PlannedUpdate, bugs_to_decide, planned_updates
from crdtrack.verification.views import UpdateView


class QueuedBug(BugBrief):
    url: str
    summary: str
    component: str
    release: str | None
    qa_contact: str | None
    group: Group
    reason: str
    next_step: str
    taken_by: Taker = Field(description="Who takes the next step.")
    plan: str | None = Field(description="The write that waits for approval, if any.")
    links: tuple[Link, ...]
    proposals: tuple[ProposalView, ...]
    description_unread: bool = Field(description="It has no link, and only its summary was read.")


class MistypedToken(View):
    bug: BugId
    url: str
    link_field: str = Field(description="What its tracker calls the place of the token.")
    problem: str


class Queue(Page):
    """Restricted bugs are left out, and not counted, for a reader without the grant."""

    bugs: list[QueuedBug]
    counts: dict[Group, int] = Field(description="Of this page.")
    code: str | None = Field(description="Confirms this page's proposals, if there are any.")
    mistyped_tokens: list[MistypedToken] = Field(description="In open bugs of any status.")
    read_at: datetime | None = Field(description="When the tracker was last asked; null if never.")
    problem: str | None = Field(default=None, description="Why it could not be asked just now.")


def show_queue(
    service: Service,
    reader: Actor,
    release: str | None = None,
    qa_contact: str | None = None,
    *,
    after: BugId | None = None,
    limit: int | None = None,
) -> Queue:
    """Empty if the config has no tracker."""
    with service.database.read() as tx:
        only = service.release(tx, release) if release else None

        def wanted(bugs: Iterable[Bug]) -> list[Bug]:
            return [
                bug
                for bug in bugs
                if service.site_of(bug.id).is_configured
                and reader.may_see(bug)
                and (only is None or only == target_release(service, bug))
                and (not qa_contact or _is_for(bug, qa_contact))
            ]

        waiting = [bug for bug in wanted(bugs_on_qa(service, tx)) if not after or bug.id > after]
        page, cursor = paged(waiting, limit, lambda bug: bug.id)
        mistyped = mistyped_tokens(
            service, tx, {*page, *wanted(open_bugs_marked(tx, TOKEN_PREFIX))}
        )
        bugs = list(_views(service, tx, reader, page, mistyped))
        times = [at for site in sites_of_queue(service, only) for at in read_times(tx, site)]
    counts = Counter(bug.group for bug in bugs)
    return Queue(
        bugs=bugs,
        counts={group: counts[group] for group in Group},
        code=_code(bugs),
        mistyped_tokens=[
            MistypedToken(
                bug=bug.id, url=site.bug_url(bug.id), link_field=site.link_field, problem=problem
            )
            for bug in sorted(mistyped, key=lambda bug: bug.id)
            for site in [service.site_of(bug.id)]
            for problem in mistyped[bug]
        ],
        read_at=min(filter(None, times), default=None),
        next=cursor,
    )


def sites_of_queue(service: Service, release: Release | None) -> list[Site]:
    """A release's queue does not wait for the tracker of another product."""
    if release and release.product in service.config.products:
        return [service.site_for(release)]
    return service.configured_sites


def _is_for(bug: Bug, qa_contact: str) -> bool:
    login = bug.qa_contact.casefold()
    return qa_contact.casefold() in (login, login.partition("@")[0])


def _views(
    service: Service,
    tx: Transaction,
    reader: Actor,
    bugs: Sequence[Bug],
    mistyped: Mapping[Bug, list[str]],
) -> Iterator[QueuedBug]:
    links = links_of(tx, [bug.id for bug in bugs])
    linked = {link.bug for link in links}
    unlinked = {bug.id: bug for bug in bugs if bug.id not in linked and bug not in mistyped}
    planned, descriptions = planned_updates(service, tx, linked), load_descriptions(tx, unlinked)
    proposals = proposals_for(service, tx, unlinked.values())
    dry_run = {site.name for site in service.configured_sites if not may_write(tx, site)}
    for bug in bugs:
        site, plan = service.site_of(bug.id), None
        if bug in mistyped:
            standing = mistyped_standing(site.link_field)
        elif bug.id in linked:
            standing, plan = _linked(tx, site, planned[bug.id], is_dry_run=site.name in dry_run)
        else:
            standing = unlinked_standing(has_proposals=bool(proposals.get(bug.id)))
        release = target_release(service, bug)
        yield QueuedBug(
            **dict(bug_brief(service, reader, bug)),
            release=str(release) if release else None,
            qa_contact=bug.qa_contact or None,
            **vars(standing),
            plan=plan,
            links=tuple(link for link in links if link.bug == bug.id),
            proposals=proposals.get(bug.id, ()),
            description_unread=bug.id in unlinked and bug.id not in descriptions,
        )


def _linked(
    tx: Transaction, site: Site, planned: PlannedUpdate, *, is_dry_run: bool
) -> tuple[Standing, str | None]:
    """With the id of the plan that waits for approval."""
    queued = [each for each in planned.evidence.verifications if each.state is WriteState.QUEUED]
    errors = (
        f"{site.title} has not taken our write: {error}."
        for each in queued
        for error in undelivered(tx, MessageType.UPDATE_BUG, each.id).values()
        if error
    )
    plan = planned.allowed if is_dry_run and not queued else None
    standing = with_write(
        linked_standing(planned.evidence),
        objection=planned.objection,
        problem=next(errors, None),
        needs_approval=plan is not None,
    )
    return standing, f"{plan.action}-{plan.bug}" if plan else None


def _code(bugs: Sequence[QueuedBug]) -> str | None:
    proposed = [
        (bug.id, bug.release, each.crd, each.check, each.path, bool(each.doubt))
        for bug in bugs
        for each in bug.proposals
    ]
    return hash_of(proposed)[:10] if proposed else None


def show_unlinked_bug(service: Service, reader: Actor, bug_id: BugId) -> QueuedBug | None:
    """Its row of the queue, if it is there and has no link."""
    with service.database.read() as tx:
        bugs = [bug for bug in unlinked_bugs(tx) if bug.id == bug_id and reader.may_see(bug)]
        return next(_views(service, tx, reader, bugs, {}), None)


def show_proposals(service: Service, reader: Actor, bug_id: BugId) -> tuple[ProposalView, ...]:
    queued = show_unlinked_bug(service, reader, bug_id)
    return queued.proposals if queued else ()


class WaitingFiling(View):
    """A bug or clone that is decided on, and that the tracker does not have yet."""

    failure: int
    new_bug: NewBug | None
    asked_by: str | None = Field(description="Null if the schedule decided on it.")
    since: datetime
    problem: str | None = Field(description="Why the last attempt failed.")
    cancelled_by: str | None = Field(description="It only waits to hear that it never arrived.")


def waiting_filings(service: Service, reader: Actor) -> list[WaitingFiling]:
    """The text of a clone is withheld once its original is hidden from the reader."""
    with service.database.read() as tx:
        filings = queued_filings(tx)
        hidden = hidden_from(tx, reader, (original_of(service, each) for each in filings))
        return [
            WaitingFiling(
                failure=each.failure,
                new_bug=None if original_of(service, each) in hidden else each.new_bug,
                asked_by=each.asked_by,
                since=each.decided_at,
                problem=next(iter(undelivered(tx, MessageType.FILE_BUG, each.id).values()), None),
                cancelled_by=each.cancelled_by,
            )
            for each in filings
        ]


class FilingView(View):
    id: str = Field(description="What to approve it by.")
    failure: int
    tracker: str | None = Field(description="Where `new_bug` is filed: `bugzilla` or `jira`.")
    new_bug: NewBug | None
    objection: str | None = Field(description="Why it will not be filed even if writing is on.")
    bug: BugId | None = Field(default=None, description="Its number or key, once it is filed.")
    url: str | None = None

    @classmethod
    def of(cls, draft: Draft) -> "FilingView":
        return cls(
            id=f"{Action.FILE}-{draft.failure_id}",
            failure=draft.failure_id,
            tracker=draft.tracker,
            new_bug=draft.new_bug,
            objection=draft.objection,
        )

    @classmethod
    def filed(cls, service: Service, filing: Filing) -> "FilingView":
        url = service.bug_url(filing.bug) if filing.bug else None
        view = cls.of(Draft(filing.failure, new_bug=filing.new_bug, tracker=filing.tracker))
        return view.model_copy(update={"bug": filing.bug, "url": url})


class Plans(View):
    write: bool = Field(description="Whether the next sync writes those without an objection.")
    dry_run: list[str] = Field(description="The trackers in which writing is off.")
    updates: list[UpdateView]
    filings: list[FilingView]
    waiting: list[WaitingFiling] = Field(description="Filings that the tracker has not taken yet.")

    def due_in(self, trackers: Collection[str] | None = None) -> int:
        writes: list[UpdateView | FilingView] = [*self.updates, *self.filings]
        return sum(not w.objection and (trackers is None or w.tracker in trackers) for w in writes)

    @property
    def due(self) -> int:
        return self.due_in()


def list_plans(service: Service, reader: Actor) -> Plans:
    """Those for restricted bugs are left out for a reader without the grant."""
    sites = service.configured_sites
    if not sites:
        return Plans(write=False, dry_run=[], updates=[], filings=[], waiting=[])
    with service.database.read() as tx:
        bug_ids = [each for site in sites for each in bugs_to_decide(service, tx, site)]
        planned = planned_updates(service, tx, bug_ids).values()
        drafts = [each for site in sites for each in planned_filings(service, tx, site)]
        dry_run = [site.name for site in sites if not may_write(tx, site)]
    updates = (
        UpdateView.of(service, each) for each in planned if reader.may_see(each.evidence.bug)
    )
    return Plans(
        write=not dry_run,
        dry_run=dry_run,
        updates=list(filter(None, updates)),
        filings=[FilingView.of(draft) for draft in drafts],
        waiting=waiting_filings(service, reader),
    )

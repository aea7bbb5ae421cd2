"""The ON_QA queue, from the mirror alone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from pydantic import Field

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.people import Actor
from crdtrack.model.workflow import Stage
from crdtrack.policy.queue import Group, place
from crdtrack.policy.whiteboard import PREFIX
from crdtrack.reports.evidence import mirrored_product, target_release
from crdtrack.reports.proposals import ProposalView, proposals_for
from crdtrack.reports.updates import PlannedUpdate, planned_updates
from crdtrack.reports.views import Page, View, paged
from crdtrack.reports.whiteboards import mistyped_tokens
from crdtrack.service import Service
from crdtrack.store.bugs import linked_bugs_in, open_bugs_marked
from crdtrack.store.database import Transaction
from crdtrack.store.links import links_of
from crdtrack.store.queued_bugs import load_descriptions, load_queue
from crdtrack.store.values import hash_of


class QueuedBug(View):
    id: int
    url: str
    summary: str
    restricted: bool
    release: str | None
    component: str
    qa_contact: str | None
    group: Group
    reason: str
    links: tuple[Link, ...]
    proposals: tuple[ProposalView, ...]
    description_unread: bool = Field(description="It has no link, and only its summary was read.")


class MistypedToken(View):
    bug: int
    url: str
    problem: str


class Queue(Page):
    """Restricted bugs are left out, and not counted, for a reader without the grant."""

    bugs: list[QueuedBug]
    counts: dict[Group, int] = Field(description="Of this page.")
    code: str | None = Field(description="Confirms this page's proposals, if there are any.")
    mistyped_tokens: list[MistypedToken] = Field(description="In open bugs of any status.")
    read_at: datetime | None = Field(description="When Bugzilla was last asked; null if never.")
    problem: str | None = Field(default=None, description="Why it could not be asked just now.")


def show_queue(
    service: Service,
    reader: Actor,
    release: str | None = None,
    qa_contact: str | None = None,
    *,
    after: int = 0,
    limit: int | None = None,
) -> Queue:
    """Empty if the config has no Bugzilla."""
    with service.database.read() as tx:
        only = service.release(tx, release) if release else None

        def wanted(bugs: Iterable[Bug]) -> list[Bug]:
            return [
                bug
                for bug in bugs
                if service.config.bugzilla
                and reader.may_see(bug)
                and (only is None or only == target_release(service, bug))
                and (not qa_contact or _is_for(bug, qa_contact))
            ]

        waiting = [bug for bug in wanted(_on_qa(service, tx)) if bug.id > after]
        page, cursor = paged(waiting, limit, lambda bug: bug.id)
        mistyped = mistyped_tokens(tx, {*page, *wanted(open_bugs_marked(tx, PREFIX))})
        bugs = list(_views(service, tx, page, mistyped))
        names = service.config.bugzilla_products.values()
        times = [mirrored_product(service, tx, name).read_at for name in names]
    counts = Counter(bug.group for bug in bugs)
    return Queue(
        bugs=bugs,
        counts={group: counts[group] for group in Group},
        code=_code(bugs),
        mistyped_tokens=[
            MistypedToken(bug=bug.id, url=_url(service, bug), problem=problem)
            for bug in sorted(mistyped, key=lambda bug: bug.id)
            for problem in mistyped[bug]
        ],
        read_at=min(filter(None, times), default=None),
        next=cursor,
    )


def belongs_in_queue(service: Service, bug: Bug) -> bool:
    is_on_qa = service.config.workflow.stage(bug) is Stage.ON_QA
    return is_on_qa and target_release(service, bug) in service.config.releases


def _on_qa(service: Service, tx: Transaction) -> list[Bug]:
    """A linked bug is listed whatever its target, as someone expects it to be verified."""
    workflow = service.config.workflow
    linked = linked_bugs_in(tx, [workflow.on_qa])
    found = {bug.id: bug for bug in load_queue(tx) if belongs_in_queue(service, bug)}
    found |= {bug.id: bug for bug in linked if workflow.stage(bug) is Stage.ON_QA}
    return [found[bug_id] for bug_id in sorted(found)]


def _is_for(bug: Bug, qa_contact: str) -> bool:
    login = bug.qa_contact.casefold()
    return qa_contact.casefold() in (login, login.partition("@")[0])


def _views(
    service: Service, tx: Transaction, bugs: Sequence[Bug], mistyped: Mapping[Bug, list[str]]
) -> Iterator[QueuedBug]:
    links = links_of(tx, [bug.id for bug in bugs])
    linked = {link.bug for link in links}
    unlinked = {bug.id: bug for bug in bugs if bug.id not in linked and bug not in mistyped}
    planned, descriptions = planned_updates(service, tx, linked), load_descriptions(tx, unlinked)
    proposals = proposals_for(service, tx, unlinked.values())
    for bug in bugs:
        group, reason = Group.NO_CHECK, "It has no link."
        if bug in mistyped:
            group, reason = Group.NEEDS_PERSON, "Its whiteboard has a mistyped token."
        elif bug.id in linked:
            group, reason = _place(planned[bug.id])
        release = target_release(service, bug)
        yield QueuedBug(
            id=bug.id,
            url=_url(service, bug),
            summary=bug.summary,
            restricted=bug.restricted,
            release=str(release) if release else None,
            component=bug.component,
            qa_contact=bug.qa_contact or None,
            group=group,
            reason=reason,
            links=tuple(link for link in links if link.bug == bug.id),
            proposals=proposals.get(bug.id, ()),
            description_unread=bug.id in unlinked and bug.id not in descriptions,
        )


def _place(planned: PlannedUpdate) -> tuple[Group, str]:
    group, reason = place(planned.case)
    if group is Group.VERIFIABLE and planned.objection:
        return Group.NEEDS_PERSON, f"{reason} crdtrack will not verify it: {planned.objection}."
    return group, reason


def _code(bugs: Sequence[QueuedBug]) -> str | None:
    proposed = [
        (bug.id, bug.release, each.crd, each.check, each.path, bool(each.doubt))
        for bug in bugs
        for each in bug.proposals
    ]
    return hash_of(proposed)[:10] if proposed else None


def _url(service: Service, bug: Bug) -> str:
    return service.config.require_bugzilla().bug_url(bug.id)

"""Confirming proposed links, finding a failure's bug or filing one, and approving a plan."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from pydantic import Field

from crdtrack.access import audit
from crdtrack.bugs.actions import add_link
from crdtrack.bugs.evidence import belongs_in_queue, may_write
from crdtrack.bugs.jobs.mirror import (
    follow_relations,
    mirror_choices,
    mirror_with,
    read_descriptions,
    record_bugs,
)
from crdtrack.bugs.policy.outcomes import subject_of
from crdtrack.bugs.store.links import links_as_stated, links_of
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import find_failure
from crdtrack.model.bugs import (
    KEY_PATTERN,
    Bug,
    BugId,
    BugQuery,
    Link,
    parse_bug_id,
)
from crdtrack.model.errors import BadInput, Conflict, MayBeFiled, NotFound, Refused, Unreachable
from crdtrack.model.history import Failure
from crdtrack.model.messages import MessageType
from crdtrack.model.people import Actor, Role
from crdtrack.model.writes import Action, WriteState
from crdtrack.outbox.jobs import deliver_now
from crdtrack.service import Service
from crdtrack.service.views import View
from crdtrack.trackers.base import Site
from crdtrack.triage.evidence import draft_on_request, original_of
from crdtrack.triage.jobs import queue_filing, read_unlinked
from crdtrack.triage.policy.filing import Filing, FilingRequest
from crdtrack.triage.policy.proposals import (
    Names,
    Resemblance,
    faults_in,
    propose_links,
    resemblance,
)
from crdtrack.triage.store import load_filing, names_in_builds, queued_filing, save_filing
from crdtrack.triage.views import FilingView, Queue, QueuedBug, show_queue, sites_of_queue
from crdtrack.verification.actions import approve_update
from crdtrack.verification.views import BugView, show_bug

CHANGED_WITHIN = timedelta(days=365)
MOST_DESCRIPTIONS = 30
MOST_SUGGESTIONS = 10
_PLAN_ID = re.compile(rf"({'|'.join(Action)})-(\d{{1,10}}|{KEY_PATTERN})", re.ASCII)


class Confirmation(View):
    linked: list[Link]
    passed_over: dict[BugId, str]
    """Bugs with proposals that were not linked, and why."""
    queue: Queue


def read_queue(
    service: Service,
    actor: Actor,
    release: str | None = None,
    qa_contact: str | None = None,
    *,
    after: BugId | None = None,
    limit: int | None = None,
) -> Queue:
    """Falls back on the mirror, and says so, if the tracker cannot be asked."""
    actor.require(Role.QE, "reading the queue from the tracker")

    def shown() -> Queue:
        return show_queue(service, actor, release, qa_contact, after=after, limit=limit)

    with service.database.read() as tx:
        only = service.release(tx, release) if release else None
    service.require_tracker()
    errors = []
    for site in sites_of_queue(service, only):
        try:
            with service.tracker(site) as tracker:
                mirror_with(service, tracker, whole_queue=True)
                queue = shown()
                if read_descriptions(service, tracker, {b.id for b in queue.bugs if not b.links}):
                    queue = shown()
        except (Unreachable, Refused) as error:
            errors.append(error)
            queue = shown()
    if errors and queue.read_at is None:
        raise errors[0]
    return queue.model_copy(update={"problem": "; ".join(map(str, errors)) or None})


def confirm_queue(
    service: Service,
    actor: Actor,
    code: str,
    bugs: Collection[BugId] = (),
    release: str | None = None,
    qa_contact: str | None = None,
    *,
    after: BugId | None = None,
    limit: int | None = None,
) -> Confirmation:
    """Link what the queue with this code proposed: for `bugs`, or else all that is not in doubt."""
    actor.require(Role.QE, "confirming links")
    service.require_tracker()
    shown = show_queue(service, actor, release, qa_contact, after=after, limit=limit)
    if code != shown.code:
        raise Conflict(
            "the queue no longer proposes what that code stands for, or was filtered otherwise; "
            "nothing was linked: read the queue again"
        )
    chosen, passed_over = _choose(shown, bugs)
    read_at, current, linked = service.now(), [], []
    for site, its_bugs in service.by_site(chosen):
        with service.tracker(site) as tracker:
            current += tracker.read_bugs(its_bugs)
    with service.database.write() as tx:
        record_bugs(service, tx, current, read_at)
        for bug in current:
            was = chosen[bug.id]
            if actor.may_see(bug) and belongs_in_queue(service, bug) and bug.summary == was.summary:
                for each in was.proposals:
                    linked.append(each.link(bug.id))
                    add_link(service, tx, actor, linked[-1])
            else:
                title = service.site_of(bug.id).title
                passed_over[bug.id] = f"it has changed in {title} since it was shown"
    for site, _ in service.by_site(chosen):
        with service.tracker(site) as tracker:
            follow_relations(service, tracker)
    queue = show_queue(service, actor, release, qa_contact, after=after, limit=limit)
    return Confirmation(linked=linked, passed_over=passed_over, queue=queue)


def _choose(
    shown: Queue, bugs: Collection[BugId]
) -> tuple[dict[BugId, QueuedBug], dict[BugId, str]]:
    proposed = {bug.id: bug for bug in shown.bugs if bug.proposals}
    if unknown := sorted(set(bugs) - set(proposed)):
        raise BadInput(f"the queue proposes no link for bug {unknown[0]}; nothing was linked")
    if bugs:
        return {bug_id: proposed[bug_id] for bug_id in sorted(bugs)}, {}
    doubts = {b.id: each.doubt for b in proposed.values() for each in b.proposals if each.doubt}
    return {bug_id: bug for bug_id, bug in proposed.items() if bug_id not in doubts}, doubts


class Suggestion(View):
    bug: BugId
    url: str
    summary: str
    status: str
    resolution: str | None
    restricted: bool
    component: str
    targets: tuple[str, ...]
    other_release: bool = Field(description="A link to it would be judged in another release.")
    reasons: tuple[str, ...]
    path: str = Field(description="The field that it names. A link should be narrowed to that.")
    doubt: str | None


class Suggestions(View):
    failure: int
    crd: str
    check: str
    suggestions: list[Suggestion] = Field(description="The likeliest first.")
    unread: int = Field(description="How many further bugs were judged by their summaries alone.")


def suggest_bugs(service: Service, actor: Actor, failure: int) -> Suggestions:
    actor.require(Role.QE, "searching the tracker")
    service.require_tracker()
    with service.database.read() as tx:
        failed = find_failure(tx, failure)
        builds = [b.id for s in failed.streams for b in (s.first_bad, s.last_good) if b]
        crds = names_in_builds(tx, builds)
    names = next(
        (each for each in crds if each.crd == failed.subject.crd), Names(failed.subject.crd)
    )
    products = (service.config.product_of(failed.release).name,)
    site = service.site_for(failed.release)
    with service.tracker(site) as tracker:
        since = tracker.clock() - CHANGED_WITHIN
        query = BugQuery(products, changed_since=since, mentions=names.search_terms())
        bugs = _undecided(service, failed, list(filter(actor.may_see, tracker.search(query))))
        bugs.sort(key=lambda bug: _likelihood(bug, failed, names), reverse=True)
        descriptions = tracker.descriptions([bug.id for bug in bugs[:MOST_DESCRIPTIONS]])
    alike = {
        bug: found
        for bug in bugs
        if (found := resemblance(failed, names, bug.summary, descriptions.get(bug.id, "")))
    }

    def rank(item: tuple[Bug, Resemblance]) -> tuple[object, ...]:
        bug, found = item
        in_release = service.config.may_be_for(bug, failed.release)
        return in_release, not bug.resolution, found.score, bug.id

    return Suggestions(
        failure=failure,
        crd=failed.subject.crd,
        check=failed.subject.check,
        suggestions=[
            Suggestion(
                bug=bug.id,
                url=site.bug_url(bug.id),
                summary=bug.summary,
                status=bug.status,
                resolution=bug.resolution or None,
                restricted=bug.restricted,
                component=bug.component,
                targets=bug.targets,
                other_release=not service.config.may_be_for(bug, failed.release),
                reasons=found.reasons,
                path=found.path,
                doubt=_doubt_about_link(site, bug, descriptions.get(bug.id, ""), failed, crds),
            )
            for bug, found in sorted(alike.items(), key=rank, reverse=True)[:MOST_SUGGESTIONS]
        ],
        unread=len(bugs[MOST_DESCRIPTIONS:]),
    )


def _undecided(service: Service, failure: Failure, bugs: list[Bug]) -> list[Bug]:
    """The bugs that nobody has yet linked to the failure, or unlinked from it."""
    bug_ids = [bug.id for bug in bugs]
    with service.database.read() as tx:
        links = links_of(tx, bug_ids) + links_as_stated(tx, bug_ids, removed=True)
    decided = {link.bug for link in links if subject_of(link) == failure.subject}
    return [bug for bug in bugs if bug.id not in decided]


def _doubt_about_link(
    site: Site, bug: Bug, description: str, failure: Failure, crds: Sequence[Names]
) -> str | None:
    """What the queue would say against this link."""
    proposals = propose_links(bug, description, crds, (), is_copied=site.is_copied(description))
    for each in proposals:
        if subject_of(each.link) == failure.subject:
            return each.doubt
    return f"its text better fits {proposals[0].link}" if proposals else None


def _likelihood(bug: Bug, failure: Failure, names: Names) -> tuple[object, ...]:
    """Ranks bugs by how likely they are to match, since each description costs a request."""
    has_fault = failure.subject.check in faults_in(bug.summary)
    return has_fault, bool(names.mention_in(bug.summary)), not bug.resolution, bug.id


def file_bug(
    service: Service,
    actor: Actor,
    failure_id: int,
    *,
    component: str | None = None,
    sub_component: str | None = None,
    approve: bool = False,
    force: bool = False,
) -> FilingView:
    """With writing off, this only shows the bug unless `approve` is set.

    A filing that still waits is tried again, or replaced if anything new is asked.
    """
    actor.require(Role.QE, "filing a bug")
    request = FilingRequest(component or None, sub_component or None, force)
    with service.database.read() as tx:
        release, waiting = find_failure(tx, failure_id).release, queued_filing(tx, failure_id)
        site = service.site_for(release)
        will_write = approve or may_write(tx, site)
    if waiting and not waiting.cancelled_by and request in (FilingRequest(), waiting.request):
        return deliver_filing(service, waiting.id)
    if waiting and will_write:
        request = request.in_place_of(waiting.request)
        cancel(service, actor, waiting)
    with service.tracker(site) as tracker:
        product = service.config.product_of(release).name
        mirror_choices(service, tracker, product, within=timedelta())
        mirror_with(service, tracker)
        read_unlinked(service, tracker, release)

    with service.database.write() as tx:
        draft = draft_on_request(service, tx, failure_id, request, None if will_write else waiting)
        if draft.objection:
            refusal = f"no bug is filed for failure {failure_id}"
            if draft.can_be_forced:
                raise MayBeFiled(refusal, draft.objection)
            raise (BadInput if draft.is_needed else Conflict)(f"{refusal}: {draft.objection}")
        if not will_write:
            return FilingView.of(draft)
        filing_id = queue_filing(service, tx, draft, actor, request, approved=approve)
    return deliver_filing(service, filing_id)


def cancel_filing(service: Service, actor: Actor, failure_id: int) -> FilingView:
    """Of a bug or a clone. The schedule files none for this appearance of the failure either."""
    actor.require(Role.QE, "cancelling a filing")
    with service.database.read() as tx:
        find_failure(tx, failure_id)
        waiting = queued_filing(tx, failure_id)
    if waiting is None:
        raise NotFound(f"no filing waits for failure {failure_id}")
    filing = cancel(service, actor, waiting)
    return FilingView.filed(service, filing).model_copy(update={"new_bug": None})


def cancel(service: Service, actor: Actor, filing: Filing) -> Filing:
    """Stop sending a filing. Raises unless the tracker shows that no attempt arrived."""
    with service.database.write() as tx:
        _mark_cancelled(service, tx, actor, load_filing(tx, filing.id))
    unknown = "the waiting filing is cancelled, but an earlier attempt may have filed it"
    try:
        deliver_now(service, MessageType.FILE_BUG, [filing.id])
    except (Refused, Unreachable) as error:
        raise type(error)(f"{unknown}. The next sync will tell: {error.__cause__}") from error
    with service.database.read() as tx:
        filing = load_filing(tx, filing.id)
    if filing.state is WriteState.QUEUED:
        raise Conflict(f"{unknown}, and one is under way. Look again in a few minutes")
    if filing.bug:
        place = " / ".join(filter(None, (filing.new_bug.component, filing.new_bug.sub_component)))
        title = service.site_of(filing.bug).title
        raise Conflict(
            f"an earlier attempt did file bug {filing.bug}, in {place}: edit it in {title}"
        )
    return filing


def deliver_filing(service: Service, filing_id: int) -> FilingView:
    deliver_now(service, MessageType.FILE_BUG, [filing_id])
    with service.database.read() as tx:
        filing = load_filing(tx, filing_id)
    if filing.bug is None:
        cause = "one is being filed" if filing.state is WriteState.QUEUED else "it is no longer due"
        raise Conflict(f"no bug is filed for failure {filing.failure}: {cause}")
    return FilingView.filed(service, filing)


def _mark_cancelled(service: Service, tx: Transaction, actor: Actor, filing: Filing) -> None:
    if filing.state is WriteState.QUEUED and not filing.cancelled_by:
        save_filing(tx, replace(filing, cancelled_by=actor.name))
        original, failure = original_of(service, filing), filing.failure
        audit.record(tx, service.now(), actor, "write.cancelled", original, failure=failure)


def approve_plan(service: Service, actor: Actor, plan_id: str) -> BugView:
    """It is decided again first, so nothing is written that the evidence no longer calls for."""
    match, number = _PLAN_ID.fullmatch(plan_id), None
    with suppress(BadInput):
        number = match and parse_bug_id(match[2])
    if match and number and match[1] != Action.FILE:
        return approve_update(service, actor, number, Action(match[1]))
    if not isinstance(number, int):
        raise NotFound(f"{plan_id!r} names no plan, as verify-1234 would")
    filed = file_bug(service, actor, number, approve=True).bug
    assert filed
    return show_bug(service, actor, filed)

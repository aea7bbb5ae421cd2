"""Filing a bug exactly once. A tracker would file a repeated request again."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from crdtrack.access import audit
from crdtrack.bugs.evidence import may_write
from crdtrack.bugs.jobs.mirror import follow_relations, mirror_with, read_descriptions, record_bugs
from crdtrack.bugs.jobs.relations import relink
from crdtrack.bugs.store.links import state_link
from crdtrack.db.database import Transaction
from crdtrack.history.store.failures import FailureFilter, list_failures, subject_of_failure
from crdtrack.model.bugs import BugId, Link
from crdtrack.model.builds import CLOCK_SLACK
from crdtrack.model.errors import Unreachable
from crdtrack.model.messages import Message, MessageType
from crdtrack.model.people import SERVICE, Actor
from crdtrack.model.releases import Release
from crdtrack.model.writes import Action, WriteState
from crdtrack.outbox import store as outbox
from crdtrack.service import Service
from crdtrack.service.tally import Tally, log
from crdtrack.trackers.base import Site, Tracker
from crdtrack.triage.evidence import Draft, original_of, planned_filings, unlinked_in
from crdtrack.triage.policy.filing import Filing, FilingRequest
from crdtrack.triage.store import add_filing, load_filing, save_filing
from crdtrack.verification.jobs.queueing import has_room

Redraft = Callable[[Service, Transaction, Filing], Draft]


def queue_filings(service: Service, site: Site, tally: Tally) -> None:
    with service.database.read() as tx:
        if all(draft.objection for draft in planned_filings(service, tx, site)):
            return
    with service.database.write() as tx:
        for draft in planned_filings(service, tx, site):
            if draft.objection is None and has_room(tx, site, tally):
                queue_filing(service, tx, draft)


def queue_filing(
    service: Service,
    tx: Transaction,
    draft: Draft,
    asker: Actor | None = None,
    request: FilingRequest | None = None,
    *,
    approved: bool = False,
    original: BugId | None = None,
) -> int:
    """`original` is the bug whose text a clone repeats."""
    assert draft.new_bug
    assert draft.tracker
    now, failure_id = service.now(), draft.failure_id
    filing_id = add_filing(
        tx,
        failure_id,
        draft.first_bad,
        draft.tracker,
        draft.new_bug,
        now,
        asked_by=asker.name if asker else None,
        request=request,
        approved=approved,
        original=original,
    )
    body = {"failure": failure_id, "filing": filing_id}
    outbox.enqueue(tx, MessageType.FILE_BUG, filing_id, draft.tracker, body, now)
    # Without its text, which could not be withheld once the new bug is restricted.
    audit.record(tx, now, asker or SERVICE, "write.decided", original, failure=failure_id)
    return filing_id


def read_unlinked(service: Service, tracker: Tracker, release: Release) -> None:
    """The description of an unlinked bug may show that it is the one about to be filed."""
    with service.database.read() as tx:
        bug_ids = {bug.id for bug in unlinked_in(service, tx, release)}
    read_descriptions(service, tracker, bug_ids)


def write_filing(
    service: Service, tracker: Tracker, message: Message, tally: Tally, *, redraft: Redraft
) -> None:
    """`redraft` gives the bug as it would be filed now, or says why it no longer would be."""
    with service.database.read() as tx:
        filing = load_filing(tx, message.body["filing"])
        failures = list_failures(tx, FailureFilter(id=filing.failure))
    mirror_with(service, tracker)  # Someone may have filed or linked one a moment ago.
    # Also on the first attempt, since a database that was restored has forgotten the others.
    since = min(filing.decided_at, tracker.clock()) - CLOCK_SLACK if message.attempt > 1 else None
    searched_at = service.now()
    bug_id = tracker.find_created(filing.new_bug.product, filing.marker, since)
    if bug_id is None:
        due = message.body.get("searchable_at")
        if due and searched_at < datetime.fromisoformat(due):
            raise Unreachable("the last attempt may have filed a bug that no search shows yet")
        for failure in failures.values():
            read_unlinked(service, tracker, failure.release)
        with service.database.write() as tx:
            confirmed = _decide_again(service, tx, message, load_filing(tx, filing.id), redraft)
            if confirmed and tracker.search_lag:
                # The request may land at any time while we hold the lease.
                searchable_at = service.now() + outbox.LEASE + tracker.search_lag
                outbox.remember(tx, message, searchable_at=searchable_at.isoformat())
        if confirmed is None:
            return
        filing, description = confirmed, f"{confirmed.new_bug.description}\n{filing.marker}"
        bug_id = tracker.create(replace(filing.new_bug, description=description))

    read_at, bug = service.now(), tracker.read_bug(bug_id)
    with service.database.write() as tx:
        if not outbox.finish(tx, message, service.now()):
            return
        record_bugs(service, tx, [bug], read_at)
        save_filing(tx, replace(filing, state=WriteState.WRITTEN, bug=bug_id))
        if original_of(service, filing) is None:  # A clone inherits its links.
            state_link(tx, Link(bug_id, *subject_of_failure(tx, filing.failure)))
        relink(service, tx, [bug_id])
        audit.record(
            tx,
            service.now(),
            SERVICE,
            "write.done",
            bug_id,
            failure=filing.failure,
            new_bug=filing.new_bug,
        )
    tally.wrote(Action.FILE, bug_id)
    log.info("filed bug %s", bug_id)
    with tally.isolating(f"reading the family of bug {bug_id}"):
        follow_relations(service, tracker)


def _decide_again(
    service: Service, tx: Transaction, message: Message, filing: Filing, redraft: Redraft
) -> Filing | None:
    now = service.now()
    if not outbox.renew(tx, message, now):
        return None
    original = original_of(service, filing)
    if filing.cancelled_by:
        draft = Draft(filing.failure, objection=f"{filing.cancelled_by} cancelled it")
    else:
        draft = redraft(service, tx, filing)
    if draft.tracker not in (None, filing.tracker):
        draft = Draft(filing.failure, objection="its product has moved to another tracker")
    is_on = filing.approved or may_write(tx, service.sites[filing.tracker])
    if draft.new_bug and not draft.objection and is_on:
        filing = replace(filing, new_bug=draft.new_bug)
        save_filing(tx, filing)
        return filing
    save_filing(tx, replace(filing, state=WriteState.WITHDRAWN))
    outbox.finish(tx, message, now, note="withdrawn")
    cause = draft.objection or "writing is off"
    audit.record(tx, now, SERVICE, "write.withdrawn", original, failure=filing.failure, cause=cause)
    return None

"""Filing a bug exactly once. A tracker would file a repeated request again."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import datetime, timedelta

from crdtrack.access import audit
from crdtrack.bugs.evidence import may_write
from crdtrack.bugs.jobs.mirror import follow_relations, mirror_with, read_descriptions, record_bugs
from crdtrack.bugs.jobs.relations import relink
from crdtrack.bugs.store.links import state_link
from crdtrack.db.database import Transaction
from crdtrack.history.store.failures import FailureFilter, list_failures, subject_of_failure
from crdtrack.model.bugs import BugAccess, BugId, Link
from crdtrack.model.builds import CLOCK_SLACK
from crdtrack.model.errors import Refused, Unreachable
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
from crdtrack.triage.store import add_filing, filings_for, load_filing, retried_filings, save_filing
from crdtrack.verification.comments import TEMPLATES
from crdtrack.verification.jobs.queueing import has_room

Redraft = Callable[[Service, Transaction, Filing], Draft]
LATEST_ARRIVAL = timedelta(hours=6)
"""Far longer than any server or proxy holds a request."""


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
        try:
            bug_id = tracker.create(replace(filing.new_bug, description=description))
        except Refused:
            with service.database.write() as tx:
                outbox.remember(tx, message)  # As it was: this attempt filed nothing.
            raise
    # Cancelling is the way out of a filing whose last steps are refused.
    with suppress(Refused) if filing.cancelled_by else nullcontext():
        tracker.complete(bug_id, filing.new_bug)

    read_at, bug = service.now(), tracker.read_bug(bug_id)
    bug_id = bug.moved_to or bug_id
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


def find_second_bugs(service: Service, site: Site, last_read: datetime | None) -> None:
    """A request that timed out can still file its bug, after the filing was repeated or withdrawn.

    `last_read` is when the tracker was read before, so that an outage of ours misses none.
    """
    with service.database.read() as tx:
        since = min(last_read or service.now(), service.now()) - LATEST_ARRIVAL
        watched = retried_filings(tx, site.name, since)
    for filing in watched:
        with service.tracker(site) as tracker:
            began = min(filing.decided_at, tracker.clock()) - CLOCK_SLACK
            found = tracker.find_creations(filing.new_bug.product, filing.marker, began)
        with service.database.write() as tx:
            # A withdrawn filing passes its marker on to the next, which adopts its bug.
            alike = [
                each for each in filings_for(tx, filing.failure) if each.marker == filing.marker
            ]
            if any(each.state is WriteState.QUEUED for each in alike):
                continue
            kept = next((each.bug for each in alike if each.bug), None)
            for bug_id in (each for each in found if each != kept):
                body = {"bug": bug_id, "kept": kept, "marker": filing.marker}
                outbox.enqueue(tx, MessageType.DISOWN_BUG, bug_id, site.name, body, service.now())


def write_disowning(service: Service, tracker: Tracker, message: Message, _: Tally) -> None:
    """Say on a bug that we filed by accident that we did. Closing it is left to a person."""
    kept, marker = message.body["kept"], message.body["marker"].replace("filing", "accident", 1)
    read_at, bug = service.now(), tracker.read_bug(message.bug)
    if bug.access is BugAccess.UNREADABLE:
        raise Unreachable(f"there was no usable answer for bug {bug.id}")
    if bug.access is BugAccess.READABLE and not tracker.find_update(bug.id, marker):
        with service.database.write() as tx:
            if not outbox.renew(tx, message, service.now()):
                return
        comment = TEMPLATES.get_template("disown.txt").render(kept=kept, marker=marker)
        private = service.site_of(bug.id).settings.private_comments
        tracker.update(bug.id, status=None, comment=comment, private=private)
    with service.database.write() as tx:
        if not outbox.finish(tx, message, service.now()):
            return
        record_bugs(service, tx, [bug], read_at)
        audit.record(tx, service.now(), SERVICE, "write.doubled", bug.id, kept=kept)
    beside = f"as well as bug {kept}" if kept else "after its filing was withdrawn"
    log.warning("a request that had timed out filed bug %s, %s", bug.id, beside)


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

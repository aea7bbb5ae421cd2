"""Filing a bug exactly once. Bugzilla would file a repeated request again."""

from dataclasses import replace

from crdtrack.jobs.links import relink
from crdtrack.jobs.mirror import follow_relations, mirror_with, record_bugs
from crdtrack.jobs.tally import Tally, log
from crdtrack.model.bugs import Link
from crdtrack.model.filings import Filing
from crdtrack.model.messages import BUGZILLA, Message, MessageType
from crdtrack.model.people import SERVICE, Actor
from crdtrack.model.writes import Action, WriteState
from crdtrack.reports.clones import draft_clone_again, original_of
from crdtrack.reports.filings import Draft, draft_again
from crdtrack.service import Service
from crdtrack.store import audit, outbox
from crdtrack.store.database import Transaction
from crdtrack.store.failures import subject_of_failure
from crdtrack.store.filings import add_filing, filings_for, save_filing
from crdtrack.store.links import state_link
from crdtrack.tracker.base import Tracker


def queue_filing(
    service: Service,
    tx: Transaction,
    draft: Draft,
    asker: Actor | None = None,
    *,
    approved: bool = False,
    original: int | None = None,
) -> int:
    """`original` is the bug whose text a clone repeats."""
    assert draft.new_bug
    now, failure_id = service.now(), draft.failure_id
    filing_id = add_filing(
        tx,
        failure_id,
        draft.first_bad,
        draft.new_bug,
        now,
        asked_by=asker.name if asker else None,
        approved=approved,
        original=original,
    )
    body = {"failure": failure_id, "filing": filing_id}
    outbox.enqueue(tx, MessageType.FILE_BUG, filing_id, BUGZILLA, body, now)
    # Without its text, which could not be withheld once the new bug is restricted.
    audit.record(tx, now, asker or SERVICE, "write.decided", original, failure=failure_id)
    return filing_id


def write_filing(service: Service, tracker: Tracker, message: Message, tally: Tally) -> None:
    with service.database.read() as tx:
        filings = {each.id: each for each in filings_for(tx, message.body["failure"])}
    filing = filings[message.body["filing"]]
    mirror_with(service, tracker)  # Someone may have filed or linked one a moment ago.
    # Also on the first attempt, since a database that was restored has forgotten the others.
    bug_id = tracker.find_created(filing.new_bug.product, filing.marker)
    if bug_id is None:
        with service.database.write() as tx:
            confirmed = _decide_again(service, tx, message, filing)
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
        if original_of(filing) is None:  # A clone inherits its links.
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
    service: Service, tx: Transaction, message: Message, filing: Filing
) -> Filing | None:
    now = service.now()
    if not outbox.renew(tx, message, now):
        return None
    original = original_of(filing)
    if original:
        draft = draft_clone_again(service, tx, filing, original)
    else:
        draft = draft_again(service, tx, filing)
    if draft.new_bug and not draft.objection and (filing.approved or service.config.may_write):
        filing = replace(filing, new_bug=draft.new_bug)
        save_filing(tx, filing)
        return filing
    save_filing(tx, replace(filing, state=WriteState.WITHDRAWN))
    outbox.finish(tx, message, now, note="withdrawn")
    cause = draft.objection or "bugzilla.write is off"
    audit.record(tx, now, SERVICE, "write.withdrawn", original, failure=filing.failure, cause=cause)
    return None

"""Writing to Bugzilla exactly once, and never over a person's change.

Bugzilla has no mid-air protection and repeats a repeated comment. So every write looks for its
own marker before a retry, reads the bug just before it, and checks what it replaced just after.
"""

from dataclasses import replace

from crdtrack.jobs.events import announce_verification
from crdtrack.jobs.mirror import record_bug, record_overruled
from crdtrack.jobs.tally import Tally, log
from crdtrack.jobs.verify import may_write
from crdtrack.model.bugs import ON_QA, VERIFIED, Bug, Receipt
from crdtrack.model.messages import BUGZILLA, Message, MessageType
from crdtrack.model.people import SERVICE
from crdtrack.model.verifications import Verification, VerificationState
from crdtrack.policy.verification import decide
from crdtrack.reports.comments import corrected_comment, verified_comment
from crdtrack.reports.evidence import gather_case
from crdtrack.service import Service
from crdtrack.store import audit, outbox
from crdtrack.store.database import Transaction
from crdtrack.store.verifications import save_verification, verifications_of
from crdtrack.tracker.base import Tracker


def write_verification(service: Service, tracker: Tracker, message: Message, tally: Tally) -> None:
    bug_id = message.body["bug"]
    with service.database.read() as tx:
        queued = {each.id: each for each in verifications_of(tx, [bug_id])}
    verification = queued[message.body["verification"]]

    receipt = tracker.find_update(bug_id, verification.marker) if message.attempt > 1 else None
    read_at = service.now()
    bug = tracker.read_bug(bug_id)
    if receipt is None:
        with service.database.write() as tx:
            record_bug(service, tx, bug, read_at)
            confirmed = _decide_again(service, tx, message, bug, verification)
        if confirmed is None:
            return
        verification = confirmed
        comment = verified_comment(
            verification.proof, verification.marker, verification.approved_by
        )
        receipt = tracker.update(bug_id, status=VERIFIED, comment=comment)
        bug, read_at = replace(bug, status=VERIFIED), service.now()

    with service.database.write() as tx:
        if not outbox.finish(tx, message, service.now()):
            return
        _settle(service, tx, bug, verification, receipt)
        record_bug(service, tx, bug, read_at)
    if receipt.previous_status == ON_QA:
        tally.verified.append(bug_id)
        log.info("verified bug %s", bug_id)


def write_correction(service: Service, tracker: Tracker, message: Message) -> None:
    """Put back a status that we overwrote. This repairs our own write, so it needs no approval."""
    bug_id, status = message.body["bug"], message.body["status"]
    marker = f"crdtrack-correction-{message.uid.removeprefix('msg_')}"
    receipt = tracker.find_update(bug_id, marker) if message.attempt > 1 else None
    read_at = service.now()
    bug = tracker.read_bug(bug_id)
    if receipt is None:
        with service.database.write() as tx:
            if not outbox.renew(tx, message, service.now()):
                return
        untouched = bug.status == message.body["expected"]
        comment = corrected_comment(status, marker, restored=untouched)
        receipt = tracker.update(bug_id, status=status if untouched else None, comment=comment)
        bug, read_at = replace(bug, status=status if untouched else bug.status), service.now()

    with service.database.write() as tx:
        if not outbox.finish(tx, message, service.now()):
            return
        record_bug(service, tx, bug, read_at)
        audit.record(tx, service.now(), SERVICE, "bug.restore", bug=bug_id, status=status)
        if receipt.previous_status not in (None, message.body["expected"]):
            _queue_correction(service, tx, message.uid, bug_id, receipt, expected=status)
    log.warning("bug %s changed just as crdtrack verified it, and has been put right", bug_id)


def _decide_again(
    service: Service, tx: Transaction, message: Message, bug: Bug, verification: Verification
) -> Verification | None:
    """The verification with today's evidence, or None if it must not be written."""
    if not outbox.renew(tx, message, service.now()):
        return None
    proof = decide(gather_case(service, tx, bug)).proof
    if proof is None or not (verification.approved_by or may_write(service)):
        save_verification(tx, replace(verification, state=VerificationState.WITHDRAWN))
        outbox.finish(tx, message, service.now(), note="withdrawn")
        return None
    verification = replace(verification, proof=proof, decided_at=service.now())
    save_verification(tx, verification)
    return verification


def _settle(
    service: Service, tx: Transaction, bug: Bug, verification: Verification, receipt: Receipt
) -> None:
    replaced = receipt.previous_status
    details = {"bug": bug.id, "verification": verification.id, "replaced": replaced}
    audit.record(tx, service.now(), SERVICE, "bug.verify", **details)
    if replaced == ON_QA:
        save_verification(tx, replace(verification, state=VerificationState.WRITTEN))
        announce_verification(service, tx, verification)
        return
    if replaced is None or replace(bug, status=replaced).is_verified:
        save_verification(tx, replace(verification, state=VerificationState.REDUNDANT))
    else:
        record_overruled(service, tx, bug, verification)
    if replaced is not None:
        _queue_correction(service, tx, verification.id, bug.id, receipt, expected=VERIFIED)


def _queue_correction(
    service: Service, tx: Transaction, key: object, bug_id: int, receipt: Receipt, expected: str
) -> None:
    body = {"bug": bug_id, "status": receipt.previous_status, "expected": expected}
    outbox.enqueue(tx, MessageType.RESTORE_BUG, key, BUGZILLA, body, service.now())

"""Deciding which bugs to verify. The writing is the outbox's."""

from dataclasses import replace

from crdtrack.jobs.tally import Tally
from crdtrack.model.bugs import ON_QA
from crdtrack.model.messages import BUGZILLA, MessageType
from crdtrack.model.verifications import VerificationState
from crdtrack.policy.verification import decide
from crdtrack.reports.evidence import gather_case
from crdtrack.service import Service
from crdtrack.store import outbox
from crdtrack.store.bugs import linked_bug_ids, load_bugs
from crdtrack.store.database import Transaction
from crdtrack.store.verifications import add_verification, save_verification, verifications_of


def may_write(service: Service) -> bool:
    return bool(service.config.bugzilla and service.config.bugzilla.write)


def verify(service: Service, tally: Tally) -> None:
    """With writing off nothing is queued: plans are computed when someone reads them."""
    if not may_write(service):
        return
    with service.database.read() as tx:
        bug_ids = linked_bug_ids(tx, ON_QA)
    for bug_id in bug_ids:
        with tally.isolating(f"bug {bug_id}"), service.database.write() as tx:
            queue_verification(service, tx, bug_id)


def queue_verification(
    service: Service, tx: Transaction, bug_id: int, approved_by: str | None = None
) -> bool:
    """Queue the write if the bug deserves it, and never a second one. True if one is queued."""
    for verification in verifications_of(tx, [bug_id]):
        if verification.state is VerificationState.QUEUED:
            if approved_by:
                save_verification(tx, replace(verification, approved_by=approved_by))
            return True
    proof = decide(gather_case(service, tx, load_bugs(tx, [bug_id])[bug_id].bug)).proof
    if proof is None:
        return False
    verification = add_verification(tx, bug_id, proof, service.now(), approved_by)
    body = {"bug": bug_id, "verification": verification.id}
    outbox.enqueue(tx, MessageType.VERIFY_BUG, verification.id, BUGZILLA, body, service.now())
    return True

"""Copying bugs from Bugzilla, and noticing when a person has overruled us."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from crdtrack.model.bugs import Bug, BugAccess
from crdtrack.model.verifications import Verification, VerificationState
from crdtrack.policy.verification import judged_now
from crdtrack.reports.evidence import gather_case
from crdtrack.service import Service
from crdtrack.store.bugs import save_bug, tracked_bug_ids
from crdtrack.store.database import Transaction
from crdtrack.store.verifications import save_verification, verifications_of


def mirror(service: Service, bug_ids: Collection[int] | None = None) -> None:
    """Refresh these bugs, or else every tracked one."""
    if bug_ids is None:
        with service.database.read() as tx:
            bug_ids = tracked_bug_ids(tx)
    if not bug_ids:
        return
    read_at = service.now()
    with service.tracker() as tracker:
        bugs = tracker.read_bugs(bug_ids)
    with service.database.write() as tx:
        for bug in bugs:
            record_bug(service, tx, bug, read_at)


def record_bug(service: Service, tx: Transaction, bug: Bug, read_at: datetime) -> None:
    """`read_at` is when the request began, so that a slow reply cannot undo a later one."""
    if not save_bug(tx, bug, read_at):
        return
    if bug.access is BugAccess.READABLE and not bug.is_verified and bug.status != "CLOSED":
        for verification in verifications_of(tx, [bug.id]):
            if verification.state is VerificationState.WRITTEN:
                record_overruled(service, tx, bug, verification)


def record_overruled(
    service: Service, tx: Transaction, bug: Bug, verification: Verification
) -> None:
    """The person rejected what the builds hold now, not only what we cited back then."""
    rejected = verification.proof.judged | judged_now(gather_case(service, tx, bug))
    overruled = replace(verification, state=VerificationState.OVERRULED, rejected=rejected)
    save_verification(tx, overruled)

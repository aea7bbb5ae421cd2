"""Decisions to verify, with their evidence."""

import uuid
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import select, update

from crdtrack.model.verifications import Judged, Proof, Verification, VerificationState
from crdtrack.store.database import Transaction
from crdtrack.store.tables import verifications
from crdtrack.store.values import Codec, batches, insert_row

_PROOF = Codec[Proof](Proof)
_REJECTED = Codec[Judged | None](Judged | None)


def add_verification(
    tx: Transaction, bug: int, proof: Proof, at: datetime, approved_by: str | None
) -> Verification:
    state, marker = VerificationState.QUEUED, f"crdtrack-verification-{uuid.uuid4().hex}"
    row_id = insert_row(
        tx,
        verifications,
        bug_id=bug,
        state=state,
        marker=marker,
        proof=_PROOF.dump(proof),
        decided_at=at,
        approved_by=approved_by,
        rejected=None,
    )
    return Verification(row_id, bug, state, marker, proof, at, approved_by)


def save_verification(tx: Transaction, verification: Verification) -> None:
    changed = update(verifications).where(verifications.c.id == verification.id)
    tx.execute(
        changed.values(
            state=verification.state,
            proof=_PROOF.dump(verification.proof),
            decided_at=verification.decided_at,
            approved_by=verification.approved_by,
            rejected=_REJECTED.dump(verification.rejected),
        )
    )


def verifications_of(tx: Transaction, bug_ids: Collection[int]) -> list[Verification]:
    """Oldest first."""
    query = select(verifications).order_by(verifications.c.id)
    return [
        Verification(
            id=row.id,
            bug=row.bug_id,
            state=VerificationState(row.state),
            marker=row.marker,
            proof=_PROOF.load(row.proof),
            decided_at=row.decided_at,
            approved_by=row.approved_by,
            rejected=_REJECTED.load(row.rejected),
        )
        for batch in batches(bug_ids)
        for row in tx.execute(query.where(verifications.c.bug_id.in_(batch)))
    ]

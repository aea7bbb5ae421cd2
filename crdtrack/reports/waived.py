"""Which open failures have a waiver in force, for lists to mark them."""

from collections.abc import Mapping
from datetime import datetime

from crdtrack.model.advisories import Waiver
from crdtrack.model.history import Failure, FailureState, key_of
from crdtrack.service import Service
from crdtrack.store.database import Transaction
from crdtrack.store.waivers import list_waivers


def waived_until(
    service: Service, tx: Transaction, failures: Mapping[int, Failure]
) -> dict[int, datetime]:
    """By failure id. Readiness does not rest on this, but on the candidate's own findings."""
    waivers = list_waivers(tx, active_at=service.now())
    return {
        key: max(ends)
        for key, failure in failures.items()
        if (ends := [waiver.expires_at for waiver in waivers if _covers(waiver, failure)])
    }


def _covers(waiver: Waiver, failure: Failure) -> bool:
    if (waiver.release, waiver.subject) != (failure.release, failure.subject):
        return False
    # One that is older than the failure's return was for its last appearance.
    seen = (s.first_bad.scanned_at for s in failure.streams if s.state is FailureState.OPEN)
    keys = set(map(key_of, failure.findings))
    return any(at and at <= waiver.created_at for at in seen) and keys <= waiver.keys

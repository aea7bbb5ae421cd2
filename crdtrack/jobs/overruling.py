"""Noticing when a person has moved back a bug that we verified."""

from dataclasses import replace

from crdtrack.model.people import SERVICE
from crdtrack.model.workflow import Stage
from crdtrack.model.writes import Action, WriteState
from crdtrack.policy.taking_back import last_move
from crdtrack.service import Service
from crdtrack.store import audit
from crdtrack.store.bugs import MirroredBug
from crdtrack.store.database import Transaction
from crdtrack.store.verifications import save_verification, verifications_of


def notice_overruling(service: Service, tx: Transaction, mirrored: MirroredBug) -> None:
    bug = mirrored.bug
    if service.config.workflow.stage(bug) not in (Stage.OPEN, Stage.ON_QA):
        return
    last = last_move(verifications_of(tx, [bug.id]))
    arrived = (WriteState.WRITTEN, WriteState.REDUNDANT, WriteState.UNFOUNDED)
    if last and last.plan.action is Action.VERIFY and last.state in arrived:
        # After a lost reply the mirror may never have seen the bug leave ON_QA.
        at = mirrored.status_by if mirrored.status_by > last.decided_at else service.now()
        save_verification(tx, replace(last, state=WriteState.OVERRULED, overruled_at=at))
        audit.record(tx, service.now(), SERVICE, "write.overruled", bug.id, status=bug.state)

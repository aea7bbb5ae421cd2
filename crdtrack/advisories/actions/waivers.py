"""A person's word in place of evidence: waivers for regressions, attestations for hidden bugs."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta

from crdtrack.access import audit
from crdtrack.advisories import store
from crdtrack.advisories.evidence import bugs_that_count, gather_advisory_evidence
from crdtrack.advisories.jobs import note_answer, refresh_advisory
from crdtrack.advisories.policy.values import NEVER, Advisory, AdvisoryState, Attestation, Waiver
from crdtrack.advisories.views import AdvisoryView, WaiverView, advisory_views, find_advisory
from crdtrack.bugs.policy.outcomes import run_at
from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import find_any_check
from crdtrack.history.policy.runs import is_loss
from crdtrack.history.store.failures import FailureFilter, list_failures
from crdtrack.model.bugs import BugAccess, BugId, Fault
from crdtrack.model.errors import BadInput, Conflict, NotFound
from crdtrack.model.history import Failure, FailureState, FindingKey, key_of
from crdtrack.model.people import Actor, Role
from crdtrack.model.releases import Release
from crdtrack.model.text import did_you_mean, printable
from crdtrack.service import Service

DEFAULT_TERM = timedelta(days=30)


def waive(
    service: Service,
    actor: Actor,
    release: str,
    crd: str,
    check: str,
    reason: str,
    until: date | None = None,
) -> WaiverView:
    """Accept the findings that a failure has now, through the day `until` in UTC."""
    actor.require(Role.QE, "waiving a failure")
    now = service.now()
    reason, expires_at = _terms("a waiver", reason, until, now)
    with service.database.write() as tx:
        tracked = service.release(tx, release)
        find_any_check(tx, check)
        failures = list_failures(tx, FailureFilter(release=tracked, check=check))
        by_crd = {failure.subject.crd: (key, failure) for key, failure in failures.items()}
        if crd not in by_crd:
            raise NotFound(f"{tracked} has no {check} failure on {crd}{did_you_mean(crd, by_crd)}")
        waived = [(*by_crd[crd], _keys_of(service, tx, by_crd[crd][1]))]
        if is_loss(waived[0][2]):
            # Nothing will ever mend a CRD that was meant to go.
            expires_at = expires_at if until else NEVER
            waived += _same_loss(service, tx, by_crd[crd][1])
        given = [_give(tx, actor, now, reason, expires_at, *each) for each in waived]
        _note_answers(service, tx, tracked)
    return WaiverView.of(given[0], now)


def revoke_waiver(service: Service, actor: Actor, waiver: int) -> WaiverView:
    """It stays on record. Revoking it again changes nothing."""
    actor.require(Role.QE, "revoking a waiver")
    now = service.now()
    with service.database.write() as tx:
        found = store.list_waivers(tx, waiver_id=waiver)
        if not found:
            raise NotFound(f"there is no waiver {waiver}")
        if not found[0].revoked_at:
            store.revoke_waiver(tx, waiver, actor.name, now)
            audit.record(tx, now, actor, "waiver.revoke", waiver=waiver)
            _note_answers(service, tx, found[0].release)
        return WaiverView.of(store.list_waivers(tx, waiver_id=waiver)[0], now)


def attest(
    service: Service,
    actor: Actor,
    advisory: str,
    bug: BugId,
    reason: str,
    until: date | None = None,
) -> AdvisoryView:
    """Vouch for a bug that our account may not read, through the day `until` in UTC."""
    actor.require(Role.ADMIN, "attesting a bug")
    now = service.now()
    reason, expires_at = _terms("an attestation", reason, until, now)
    with service.database.read() as tx:
        found = _unshipped(tx, advisory)
    refresh_advisory(service, found)
    with service.database.write() as tx:
        found = _unshipped(tx, str(found.id))
        mirrored = load_bugs(tx, bugs_that_count(service, tx, found) & {bug})
        if not mirrored:
            raise NotFound(f"bug {bug} is not in advisory {found.name}")
        if (access := mirrored[bug].bug.access) is not BugAccess.PRIVATE:
            raise Conflict(f"bug {bug} is {access}, and only a private bug can be attested")
        word = Attestation(bug, actor.name, reason, now, expires_at)
        store.save_attestation(tx, found.id, word)
        details = {"advisory": found.id, "reason": reason, "expires_at": expires_at}
        audit.record(tx, now, actor, "advisory.attest", bug, **details)
        return advisory_views(tx, [note_answer(service, tx, found.id)])[0]


def withdraw_attestation(service: Service, actor: Actor, advisory: str, bug: BugId) -> AdvisoryView:
    actor.require(Role.ADMIN, "withdrawing an attestation")
    with service.database.write() as tx:
        found = _unshipped(tx, advisory)
        if store.remove_attestation(tx, found.id, bug):
            audit.record(tx, service.now(), actor, "advisory.unattest", bug, advisory=found.id)
        elif bug not in bugs_that_count(service, tx, found):
            raise NotFound(f"bug {bug} is not in advisory {found.name}")
        return advisory_views(tx, [note_answer(service, tx, found.id)])[0]


def _give(
    tx: Transaction,
    actor: Actor,
    now: datetime,
    reason: str,
    expires_at: datetime,
    failure_id: int,
    failure: Failure,
    keys: frozenset[FindingKey],
) -> Waiver:
    """Giving the same waiver again changes nothing."""
    crd, check = failure.subject
    # An earlier waiver with the same terms may have been for an earlier episode.
    began = max(each.first_bad.scanned_at or now for each in failure.streams)
    for given in store.list_waivers(
        tx, release=failure.release, crd=crd, check=check, active_at=now
    ):
        terms = (given.author, given.reason, given.expires_at, given.keys)
        if terms == (actor.name, reason, expires_at, keys) and given.created_at >= began:
            return given
    waiver = store.add_waiver(
        tx,
        failure_id,
        keys,
        author=actor.name,
        reason=reason,
        created_at=now,
        expires_at=expires_at,
    )
    audit.record(tx, now, actor, "waiver.create", waiver=waiver.id)
    return waiver


def _same_loss(
    service: Service, tx: Transaction, failure: Failure
) -> Iterator[tuple[int, Failure, frozenset[FindingKey]]]:
    """With `against`, one loss fails both `presence` and `compatibility`."""
    only = FailureFilter(release=failure.release, crd=failure.subject.crd, state=FailureState.OPEN)
    for failure_id, other in list_failures(tx, only).items():
        if other.subject != failure.subject and is_loss(keys := _keys_of(service, tx, other)):
            yield failure_id, other, keys


def _keys_of(service: Service, tx: Transaction, failure: Failure) -> frozenset[FindingKey]:
    """Also those in pinned candidates, which can have findings that the newest build has not."""
    release, link = failure.release, Fault(*failure.subject)
    advisories = store.list_advisories(tx, release=release, state=AdvisoryState.OPEN)
    pinned = (gather_advisory_evidence(service, tx, each) for each in advisories if each.pinned_id)
    return frozenset(map(key_of, failure.findings)).union(
        key
        for evidence in pinned
        for stream in evidence.history.streams
        if (build := evidence.candidate) and build.stream == stream.stream.name
        if (run := run_at(link, stream, build))
        for key in run.error_keys
    )


def _terms(what: str, reason: str, until: date | None, now: datetime) -> tuple[str, datetime]:
    reason = printable(reason).strip()
    if not reason:
        raise BadInput(f"{what} needs a reason")
    expires_at = datetime.combine(until or (now + DEFAULT_TERM).date(), time(23, 59, 59), UTC)
    if expires_at <= now:
        raise BadInput(f"{until} has passed, so {what} until then would never be in force")
    return reason, expires_at


def _unshipped(tx: Transaction, advisory: str) -> Advisory:
    found = find_advisory(tx, advisory)
    if found.state is AdvisoryState.SHIPPED:
        raise Conflict(f"advisory {found.name} has shipped, so only its name can change")
    return found


def _note_answers(service: Service, tx: Transaction, release: Release) -> None:
    for advisory in store.list_advisories(tx, release=release, state=AdvisoryState.OPEN):
        note_answer(service, tx, advisory.id)

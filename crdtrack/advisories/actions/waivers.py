"""A person's word in place of evidence: waivers for regressions, attestations for hidden bugs."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta

from crdtrack.access import audit
from crdtrack.advisories import store
from crdtrack.advisories.evidence import bugs_that_count, failing_in_pinned, waivable_faults
from crdtrack.advisories.jobs import note_answer, refresh_advisory
from crdtrack.advisories.policy.values import (
    NEVER,
    Advisory,
    AdvisoryState,
    Attestation,
    Fault,
    Waiver,
    end_of,
)
from crdtrack.advisories.policy.waivers import scopes_of
from crdtrack.advisories.views import AdvisoryView, WaiverView, advisory_views, find_advisory
from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import find_any_check
from crdtrack.history.policy.runs import is_loss
from crdtrack.history.store.failures import FailureFilter, list_failures
from crdtrack.model.bugs import BugAccess, BugId
from crdtrack.model.errors import BadInput, Conflict, NotFound
from crdtrack.model.history import COMPATIBILITY, Failure, FailureState, key_of
from crdtrack.model.people import Actor, Role
from crdtrack.model.releases import Release
from crdtrack.model.text import did_you_mean, printable
from crdtrack.model.waivers import ANY, Scope
from crdtrack.service import Service

DEFAULT_TERM = timedelta(days=30)


def waive(
    service: Service,
    actor: Actor,
    release: str,
    crd: str | None,
    check: str | None,
    reason: str,
    until: date | None = None,
    cause: str | Sequence[str] = (),
    path: str | None = None,
) -> WaiverView:
    """Accept the findings that failures have now, through the day `until` in UTC.

    `cause` and the glob `path` choose among those findings, so no later one is ever covered.
    """
    actor.require(Role.QE, "waiving a failure")
    causes = [each for each in ([cause] if isinstance(cause, str) else cause) if each]
    if not (causes or (crd and check)):
        raise BadInput("a waiver needs a cause, or else a CRD and a check")
    now = service.now()
    reason, expires_at = _terms("a waiver", reason, until, now)
    paths = (ANY if path is None else path.removeprefix("."),)
    wanted = [
        Scope((crd or ANY,), check or ANY, paths=paths, cause=each) for each in causes or [""]
    ]
    with service.database.write() as tx:
        tracked = service.release(tx, release)
        if check:
            find_any_check(tx, check)
        chosen = _choose(service, tx, tracked, wanted)
        given = []
        for failure_id, (failure, faults) in chosen.items():
            # Nothing will ever mend a change that was meant, or a CRD that was meant to go.
            lasts = failure.subject.check == COMPATIBILITY or _is_loss(faults)
            ends = NEVER if lasts and not until else expires_at
            given.append(_give(tx, actor, now, reason, ends, failure_id, failure, faults))
        _note_answers(service, tx, tracked)
    others = [each.id for each in given[1:]]
    return WaiverView.of(given[0], now).model_copy(update={"given_with": others})


def _choose(
    service: Service, tx: Transaction, release: Release, wanted: Sequence[Scope]
) -> dict[int, tuple[Failure, list[Fault]]]:
    """The failures and findings to waive, by failure id. `wanted` differ only in their causes."""
    (crd,), check = wanted[0].crds, wanted[0].check
    failures = list_failures(tx, FailureFilter(release=release))
    # One that is fixed matters only if it is named, or still holds up a pinned build.
    wanted_anyway = {(crd, check), *failing_in_pinned(tx, release)}
    named = {
        key: failure
        for key, failure in failures.items()
        if wanted[0].concerns(*failure.subject)
        and (failure.state is not FailureState.FIXED or failure.subject in wanted_anyway)
    }
    if not named:
        known = [each.subject.crd for each in failures.values() if each.subject.check == check]
        raise NotFound(f"{release} has no {check} failure on {crd}{did_you_mean(crd, known)}")
    chosen, unmet = {}, list(wanted)
    for key, failure in named.items():
        faults = waivable_faults(service, tx, failure)
        met = {
            scope: hit
            for scope in wanted
            if (hit := [each for each in faults if scope.covers(*failure.subject, each.finding)])
        }
        unmet = [scope for scope in unmet if scope not in met]
        if met:
            chosen[key] = failure, [fault for hit in met.values() for fault in hit]
    if unmet:
        cause = f" of cause {unmet[0].cause}" if unmet[0].cause else ""
        raise NotFound(f"{release} has no finding{cause} at {unmet[0].paths[0]} of {crd}")
    # With `against`, one loss fails both `presence` and `compatibility`.
    lost = {failure.subject.crd for failure, faults in chosen.values() if _is_loss(faults)}
    for key, other in failures.items():
        is_twin = other.subject.crd in lost and other.state is FailureState.OPEN
        if (
            is_twin
            and key not in chosen
            and _is_loss(faults := waivable_faults(service, tx, other))
        ):
            chosen[key] = other, faults
    return chosen


def _is_loss(faults: Iterable[Fault]) -> bool:
    return is_loss({key_of(each.finding) for each in faults})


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
    faults: Iterable[Fault],
) -> Waiver:
    """Giving the same waiver again changes nothing."""
    crd, check = failure.subject
    scopes = scopes_of(check, faults)
    # An earlier waiver with the same terms may have been for an earlier episode.
    began = max(each.first_bad.scanned_at or now for each in failure.streams)
    for given in store.list_waivers(
        tx, release=failure.release, crd=crd, check=check, active_at=now
    ):
        terms = (given.author, given.reason, given.expires_at, given.scopes)
        if terms == (actor.name, reason, expires_at, scopes) and given.created_at >= began:
            return given
    waiver = store.add_waiver(
        tx,
        failure_id,
        scopes,
        author=actor.name,
        reason=reason,
        created_at=now,
        expires_at=expires_at,
    )
    audit.record(tx, now, actor, "waiver.create", waiver=waiver.id)
    return waiver


def _terms(what: str, reason: str, until: date | None, now: datetime) -> tuple[str, datetime]:
    reason = printable(reason).strip()
    if not reason:
        raise BadInput(f"{what} needs a reason")
    expires_at = end_of(until or (now + DEFAULT_TERM).date())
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

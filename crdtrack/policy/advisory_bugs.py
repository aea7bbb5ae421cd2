"""What an advisory's bugs say about its readiness."""

import shlex
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from crdtrack.model.advisories import (
    BugStanding,
    Party,
    Readiness,
    Reason,
    ReasonEvidence,
    ReasonType,
)
from crdtrack.model.bugs import Bug, BugAccess
from crdtrack.model.families import BackportState
from crdtrack.model.workflow import Stage
from crdtrack.policy.backports import Standing
from crdtrack.policy.shipments import AdvisoryBug, Shipment

BLOCKED, UNKNOWN = Readiness.BLOCKED, Readiness.UNKNOWN
_NO_FAULT = "NOTABUG"


def standing(entry: AdvisoryBug, now: datetime) -> BugStanding:
    if entry.bug.access is not BugAccess.READABLE:
        word = entry.attestation
        holds = word and now < word.expires_at and entry.bug.access is BugAccess.PRIVATE
        return BugStanding.ATTESTED if holds else BugStanding.UNREADABLE
    if entry.is_flaw:
        return BugStanding.SECURITY_FLAW
    if not entry.stage.is_verified:
        return BugStanding.NOT_VERIFIED
    return (
        BugStanding.VERIFIED_BY_CRDTRACK if entry.verified_by_us else BugStanding.VERIFIED_BY_PERSON
    )


def has_shipped(shipment: Shipment) -> bool:
    """Flaw bugs stay open for other products, and of an attested bug we cannot tell."""
    excepted = (BugStanding.SECURITY_FLAW, BugStanding.ATTESTED)
    counted = [each for each in shipment.bugs if standing(each, shipment.now) not in excepted]
    return bool(counted) and all(
        each.stage is Stage.SHIPPED and shipment.advisory.release in each.targets
        for each in counted
    )


def bug_reasons(shipment: Shipment) -> Iterator[Reason]:
    for issue in shipment.advisory.jira_issues:
        yield Reason(
            ReasonType.JIRA_ISSUE,
            UNKNOWN,
            f"{issue} is in Jira, which crdtrack does not read.",
            f"Check it by hand, then run: {command(shipment, 'edit', '--remove-issue', issue)}",
            Party.QE,
            evidence=ReasonEvidence(issue=issue),
        )
    if shipment.problem:
        yield Reason(
            ReasonType.BUGZILLA_UNREADABLE,
            UNKNOWN,
            f"Bugzilla cannot be read: {shipment.problem}.",
            "Run crdtrack doctor, and ask again when Bugzilla answers.",
            Party.ADMIN,
            evidence=ReasonEvidence(problem=shipment.problem),
        )
        return
    if shipment.mirror_is_stale:
        yield Reason(
            ReasonType.MIRROR_STALE,
            UNKNOWN,
            f"Bugzilla was last read on {shipment.mirrored_at:%Y-%m-%d at %H:%M} UTC.",
            "Run crdtrack sync, and mend what it reports.",
            Party.ADMIN,
            evidence=ReasonEvidence(read_at=shipment.mirrored_at),
        )
    for entry in shipment.bugs:
        yield from (_withheld(entry.bug, source) for source in entry.withholders)
        match standing(entry, shipment.now):
            case BugStanding.UNREADABLE:
                yield _unreadable(shipment, entry)
            case BugStanding.ATTESTED | BugStanding.SECURITY_FLAW:
                pass
            case _:
                yield from _own_reasons(shipment, entry)
                yield from _next_release_reasons(shipment, entry)
                yield from (_unlinked_backport(entry.bug, each) for each in entry.may_backport)


def command(shipment: Shipment, verb: str, *arguments: object) -> str:
    return shlex.join(["crdtrack", "advisory", verb, shipment.advisory.name, *map(str, arguments)])


def _own_reasons(shipment: Shipment, entry: AdvisoryBug) -> Iterator[Reason]:
    bug, release = entry.bug, shipment.advisory.release
    evidence = ReasonEvidence(status=bug.state, targets=bug.targets)
    removal = command(shipment, "edit", "--remove-bug", bug.id)
    if not entry.stage.is_verified:
        who, contact = _whose_turn(entry)
        if who is Party.RELEASE_LEAD:
            step = f"Reopen it, or take it out: {removal}"
        elif who is Party.DEVELOPER:
            step = f"Fix it and hand it to QE, or take it out: {removal}"
        elif entry.links:
            step = f"See what it waits for: crdtrack bug show {bug.id}"
        else:
            step = "Verify it by hand, or link it to a check with crdtrack bug link."
        yield Reason(
            ReasonType.BUG_NOT_VERIFIED,
            BLOCKED,
            f"Bug {bug.id} is {bug.state}, not verified.",
            step,
            who,
            bug.id,
            contact=contact,
            evidence=evidence,
        )
    elif entry.unsettled:
        yield _unsettled(entry)
    if release not in entry.targets:
        targets = f"{bug.product} {', '.join(bug.targets)}" if bug.targets else "no release"
        yield Reason(
            ReasonType.BUG_TARGETS_OTHER_RELEASE,
            BLOCKED,
            f"Bug {bug.id} targets {targets}, not {release}.",
            f"Correct its target release, or take it out: {removal}",
            Party.RELEASE_LEAD,
            bug.id,
            evidence=evidence,
        )


def _next_release_reasons(shipment: Shipment, entry: AdvisoryBug) -> Iterator[Reason]:
    """Shipping a backport first would let an upgrade bring the fault back."""
    bug, kind = entry.bug, ReasonType.NEXT_RELEASE_NOT_VERIFIED
    for skipped in entry.skipped:
        yield from _skipped_reasons(bug, skipped)
    yield from _upgrade_hazards(entry)
    for newer in entry.next_release:
        stands = standing(newer, shipment.now)
        if stands is BugStanding.UNREADABLE:
            yield _unreadable(shipment, newer, backport=bug)
        elif stands is BugStanding.NOT_VERIFIED and not _is_settled(newer):
            who, contact = _whose_turn(newer)
            other = newer.bug
            yield Reason(
                kind,
                BLOCKED,
                f"Bug {bug.id} is a backport, and bug {other.id} in the next release"
                f" is {other.state}, not verified.",
                f"Have bug {other.id} verified first, or an upgrade brings the fault back.",
                who,
                bug.id,
                contact=contact,
                evidence=ReasonEvidence(other.state, other.targets, related_bug=other.id),
            )
        elif newer.unsettled:
            yield _unsettled(newer)


def _skipped_reasons(bug: Bug, skipped: Standing) -> Iterator[Reason]:
    """The links go unnamed, since they may be those of a restricted member."""
    lacks = f"Bug {bug.id} is a backport, and {skipped.release.line} has no bug for its fix"
    look = f"crdtrack backports {bug.id}"
    if skipped.fails:
        yield from _hazard(bug, skipped)
    elif skipped.readings and not (skipped.passes or skipped.decline):
        message = f"{lacks}, and no verdict on the fault."
        step = f"See why, and decline the backport if that release needs none: {look}"
        yield Reason(ReasonType.NO_VERDICT, UNKNOWN, message, step, Party.RELEASE_LEAD, bug.id)


def _upgrade_hazards(entry: AdvisoryBug) -> Iterator[Reason]:
    """A release whose own bug is awaited already has its reason."""
    awaited = [
        each for each in entry.next_release if not (each.stage.is_verified or _is_settled(each))
    ]
    own = {(link.crd, link.check, link.path) for link in entry.links}
    for newer in entry.newer:
        failing = {(r.link.crd, r.link.check, r.link.path) for r in newer.readings if r.fails}
        if failing & own and not any(newer.release in each.targets for each in awaited):
            yield from _hazard(entry.bug, newer)


def _hazard(bug: Bug, newer: Standing) -> Iterator[Reason]:
    if newer.state is BackportState.WONT_FIX:
        return
    line, lacks = newer.release.line, "" if newer.bugs else " and no bug for it"
    yield Reason(
        ReasonType.NEXT_RELEASE_NOT_VERIFIED,
        BLOCKED,
        f"{line} has the fault of bug {bug.id}{lacks}, so an upgrade would bring the fault back.",
        f"Have it fixed in {line} first, or decline that: crdtrack backports {bug.id}",
        Party.RELEASE_LEAD,
        bug.id,
    )


def _is_settled(newer: AdvisoryBug) -> bool:
    """Closed because its release has the fix, or never had the fault."""
    return newer.stage is Stage.CLOSED_FIXED or newer.bug.resolution == _NO_FAULT


def _whose_turn(entry: AdvisoryBug) -> tuple[Party, str | None]:
    if entry.stage is Stage.OPEN:
        return Party.DEVELOPER, entry.bug.assignee or None
    if entry.stage is Stage.ON_QA:
        return Party.QE, entry.bug.qa_contact or None
    return Party.RELEASE_LEAD, None


def _withheld(bug: Bug, source: int) -> Reason:
    return Reason(
        ReasonType.LINK_WITHHELD,
        UNKNOWN,
        f"A link from bug {source} is withheld from bug {bug.id}, as its source is restricted.",
        f"Have someone who may see it link bug {bug.id} too, with crdtrack bug link.",
        Party.QE,
        bug.id,
        evidence=ReasonEvidence(related_bug=source),
    )


def _unlinked_backport(bug: Bug, original: int) -> Reason:
    return Reason(
        ReasonType.NO_VERDICT,
        UNKNOWN,
        f"Bug {bug.id} seems to be a backport of bug {original}, whose check still fails here.",
        f"Link it to that check if it is, or decline that backport: crdtrack backports {original}",
        Party.QE,
        bug.id,
        evidence=ReasonEvidence(related_bug=original),
    )


def _unsettled(entry: AdvisoryBug) -> Reason:
    bug = entry.bug
    return Reason(
        ReasonType.WRITE_UNSETTLED,
        UNKNOWN,
        f"Bug {bug.id} is {bug.status}, but {entry.unsettled}",
        "Run crdtrack sync.",
        Party.ADMIN,
        bug.id,
        evidence=ReasonEvidence(status=bug.state, problem=entry.unsettled),
    )


def _unreadable(shipment: Shipment, entry: AdvisoryBug, backport: Bug | None = None) -> Reason:
    bug = entry.bug
    role = f", which backport {backport.id} may wait for," if backport else ""
    message = f"Bug {bug.id}{role} cannot be read: it is {bug.access}."
    step = "Check its number, and that Bugzilla shows it to crdtrack's account."
    if bug.access is BugAccess.PRIVATE:
        attest = command(shipment, "attest", bug.id, "--reason", "TEXT")
        step = f"Let crdtrack's account see it, or vouch for it: {attest}"
        if entry.attestation:
            message += f" Its attestation expired on {entry.attestation.expires_at:%Y-%m-%d}."
    evidence = ReasonEvidence(related_bug=backport.id if backport else None, problem=bug.access)
    kind = ReasonType.BUG_UNREADABLE
    return Reason(kind, UNKNOWN, message, step, Party.ADMIN, bug.id, evidence=evidence)


def withholding(reasons: Iterable[Reason], hidden: Collection[int]) -> list[Reason]:
    """With no more than the number of a hidden bug, and the effect that it has."""

    def seen(reason: Reason) -> Reason:
        bug = next((bug for bug in reason.bugs if bug in hidden), None)
        if bug is None:
            return reason
        message, step = f"Bug {bug} is restricted.", "Ask someone who may see it."
        return Reason(ReasonType.RESTRICTED_BUG, reason.effect, message, step, Party.ADMIN, bug)

    # One for each bug, since even how many there are says something.
    shown = dict.fromkeys(map(seen, reasons))
    return [r for r in shown if r.effect is BLOCKED or replace(r, effect=BLOCKED) not in shown]

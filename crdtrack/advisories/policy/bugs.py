"""What an advisory's bugs, and those that its backports wait for, say about readiness."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from crdtrack.advisories.policy.values import (
    BLOCKED,
    UNKNOWN,
    AdvisoryBug,
    AdvisoryEvidence,
    BugStanding,
    Party,
    Reason,
    ReasonEvidence,
    ReasonType,
    Remedy,
)
from crdtrack.backports.policy import BackportState, ReleaseStanding
from crdtrack.bugs.policy.families import Family, RelatedBugs
from crdtrack.bugs.policy.links import survivor
from crdtrack.model.bugs import NO_RESOLUTION, Bug, BugAccess, BugId, Fault, Link, Stage
from crdtrack.model.releases import Release

_NO_FAULT = ("NOTABUG", "NOT A BUG")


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


def has_shipped(evidence: AdvisoryEvidence) -> bool:
    """Whether all its bugs are closed as shipped.

    Flaw bugs do not count, as they stay open for other products. Nor do attested bugs, which we
    cannot read.
    """
    excepted = (BugStanding.SECURITY_FLAW, BugStanding.ATTESTED)
    counted = [each for each in evidence.bugs if standing(each, evidence.now) not in excepted]
    advisory = evidence.advisory

    def is_out(entry: AdvisoryBug) -> bool:
        by_konflux = bool(advisory.assembly) and entry.bug.resolution == NO_RESOLUTION
        return (entry.stage is Stage.SHIPPED or by_konflux) and advisory.release in entry.targets

    return bool(counted) and all(map(is_out, counted))


def bug_reasons(evidence: AdvisoryEvidence) -> Iterator[Reason]:
    if evidence.problem:
        yield Reason(
            ReasonType(f"{evidence.tracker_name}_unreadable"),
            UNKNOWN,
            f"{evidence.tracker} cannot be read: {evidence.problem}.",
            f"Run crdtrack doctor, and ask again when {evidence.tracker} answers.",
            Party.ADMIN,
            evidence=ReasonEvidence(problem=evidence.problem),
        )
        return
    if evidence.mirror_is_stale:
        yield Reason(
            ReasonType.MIRROR_STALE,
            UNKNOWN,
            f"{evidence.tracker} was last read on {evidence.mirrored_at:%Y-%m-%d at %H:%M} UTC.",
            "Run crdtrack sync, and mend what it reports.",
            Party.ADMIN,
            evidence=ReasonEvidence(read_at=evidence.mirrored_at),
        )
    for entry in evidence.bugs:
        yield from (_withheld(entry.bug, source) for source in entry.withholders)
        match standing(entry, evidence.now):
            case BugStanding.UNREADABLE:
                yield _unreadable(evidence, entry)
            case BugStanding.ATTESTED | BugStanding.SECURITY_FLAW:
                pass
            case _:
                yield from _own_reasons(evidence, entry)
                yield from _next_release_reasons(evidence, entry)
                yield from (_unlinked_backport(entry.bug, each) for each in entry.may_backport)


def command(evidence: AdvisoryEvidence, verb: str, *arguments: object) -> str:
    return shlex.join(["crdtrack", "advisory", verb, evidence.advisory.name, *map(str, arguments)])


def _own_reasons(evidence: AdvisoryEvidence, entry: AdvisoryBug) -> Iterator[Reason]:
    bug, release = entry.bug, evidence.advisory.release
    cited = ReasonEvidence(status=bug.state, targets=bug.targets)
    removal = command(evidence, "edit", "--remove-bug", bug.id)
    if not entry.stage.is_verified:
        who, contact = _whose_turn(entry)
        remedy = Remedy.SEE_BUG if who is Party.QE else Remedy.REMOVE_BUG
        if who is Party.RELEASE_LEAD:
            step = f"Reopen it, or take it out: {removal}"
        elif who is Party.DEVELOPER:
            step = f"Fix it and hand it to QE, or take it out: {removal}"
        elif entry.links:
            step = f"See what it waits for: crdtrack bug show {bug.id}"
        else:
            step = f"Verify it by hand, or link it to a check: {_link_command(bug)}"
        yield Reason(
            ReasonType.BUG_NOT_VERIFIED,
            BLOCKED,
            f"Bug {bug.id} is {bug.state}, not verified.",
            step,
            who,
            bug.id,
            contact=contact,
            evidence=cited,
            remedy=remedy,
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
            evidence=cited,
            remedy=Remedy.REMOVE_BUG,
        )


def _link_command(bug: Bug) -> str:
    return f"crdtrack bug link {bug.id} --crd NAME --check NAME"


def _next_release_reasons(evidence: AdvisoryEvidence, entry: AdvisoryBug) -> Iterator[Reason]:
    """Why a backport must wait for a newer release, where an upgrade would bring the fault back."""
    bug, kind = entry.bug, ReasonType.NEXT_RELEASE_NOT_VERIFIED
    for skipped in entry.skipped:
        yield from _skipped_reasons(bug, skipped)
    yield from _upgrade_hazards(entry)
    for newer in entry.next_release:
        stands = standing(newer, evidence.now)
        if stands is BugStanding.UNREADABLE:
            yield _unreadable(evidence, newer, backport=bug)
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


def _skipped_reasons(bug: Bug, skipped: ReleaseStanding) -> Iterator[Reason]:
    """For a newer release with no bug for the fix. Links go unnamed, as they may be restricted."""
    lacks = f"Bug {bug.id} is a backport, and {skipped.release.line} has no bug for its fix"
    look = f"crdtrack backports {bug.id}"
    if skipped.fails:
        yield from _hazard(bug, skipped)
    elif skipped.results and not (skipped.passes or skipped.decline):
        message = f"{lacks}, and no verdict on the fault."
        step = f"See why, and decline the backport if that release needs none: {look}"
        kind, who = ReasonType.NO_VERDICT, Party.RELEASE_LEAD
        yield Reason(kind, UNKNOWN, message, step, who, bug.id, remedy=Remedy.SEE_BACKPORTS)


def _upgrade_hazards(entry: AdvisoryBug) -> Iterator[Reason]:
    """The newer releases in which its links fail, unless it already waits for a bug there."""
    awaited = [
        each for each in entry.next_release if not (each.stage.is_verified or _is_settled(each))
    ]
    own = {link.fault for link in entry.links}
    for newer in entry.newer:
        failing = {Fault(r.link.crd, r.link.check, r.link.path) for r in newer.results if r.fails}
        if failing & own and not any(newer.release in each.targets for each in awaited):
            yield from _hazard(entry.bug, newer)


def _hazard(bug: Bug, newer: ReleaseStanding) -> Iterator[Reason]:
    if newer.state is BackportState.WONT_FIX:
        return
    line, lacks = newer.release.line, "" if newer.bugs else " and no bug for it"
    # Only a release with no bug can be declined.
    otherwise = "or close its bug there without a fix" if newer.bugs else "or decline that"
    yield Reason(
        ReasonType.NEXT_RELEASE_NOT_VERIFIED,
        BLOCKED,
        f"{line} has the fault of bug {bug.id}{lacks}, so an upgrade would bring the fault back.",
        f"Have it fixed in {line} first, {otherwise}: crdtrack backports {bug.id}",
        Party.RELEASE_LEAD,
        bug.id,
        remedy=Remedy.SEE_BACKPORTS,
    )


def _is_settled(newer: AdvisoryBug) -> bool:
    """Closed because its release has the fix, or never had the fault."""
    return newer.stage is Stage.CLOSED_FIXED or newer.bug.resolution.upper() in _NO_FAULT


def _whose_turn(entry: AdvisoryBug) -> tuple[Party, str | None]:
    if entry.stage is Stage.OPEN:
        return Party.DEVELOPER, entry.bug.assignee or None
    if entry.stage is Stage.ON_QA:
        return Party.QE, entry.bug.qa_contact or None
    return Party.RELEASE_LEAD, None


def _withheld(bug: Bug, source: BugId) -> Reason:
    return Reason(
        ReasonType.LINK_WITHHELD,
        UNKNOWN,
        f"A link from bug {source} is withheld from bug {bug.id}, as its source is restricted.",
        f"Have someone who may see it link bug {bug.id} too: {_link_command(bug)}",
        Party.QE,
        bug.id,
        evidence=ReasonEvidence(related_bug=source),
        remedy=Remedy.SEE_BUG,
    )


def _unlinked_backport(bug: Bug, original: BugId) -> Reason:
    return Reason(
        ReasonType.NO_VERDICT,
        UNKNOWN,
        f"Bug {bug.id} seems to be a backport of bug {original}, whose check still fails here.",
        f"Link it to that check if it is, or decline that backport: crdtrack backports {original}",
        Party.QE,
        bug.id,
        evidence=ReasonEvidence(related_bug=original),
        remedy=Remedy.SEE_BACKPORTS,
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


def _unreadable(
    evidence: AdvisoryEvidence, entry: AdvisoryBug, backport: Bug | None = None
) -> Reason:
    bug = entry.bug
    role = f", which backport {backport.id} may wait for," if backport else ""
    message = f"Bug {bug.id}{role} cannot be read: it is {bug.access}."
    step = f"Check its number or key, and that {evidence.tracker} shows it to crdtrack's account."
    remedy = Remedy.ATTEST if bug.access is BugAccess.PRIVATE else None
    if section := entry.missing_section:
        message = f"Bug {bug.id}{role} cannot be read: the config has no {section} section."
        removal = command(evidence, "edit", "--remove-bug", bug.id)
        step = f"Add that section, or check the bug by hand and take it out: {removal}"
        remedy = Remedy.REMOVE_BUG
    elif remedy:
        attest = command(evidence, "attest", bug.id, "--reason", "TEXT")
        step = f"Let crdtrack's account see it, or vouch for it: {attest}"
        if entry.attestation:
            message += f" Its attestation expired on {entry.attestation.expires_at:%Y-%m-%d}."
    cited = ReasonEvidence(related_bug=backport.id if backport else None, problem=bug.access)
    kind = ReasonType.BUG_UNREADABLE
    return Reason(kind, UNKNOWN, message, step, Party.ADMIN, bug.id, evidence=cited, remedy=remedy)


def withholding(reasons: Iterable[Reason], hidden: Collection[BugId]) -> list[Reason]:
    """Replace each reason about a hidden bug with one that gives only its number and effect."""

    def seen(reason: Reason) -> Reason:
        bug = next((bug for bug in reason.bugs if bug in hidden), None)
        if bug is None:
            return reason
        message, step = f"Bug {bug} is restricted.", "Ask someone who may see it."
        return Reason(ReasonType.RESTRICTED_BUG, reason.effect, message, step, Party.ADMIN, bug)

    # One for each bug, since even how many there are says something.
    shown = dict.fromkeys(map(seen, reasons))
    return [r for r in shown if r.effect is BLOCKED or replace(r, effect=BLOCKED) not in shown]


class NextRelease(NamedTuple):
    bugs: list[BugId]
    """The bugs that it waits for, and unreadable ones that it may. Never a duplicate."""
    skipped: list[Release]
    """Newer releases with no bug for the fix. Only their builds can show that they need none."""


def next_release(
    relatives: RelatedBugs,
    bug: Bug,
    tracked: Collection[Release],
    links: Mapping[BugId, Sequence[Link]],
) -> NextRelease:
    """The fix's bugs in the nearest newer release that has any, and all blockers up to there."""
    if bug.access is not BugAccess.READABLE or not relatives.releases(bug):
        return NextRelease([], [])
    succession = relatives.succession
    own = succession.in_order(relatives.releases(bug))[-1]
    family = Family((*relatives.family(bug.id).members, *_filed_by_hand(relatives, bug, links)))
    unreadable_bugs = relatives.unreadable_bugs(family)
    known = [*family.members, *(relatives.bugs[i] for i in unreadable_bugs if i in relatives.bugs)]
    targeted = {release for each in known for release in relatives.releases(each)}

    skipped = []
    for release in succession.newer(own, {*tracked, *targeted}) or [succession.successor(own)]:
        if found := _bugs_for(relatives, family, bug, release):
            break
        beyond = succession.newer(release, targeted)
        if release in targeted or beyond:
            skipped.append(release)
        if not beyond:
            break
    return NextRelease(sorted({*found, *_blockers(relatives, bug, own, release)}), skipped)


def _bugs_for(relatives: RelatedBugs, family: Family, bug: Bug, release: Release) -> list[BugId]:
    found = relatives.targeting(family, release)
    guesses = relatives.unreadable_bugs_for(family, release)
    if found:
        # A clone copies its parent's dependencies, so only those that it added are in doubt.
        added = set(bug.depends_on).difference(*(each.depends_on for each in found))
        placed = {
            i for i in guesses if i in relatives.bugs and relatives.releases(relatives.bugs[i])
        }
        guesses = [each for each in guesses if each in added or each in placed]
    return [*(each.id for each in found), *guesses]


def _blockers(relatives: RelatedBugs, bug: Bug, own: Release, last: Release) -> Iterator[BugId]:
    """The bugs that it depends on, clones or not, in the releases after `own` up to `last`."""

    def is_between(other: Bug) -> bool:
        newer = relatives.succession.newer(own, relatives.releases(other))
        return any(not relatives.succession.is_older(last, release) for release in newer)

    for blocker in (relatives.bugs[each] for each in bug.depends_on if each in relatives.bugs):
        if not is_between(blocker):
            continue
        end = survivor(blocker, relatives.bugs)
        if end.duplicate_of or is_between(end) or end.access is not BugAccess.READABLE:
            yield end.duplicate_of or end.id


def _filed_by_hand(
    relatives: RelatedBugs, bug: Bug, links: Mapping[BugId, Sequence[Link]]
) -> list[Bug]:
    """The families of the bugs that it depends on and shares a link with, though not cloned."""

    def faults(bug_id: BugId) -> set[Fault]:
        return {link.fault for link in links.get(bug_id, ())}

    shared = (each for each in bug.depends_on if faults(each) & faults(bug.id))
    return [member for family in relatives.families(shared) for member in family.members]

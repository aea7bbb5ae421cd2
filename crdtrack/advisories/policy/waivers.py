"""Which findings of a regression are waived, and whether a bug shows the rest to be intended."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from crdtrack.advisories.policy.values import (
    AdvisoryEvidence,
    Fault,
    NearbyBug,
    Party,
    Reason,
    Remedy,
    Waiver,
    WaiverState,
    faults_in,
)
from crdtrack.bugs.policy.outcomes import is_red, is_within, runs_of, subject_of
from crdtrack.history.policy.runs import Episode
from crdtrack.history.policy.wording import waive_command
from crdtrack.model.bugs import Stage
from crdtrack.model.builds import Build
from crdtrack.model.history import (
    COMPATIBILITY,
    FIDELITY,
    OBJECTS,
    PRESENCE,
    StreamHistory,
    Subject,
    key_of,
)
from crdtrack.model.results import Finding
from crdtrack.model.waivers import Scope

BREAKS = (COMPATIBILITY, PRESENCE, OBJECTS)
"""The checks that report changes, which can be intended, and not faults."""
_BY_CAUSE = (COMPATIBILITY, FIDELITY, OBJECTS)
"""Another cause at the same place is another change. Other checks may only have been reworded."""


class Waived(NamedTuple):
    waivers: tuple[Waiver, ...]
    """Those that cover a finding."""
    uncovered: list[Finding]
    lapses: dict[Waiver, str]
    """Oldest first: why each of the failure's waivers would leave a finding uncovered."""


def scopes_of(check: str, faults: Iterable[Fault]) -> frozenset[Scope]:
    """What covers these faults and no later one."""
    variants = defaultdict(set)
    for finding, variant in faults:
        cause = finding.cause if check in _BY_CAUSE else ""
        variants[finding.rule, finding.path, cause, finding.object or ""].add(variant)
    return frozenset(
        Scope(
            rule=rule,
            paths=(path,),
            cause=cause,
            object=name,
            variants=tuple(sorted(where, key=astuple)),
        )
        for (rule, path, cause, name), where in variants.items()
    )


def apply_waivers(
    evidence: AdvisoryEvidence,
    stream: StreamHistory,
    subject: Subject,
    episode: Episode,
    faults: Sequence[Fault],
) -> Waived:
    """Several waivers can cover a failure between them, and several one finding."""
    filed = evidence.file_waivers.get(stream.stream.name, ())
    given = [
        *(w for w in filed if w.subject == subject and any(map(w.covers, faults))),
        *(w for w in evidence.waivers if w.subject == subject),
    ]
    lapses = {waiver: _lapse(evidence, waiver, episode) for waiver in given}
    in_force = [waiver for waiver in reversed(given) if lapses[waiver] is None]
    uncovered = [each.finding for each in faults if not any(w.covers(each) for w in in_force)]
    return Waived(
        tuple(waiver for waiver in in_force if any(map(waiver.covers, faults))),
        uncovered,
        {waiver: why or _shortfall(waiver, uncovered) for waiver, why in lapses.items()},
    )


def _shortfall(waiver: Waiver, uncovered: Sequence[Finding]) -> str:
    if all(map(waiver.scopes_for, uncovered)):
        return "was given for other feature sets or profiles"
    return "does not cover all of its findings"


def waived_whole(
    evidence: AdvisoryEvidence, stream: StreamHistory, subject: Subject, episode: Episode
) -> tuple[Waiver, ...]:
    """None, unless they cover every finding."""
    waived = apply_waivers(evidence, stream, subject, episode, faults_in(episode.bad[-1]))
    return () if waived.uncovered else waived.waivers


def _lapse(evidence: AdvisoryEvidence, waiver: Waiver, episode: Episode) -> str | None:
    if waiver.state(evidence.now) is WaiverState.REVOKED:
        return f"was revoked by {waiver.revoked_by}"
    if waiver.state(evidence.now) is WaiverState.EXPIRED:
        return f"expired on {waiver.expires_at:%Y-%m-%d}"
    # One in a file has no date, and holds for as long as the file has it.
    fix = episode.previous_fix if waiver.id else None
    if fix and not _had_returned_by(evidence, waiver.created_at, waiver.subject, fix):
        return "was given before the failure was fixed and came back"
    return None


def _had_returned_by(
    evidence: AdvisoryEvidence, moment: datetime, subject: Subject, fix: Build
) -> bool:
    """Whether any stream had shown the failure's return after `fix`."""
    return any(
        fix.precedes(build := run.first) and build.scanned_at and build.scanned_at <= moment
        for stream in evidence.history.streams
        for earlier, run in pairwise(stream.runs.get(subject, ()))
        if run.fails and not earlier.fails
    )


def with_intent(
    reason: Reason,
    evidence: AdvisoryEvidence,
    stream: StreamHistory,
    subject: Subject,
    episode: Episode,
    findings: Sequence[Finding],
) -> Reason:
    """If a bug suggests that findings are intended, it says so and offers to waive just those."""
    for nearby in evidence.nearby_bugs:
        for why, meant in _intents(nearby, stream, subject, episode, findings):
            if not meant:
                continue
            is_all = len(meant) == len(findings)
            causes, intent = tuple(sorted({each.cause for each in meant})), f"It {why}."
            command = waive_command(evidence.history.release, subject, intent, causes)
            what = "It" if is_all else "Part of it"
            rest = "" if is_all else "Fix the rest. "
            return replace(
                reason,
                message=f"{reason.message} {what} {why}.",
                next_step=f"{rest}If that change is intended, accept it: {command}",
                who=Party.RELEASE_LEAD if is_all else reason.who,
                evidence=replace(
                    reason.evidence,
                    related_bug=nearby.bug.id,
                    status=nearby.bug.state,
                    intended=causes,
                    intent=intent,
                ),
                remedy=Remedy.ACCEPT,
            )
    return reason


def _intents(
    nearby: NearbyBug,
    stream: StreamHistory,
    subject: Subject,
    episode: Episode,
    findings: Sequence[Finding],
) -> Iterator[tuple[str, list[Finding]]]:
    """What the bug says of the regression, and of which findings."""
    bug = nearby.bug
    if nearby.stage is Stage.DECLINED and bug.changed_at:
        links = [link for link in nearby.links if subject_of(link) == subject]
        # Whoever closed it had not seen what came later. Bugzilla rounds its times down.
        closed_by = bug.changed_at + timedelta(seconds=1)
        seen = [
            finding
            for finding in findings
            if any(is_within(link, finding) for link in links)
            and not _onset(episode, finding).came_after(closed_by)
        ]
        yield f"was reported as bug {bug.id}, which was closed as {bug.resolution}", seen
    elif nearby.stage.is_verified and subject.check in BREAKS:
        fixes = set(nearby.builds).union(
            after.first.id
            for link in nearby.links
            if link.crd == subject.crd
            for before, after in pairwise(runs_of(link, stream))
            if is_red(link, before) and not is_red(link, after)
        )
        brought = [finding for finding in findings if _onset(episode, finding).id in fixes]
        yield f"came with the fix of bug {bug.id}, which is verified", brought


def _onset(episode: Episode, finding: Finding) -> Build:
    """The build since which the failure has had this very change."""
    same = key_of(finding), finding.cause
    since = episode.bad[-1]
    for run in reversed(episode.bad):
        if all((key_of(each), each.cause) != same for each, _ in faults_in(run)):
            break
        since = run
    return since.first

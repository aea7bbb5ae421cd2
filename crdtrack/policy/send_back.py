"""Proof that a bug's fix does not work. A red build alone is none: it may predate the fix."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from crdtrack.model.bugs import Link
from crdtrack.model.builds import Build, Phase
from crdtrack.model.history import Run, StreamHistory
from crdtrack.model.verifications import CitedBuild, Disproof, Proof
from crdtrack.model.workflow import Stage
from crdtrack.model.writes import Action, WriteState
from crdtrack.policy.cases import Case
from crdtrack.policy.commands import reproduce_command
from crdtrack.policy.history import up_to
from crdtrack.policy.links import Light, is_red, red_findings, runs_of, subject_of
from crdtrack.policy.trust import doubts

_LONGEST_WRITE = timedelta(minutes=5)


def find_disproof(case: Case) -> Disproof | None:
    # Beyond VERIFIED a bug is about to ship or closed, and only people may stop that.
    if case.bug.status not in (case.workflow.on_qa, case.workflow.verified):
        return None
    if case.stage not in (Stage.ON_QA, Stage.VERIFIED):
        return None
    return next(_disproofs(case), None)


def is_untold(case: Case, disproof: Disproof) -> bool:
    """One return of a fault gets one comment, however many builds and streams it reaches."""
    link = disproof.link
    told = [
        each.decided_at
        for each in case.done(Action.WARN)
        if isinstance(each.plan.evidence, Disproof) and each.plan.evidence.link == link
    ]
    stream = next(each for each in case.streams if each.stream.name == disproof.red.stream)
    fixes = (
        after.first.scanned_at
        for before, after in pairwise(runs_of(link, stream))
        if is_red(link, before) and not is_red(link, after)
    )
    return not told or any(fixed_at and fixed_at > told[-1] for fixed_at in fixes)


def _disproofs(case: Case) -> Iterator[Disproof]:
    for stream in case.live_streams:
        build = stream.newest_eligible
        if build is None or doubts(stream) or case.waiting_after(build):
            continue
        for link in case.links:
            runs = up_to(runs_of(link, stream), build)
            if not (runs and is_red(link, runs[-1])) or _is_mended_later(case, link, stream, build):
                continue
            failing = Disproof(
                release=str(case.release),
                link=link,
                red=CitedBuild.of(build),
                findings=red_findings(link, runs[-1].results),
                reproduce=reproduce_command(build, subject_of(link)),
                contents=runs[-1].contents,
            )
            if green := _green_before_its_return(case, link, stream, runs):
                yield replace(failing, last_green=CitedBuild.of(green))
            elif _holds_every_pull_request(case, build):
                yield replace(failing, pull_requests=case.bug.pull_requests)


def _is_mended_later(case: Case, link: Link, stream: StreamHistory, build: Build) -> bool:
    """In a later build of this stream, or by a change that another stream got afterwards."""
    began = up_to(runs_of(link, stream), build)[-1].first
    return any(
        not is_red(link, runs[-1]) and began.precedes(runs[-1].first)
        for other in case.live_streams
        if (runs := runs_of(link, other))
    )


def _green_before_its_return(
    case: Case, link: Link, stream: StreamHistory, runs: tuple[Run, ...]
) -> Build | None:
    """The stream had the fix, and lost it after a person last set the bug's status."""
    last = max((i for i, run in enumerate(runs) if not is_red(link, run)), default=None)
    if last is None or not runs[last + 1].first.came_after(_last_moved_by_a_person(case)):
        return None
    green = runs[last]
    if case.light(link, stream, green.last) is not Light.GREEN:
        return None
    # A stream that gets the fault late was green only because it lacked the fault.
    cited = any(
        isinstance(proof := each.plan.evidence, Proof)
        and proof.green.stream == stream.stream.name
        and green.contents <= proof.contents
        for each in case.done(Action.VERIFY)
    )
    return green.last if cited or any(is_red(link, run) for run in runs[:last]) else None


def _last_moved_by_a_person(case: Case) -> datetime:
    """Our own verification does not count: the red build may have been under way by then."""
    for last in case.done(Action.VERIFY, Action.SEND_BACK)[-1:]:
        stands = last.state is WriteState.WRITTEN and last.plan.action is Action.VERIFY
        if stands and case.status_by <= last.decided_at + _LONGEST_WRITE:
            return last.plan.old_status_by or case.status_by
    return case.status_by


def _holds_every_pull_request(case: Case, build: Build) -> bool:
    pulls = case.bug.pull_requests
    if case.stage is not Stage.ON_QA or build.phase is not Phase.ACCEPTED or not pulls:
        return False
    # Someone put the bug back on QA knowing this already.
    said = [v.plan.evidence for v in case.done(Action.SEND_BACK)]
    if any(isinstance(e, Disproof) and set(pulls) <= set(e.pull_requests) for e in said):
        return False
    return all(
        any(b.stream == build.stream and not build.precedes(b) for b in case.landed.get(pull, ()))
        for pull in pulls
    )

"""Whether an advisory can ship, and every reason why not."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from crdtrack.advisories.policy.bugs import bug_reasons, command
from crdtrack.advisories.policy.results import assess_results
from crdtrack.advisories.policy.values import (
    AdvisoryEvidence,
    AdvisoryState,
    Assessment,
    Party,
    Readiness,
    Reason,
    ReasonEvidence,
    ReasonType,
    Remedy,
)
from crdtrack.history.policy.builds import doubts
from crdtrack.history.policy.regressions import candidate_streams, streams_to_wait_for
from crdtrack.model.builds import Build, BuildState, Doubt, DoubtKind, Freshness
from crdtrack.model.history import StreamHistory
from crdtrack.model.text import did_you_mean


def choose_candidate(streams: Sequence[StreamHistory]) -> Build | None:
    """The newest eligible build, scanned or not."""
    heads = [
        max(builds, key=lambda build: build.position)
        for s in candidate_streams(streams)
        if (builds := [b for b in (s.newest_eligible, *s.unscanned) if b and s.is_eligible(b)])
    ]
    return max(heads, key=lambda build: build.built_at, default=None)


def assess(evidence: AdvisoryEvidence) -> Assessment:
    candidate = evidence.candidate
    sources = (_dropped, _restored, bug_reasons, _doubted_streams, _candidate_reasons)
    parts = [Assessment(tuple(reason for source in sources for reason in source(evidence)))]
    if candidate and candidate.state is BuildState.SCANNED:
        parts.append(assess_results(evidence, candidate))
    whole = Assessment.joined(parts)
    return replace(whole, reasons=tuple(_without_vain_waivers(whole.reasons)))


def _without_vain_waivers(reasons: Sequence[Reason]) -> Iterator[Reason]:
    """To waive a regression gains nothing while one of the advisory's bugs is linked to it."""
    linked = {
        (each.crd, each.check): each.bug
        for each in reversed(reasons)
        if each.type is ReasonType.LINKED_CHECK_FAILS
    }
    for each in reasons:
        if each.remedy is Remedy.WAIVE and (bug := linked.get((each.crd, each.check))):
            step = f"Fix it. No waiver lets it ship while it holds bug {bug}."
            yield replace(each, next_step=step, remedy=None)
        else:
            yield each


def _dropped(evidence: AdvisoryEvidence) -> Iterator[Reason]:
    if evidence.advisory.state is AdvisoryState.DROPPED:
        yield Reason(
            ReasonType.ADVISORY_DROPPED,
            Readiness.BLOCKED,
            "The advisory was dropped.",
            f"If it is to ship after all, restore it: {command(evidence, 'edit', '--no-drop')}",
            Party.RELEASE_LEAD,
            remedy=Remedy.REVIVE,
        )


def _restored(evidence: AdvisoryEvidence) -> Iterator[Reason]:
    if at := evidence.restored_at:
        yield _unknown(
            ReasonType.RESTORE_UNCONFIRMED,
            f"The database was restored on {at:%Y-%m-%d at %H:%M} UTC,"
            " so it may lack what people decided after the backup.",
            "Check what may have been lost, then run: crdtrack db confirm",
            Party.ADMIN,
            ReasonEvidence(),
        )


def _doubted_streams(evidence: AdvisoryEvidence) -> Iterator[Reason]:
    """The doubts of the streams that have the candidate, or could have a newer build."""
    read = {build.stream: build for build in (evidence.candidate, *evidence.clusters) if build}
    rivals = [] if evidence.pinned else streams_to_wait_for(evidence.history.streams)
    for each in evidence.history.streams:
        stream, build = each.stream, read.get(each.stream.name)
        for doubt in doubts(each) if build or each in rivals else ():
            if doubt.build is None:
                counts = True
            elif build and doubt.build == build.name:
                counts = build.state is BuildState.SCANNED  # Or else it has a reason of its own.
            else:
                counts = each in rivals and _could_replace(each, doubt, evidence.candidate)
            if counts:
                is_stale = doubt.kind is DoubtKind.STALE
                yield _unknown(
                    ReasonType.STREAM_STALE if is_stale else ReasonType.STREAM_IN_DOUBT,
                    doubt.message,
                    doubt.step,
                    Party.ADMIN,
                    ReasonEvidence(
                        stream=stream.name,
                        build=doubt.build,
                        read_at=stream.polled_at,
                        problem=stream.problem,
                    ),
                )


def _could_replace(stream: StreamHistory, doubt: Doubt, candidate: Build | None) -> bool:
    """Whether the build in doubt may be newer than the candidate."""
    named = (b for b in (stream.newest_eligible, *stream.unscanned) if b and b.name == doubt.build)
    return any(
        build.contradictory or not (candidate and build.precedes(candidate))
        for build in named
        if stream.is_eligible(build)
    )


def _candidate_reasons(evidence: AdvisoryEvidence) -> Iterator[Reason]:
    build, lead = evidence.candidate, Party.RELEASE_LEAD
    pin = command(evidence, "edit", "--build", "NAME")
    if build is None:
        message = f"{evidence.advisory.release} has no accepted nightly or stable build."
        step = f"Wait for one, or pin a build: {pin}"
        yield _unknown(ReasonType.NO_CANDIDATE, message, step, lead, ReasonEvidence(), Remedy.PIN)
        return
    cited = ReasonEvidence(
        stream=build.stream,
        build=build.name,
        digest=build.digest or None,
        phase=build.phase,
        problem=build.problem,
    )
    candidate, another = f"The candidate, {build.name},", f"pin another build: {pin}"
    stream = next(each for each in evidence.history.streams if each.stream.name == build.stream)
    if stream.freshness is not Freshness.RETIRED and not stream.is_eligible(build):
        message = f"{candidate} is {build.phase} at the release controller."
        step = f"Have it accepted, or {another}"
        yield _unknown(ReasonType.CANDIDATE_NOT_ACCEPTED, message, step, lead, cited, Remedy.PIN)
    if evidence.replacement:
        message = f"{candidate} now names another image, {evidence.replacement.digest}."
        step = (
            f"To judge that one, pin it again: {command(evidence, 'edit', '--build', build.name)}"
        )
        yield _unknown(ReasonType.CANDIDATE_REPLACED, message, step, lead, cited, Remedy.PIN_AGAIN)
    if build.state is not BuildState.SCANNED:
        message = f"{candidate} is {build.state}{_because(build.problem)}."
        mend = "Delete its tag" if build.contradictory else "Run crdtrack sync"
        step = f"{mend}, or {another}"
        yield _unknown(
            ReasonType.CANDIDATE_NOT_SCANNED, message, step, Party.ADMIN, cited, Remedy.PIN
        )
    elif not evidence.operators:
        message, step = f"{candidate} holds no CRD.", f"Check its stream's source, or {another}"
        yield _unknown(ReasonType.NO_VERDICT, message, step, lead, cited, Remedy.PIN)
    else:
        yield from _absent_operators(evidence, build)


def _absent_operators(evidence: AdvisoryEvidence, build: Build) -> Iterator[Reason]:
    """A reason for each of the advisory's operators that has no CRD in the build.

    A misspelt operator has no regressions, which must not pass for being ready.
    """
    for name in evidence.advisory.operators:
        if name not in evidence.operators:
            hint = did_you_mean(name, evidence.operators) or "."
            yield _unknown(
                ReasonType.OPERATOR_ABSENT,
                f"{build.name} has no CRD of operator {name}{hint}",
                f"Correct the advisory: {command(evidence, 'edit', '--operator', 'NAME')}",
                Party.RELEASE_LEAD,
                ReasonEvidence(build=build.name, operator=name),
                Remedy.EDIT,
            )


def _because(problem: str | None) -> str:
    return f": {problem}" if problem else ""


def _unknown(
    kind: ReasonType,
    message: str,
    step: str,
    who: Party,
    evidence: ReasonEvidence,
    remedy: Remedy | None = None,
) -> Reason:
    return Reason(kind, Readiness.UNKNOWN, message, step, who, evidence=evidence, remedy=remedy)
